"""CAP-200: 300 slices of chest, abdomen and pelvis, in the arterial phase."""

from PIL import Image as Pillow

from evaluation.viewer.generator.anatomy import tissues
from evaluation.viewer.generator.anatomy.body import Body
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import Chance, Made, as_json
from evaluation.viewer.generator.modalities import ct_pet
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.submission.task_output import View
from evaluation.viewer.tasks.t15 import LandmarkGold

_SERIES, _SLICES, _THICKNESS = 2, 300, 2.5
_SPARE = 50  # The least that is scanned above the first landmark and below the last, in millimetres.


def make(chance: Chance) -> Made:
    rng, body = chance.rng("values"), Body.draw(chance.rng("body"))
    levels = {
        "aortic_arch_top": body.pose.level(body.levels.arch),
        "carina": body.pose.level(body.levels.carina),
        "left_renal_hilum": body.pose.level(body.levels.hila[1]),
        "aortic_bifurcation": body.pose.level(body.levels.bifurcation),
        "femoral_heads": body.pose.level(max(body.levels.hips)),
    }
    highest = min(levels["femoral_heads"] + _SLICES * _THICKNESS - _SPARE, body.pose.level(320))
    top = rng.uniform(levels["aortic_arch_top"] + _SPARE, highest)
    planes = ct_pet.axial(top, _SLICES, _THICKNESS, 256, 400)
    images = ct_pet.ct_series(
        Exam(chance, chance.study, "CT chest, abdomen and pelvis"),
        _SERIES,
        body,
        planes,
        tissues.attenuation("arterial"),
        blur=0.45,
        SeriesDescription="CAP arterial 2.5 mm",
        BodyPartExamined="CHESTABDPELVIS",
        ContrastBolusAgent="Iohexol 350",
        WindowCenter=70,
        WindowWidth=550,
    )
    slices = {key: 1 + sum(plane.centre[2] > z for plane in planes) for key, z in levels.items()}
    return Made(Study(images), LandmarkGold(series=_SERIES, **slices), as_json(slices))


def pictures(made: Made) -> list[Pillow.Image]:
    gold = made.gold.model_dump()
    images = [made.study.images[gold[key]] for key in ("carina", "left_renal_hilum", "femoral_heads")]
    return [overlays.render(View("", image), with_gold=False, side=400) for image in images]
