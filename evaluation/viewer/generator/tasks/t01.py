"""ONC-017: the lower chest and the abdomen before and after treatment, with three targets among others."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from evaluation.viewer.generator.anatomy import tissues
from evaluation.viewer.generator.anatomy.body import Body
from evaluation.viewer.generator.anatomy.solids import Vector
from evaluation.viewer.generator.anatomy.tissues import Look, Structure
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import Chance, Made, as_json
from evaluation.viewer.generator.modalities import ct_pet
from evaluation.viewer.generator.modalities import lesions as lumps
from evaluation.viewer.generator.modalities.lesions import Lump
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.rules import recist
from evaluation.viewer.submission.task_output import View
from evaluation.viewer.tasks.t01 import AGREEMENT, TARGETS, TOLERANCE, VISITS, RecistGold

_SERIES, _THICKNESS = (2, 3), 5
_GROWTH: dict[recist.Response, tuple[float, float]] = {"PR": (0.4, 0.6), "SD": (0.8, 1.1), "PD": (1.35, 1.6)}
_LEAST, _MOST = (11, 9, 8), (58, 40, 30)  # What can be measured, and what has room, by target.
_LAYERS: dict[str, dict[float, str]] = {
    "liver": {0: "metastasis", 6: "necrosis"},
    "lung": {-2: "lung", 0: "tumour"},  # No vessel touches it, so its edge is beyond doubt.
    "node": {-2: "fat", 0: "node"},
    "cyst": {0: "fluid"},
}
_LOOKS = {"metastasis": Look(56, 5), "necrosis": Look(42, 6), "tumour": Look(52, 6)}


@dataclass(frozen=True)
class _Lesion:
    kind: str
    form: Lump  # One millimetre by RECIST's measure.
    place: Vector  # In the standard body.
    sizes: Sequence[float]  # At each visit.


@dataclass(frozen=True)
class _Visit:
    images: Sequence[Image]
    targets: Mapping[str, Lump]

    def image(self, target: str) -> Image:
        return min(self.images, key=lambda each: abs(lumps.level(each) - self.targets[target].centre[2]))

    def line(self, target: str) -> Shape:
        return lumps.on(self.image(target), "line", _diameter(target, self.targets[target]))


def make(chance: Chance) -> Made:
    rng, body = chance.rng("values"), Body.draw(chance.rng("body"))
    category = list(_GROWTH)[rng.integers(len(_GROWTH))]
    sizes = _sizes(rng, category)
    lesions = _lesions(rng, body, sizes)
    shift = rng.choice([-1, 1]) * rng.uniform(6, 14), 0, rng.uniform(-80, 80)
    later = lumps.moved(lumps.on_another_day(rng, body), shift, rng.uniform(-0.06, 0.06))
    exams, counts = _exams(chance), rng.choice(4, 2, replace=False).tolist()
    visits = [_visit(exams[n], n, each, lesions, counts[n]) for n, each in enumerate((body, later))]
    courses = {
        target: {
            name: {"slice": visit.image(target).number, "mm": mm}
            for name, visit, mm in zip(VISITS, visits, pair, strict=True)
        }
        for target, pair in zip(TARGETS, sizes.T.tolist(), strict=True)
    }
    masks = {
        f"{target}_{name}": lump.mask(visit.images, slabs=True)
        for name, visit in zip(VISITS, visits, strict=True)
        for target, lump in visit.targets.items()
    }
    gold = RecistGold.model_validate(
        dict(zip(VISITS, _SERIES, strict=True)) | courses | {"category": category}
    )
    return Made(
        Study([image for visit in visits for image in visit.images]),
        gold.with_masks(**masks),
        as_json(_answer(sizes) | {"category": category}),
        drawn={visit.image(target): [visit.line(target)] for visit in visits for target in TARGETS},
        inputs={"worklist.txt": _worklist(rng, visits, lesions).encode()},
    )


def _sizes(rng: np.random.Generator, category: recist.Response) -> NDArray[np.float64]:
    """By visit and target. Whatever lengths earn their credit give this category too."""
    slack = TOLERANCE + AGREEMENT
    while True:
        before = rng.uniform((26, 16, 16), (46, 30, 25)).round(1)
        after = (before * rng.uniform(*_GROWTH[category]) * rng.uniform(0.85, 1.15, 3)).round(1)
        extremes = (zip(before - off, after + off, strict=True) for off in (-slack, slack))
        responses = {recist.response([recist.Target(*pair) for pair in pairs]) for pairs in extremes}
        if responses == {category} and (after >= _LEAST).all() and (after <= _MOST).all():
            return np.array([before, after])


def _lesions(rng: np.random.Generator, body: Body, sizes: NDArray[np.float64]) -> list[_Lesion]:
    """The targets are first. Those that are none take the same course, and none is new."""
    liver, lung, node = sizes.T
    right_lobe, side = ((-115, -50, -100), (-55, 55, -45)), rng.choice([-1, 1])
    lobes = [((each * 70, 5, 22), (each * 105, 55, 44)) for each in (side, -side)]
    found: list[_Lesion] = []
    for kind, organ, box, mm in (
        ("liver", "liver", right_lobe, liver),
        ("lung", "lungs", lobes[0], lung),
        ("liver", "liver", ((-115, -75, -120), (20, 60, -35)), liver * rng.uniform(0.45, 0.6)),
        ("cyst", "liver", ((-115, -75, -120), (20, 60, -35)), np.full(2, rng.uniform(9, 16))),
        ("lung", "lungs", lobes[1], lung * rng.uniform(0.45, 0.7)),
    ):
        places = np.add(box[0], rng.random((300, 3)) * np.subtract(box[1], box[0]))
        room = lumps.depths(body.solid(organ), places)
        for other in found:
            room = np.minimum(room, np.linalg.norm(places - other.place, axis=1) - 0.6 * max(other.sizes) - 4)
        place = places[np.minimum(room, 0.6 * mm.max() + 5).argmax()]  # The first with enough, or the best.
        form = Lump.draw(rng, (1, rng.uniform(0.72, 0.88), rng.uniform(0.8, 0.92)), 0.06 * (kind != "cyst"))
        found.append(_Lesion(kind, form.scaled(1 / math.dist(*form.longest())), place.tolist(), mm.tolist()))
    oval = Lump((0, 0, 0), (rng.uniform(0.65, 0.74), 0.5, 0.66), rng.uniform(1.25, 1.9))
    beside_aorta = _Lesion("node", oval, (19, rng.uniform(-7, -3), rng.uniform(-190, -182)), node.tolist())
    return [*found[:2], beside_aorta, *found[2:]]


def _exams(chance: Chance) -> list[Exam]:
    patient = {"PatientName": f"Synthetic^{chance.study}", "PatientID": chance.study}
    first = Exam(chance, f"{chance.study}-baseline", "CT_baseline", **patient)
    later = date.fromisoformat(first.date) + timedelta(int(chance.rng("interval").integers(56, 99)))
    patient |= {"PatientBirthDate": first.tags["PatientBirthDate"], "StudyDate": f"{later:%Y%m%d}"}
    return [first, Exam(chance, f"{chance.study}-followup", "CT_followup", **patient)]


def _visit(exam: Exam, number: int, body: Body, lesions: Sequence[_Lesion], spare: int) -> _Visit:
    """`spare` slices make the two series differ in length."""
    rng, pose = exam.chance.rng("visit", number), body.pose
    count = math.ceil(290 * pose.scale[2] / _THICKNESS) + spare
    top = pose.level(70) + _THICKNESS * rng.uniform(0, spare + 1)
    centre = pose.shift[0], pose.shift[1] + 6
    planes = lumps.slices(centre, top, count, _THICKNESS, 288, 335 * pose.scale[0])
    placed = []
    for lesion in lesions:
        lump, (x, y, z) = lesion.form.scaled(lesion.sizes[number]), lumps.posed(pose, lesion.place)
        x += 1.1 * lump.radii[1] * (lesion.kind == "node")  # It grows away from the aorta.
        z = planes[round((top - z) / _THICKNESS)].centre[2]  # So that one slice is plainly its widest.
        placed.append(replace(lump, turn=lump.turn + pose.roll).at((x, y, z)))
    added = [Structure(a.kind, b.solid, _LAYERS[a.kind]) for a, b in zip(lesions, placed, strict=True)]
    images = ct_pet.ct_series(
        exam, _SERIES[number], replace(body, fixed=[*body.fixed, *added]), planes,
        tissues.attenuation("venous") | _LOOKS, noise=9, blur=0.5,
        SeriesDescription="Chest and abdomen venous 5 mm", SeriesDate=exam.tags["StudyDate"],
        BodyPartExamined="CHESTABDOMEN", ContrastBolusAgent="Iohexol 350",
    )  # fmt: skip
    return _Visit(images, dict(zip(TARGETS, placed, strict=False)))


def _diameter(target: str, lump: Lump) -> NDArray[np.float64]:
    return lump.rim(lump.centre[2], 4)[1::2] if target == "node" else lump.longest()


def _answer(sizes: NDArray[np.float64]) -> dict[str, Any]:
    sums = sizes.sum(axis=1).round(1).tolist()
    answer: dict[str, Any] = {
        visit: {f"{target}_mm": mm for target, mm in zip(TARGETS, row, strict=True)} | {"sum_mm": total}
        for visit, row, total in zip(VISITS, sizes.tolist(), sums, strict=True)
    }
    return answer | {"percent_change": round(recist.percent_change(*sums) or 0, 1)}


def _worklist(rng: np.random.Generator, visits: Sequence[_Visit], lesions: Sequence[_Lesion]) -> str:
    lines = [
        f"{title}: study {header.StudyDescription} of {header.StudyDate}, series {header.SeriesNumber}"
        for title, header in zip(("Baseline", "Follow-up"), (v.images[0].header for v in visits), strict=True)
    ]
    lines += ["", "Targets at baseline (slice is InstanceNumber; x and y are pixels):"]
    lung = f"{'left' if lesions[1].place[0] > 0 else 'right'} lung"
    for target, site in zip(TARGETS, ("right lobe of the liver", lung, "left para-aortic"), strict=True):
        image = visits[0].image(target)
        x, y = image.from_patient(visits[0].targets[target].centre + rng.uniform(-3, 3, 3))[0]
        lines.append(f"{target}: {site}, slice {image.number}, near x {x:.0f}, y {y:.0f}")
    return "\n".join(lines) + "\n"


def pictures(made: Made) -> list[Pillow.Image]:
    """The liver and the lung at baseline, and the node at follow-up."""
    images = list(made.drawn)
    views = View("", images[0]), View("", images[1], window=(-600, 1500)), View("", images[5])
    return [overlays.render(view, with_gold=False, side=400) for view in views]
