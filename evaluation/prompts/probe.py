"""Train linear classifiers (probes) that tell from DINOv2 features whether an image shows a given subject."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from threadpoolctl import threadpool_limits

from evaluation import wording
from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle
from evaluation.prompts import labels
from evaluation.prompts.targets import PromptTarget
from evaluation.synthesis.features.encoders import Encoders
from evaluation.synthesis.features.feature_cache import cached_features
from evaluation.synthesis.real_images import RealImages
from evaluation.synthesis.settings import DINOV2

TABLE = "prompt-gt.csv"
# A probe needs this many images with the target, and as many without, for cross-validation to mean anything.
_MIN_IMAGES_PER_CLASS = 10


@dataclass(frozen=True)
class LinearProbe:
    """A linear classifier that predicts from an image's features whether it shows a given subject, such as a
    polyp.
    """

    balanced_accuracy: float
    weights: list[float]
    intercept: float

    def predict(self, features: NDArray[np.float32]) -> bool:
        return bool(features.astype(np.float64) @ self.weights + self.intercept > 0)


def fit_all(
    truth: Bundle, targets: Sequence[PromptTarget], digests: Mapping[str, str], encoders: Encoders
) -> tuple[dict[str, LinearProbe], list[Problem]]:
    """Train an image classifier (probe) for each target subject that has enough labelled images.

    Return the probes with any warnings. They are cached, so every worker uses exactly the same ones.
    """
    table = truth.find(TABLE)
    if table is None:
        return {}, []
    facts, known = labels.read_labels(truth, table.name), RealImages.of(truth).known
    row_of, warnings = _labelled_rows(
        known, facts, [digests[name.removeprefix(truth.root)] for name in known]
    )
    if not row_of:
        return {}, warnings
    features = cached_features(truth, known, [DINOV2], digests, encoders)[DINOV2][list(row_of.values())]
    probes = {}
    for target in targets:
        has_target = np.array([target.facts <= facts[image] for image in row_of])
        if min(has_target.sum(), (~has_target).sum()) >= _MIN_IMAGES_PER_CLASS:
            key = f"probe:{hashlib.sha256(features.tobytes() + has_target.tobytes()).hexdigest()}"
            cache = encoders.context.cache
            stored = cache.get(key) or cache.put_if_absent(key, _fit(features, has_target))
            probes[target.id] = LinearProbe(*json.loads(stored))
    return probes, warnings


def _labelled_rows(
    known: Sequence[str], labelled: Mapping[str, object], contents: Sequence[str]
) -> tuple[dict[str, int], list[Problem]]:
    """Match the image names in a table of captions to the real image files in `known`.

    Return each name's index in `known`, and a warning about the names that have no file.
    """
    row_of: dict[str, int] = {}
    for row, name in enumerate(known):
        image = labels.stem(name)
        if image not in labelled:
            continue
        first = row_of.setdefault(image, row)
        if contents[first] != contents[row]:
            message = (
                f"{TABLE} has labels for {image}, but two different images have that name: {known[first]} "
                f"and {name}. Rename the one that the labels are not for."
            )
            raise BadTruth(Problem.error("labels", message, file=name))
    absent = sorted(labelled.keys() - row_of.keys())
    message = (
        f"{TABLE} labels images that are missing from the folder known/, so these labels are ignored: "
        f"{wording.listing(absent, 5)}."
    )
    return row_of, [Problem.warning("labels", message)] if absent else []


def _fit(features: NDArray[np.float32], has_target: NDArray[np.bool_]) -> bytes:
    """Fit a logistic regression, and return its cross-validated accuracy, weights and intercept as JSON."""
    model = LogisticRegression(C=0.01, class_weight="balanced", max_iter=1_000)
    folds, inputs = StratifiedKFold(5, shuffle=True, random_state=0), features.astype(np.float64)
    with threadpool_limits(1):
        accuracy = cross_val_score(model, inputs, has_target, cv=folds, scoring="balanced_accuracy").mean()
        model.fit(inputs, has_target)
    return json.dumps([round(accuracy, 6), model.coef_[0].tolist(), model.intercept_[0]]).encode()
