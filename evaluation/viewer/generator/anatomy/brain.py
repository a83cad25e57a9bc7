"""Model a head on FLAIR MRI, from the crown to the third ventricle, in LPS millimetres from the thalami."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evaluation.viewer.generator.anatomy.solids import Field, Points, ellipsoid, paired, ripple, tube, union

Places = NDArray[np.float64]  # One row of x, y and z for each.
_WHITE, _GREY, _FLUID, _PLAQUE = 0.4, 0.55, 0.07, 0.84
_CORTEX, _DEEPEST_FOLD = 2.7, 23
_RADII = 67, 84, 70
_WAVES = 20


@dataclass(frozen=True)
class Plaque:
    """An ellipsoidal multiple sclerosis lesion in the white matter."""

    centre: tuple[float, float, float]
    radii: tuple[float, float, float]
    turn: float  # The direction of the long axis, in degrees.
    strength: float  # 1 for the brightest.


class _Folds:
    """A random maze of sheets that imitates the brain's sulci, formed where many sine waves sum to zero."""

    def __init__(self, rng: np.random.Generator, length: float) -> None:
        directions = rng.normal(size=(3, _WAVES))
        directions *= 2 * np.pi / length * rng.uniform(0.8, 1.2, _WAVES) / np.linalg.norm(directions, axis=0)
        self._directions = directions.astype(np.float32)
        self._phases = rng.uniform(0, 7, _WAVES).astype(np.float32)

    def distance(self, x: Field, y: Field, z: Field) -> Field:
        height = np.zeros_like(x)
        slope = np.zeros((3, *x.shape), np.float32)
        for direction, phase in zip(self._directions.T, self._phases, strict=True):
            angle = direction[0] * x + direction[1] * y + direction[2] * z + phase
            height += np.sin(angle)
            slope += direction[:, None] * np.cos(angle)
        return np.asarray(np.abs(height) / np.sqrt((slope**2).sum(axis=0) + 0.1))


