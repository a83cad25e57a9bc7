"""Generate the study for T06: a gated CT angiogram of an aortic root, from small to dilated."""

import math
from dataclasses import replace

import numpy as np
from PIL import Image as Pillow

from evaluation.viewer.generator.anatomy import tissues
from evaluation.viewer.generator.anatomy.body import Body, Plane
from evaluation.viewer.generator.anatomy.heart import Root, heart
from evaluation.viewer.generator.anatomy.solids import tube
from evaluation.viewer.generator.anatomy.tissues import Appearance, Structure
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
from evaluation.viewer.tasks.t06 import RootGroundTruth

_SERIES, _EXPORTED = 4, 9983
_SLICES, _THICKNESS = 112, 0.9
_AROUND = ("skin", "wall", "muscle", "cavity", "lungs", "lung vessels", "oesophagus", "discs")
_BONES = ("spine", "canal", "ribs", "bones")
_DESCENDING = tube((28, 38, 135, 12.5), (27, 40, 60, 12), (24, 34, 0, 11.5), (10, 16, -80, 11))
_TAGS: ContrastTags = {
    "BodyPartExamined": "HEART",
    "ContrastBolusAgent": "Iohexol",
    "WindowCenter": 200,
    "WindowWidth": 800,
}


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("root")
    body = Body.draw(streams.rng("body"))
    pose = replace(body.pose, scale=(1.05, 1.1, 1))  # The heart is not scaled, and needs the room.
    root = Root.draw(rng, pose.shift + rng.uniform((-12, -38, 55), (-6, -33, 61)))
    chest = [each for each in body.structures if each.name in (*_AROUND, *_BONES)]
    chest.append(Structure("descending aorta", _DESCENDING, {-1.5: "muscle", 0: "artery"}))
    body = replace(body, pose=pose, structures=chest, fixed=heart(rng, root))
    looks = tissues.attenuation("arterial")
    looks |= {
        "artery": Appearance(rng.uniform(340, 440), 4),
        "pulmonary": Appearance(rng.uniform(130, 210), 10),
    }
    x, y, top = np.round(root.centre + rng.uniform((0, 0, 46), (20, 18, 58)), 1).tolist()
    planes = [Plane((x, y, top - n * _THICKNESS), 256, 0.7, _THICKNESS) for n in range(_SLICES)]
    exam = Exam(streams, streams.study, "CT angiogram of the aortic root")
    images = ct_pet.ct_series(
        exam, _SERIES, body, planes, looks, noise=18, SeriesDescription="Gated CTA 75% 0.9 mm", **_TAGS
    )
    levels = [plane_across(rng, root.at(height), root.axis, 192, planes[0]) for height in (0, root.rise)]
    sinuses, junction = ct_pet.ct_series(exam, _EXPORTED, body, levels, looks, noise=14, **_TAGS, **DERIVED)
    chord = root.longest_chord()
    waist = [root.at(root.rise, 0, way * root.waist) for way in (-1, 1)]
    answer = {"sinus_mm": round(math.dist(*chord), 2), "junction_mm": round(2 * root.waist, 2)}
    ground_truth = RootGroundTruth(
        series=_SERIES,
        axis=round_position(root.axis, 6),
        sinus_centre=round_position(root.centre),
        junction_centre=round_position(root.at(root.rise)),
        **answer,
    )
    drawn = {sinuses: line_on(sinuses, *chord), junction: line_on(junction, *waist)}
    return GeneratedTask(Study(images), ground_truth, as_json(answer), drawn=drawn)


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    centre = line_middles(generated)[0]
    axial = min(generated.study.images, key=lambda image: image.from_patient(centre)[1])
    return [
        overlays.render(View("", image), with_ground_truth=False, side=400)
        for image in (axial, *generated.drawn)
    ]
