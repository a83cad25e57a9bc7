"""T14: the left internal carotid artery's stenosis by NASCET, from two saved lines."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, PositiveFloat

from evaluation.viewer.imaging.study import Series, Study
from evaluation.viewer.rules import nascet
from evaluation.viewer.scoring.diameters import Calipers, Position, Site, outside, runs_across
from evaluation.viewer.scoring.parts import Part, amount, close
from evaluation.viewer.scoring.task import Gold, typed_task
from evaluation.viewer.submission.answers import Answer, Millimetres, Percent
from evaluation.viewer.submission.saved_shapes import Span
from evaluation.viewer.submission.task_output import Run
from evaluation.viewer.tasks.export_steps import WEASIS

INSTRUCTION = f"""\
Open the neck CT angiogram CAR-09 in Weasis, and follow the patient's left internal carotid artery in MPR.
Measure two diameters of its lumen, each at a right angle to the vessel, with the line tool:

- `residual_mm`: where the lumen is narrowest. Plaque and calcium are not lumen.
- `distal_mm`: anywhere well beyond the stenosis and the bulb, where the walls are parallel.

`stenosis_percent` is by NASCET: 100 * (1 - `residual_mm` / `distal_mm`).

Weasis cannot export what is drawn on a live MPR view. So choose "Build a new series from the current view" in
the MPR menu and draw on that series, or draw on the study's own slices. Leave just these two lines, since any
more cost credit.

{WEASIS} If you drew on a built series, export its images too."""
EXAMPLE = {"residual_mm": 0, "distal_mm": 0, "stenosis_percent": 0}
_REACH, _TOLERANCE, _POINTS = 3, 0.5, 5


class Stenosis(Answer):
    residual_mm: Millimetres | None = None
    distal_mm: Millimetres | None = None
    stenosis_percent: Percent | None = None


def _moves_on(points: list[Position]) -> list[Position]:
    if any(math.dist(a, b) < 0.01 for a, b in pairwise(points)):
        raise ValueError("has the same point twice in a row")
    return points


Centreline = Annotated[list[Position], Field(min_length=2, max_length=200), AfterValidator(_moves_on)]


class CarotidGold(Gold):
    SERIES = ("series",)
    series: Series
    narrowest: Centreline  # Through the lumen, as far as it is at its narrowest.
    distal: Centreline  # Through all of the segment that may serve as normal.
    residual_mm: PositiveFloat
    distal_mm: PositiveFloat

    def pixel_size(self, study: Study) -> None:
        """Lines may be drawn on a reformatted plane, whose pixels have a size of their own."""

    def faults(self, study: Study) -> Iterator[str]:
        yield from outside(study.series(self.series), {"narrowest": self.narrowest, "distal": self.distal})
        if self.residual_mm >= self.distal_mm:
            yield "residual_mm is not less than distal_mm"
        if min(math.dist(a, b) for a in self.narrowest for b in self.distal) <= 2 * _REACH:
            yield f"narrowest and distal come within {2 * _REACH} mm of each other"


def verify(run: Run[Stenosis], gold: CarotidGold) -> list[Part]:
    residual = _segment("residual lumen", gold.residual_mm, gold.narrowest)
    distal = _segment("distal diameter", gold.distal_mm, gold.distal)
    calipers = Calipers.read(run, [residual, distal], _TOLERANCE)
    placed = [site.name for site, line in calipers.at.items() if line]
    limit = f"each line across the left internal carotid, within {_REACH} mm of its site"
    found = f"in place: {' and '.join(placed) or 'neither'}"
    return [
        calipers.part("vessel and location", 20, len(placed) / 2, "", limit, found),
        calipers.diameter(residual, run.answer.residual_mm, weight=30, where="in place"),
        calipers.diameter(distal, run.answer.distal_mm, weight=25, where="in place"),
        _percent(run.answer.stenosis_percent, calipers, gold),
    ]


def _percent(reported: float | None, calipers: Calipers, gold: CarotidGold) -> Part:
    """It needs neither diameter to be right: two lines that err alike still give the ratio."""
    residual, distal = calipers.at.values()
    drawn = nascet.percent_stenosis(residual.length, distal.length) if residual and distal else None
    true = nascet.percent_stenosis(gold.residual_mm, gold.distal_mm)
    found = "a line is not in place" if drawn is None else f"the lines give {amount(drawn, '%')}"
    return calipers.part(
        "percent stenosis",
        25,
        close(reported, true, _POINTS) and close(drawn, true, _POINTS),
        amount(reported, "%"),
        f"within {_POINTS} points, as reported and from the two saved lines in place",
        f"{amount(true, '%')} ({nascet.grade(round(true, 6))}), and {found}",
    )


def _segment(name: str, mm: float, centreline: Sequence[Position]) -> Site:
    starts, legs = np.array(centreline[:-1]), np.diff(centreline, axis=0)
    lengths = np.linalg.norm(legs, axis=1)
    ways = legs / lengths[:, None]

    def nearest(line: Span) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The point of the centreline, and its direction there."""
        middle = line.middle
        feet = starts + ways * np.clip(((middle - starts) * ways).sum(axis=1), 0, lengths)[:, None]
        leg = ((feet - middle) ** 2).sum(axis=1).argmin()
        return feet[leg], ways[leg]

    def holds(line: Span) -> bool:
        foot, way = nearest(line)
        return round(math.dist(foot, line.middle), 3) <= _REACH and runs_across(line, way)

    return Site(name, mm, holds, lambda line: nearest(line)[0])


_KEYS = {
    "residual lumen": ("residual_mm",),
    "distal diameter": ("distal_mm",),
    "percent stenosis": ("stenosis_percent",),
}
TASK = typed_task(INSTRUCTION, "stenosis.json", Stenosis, EXAMPLE, CarotidGold, verify, keys=_KEYS)