class Brain:
    """A random brain phantom with its ventricles, deep nuclei, cortical folds, skull and scalp."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._outer = ellipsoid((0, 0, 0), (_RADII * rng.uniform(0.96, 1.04, 3)).tolist())
        self._lateral, self._medial = _Folds(rng, 24), _Folds(rng, 26)
        self._bend = ripple(rng, 45, 0.7)
        self._sway = ripple(rng, 30, 1.3)
        self._vary = ripple(rng, 26)
        self._ragged = ripple(rng, 8, 0.35)
        self._gape, self._fat, wide = rng.uniform((0.45, 2.2, 0.85), (0.8, 3.8, 1.25)).tolist()
        body = tube(
            (16, -34, 6, 2.6 * wide),
            (7, -22, 13, 5 * wide),
            (8, -2, 22, 5 * wide),
            (14, 20, 21, 5.5 * wide),
            (23, 34, 7, 6 * wide),
            (22, 47, 1, 2.8 * wide),
            (18, 58, -1, 0.8),
        )
        horn = tube((24, 32, 5, 4 * wide), (31, 22, -9, 2.2), (32, 2, -22, 1.4))
        caudate = tube((15, -20, 2, 6.5), (16, -16, 11, 6), (18, 0, 19, 3), (21, 16, 21, 1.5))
        thalamus = ellipsoid((11.5, 11, 3), (10, 16, 11), -18)
        self._nuclei = paired(union([caudate, thalamus, ellipsoid((27, -8, 1), (5.5, 16, 12), -14)]))
        lateral = paired(union([body.without(caudate.grown(-1)), horn]))
        self._ventricles = union([lateral, ellipsoid((0, 4, -4), (1.8 * wide, 14, 12))])
        self._cistern = ellipsoid((0, 32, -11), (10, 7, 11))
        self._plexus = paired(ellipsoid((23, 31, 8), (2.2, 4, 6)))

    def margins(self, places: Places) -> tuple[Field, Field]:
        """Return each position's depth inside the white matter and its distance from a ventricle, in mm."""
        x, y, z = places.T.astype(np.float32)[:, None]
        p, depth = self._warp(Points(x, y, z)), self._depth(Points(x, y, z))
        ventricle = self._ventricles.distance(p)
        others = self._under_pia(p, depth) - _CORTEX, self._nuclei.distance(p), ventricle
        return np.minimum.reduce(others)[0], ventricle[0]

    def flair(self, points: Points, plaques: Sequence[Plaque]) -> Field:
        """Return this brain phantom's FLAIR MRI signal with the given lesions, on a thin axial plane, from 0
        to about 1.
        """
        p = self._warp(points)
        depth, vary = self._depth(points), self._vary(p)
        signal = self._coverings(depth, vary)
        under = self._under_pia(p, depth)
        ventricle = self._ventricles.distance(p)
        _paint(signal, _GREY * (1 + 0.025 * vary), -under)
        _paint(signal, _WHITE * (1 + 0.015 * vary), _CORTEX - under, edge=1.8)
        _paint(signal, 0.5 + 0.005 * vary, self._nuclei.distance(p), edge=2.5)
        _paint(signal, 0.58, ventricle - 0.8, edge=1.6)  # The thin bright lining of a healthy ventricle.
        ragged = self._ragged(p)
        for plaque in plaques:
            if abs(points.z.item() - plaque.centre[2]) < plaque.radii[2] + 2:
                rim = union([ellipsoid(plaque.centre, plaque.radii, plaque.turn)]).distance(points)
                _paint(signal, _WHITE + plaque.strength * (_PLAQUE - _WHITE), rim + ragged, edge=2)
        _paint(signal, _FLUID, ventricle)
        _paint(signal, 0.4, np.maximum(self._plexus.distance(p) + 0.6 * vary, ventricle), edge=2)
        return signal

    def _warp(self, p: Points) -> Points:
        """Warp points slightly, so that the brain is not perfectly symmetric."""
        return Points(p.x + self._bend(p), p.y + self._bend(Points(p.y, p.x, p.z)), p.z)

    def _depth(self, p: Points) -> Field:
        """Return each point's depth below the brain's outer envelope, in millimetres."""
        z = np.where(p.z > 0, p.z * (0.62 + 0.38 * p.z / _RADII[2]), 0.7 * p.z)
        x = p.x / (1 + 0.001 * p.y + 1.5e-5 * p.y**2)
        return -self._outer.distance(Points(x, p.y - 0.08 * z, z))

    def _under_pia(self, p: Points, depth: Field) -> Field:
        """Return each point's depth below the brain's folded surface, which is negative in the fluid around
        it.
        """
        z = np.broadcast_to(p.z, p.x.shape)
        sway = self._sway(p)
        side = np.abs(p.x)
        near = (depth > -2) & (depth < _DEEPEST_FOLD + 10)
        # Sample the maze nearer to the surface, so that its sheets run inward as sulci do.
        out = (1 / (1 - 0.009 * depth.clip(0, 40)))[near]
        maze = np.full(p.x.shape, 20, np.float32)
        maze[near] = self._lateral.distance(p.x[near] * out, p.y[near] * out, 0.6 * z[near] * out)
        sulci = np.hypot(maze, np.maximum(depth - 16 - 2 * sway, 0))
        # The hemispheres meet in the corpus callosum, and below it.
        joined = np.maximum(1 - np.hypot(p.y / 39, np.maximum(z - 6, 0) / 27), 0) * 32
        medial = np.full(p.x.shape, 20, np.float32)
        near = (side < 24) & (depth > -2)
        medial[near] = self._medial.distance(
            0.35 * p.x[near] + 40 * np.sign(p.x[near]), p.y[near], 0.5 * z[near]
        )
        medial = np.hypot(medial, np.maximum(side - 8 - sway, 0) + 3 * joined)
        gape = self._gape * (1.15 + 0.2 * sway - 0.035 * depth.clip(0, 25))
        under = _smooth_minimum(depth, np.minimum(sulci, medial) - gape)
        under = _smooth_minimum(under, np.hypot(side, joined) - 1.1)
        under = _smooth_minimum(under, _sylvian(side + sway, p.y, z + sway) - 1.1)
        return np.asarray(np.minimum(under, self._cistern.distance(p) + sway))

    def _coverings(self, depth: Field, vary: Field) -> Field:
        signal = np.zeros(depth.shape, np.float32)
        layers: list[tuple[Field | float, Field | float]] = [
            (10.8 + self._fat, 0.36),  # Skin.
            (9.4 + self._fat, 0.8 + 0.05 * vary),  # Fat.
            (9.6, 0.24),  # Galea.
            (8.4, 0.03),  # The outer table.
            (6.4 + 0.25 * vary, 0.34 + 0.06 * vary),  # Marrow.
            (4 - 0.25 * vary, 0.03),  # The inner table.
            (2.1, 0.16),  # Dura.
            (1.2, _FLUID),
        ]
        for height, value in layers:
            _paint(signal, value, -depth - height)
        return signal


def _sylvian(side: Field, y: Field, z: Field) -> Field:
    """Return each point's distance in a brain phantom to the Sylvian fissure or the cistern over the insula,
    whichever is nearer.
    """
    beyond = np.maximum(np.hypot((y + 6) / 25, (z + 3) / 18) - 1, 0) * 20
    insula = np.hypot(side - 41 + 0.008 * (y + 2) ** 2 + 0.9 * np.sin(0.55 * y + 0.2 * z), beyond)
    stem = np.hypot(0.45 * y - 0.89 * z + 1, np.maximum(41 - side, 0) + np.maximum(np.abs(y) - 28, 0))
    return np.asarray(np.minimum(insula, stem))


def _smooth_minimum(a: Field, b: Field) -> Field:
    """Return the minimum of two signed distance fields, smoothed where they meet so that a brain phantom's
    folds are rounded.
    """
    return np.asarray(np.minimum(a, b) - np.maximum(3 - np.abs(a - b), 0) ** 2 / 12)


def _paint(signal: Field, value: Field | float, distance: Field, edge: float = 1) -> None:
    signal += (value - signal) * np.clip(0.5 - distance / edge, 0, 1)
