"""Model the body wall, muscles, bones and head for the generic body phantom, in LPS millimetres with z = 0 at
the dome of the liver.
"""

import numpy as np

from evaluation.viewer.generator.anatomy.solids import (
    Field,
    Points,
    Solid,
    ellipsoid,
    loft,
    paired,
    ripple,
    rod,
    slab,
    tube,
    union,
)
from evaluation.viewer.generator.anatomy.tissues import Structure

# fmt: off
CAVITY = loft(
    (205, 0, 15, 30, 22), (185, 0, 12, 72, 45), (150, 0, 8, 100, 66), (100, 0, 3, 120, 83),
    (40, 0, 0, 131, 92), (-30, 0, 0, 135, 95), (-100, 0, -2, 133, 92), (-170, 0, -7, 124, 82),
    (-240, 0, -16, 112, 68), (-300, 0, -16, 92, 64), (-350, 0, -2, 66, 72), (-400, 0, 8, 50, 68),
    (-450, 0, 18, 34, 50), (-480, 0, 25, 15, 22), square=0.3,
)
_TRUNK = loft(
    (340, 0, 12, 52, 58), (280, 0, 8, 48, 52), (240, 0, 14, 56, 52), (222, 0, 20, 105, 56),
    (198, 0, 18, 160, 66), (160, 0, 12, 166, 85), (100, 0, 6, 153, 104), (40, 0, 5, 149, 110),
    (-30, 0, 5, 151, 112), (-100, 0, 4, 149, 109), (-170, 0, 2, 141, 101), (-240, 0, 3, 134, 96),
    (-300, 0, 8, 140, 97), (-350, 0, 12, 150, 97), (-420, 0, 16, 160, 90), (-470, 0, 16, 156, 80),
    (-492, 0, 16, 120, 40), square=0.35,
)
_THIGH = loft((-420, 84, 10, 70, 70), (-480, 86, 12, 74, 80), (-560, 90, 6, 68, 74), (-800, 90, 0, 52, 56))
# The level, y and radius of the vertebral bodies.
_SPINE = np.array(
    [(-300, 33, 23), (-250, 24, 23), (-180, 32, 21), (-100, 46, 19), (0, 52, 17), (100, 48, 15),
     (200, 28, 13), (260, 12, 11), (340, 15, 10)], np.float64,
).T
# fmt: on
COLUMN = loft(*[(z, 0, y + 32, radius + 9, radius + 33) for z, y, radius in _SPINE.T[::-1]], square=0.5)
BRAIN = ellipsoid((0, 0, 402), (64, 82, 60))
HEAD_RADIUS = 23  # The radius of a femoral head.
_BONE, _MUSCLE = {0: "cortex", 1.8: "marrow"}, {-2.2: "fat", 0.0: "muscle"}
_VERTEBRA = 29  # The distance from one vertebra to the next.


def wall(rng: np.random.Generator, fat: float) -> list[Structure]:
    """Return the skin, fat and muscles of the trunk and thighs. `fat` is the fat's thickness in mm."""
    flesh = union([_TRUNK, paired(_THIGH)])
    streaks = ripple(rng, 55, 2.2)
    lumps = ripple(rng, 80, 1.3, 4)

    def padding(p: Points) -> Field:
        return -fat * np.interp(p.z, (-330, -100, 150, 260), (1, 0.9, 0.6, 0.2)).astype(np.float32)

    skin = union([_TRUNK.grown(fat), paired(_THIGH.grown(fat))]).roughened(lambda p: fat + padding(p))
    planes = Solid(lambda p: np.abs(flesh.distance(p) + 8 + streaks(p)) - 0.5, flesh.low, flesh.high)
    return [
        Structure("skin", skin, {0: "skin", 1.8: "fat"}),
        Structure("wall", flesh.roughened(lumps), {0: "muscle"}),
        Structure("fascia", planes, {0: "fat"}),
        *(Structure("muscle", paired(each), _MUSCLE) for each in _outer_muscles()),
        Structure("cavity", CAVITY, {0: "fat"}),
        *(Structure("muscle", paired(each), _MUSCLE) for each in _inner_muscles()),
    ]


