"""Generate the study for T12: an FDG PET/CT from the skull to the thighs, with three to five avid masses."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from scipy import ndimage

from evaluation.viewer.generator.anatomy import tissues
from evaluation.viewer.generator.anatomy.body import Body, Plane
from evaluation.viewer.generator.anatomy.solids import Field, Solid, ellipsoid, union
from evaluation.viewer.generator.anatomy.tissues import Appearance, Structure
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import GeneratedTask, as_json, screenshot
from evaluation.viewer.generator.modalities import ct_pet
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.tasks.t12 import LesionGroundTruth

_CT, _PET, _THICKNESS = 2, 3, 5
_GLOW = 5  # How far uptake can be seen beyond its source, in millimetres.
# Each station's place in the standard body, and its greatest radius. All are clear of physiologic uptake.
_STATIONS = {
    "right neck": ((-38, 6, 272), 13),
    "left neck": ((38, 6, 272), 13),
    "right axilla": ((-126, -16, 146), 17),
    "left axilla": ((126, -16, 146), 17),
    "anterior mediastinum": ((10, -48, 112), 16),
    "right hilum": ((-54, 22, 78), 17),
    "left lung": ((78, 36, 110), 18),
    "para-aortic": ((32, -2, -205), 16),
    "mesentery": ((-22, -48, -235), 21),
    "right iliac": ((-46, 14, -335), 15),
    "left iliac": ((46, 14, -335), 15),
    "right groin": ((-76, -56, -452), 16),
    "left groin": ((76, -56, -452), 16),
}


@dataclass(frozen=True)
class _Lesion:
    solid: Solid
    suv: float


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("values")
    body = Body.draw(streams.rng("body"))
    lesions = _draw_lesions(rng)
    masses = [Structure("lesion", each.solid, {-1.5: "fat", 0: "node"}) for each in lesions]
    body = replace(body, structures=[*body.structures, *masses])
    top = body.pose.level(rng.uniform(440, 480))
    bottom = body.pose.level(rng.uniform(-540, -500))
    planes = ct_pet.axial(top, math.ceil((top - bottom) / _THICKNESS), _THICKNESS, 144, 420)
    injection = ct_pet.Injection(
        weight=round(82 * math.prod(body.pose.scale) * rng.uniform(0.95, 1.1)),
        dose=round(rng.uniform(190, 420)) * 1e6,
        wait=60 * int(rng.integers(50, 91)),
    )
    exam = Exam(streams, streams.study, "FDG PET/CT, skull to thighs", PatientWeight=injection.weight)
    shared = {"BodyPartExamined": "WHOLEBODY"}
    ct = ct_pet.ct_series(
        exam, _CT, body, planes, tissues.attenuation("venous"), noise=7, blur=0.35,
        SeriesDescription="CT venous", ContrastBolusAgent="Iohexol 350", **shared,
    )  # fmt: skip
    looks = _uptake(rng, lesions[0].suv)
    # Drawn by chance, since a slope that followed its slice's maximum would tell of the lesions.
    ceilings = rng.uniform(65, 130, len(planes)).tolist()
    suv = partial(_draw_suv, body, looks, lesions)
    pet = ct_pet.pet_series(
        exam, _PET, planes, injection, suv, ceilings, SeriesDescription="PET AC", **shared
    )
    sites = union([body.solid(name).grown(_GLOW) for name in ("brain", "myocardium", "bladder")])
    lesion, physiologic = body.masks(planes, lesions[0].solid.grown(_GLOW), sites)
    activity, index, pixel = _find_peak(pet, lesion)
    suv_max = activity / injection.activity_per_suv
    ground_truth = LesionGroundTruth(series=_PET, suv_max=round(suv_max, 3)).with_masks(
        lesion=Mask.from_images(pet, lesion), physiologic=Mask.from_images(pet, physiologic)
    )
    return GeneratedTask(
        Study(ct + pet),
        ground_truth,
        as_json({"suv_max": round(suv_max, 1), "slice": index + 1, "pixel": pixel}),
        lambda: {"fusion.jpg": screenshot(_render_fused(ct[index], pet[index], 900))},
    )


def _draw_lesions(rng: np.random.Generator) -> list[_Lesion]:
    """Return random PET lesions with the hottest first, which need not be the largest."""
    hottest = math.exp(rng.uniform(math.log(6), math.log(25)))
    lesions = list[_Lesion]()
    for name in rng.choice(list(_STATIONS), rng.integers(3, 6), replace=False):
        place, most = _STATIONS[name]
        radii = rng.uniform(11, most, 3) * (1, 1, 1.2)
        centre = place + rng.uniform(-1, 1, 3) * (3, 3, 8)
        solid = ellipsoid(centre.tolist(), radii.tolist(), rng.uniform(0, 180))
        lesions.append(_Lesion(solid, hottest * (rng.uniform(0.42, 0.66) if lesions else 1)))
    return lesions


def _uptake(rng: np.random.Generator, hottest: float) -> dict[str, Appearance]:
    brain = rng.uniform(9, 15)
    own = {
        "grey matter": brain,
        "white matter": brain / 2,
        "myocardium": rng.uniform(7, 18),
        "urine": max(18, hottest * rng.uniform(1.4, 2)),
    }
    return tissues.uptake() | {name: Appearance(suv, 0.03 * suv) for name, suv in own.items()}


def _draw_suv(body: Body, looks: Mapping[str, Appearance], lesions: Sequence[_Lesion], plane: Plane) -> Field:
    """Return a noise-free PET slice in SUV.

    Lesions are added after the blur, so small ones are not dimmed.
    """
    suv = ndimage.gaussian_filter(body.section(plane, looks), 1.1)
    points = body.pose.standard(plane.points())
    for lesion in lesions:
        if lesion.solid.low[2] - 20 < points.z.item() < lesion.solid.high[2] + 20:
            suv += (lesion.suv - suv) * (1 - np.tanh(lesion.solid.distance(points) / 5)) / 2
    return np.asarray(suv)


def _find_peak(pet: Sequence[Image], lesion: NDArray[np.bool_]) -> tuple[float, int, tuple[float, float]]:
    """Return the highest PET activity inside a lesion's mask, with the index of its slice and its pixel
    position.
    """
    peaks = []
    for index in np.flatnonzero(lesion.any(axis=(1, 2))).tolist():
        activity = pet[index].values() * lesion[index]
        row, column = divmod(int(activity.argmax()), activity.shape[1])
        peaks.append((float(activity.max()), index, (column + 0.5, row + 0.5)))
    return max(peaks)


def _render_fused(ct: Image, pet: Image, side: int) -> Pillow.Image:
    """Render a PET slice in colour over its CT slice, zoomed in if the body is narrow there."""
    shown = ct.to_display(), pet.to_display()
    width = ct.size[1]
    margin = width // 6 if (shown[0] > 20).mean() < 0.12 else 0
    box = margin, margin, width - margin, width - margin
    grey, heat = (
        np.asarray(Pillow.fromarray(each).resize((side, side), box=box))[..., None] / 255 for each in shown
    )
    colour = np.clip(2.4 * heat - (0, 0.9, 1.9), 0, 1)
    opacity = np.minimum(2 * heat, 0.8)
    return Pillow.fromarray(np.rint(255 * (grey + opacity * (colour - grey))).astype(np.uint8))


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    """Return example images for the project's documentation: a frontal PET projection, and a fused PET/CT
    slice through the lesion with the highest uptake.
    """
    ct, pet = generated.study.series(_CT), generated.study.series(_PET)
    front = Pillow.fromarray(255 - np.stack([image.to_display().max(axis=0) for image in pet]))
    width = round(400 * front.width * pet[0].spacing[0] / (front.height * _THICKNESS))
    index = int(generated.ground_truth.mask("lesion").voxels.sum(axis=(1, 2)).argmax())
    return [front.resize((width, 400)).convert("RGB"), _render_fused(ct[index], pet[index], 400)]
