"""Generate the study for T20: a lung screening CT with three nodules, and a scan from a year earlier."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from evaluation.viewer.generator.anatomy.body import Plane
from evaluation.viewer.generator.anatomy.nodules import Nodule
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import GeneratedTask, as_json
from evaluation.viewer.generator.modalities import chest_ct
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.rules import lungrads
from evaluation.viewer.tasks.t20 import WORKLIST, NoduleFinding, ScreeningGroundTruth

_THICKNESS, _SIDE, _FIELD = 2.5, 352, 282
_LISTED_SLICES = 12
_QUARTERS = [f"{side} lung, {half} half" for side in ("right", "left") for half in ("anterior", "posterior")]
_NO_PART = 0, 0
# Category, type, growth, and the ranges of the mean diameter and of the solid part's. A size is over 1.5 mm
# from each threshold that bears on it, or in the middle of a band of 2 mm.
_CASES = (
    ("2", "solid", "stable", (4.1, 4.4), _NO_PART),
    ("2", "solid", "stable", (9.6, 13.4), _NO_PART),
    ("2", "part-solid", "stable", (11, 17), (4.1, 4.4)),
    ("2", "part-solid", "stable", (18, 22), (9.6, 10.5)),
    ("2", "ground-glass", "stable", (8, 22), _NO_PART),
    ("2", "ground-glass", "growing", (12, 22), _NO_PART),
    ("2", "ground-glass", "growing", (12, 22), _NO_PART),
    ("2", "ground-glass", "new", (8, 20), _NO_PART),
    ("3", "solid", "new", (5, 5), _NO_PART),
    ("3", "ground-glass", "new", (31.6, 33), _NO_PART),
    ("4A", "solid", "new", (7, 7), _NO_PART),
    ("4B", "solid", "new", (9.6, 15), _NO_PART),
    ("4B", "solid", "growing", (9.6, 18), _NO_PART),
    ("4B", "part-solid", "growing", (15, 22), (5.6, 9)),
    ("4B", "part-solid", "new", (13, 20), (5.6, 8)),
)


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("values")
    chest = chest_ct.Chest.of(streams)
    findings = _draw_findings(rng)
    top = round(chest.pose.level(chest_ct.APEX), 1)
    planes = chest.planes(top, int(rng.integers(96, 99)), _THICKNESS, _SIDE, _FIELD)
    chest = _with_nodules(rng, chest, findings, planes)
    now, before = _exams(streams)
    numbers = rng.choice(range(2, 8), 2, replace=False).tolist()
    current = _scan(chest, now, numbers[0], planes)
    earlier = _a_year_before(rng, chest, findings)
    raised = top + _THICKNESS * int(rng.integers(1, 5))
    prior = _scan(
        earlier,
        before,
        numbers[1],
        earlier.planes(raised, int(rng.integers(99, 101)), _THICKNESS, _SIDE, _FIELD),
    )
    ground_truth = ScreeningGroundTruth(
        current=numbers[0], prior=numbers[1], prior_category="2", nodules=findings
    )
    masks = {name: nodule.mask() for name, nodule in zip(ground_truth.MASKS, chest.nodules, strict=True)}
    drawn = {}
    for nodule in chest.nodules:
        image = _through(nodule, current)
        drawn[image] = nodule.axes(image)
    return GeneratedTask(
        Study([*current, *prior]),
        ground_truth.with_masks(**masks),
        _answer(ground_truth),
        drawn=drawn,
        inputs={WORKLIST: _worklist(rng, ground_truth, chest, current)},
    )


def _draw_findings(rng: np.random.Generator) -> list[NoduleFinding]:
    """Choose random findings for three lung nodules.

    The exam's overall Lung-RADS category is chosen first, or it would nearly always be 4B.
    """
    highest = rng.choice(["2", "3", "4A", "4B"])
    first = rng.choice([index for index, case in enumerate(_CASES) if case[0] == highest])
    others = [index for index, case in enumerate(_CASES) if case[0] <= highest and index != first]
    chosen = rng.permutation([first, *rng.choice(others, 2, replace=False)])
    return [_finding(rng, *_CASES[index]) for index in chosen]


def _finding(
    rng: np.random.Generator, category: str, kind: str, growth: str, *sizes: tuple[float, float]
) -> NoduleFinding:
    mean, solid = (round(rng.uniform(*limits), 1) for limits in sizes)
    gain = round(rng.uniform(3.6, 5.4), 1) if growth == "growing" else 0
    # A solid part that would have been too small to see is new.
    prior_solid = round(solid - gain, 1) if solid - gain >= 3.5 else None
    before = (
        {} if growth == "new" else {"prior_mean_mm": round(mean - gain, 1), "prior_solid_mm": prior_solid}
    )
    now = {"type": kind, "mean_mm": mean, "solid_mm": solid or None, "growth": growth, "category": category}
    return NoduleFinding.model_validate(now | before)


def _with_nodules(
    rng: np.random.Generator,
    chest: chest_ct.Chest,
    findings: Sequence[NoduleFinding],
    planes: Sequence[Plane],
) -> chest_ct.Chest:
    """Add nodules to a chest phantom, each in a different quarter of the lungs, and the largest first since
    it needs the most room.
    """
    order = np.argsort([-finding.mean_mm for finding in findings], kind="stable")
    for finding in (findings[index] for index in order):
        mean = finding.mean_mm
        long = round(mean * rng.uniform(1.05, 1.14), 1)
        nodule = Nodule.draw(rng, long, 2 * mean - long, _solid_share(finding, mean, finding.solid_mm))
        chest = chest.with_nodule(rng, nodule, planes, partial(_is_free, chest))
    return replace(chest, nodules=[chest.nodules[index] for index in order.argsort()])


def _solid_share(finding: NoduleFinding, mean: float, solid: float | None) -> float:
    return 1 if finding.type == "solid" else (solid or 0) / mean


def _quarters(chest: chest_ct.Chest, places: chest_ct.Places) -> NDArray[np.intp]:
    """Return which quarter of the lungs (right or left, front or back) each position is in, from 0 to 3, or
    -1 if it is near the border between front and back.
    """
    x, y, _ = (places - chest.pose.shift).T
    return np.where(np.abs(y - 4) > 15, 2 * (x > 0) + (y > 4), -1)


def _is_free(chest: chest_ct.Chest, places: chest_ct.Places) -> NDArray[np.bool_]:
    taken = _quarters(chest, np.reshape([nodule.centre for nodule in chest.nodules], (-1, 3)))
    return ~np.isin(_quarters(chest, places), [-1, *taken])


def _exams(streams: RandomStreams) -> tuple[Exam, Exam]:
    description = "Low-dose CT lung screening"
    now = Exam(streams, streams.study, description)
    day = f"{date.fromisoformat(now.date) - timedelta(364):%Y%m%d}"
    patient = {key: value for key, value in now.tags.items() if key.startswith("Patient")}
    before = Exam(streams, f"{streams.study}-PRIOR", description, StudyDate=day, **patient)
    before.date = day
    return now, before


def _a_year_before(
    rng: np.random.Generator, chest: chest_ct.Chest, findings: Sequence[NoduleFinding]
) -> chest_ct.Chest:
    nodules = [
        replace(
            nodule.scaled(size / finding.mean_mm), solid=_solid_share(finding, size, finding.prior_solid_mm)
        )
        for nodule, finding in zip(chest.nodules, findings, strict=True)
        if (size := finding.prior_mean_mm)
    ]
    x, y, z = (rng.choice([-1, 1], 3) * rng.uniform((4, 4, 30), (14, 14, 120))).round(1).tolist()
    return replace(chest, nodules=nodules, moved=(x, y, z))


def _scan(chest: chest_ct.Chest, exam: Exam, number: int, planes: Sequence[Plane]) -> list[Image]:
    window = {"WindowCenter": chest_ct.WINDOW[0], "WindowWidth": chest_ct.WINDOW[1]}
    return chest.series(exam, number, planes, 34, SeriesDescription="Low-dose axial 2.5 mm", **window)


def _through(nodule: Nodule, images: Sequence[Image]) -> Image:
    return min(images, key=lambda image: abs(image.header.SliceLocation - nodule.centre[2]))


def _answer(ground_truth: ScreeningGroundTruth) -> bytes:
    nodules = [
        {"id": number, "mean_diameter_mm": each.mean_mm, "solid_part_mm": each.solid_mm}
        | each.model_dump(include={"type", "growth", "category"})
        for number, each in enumerate(ground_truth.nodules, 1)
    ]
    overall = lungrads.overall(each.category for each in ground_truth.nodules)
    return as_json({"nodules": nodules, "overall_category": overall})


def _worklist(
    rng: np.random.Generator,
    ground_truth: ScreeningGroundTruth,
    chest: chest_ct.Chest,
    current: Sequence[Image],
) -> bytes:
    lines = [
        f"Current study: series {ground_truth.current}.",
        f"Prior study: series {ground_truth.prior}, an annual screening 12 months earlier, "
        f"Lung-RADS {ground_truth.prior_category}.",
        "",
    ]
    for number, nodule in enumerate(chest.nodules, 1):
        quarter = _QUARTERS[_quarters(chest, np.array([nodule.centre]))[0]]
        first = max(1, _through(nodule, current).number - int(rng.integers(1, _LISTED_SLICES - 1)))
        last = first + _LISTED_SLICES - 1
        lines.append(f"Nodule {number}: {quarter}, within slices {first} to {last} of the current study.")
    return "".join(f"{line}\n" for line in lines).encode()


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    return [overlays.render(View("", image), with_ground_truth=False, side=400) for image in generated.drawn]
