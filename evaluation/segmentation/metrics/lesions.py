"""Compute the metrics that treat each connected component of a mask as one lesion."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from evaluation.common.caching import unlocked_cached_property
from evaluation.segmentation.metrics import morphology
from evaluation.segmentation.metrics.components import Components, Overlaps, draw_runs
from evaluation.segmentation.metrics.masks import MaskPair
from evaluation.segmentation.volumes.blocks import Table

_MATCHING_IOU = 0.5


class Detections(NamedTuple):
    """How many lesions were found, how many components were predicted falsely, and how many were missed."""

    true_positives: int
    false_positives: int
    false_negatives: int

    @property
    def f1(self) -> float:
        """Return the F1 score. There must be a lesion or a predicted component."""
        return 2 * self.true_positives / (self.true_positives + sum(self))


class ComponentComparison:
    """Compares the components of a predicted mask with those of the ground truth. Either may be empty."""

    def __init__(self, masks: MaskPair, connectivity: int) -> None:
        self._truth = Components.of(masks.truth, connectivity)
        self._prediction = Components.of(masks.prediction, connectivity)

    @property
    def count_difference(self) -> int:
        """Return the absolute difference between the two numbers of components."""
        return abs(len(self._truth) - len(self._prediction))

    @property
    def false_positive_voxels(self) -> int:
        """Count the voxels of the predicted components that share no voxel with the ground truth."""
        return int(np.delete(self._prediction.sizes, self._overlaps.second).sum())

    @property
    def false_negative_voxels(self) -> int:
        """Count the voxels of the ground truth's components that share no voxel with the prediction."""
        return int(np.delete(self._truth.sizes, self._overlaps.first).sum())

    @property
    def detections(self) -> Detections:
        """Count lesions as ISLES does: one shared voxel finds a lesion, and one component may find many."""
        found, touching = len(np.unique(self._overlaps.first)), len(np.unique(self._overlaps.second))
        return Detections(found, len(self._prediction) - touching, len(self._truth) - found)

    @property
    def panoptic_quality(self) -> float:
        """Match components one to one where their IoU is at least 0.5, and return the panoptic quality.

        It is the sum of the matches' IoU, over the mean of the two numbers of components. One of those must
        not be zero.
        """
        first, second, shared = self._overlaps
        ious = shared / (self._truth.sizes[first] + self._prediction.sizes[second] - shared)
        candidates = np.flatnonzero(ious >= _MATCHING_IOU)
        matched_truth, matched_prediction, matches = set(), set(), []
        for pair in candidates[np.argsort(-ious[candidates], kind="stable")].tolist():
            if first[pair] not in matched_truth and second[pair] not in matched_prediction:
                matched_truth.add(first[pair])
                matched_prediction.add(second[pair])
                matches.append(ious[pair])
        return 2 * math.fsum(matches) / (len(self._truth) + len(self._prediction))

    @unlocked_cached_property
    def _overlaps(self) -> Overlaps:
        return self._truth.overlaps(self._prediction)


class _Lesion(NamedTuple):
    """One lesion of the ground truth, as the numbers of its components and of those that predict it."""

    truth: Table
    prediction: Table


class LesionWiseComparison:
    """Compares two masks lesion by lesion, as BraTS 2023 does. Either mask may be empty.

    The ground truth's components that touch after `dilations` dilations are one lesion. Its prediction is
    every predicted component that reaches into its dilated shape, and a component that reaches no lesion is a
    false positive. A lesion of at most `negligible_mm3` is left out, and so are the components that reach
    only it.
    """

    def __init__(self, masks: MaskPair, connectivity: int, dilations: int, negligible_mm3: float) -> None:
        self._grid = masks.grid
        truth, prediction = (morphology.padded(mask, dilations) for mask in (masks.truth, masks.prediction))
        surroundings = Components.of(
            morphology.dilated(truth, dilations, is_2d=self._grid.is_2d), connectivity
        )
        self._truth = Components.of(truth, connectivity)
        self._prediction = Components.of(prediction, connectivity)
        members, reaching = surroundings.overlaps(self._truth), surroundings.overlaps(self._prediction)

        x, y, z = self._grid.spacing_mm
        volumes = np.bincount(members.first, members.voxels, len(surroundings)) * x * y * z
        self._lesions = [
            _Lesion(_partners(members, lesion), _partners(reaching, lesion))
            for lesion in np.flatnonzero(volumes > negligible_mm3).tolist()
        ]
        found = sum(1 for lesion in self._lesions if len(lesion.prediction))
        false_positives = len(self._prediction) - len(np.unique(reaching.second))
        self.detections = Detections(found, false_positives, len(self._lesions) - found)

    def dice(self) -> float:
        """Return the mean Dice of the lesions, with 0 for each false positive. With neither, it is 1."""
        count = sum(self.detections)
        return math.fsum(masks.counts.dice for masks in self._found()) / count if count else 1.0

    def hd95(self, measure: Callable[[MaskPair], float], penalty_mm: float) -> float:
        """Return the mean HD95 of the lesions, with the penalty for each miss and each false positive.

        With no lesion and no false positive, it is 0. `measure` computes the HD95 of one lesion.
        """
        count = sum(self.detections)
        penalties = penalty_mm * (count - self.detections.true_positives)
        return math.fsum([penalties, *map(measure, self._found())]) / count if count else 0.0

    def _found(self) -> Iterator[MaskPair]:
        """Yield the masks of each lesion that has a prediction, one at a time to save memory."""
        for truth, prediction in self._lesions:
            if len(prediction):
                drawn = draw_runs(self._truth.runs_of(truth), self._prediction.runs_of(prediction))
                yield MaskPair.of(*drawn, self._grid)


def _partners(overlaps: Overlaps, component: int) -> Table:
    """Return the components of the second mask that overlap one component of the first."""
    first, end = np.searchsorted(overlaps.first, [component, component + 1]).tolist()
    return overlaps.second[first:end]
