"""Submissions whose files are not in a task's folder."""

import pytest

from evaluation.contract import Case, Manifest
from evaluation.intake import open_bundle
from evaluation.viewer.pipeline.layout import files_by_task
from evaluation.viewer.tasks.catalog import CATALOG
from tests.support.files import write, zipped


@pytest.fixture
def sort(tmp_path):
    def sort(names, *, upload="run.zip", tasks=CATALOG, excluded=()):
        cases = {id_: Case(id=id_, details={"answer_file": CATALOG[id_].load().answer_file}) for id_ in tasks}
        manifest = Manifest(
            cases=[case for id_, case in cases.items() if id_ not in excluded],
            excluded=[cases[id_] for id_ in excluded],
        )
        path = write(tmp_path / upload, zipped(dict.fromkeys(names.split(), b'{"task": "T19"}')))
        with open_bundle(path) as files:
            by_task, problems = files_by_task(files, manifest)
        errors = " ".join(problem.message for problem in problems if problem.severity == "error")
        return errors or {task: len(found) for task, found in by_task.items()}

    return sort


@pytest.mark.parametrize("task", [task for task in CATALOG if task not in ("T03", "T04", "T10", "T19")])
@pytest.mark.parametrize("folder", ["", "output/", "my-agent/output/"])
def test_one_tasks_files_are_known_by_their_names(sort, task, folder):
    name = CATALOG[task].load().answer_file or "vr.jpg"
    assert sort(f"{folder}{name} {folder}audit.xml") == {task: 2}


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        ("output/hu.json", {"upload": "T03.zip"}, {"T03": 1}),
        ("output/hu.json task.json", {}, {"T19": 2}),
        ("output/hu.json", {"tasks": ["T03", "T11"]}, {"T03": 1}),
        ("output/hu.json", {"excluded": ["T19"]}, {"T03": 1}),
        ("output/cobb.json", {"excluded": ["T08"]}, {"T08": 1}),
        ("output/export/1.png", {"upload": "t04 final.zip"}, {"T04": 1}),
        ("output/export/1.png", {"tasks": ["T04"]}, {"T04": 1}),
        ("T03/output/hu.json output/cobb.json", {}, {"T03": 1, "T08": 1}),
        ("T08/output/cobb.json old/cobb.json notes.txt", {}, {"T08": 1}),
        ("README.txt", {}, {}),
    ],
)
def test_the_task_is_found_where_only_one_fits(sort, names, options, expected):
    assert sort(names, **options) == expected


@pytest.mark.parametrize(
    ("names", "options", "words"),
    [
        ("output/hu.json", {}, "could be for T03 or T19"),
        ("T03/output/hu.json script/hu.json", {}, "could be for T03 or T19"),
        ("task8/cobb.json task12/pet.json", {}, "could be for T08 or T12"),
        ("output/cobb.json", {"upload": "T03.zip"}, "could be for T03 or T08"),
        ("output/cobb.json", {"upload": "T03.zip", "tasks": ["T03"]}, "which are T03"),
        ("output/export/1.png", {}, "has no folder for any of this phase's tasks"),
        ("T08/output/cobb.json", {"tasks": ["T03"]}, "which are T03"),
    ],
)
def test_otherwise_the_submission_is_invalid_and_the_fix_is_named(sort, names, options, words):
    refusal = sort(names, **options)
    assert words in refusal
    assert "Put each task's files into a folder named for it" in refusal
