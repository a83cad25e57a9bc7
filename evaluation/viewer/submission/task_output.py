"""What an agent handed in for one task. A file that cannot be read is noted, and otherwise left out."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Generic, TypeVar

import numpy as np
from PIL import Image as Pillow

from evaluation.contract import Problem, Votes
from evaluation.intake import Bundle, IntakeError
from evaluation.intake.imaging.dicom import decode_pixels, is_dicom, is_directory, read_dicom
from evaluation.intake.imaging.images import MOST_PIXELS, is_image, read_image
from evaluation.viewer import readers
from evaluation.viewer.imaging.duplicates import Seen
from evaluation.viewer.imaging.shapes import Kind, Shape
from evaluation.viewer.imaging.study import Image, Series, Study, Window
from evaluation.viewer.settings import ViewerSettings
from evaluation.viewer.submission.placement import Placer
from evaluation.viewer.submission.planes import read_plane
from evaluation.viewer.submission.saved_shapes import Drawn, Saved, Span

A = TypeVar("A")
T = TypeVar("T")
MOST_PICTURES = 24
_CAPTURE = "1.2.840.10008.5.1.4.1.1.7"  # Secondary capture.


@dataclass(frozen=True)
class View:
    """A picture for the result page."""

    caption: str
    image: Image
    own: Sequence[Shape] = ()
    gold: Sequence[Shape] = ()  # Drawn only for those who may see the truth.
    frame: int = 1
    window: Window | None = None
    secret: bool = False  # The gold chose this image, so it is shown only to them.


@dataclass
class Run(Generic[A]):
    files: Bundle
    names: Sequence[str]  # The task's files, less its answer and its audit logs.
    answer: A
    study: Study
    settings: ViewerSettings = field(default_factory=ViewerSettings)
    ratings: Mapping[str, Votes] = field(default_factory=dict)  # The frozen ones, by a review's key.
    views: list[View] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # How its files were read. None is a fault.
    series_names: Mapping[str, Series] = field(default_factory=dict)
    undirected: list[str] = field(default_factory=list)  # The files whose slices could run either way.
    backwards: frozenset[str] = frozenset()  # Those of them that are read from the last slice.
    _faults: list[tuple[str, str, str | None]] = field(default_factory=list)

    def show(self, view: View) -> None:
        self.views.append(view)

    def warn(self, code: str, message: str, file: str | None = None) -> None:
        if (problem := Problem.warning(code, message, file=file)) not in self.problems:
            self.problems.append(problem)

    def slice(self, series: Series, number: int | None) -> Image | None:
        """The one that the answer names."""
        if (image := self.study.slice(series, number)) is None and number is not None:
            last = max((each.number for each in self.study.series(series)), default=0)
            self.warn(
                "no-such-slice", f"There is no slice {number}. Give its InstanceNumber, from 1 to {last}."
            )
        return image

    def read_with(self, backwards: frozenset[str]) -> "Run[A]":
        """Afresh, with these files' indexes counting from the last slice. No file is read again."""
        other = replace(self, backwards=backwards, views=[], problems=[], notes=[], undirected=[])
        for code, message, file in self._faults:
            other.warn(code, message, file)
        vars(other).update({key: vars(self)[key] for key in ("_by_file", "planes") if key in vars(self)})
        return other

    @cached_property
    def drawn(self) -> list[Drawn]:
        """The saved shapes that lie on the study's images, in pixels, each once however it was saved."""
        return self._saved(Placer(self.study, self.series_names)).drawn

    @cached_property
    def shapes(self) -> list[Shape]:
        return [each.shape for each in self.drawn]

    @property
    def shape_count(self) -> int:
        """As saved, on whatever images."""
        return sum(map(len, self._by_file.values()))

    def on(self, series: Series, *kinds: Kind) -> list[Drawn]:
        return [each for each in self.drawn if each.shape.kind in kinds and each.image.is_of(series)]

    def arrows(self, series: Series) -> list[Drawn]:
        """A standard SR has no arrow, so a point is one too, unless an arrow's tip is there."""
        found, tips = self.on(series, "arrow"), Seen()
        for arrow in found:
            tips.add(replace(arrow.shape, kind="point", points=arrow.shape.points[:1]))
        points = (each for each in self.on(series, "point") if each.shape not in tips)
        return found + [
            Drawn(p.image, replace(p.shape, kind="arrow", points=p.shape.points * 2)) for p in points
        ]

    @cached_property
    def planes(self) -> list[Image]:
        """The images that the run reformatted and handed in."""
        found = self.each(is_dicom, partial(read_plane, self.study))
        return list({plane.uid: plane for _, plane in found}.values())

    @cached_property
    def spans(self) -> list[Span]:
        """The saved lines on the study's images, on the run's own planes, and on none."""
        saved = self._saved(Placer(self.study, self.series_names, self.planes), keeps_free_lines=True)
        lines = [each for each in saved.drawn if each.shape.kind == "line" and each.image.lies_in_space]
        spans = [*map(Span.of, lines), *(Span(np.array(line.patient), None) for line in saved.free_lines)]
        seen = Seen()  # A plane that is exported twice has two UIDs.
        return [s for s in spans if seen.add(Shape("line", (), patient=tuple(map(tuple, s.ends.tolist()))))]

    def saved(self, kind: Kind, count: int) -> list[Shape]:
        """The shapes of this kind if there are just so many. More would let a run guess."""
        found = [shape for shape in self.shapes if shape.kind == kind]
        if found and len(found) != count:
            message = f"{count} saved {kind}s are needed, not {len(found)}, so none counts."
            self.warn("saved-shapes", f"{message} Delete the others, or give the geometry in the answer.")
        return found if len(found) == count else []

    def pictures(self, names: Sequence[str] | None = None) -> Iterator[tuple[str, Pillow.Image]]:
        """Each picture file and secondary capture with its name, in RGB, one at a time."""
        files = self.each(is_image, lambda files, name: read_image(files, name).image, names)
        captures = self.each(is_dicom, _capture, names)
        for number, (name, picture) in enumerate(chain(files, captures)):
            if number == MOST_PICTURES:
                self.warn("too-large", f"Only the first {MOST_PICTURES} pictures are looked at.")
                return
            yield name, picture

    def each(
        self,
        fits: Callable[[bytes], bool],
        read: Callable[[Bundle, str], T | None],
        names: Sequence[str] | None = None,
    ) -> Iterator[tuple[str, T]]:
        """What is read from each file whose first bytes fit, with its name, unless that is None."""

        def if_it_fits(name: str) -> T | None:
            with self.files.open(name) as stream:
                head = stream.read(readers.HEAD_BYTES)
            return read(self.files, name) if fits(head) and not is_directory(head) else None

        for name in self.names if names is None else names:
            if (found := self.attempt(if_it_fits, name)) is not None:
                yield name, found

    def attempt(self, read: Callable[[str], T], name: str) -> T | None:
        """What is read from this file, or None and a warning."""
        try:
            return read(name)
        except IntakeError as error:
            self.note_fault(error.code, error.message, name)
            return None

    def note_fault(self, code: str, message: str, file: str | None = None) -> None:
        """Warn of something that holds in whichever direction the files are read."""
        self._faults.append((code, message, file))
        self.warn(code, message, file)

    def _saved(self, placer: Placer, *, keeps_free_lines: bool = False) -> Saved:
        saved = Saved(
            self._by_file, placer, backwards=self.backwards, warn=self.warn, keeps_free_lines=keeps_free_lines
        )
        self.undirected = saved.undirected
        return saved

    @cached_property
    def _by_file(self) -> dict[str, list[Shape]]:
        found = {}
        count = points = 0
        for name, shapes in self.each(lambda head: True, readers.read_shapes):
            count += len(shapes)
            points += sum(map(readers.weight, shapes))
            if count > readers.MOST_SHAPES or points > readers.MOST_POINTS:
                message = "The saved files hold too many shapes or points in all, so none is read."
                self.note_fault("too-large", message)
                return {}
            found[name] = shapes
        return found


def _capture(files: Bundle, name: str) -> Pillow.Image | None:
    header = read_dicom(files, name)
    if not str(header.get("SOPClassUID")).startswith(_CAPTURE):
        return None
    sides = [header.get(key) or 1 for key in ("Rows", "Columns", "NumberOfFrames")]
    if not all(isinstance(side, int) for side in sides) or math.prod(sides) > MOST_PIXELS:
        raise IntakeError("too-large", f"{name} has more than {MOST_PIXELS:,} pixels.", name)
    pixels = decode_pixels(read_dicom(files, name, pixels=True), name)
    if pixels.dtype != np.uint8 or not (pixels.ndim == 2 or pixels.shape[2:] == (3,)):
        return None
    return Pillow.fromarray(pixels).convert("RGB")
