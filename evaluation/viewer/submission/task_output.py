"""Give access to the files that an agent submitted for one task.

An unreadable file is skipped with a warning.
"""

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
from evaluation.intake.imaging.images import MAX_PIXELS, is_image, read_image
from evaluation.viewer import readers
from evaluation.viewer.imaging.duplicates import ShapeSet
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Kind, Shape
from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.settings import ViewerSettings
from evaluation.viewer.submission.placement import ShapePlacer
from evaluation.viewer.submission.planes import read_plane
from evaluation.viewer.submission.saved_shapes import PlacedShape, SavedLine, SavedShapes

A = TypeVar("A", covariant=True)
T = TypeVar("T")
MAX_PICTURES = 24
_SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7"  # The SOP class of a secondary capture.


@dataclass
class TaskOutput(Generic[A]):
    """An agent's answer and files for one task, with the warnings and result pictures
    that scoring collects.
    """

    files: Bundle
    names: Sequence[str]  # The task's files, except its answer and its audit logs.
    answer: A
    study: Study
    settings: ViewerSettings = field(default_factory=ViewerSettings)
    # The organizers' frozen ratings, by review key.
    ratings: Mapping[str, Votes] = field(default_factory=dict)
    views: list[View] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # Remarks on how the files were read. They are not problems.
    notes: list[str] = field(default_factory=list)
    series_names: Mapping[str, Series] = field(default_factory=dict)
    # The files whose slice indexes could count from either end.
    undirected: list[str] = field(default_factory=list)
    backwards: frozenset[str] = frozenset()  # The undirected files that are read from the last slice.
    _file_problems: list[tuple[str, str, str | None]] = field(default_factory=list)

    def show(self, view: View) -> None:
        """Add a picture of a slice to the task's result page."""
        self.views.append(view)

    def warn(self, code: str, message: str, file: str | None = None) -> None:
        """Record a warning for the participant, unless the same warning is already recorded."""
        if (problem := Problem.warning(code, message, file=file)) not in self.problems:
            self.problems.append(problem)

    def slice(self, series: Series, number: int | None) -> Image | None:
        """Return the image with a slice number from a participant's answer.

        Warn and return None if the series has no such slice.
        """
        if (image := self.study.slice(series, number)) is None and number is not None:
            last = max((each.number for each in self.study.series(series)), default=0)
            self.warn(
                "no-such-slice",
                f"There is no slice {number} in the series. Give the slice's InstanceNumber, from 1 to "
                f"{last}.",
            )
        return image

    def with_backwards(self, backwards: frozenset[str]) -> "TaskOutput[A]":
        """Return a copy of a task's submitted output, in which the annotation files named in `backwards`
        count slices from the end of the series.

        The copy reuses the files that were already parsed.
        """
        other = replace(self, backwards=backwards, views=[], problems=[], notes=[], undirected=[])
        for code, message, file in self._file_problems:
            other.warn(code, message, file)
        vars(other).update({key: vars(self)[key] for key in ("_by_file", "planes") if key in vars(self)})
        return other

    @cached_property
    def drawn(self) -> list[PlacedShape]:
        """Return the annotations that a participant drew on the task's DICOM images, in pixel coordinates and
        without duplicates.
        """
        return self._place_shapes(ShapePlacer(self.study, self.series_names)).drawn

    @cached_property
    def shapes(self) -> list[Shape]:
        return [each.shape for each in self.drawn]

    @property
    def shape_count(self) -> int:
        """Return the number of annotations in a participant's files, including duplicates and those on images
        outside the task's study.
        """
        return sum(map(len, self._by_file.values()))

    def shapes_on(self, series: Series, *kinds: Kind) -> list[PlacedShape]:
        """Return a participant's annotations of the given kinds (such as lines or ellipses) on one DICOM
        series.
        """
        return [each for each in self.drawn if each.shape.kind in kinds and each.image.is_in_series(series)]

    def arrows(self, series: Series) -> list[PlacedShape]:
        """Return the arrows drawn on a series, counting each saved point as an arrow too.

        A standard structured report cannot store arrows. A point at the tip of a real arrow is skipped.
        """
        arrows = self.shapes_on(series, "arrow")
        tips = ShapeSet()
        for arrow in arrows:
            tips.add(replace(arrow.shape, kind="point", points=arrow.shape.points[:1]))
        points = (each for each in self.shapes_on(series, "point") if each.shape not in tips)
        return arrows + [
            PlacedShape(p.image, replace(p.shape, kind="arrow", points=p.shape.points * 2)) for p in points
        ]

    @cached_property
    def planes(self) -> list[Image]:
        """Return the reformatted (MPR) images among the submitted files, without duplicates."""
        planes = self.read_each(is_dicom, partial(read_plane, self.study))
        return list({plane.uid: plane for _, plane in planes}.values())

    @cached_property
    def saved_lines(self) -> list[SavedLine]:
        """Return a participant's measurement lines in 3D patient coordinates, without duplicates.

        A line may be drawn on one of the task's images, on a submitted reformatted (MPR) image, or on no
        image.
        """
        saved = self._place_shapes(
            ShapePlacer(self.study, self.series_names, self.planes), keeps_free_lines=True
        )
        lines = [each for each in saved.drawn if each.shape.kind == "line" and each.image.has_position]
        spans = [
            *map(SavedLine.of, lines),
            *(SavedLine(np.array(line.patient), None) for line in saved.free_lines),
        ]
        seen = ShapeSet()  # A plane that is exported twice has two UIDs.
        return [s for s in spans if seen.add(Shape("line", (), patient=tuple(map(tuple, s.ends.tolist()))))]

    def shapes_if_exactly(self, kind: Kind, count: int) -> list[Shape]:
        """Return a participant's annotations of one kind if there are exactly `count`, and otherwise an empty
        list.

        Accepting extra annotations would reward guessing.
        """
        shapes = [shape for shape in self.shapes if shape.kind == kind]
        if shapes and len(shapes) != count:
            message = (
                f"The task needs {count} {kind}s saved from the viewer, not {len(shapes)}, so none counts."
            )
            self.warn(
                "saved-shapes",
                f"{message} Save exactly that many, or give their coordinates in the answer file.",
            )
        return shapes if len(shapes) == count else []

    def pictures(self, names: Sequence[str] | None = None) -> Iterator[tuple[str, Pillow.Image]]:
        """Yield the name and RGB picture of each submitted picture file and DICOM secondary capture."""
        files = self.read_each(is_image, lambda files, name: read_image(files, name).image, names)
        captures = self.read_each(is_dicom, _read_secondary_capture, names)
        for number, (name, picture) in enumerate(chain(files, captures)):
            if number == MAX_PICTURES:
                self.warn(
                    "too-large",
                    f"Only the first {MAX_PICTURES} exported pictures are checked. Remove those that are "
                    "not needed.",
                )
                return
            yield name, picture

    def read_each(
        self,
        fits: Callable[[bytes], bool],
        read: Callable[[Bundle, str], T | None],
        names: Sequence[str] | None = None,
    ) -> Iterator[tuple[str, T]]:
        """Parse each submitted file whose first bytes pass the test `fits`, and yield its name and parsed
        content.

        A file for which `read` returns None is skipped.
        """

        def read_if_fits(name: str) -> T | None:
            with self.files.open(name) as stream:
                head = stream.read(readers.HEAD_BYTES)
            return read(self.files, name) if fits(head) and not is_directory(head) else None

        for name in self.names if names is None else names:
            if (result := self.try_read(read_if_fits, name)) is not None:
                yield name, result

    def try_read(self, read: Callable[[str], T], name: str) -> T | None:
        """Parse a submitted file with the function `read`.

        If that fails, record a warning and return None.
        """
        try:
            return read(name)
        except IntakeError as error:
            self.warn_about_file(error.code, error.message, name)
            return None

    def warn_about_file(self, code: str, message: str, file: str | None = None) -> None:
        """Record a warning about a submitted file, and keep it for when the task is scored again with slices
        counted from the other end of the series.
        """
        self._file_problems.append((code, message, file))
        self.warn(code, message, file)

    def _place_shapes(self, placer: ShapePlacer, *, keeps_free_lines: bool = False) -> SavedShapes:
        saved = SavedShapes(
            self._by_file, placer, backwards=self.backwards, warn=self.warn, keeps_free_lines=keeps_free_lines
        )
        self.undirected = saved.undirected
        return saved

    @cached_property
    def _by_file(self) -> dict[str, list[Shape]]:
        by_file = {}
        count = points = 0
        for name, shapes in self.read_each(lambda head: True, readers.read_shapes):
            count += len(shapes)
            points += sum(map(readers.size_in_points, shapes))
            if count > readers.MAX_SHAPES or points > readers.MAX_POINTS:
                message = (
                    "The saved files hold too many shapes or points in all, so none is read. Save only "
                    "the shapes that the task asks for."
                )
                self.warn_about_file("too-large", message)
                return {}
            by_file[name] = shapes
        return by_file


def _read_secondary_capture(files: Bundle, name: str) -> Pillow.Image | None:
    header = read_dicom(files, name)
    if not str(header.get("SOPClassUID")).startswith(_SECONDARY_CAPTURE):
        return None
    sides = [header.get(key) or 1 for key in ("Rows", "Columns", "NumberOfFrames")]
    if not all(isinstance(side, int) for side in sides) or math.prod(sides) > MAX_PIXELS:
        raise IntakeError(
            "too-large", f"{name} has more than {MAX_PIXELS:,} pixels. Export a smaller picture.", name
        )
    pixels = decode_pixels(read_dicom(files, name, pixels=True), name)
    if pixels.dtype != np.uint8 or not (pixels.ndim == 2 or pixels.shape[2:] == (3,)):
        return None
    return Pillow.fromarray(pixels).convert("RGB")
