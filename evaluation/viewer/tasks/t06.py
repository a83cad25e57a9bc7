"""T06: the aortic root's diameters, on two planes at a right angle to its axis."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat, field_validator

from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.scoring.diameters import Calipers, Position, Site, outside, runs_across
from evaluation.viewer.scoring.parts import Part, amount
from evaluation.viewer.scoring.task import Gold, typed_task
from evaluation.viewer.submission.answers import Answer, Millimetres
from evaluation.viewer.submission.saved_shapes import Span
from evaluation.viewer.submission.task_output import Run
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
_TILT, _LEVEL, _TOLERANCE = 10, 5, 2
_OFF_AXIS = 12  # A line between two of three sinuses passes the axis by.
_SAME_TILT, _IN_PLANE = 0.1, 0.1  # Degrees and millimetres, for the rounding in files.


class Diameters(Answer):
    sinus_mm: Millimetres | None = None
    junction_mm: Millimetres | None = None


class RootGold(Gold):
    SERIES = ("series",)
    series: Series
    axis: Position  # Of any length, either way.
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
        """Lines may be drawn on a reformatted plane, whose pixels have a size of their own."""

    def faults(self, study: Study) -> Iterator[str]:
        centres = {"sinus_centre": [self.sinus_centre], "junction_centre": [self.junction_centre]}
        yield from outside(study.series(self.series), centres)
        rise = np.subtract(self.junction_centre, self.sinus_centre)
        if abs(rise @ self.direction) <= math.hypot(*rise) * math.cos(math.radians(30)):
            yield "axis is 30° or more off the line from sinus_centre to junction_centre"


def verify(run: Run[Diameters], gold: RootGold) -> list[Part]:
    sinus = _level("sinus diameter", gold.sinus_mm, gold.sinus_centre, gold.direction)
    junction = _level("junction diameter", gold.junction_mm, gold.junction_centre, gold.direction)
    calipers = Calipers.read(run, [sinus, junction], _TOLERANCE)
    where = f"across the root, within {_LEVEL} mm of its level"
    return [
        _orientation(run, gold.direction),
        calipers.diameter(sinus, run.answer.sinus_mm, weight=40, where=where),
        calipers.diameter(junction, run.answer.junction_mm, weight=25, where=where),
    ]


def _level(name: str, mm: float, centre: Position, axis: NDArray[np.float64]) -> Site:
    def holds(line: Span) -> bool:
        offset = line.middle - centre
        along = float(offset @ axis)
        aside = math.hypot(*(offset - along * axis))
        return round(abs(along), 3) <= _LEVEL and round(aside, 3) <= _OFF_AXIS and runs_across(line, axis)

    return Site(name, mm, holds, lambda line: np.array(centre))


def _orientation(run: Run[Diameters], axis: NDArray[np.float64]) -> Part:
    """Each tilt has an equal share: parallel planes count once, and trying many is no better than one."""
    if not run.planes:
        run.warn("no-plane", "No reformatted plane was handed in. Export each MPR view alone, as DICOM.")
    tilts = _tilts(_measured_on(run.planes, run.spans) or run.planes)
    angles = sorted(round(float(_degrees(tilt, axis)), 3) for tilt in tilts)
    return Part(
        "plane orientation",
        35,
        sum(angle <= _TILT for angle in angles) / max(len(angles), 1),
        f"planes of {len(tilts)} tilt{'s' * (len(tilts) != 1)}" if tilts else "not given",
        f"each tilt's normal within {_TILT}° of the root's axis",
        f"off by {', '.join(amount(angle, '°') for angle in angles[:6])}" if angles else "",
        "saved",
    )


def _measured_on(planes: Sequence[Image], lines: Sequence[Span]) -> list[Image]:
    """By where the lines lie, since one in millimetres names no image."""
    ends = np.array([line.ends for line in lines]).reshape(-1, 2, 3)
    return [
        plane
        for plane in planes
        if (np.abs((ends - plane.axes[0]) @ plane.normal) <= _IN_PLANE).all(axis=1).any()
    ]


def _tilts(planes: Sequence[Image]) -> list[NDArray[np.float64]]:
    found = np.empty((0, 3))
    for normal in sorted(tuple(plane.normal) for plane in planes):
        if not (_degrees(found, np.array(normal)) <= _SAME_TILT).any():
            found = np.vstack([found, normal])
    return list(found)


def _degrees(normals: NDArray[np.float64], axis: NDArray[np.float64]) -> NDArray[np.float64]:
    """Whichever way each points."""
    return np.asarray(np.degrees(np.arccos(np.minimum(np.abs(normals @ axis), 1))))


_KEYS = {"sinus diameter": ("sinus_mm",), "junction diameter": ("junction_mm",)}
TASK = typed_task(INSTRUCTION, "aorta.json", Diameters, EXAMPLE, RootGold, verify, keys=_KEYS)
