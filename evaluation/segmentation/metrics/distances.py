"""Compute the 95th percentile of the Hausdorff distance (HD95) and the mean distance between two surfaces.

All distances are in millimetres, and neither mask may be empty. Distances arrive in batches, of which only
the farthest 5% are kept, so that a noisy prediction needs little memory.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from evaluation.segmentation.metrics import corners, morphology
from evaluation.segmentation.metrics.masks import MaskPair, as_array
from evaluation.segmentation.metrics.nearest import Floats, Spacing, distances_to
from evaluation.segmentation.metrics.surfaces import Surface
from evaluation.segmentation.volumes.blocks import Words

_PERCENT = 95
_ROUNDING = 1e-12  # Shares of an area that differ by less than this may be equal.
_MAX_VOXELS_FOR_REFERENCE = 1 << 22
_HISTOGRAM_BINS = 1_024


class SurfaceDistances(NamedTuple):
    """HD95 and the average symmetric surface distance, both weighted by area."""

    hd95: float
    assd: float


class _OneDirection(NamedTuple):
    """A summary of the distances from one surface to the other."""

    percentile: float
    is_on_the_edge: bool  # Whether exactly 95% of the area is within that distance, and not more.
    weighted_sum: float
    area: float


def by_area(masks: MaskPair, truth: Surface, prediction: Surface) -> SurfaceDistances:
    """Compute HD95 and the average symmetric surface distance (ASSD) as `surface-distance` does.

    In each direction, HD95 takes the shortest distance within which 95% of the area lies; the larger of the
    two counts. ASSD is one mean over the area of both surfaces.
    """
    one, other = _one_direction(truth, prediction), _one_direction(prediction, truth)
    hd95 = max(one.percentile, other.percentile)
    if (one.is_on_the_edge or other.is_on_the_edge) and masks.truth.size * 64 <= _MAX_VOXELS_FOR_REFERENCE:
        # Rounding decides whether the reference takes this distance or the next, as with 19 of 20 equal dots.
        hd95 = _reference_hd95(masks)
    return SurfaceDistances(hd95, (one.weighted_sum + other.weighted_sum) / (one.area + other.area))


def hd95_by_edge_voxels(masks: MaskPair) -> float:
    """Compute HD95 as TopCoW does: between the centres of edge voxels, by their 26 neighbours.

    Each direction gives an interpolated percentile, and the larger counts.
    """
    truth, prediction = _edge_voxels(masks, across_corners=True)
    spacing = masks.grid.spacing_mm
    return max(
        _percentile(_nonzero_distances(points, target, spacing), _count(points))
        for points, target in ((truth, prediction), (prediction, truth))
    )


def hd95_by_pooled_edge_voxels(masks: MaskPair) -> float:
    """Compute HD95 as MedPy does: between the centres of edge voxels, by their 6 neighbours.

    One interpolated percentile is taken over both directions together.
    """
    truth, prediction = _edge_voxels(masks, across_corners=False)
    spacing = masks.grid.spacing_mm
    both = chain(
        _nonzero_distances(truth, prediction, spacing), _nonzero_distances(prediction, truth, spacing)
    )
    return _percentile(both, _count(truth) + _count(prediction))


def _one_direction(source: Surface, target: Surface) -> _OneDirection:
    area = float(source.tally(target, 0.0).sum(axis=0) @ source.areas_by_code)
    allowed = area * (100 - _PERCENT) / 100  # The area that may lie beyond the percentile.
    percentile = weighted_sum = 0.0
    tail = tail_areas = np.empty(0)
    apart = source.corners & ~target.corners  # The other corners have the distance 0.
    for first_row, end_row, distances in distances_to(target.corners, apart, source.grid.spacing_mm):
        areas = np.empty_like(distances)
        corners.list_areas(source.mask, apart, first_row, end_row, source.areas_by_code, areas)
        weighted_sum += float((distances * areas).sum())
        farther = distances > percentile
        tail = np.concatenate([tail, distances[farther]])
        tail_areas = np.concatenate([tail_areas, areas[farther]])
        percentile = max(percentile, _cutoff(tail, tail_areas, allowed + _ROUNDING * area))
        beyond = tail > percentile
        tail, tail_areas = tail[beyond], tail_areas[beyond]
    is_on_the_edge = bool(tail_areas.sum() > allowed - _ROUNDING * area)
    return _OneDirection(percentile, is_on_the_edge, weighted_sum, area)


def _cutoff(distances: Floats, areas: Floats, allowed: float) -> float:
    """Return the shortest of `distances` beyond which at most the area `allowed` lies, or 0 if all is
    allowed.
    """
    if areas.sum() <= allowed:
        return 0.0
    # A histogram tells roughly where the answer is, so that only one bin has to be sorted.
    bins = ((distances.max() - distances) * (_HISTOGRAM_BINS / distances.max())).astype(np.intp)
    reached = np.concatenate([[0], np.bincount(bins, areas).cumsum()])
    crossing = min(int(np.searchsorted(reached, allowed, "right")) - 1, int(bins.max()))
    inside = np.flatnonzero(bins == crossing)
    inside = inside[np.argsort(-distances[inside])]
    position = int(np.searchsorted(reached[crossing] + areas[inside].cumsum(), allowed, "right"))
    return float(distances[inside[min(position, len(inside) - 1)]])


def _reference_hd95(masks: MaskPair) -> float:
    import surface_distance  # It is seldom needed, and slow to import.

    truth, prediction = as_array(masks.truth, masks.grid), as_array(masks.prediction, masks.grid)
    spacing = masks.grid.spacing_mm[: truth.ndim]
    distances = surface_distance.compute_surface_distances(truth, prediction, spacing)
    return float(surface_distance.compute_robust_hausdorff(distances, _PERCENT))


def _edge_voxels(masks: MaskPair, *, across_corners: bool) -> list[Words]:
    return [
        morphology.edge_voxels(mask, across_corners=across_corners, is_2d=masks.grid.is_2d)
        for mask in (masks.truth, masks.prediction)
    ]


def _nonzero_distances(points: Words, target: Words, spacing: Spacing) -> Iterator[Floats]:
    return (batch.distances for batch in distances_to(target, points & ~target, spacing))


def _count(points: Words) -> int:
    return int(np.bitwise_count(points).sum())


def _percentile(batches: Iterable[Floats], count: int) -> float:
    """Interpolate the 95th percentile of `count` distances as NumPy does. Those not in `batches` are 0."""
    position = (count - 1) * _PERCENT / 100
    needed = count - math.floor(position)
    largest = np.zeros(needed)
    for batch in batches:
        largest = np.partition(np.concatenate([largest, batch]), -needed)[-needed:]
    lower, upper = np.sort(largest)[[0, min(1, needed - 1)]].tolist()
    return float(lower + (upper - lower) * (position % 1))
