"""ABD-102: an unenhanced upper abdomen, whose liver is anything from fatty to dense."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from scipy import ndimage

from evaluation.viewer.generator.anatomy import tissues
from evaluation.viewer.generator.anatomy.body import Body
from evaluation.viewer.generator.anatomy.solids import slab
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import Chance, Made, as_json, screenshot
from evaluation.viewer.generator.modalities import ct_pet
from evaluation.viewer.imaging import geometry, overlays
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.shapes import circle
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.submission.task_output import View
from evaluation.viewer.tasks.t03 import OrganGold

_SERIES = 2
_FISSURE = -20  # The standard body's right lobe ends here, just short of the falciform ligament.
_RADIUS = math.sqrt(100 / math.pi)  # Of 1 cm², in millimetres.


def make(chance: Chance) -> Made:
    rng, body = chance.rng("values"), Body.draw(chance.rng("body"))
    # Never near the 40 HU of blood, so that the vessels show: bright in a fatty liver, else dark.
    liver_hu = round(rng.uniform(-12, 20) if rng.random() < 0.45 else rng.uniform(60, 92), 1)
    spleen_hu = round(rng.uniform(34, 62), 1)
    looks = tissues.attenuation("none")
    for organ, value in (("liver", liver_hu), ("spleen", spleen_hu)):
        looks[organ] = looks[organ]._replace(value=value)
    planes = ct_pet.axial(body.pose.level(rng.uniform(0, 30)), 40, 5, 384, rng.uniform(385, 420))
    exam = Exam(chance, chance.study, "CT upper abdomen")
    images = ct_pet.ct_series(
        exam, _SERIES, body, planes, looks, noise=8, SeriesDescription="Abdomen unenhanced 5 mm"
    )
    lobe = body.solid("liver") & slab(0, high=_FISSURE)
    liver, spleen, vessels = body.masks(planes, lobe, body.solid("spleen"), body.solid("liver vessels"))
    gold = OrganGold(series=_SERIES, liver_hu=liver_hu, spleen_hu=spleen_hu).with_masks(
        liver=Mask.over(images, liver), spleen=Mask.over(images, spleen), vessels=Mask.over(images, vessels)
    )
    index = int(spleen.sum(axis=(1, 2)).argmax())
    hu, radius = images[index].values(), round(_RADIUS / planes[0].spacing, 2)
    rois = {
        "liver": _roi(hu, liver[index] & ~vessels[index - 1 : index + 2].any(axis=0), radius, liver_hu),
        "spleen": _roi(hu, spleen[index], radius, spleen_hu),
    }
    answer = {organ: {"slice": index + 1} | roi for organ, roi in rois.items()}
    difference = round(rois["liver"]["mean_hu"] - rois["spleen"]["mean_hu"], 1)
    view = View("", images[index], [circle(roi["centre"], radius) for roi in rois.values()])
    return Made(
        Study(images),
        gold,
        as_json(answer | {"difference_hu": difference}),
        lambda: {"circles.jpg": screenshot(view)},
    )


def _roi(hu: NDArray[np.float64], clear: NDArray[np.bool_], radius: float, organ_hu: float) -> dict[str, Any]:
    """Deep in the clear part of the organ, and where the noise happens to be even."""
    depth = ndimage.distance_transform_edt(clear)
    error = np.abs(ndimage.uniform_filter(hu, 9) - organ_hu)
    row, column = np.unravel_index(
        np.where(depth > radius + 1, depth - 2 * error, -np.inf).argmax(), hu.shape
    )
    centre = int(column) + 0.5, int(row) + 0.5
    inside = geometry.filled(circle(centre, radius), (hu.shape[0], hu.shape[1]))
    return {"centre": centre, "radius": radius, "mean_hu": round(float(hu[inside].mean()), 1)}


def pictures(made: Made) -> list[Pillow.Image]:
    widest = int(made.gold.mask("spleen").voxels.sum(axis=(1, 2)).argmax())
    views = [View("", made.study.images[widest + step]) for step in (-3, 2)]
    return [overlays.render(view, with_gold=False, side=400) for view in views]
