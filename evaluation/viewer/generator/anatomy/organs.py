"""Model the organs and vessels of the chest and abdomen for the generic body phantom, in LPS millimetres."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evaluation.viewer.generator.anatomy.skeleton import CAVITY, COLUMN
from evaluation.viewer.generator.anatomy.solids import (
    Solid,
    ellipsoid,
    loft,
    paired,
    ripple,
    rod,
    scatter,
    slab,
    tree,
    tube,
    union,
)
from evaluation.viewer.generator.anatomy.tissues import Structure

_DOMES = ellipsoid((-55, -5, -130), (112, 128, 134)).blended(ellipsoid((55, -2, -144), (112, 130, 134)), 8)
_CAVA = tube((-26, 2, 20, 12), (-27, 12, -50, 12), (-25, 6, -140, 11), (-22, -4, -230, 10), (-17, 0, -285, 9))
_NOTCH = 15  # Half the height of a renal hilum.


@dataclass(frozen=True)
class Levels:
    """The heights (z) of the tops of a body phantom's landmarks, such as the aortic arch.

    Pairs are (right, left).
    """

    arch: float
    carina: float
    hila: tuple[float, float]
    bifurcation: float
    hips: tuple[float, float]

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Levels":
        arch = rng.uniform(126, 152)
        hilum = rng.uniform(-156, -126)
        hip = rng.uniform(-402, -384)
        return cls(
            arch=arch,
            carina=arch - rng.uniform(32, 52),
            hila=(hilum - rng.uniform(6, 22), hilum),
            bifurcation=rng.uniform(-280, -236),
            hips=(hip, hip + rng.uniform(-4, 4)),
        )


def _fork(x: float, y: float, parting: float, radius: float, angle: float) -> tuple[float, float, float]:
    """Return the point at which an airway or vessel must fork, so that its two branches are 1 mm apart at the
    height `parting`.

    Each branch runs `angle` degrees off vertical.
    """
    turn = math.radians(angle)
    return x, y, parting + radius / math.sin(turn) + 0.5 / math.tan(turn)


def chest(rng: np.random.Generator, levels: Levels) -> list[Structure]:
    """Return the lungs, heart, pulmonary vessels, oesophagus and thyroid."""
    middle = loft(
        (210, 0, 5, 30, 50),
        (150, 2, 2, 35, 54),
        (100, 2, 0, 39, 60),
        (50, 4, -4, 36, 68),
        (-20, 6, -20, 34, 85),
        (-110, 6, -20, 40, 90),
        square=0.2,
    )
    size = rng.uniform(0.92, 1.06)
    heart = ellipsoid((16, -32, 22), (66 * size, 48 * size, 52), -35)
    lungs = (CAVITY & slab(2, low=-110)).without(COLUMN, 8).without(middle.blended(heart, 14), 8)
    lungs = lungs.without(_DOMES, 4)
    vessels = [
        tree((side * 38, 8, 68, 6), scatter(rng, 260, (side * 76, 8, 62), (62, 92, 135)), 0.75)
        for side in (-1, 1)
    ]
    trunk = tube((14, -52, 44, 13), (22, -34, 74, 13), (22, -6, levels.arch - 48, 11), (52, 18, 76, 7))
    right = tube((20, -14, levels.carina - 18, 9), (-16, -4, levels.carina - 20, 9), (-50, 4, 64, 7))
    ventricle = ellipsoid((40, -32, 16), (44 * size, 31 * size, 33), -42)
    return [
        Structure("lungs", lungs, {-1.5: "muscle", 0: "lung"}),
        Structure("lung vessels", union(vessels) & lungs.grown(1), {0: "vein"}),
        Structure(
            "right ventricle", ellipsoid((6, -54, 16), (38, 22, 34), -20), {0: "muscle", 3: "pulmonary"}
        ),
        Structure("right atrium", ellipsoid((-26, -20, 22), (21, 26, 32)), {0: "muscle", 2: "pulmonary"}),
        Structure("left atrium", ellipsoid((4, 6, 40), (31, 18, 20)), {0: "muscle", 2: "artery"}),
        Structure("myocardium", ventricle, {0: "myocardium", 10: "artery"}),
        Structure("pulmonary arteries", union([trunk, right]), {0: "pulmonary"}),
        Structure(
            "oesophagus",
            tube((2, 0, 260, 5), (6, 24, 130, 5), (4, 28, 20, 6), (22, 4, -40, 7)),
            {0: "muscle"},
        ),
        Structure("thyroid", paired(ellipsoid((15, -14, 235), (8, 10, 20))), {0: "gland"}),
    ]


def airways(levels: Levels) -> Structure:
    x, y, z = _fork(-5, 14, levels.carina, 6.5, 40)
    trachea = tube((0, -22, 320, 8), (0, -10, 210, 8.5), (-8, 10, 150, 8.5), (x, y, z, 8.5))
    run = 40 * math.tan(math.radians(40))
    bronchi = [
        tube(
            (x, y, z, 6.5),
            (x + side * run, y, z - 40, 6.5),
            (side * 58, 26, z - 66, 3),
            (side * 70, 40, z - 100, 1.5),
        )
        for side in (-1, 1)
    ]
    return Structure("airways", union([trachea, *bronchi]), {-1.5: "muscle", 0: "air"})


def great_vessels(levels: Levels) -> list[Structure]:
    top = levels.arch - 13
    fork = _fork(3, -10, levels.bifurcation, 5.5, 28)
    aorta = tube(
        (2, -20, 40, 14),
        (-14, -30, 72, 15),
        (-12, -30, top - 14, 14),
        (-4, -20, top, 13),
        (22, 16, top, 13),
        (28, 38, top - 20, 12.5),
        (27, 40, 60, 12),
        (24, 34, 0, 11.5),
        (10, 16, -80, 11),
        (7, 4, -160, 10),
        (*fork[:2], fork[2] + 25, 9),
        (*fork, 8),
    )
    branches = [
        tube((-2, -18, top, 5.5), (-8, -22, top + 40, 5.5), (-24, -10, 205, 4), (-27, -4, 325, 3.5)),
        tube((-20, -14, 196, 4), (-50, -12, 204, 4), (-115, -4, 178, 3.5)),
        tube((9, -3, top, 4), (14, -8, top + 40, 4), (26, -6, 215, 3.5), (27, -4, 325, 3.5)),
        tube((19, 12, top, 4.5), (24, 10, top + 40, 4.5), (48, -10, 206, 4), (115, -4, 178, 3.5)),
        tube((8, 6, -122, 3.5), (6, -22, -134, 3.5), (4, -34, -200, 2.5)),
    ]
    run, veins = 40 * math.tan(math.radians(28)), [_CAVA]
    for side in (-1, 1):
        knee = (fork[0] + side * run, fork[1], fork[2] - 40, 5.5)
        down = (side * 48, -12, -345, 5), (side * 62, -42, -410, 4.5), (side * 66, -22, -520, 4)
        branches.append(tube((*fork, 5.5), knee, *down, (side * 66, 10, -800, 3.5)))
        down = (side * 40, 2, -345, 6), (side * 50, -36, -410, 6), (side * 58, -12, -520, 5)
        veins.append(tube((-17, 2, -285, 7), (side * 24, 8, -312, 6.5), *down))
        veins.append(
            tube((side * 38, 2, 325, 5), (side * 38, -18, 200, 6), (-30, -32, 172, 7), (-33, -14, 140, 8))
        )
    veins.append(rod((-33, -14, 140, 9), (-32, -14, 45, 10)))
    return [
        Structure("veins", union(veins), {0: "vein"}),
        Structure("aorta", union([aorta, *branches]), {0: "artery"}),
    ]


def gut(rng: np.random.Generator) -> list[Structure]:
    """Return a random arrangement of the stomach, bowel, pancreas and bladder."""
    room, bubbles = CAVITY.grown(-4), ripple(rng, 42, 6)
    loops = [_loop(rng, start) for start in scatter(rng, 26, (8, -42, -240), (88, 26, 115))]
    course = np.array(
        [
            (-72, -22, -310, 20),
            (-98, -4, -240, 19),
            (-88, -34, -180, 18),
            (-30, -68, -190, 16),
            (50, -66, -170, 16),
            (104, -34, -120, 16),
            (108, 4, -180, 13),
            (96, 4, -270, 12),
            (48, -36, -335, 12),
            (4, 24, -345, 13),
            (0, 56, -385, 16),
            (0, 46, -460, 11),
        ],
        np.float64,
    )
    course[:-2] += rng.normal(size=(10, 4)) * (4, 4, 8, 1.5)
    colon = tube(*course.tolist()).roughened(ripple(rng, 20, 1.2, 4)) & room
    full = rng.uniform(24, 33)
    stomach = tube((56, 0, -52, full), (62, -32, -90, full), (32, -56, -130, 20), (-18, -44, -140, 12)) & room
    pancreas = tube((-16, -22, -160, 13), (2, -28, -128, 10), (42, -4, -118, 11), (78, 14, -104, 7))
    small = union(loops) & room
    return [
        Structure(
            "mesentery",
            tree((4, -30, -170, 3.5), scatter(rng, 70, (0, -32, -240), (95, 36, 95)), 0.9) & room,
            {0: "vein"},
        ),
        Structure("small bowel", small, {-1.5: "fat", 0: "bowel", 3.2: "chyme"}),
        Structure("bowel gas", union(loops[::4]).grown(-3) & room.grown(-3) & Solid(bubbles), {0: "air"}),
        Structure("colon", colon, {-2: "fat", 0: "bowel", 2: "stool"}),
        Structure("colonic gas", colon.grown(-2.5) & Solid(bubbles).grown(-2), {0: "air"}),
        Structure("pancreas", pancreas.roughened(ripple(rng, 12, 0.8)), {-2: "fat", 0: "gland"}),
        Structure("stomach", stomach, {-2: "fat", 0: "bowel", 4: "chyme"}),
        Structure("gastric air", stomach.grown(-4) & slab(1, high=rng.uniform(-46, -26)), {0: "air"}),
        Structure(
            "bladder",
            ellipsoid((0, -10, -402), (rng.uniform(0.85, 1.1, 3) * (38, 33, 30)).tolist()),
            {-2: "fat", 0: "muscle", 3: "urine"},
        ),
    ]


def _loop(rng: np.random.Generator, start: NDArray[np.float64]) -> Solid:
    path = start + np.cumsum(rng.normal(size=(4, 3)) * (20, 9, 16), axis=0)
    path[:, 1] = np.minimum(path[:, 1], -26)  # In front of the great vessels.
    return tube(*np.column_stack([path, rng.uniform(8, 12, 4)]).tolist())


def _kidney_hull(side: int, hilum: float) -> Solid:
    return ellipsoid((side * 72, 36, hilum - _NOTCH), (25, 30, 54), side * 35)


def kidney(rng: np.random.Generator, side: int, hilum: float) -> list[Structure]:
    """Return the structures of one kidney of a body phantom. `side` is -1 for the right and 1 for the left.

    The hilum's notch has a flat top, so that it is clear which axial slice first shows it.
    """
    z, hull = hilum - _NOTCH, _kidney_hull(side, hilum)
    slot = rod((side * 71, 35, z, 11), (side * 42, 14, z, 11))
    notch = Solid(lambda p: slot.distance(p._replace(z=p.z * 0 + z))) & slab(2, z - _NOTCH, hilum)
    pyramids = hull.grown(-5.5).roughened(ripple(rng, 15, 2)).without(notch)
    artery = tube((7, 4, z + 8, 3), (side * 38, 18, z + 3, 2.8), (side * 72, 38, z + 2, 2))
    vein = tube(
        (-24, 4, z + 4, 4.5),
        (side * 14, -16 if side > 0 else 4, z, 4),
        (side * 44, 12, z - 4, 4),
        (side * 72, 32, z - 4, 3),
    )
    return [
        Structure("perirenal fat", hull.grown(3), {0: "fat"}),
        Structure("left kidney" if side > 0 else "right kidney", hull.without(notch, 2), {0: "renal cortex"}),
        Structure("medulla", pyramids, {0: "medulla"}),
        Structure("renal vein", vein, {0: "portal"}),
        Structure("renal artery", artery, {0: "artery"}),
    ]


def liver_and_spleen(rng: np.random.Generator, levels: Levels) -> list[Structure]:
    room = (CAVITY.grown(-2) & _DOMES.grown(-2)).without(COLUMN.grown(3), 10)
    tip = rng.uniform(-195, -160)
    right = loft(
        (4, -58, -5, 30, 30),
        (-18, -60, -3, 58, 66),
        (-40, -68, 0, 70, 90),
        (-70, -78, 0, 68, 96),
        (-100, -92, -3, 60, 90),
        (-130, -106, -8, 44, 74),
        (tip + 14, -114, -8, 24, 42),
        (tip, -116, -5, 6, 12),
    )
    left = ellipsoid((-14, -58, -60), (rng.uniform(66, 92), 35, 46), -8)
    gallbladder = rod((-46, -30, -112, 9), (-62, -58, -132, rng.uniform(12, 17)))
    liver = (right.blended(left, 18) & room).without(_kidney_hull(-1, levels.hila[0]).grown(3), 10)
    liver = liver.without(gallbladder.grown(1), 4).without(_CAVA.grown(-1.5), 2)
    # The fissure of the falciform ligament.
    liver = liver.without(ellipsoid((-12, -78, -95), (3, 34, 42), -12), 5)
    portal = tree((-42, -14, -92, 6.5), scatter(rng, 34, (-72, -8, -84), (56, 74, 62)), 2.1)
    hepatic = tree((-32, 8, -30, 5.5), scatter(rng, 22, (-58, -14, -52), (70, 66, 36)), 2.1)
    size = rng.uniform(0.92, 1.2)
    spleen = ellipsoid((100, 44, rng.uniform(-84, -70)), (56 * size, 31 * size, 52 * size), -52)
    spleen = (spleen & room).without(ellipsoid((66, 16, -88), (26, 26, 40)), 12)
    spleen = spleen.without(_kidney_hull(1, levels.hila[1]).grown(3), 10)
    splenic = tube((88, 32, -88, 3), (50, 12, -112, 4), (0, -16, -126, 5), (-42, -14, -92, 6))
    return [
        Structure("gallbladder", gallbladder, {-1.5: "fat", 0: "bowel", 1.5: "fluid"}),
        Structure("splenic vein", splenic, {0: "portal"}),
        Structure("liver", liver, {-1.5: "fat", 0: "liver"}),
        Structure("spleen", spleen, {-1.5: "fat", 0: "spleen"}),
        Structure("liver vessels", union([portal, hepatic]) & liver.grown(-1), {0: "portal"}),
    ]
