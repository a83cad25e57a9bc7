"""Task T09: outline a renal cyst on every slice, and report its volume."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from pydantic import Field

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Shape, region
from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.scoring.outlines import Sections, mask_sections, saved_outlines
from evaluation.viewer.scoring.parts import (
    NOT_GIVEN,
    ROUNDING,
    NotGiven,
    Part,
    format_amount,
    is_close,
    score_within_fraction,
)
from evaluation.viewer.scoring.task import GroundTruth, find_missing_slices, json_answer_task
from evaluation.viewer.submission.answers import Answer, Millilitres, Whole
from evaluation.viewer.submission.task_output import TaskOutput
from evaluation.viewer.tasks.export_steps import HOROS

INSTRUCTION = f"""\
Open the CT KID-58 in Horos, and find the cyst of the patient's left kidney. Outline it with the Closed
Polygon tool on every axial slice that shows it, and outline nothing else. Give all the outlines one name, and
compute their volume with ROI > ROI Volume > Compute Volume.

`volume_ml` is that volume in millilitres, which are cm³. `first_slice` and `last_slice` are the first and the
last slice that show the cyst. Horos's "Im:" number may count from the other end than InstanceNumber does.

{HOROS}"""
EXAMPLE = {"volume_ml": 0, "first_slice": 1, "last_slice": 2}


class Cyst(Answer):
    volume_ml: Millilitres | None = None
    first_slice: Whole | None = None
    last_slice: Whole | None = None


class CystGroundTruth(GroundTruth):
    MASKS = ("cyst",)
    SERIES = ("series",)
    series: Series
    first_slice: int
    last_slice: int
    volume_ml: float = Field(gt=0)

    @property
    def ends(self) -> list[int]:
        return sorted((self.first_slice, self.last_slice))

    def find_problems(self, study: Study) -> Iterator[str]:
        """Yield an error text wherever a renal cyst's ground-truth slice range or volume disagrees with its
        ground-truth mask.
        """
        yield from find_missing_slices(
            study, self.series, first_slice=self.first_slice, last_slice=self.last_slice
        )
        cyst = self.mask("cyst")
        if not (shown := [image.number for image in mask_sections(cyst, study.series(self.series))]):
            yield "the mask cyst does not touch any slice of the series"
        elif not (is_close(shown[0], self.ends[0], 1) and is_close(shown[-1], self.ends[1], 1)):
            yield f"the mask is on slices {shown[0]} to {shown[-1]}, not {self.ends[0]} to {self.ends[1]}"
        volume = float(np.count_nonzero(cyst.voxels) * abs(np.linalg.det(cyst.affine)) / 1000)
        if not is_close(volume, self.volume_ml, 0.1 * self.volume_ml):
            yield f"the mask holds {format_amount(volume, 'mL')}, not {format_amount(self.volume_ml, 'mL')}"


def verify(output: TaskOutput[Cyst], ground_truth: CystGroundTruth) -> list[Part]:
    """Score T09: the outline of the cyst, its slice range and its volume."""
    return [
        _score_outline(output, ground_truth),
        _score_range(output.answer, ground_truth),
        score_within_fraction(
            "volume", output.answer.volume_ml, ground_truth.volume_ml, 0.1, weight=40, unit="mL"
        ),
    ]


def _score_outline(output: TaskOutput[Cyst], ground_truth: CystGroundTruth) -> Part:
    straight = defaultdict(list)
    for each in saved_outlines(output, ground_truth.series):
        straight[each.image].append(each.shape)
    cyst = mask_sections(ground_truth.mask("cyst"), output.study.series(ground_truth.series))
    smooth = {
        image: [geometry.smooth_polygon(shape) for shape in shapes] for image, shapes in straight.items()
    }
    dice = max(_dice(straight, cyst), _dice(smooth, cyst))
    if images := sorted(straight, key=lambda image: image.number):
        for image in dict.fromkeys(images[len(images) * sixths // 6] for sixths in (1, 3, 5)):
            expected = [region(cyst[image])] if image in cyst else []
            output.show(View(f"slice {image.number}", image, straight[image], expected))
    elif all(problem.code == "answer" for problem in output.problems):
        output.warn("saved-shapes", "No closed outline is saved on the series. Export the ROIs into output/.")
    return Part(
        "outline",
        40,
        dice >= 0.85 - ROUNDING,
        f"slices outlined: {len(images)}",
        "Dice at least 0.85, over all slices",
        f"Dice {dice:.3f}",
        "saved",
    )


def _dice(drawn: Mapping[Image, Sequence[Shape]], cyst: Sections) -> float:
    shared = 0
    total = sum(int(section.sum()) for section in cyst.values())
    for image, shapes in drawn.items():
        inside = np.zeros(image.size, bool)
        for shape in shapes:
            inside |= geometry.rasterize(shape, image.size)
        shared += int((inside & cyst.get(image, False)).sum())
        total += int(inside.sum())
    return 2 * shared / total if total else 0


def _score_range(answer: Cyst, ground_truth: CystGroundTruth) -> Part:
    ends = sorted(each for each in (answer.first_slice, answer.last_slice) if each is not None)
    if len(ends) == 2:
        measured = f"{ends[0]} to {ends[1]}"
    else:
        measured = NotGiven("one end not given") if ends else NOT_GIVEN
    return Part(
        "slice range",
        20,
        len(ends) == 2 and all(is_close(*pair, 1) for pair in zip(ends, ground_truth.ends, strict=True)),
        measured,
        "both ends within 1 slice",
        "{} to {}".format(*ground_truth.ends),
    )


_KEYS = {"slice range": ("first_slice", "last_slice"), "volume": ("volume_ml",)}
TASK = json_answer_task(INSTRUCTION, "cyst.json", Cyst, EXAMPLE, CystGroundTruth, verify, keys=_KEYS)
