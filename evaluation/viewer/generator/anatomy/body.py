"""Build a random body phantom from the skull to the thighs, and compute its cross-section on any plane."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evaluation.viewer.generator.anatomy import organs, skeleton
from evaluation.viewer.generator.anatomy.solids import Boxes, Field, Patch, Points, Solid, ripple, slab
from evaluation.viewer.generator.anatomy.tissues import Appearance, Structure


@dataclass(frozen=True)
class Plane:
    """The position, orientation and pixel grid of a square slice, in the patient's LPS millimetres."""

    centre: tuple[float, float, float]
    side: int
    spacing: float
    thickness: float
    right: tuple[float, float, float] = (1, 0, 0)
    down: tuple[float, float, float] = (0, 1, 0)

    @property
    def corner(self) -> NDArray[np.float64]:
        """Return the position of the centre of this slice's top-left pixel, in the
        patient's LPS millimetres.
        """
        return np.asarray(self.centre - np.add(self.right, self.down) * self.spacing * (self.side - 1) / 2)

    def points(self, depth: float = 0) -> Points:
        """Return the position of every pixel, on a plane that is `depth` mm off the slice's middle."""
        steps = np.arange(self.side, dtype=np.float32) * self.spacing
        corner = (self.corner + depth * np.cross(self.right, self.down)).tolist()
        x, y, z = (
            start + right * steps + down * steps[:, None]
            for start, right, down in zip(corner, self.right, self.down, strict=True)
        )
        return Points(x, y, z if self.right[2] or self.down[2] else z[:1, :1])


@dataclass(frozen=True)
class Pose:
    """The scale, shift, roll and warp that turn the generic body phantom into one synthetic patient.

    Axial planes stay axial. The generic phantom, which all patients start from, is called the standard body.
    """

    scale: tuple[float, float, float]
    shift: tuple[float, float, float]
    roll: float  # In radians.
    warps: tuple[Callable[[Points], Field], Callable[[Points], Field]]

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Pose":
        size = rng.uniform(0.85, 1.0)
        return cls(
            (size, size * rng.uniform(0.94, 1.1), rng.uniform(0.88, 1.06)),
            (rng.uniform(-16, 16), rng.uniform(-28, 22), rng.uniform(-700, -200)),
            rng.uniform(-0.07, 0.07),
            (ripple(rng, 190, 2.2, 4), ripple(rng, 190, 2.2, 4)),
        )

    def standard(self, points: Points) -> Points:
        """Convert points from one synthetic patient's coordinates to those of the generic body phantom that
        it was deformed from.
        """
        x, y, z = (values - shift for values, shift in zip(points, self.shift, strict=True))
        cos, sin = math.cos(self.roll), math.sin(self.roll)
        wide, deep, tall = self.scale
        upright = Points((x * cos + y * sin) / wide, (y * cos - x * sin) / deep, z / tall)
        return Points(upright.x + self.warps[0](upright), upright.y + self.warps[1](upright), upright.z)

    def level(self, standard_z: float) -> float:
        """Convert a height (z) in the generic body phantom to millimetres in one scaled and shifted synthetic
        patient.
        """
        return standard_z * self.scale[2] + self.shift[2]


