"""Pick the few images that each submitted image might copy, so that only those are compared closely."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evaluation.synthesis.features.signatures import normalize_rows

Floats = NDArray[np.float32]

COLOUR_WEIGHT = 1.5
CANDIDATES_BY_FEATURES_AND_COLOUR = 5
CANDIDATES_BY_FEATURES = 1  # This finds a copy that was tinted or turned grey.
ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Descriptors:
    """The DINOv2 features and the colour signatures of a set of images, with a row for each image."""

    features: Floats
    signatures: Floats


def pick_candidates(submission: Descriptors, pool: Descriptors | None) -> list[list[int]]:
    """List, for each submitted image, the indexes of at most six images in `pool` that it resembles most.

    If `pool` is None, each image is compared with the images before it in the same submission.
    """
    searched = submission if pool is None else pool
    if not len(submission.features) or not len(searched.features):
        return [[] for _ in submission.features]
    centre, whitening = _whitening(searched.features)
    known = normalize_rows((searched.features - centre) @ whitening)
    shortlists = []
    for start in range(0, len(submission.features), ROWS_AT_ONCE):
        block = slice(start, start + ROWS_AT_ONCE)
        by_features = normalize_rows((submission.features[block] - centre) @ whitening) @ known.T
        by_both = by_features + COLOUR_WEIGHT * (submission.signatures[block] @ searched.signatures.T)
        for row in range(len(by_both)):
            end = start + row if pool is None else None
            rows = _highest(by_both[row, :end], CANDIDATES_BY_FEATURES_AND_COLOUR) + _highest(
                by_features[row, :end], CANDIDATES_BY_FEATURES
            )
            shortlists.append(list(dict.fromkeys(rows)))
    return shortlists


def _whitening(features: Floats) -> tuple[Floats, Floats]:
    """Compute a mean and a whitening matrix that tone down the image features that vary most, such as
    sharpness.
    """
    centre = features.mean(axis=0)
    centred = (features - centre).astype(np.float64)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    # Adding the mean keeps the directions that a small pool lacks from being blown up.
    return centre, (axes / np.sqrt(variances + variances.mean() + 1e-9)).astype(np.float32)


def _highest(scores: Floats, count: int) -> list[int]:
    """Return the indexes of the `count` highest scores, best first. The lower index wins a tie."""
    if not len(scores):
        return []
    contenders = np.flatnonzero(scores >= np.sort(scores)[-count:][0])
    return [int(row) for row in contenders[np.argsort(-scores[contenders], kind="stable")[:count]]]
