"""Generate the study for T03: an unenhanced CT of the upper abdomen, with a liver from fatty to dense."""

import math
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from scipy import ndimage

from evaluation.viewer.generator.anatomy import tissues
from evaluation.viewer.generator.anatomy.body import Body
from evaluation.viewer.generator.anatomy.solids import slab
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import GeneratedTask, as_json, screenshot
from evaluation.viewer.generator.modalities import ct_pet
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging import geometry, overlays
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import circle
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.tasks.t03 import OrganGroundTruth

_SERIES = 2
_FISSURE = -20  # The standard body's right lobe ends here, just short of the falciform ligament.
_RADIUS = math.sqrt(100 / math.pi)  # The radius of a circle of 1 cm², in millimetres.


class _Roi(TypedDict):
    centre: tuple[float, float]
    radius: float
    mean_hu: float


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("values")
    body = Body.draw(streams.rng("body"))
    # Never near the 40 HU of blood, so that the vessels show: bright in a fatty liver, else dark.
    liver_hu = round(rng.uniform(-12, 20) if rng.random() < 0.45 else rng.uniform(60, 92), 1)
    spleen_hu = round(rng.uniform(34, 62), 1)
    looks = tissues.attenuation("none")
    for organ, value in (("liver", liver_hu), ("spleen", spleen_hu)):
        looks[organ] = looks[organ]._replace(value=value)
    planes = ct_pet.axial(body.pose.level(rng.uniform(0, 30)), 40, 5, 384, rng.uniform(385, 420))
    exam = Exam(streams, streams.study, "CT upper abdomen")
    images = ct_pet.ct_series(
        exam, _SERIES, body, planes, looks, noise=8, SeriesDescription="Abdomen unenhanced 5 mm"
    )
    lobe = body.solid("liver") & slab(0, high=_FISSURE)
    liver, spleen, vessels = body.masks(planes, lobe, body.solid("spleen"), body.solid("liver vessels"))
    ground_truth = OrganGroundTruth(series=_SERIES, liver_hu=liver_hu, spleen_hu=spleen_hu).with_masks(
        liver=Mask.from_images(images, liver),
        spleen=Mask.from_images(images, spleen),
        vessels=Mask.from_images(images, vessels),
    )
    index = int(spleen.sum(axis=(1, 2)).argmax())
    hu = images[index].values()
    radius = round(_RADIUS / planes[0].spacing, 2)
    rois = {
        "liver": _place_roi(hu, liver[index] & ~vessels[index - 1 : index + 2].any(axis=0), radius, liver_hu),
        "spleen": _place_roi(hu, spleen[index], radius, spleen_hu),
    }
    answer = {organ: {"slice": index + 1, **roi} for organ, roi in rois.items()}
    difference = round(rois["liver"]["mean_hu"] - rois["spleen"]["mean_hu"], 1)
    view = View("", images[index], [circle(roi["centre"], radius) for roi in rois.values()])
    return GeneratedTask(
        Study(images),
        ground_truth,
        as_json(answer | {"difference_hu": difference}),
        lambda: {"circles.jpg": screenshot(view)},
    )


def _place_roi(hu: NDArray[np.float64], clear: NDArray[np.bool_], radius: float, organ_hu: float) -> _Roi:
    """Choose a circle deep inside an organ where the noise is even. Return its centre, radius and mean HU."""
    depth = ndimage.distance_transform_edt(clear)
    error = np.abs(ndimage.uniform_filter(hu, 9) - organ_hu)
    row, column = np.unravel_index(
        np.where(depth > radius + 1, depth - 2 * error, -np.inf).argmax(), hu.shape
    )
    centre = int(column) + 0.5, int(row) + 0.5
    inside = geometry.rasterize(circle(centre, radius), (hu.shape[0], hu.shape[1]))
    return {"centre": centre, "radius": radius, "mean_hu": round(float(hu[inside].mean()), 1)}


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    widest = int(generated.ground_truth.mask("spleen").voxels.sum(axis=(1, 2)).argmax())
    views = [View("", generated.study.images[widest + step]) for step in (-3, 2)]
    return [overlays.render(view, with_ground_truth=False, side=400) for view in views]
