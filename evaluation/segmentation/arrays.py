"""Score one pair of arrays without files, for example in a training loop."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from evaluation.contract import BadTruth, CaseResult
from evaluation.intake import IntakeError
from evaluation.segmentation.regions import choose_targets
from evaluation.segmentation.settings import SegmentationSettings


def score_arrays(
    truth: ArrayLike, prediction: ArrayLike, spacing_mm: Sequence[float], **settings: object
) -> CaseResult:
    """Score a predicted 2D or 3D label array against its ground truth, as `medalist score` scores a case.

    `spacing_mm` is the size of a voxel along each axis of the arrays. `settings` are those of a segmentation
    task, such as `metrics` or `preset`; without `labels`, the labels are those in either array. The result
    has `metrics` for the case and `parts` for each region. Arrays or settings that cannot be used raise
    ValueError.
    """
    # These load Numba, which the site's web process never needs.
    from evaluation.common.grids import Grid
    from evaluation.segmentation.case_scores import CaseScorer
    from evaluation.segmentation.volumes.labelmap import Workspace, label_map_of_array, labels_of_array

    parsed = SegmentationSettings.model_validate(settings)
    if parsed.metrics == ["pooled_dice"]:
        raise ValueError(
            "Pooled Dice is computed over many cases. For one pair of arrays, use the metric dice."
        )
    truth, prediction = np.asarray(truth), np.asarray(prediction)
    if truth.shape != prediction.shape or truth.ndim not in (2, 3):
        raise ValueError(
            f"The arrays have the shapes {truth.shape} and {prediction.shape}. Give two 2D or 3D arrays of "
            "the same shape, with one label per voxel and no axis for the batch or the channels."
        )
    steps = np.asarray(spacing_mm, np.float64).ravel().tolist()
    if len(steps) != truth.ndim or not all(0 < step < math.inf for step in steps):
        raise ValueError(
            f"The spacing is {steps}. Give a positive voxel size for each of the {truth.ndim} axes."
        )
    nx, ny, nz = (*truth.shape, 1)[:3]
    sx, sy, sz = (*steps, 1.0)[:3]
    grid = Grid((nx, ny, nz), (sx, sy, sz), affine=None, is_2d=truth.ndim == 2)

    workspace = Workspace()
    try:
        targets = choose_targets(
            parsed,
            find_labels=lambda: (
                labels_of_array(truth, workspace, "ground truth")
                | labels_of_array(prediction, workspace, "prediction")
            ),
        )
        labels = list(targets.labels)
        truth_labels = labels if targets.ignore_label is None else [*labels, targets.ignore_label]
        truth_map = label_map_of_array(truth, truth_labels, workspace, "ground truth")
        prediction_map = label_map_of_array(prediction, labels, workspace, "prediction")
    except (BadTruth, IntakeError) as error:
        raise ValueError(str(error)) from None
    scores = CaseScorer(targets, parsed, workspace).score(truth_map, prediction_map, grid)
    revealing = {"lesions": scores.lesions} if scores.lesions else {}
    return CaseResult(id="", metrics=scores.metrics, parts=scores.parts, revealing=revealing)