def _outer_muscles() -> list[Solid]:
    pectoral = (190, 60, -36, 30, 6), (140, 62, -66, 54, 11), (70, 64, -87, 50, 8), (30, 70, -92, 20, 3)
    rectus = (-40, 36, -99, 28, 5), (-170, 34, -93, 30, 6), (-300, 28, -82, 25, 7), (-420, 14, -66, 12, 6)
    gluteus = (-320, 58, 90, 24, 7), (-400, 80, 78, 60, 20), (-470, 86, 68, 56, 20), (-520, 104, 66, 24, 10)
    return [
        loft(*pectoral, turn=14),
        loft(*rectus, turn=6),
        loft((-280, 84, 62, 30, 8), (-340, 104, 44, 48, 18), (-410, 126, 30, 26, 15), turn=-52),
        loft(*gluteus, turn=-18),
        loft((-400, 104, -44, 14, 10), (-500, 104, -32, 38, 27), (-800, 94, -24, 34, 24), turn=20),
        loft((-450, 36, -18, 10, 14), (-520, 48, 10, 25, 40), (-800, 60, 12, 17, 26)),
        loft((-490, 80, 60, 14, 12), (-560, 88, 52, 32, 23), (-800, 90, 36, 26, 16)),
        tube((40, 8, 330, 9), (32, -16, 265, 10), (18, -30, 212, 7)),
    ]


def _inner_muscles() -> list[Solid]:
    return [
        loft((320, 15, 48, 13, 14), (245, 15, 46, 13, 13), (200, 19, 68, 16, 13), (100, 21, 93, 18, 13),
             (-30, 24, 99, 21, 14), (-110, 28, 90, 25, 18), (-200, 31, 74, 28, 23), (-270, 28, 74, 25, 22),
             (-350, 16, 96, 12, 7), square=0.4),
        loft((-120, 26, 44, 4, 7), (-190, 36, 32, 12, 15), (-260, 45, 18, 18, 20), (-330, 64, -8, 18, 18),
             (-410, 84, -30, 16, 13), (-470, 92, -2, 9, 9)),
    ]  # fmt: skip


def bones(rng: np.random.Generator, hips: tuple[float, float]) -> list[Structure]:
    """Return the skeleton below the skull. `hips` is the z of the top of the right and left femoral head."""
    shift = float(rng.uniform(0, _VERTEBRA))
    extent = (-45, -5, -300), (45, 115, 340)
    centres = [(x, 6, top - HEAD_RADIUS) for x, top in zip((-84, 84), hips, strict=True)]
    sacrum = loft(
        (-298, 0, 38, 26, 18), (-320, 0, 56, 48, 19), (-360, 0, 80, 38, 12), (-405, 0, 88, 16, 7),
        (-435, 0, 80, 5, 4),
    )  # fmt: skip
    girdle = [
        tube((16, -42, 186, 8), (70, -34, 196, 6), (135, 8, 204, 6)),
        loft(
            (195, 100, 58, 26, 4), (160, 102, 66, 44, 5), (110, 100, 82, 30, 4), (65, 96, 90, 7, 4), turn=-33
        ),
        ellipsoid((140, 16, 176), (21, 21, 21)),
    ]
    sternum = loft((182, 0, -42, 22, 6), (150, 0, -65, 20, 6), (100, 0, -87, 14, 5), (0, 0, -100, 12, 4))
    return [
        Structure("discs", Solid(lambda p: _vertebral_body(p) + 0.5, *extent), {0: "disc"}),
        Structure("spine", Solid(lambda p: _vertebrae(p, shift), *extent), _BONE),
        Structure("canal", Solid(_canal, *extent), {0: "fluid", 3: "cord"}),
        Structure("ribs", Solid(lambda p: _ribs(p, shift), (-145, -95, -175), (145, 105, 200)), _BONE),
        Structure("bones", union([sacrum, sternum, paired(union(girdle))]), _BONE),
        *_hip(centres[0]),
        *_hip(centres[1]),
    ]


def _about_spine(p: Points) -> tuple[Field, Field, Field]:
    """Return three arrays: each point's distance from the midline, its distance behind the vertebral body's
    centre, and the vertebral body's radius at its height.
    """
    y, radius = (np.interp(p.z, _SPINE[0], column).astype(np.float32) for column in _SPINE[1:])
    return np.abs(p.x), p.y - y, radius


def _vertebral_body(p: Points) -> Field:
    x, y, radius = _about_spine(p)
    return np.asarray(np.maximum(np.hypot(x, y * 1.2) - radius, np.abs(p.z - 20) - 320))


