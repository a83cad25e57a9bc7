"""Scores as `medalist score` does, and with the reference package."""

import warnings

import numpy as np
import surface_distance

from evaluation import scoring
from evaluation.intake import open_bundle
from evaluation.local import local_context
from evaluation.rubric import make_rubric


def score(submission, truth, *, kind="segmentation", split="all", threads=1, **settings):
    with local_context(kind, threads=threads) as context, open_bundle(truth) as files:
        rubric = make_rubric(kind, files, settings, context)
        return scoring.score(rubric, submission, files, context, splits=[split])[split]


def rubric_of(truth, *, kind="segmentation", **settings):
    with local_context(kind) as context, open_bundle(truth) as files:
        return make_rubric(kind, files, settings, context, inspect=True)


def check(submission, truth, *, kind="segmentation", **settings):
    with local_context(kind) as context:
        return scoring.check(rubric_of(truth, kind=kind, **settings), submission, context)


def reference(truth, prediction, spacing, tolerance):
    """Dice and NSD of two masks by `surface-distance`, which crashes if one is empty."""
    if not (truth.any() and prediction.any()):
        value = 0.0 if truth.any() or prediction.any() else None
        return {"dice": value, "nsd": value}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        distances = surface_distance.compute_surface_distances(truth, prediction, np.array(spacing, float))
    return {
        "dice": surface_distance.compute_dice_coefficient(truth, prediction),
        "nsd": surface_distance.compute_surface_dice_at_tolerance(distances, tolerance),
    }
