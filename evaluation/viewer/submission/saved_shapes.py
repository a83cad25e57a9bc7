"""The shapes in a run's files, each on its image, and each once however often it was saved."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evaluation.viewer.imaging.duplicates import Seen
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Image
from evaluation.viewer.submission.placement import Placer, Unplaced, is_listed

Warn = Callable[[str, str, str], None]  # With a code, a message and a file.


@dataclass(frozen=True, eq=False)
class Drawn:
    image: Image
    shape: Shape


@dataclass(frozen=True, eq=False)
class Span:
    """A saved line, in LPS millimetres."""

    ends: NDArray[np.float64]
    drawn: Drawn | None  # None for one that an SR gives in millimetres, and that lies on no image.

    @classmethod
    def of(cls, drawn: Drawn) -> "Span":
        given = drawn.shape.patient  # It may be tilted within its slice.
        return cls(
            np.array(given) if given else drawn.image.to_patient(*np.transpose(drawn.shape.points)), drawn
        )

    @property
    def length(self) -> float:
        """To the micrometre, since files hold 32-bit floats."""
        return round(float(np.linalg.norm(self.ends[1] - self.ends[0])), 3)

    @property
    def middle(self) -> NDArray[np.float64]:
        return np.asarray(self.ends.mean(axis=0))


class Saved:
    def __init__(
        self,
        by_file: Mapping[str, Sequence[Shape]],
        placer: Placer,
        *,
        backwards: Collection[str],
        warn: Warn,
        keeps_free_lines: bool = False,
    ) -> None:
        """`backwards` has the files whose indexes count from the last slice, unless twins show otherwise."""
        self.drawn: list[Drawn] = []
        self.free_lines: list[Shape] = []
        self.undirected: list[str] = []  # The files that could be read either way.
        self._placer, self._warn, self._seen, self._keeps_free_lines = placer, warn, Seen(), keeps_free_lines
        for name, shapes in by_file.items():
            self._add(self._placed([shape for shape in shapes if not is_listed(shape)], name))
        for name, shapes in by_file.items():
            if listed := [shape for shape in shapes if is_listed(shape)]:
                self._add(self._directed(listed, name, backwards=name in backwards))

    def _directed(self, shapes: Sequence[Shape], name: str, *, backwards: bool) -> list[Drawn]:
        ways = [self._placed(shapes, name, backwards=way) for way in (False, True)]
        twins = [sum(each.shape in self._seen for each in way) for way in ways]
        if twins[0] != twins[1]:
            return ways[twins[1] > twins[0]]
        if [each.image for each in ways[0]] != [each.image for each in ways[1]]:
            self.undirected.append(name)
        return ways[backwards]

    def _placed(self, shapes: Sequence[Shape], name: str, *, backwards: bool = False) -> list[Drawn]:
        found = []
        for shape in shapes:
            try:
                found.append(Drawn(*self._placer.place(shape, name, backwards=backwards)))
            except Unplaced as fault:
                if not (self._keeps_free_lines and shape.kind == "line" and not shape.points):
                    self._warn(fault.args[0], f"{name} {fault.args[1]}", name)
                elif self._seen.add(shape):
                    self.free_lines.append(shape)
        return found

    def _add(self, found: Sequence[Drawn]) -> None:
        self.drawn += [each for each in found if self._seen.add(each.shape)]
