"""Generate the study for T15: an arterial-phase CT of the chest, abdomen and pelvis, with 300 slices."""

from PIL import Image as Pillow

from evaluation.viewer.generator.anatomy import tissues
from evaluation.viewer.generator.anatomy.body import Body
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import GeneratedTask, as_json
from evaluation.viewer.generator.modalities import ct_pet
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.tasks.t15 import LandmarkGroundTruth

_SERIES, _SLICES, _THICKNESS = 2, 300, 2.5
_SPARE = 50  # The least that is scanned above the first landmark and below the last, in millimetres.


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("values")
    body = Body.draw(streams.rng("body"))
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
        Exam(streams, streams.study, "CT chest, abdomen and pelvis"),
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
    return GeneratedTask(Study(images), LandmarkGroundTruth(series=_SERIES, **slices), as_json(slices))


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    ground_truth = generated.ground_truth.model_dump()
    images = [
        generated.study.images[ground_truth[key]] for key in ("carina", "left_renal_hilum", "femoral_heads")
    ]
    return [overlays.render(View("", image), with_ground_truth=False, side=400) for image in images]
