"""Generate the study for T17: an adrenal CT in three phases, with a nodule in the left gland."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
from PIL import Image as Pillow

from evaluation.viewer.generator.anatomy import tissues
from evaluation.viewer.generator.anatomy.body import Body
from evaluation.viewer.generator.anatomy.solids import ellipsoid, union
from evaluation.viewer.generator.anatomy.tissues import Appearance, Structure
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import GeneratedTask, as_json
from evaluation.viewer.generator.modalities import ct_pet, lesions
from evaluation.viewer.generator.modalities.lesions import Lump
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Shape, circle
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.rules import washout
from evaluation.viewer.tasks.t17 import HU_TOLERANCE, PHASES, AdrenalGroundTruth

_THICKNESS = 2.5
# Each series' number, description and time, its phase in the kit, and the HU of a normal gland.
_SERIES = {
    "unenhanced": (2, "Adrenals unenhanced", "090200", "none", 30),
    "venous": (3, "Adrenals portal venous", "090610", "venous", 115),
    "delayed": (4, "Adrenals delayed 15 min", "092000", "delayed", 58),
}
# The unenhanced HU and the absolute washout of a lipid-rich adenoma, a lipid-poor one, and a metastasis.
_KINDS = [((-18, 4), (45, 80)), ((18, 38), (70, 88)), ((22, 48), (8, 48))]


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("values")
    body = Body.draw(streams.rng("body"))
    values = _draw_hu_values(rng)
    height = rng.uniform(-92, -82)
    body = replace(body, structures=[*body.structures, *_glands(height)])
    radius = rng.uniform(10.5, 15) * body.pose.scale[0]
    above = int(rng.integers(11, 21))
    form = Lump.draw(rng, (1.12 * radius, 0.92 * radius, rng.uniform(1, 1.15) * radius), 0.02)
    exam = Exam(streams, streams.study, "CT adrenal protocol")
    counts = 33 + rng.choice(6, 3, replace=False)
    images, masks, drawn = list[Image](), {}, {}
    # No two series share a plane or an origin, so that a shape in millimetres fits only its own.
    drifts = zip(
        rng.permutation([-3, 0, 3]), rng.uniform(-1, 1, 3), rng.permutation([-0.7, 0, 0.7]), strict=True
    )
    for phase, hu, count, drift in zip(PHASES, values, counts.tolist(), drifts, strict=True):
        lying = lesions.move_body(body, drift)
        nodule = form.at(lesions.to_patient(lying.pose, (29 + radius, 27, height)))
        centre = np.subtract(body.pose.shift, drift).tolist()
        planes = lesions.centred_slices(
            centre, nodule.centre[2] + above * _THICKNESS, count, _THICKNESS, 320, 320
        )
        number, description, time, kit_phase, gland = _SERIES[phase]
        added = Structure("nodule", nodule.solid, {0: "nodule"})
        looks = tissues.attenuation(kit_phase) | {
            "nodule": Appearance(hu, 2),
            "adrenal": Appearance(gland, 3),
        }
        agent = {} if phase == "unenhanced" else {"ContrastBolusAgent": "Iohexol 350"}
        series = ct_pet.ct_series(
            exam, number, replace(lying, fixed=[*lying.fixed, added]), planes, looks, noise=9, blur=0.5,
            SeriesDescription=description, SeriesTime=time, AcquisitionNumber=number - 1, **agent,
        )  # fmt: skip
        images += series
        masks[f"nodule_{phase}"] = nodule.mask(series)
        drawn[series[above]] = [_oval(series[above], nodule)]
    by_phase = dict(zip(PHASES, values, strict=True))
    adenoma = washout.favours_adenoma(*values)
    ground_truth = AdrenalGroundTruth.model_validate(
        {phase: _SERIES[phase][0] for phase in PHASES}
        | {"nodule": {phase: {"slice": above + 1, "hu": hu} for phase, hu in by_phase.items()}}
        | {"adenoma": adenoma}
    )
    answer = {f"{phase}_hu": hu for phase, hu in by_phase.items()} | {
        "absolute_washout": round(washout.absolute(*values) or 0, 1),
        "relative_washout": round(washout.relative(*values[1:]) or 0, 1),
        "adenoma": adenoma,
    }
    return GeneratedTask(Study(images), ground_truth.with_masks(**masks), as_json(answer), drawn=drawn)


def _draw_hu_values(rng: np.random.Generator) -> list[float]:
    """Choose an adrenal nodule's random HU in three CT phases, so that any measurement within tolerance gives
    the same diagnosis.

    Half of the nodules are adenomas.
    """
    plain, lost = _KINDS[rng.choice(len(_KINDS), p=(0.2, 0.3, 0.5))]
    while True:
        unenhanced = rng.uniform(*plain)
        gain = rng.uniform(45, 105)
        values = np.round(unenhanced + gain * np.array([0, 1, 1 - rng.uniform(*lost) / 100]), 1)
        errors = product((-HU_TOLERANCE, HU_TOLERANCE), repeat=3)
        if len({washout.favours_adenoma(*values + error) for error in errors}) == 1:
            return [float(each) for each in values]


def _glands(height: float) -> list[Structure]:
    """Return both adrenal glands, each a body with two thin limbs. The nodule goes between the left limbs."""

    def limbs(x: float, y: float, *ways: tuple[float, float]) -> Structure:
        plates = [
            ellipsoid(
                (
                    x + half * math.cos(math.radians(turn)),
                    y + half * math.sin(math.radians(turn)),
                    height - 4,
                ),
                (half + 2, 2.4, 21),
                turn,
            )
            for turn, half in ways
        ]
        return Structure("adrenal", union(plates), {-2: "fat", 0: "adrenal"})

    return [limbs(31, 13, (-95, 4), (97, 14), (25, 10)), limbs(-28, 27, (-80, 3), (100, 11), (135, 8))]


def _oval(image: Image, nodule: Lump) -> Shape:
    """Return a circular ROI that covers two thirds of an adrenal nodule's cross-section."""
    radius = math.sqrt(2 / 3 * nodule.radii[0] * nodule.radii[1])
    return circle(image.from_patient(nodule.centre)[0], radius / image.spacing[0])


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    return [overlays.render(View("", image), with_ground_truth=False, side=400) for image in generated.drawn]
