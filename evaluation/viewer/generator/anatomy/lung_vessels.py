"""Model the vessels and bronchi of a lung as chains of small balls, so that each slice is quick to draw."""

import numpy as np
from numpy.typing import NDArray

from evaluation.viewer.generator.anatomy.body import Plane
from evaluation.viewer.generator.anatomy.solids import Field

Balls = NDArray[np.float32]  # Rows of x, y, z and radius, in millimetres.
GENERATIONS = 11
_TAPER = 0.79  # The radius shrinks by this factor at each fork, following Murray's law.


def branches(
    rng: np.random.Generator, hilum: NDArray[np.float64], tips: NDArray[np.float64], radius: float
) -> list[Balls]:
    """Grow a vessel tree from the hilum toward `2 ** GENERATIONS` tips, and return each generation's balls.

    Each fork splits its tips into two halves, and sends one branch toward each half.
    """
    starts, fed, generations = hilum[None], tips[None], []
    for generation in range(GENERATIONS):
        fed = _split_tips(rng, starts, fed)
        starts = starts.repeat(2, axis=0)
        reach = rng.uniform(0.32, 0.55, (len(starts), 1)) if generation < GENERATIONS - 1 else 0.9
        ends = starts + reach * (fed.mean(axis=1) - starts)
        generations.append(_chains(rng, starts, ends, radius * _TAPER**generation))
        starts = ends
    return generations


def _split_tips(
    rng: np.random.Generator, starts: NDArray[np.float64], fed: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Fork every branch of a growing vessel tree: split the end points that it must reach into two halves,
    along the direction in which they spread most.
    """
    rays = fed - starts[:, None]
    rays /= np.linalg.norm(rays, axis=2, keepdims=True) ** 0.7
    rays -= rays.mean(axis=1, keepdims=True)
    way = rng.normal(size=(len(fed), 3, 1))
    for _ in range(3):
        way = rays.transpose(0, 2, 1) @ (rays @ way)
    order = (rays @ way).argsort(axis=1, kind="stable")
    return np.take_along_axis(fed, order, axis=1).reshape(2 * len(fed), -1, 3)


def _chains(
    rng: np.random.Generator, starts: NDArray[np.float64], ends: NDArray[np.float64], radius: float
) -> Balls:
    lengths = np.linalg.norm(ends - starts, axis=1)
    counts = np.ceil(lengths / max(0.7, 0.45 * radius)).astype(np.intp)
    chain = np.arange(len(starts)).repeat(counts)
    along = ((np.arange(len(chain)) - (counts.cumsum() - counts)[chain]) / counts[chain])[:, None]
    bows = rng.normal(size=starts.shape) * 0.2 * lengths[:, None]
    centres = starts[chain] + along * (ends - starts)[chain] + along * (1 - along) * bows[chain]
    return np.column_stack([centres, radius * _TAPER ** along[:, 0]]).astype(np.float32)


def bend_around(balls: Balls, centre: NDArray[np.float64], clearance: float) -> Balls:
    """Bend vessels, modelled as chains of spheres, away from a point to leave `clearance` mm free.

    Spheres very near the point are removed.
    """
    offsets = balls[:, :3] - centre.astype(np.float32)
    away = np.linalg.norm(offsets, axis=1)
    least = clearance + balls[:, 3]
    bent = balls.copy()
    bent[:, :3] += offsets * (np.cbrt(1 + (least / (away + 1e-3)) ** 3) - 1)[:, None]
    return np.asarray(bent[away > 0.5 * least])


def filled_fraction(balls: Balls, plane: Plane) -> Field:
    """Return the fraction of each voxel of an axial slice that the vessels' balls fill."""
    near = balls[np.abs(balls[:, 2] - plane.centre[2]) < balls[:, 3] + plane.thickness]
    near = near - np.array([*plane.corner, 0], np.float32)
    depths = (-plane.thickness / 3, 0, plane.thickness / 3)
    return np.asarray(sum(_thin_filled_fraction(near, depth, plane) for depth in depths) / len(depths))


def _thin_filled_fraction(balls: Balls, depth: float, plane: Plane) -> Field:
    canvas = np.zeros(plane.side**2, np.float32)
    balls = balls[np.abs(balls[:, 2] - depth) < balls[:, 3] + plane.spacing / 2]
    reaches = np.ceil(balls[:, 3] / plane.spacing + 0.5).astype(np.intp)
    for reach in np.unique(reaches):
        x, y, z, radius = balls[reaches == reach].T[:, :, None, None]
        steps = np.arange(-reach, reach + 1, dtype=np.float32)
        columns = (np.rint(x / plane.spacing) + steps).clip(0, plane.side - 1)
        rows = (np.rint(y / plane.spacing) + steps[:, None]).clip(0, plane.side - 1)
        away = np.sqrt(
            (columns * plane.spacing - x) ** 2 + (rows * plane.spacing - y) ** 2 + (z - depth) ** 2
        )
        filled = ((radius - away) / plane.spacing + 0.5).clip(0, 1)
        np.maximum.at(canvas, (rows * plane.side + columns).astype(np.intp).ravel(), filled.ravel())
    return canvas.reshape(plane.side, plane.side)
