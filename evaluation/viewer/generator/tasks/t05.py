"""Generate the study for T05: six chest radiographs, three of which show a pneumothorax."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.generated_task import GeneratedTask, export
from evaluation.viewer.generator.xray import bones as xray_bones
from evaluation.viewer.generator.xray import soft_tissues
from evaluation.viewer.generator.xray.bones import LEVELS, SIDES, Skeleton
from evaluation.viewer.generator.xray.radiography import Curve, Film, Layer, curve, radiograph
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.geometry import Bounds
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.imaging.shapes import box
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.tasks.t05 import BoxGroundTruth

NAMES = [f"CXR-{number:02}" for number in range(1, 7)]
SIZE, PITCH = (960, 1_024), 0.38
# Where the air begins and ends along the chest wall, in shares of it, and its depth in millimetres.
_APICAL, _UPPER = ((0.02, 0.06), (0.40, 0.50), (24, 38)), ((0.08, 0.18), (0.62, 0.82), (20, 36))
_LATERAL, _BASAL = ((0.36, 0.44), (0.74, 0.84), (20, 32)), ((0.52, 0.60), (0.89, 0.92), (24, 36))


@dataclass(frozen=True)
class _Pneumothorax:
    wall: Curve
    line: Curve  # The lung's edge, which meets the wall at both ends.

    @property
    def outline(self) -> Curve:
        return np.vstack([self.wall, self.line[::-1]])


def make(streams: RandomStreams) -> GeneratedTask:
    rng = streams.rng("cases")
    kinds = (_APICAL, _UPPER, _LATERAL, _BASAL)
    places = dict(zip(rng.permutation(NAMES)[:3].tolist(), rng.permutation(4).tolist(), strict=False))
    images = {}
    boxes = dict[str, Bounds | None].fromkeys(NAMES)
    for name in NAMES:
        rng = streams.rng("anatomy", name)
        bones = xray_bones.skeleton(
            rng, rng.uniform(0, 2.5) * np.sin(np.arange(len(LEVELS)) / 2.5 + rng.uniform(0, 7))
        )
        film = Film(SIZE, PITCH, (float(bones.middle(130)) + rng.uniform(-206, -183), rng.uniform(-56, -36)))
        pneumothorax = _pneumothorax(rng, bones, kinds[places[name]]) if name in places else None
        if pneumothorax:
            (x1, y1), (x2, y2) = film.pixels(
                [pneumothorax.outline.min(axis=0), pneumothorax.outline.max(axis=0)]
            ).tolist()
            boxes[name] = round(x1), round(y1), round(x2), round(y2)
        draw = cache(partial(_draw, streams, name, film, bones, pneumothorax))  # The exports need it again.
        images[name] = radiograph(Exam(streams, name, "Chest radiograph"), film, "CHEST", draw)
    rows = [("image", "x1", "y1", "x2", "y2"), *((name, *(boxes[name] or ["none"])) for name in NAMES)]
    views = {name: View(name, images[name], [box(*ends)]) for name, ends in boxes.items() if ends}
    return GeneratedTask(
        Study(list(images.values())),
        BoxGroundTruth(boxes=boxes),
        "".join("\t".join(map(str, row)) + "\n" for row in rows).encode(),
        lambda: {f"{name}.jpg": export(view) for name, view in views.items()},
    )


def pictures(generated: GeneratedTask) -> list[Pillow.Image]:
    assert isinstance(generated.ground_truth, BoxGroundTruth)
    images = [
        image for image in generated.study.images if generated.ground_truth.boxes[image.header.PatientID]
    ]
    return [overlays.render(View("", image), with_ground_truth=False, side=640) for image in images[:2]]


def _pneumothorax(
    rng: np.random.Generator, bones: Skeleton, kind: tuple[tuple[float, float], ...]
) -> _Pneumothorax:
    """Create a pneumothorax on a random side, by moving part of the lung's edge toward the hilum."""
    side = int(rng.choice(SIDES))
    (start, end, depth) = (rng.uniform(*span) for span in kind)
    whole = soft_tissues.pleura(bones, side)
    wall = whole[round(start * len(whole)) : round(end * len(whole))]
    inward = soft_tissues.hilum(bones, side) - wall
    along = np.linspace(-1, 1, len(wall))
    gap = depth * (1 - along**2) ** 0.7 / np.linalg.norm(inward, axis=1)
    return _Pneumothorax(wall, wall + gap[:, None] * inward)


def _draw(
    streams: RandomStreams, name: str, film: Film, bones: Skeleton, pneumothorax: _Pneumothorax | None
) -> NDArray[np.uint16]:
    rng = streams.rng("pixels", name)
    air = film.fill(pneumothorax.outline, edge=0.4) if pneumothorax else film.blank()
    shadow = soft_tissues.trunk(film, rng, bones, air=air, markings=1)
    if pneumothorax:
        shadow += 0.36 * film.blur(film.strokes([(pneumothorax.line, 0.9)]), 0.3)
    skeleton = 0.2 * (xray_bones.ribs(film, rng, bones) + xray_bones.shoulders(film, rng, bones))
    skeleton *= np.clip(2.2 - 0.65 * shadow, 0.5, 1)  # Scatter dulls the bones behind thick parts.
    skeleton += 0.17 * film.blur(xray_bones.spine(film, bones), 0.7) + 0.15 * _column(film, bones)
    shadow += skeleton * (1 + 0.07 * film.mottle(rng, 1.1))
    if rng.random() < 0.5:
        shadow += _skin_fold(film, rng, bones)
    return film.expose(rng, shadow, flatten=0.15)


def _column(film: Film, bones: Skeleton) -> Layer:
    """Draw the shadow of the sternum and of the muscles that overlie the spine."""
    x, y = film.axes
    return np.asarray(np.exp(-(((x - bones.middle(y).astype(np.float32)) / 22) ** 2)))


def _skin_fold(film: Film, rng: np.random.Generator, bones: Skeleton) -> Layer:
    """Draw a skin fold, which mimics a pneumothorax but fades inward and has lung vessels beyond it."""
    side = int(rng.choice(SIDES))
    top = rng.uniform(55, 110)
    out = rng.uniform(68, 88)
    edge = curve(
        bones.beside(side, [(out, top), (out + 18, top + 60), (out + rng.uniform(20, 40), top + 140)])
    )
    x, y = film.axes
    within = side * (np.interp(y, edge[:, 1], edge[:, 0]).astype(np.float32) - x)
    fade = np.interp(y, np.linspace(edge[0, 1], edge[-1, 1], 4), (0, 1, 1, 0)).astype(np.float32)
    return np.asarray(0.17 * fade * np.clip(within / 1.8, 0, 1) * np.exp(-np.abs(within) / 12))
