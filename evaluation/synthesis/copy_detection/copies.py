"""Finds the images of a run that are real ones, or repeats: a shortlist, and then a close look."""

import os
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO

from evaluation.common.album import Album
from evaluation.contract import Flag
from evaluation.intake import Bundle
from evaluation.intake.imaging.images import read_image
from evaluation.synthesis.copy_detection import shortlist
from evaluation.synthesis.copy_detection.likeness import Sketch, Suspect
from evaluation.synthesis.features import networks
from evaluation.synthesis.features.encoders import SIGNATURE, Encoders, Features
from evaluation.synthesis.settings import DINOV2
from evaluation.synthesis.threads import in_order

_MOST_PAIRS = 500  # That get pictures. Every one gets its flag.
_SIDE = 320


@dataclass(frozen=True)
class Pool:
    files: Bundle
    names: Sequence[str]
    features: Features

    @property
    def marks(self) -> shortlist.Marks:
        return shortlist.Marks(self.features[DINOV2], self.features[SIGNATURE])


@dataclass(frozen=True)
class Matches:
    """By the file of the run."""

    real: dict[str, list[str]]  # The real images that it shows, at most one of each pool.
    earlier: dict[str, str]


def find(run: Pool, pixels: Mapping[str, str], pools: Sequence[Pool], encoders: Encoders) -> Matches:
    """Each pool has its own shortlist, so a private image cannot push a public one off it."""
    shortlists = [shortlist.candidates(run.marks, pool.marks) for pool in pools]
    within = shortlist.candidates(run.marks, None)
    first_with = {pixels[name]: name for name in reversed(run.names)}
    matches = Matches({}, {})
    with tempfile.TemporaryFile() as spool, networks.one_thread_each():
        sketches = _Sketches(spool)

        def look(row: int) -> tuple[list[str], str | None]:
            suspect = Suspect(read_image(run.files, run.names[row]).image)
            sketches.keep(run.files, run.names[row], suspect.sketch)

            def first_shown(pool: Pool, rows: Sequence[int]) -> str | None:
                names = (pool.names[each] for each in rows)
                return next((name for name in names if suspect.shows(sketches.of(pool.files, name))), None)

            real = [first_shown(pool, rows[row]) for pool, rows in zip(pools, shortlists, strict=True)]
            twin = first_with[pixels[run.names[row]]]
            return list(filter(None, real)), first_shown(run, within[row]) if twin == run.names[row] else twin

        found = in_order(look, range(len(run.names)), encoders.context.threads)
        for (real, earlier), name in zip(found, run.names, strict=True):
            if real:
                matches.real[name] = real
            if earlier:
                matches.earlier[name] = earlier
            encoders.progress.advance(1)
    return matches


def flags(
    code: str,
    pairs: Mapping[str, str],
    *,
    run: Bundle,
    source: Bundle,
    case_of: Mapping[str, str],
    hold: bool,
    album: Album,
) -> Iterator[Flag]:
    """One for each file of the run in `pairs`, whose value is the file of `source` that it shows."""
    verb, caption = (
        ("repeats", "Earlier in the run") if source is run else ("shows the real image", "Real image")
    )
    for number, (name, original) in enumerate(pairs.items(), 1):
        sides = {"In the run": (run, name), caption: (source, original)} if number <= _MOST_PAIRS else {}
        pictures = {
            words: album.add(f"{code}-{len(album) + 1}", read_image(*file).image, side=_SIDE)
            for words, file in sides.items()
        }
        message = f"{name.removeprefix(run.root)} {verb} {original.removeprefix(source.root)}."
        yield Flag(code=code, case=case_of[name], message=message, hold=hold, pictures=pictures)


class _Sketches:
    """Each is made once, and waits on disk: memory must not grow with the images."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool, self._lock = spool, threading.Lock()
        self._places: dict[tuple[Bundle, str], tuple[int, int]] = {}

    def keep(self, files: Bundle, name: str, sketch: Sketch) -> None:
        with self._lock:
            start = self._spool.seek(0, os.SEEK_END)
            self._places[files, name] = start, self._spool.write(sketch.to_bytes())

    def of(self, files: Bundle, name: str) -> Sketch:
        if (files, name) not in self._places:
            self.keep(files, name, Sketch.of(read_image(files, name).image))
        with self._lock:
            start, size = self._places[files, name]
            self._spool.seek(start)
            data = self._spool.read(size)
        return Sketch.from_bytes(data)
