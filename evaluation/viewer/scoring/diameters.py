"""Score the vessel diameters that a participant measured in a DICOM viewer.

The measurement lines are compared in 3D patient coordinates, so they may be drawn on any image.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evaluation import wording
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Position, Shape
from evaluation.viewer.imaging.study import Image
from evaluation.viewer.scoring.matching import match, surplus_factor
from evaluation.viewer.scoring.parts import Part, format_amount, is_close
from evaluation.viewer.submission.saved_shapes import SavedLine
from evaluation.viewer.submission.task_output import TaskOutput

_MAX_VIEWS = 4


@dataclass(frozen=True)
class Site:
    """A place in a vessel where a diameter must be measured, with the true diameter in millimetres."""

    name: str
    mm: float
    contains: Callable[[SavedLine], bool]
    centre_near: Callable[[SavedLine], NDArray[np.float64]]


@dataclass(frozen=True)
class Calipers:
    """The measurement lines that a participant drew in a DICOM viewer, matched to the places in a vessel that
    had to be measured.
    """

    at: Mapping[Site, SavedLine | None]
    count: int  # The number of all saved lines, matched or not.
    tolerance: float

    @classmethod
    def read(cls, output: TaskOutput[object], sites: Sequence[Site], tolerance: float) -> "Calipers":
        """Match a participant's measurement lines to the places in a vessel that had to be measured, and warn
        if there are too many or too few lines.
        """

        def worth(site: Site, line: SavedLine) -> float:
            if not site.contains(line):
                return 0
            is_correct = is_close(line.length, site.mm, tolerance)
            return 1 + 2 * is_correct + 1 / (1 + abs(line.length - site.mm))

        # Sort, so that the order of the files never breaks a tie.
        lines = sorted(output.saved_lines, key=lambda line: line.length)
        if len(lines) != len(sites):
            fix = (
                "Delete the others."
                if len(lines) > len(sites)
                else "Export each measurement line together with its image."
            )
            output.warn("saved-shapes", f"{len(sites)} saved lines are needed, not {len(lines)}. {fix}")
        _add_views(output, lines, sites)
        return cls(dict(zip(sites, match(sites, lines, worth), strict=True)), len(lines), tolerance)

    def part(
        self, name: str, weight: float, credit: float, measured: str, limit: str, ground_truth: str
    ) -> Part:
        """Return one component of a task's score, with its credit reduced if the participant submitted more
        measurement lines than required.
        """
        credit *= surplus_factor(len(self.at), self.count)
        note = wording.count(self.count, "saved line")
        return Part(name, weight, credit, measured, limit, ground_truth, "saved", saved_note=note)

    def diameter(self, site: Site, reported: float | None, *, weight: float, where: str) -> Part:
        """Score one vessel diameter.

        Both the number in the participant's answer and the length of the line that they drew must be close to
        the true diameter.
        """
        line = self.at[site]
        values = reported, line.length if line else None
        is_correct = all(is_close(value, site.mm, self.tolerance) for value in values)
        limit = f"within {format_amount(self.tolerance, 'mm')}, as reported and as a saved line {where}"
        remark = f"the line there has {format_amount(line.length, 'mm')}" if line else "no line lies there"
        return self.part(
            site.name,
            weight,
            is_correct,
            format_amount(reported, "mm"),
            limit,
            f"{format_amount(site.mm, 'mm')}, and {remark}",
        )


def runs_across(line: SavedLine, axis: NDArray[np.float64]) -> bool:
    """Return whether a line is at 45 degrees or more to a vessel's axis, which must be a unit vector."""
    along = abs(float((line.ends[1] - line.ends[0]) @ axis))
    return line.length > 0 and round(along * math.sqrt(2), 3) <= line.length


def find_positions_outside(
    images: Sequence[Image], positions: Mapping[str, Sequence[Position]]
) -> Iterator[str]:
    """Yield an error text for each named list of ground-truth 3D positions that has one outside the volume
    that `images` cover.
    """
    if not all(image.has_position for image in images):
        yield "the series has no ImagePositionPatient or ImageOrientationPatient"
        return
    first = images[0]
    depths = [image.axes[0] @ first.normal for image in images]

    def contains(position: Position) -> bool:
        nearest = min(images, key=lambda image: image.from_patient(position)[1])
        within = min(depths) - first.thickness <= first.normal @ position <= max(depths) + first.thickness
        return bool(within) and nearest.contains(nearest.from_patient(position)[0])

    for name, each in positions.items():
        if not all(map(contains, each)):
            yield f"{name} is outside its series. Give it in LPS millimetres"


def _add_views(output: TaskOutput[object], lines: Sequence[SavedLine], sites: Sequence[Site]) -> None:
    """Add pictures of a participant's measurement lines to their results, each line beside the nearest true
    vessel diameter.
    """
    drawn = [(line, line.drawn) for line in lines if line.drawn]
    for image in list(dict.fromkeys(each.image for _, each in drawn))[:_MAX_VIEWS]:
        here = [(line, each.shape) for line, each in drawn if each.image is image]
        caption = f"slice {image.number}" if image.uid in output.study.by_uid else "a submitted plane"
        ground_truth = [_ideal_line(line, sites, image) for line, _ in here[: len(sites)] if line.length]
        window = None if "WindowWidth" in image.header else (200, 800)
        output.show(View(caption, image, [shape for _, shape in here], ground_truth, window=window))


def _ideal_line(line: SavedLine, sites: Sequence[Site], image: Image) -> Shape:
    site = min(sites, key=lambda each: math.dist(each.centre_near(line), line.middle))
    half = (line.ends[1] - line.ends[0]) * site.mm / line.length / 2
    return Shape("line", tuple(image.from_patient(site.centre_near(line) + way * half)[0] for way in (-1, 1)))