def _canal(p: Points) -> Field:
    x, y, radius = _about_spine(p)
    return np.asarray(np.hypot(x * 0.85, y - 0.8 * radius - 7) - 7.5)


def _vertebrae(p: Points, shift: float) -> Field:
    x, y, radius = _about_spine(p)
    height = (p.z + shift) % _VERTEBRA - _VERTEBRA / 2
    back = y - 0.8 * radius
    body = np.maximum(_vertebral_body(p) + np.cos(height / 5), np.abs(height) - 12)
    arch = np.maximum(_canal(p) - 5, np.minimum(np.abs(height - 3) - 7, 11 - back))
    spinous = np.maximum(np.hypot(x, (back - 28) * 0.22) - 3.4, np.abs(height + 4) - 9)
    transverse = np.maximum(np.hypot(back - 8 - 0.25 * x, (height - 4) * 0.7) - 4, x - 1.7 * radius)
    return np.asarray(np.minimum(np.minimum(body, arch), np.minimum(spinous, transverse)))


def _ribs(p: Points, shift: float) -> Field:
    """Return the signed distance to the ribs, modelled as sloping bands on the chest wall."""
    at_spine = p.z + 0.42 * (85 - p.y)
    height = (at_spine + shift) % _VERTEBRA - _VERTEBRA / 2 - 4
    band = np.hypot(CAVITY.distance(p) - 5, height * 0.55) - 4
    ends = np.maximum(np.maximum(24 - np.abs(p.x), -125 - at_spine), np.maximum(-72, -140 - 0.8 * p.z) - p.y)
    return np.asarray(np.maximum(band, ends))


def _hip(centre: tuple[float, float, float]) -> list[Structure]:
    x, y, z = abs(centre[0]), *centre[1:]
    wing = loft(
        (-252, 104, 30, 14, 5), (-275, 90, 30, 58, 6), (-320, 84, 30, 62, 7), (-355, 84, 20, 36, 10),
        (z + 30, x - 2, y + 4, 27, 17), (z, x - 10, y + 4, 30, 20), turn=-54,
    )  # fmt: skip
    socket = ellipsoid((x - 6, y + 2, z + 4), (27, 34, 30)) & slab(0, high=x + 14)
    ring = tube(
        (x - 18, y - 20, z, 10), (36, -42, z - 14, 8), (2, -52, z - 26, 10), (26, -18, z - 58, 6),
        (62, 42, z - 66, 13), (x - 14, y + 28, z - 8, 13),
    )  # fmt: skip
    head = ellipsoid((x, y, z), (HEAD_RADIUS,) * 3)
    neck = rod((x, y, z - 2, 16), (x + 38, y + 10, z - 34, 16))
    shaft = tube(
        (x + 48, y + 14, z - 20, 13),
        (x + 38, y + 10, z - 55, 19),
        (x + 28, y, z - 110, 14),
        (96, 0, -800, 14),
    )
    parts = [
        ("pelvis", union([wing.blended(socket, 6), ring & slab(0, low=2)]), _BONE),
        ("hip joint", head.grown(3.5), {0.0: "disc"}),
        ("femur", union([head, neck, shaft]), _BONE),
    ]
    return [
        Structure(name, solid.mirrored() if centre[0] < 0 else solid, layers) for name, solid, layers in parts
    ]


def head(rng: np.random.Generator) -> list[Structure]:
    face = ellipsoid((0, -36, 330), (56, 56, 62)).blended(BRAIN.grown(12), 12)
    jaw = paired(tube((46, -8, 345, 5), (42, -24, 305, 7), (24, -68, 292, 7), (0, -76, 290, 7)))
    return [
        Structure("head", face, {0: "skin", 1.8: "fat", 6: "muscle"}),
        Structure("skull", union([BRAIN.grown(7), jaw]), {0: "cortex"}),
        Structure("sinuses", paired(ellipsoid((22, -62, 342), (12, 15, 14))), {-2: "cortex", 0: "air"}),
        Structure("brain", BRAIN, {0: "fluid", 1.5: "grey matter"}),
        Structure("white matter", BRAIN.grown(-17).roughened(ripple(rng, 28, 4)), {0: "white matter"}),
        Structure("ventricles", paired(ellipsoid((10, 0, 408), (6, 30, 10), -8)), {0: "fluid"}),
    ]
