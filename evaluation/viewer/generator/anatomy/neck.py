"""Model the neck around the carotid bifurcations (near z = 0), in enough detail for a CT angiogram."""

import numpy as np

from evaluation.viewer.generator.anatomy.solids import (
    Field,
    Points,
    Solid,
    ellipsoid,
    loft,
    paired,
    ripple,
    tube,
)
from evaluation.viewer.generator.anatomy.tissues import Structure

_BONE, _MUSCLE = {0: "cortex", 1.3: "marrow"}, {-1.2: "fat", 0.0: "muscle"}
_VERTEBRA = 17.5  # The distance from one vertebra to the next.
_SPINE = (-32, 2, -80), (32, 62, 110)


def neck(rng: np.random.Generator) -> list[Structure]:
    """Return the skin, muscles, throat and cervical spine of a random neck."""
    skin = loft(
        (110, 0, -4, 70, 92),
        (40, 0, -4, 64, 88),
        (8, 0, 2, 60, 74),
        (-14, 0, 12, 58, 62),
        (-70, 0, 16, 58, 60),
    )
    return [
        Structure("skin", skin, {0: "skin", 1.6: "fat", 5: "muscle", 6: "fat"}),
        *(Structure("muscle", paired(each), _MUSCLE) for each in _muscles()),
        *_throat(rng),
        *_spine(float(rng.uniform(0, _VERTEBRA))),
    ]


def _muscles() -> list[Solid]:
    sternomastoid = (100, 56, 34, 17, 7), (40, 52, 24, 19, 7), (0, 47, 6, 20, 7), (-60, 34, -18, 19, 6)
    return [
        loft(*sternomastoid, turn=72),
        loft((100, 10, 3, 8, 4), (-60, 12, 6, 8, 4), turn=20),  # Longus colli.
        loft((100, 30, 32, 9, 10), (0, 33, 30, 9, 11), (-60, 35, 26, 11, 13)),  # The scalenes and levator.
        loft((100, 20, 62, 22, 14), (-60, 26, 62, 26, 13), turn=-25),
        loft((100, 14, 48, 14, 10), (-60, 15, 46, 14, 11), turn=-20),
        loft((100, 36, -30, 15, 7), (50, 36, -30, 15, 7), (26, 38, -28, 6, 2), turn=70),  # Pterygoid.
        loft((100, 52, -36, 20, 7), (44, 51, -36, 18, 6), (26, 47, -32, 6, 2), turn=72),  # Masseter.
        loft((4, 9, -41, 8, 3), (-60, 11, -38, 10, 3), turn=35),  # The straps.
    ]


def _throat(rng: np.random.Generator) -> list[Structure]:
    lobules = ripple(rng, 9, 0.5, 4)
    wide = rng.uniform(0.8, 1.15)
    airway = loft(
        (100, 0, -12, 11, 6), (45, 0, -12, 9 * wide, 5), (14, 0, -14, 13 * wide, 7), (-6, 0, -18, 10, 8),
        (-24, 0, -22, 4, 9), (-60, 0, -18, 8, 9),
    )  # fmt: skip
    hyoid = tube((0, -39, 6, 3), (12, -35, 7, 2.4), (18, -14, 11, 1.6))
    lamina = loft((-4, 12, -26, 9, 1), (-12, 10, -27, 14, 1.5), (-34, 9, -25, 12, 1.5), turn=56)
    jaw = loft(
        (100, 45, -32, 15, 3), (44, 44, -34, 17, 4), (30, 38, -48, 28, 5), (20, 28, -66, 20, 4), turn=66
    )
    return [
        Structure("tongue", ellipsoid((0, -46, 42), (25, 30, 36)), _MUSCLE),
        Structure("pharynx", airway.roughened(lobules), {-5.5: "muscle", -1: "node", 0: "air"}),
        Structure(
            "submandibular", paired(ellipsoid((30, -30, 12), (9, 13, 15))).roughened(lobules), {0: "gland"}
        ),
        Structure("parotid", paired(ellipsoid((53, -3, 62), (9, 13, 26))).roughened(lobules), {0: "chyme"}),
        Structure("thyroid cartilage", paired(lamina), {0: "marrow"}),
        Structure("hyoid", paired(hyoid), _BONE),
        Structure("mandible", paired(jaw), {0: "cortex", 2: "marrow"}),
    ]


def _spine(shift: float) -> list[Structure]:
    def body(p: Points) -> Field:
        return np.asarray((np.abs(p.x * 0.7) ** 3 + np.abs(p.y - 16) ** 3) ** (1 / 3) - 8)

    def canal(p: Points) -> Field:
        return np.asarray(np.hypot(p.x * 0.66, p.y - 32) - 7.5)

    def vertebrae(p: Points) -> Field:
        x = np.abs(p.x)
        height = (p.z + shift) % _VERTEBRA - _VERTEBRA / 2
        centrum = np.maximum(body(p) + 0.5 * np.cos(height / 3), np.abs(height - 0.06 * (p.y - 16)) - 6.5)
        arch = np.maximum(canal(p) - 3.5, np.maximum(np.abs(height + 0.15 * (p.y - 30)) - 5, 22 - p.y))
        tilted = (height + 0.7 * (p.y - 29) + _VERTEBRA / 2) % _VERTEBRA - _VERTEBRA / 2
        pillar = np.maximum(np.hypot(x - 20, p.y - 29) - 6, np.abs(tilted) - 8)
        process = np.maximum(np.hypot((x - 17) * 0.75, p.y - 18) - 5.6, np.abs(height - 2) - 3.5)
        spinous = np.maximum(np.hypot(x, (p.y - 48) * 0.35) - 3, np.abs(height + 4) - 3.5)
        return np.asarray(np.minimum.reduce([centrum, arch, pillar, process, spinous]))

    vertebral = paired(loft((110, 17, 18, 1.8, 1.8), (-80, 16.5, 18, 1.8, 1.8)))
    return [
        Structure("discs", Solid(body, *_SPINE).grown(-0.3), {0: "disc"}),
        Structure("spine", Solid(vertebrae, *_SPINE), _BONE),
        Structure("canal", Solid(canal, *_SPINE), {0: "fluid", 3: "cord"}),
        Structure("vertebral arteries", vertebral, {-1.2: "muscle", 0: "artery"}),
    ]
