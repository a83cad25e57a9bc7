"""A linear probe for each target, on the DINOv2 features of the labelled images."""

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
from evaluation.prompts.targets import Target
from evaluation.synthesis.features.encoders import Encoders
from evaluation.synthesis.features.feature_cache import kept_features
from evaluation.synthesis.real_images import RealImages
from evaluation.synthesis.settings import DINOV2

TABLE = "prompt-gt.csv"
_FEWEST = 10  # Images with the target, and without. On fewer, cross-validation tells nothing.


@dataclass(frozen=True)
class Probe:
    balanced_accuracy: float
    weights: list[float]
    intercept: float

    def sees(self, features: NDArray[np.float32]) -> bool:
        return bool(features.astype(np.float64) @ self.weights + self.intercept > 0)


def fit_all(
    truth: Bundle, targets: Sequence[Target], digests: Mapping[str, str], encoders: Encoders
) -> tuple[dict[str, Probe], list[Problem]]:
    """By target, for those with enough images. The cache gives every worker the same ones."""
    if (table := truth.find(TABLE)) is None:
        return {}, []
    facts, known = labels.read_labels(truth, table.name), RealImages.of(truth).known
    row_of, warnings = _rows(known, facts, [digests[name.removeprefix(truth.root)] for name in known])
    if not row_of:
        return {}, warnings
    features = kept_features(truth, known, [DINOV2], digests, encoders)[DINOV2][list(row_of.values())]
    probes = {}
    for target in targets:
        shown = np.array([target.facts <= facts[image] for image in row_of])
        if min(shown.sum(), (~shown).sum()) >= _FEWEST:
            key = f"probe:{hashlib.sha256(features.tobytes() + shown.tobytes()).hexdigest()}"
            cache = encoders.context.cache
            probes[target.id] = Probe(
                *json.loads(cache.get(key) or cache.put_if_absent(key, _fit(features, shown)))
            )
    return probes, warnings


def _rows(
    known: Sequence[str], labelled: Mapping[str, object], contents: Sequence[str]
) -> tuple[dict[str, int], list[Problem]]:
    row_of: dict[str, int] = {}
    for row, name in enumerate(known):
        image = labels.stem(name)
        if image in labelled and contents[first := row_of.setdefault(image, row)] != contents[row]:
            message = f"{TABLE} names {image}, which is both {known[first]} and {name}. Rename the other."
            raise BadTruth(Problem.error("labels", message, file=name))
    absent = sorted(labelled.keys() - row_of.keys())
    message = f"{TABLE} labels images that are not in known/: {wording.listing(absent, 5)}."
    return row_of, [Problem.warning("labels", message)] if absent else []


def _fit(features: NDArray[np.float32], shown: NDArray[np.bool_]) -> bytes:
    model = LogisticRegression(C=0.01, class_weight="balanced", max_iter=1_000)
    folds, inputs = StratifiedKFold(5, shuffle=True, random_state=0), features.astype(np.float64)
    with threadpool_limits(1):
        accuracy = cross_val_score(model, inputs, shown, cv=folds, scoring="balanced_accuracy").mean()
        model.fit(inputs, shown)
    return json.dumps([round(accuracy, 6), model.coef_[0].tolist(), model.intercept_[0]]).encode()
