"""Score files as `medalist score` does, and compute reference values with `surface-distance`."""

import json
import shutil
import warnings
from contextlib import nullcontext

import numpy as np
import surface_distance

from challenge.cli.client import checking
from evaluation.intake import open_bundle
from evaluation.pipeline import scoring
from evaluation.pipeline.rubric import make_rubric
from evaluation.runtime.local_context import local_context
from workers import verifier_main


def score(submission, truth, *, kind="segmentation", split="all", threads=1, ratings=None, **settings):
    with (
        local_context(kind, threads=threads) as context,
        open_bundle(truth) as files,
        open_bundle(ratings) if ratings else nullcontext() as frozen,
    ):
        rubric = make_rubric(kind, files, settings, context, ratings=frozen)
        result = scoring.score(rubric, submission, files, context, splits=[split])[split]
    if result.problems:
        assert_client_agrees(submission, rubric)
    return result


def rubric_of(truth, *, kind="segmentation", **settings):
    with local_context(kind) as context, open_bundle(truth) as files:
        return make_rubric(kind, files, settings, context, inspect=True)


def check(submission, truth, *, kind="segmentation", **settings):
    with local_context(kind) as context:
        return scoring.check(rubric_of(truth, kind=kind, **settings), submission, context)


def reference(truth, prediction, spacing, tolerance):
    """Compute Dice and NSD of two masks with `surface-distance`. Empty masks would crash it."""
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


def assert_client_agrees(submission, rubric):
    """Assert that `medalist check` finds the same problems in a submission as a worker does."""
    with checking.packed(submission) as file, local_context(rubric.kind) as context:
        if file.is_dir():  # It cannot be packed, so it cannot be sent.
            return
        found = checking.check(json.loads(rubric.brief().model_dump_json()), file)["problems"]
        stored = shutil.copy(file, context.artifacts / "3fa9")
        (document := context.artifacts / "rubric").write_text(rubric.model_dump_json())
        expected = verifier_main.check(context, document, {"path": stored, "name": file.name})
    assert found == [problem.model_dump() for problem in expected]