@dataclass(frozen=True)
class Body:
    """A synthetic patient's body: its anatomical structures, and the transform (`pose`) that sizes and
    positions them.

    To add a lesion, use `dataclasses.replace` to extend `structures` or `fixed`.
    """

    pose: Pose
    levels: organs.Levels
    structures: Sequence[Structure]  # In the standard body, so they follow the pose.
    # In the patient's millimetres, so their sizes are exact. They are painted last.
    fixed: Sequence[Structure]
    grain: Callable[[Points], Field]

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Body":
        pose = Pose.draw(rng)
        levels = organs.Levels.draw(rng)
        fat = rng.uniform(8, 24)
        structures = [
            *skeleton.wall(rng, fat),
            *skeleton.head(rng),
            *organs.chest(rng, levels),
            *organs.gut(rng),
            *organs.kidney(rng, -1, levels.hila[0]),
            *organs.kidney(rng, 1, levels.hila[1]),
            *skeleton.bones(rng, levels.hips),
            *organs.great_vessels(levels),
            organs.airways(levels),
            *organs.liver_and_spleen(rng, levels),  # Nothing covers them, so their solids are their masks.
        ]
        couch = _couch(pose.shift[1] + (121 + fat) * pose.scale[1])
        return cls(pose, levels, structures, [couch], ripple(rng, 11, waves=12))

    def solid(self, name: str) -> Solid:
        return next(each.solid for each in self.structures if each.name == name)

    def masks(self, planes: Sequence[Plane], *solids: Solid) -> NDArray[np.bool_]:
        """Return boolean masks of 3D shapes on image planes, indexed by shape, plane, row and column.

        The shapes are given in the body phantom's generic coordinates, before its scale, shift and warp.
        """
        masks = np.zeros((len(solids), len(planes), planes[0].side, planes[0].side), bool)
        boxes = Boxes(solids)
        for number, plane in enumerate(planes):
            points = self.pose.standard(plane.points())
            for index, patch in boxes.patches(points):
                masks[index, number][patch] = solids[index].distance(points.cut(patch)) < 0
        return masks

    def section(self, plane: Plane, looks: Mapping[str, Appearance]) -> Field:
        """Return this body phantom's noise-free image on a plane, averaging thin slices to imitate partial
        volume.
        """
        count = min(2, math.ceil(plane.thickness / plane.spacing / 2.5))
        depths = ((np.arange(count) + 0.5) / count - 0.5) * plane.thickness
        edge = max(plane.spacing, 0.7 * plane.thickness / count)
        return np.asarray(
            sum(self._thin_section(plane.points(depth), looks, edge) for depth in depths) / count
        )

    def _thin_section(self, points: Points, looks: Mapping[str, Appearance], edge: float) -> Field:
        standard = self.pose.standard(points)
        coats = [*_coats(self.structures, standard, edge), *_coats(self.fixed, points, edge)]
        # The texture is costly, so it is computed only around the tissues that have one.
        textured = np.zeros(points.x.shape, bool)
        for coat in coats:
            if looks[coat.tissue].mottle:
                textured[coat.patch] = True
        grain = np.zeros_like(standard.x)
        if around := _enclosing_patch(textured):
            grain[around] = self.grain(standard.cut(around))
        canvas = np.full(points.x.shape, looks["air"].value, np.float32)
        for tissue, patch, share in coats:
            value, mottle = looks[tissue]
            canvas[patch] += share * (value + mottle * grain[patch] - canvas[patch])
        return canvas


class _Coat(NamedTuple):
    """One layer of a structure on a plane: the share of each pixel in `patch` that its tissue fills."""

    tissue: str
    patch: Patch
    share: Field


def _coats(structures: Sequence[Structure], points: Points, edge: float) -> Iterator[_Coat]:
    """Yield the layers that a plane cuts, in the order of painting. Their edges are `edge` mm wide."""
    for index, (rows, columns) in Boxes([each.solid for each in structures]).patches(points):
        inside = structures[index].solid.distance(points.cut((rows, columns))) / -edge
        inside = np.broadcast_to(inside, points.x[rows, columns].shape)
        for depth, tissue in structures[index].layers.items():
            share = inside + (0.5 - depth / edge)
            if filled := _enclosing_patch(share > 0):
                patch = _shifted(filled[0], rows.start), _shifted(filled[1], columns.start)
                yield _Coat(tissue, patch, share[filled].clip(0, 1))


def _enclosing_patch(marked: NDArray[np.bool_]) -> Patch | None:
    """Return the smallest rectangle that holds all marked pixels, or None if there are none."""
    rows = np.flatnonzero(marked.any(axis=1))
    if not rows.size:
        return None
    columns = np.flatnonzero(marked.any(axis=0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def _shifted(span: slice, by: int) -> slice:
    return slice(span.start + by, span.stop + by)


def _couch(top: float) -> Structure:
    shell = Solid(lambda p: np.abs(p.y - top - 14 + p.x**2 / 1300) - 14) & slab(1, top - 30, top + 28)
    return Structure("couch", shell & slab(0, -190, 190), {0: "couch", 2.5: "foam"})
