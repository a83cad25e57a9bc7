"""Score vessel diameters from saved lines in patient coordinates, whichever image each line was saved on."""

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
    """The saved lines of a submission, matched to the sites where diameters must be measured."""

    at: Mapping[Site, SavedLine | None]
    count: int  # The number of all saved lines, matched or not.
    tolerance: float

    @classmethod
    def read(cls, output: TaskOutput[object], sites: Sequence[Site], tolerance: float) -> "Calipers":
        """Match the saved measurement lines to the vessel sites to be measured, and warn if their numbers
        differ.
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
        """Return one component of a task's score, with its credit reduced if extra measurement lines were
        saved.
        """
        credit *= surplus_factor(len(self.at), self.count)
        note = wording.count(self.count, "saved line")
        return Part(name, weight, credit, measured, limit, ground_truth, "saved", saved_note=note)

    def diameter(self, site: Site, reported: float | None, *, weight: float, where: str) -> Part:
        """Score one diameter. Both the reported value and the saved line must be within the tolerance."""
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
    """Yield a problem for each ground-truth field that has a position outside the series."""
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
    """Add pictures of the saved measurement lines to the result page, each beside the
    nearest true diameter.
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
