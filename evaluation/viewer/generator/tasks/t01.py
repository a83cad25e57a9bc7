"""Generate the study for T01: chest and abdomen CTs before and after treatment, with three target lesions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from evaluation.viewer.generator.anatomy import tissues
from evaluation.viewer.generator.anatomy.body import Body
from evaluation.viewer.generator.anatomy.solids import Vector
from evaluation.viewer.generator.anatomy.tissues import Appearance, Structure
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import GeneratedTask, as_json
from evaluation.viewer.generator.modalities import ct_pet
from evaluation.viewer.generator.modalities import lesions as lumps
from evaluation.viewer.generator.modalities.lesions import Lump
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.rules import recist
from evaluation.viewer.tasks.t01 import AGREEMENT, TARGETS, TOLERANCE, VISITS, RecistGroundTruth

_SERIES, _THICKNESS = (2, 3), 5
_GROWTH: dict[recist.Response, tuple[float, float]] = {"PR": (0.4, 0.6), "SD": (0.8, 1.1), "PD": (1.35, 1.6)}
# The size limits of the three targets, in millimetres: large enough to measure, and small enough to fit.
_MIN_SIZES, _MAX_SIZES = (11, 9, 8), (58, 40, 30)
_LAYERS: dict[str, dict[float, str]] = {
    "liver": {0: "metastasis", 6: "necrosis"},
    "lung": {-2: "lung", 0: "tumour"},  # No vessel touches it, so its edge is beyond doubt.
    "node": {-2: "fat", 0: "node"},
    "cyst": {0: "fluid"},
}
_LOOKS = {"metastasis": Appearance(56, 5), "necrosis": Appearance(42, 6), "tumour": Appearance(52, 6)}


@dataclass(frozen=True)
class _Lesion:
    kind: str
    form: Lump  # Scaled so that its RECIST size is one millimetre.
    place: Vector  # In the standard body.
    sizes: Sequence[float]  # At each visit.


@dataclass(frozen=True)
class _Visit:
    images: Sequence[Image]
    targets: Mapping[str, Lump]

    def image(self, target: str) -> Image:
        return min(
            self.images, key=lambda each: abs(lumps.slice_height(each) - self.targets[target].centre[2])
        )

    def line(self, target: str) -> Shape:
        return lumps.project_shape(self.image(target), "line", _diameter(target, self.targets[target]))


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("values")
    body = Body.draw(streams.rng("body"))
    category = list(_GROWTH)[rng.integers(len(_GROWTH))]
    sizes = _draw_sizes(rng, category)
    lesions = _place_lesions(rng, body, sizes)
    shift = rng.choice([-1, 1]) * rng.uniform(6, 14), 0, rng.uniform(-80, 80)
    later = lumps.move_body(lumps.on_another_day(rng, body), shift, rng.uniform(-0.06, 0.06))
    exams = _exams(streams)
    counts = rng.choice(4, 2, replace=False).tolist()
    visits = [_scan_visit(exams[n], n, each, lesions, counts[n]) for n, each in enumerate((body, later))]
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
    ground_truth = RecistGroundTruth.model_validate(
        dict(zip(VISITS, _SERIES, strict=True)) | courses | {"category": category}
    )
    return GeneratedTask(
        Study([image for visit in visits for image in visit.images]),
        ground_truth.with_masks(**masks),
        as_json(_answer(sizes) | {"category": category}),
        drawn={visit.image(target): [visit.line(target)] for visit in visits for target in TARGETS},
        inputs={"worklist.txt": _worklist(rng, visits, lesions).encode()},
    )


def _draw_sizes(rng: np.random.Generator, category: recist.Response) -> NDArray[np.float64]:
    """Choose random sizes for three lesions at baseline and follow-up, so that any measurement within
    tolerance gives the RECIST response `category`.
    """
    slack = TOLERANCE + AGREEMENT
    while True:
        before = rng.uniform((26, 16, 16), (46, 30, 25)).round(1)
        after = (before * rng.uniform(*_GROWTH[category]) * rng.uniform(0.85, 1.15, 3)).round(1)
        extremes = (zip(before - off, after + off, strict=True) for off in (-slack, slack))
        responses = {recist.response([recist.Target(*pair) for pair in pairs]) for pairs in extremes}
        if responses == {category} and (after >= _MIN_SIZES).all() and (after <= _MAX_SIZES).all():
            return np.array([before, after])


def _place_lesions(rng: np.random.Generator, body: Body, sizes: NDArray[np.float64]) -> list[_Lesion]:
    """Place three RECIST target lesions in a body phantom, followed by non-target lesions.

    All are present at both baseline and follow-up.
    """
    liver, lung, node = sizes.T
    right_lobe = ((-115, -50, -100), (-55, 55, -45))
    side = rng.choice([-1, 1])
    lobes = [((each * 70, 5, 22), (each * 105, 55, 44)) for each in (side, -side)]
    lesions: list[_Lesion] = []
    for kind, organ, box, mm in (
        ("liver", "liver", right_lobe, liver),
        ("lung", "lungs", lobes[0], lung),
        ("liver", "liver", ((-115, -75, -120), (20, 60, -35)), liver * rng.uniform(0.45, 0.6)),
        ("cyst", "liver", ((-115, -75, -120), (20, 60, -35)), np.full(2, rng.uniform(9, 16))),
        ("lung", "lungs", lobes[1], lung * rng.uniform(0.45, 0.7)),
    ):
        places = np.add(box[0], rng.random((300, 3)) * np.subtract(box[1], box[0]))
        room = lumps.depths(body.solid(organ), places)
        for other in lesions:
            room = np.minimum(room, np.linalg.norm(places - other.place, axis=1) - 0.6 * max(other.sizes) - 4)
        place = places[np.minimum(room, 0.6 * mm.max() + 5).argmax()]  # The first with enough, or the best.
        form = Lump.draw(rng, (1, rng.uniform(0.72, 0.88), rng.uniform(0.8, 0.92)), 0.06 * (kind != "cyst"))
        lesions.append(
            _Lesion(kind, form.scaled(1 / math.dist(*form.longest())), place.tolist(), mm.tolist())
        )
    oval = Lump((0, 0, 0), (rng.uniform(0.65, 0.74), 0.5, 0.66), rng.uniform(1.25, 1.9))
    beside_aorta = _Lesion("node", oval, (19, rng.uniform(-7, -3), rng.uniform(-190, -182)), node.tolist())
    return [*lesions[:2], beside_aorta, *lesions[2:]]


def _exams(streams: RandomStreams) -> list[Exam]:
    patient: dict[str, object] = {"PatientName": f"Synthetic^{streams.study}", "PatientID": streams.study}
    first = Exam(streams, f"{streams.study}-baseline", "CT_baseline", **patient)
    later = date.fromisoformat(first.date) + timedelta(int(streams.rng("interval").integers(56, 99)))
    patient |= {"PatientBirthDate": first.tags["PatientBirthDate"], "StudyDate": f"{later:%Y%m%d}"}
    return [first, Exam(streams, f"{streams.study}-followup", "CT_followup", **patient)]


def _scan_visit(exam: Exam, number: int, body: Body, lesions: Sequence[_Lesion], spare: int) -> _Visit:
    """Simulate a synthetic patient's baseline or follow-up CT.

    `spare` adds slices, so that the two scans differ in length.
    """
    rng, pose = exam.streams.rng("visit", number), body.pose
    count = math.ceil(290 * pose.scale[2] / _THICKNESS) + spare
    top = pose.level(70) + _THICKNESS * rng.uniform(0, spare + 1)
    centre = pose.shift[0], pose.shift[1] + 6
    planes = lumps.centred_slices(centre, top, count, _THICKNESS, 288, 335 * pose.scale[0])
    placed = []
    for lesion in lesions:
        lump = lesion.form.scaled(lesion.sizes[number])
        (x, y, z) = lumps.to_patient(pose, lesion.place)
        if lesion.kind == "node":
            x += 1.1 * lump.radii[1]  # A node grows away from the aorta.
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


def _answer(sizes: NDArray[np.float64]) -> dict[str, object]:
    sums = sizes.sum(axis=1).round(1).tolist()
    answer: dict[str, object] = {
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


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    """Return example images for the project's documentation: a liver and a lung lesion at baseline, and a
    lymph node at follow-up.
    """
    images = list(generated.drawn)
    views = View("", images[0]), View("", images[1], window=(-600, 1500)), View("", images[5])
    return [overlays.render(view, with_ground_truth=False, side=400) for view in views]
