"""Match the annotations in a submission's files to a task's DICOM images, and drop duplicates."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evaluation.viewer.imaging.duplicates import ShapeSet
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Image
from evaluation.viewer.submission.placement import PlacementError, ShapePlacer, has_only_index

Warn = Callable[[str, str, str], None]  # Takes a code, a message and a file name.


@dataclass(frozen=True, eq=False)
class PlacedShape:
    """An annotation that a participant submitted, with the DICOM image that it was drawn on."""

    image: Image
    shape: Shape


@dataclass(frozen=True, eq=False)
class SavedLine:
    """A measurement line saved from a viewer, with its two ends in patient (LPS) millimetres."""

    ends: NDArray[np.float64]
    drawn: (
        PlacedShape | None
    )  # None if a structured report gives the line in millimetres, and it is on no image.

    @classmethod
    def of(cls, drawn: PlacedShape) -> "SavedLine":
        """Convert a line on an image to a line in patient coordinates."""
        # Prefer the file's own millimetres, since the line may be tilted within its slice.
        if drawn.shape.patient:
            return cls(np.array(drawn.shape.patient), drawn)
        return cls(drawn.image.to_patient(*np.transpose(drawn.shape.points)), drawn)

    @property
    def length(self) -> float:
        """Return the line's length in mm, rounded to 0.001 since files hold 32-bit floats."""
        return round(float(np.linalg.norm(self.ends[1] - self.ends[0])), 3)

    @property
    def middle(self) -> NDArray[np.float64]:
        return np.asarray(self.ends.mean(axis=0))


class SavedShapes:
    """The annotations that a participant submitted for one task, without duplicates, each matched to its
    DICOM image.
    """

    def __init__(
        self,
        by_file: Mapping[str, Sequence[Shape]],
        placer: ShapePlacer,
        *,
        backwards: Collection[str],
        warn: Warn,
        keeps_free_lines: bool = False,
    ) -> None:
        """Match the annotations of every submitted file to the DICOM images that they were drawn on.

        `backwards` names the files whose slice indexes count from the last slice. It is overruled if the same
        annotations in another file show the direction.
        """
        self.drawn: list[PlacedShape] = []
        self.free_lines: list[Shape] = []
        self.undirected: list[str] = []  # The files whose slice indexes could count from either end.
        self._placer = placer
        self._warn = warn
        self._seen = ShapeSet()
        self._keeps_free_lines = keeps_free_lines
        for name, shapes in by_file.items():
            self._add(self._place([shape for shape in shapes if not has_only_index(shape)], name))
        for name, shapes in by_file.items():
            if listed := [shape for shape in shapes if has_only_index(shape)]:
                self._add(self._place_by_index(listed, name, backwards=name in backwards))

    def _place_by_index(self, shapes: Sequence[Shape], name: str, *, backwards: bool) -> list[PlacedShape]:
        from_first = self._place(shapes, name, backwards=False)
        from_last = self._place(shapes, name, backwards=True)
        first_duplicates = sum(each.shape in self._seen for each in from_first)
        last_duplicates = sum(each.shape in self._seen for each in from_last)
        if first_duplicates != last_duplicates:
            return from_last if last_duplicates > first_duplicates else from_first
        if [each.image for each in from_first] != [each.image for each in from_last]:
            self.undirected.append(name)
        return from_last if backwards else from_first

    def _place(self, shapes: Sequence[Shape], name: str, *, backwards: bool = False) -> list[PlacedShape]:
        placed_shapes = []
        for shape in shapes:
            try:
                placed_shapes.append(PlacedShape(*self._placer.place(shape, name, backwards=backwards)))
            except PlacementError as error:
                if not (self._keeps_free_lines and shape.kind == "line" and not shape.points):
                    self._warn(error.code, f"{name} {error.reason}", name)
                elif self._seen.add(shape):
                    self.free_lines.append(shape)
        return placed_shapes

    def _add(self, placed_shapes: Sequence[PlacedShape]) -> None:
        self.drawn += [each for each in placed_shapes if self._seen.add(each.shape)]
