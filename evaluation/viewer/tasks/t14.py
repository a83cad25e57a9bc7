"""Task T14: measure the stenosis of the left internal carotid artery by the NASCET method, drawing two
diameters in a DICOM viewer.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, PositiveFloat

from evaluation.viewer.imaging.shapes import Position
from evaluation.viewer.imaging.study import Series, Study
from evaluation.viewer.rules import nascet
from evaluation.viewer.scoring.diameters import Calipers, Site, find_positions_outside, runs_across
from evaluation.viewer.scoring.parts import Part, format_amount, is_close
from evaluation.viewer.scoring.task import GroundTruth, json_answer_task
from evaluation.viewer.submission.answers import Answer, Millimetres, Percent
from evaluation.viewer.submission.saved_shapes import SavedLine
from evaluation.viewer.submission.task_output import TaskOutput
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
_REACH_MM = 3  # How far a line's middle may be from the centreline.
_TOLERANCE_MM = 0.5
_TOLERANCE_POINTS = 5  # In percentage points of stenosis.


class Stenosis(Answer):
    residual_mm: Millimetres | None = None
    distal_mm: Millimetres | None = None
    stenosis_percent: Percent | None = None


def _require_distinct_points(points: list[Position]) -> list[Position]:
    if any(math.dist(a, b) < 0.01 for a, b in pairwise(points)):
        raise ValueError("has the same point twice in a row")
    return points


Centreline = Annotated[
    list[Position], Field(min_length=2, max_length=200), AfterValidator(_require_distinct_points)
]


class CarotidGroundTruth(GroundTruth):
    SERIES = ("series",)
    series: Series
    narrowest: Centreline  # The centreline of the stretch where the lumen is narrowest.
    distal: Centreline  # The centreline of the whole stretch that counts as normal.
    residual_mm: PositiveFloat
    distal_mm: PositiveFloat

    def pixel_size(self, study: Study) -> None:
        """Return None as the task's pixel size, since lines may be drawn on reformatted planes of any pixel
        size.
        """

    def find_problems(self, study: Study) -> Iterator[str]:
        yield from find_positions_outside(
            study.series(self.series), {"narrowest": self.narrowest, "distal": self.distal}
        )
        if self.residual_mm >= self.distal_mm:
            yield "residual_mm is not less than distal_mm"
        if min(math.dist(a, b) for a in self.narrowest for b in self.distal) <= 2 * _REACH_MM:
            yield f"the centrelines narrowest and distal come within {2 * _REACH_MM} mm of each other"


def verify(output: TaskOutput[Stenosis], ground_truth: CarotidGroundTruth) -> list[Part]:
    """Score task T14, measuring a carotid stenosis: where a participant drew their two lines, the narrowest
    and the distal diameter, and the percent stenosis.
    """
    residual = _site_on_centreline("residual lumen", ground_truth.residual_mm, ground_truth.narrowest)
    distal = _site_on_centreline("distal diameter", ground_truth.distal_mm, ground_truth.distal)
    calipers = Calipers.read(output, [residual, distal], _TOLERANCE_MM)
    placed = [site.name for site, line in calipers.at.items() if line]
    limit = f"each line across the left internal carotid, within {_REACH_MM} mm of its site"
    remark = f"in place: {' and '.join(placed) or 'neither'}"
    return [
        calipers.part("vessel and location", 20, len(placed) / 2, "", limit, remark),
        calipers.diameter(residual, output.answer.residual_mm, weight=30, where="in place"),
        calipers.diameter(distal, output.answer.distal_mm, weight=25, where="in place"),
        _score_percent(output.answer.stenosis_percent, calipers, ground_truth),
    ]


def _score_percent(reported: float | None, calipers: Calipers, ground_truth: CarotidGroundTruth) -> Part:
    """Score a carotid's percent stenosis, both as typed and as computed from a participant's two lines.

    The diameters need not be correct, since errors in both can cancel.
    """
    residual, distal = calipers.at.values()
    drawn = nascet.percent_stenosis(residual.length, distal.length) if residual and distal else None
    expected = nascet.percent_stenosis(ground_truth.residual_mm, ground_truth.distal_mm)
    remark = "a line is not in place" if drawn is None else f"the lines give {format_amount(drawn, '%')}"
    return calipers.part(
        "percent stenosis",
        25,
        is_close(reported, expected, _TOLERANCE_POINTS) and is_close(drawn, expected, _TOLERANCE_POINTS),
        format_amount(reported, "%"),
        f"within {_TOLERANCE_POINTS} points, as reported and from the two saved lines in place",
        f"{format_amount(expected, '%')} ({nascet.grade(round(expected, 6))}), and {remark}",
    )


def _site_on_centreline(name: str, mm: float, centreline: Sequence[Position]) -> Site:
    starts = np.array(centreline[:-1])
    legs = np.diff(centreline, axis=0)
    lengths = np.linalg.norm(legs, axis=1)
    directions = legs / lengths[:, None]

    def nearest(line: SavedLine) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the point on an artery's centreline that is nearest to the middle of a measurement line, and
        the artery's direction there.
        """
        middle = line.middle
        feet = (
            starts + directions * np.clip(((middle - starts) * directions).sum(axis=1), 0, lengths)[:, None]
        )
        leg = ((feet - middle) ** 2).sum(axis=1).argmin()
        return feet[leg], directions[leg]

    def contains(line: SavedLine) -> bool:
        foot, direction = nearest(line)
        return round(math.dist(foot, line.middle), 3) <= _REACH_MM and runs_across(line, direction)

    return Site(name, mm, contains, lambda line: nearest(line)[0])


_KEYS = {
    "residual lumen": ("residual_mm",),
    "distal diameter": ("distal_mm",),
    "percent stenosis": ("stenosis_percent",),
}
TASK = json_answer_task(
    INSTRUCTION, "stenosis.json", Stenosis, EXAMPLE, CarotidGroundTruth, verify, keys=_KEYS
)
