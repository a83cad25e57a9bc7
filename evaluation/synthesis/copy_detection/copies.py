"""Find the images of a submission that copy a real image or repeat each other.

Each image is compared closely with only a short list of likely candidates.
"""

import os
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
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
from evaluation.synthesis.threads import map_in_order

_MAX_PICTURED_PAIRS = 500  # Further pairs get a flag, but no pictures.
_PICTURE_SIDE = 320
_MAX_RECENT_SKETCHES = 500  # Up to 67 MB.


@dataclass(frozen=True)
class ImagePool:
    """A set of images that is searched for copies, with their features."""

    files: Bundle
    names: Sequence[str]
    features: Features
    # The SHA-256 of each ground truth file, by its name without the bundle's root. Empty for a submission.
    digests: Mapping[str, str] = field(default_factory=dict)

    @property
    def descriptors(self) -> shortlist.Descriptors:
        return shortlist.Descriptors(self.features[DINOV2], self.features[SIGNATURE])


@dataclass(frozen=True)
class CopyMatches:
    """The copies and repeats that were found in a submission, by the name of the submitted file."""

    real: dict[str, list[str]]  # The real images that the file copies, at most one from each pool.
    earlier: dict[str, str]  # The earlier file of the submission that the file repeats.


def find_copies(
    submission: ImagePool, pixels: Mapping[str, str], pools: Sequence[ImagePool], encoders: Encoders
) -> CopyMatches:
    """Find the submitted images that copy a real image, or repeat an earlier image of the submission.

    `pixels` has a hash of each submitted image's pixels. Each set of real images in `pools` is searched
    separately, so that the private test images cannot affect which public ones are found.
    """
    shortlists = [shortlist.pick_candidates(submission.descriptors, pool.descriptors) for pool in pools]
    own_shortlists = shortlist.pick_candidates(submission.descriptors, None)
    first_by_pixels = {pixels[name]: name for name in reversed(submission.names)}
    matches = CopyMatches({}, {})
    with tempfile.TemporaryFile() as temporary_file, networks.one_thread_each():
        sketches = _SketchStore(temporary_file)

        def compare(row: int) -> tuple[list[str], str | None]:
            suspect = Suspect(read_image(submission.files, submission.names[row]).image)
            sketches.store(submission.files, submission.names[row], suspect.sketch)

            def first_shown(pool: ImagePool, rows: Sequence[int]) -> str | None:
                names = (pool.names[each] for each in rows)
                return next((name for name in names if suspect.shows(sketches.of(pool, name))), None)

            real = [first_shown(pool, rows[row]) for pool, rows in zip(pools, shortlists, strict=True)]
            name = submission.names[row]
            earlier: str | None = first_by_pixels[pixels[name]]
            if earlier == name:  # No earlier image has exactly the same pixels.
                earlier = first_shown(submission, own_shortlists[row])
            return list(filter(None, real)), earlier

        outcomes = map_in_order(compare, range(len(submission.names)), encoders.context.threads)
        for (real, earlier), name in zip(outcomes, submission.names, strict=True):
            if real:
                matches.real[name] = real
            if earlier:
                matches.earlier[name] = earlier
            encoders.progress.advance(1)
    return matches


def flag_pairs(
    code: str,
    pairs: Mapping[str, str],
    *,
    submission: Bundle,
    source: Bundle,
    case_of: Mapping[str, str],
    hold: bool,
    album: Album,
) -> Iterator[Flag]:
    """Yield a note for moderators about each submitted image that was found to duplicate another image.

    `pairs` maps each duplicate's file name to its original's. `source` holds the originals: either the real
    images, or the submission itself if it contains an image twice. Only the first 500 notes include pictures.
    """
    if source is submission:
        verb, caption = "repeats", "Earlier in the run"
    else:
        verb, caption = "shows the real image", "Real image"
    for number, (name, original) in enumerate(pairs.items(), 1):
        sides = {}
        if number <= _MAX_PICTURED_PAIRS:
            sides = {"In the run": (submission, name), caption: (source, original)}
        pictures = {
            side_caption: album.add(f"{code}-{len(album) + 1}", read_image(*file).image, side=_PICTURE_SIDE)
            for side_caption, file in sides.items()
        }
        message = f"{name.removeprefix(submission.root)} {verb} {original.removeprefix(source.root)}."
        yield Flag(code=code, case=case_of[name], message=message, hold=hold, pictures=pictures)


def _sketch(files: Bundle, name: str) -> Sketch:
    return Sketch.of(read_image(files, name).image)


class _RecentSketches:
    """The sketches of the real images that were last needed, which the next submission often needs again."""

    def __init__(self) -> None:
        self._by_digest: OrderedDict[str, Sketch] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, files: Bundle, name: str, digest: str) -> Sketch:
        sketch = self._by_digest.get(digest) or _sketch(files, name)
        with self._lock:
            self._by_digest[digest] = sketch
            self._by_digest.move_to_end(digest)
            if len(self._by_digest) > _MAX_RECENT_SKETCHES:
                self._by_digest.popitem(last=False)
        return sketch


_recent = _RecentSketches()


class _SketchStore:
    """A cache of thumbnails and SIFT keypoints for detecting copied images, kept in a temporary file to save
    memory.
    """

    def __init__(self, temporary_file: IO[bytes]) -> None:
        self._file, self._lock = temporary_file, threading.Lock()
        self._places: dict[tuple[Bundle, str], tuple[int, int]] = {}

    def store(self, files: Bundle, name: str, sketch: Sketch) -> None:
        with self._lock:
            start = self._file.seek(0, os.SEEK_END)
            self._places[files, name] = start, self._file.write(sketch.to_bytes())

    def of(self, pool: ImagePool, name: str) -> Sketch:
        files = pool.files
        if (files, name) not in self._places:
            digest = pool.digests.get(name.removeprefix(files.root))
            sketch = _recent.of(files, name, digest) if digest else _sketch(files, name)
            self.store(files, name, sketch)
        with self._lock:
            start, size = self._places[files, name]
            self._file.seek(start)
            data = self._file.read(size)
        return Sketch.from_bytes(data)
