"""Draw the soft tissues of a trunk for a frontal radiograph: the body wall, lungs, lung vessels and heart."""

import math
from collections.abc import Iterator

import numpy as np

from evaluation.viewer.generator.xray.bones import SIDES, Skeleton
from evaluation.viewer.generator.xray.radiography import Curve, Film, Layer, curve


def pleura(bones: Skeleton, side: int) -> Curve:
    """Return the curve along the inside of the chest wall, from the lung's apex to the costophrenic angle."""
    apex = bones.beside(side, [(21, 26), (29, 9), (45, 4)])
    flank = bones.wall(side, bones.length * np.array((0.075, 0.17, 0.33, 0.55, 0.8, 1.02))) - (side * 5, 0)
    return curve([*apex, *flank], 200)


def hilum(bones: Skeleton, side: int) -> Curve:
    return np.asarray(bones.beside(side, [(34, 128 - 7 * side)])[0])


def trunk(film: Film, rng: np.random.Generator, bones: Skeleton, *, air: Layer, markings: float) -> Layer:
    """Draw the shadow of all the trunk's soft tissues. `air` is 1 where a pneumothorax replaces the lung."""
    cavities = film.fill(*(_cavity(rng, bones, side) for side in SIDES), edge=0.8)
    y = film.axes[1] / bones.length
    depth = np.interp(y, (0, 0.2, 0.5, 0.8, 1), (0.5, 0.78, 1, 1, 0.8)).astype(np.float32)
    heart = film.fill(_mediastinum(rng, bones), edge=0.9)
    clear = 1 - heart * (0.3 + 0.5 * film.rounded(heart, 12))
    lungs = (0.3 * cavities + 0.7 * film.rounded(cavities, 13)) * depth * clear
    vessels = _vessels(film, rng, bones) + 0.36 * film.mottle(rng, 1.4) + 0.4 * film.mottle(rng, 3.5)
    inner = cavities * clear * (markings * (0.062 * vessels + 0.05) * (1 - air) - 0.1 * air)
    return np.asarray(_bulk(film, rng, bones) - 1.45 * lungs + inner - _gas(film, rng, bones))


def _bulk(film: Film, rng: np.random.Generator, bones: Skeleton) -> Layer:
    fat = rng.uniform(0, 14)
    neck = [(56, -160), (52, -70), (62, -36), (110, -14), (170, -2), (208, 30), (232, 110), (290, 300)]
    flank = [(156 + fat, 210), (150 + fat, 300), (138 + fat, 390), (160 + fat, 490), (180, 700)]
    armpit = [(222, 300), (194, 190), (181, 148), (172 + fat / 3, 138), (163 + 0.7 * fat, 156)]
    half = np.r_[curve(neck), curve([*armpit, *flank], 120)]
    body = film.fill(np.r_[bones.beside(-1, half), bones.beside(1, half)[::-1]], edge=1)
    x, y = film.axes
    out = (x - bones.middle(y).astype(np.float32)) / (bones.half_width + 45)
    core = np.sqrt(np.clip(1 - out**2, 0, 1)) * np.interp(y, (-60, 40, 300), (0.3, 1, 1.15)).astype(
        np.float32
    )
    return np.asarray(
        film.rounded(body, 14) * (1.15 + 1.35 * film.blur(core, 8) + 0.016 * film.mottle(rng, 9))
    )


def _cavity(rng: np.random.Generator, bones: Skeleton, side: int) -> Curve:
    wall = pleura(bones, side)
    top = 230 + 6 * side + rng.uniform(-5, 5)
    dome = bones.beside(side, [(112, top + 21), (90, top + 6), (62, top), (34, top + 5), (10, top + 16)])
    ys = np.linspace(dome[-1, 1], 45, 20)
    return np.asarray(np.r_[wall, curve([wall[-1], *dome]), np.c_[bones.middle(ys, 0.8) + side * 13, ys]])


def _mediastinum(rng: np.random.Generator, bones: Skeleton) -> Curve:
    apex, atrium, knob = rng.uniform(76, 96), rng.uniform(38, 47), rng.uniform(32, 39)
    right = [
        (16, 10),
        (21, 50),
        (25, 95),
        (28, 135),
        (atrium - 3, 168),
        (atrium, 205),
        (atrium - 9, 238),
        (10, 275),
    ]
    left = [(16, 10), (22, 58), (knob, 80), (knob - 1, 97), (knob - 3, 108), (42, 130), (apex - 32, 162)]
    left += [(apex - 8, 196), (apex, 226), (apex - 12, 254), (20, 275)]
    return curve([*bones.beside(-1, right), *bones.beside(1, left)[::-1]], 160, closed=True)


def _vessels(film: Film, rng: np.random.Generator, bones: Skeleton) -> Layer:
    """Draw the lung vessels as three overlapping fans, for the front, middle and back of the lungs."""
    total = film.blank()
    for _ in range(3):
        strands: list[tuple[Curve, float]] = []
        for side in SIDES:
            for heading in np.linspace(-1.25, 1.25, 5) + rng.normal(0, 0.18, 5):
                x, y = hilum(bones, side) + rng.normal(0, 4.5, 2) + (0, 9 * heading)
                bearing = heading if side > 0 else math.pi - heading
                strands += _branches(rng, x, y, bearing, 3.6 + 0.6 * heading)
        total += film.strokes(strands)
    return film.blur(total, 0.65)


def _branches(
    rng: np.random.Generator, x: float, y: float, bearing: float, width: float
) -> Iterator[tuple[Curve, float]]:
    points, step = [(x, y)], rng.uniform(6, 12)
    for bend in rng.normal(0, 0.14, 3).tolist():
        bearing += bend
        x = x + step * math.cos(bearing)
        y = y + step * math.sin(bearing)
        points.append((x, y))
    yield np.array(points), width
    if width > 1:
        fork = rng.uniform(0.3, 0.7) * (1 if rng.random() < 0.5 else -1)
        yield from _branches(rng, x, y, bearing - 0.3 * fork, 0.8 * width)
        yield from _branches(rng, x, y, bearing + fork, 0.6 * width)


def _gas(film: Film, rng: np.random.Generator, bones: Skeleton) -> Layer:
    """Draw the gas in the airways, the stomach and the bowel."""
    airway = [(bones.beside(1, [(0, -90), (0, 20), (-2, 102)]), 15.0)]
    airway += [(bones.beside(side, [(-2 * side, 98), (16, 118), (32, 134)]), 11.0) for side in SIDES]
    wide = rng.uniform(16, 28)
    bubble = [(62 - wide, 268), (52, 251), (72, 251), (62 + wide, 268), (62, 269)]
    pockets = [curve(bones.beside(1, bubble), closed=True)]
    for side in SIDES * 9:
        ring = np.array([(-1, 0), (0, -1), (1, 0), (0, 1)]) * rng.uniform(6, 15, (4, 2))
        pockets.append(curve(bones.beside(side, ring + rng.uniform((55, 330), (105, 480))), closed=True))
    gut = film.fill(*pockets, edge=2.5) * (0.2 + 0.04 * film.mottle(rng, 4))
    return np.asarray(0.017 * film.blur(film.strokes(airway), 1.6) + gut)
