"""A vessel's diameters, from saved lines in millimetres. Which image a line was saved on does not matter."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Image
from evaluation.viewer.scoring.matching import after_surplus, match
from evaluation.viewer.scoring.parts import Part, amount, close
from evaluation.viewer.submission.saved_shapes import Span
from evaluation.viewer.submission.task_output import Run, View

Position = tuple[float, float, float]  # LPS millimetres.
_MOST_VIEWS = 4


@dataclass(frozen=True)
class Site:
    """Where a diameter is to be measured."""

    name: str
    mm: float
    holds: Callable[[Span], bool]
    centre_near: Callable[[Span], NDArray[np.float64]]


@dataclass(frozen=True)
class Calipers:
    """The run's line at each site, if it has one."""

    at: Mapping[Site, Span | None]
    count: int  # Of all its lines.
    tolerance: float

    @classmethod
    def read(cls, run: Run[Any], sites: Sequence[Site], tolerance: float) -> "Calipers":
        def worth(site: Site, line: Span) -> float:
            right = close(line.length, site.mm, tolerance)
            return site.holds(line) and 1 + 2 * right + 1 / (1 + abs(line.length - site.mm))

        lines = sorted(run.spans, key=lambda line: line.length)  # So that file order breaks no tie.
        if len(lines) != len(sites):
            cure = "Delete the others." if len(lines) > len(sites) else "Export each with its image."
            run.warn("saved-shapes", f"{len(sites)} saved lines are needed, not {len(lines)}. {cure}")
        _show(run, lines, sites)
        return cls(dict(zip(sites, match(sites, lines, worth), strict=True)), len(lines), tolerance)

    def part(self, name: str, weight: float, credit: float, measured: str, limit: str, gold: str) -> Part:
        """One that rests on the lines, and so pays for any surplus."""
        kept = after_surplus(len(self.at), self.count)
        lines = f"{self.count} saved line{'s' * (self.count != 1)}"
        return Part(name, weight, credit * kept, f"{measured}; {lines}".strip("; "), limit, gold, "saved")

    def diameter(self, site: Site, reported: float | None, *, weight: float, where: str) -> Part:
        line = self.at[site]
        values = reported, line.length if line else None
        right = all(close(value, site.mm, self.tolerance) for value in values)
        limit = f"within {amount(self.tolerance, 'mm')}, as reported and as a saved line {where}"
        found = f"the line there has {amount(line.length, 'mm')}" if line else "no line lies there"
        return self.part(
            site.name, weight, right, amount(reported, "mm"), limit, f"{amount(site.mm, 'mm')}, and {found}"
        )


def runs_across(line: Span, axis: NDArray[np.float64]) -> bool:
    """More across a unit vector than along it."""
    along = abs(float((line.ends[1] - line.ends[0]) @ axis))
    return line.length > 0 and round(along * math.sqrt(2), 3) <= line.length


def outside(images: Sequence[Image], positions: Mapping[str, Sequence[Position]]) -> Iterator[str]:
    """A phrase for each field of the gold that has a position beyond this series."""
    if not all(image.lies_in_space for image in images):
        yield "its series does not say where it lies"
        return
    first = images[0]
    depths = [image.axes[0] @ first.normal for image in images]

    def holds(position: Position) -> bool:
        nearest = min(images, key=lambda image: image.from_patient(position)[1])
        within = min(depths) - first.thickness <= first.normal @ position <= max(depths) + first.thickness
        return bool(within) and nearest.holds(nearest.from_patient(position)[0])

    for name, each in positions.items():
        if not all(map(holds, each)):
            yield f"{name} is outside its series, in LPS millimetres"


def _show(run: Run[Any], lines: Sequence[Span], sites: Sequence[Site]) -> None:
    """The gold is drawn beside a line: as long as the nearest site is wide, and through its centre."""
    drawn = [(line, line.drawn) for line in lines if line.drawn]
    for image in list(dict.fromkeys(each.image for _, each in drawn))[:_MOST_VIEWS]:
        here = [(line, each.shape) for line, each in drawn if each.image is image]
        caption = f"slice {image.number}" if image.uid in run.study.by_uid else "a plane that was handed in"
        gold = [_ideal(line, sites, image) for line, _ in here[: len(sites)] if line.length]
        window = None if "WindowWidth" in image.header else (200, 800)
        run.show(View(caption, image, [shape for _, shape in here], gold, window=window))


def _ideal(line: Span, sites: Sequence[Site], image: Image) -> Shape:
    site = min(sites, key=lambda each: math.dist(each.centre_near(line), line.middle))
    half = (line.ends[1] - line.ends[0]) * site.mm / line.length / 2
    return Shape("line", tuple(image.from_patient(site.centre_near(line) + way * half)[0] for way in (-1, 1)))
