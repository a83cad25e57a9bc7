"""Generate the study for T08: a standing spine radiograph, with a major thoracic and a minor lumbar curve."""

from functools import cache, partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import GeneratedTask, as_json, screenshot
from evaluation.viewer.generator.xray import bones as xray_bones
from evaluation.viewer.generator.xray import soft_tissues
from evaluation.viewer.generator.xray.bones import L5, LEVELS, T1, T12, Skeleton
from evaluation.viewer.generator.xray.radiography import Film, radiograph
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.tasks.t08 import CobbGroundTruth

SIZE, PITCH = (1_560, 920), 0.42


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("anatomy")
    upper = T1 + int(rng.integers(2, 7))
    lower = int(rng.integers(upper + 5, min(upper + 8, T12 + 1) + 1))
    angle = round(rng.uniform(24, 64), 1)
    bones = xray_bones.skeleton(rng, _tilts(rng, upper, lower, angle))
    film = Film(SIZE, PITCH, (float(bones.middle(150)) + rng.uniform(-203, -183), rng.uniform(-84, -68)))
    image = radiograph(
        Exam(streams, streams.study, "Whole spine, standing"),
        film,
        "SPINE",
        cache(partial(_draw, streams, film, bones)),  # The screenshot needs it again.
    )
    outlines = {
        level: film.pixels(each.corners).round(3) for level, each in zip(LEVELS, bones.spine, strict=True)
    }
    plates = outlines[LEVELS[upper]][:2], outlines[LEVELS[lower]][2:]
    lines = [(np.array([(2, -1), (-1, 2)]) @ plate).round(1).tolist() for plate in plates]
    ground_truth = CobbGroundTruth(
        upper_vertebra=LEVELS[upper],
        lower_vertebra=LEVELS[lower],
        angle_deg=angle,
        outlines={level: corners.tolist() for level, corners in outlines.items()},
    )
    answer = ground_truth.model_dump(exclude={"outlines"}) | {"upper_line": lines[0], "lower_line": lines[1]}
    view = View("", image, [Shape("line", tuple(map(tuple, line))) for line in lines])
    return GeneratedTask(
        Study([image]), ground_truth, as_json(answer), lambda: {"cobb.jpg": screenshot(view)}
    )


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    return [overlays.render(View("", generated.study.images[0]), with_ground_truth=False, side=720)]


def _tilts(rng: np.random.Generator, upper: int, lower: int, angle: float) -> NDArray[np.float64]:
    """Return each vertebra's tilt in degrees for a synthetic scoliosis.

    The tilt peaks sharply at the curve's two end vertebrae, so that they are easy to identify.
    """
    share = rng.uniform(0.45, 0.55)
    apex = (upper + lower) / 2 + rng.uniform(-0.4, 0.4)
    neck, lumbar = rng.uniform(0, 0.1), rng.uniform(0.12, 0.22)
    levels = (0, max(T1, upper - 4), upper, apex, lower, min(lower + 5, L5 - 1), L5)
    shares = (0, -neck, share, 0, share - 1, lumbar, 0)
    return np.asarray(rng.choice((1, 1, -1)) * angle * np.interp(range(len(LEVELS)), levels, shares))


def _draw(streams: RandomStreams, film: Film, bones: Skeleton) -> NDArray[np.uint16]:
    rng = streams.rng("pixels")
    soft = 0.72 * soft_tissues.trunk(film, rng, bones, air=film.blank(), markings=0.6)
    skeleton = 0.42 * (xray_bones.spine(film, bones) + xray_bones.pelvis(film, bones))
    skeleton += 0.2 * (xray_bones.ribs(film, rng, bones) + xray_bones.shoulders(film, rng, bones))
    return film.expose(rng, soft + skeleton * (1 + 0.06 * film.mottle(rng, 1.2)), flatten=0.4)
