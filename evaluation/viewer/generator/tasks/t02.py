"""Generate the study for T02: a chest CT with one clearly largest solid nodule, and larger non-solid ones."""

import numpy as np
from PIL import Image as Pillow

from evaluation.viewer.generator.anatomy.nodules import Nodule
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import GeneratedTask, as_json
from evaluation.viewer.generator.modalities import chest_ct
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.tasks.t02 import NoduleGroundTruth

_SLICES, _THICKNESS, _SIDE, _FIELD = 130, 2, 416, 288


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("values")
    chest = chest_ct.Chest.of(streams)
    top = chest.pose.level(chest_ct.APEX) + rng.uniform(0, 6)
    planes = chest.planes(top, _SLICES, _THICKNESS, _SIDE, _FIELD)
    for nodule in _draw_nodules(rng):
        chest = chest.with_nodule(rng, nodule, planes)
    series = int(rng.integers(2, 7))
    target = chest.nodules[2]
    exam = Exam(streams, streams.study, "CT chest")
    images = chest.series(exam, series, planes, 20, SeriesDescription="Chest axial 2 mm")
    image = min(images, key=lambda each: each.from_patient(target.centre)[1])
    values = {"series": series, "slice": image.number, "diameter_mm": target.long}
    return GeneratedTask(
        Study(images),
        NoduleGroundTruth.model_validate(values).with_masks(nodule=target.mask()),
        as_json(values | {"window_width": chest_ct.WINDOW[1], "window_level": chest_ct.WINDOW[0]}),
        drawn={image: target.axes(image)[:1]},
    )


def _draw_nodules(rng: np.random.Generator) -> list[Nodule]:
    """Return random lung nodules in this order: ground-glass, part-solid, the largest solid one (which
    participants must find), and smaller solid ones.
    """
    longest = round(rng.uniform(9, 22), 1)
    lengths = [longest + rng.uniform(2.5, 5), longest + rng.uniform(2.5, 4), longest]
    lengths += [longest - rng.uniform(2.5, 4), *rng.uniform(4.5, 0.65 * longest, rng.integers(1, 4))]
    shares = [0, rng.uniform(0.3, 0.4)] + [1] * (len(lengths) - 2)
    return [
        Nodule.draw(rng, long, long * rng.uniform(0.7, 0.88), solid)
        for long, solid in zip(lengths, shares, strict=True)
    ]


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    [image] = generated.drawn
    images = [generated.study.images[max(image.number - 16, 0)], image]
    return [
        overlays.render(View("", each, window=chest_ct.WINDOW), with_ground_truth=False, side=400)
        for each in images
    ]
