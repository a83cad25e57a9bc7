"""T09: a renal cyst, outlined on every slice, and its volume."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from pydantic import Field

from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.shapes import Shape, region
from evaluation.viewer.imaging.study import Image, Series, Study
from evaluation.viewer.scoring.outlines import Sections, outlines, sections
from evaluation.viewer.scoring.parts import ROUNDING, Part, amount, close, within_share
from evaluation.viewer.scoring.task import Gold, lacking_slices, typed_task
from evaluation.viewer.submission.answers import Answer, Millilitres, Whole
from evaluation.viewer.submission.task_output import Run, View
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


class CystGold(Gold):
    MASKS = ("cyst",)
    SERIES = ("series",)
    series: Series
    first_slice: int
    last_slice: int
    volume_ml: float = Field(gt=0)

    @property
    def ends(self) -> list[int]:
        return sorted((self.first_slice, self.last_slice))

    def faults(self, study: Study) -> Iterator[str]:
        """A reader's values may differ from the mask's, but not so far that a true outline would fail."""
        yield from lacking_slices(
            study, self.series, first_slice=self.first_slice, last_slice=self.last_slice
        )
        cyst = self.mask("cyst")
        if not (shown := [image.number for image in sections(cyst, study.series(self.series))]):
            yield "the mask cyst is on no slice of the series"
        elif not (close(shown[0], self.ends[0], 1) and close(shown[-1], self.ends[1], 1)):
            yield f"the mask is on slices {shown[0]} to {shown[-1]}, not {self.ends[0]} to {self.ends[1]}"
        volume = float(np.count_nonzero(cyst.voxels) * abs(np.linalg.det(cyst.affine)) / 1000)
        if not close(volume, self.volume_ml, 0.1 * self.volume_ml):
            yield f"the mask holds {amount(volume, 'mL')}, not {amount(self.volume_ml, 'mL')}"


def verify(run: Run[Cyst], gold: CystGold) -> list[Part]:
    return [
        _outline(run, gold),
        _range(run.answer, gold),
        within_share("volume", run.answer.volume_ml, gold.volume_ml, 0.1, weight=40, unit="mL"),
    ]


def _outline(run: Run[Cyst], gold: CystGold) -> Part:
    straight = defaultdict(list)
    for each in outlines(run, gold.series):
        straight[each.image].append(each.shape)
    cyst = sections(gold.mask("cyst"), run.study.series(gold.series))
    smooth = {image: [geometry.splined(shape) for shape in shapes] for image, shapes in straight.items()}
    dice = max(_dice(straight, cyst), _dice(smooth, cyst))
    if images := sorted(straight, key=lambda image: image.number):
        for image in dict.fromkeys(images[len(images) * sixths // 6] for sixths in (1, 3, 5)):
            true = [region(cyst[image])] if image in cyst else []
            run.show(View(f"slice {image.number}", image, straight[image], true))
    elif all(problem.code == "answer" for problem in run.problems):
        run.warn("saved-shapes", "No closed outline is saved on the series. Export the ROIs into output/.")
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
    shared, total = 0, sum(int(section.sum()) for section in cyst.values())
    for image, shapes in drawn.items():
        inside = np.zeros(image.size, bool)
        for shape in shapes:
            inside |= geometry.filled(shape, image.size)
        shared += int((inside & cyst.get(image, False)).sum())
        total += int(inside.sum())
    return 2 * shared / total if total else 0


def _range(answer: Cyst, gold: CystGold) -> Part:
    ends = sorted(each for each in (answer.first_slice, answer.last_slice) if each is not None)
    return Part(
        "slice range",
        20,
        len(ends) == 2 and all(close(*pair, 1) for pair in zip(ends, gold.ends, strict=True)),
        "{} to {}".format(*ends) if len(ends) == 2 else "one end not given" if ends else "not given",
        "both ends within 1 slice",
        "{} to {}".format(*gold.ends),
    )


_KEYS = {"slice range": ("first_slice", "last_slice"), "volume": ("volume_ml",)}
TASK = typed_task(INSTRUCTION, "cyst.json", Cyst, EXAMPLE, CystGold, verify, keys=_KEYS)
