"""Generate the study for T14: a neck CT angiogram with a stenosis of random severity in each internal
carotid.
"""

import numpy as np
from PIL import Image as Pillow

from evaluation.viewer.generator.anatomy import tissues
from evaluation.viewer.generator.anatomy.body import Body, Plane, Pose
from evaluation.viewer.generator.anatomy.carotids import NORMAL, THROAT, Carotid
from evaluation.viewer.generator.anatomy.neck import neck
from evaluation.viewer.generator.anatomy.organs import Levels
from evaluation.viewer.generator.anatomy.solids import ripple, sideways
from evaluation.viewer.generator.anatomy.tissues import Appearance
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import GeneratedTask, as_json
from evaluation.viewer.generator.modalities import ct_pet
from evaluation.viewer.generator.modalities.ct_pet import ContrastTags
from evaluation.viewer.generator.modalities.reformats import (
    DERIVED,
    line_middles,
    line_on,
    plane_across,
    round_position,
)
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.rules import nascet
from evaluation.viewer.tasks.t14 import CarotidGroundTruth

_SERIES, _BUILT = 3, 1001
_SLICES, _THICKNESS = 144, 0.625
_TAGS: ContrastTags = {
    "BodyPartExamined": "NECK",
    "ContrastBolusAgent": "Iohexol",
    "WindowCenter": 200,
    "WindowWidth": 700,
}


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("neck")
    middle = np.round(rng.uniform((-15, -30, -320), (15, 10, -120)), 1)
    usual = rng.uniform(4.4, 5.9)
    residual, distal = _draw_diameters(rng, usual)
    right = Carotid.draw(rng, -1, middle, *_draw_diameters(rng, usual))
    left = Carotid.draw(rng, 1, middle, residual, distal)
    pose = Pose((1, 1, 1), round_position(middle), 0, (ripple(rng, 70, 0.8, 4), ripple(rng, 70, 0.8, 4)))
    vessels = [*right.around, *left.around, *right.arteries, *left.arteries]
    body = Body(pose, Levels.draw(rng), neck(rng), vessels, ripple(rng, 8, waves=8))
    looks = tissues.attenuation("arterial") | {"plaque": Appearance(48, 8), "calcium": Appearance(950, 60)}
    looks |= {"artery": Appearance(rng.uniform(330, 420), 3), "vein": Appearance(rng.uniform(110, 180), 8)}
    x, y, top = np.round(middle + rng.uniform((-3, -3, 60), (3, 3, 66)), 1).tolist()
    planes = [Plane((x, y, top - n * _THICKNESS), 320, 0.38, _THICKNESS) for n in range(_SLICES)]
    exam = Exam(streams, streams.study, "CT angiogram of the neck")
    images = ct_pet.ct_series(
        exam, _SERIES, body, planes, looks, noise=14, SeriesDescription="Carotid CTA 0.625 mm", **_TAGS
    )
    normal = np.linspace(left.fork[2] + NORMAL, top, 9).tolist()
    ground_truth = CarotidGroundTruth(
        series=_SERIES,
        narrowest=[round_position(left.lumen.at(left.narrowest + step)) for step in (-THROAT, 0, THROAT)],
        distal=[round_position(left.lumen.at(z)) for z in normal],
        residual_mm=residual,
        distal_mm=distal,
    )
    drawn = {}
    for series, (z, width) in enumerate([(left.narrowest, residual), (normal[4], distal)], _BUILT):
        centre, axis = left.lumen.at(z), left.lumen.direction(z)
        plane = plane_across(rng, centre, axis, 128, planes[0])
        [image] = ct_pet.ct_series(exam, series, body, [plane], looks, noise=11, **_TAGS, **DERIVED)
        half = sideways(axis)[0] * width / 2
        drawn[image] = line_on(image, centre - half, centre + half)
    percent = round(nascet.percent_stenosis(residual, distal), 1)
    answer = {"residual_mm": residual, "distal_mm": distal, "stenosis_percent": percent}
    return GeneratedTask(Study(images), ground_truth, as_json(answer), drawn=drawn)


def _draw_diameters(rng: np.random.Generator, usual: float) -> tuple[float, float]:
    """Draw random residual and distal diameters in mm.

    The lumen stays wide enough to measure despite blur.
    """
    distal = usual * rng.uniform(0.9, 1.1)
    return round(rng.uniform(1.3, 0.7 * distal), 2), round(distal, 2)


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    """Return example CT images for the project's documentation: a carotid bifurcation, its stenosis and the
    artery beyond it.
    """
    narrowest, distal = line_middles(generated)
    slices = [
        min(generated.study.images, key=lambda image: image.from_patient(place)[1])
        for place in (narrowest - (0, 0, 12), narrowest, distal)
    ]
    return [overlays.render(View("", image), with_ground_truth=False, side=400) for image in slices]
