"""What a team sees below the feedback level `full` is the same whatever the ground truth is."""

from types import SimpleNamespace

import pytest

from evaluation.contract import Case
from evaluation.intake import open_bundle
from evaluation.runtime.local_context import local_context
from evaluation.viewer.generator import generate
from evaluation.viewer.pipeline import score
from evaluation.viewer.pipeline.check import read_folders
from evaluation.viewer.settings import ViewerSettings
from evaluation.viewer.tasks.catalog import CATALOG
from tests.evaluation.viewer.readers.horos_archives import rois_series
from tests.evaluation.viewer.support import generate_task
from tests.support.files import write_folder


def scored(task, files, ground_truth, folder):
    """Return the task's case, and all that a team sees of it with the feedback `cases`."""
    case, settings = Case(id=task, details={"files": [], "answer_file": None}), ViewerSettings()
    key = SimpleNamespace(listing=CATALOG[task], open=lambda: (generate_task(task).study, ground_truth))
    write_folder(folder, {f"{task}/output/{name}": data for name, data in files.items()})
    with open_bundle(folder) as bundle, local_context("viewer") as context:
        read, _ = read_folders(bundle, SimpleNamespace(cases=[case], excluded=[]), settings)
        scores = score.score_task(
            case, key, bundle, read[task], settings=settings, ratings={}, context=context
        )
        pictures = [(context.artifacts / a.name).read_bytes() for a in scores.artifacts if not a.revealing]
    [result] = scores.cases
    metrics = {name: value for name, value in result.metrics.items() if name not in ("score", "solved")}
    return result, (metrics, result.parts, result.details, scores.problems, pictures)


# T04's and T11's ground truth is what the instruction and the headers say, and T13's is the whole skeleton.
@pytest.mark.parametrize(
    "task",
    [
        task if task == "T08" else pytest.param(task, marks=pytest.mark.long)
        for task in CATALOG
        if task not in ("T04", "T11", "T13")
    ],
)
def test_a_right_and_a_wrong_submission_look_alike(task, tmp_path):
    solution, right = generate.solution(CATALOG[task], generate_task(task)), generate_task(task).ground_truth
    wrong = generate.make(task, 1).ground_truth.model_copy(update=right.series_names())
    (passed, seen), (failed, seen_if_wrong) = (scored(task, solution, g, tmp_path) for g in (right, wrong))
    assert passed.metrics["score"] == 1 > failed.metrics["score"]
    assert seen == seen_if_wrong


@pytest.mark.long
def test_the_direction_that_earns_more_is_not_shown(tmp_path):
    solution = generate_task("T09")
    stack = solution.study.series(solution.ground_truth.series)
    files = {"cyst.json": solution.answer, "a.rois_series": rois_series(stack[::-1], solution.drawn)}
    golds = solution.ground_truth, generate.make("T09", 1).ground_truth
    (passed, seen), (_, seen_if_wrong) = (
        scored("T09", files, ground_truth, tmp_path) for ground_truth in golds
    )
    assert (passed.metrics["score"], seen) == (1, seen_if_wrong)
    assert "was read from the last slice" in passed.revealing["notes"][0]
    assert "shown here count from the first slice" in passed.details["notes"][0]
