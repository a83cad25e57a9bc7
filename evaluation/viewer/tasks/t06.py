"""Task T06: measure two diameters of the aortic root, on planes at a right angle to its axis."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat, field_validator

from evaluation import wording
from evaluation.viewer.imaging.shapes import Position
from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.scoring.diameters import Calipers, Site, find_positions_outside, runs_across
from evaluation.viewer.scoring.parts import NOT_GIVEN, Part, format_amount
from evaluation.viewer.scoring.task import GroundTruth, json_answer_task
from evaluation.viewer.submission.answers import Answer, Millimetres
from evaluation.viewer.submission.saved_shapes import SavedLine
from evaluation.viewer.submission.task_output import TaskOutput
from evaluation.viewer.tasks.export_steps import HOROS

INSTRUCTION = f"""\
Open the CT angiogram CTA-AO-21 in Horos. In 3D MPR, turn one view until it cuts the aortic root at a right
angle to the root's own axis. Measure two diameters of the lumen, from inner edge to inner edge:

- `sinus_mm`: at the level where the sinuses of Valsalva are widest, the longest line from one sinus to
  another. It does not end at a commissure.
- `junction_mm`: the longest line across the sinotubular junction, which is the waist above the sinuses.

Horos cannot save what is measured in the MPR window. So at each of the two levels, export that one view alone
as a 16-bit DICOM image (File > Export > Export to DICOM file(s)). Open each in the 2D viewer, and draw its
diameter with the Length tool. Leave just these two lines, since any more cost credit. Export both images as
DICOM into `output/`.

{HOROS} Save All ROIs may not tell two parallel planes apart, so here use one of the other two ways."""
EXAMPLE = {"sinus_mm": 0, "junction_mm": 0}
_MAX_TILT_DEGREES = 10
_MAX_LEVEL_ERROR_MM = 5
_TOLERANCE_MM = 2
_MAX_OFF_AXIS_MM = 12  # A line between two of the three sinuses does not pass through the axis.
# These two allow for the rounding in files.
_SAME_TILT_DEGREES = 0.1
_IN_PLANE_MM = 0.1


class Diameters(Answer):
    sinus_mm: Millimetres | None = None
    junction_mm: Millimetres | None = None


class RootGroundTruth(GroundTruth):
    SERIES = ("series",)
    series: Series
    axis: Position  # Its length and sign do not matter.
    sinus_centre: Position
    junction_centre: Position
    sinus_mm: PositiveFloat
    junction_mm: PositiveFloat

    @field_validator("axis")
    @classmethod
    def _has_a_direction(cls, axis: Position) -> Position:
        if not 1e-6 < math.hypot(*axis) < 1e6:
            raise ValueError("must be a direction, such as [-0.6, -0.3, 0.7]")
        return axis

    @property
    def direction(self) -> NDArray[np.float64]:
        return np.asarray(np.array(self.axis) / math.hypot(*self.axis))

    def pixel_size(self, study: Study) -> None:
        """Return None as the task's pixel size, since lines may be drawn on reformatted planes of any pixel
        size.
        """

    def find_problems(self, study: Study) -> Iterator[str]:
        centres = {"sinus_centre": [self.sinus_centre], "junction_centre": [self.junction_centre]}
        yield from find_positions_outside(study.series(self.series), centres)
        rise = np.subtract(self.junction_centre, self.sinus_centre)
        if abs(rise @ self.direction) <= math.hypot(*rise) * math.cos(math.radians(30)):
            yield "axis is 30° or more off the line from sinus_centre to junction_centre"


def verify(output: TaskOutput[Diameters], ground_truth: RootGroundTruth) -> list[Part]:
    """Score task T06, measuring the aortic root: the orientation of a participant's reformatted planes, and
    the diameters at the sinuses and the sinotubular junction.
    """
    sinus = _site_at_level(
        "sinus diameter", ground_truth.sinus_mm, ground_truth.sinus_centre, ground_truth.direction
    )
    junction = _site_at_level(
        "junction diameter", ground_truth.junction_mm, ground_truth.junction_centre, ground_truth.direction
    )
    calipers = Calipers.read(output, [sinus, junction], _TOLERANCE_MM)
    where = f"across the root, within {_MAX_LEVEL_ERROR_MM} mm of its level"
    return [
        _score_orientation(output, ground_truth.direction),
        calipers.diameter(sinus, output.answer.sinus_mm, weight=40, where=where),
        calipers.diameter(junction, output.answer.junction_mm, weight=25, where=where),
    ]


def _site_at_level(name: str, mm: float, centre: Position, axis: NDArray[np.float64]) -> Site:
    def contains(line: SavedLine) -> bool:
        offset = line.middle - centre
        along = float(offset @ axis)
        aside = math.hypot(*(offset - along * axis))
        return (
            round(abs(along), 3) <= _MAX_LEVEL_ERROR_MM
            and round(aside, 3) <= _MAX_OFF_AXIS_MM
            and runs_across(line, axis)
        )

    return Site(name, mm, contains, lambda line: np.array(centre))


def _score_orientation(output: TaskOutput[Diameters], axis: NDArray[np.float64]) -> Part:
    """Score the fraction of the submitted plane orientations that are perpendicular to the aortic root.

    Parallel planes count once, and trying many orientations earns no more than trying one.
    """
    if not output.planes:
        output.warn("no-plane", "No reformatted plane was submitted. Export each MPR view alone, as DICOM.")
    tilts = _distinct_normals(_planes_with_lines(output.planes, output.saved_lines) or output.planes)
    angles = sorted(round(float(_angles_to_axis(tilt, axis)), 3) for tilt in tilts)
    return Part(
        "plane orientation",
        35,
        sum(angle <= _MAX_TILT_DEGREES for angle in angles) / max(len(angles), 1),
        f"planes of {wording.count(len(tilts), 'tilt')}" if tilts else NOT_GIVEN,
        f"each tilt's normal within {_MAX_TILT_DEGREES}° of the root's axis",
        f"off by {', '.join(format_amount(angle, '°') for angle in angles[:6])}" if angles else "",
        "saved",
    )


def _planes_with_lines(planes: Sequence[Image], lines: Sequence[SavedLine]) -> list[Image]:
    """Return the reformatted images whose plane contains one of a participant's measurement lines, judged by
    the line's 3D position.
    """
    ends = np.array([line.ends for line in lines]).reshape(-1, 2, 3)
    return [
        plane
        for plane in planes
        if (np.abs((ends - plane.axes[0]) @ plane.normal) <= _IN_PLANE_MM).all(axis=1).any()
    ]


def _distinct_normals(planes: Sequence[Image]) -> list[NDArray[np.float64]]:
    normals = np.empty((0, 3))
    for normal in sorted(tuple(plane.normal) for plane in planes):
        if not (_angles_to_axis(normals, np.array(normal)) <= _SAME_TILT_DEGREES).any():
            normals = np.vstack([normals, normal])
    return list(normals)


def _angles_to_axis(normals: NDArray[np.float64], axis: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the acute angle in degrees between each plane normal and an axis."""
    return np.asarray(np.degrees(np.arccos(np.minimum(np.abs(normals @ axis), 1))))


_KEYS = {"sinus diameter": ("sinus_mm",), "junction diameter": ("junction_mm",)}
TASK = json_answer_task(INSTRUCTION, "aorta.json", Diameters, EXAMPLE, RootGroundTruth, verify, keys=_KEYS)
