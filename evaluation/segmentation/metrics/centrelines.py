"""Compute centreline Dice (clDice), which measures how well tubes such as vessels stay connected."""

import numpy as np
from numpy.typing import NDArray
from skimage.morphology import skeletonize

from evaluation.segmentation.metrics.masks import MaskPair, as_array


def centreline_dice(masks: MaskPair) -> float:
    """Return the harmonic mean of the shares of each mask's skeleton that lie inside the other mask.

    It is 0 if either skeleton is empty.
    """
    truth, prediction = as_array(masks.truth, masks.grid), as_array(masks.prediction, masks.grid)
    precision, sensitivity = _share_inside(prediction, truth), _share_inside(truth, prediction)
    return 2 * precision * sensitivity / (precision + sensitivity) if precision + sensitivity else 0.0


def has_centreline(masks: MaskPair) -> bool:
    """Return whether the ground truth has a skeleton. Thinning can erase a tube that is two voxels thick."""
    return bool(skeletonize(as_array(masks.truth, masks.grid)).any())


def _share_inside(mask: NDArray[np.bool_], other: NDArray[np.bool_]) -> float:
    skeleton = skeletonize(mask)
    return float(other[skeleton].mean()) if skeleton.any() else 0.0
