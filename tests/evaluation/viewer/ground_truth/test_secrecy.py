"""Which seeds count as guessable, and that every task's study is traced to its seed."""

import random

import pytest

from evaluation.intake import open_bundle
from evaluation.viewer.generator import exams
from evaluation.viewer.ground_truth import secrecy
from evaluation.viewer.ground_truth.answer_keys import find_answer_keys
from evaluation.viewer.tasks.catalog import CATALOG
from tests.evaluation.viewer.support import generate_task
from tests.support.files import write_folder


def test_short_and_regular_seeds_are_guessable_and_random_ones_are_not():
    regular = [0, 42, -7, 20261231, 2**95 - 1, 2**127, 2**128 - 1, 10**38, int("1234567890" * 4), 10**30 + 42]
    assert all(map(secrecy.is_guessable, regular))
    rng = random.Random(1)
    assert not any(secrecy.is_guessable(rng.getrandbits(128)) for _ in range(5_000))


@pytest.mark.parametrize(
    "task", [task if task == "T08" else pytest.param(task, marks=pytest.mark.long) for task in CATALOG]
)
def test_a_study_of_a_small_seed_is_found_without_the_seeds_file(task, tmp_path):
    image = min(generate_task(task, 0).study.images, key=lambda each: each.name)
    study = {f"{task}/dicom/{image.name}": exams.as_file(image.header, image.load())}
    with open_bundle(
        write_folder(tmp_path, study | {f"{task}/gold.json": b"{}", "notes.txt": b"x"})
    ) as truth:
        assert [problem.case for problem in secrecy.guessable_tasks(truth, find_answer_keys(truth))] == [task]


def test_an_organizers_own_study_has_no_seed_whatever_the_seeds_file_says(tmp_path):
    [image] = generate_task("T08", 0).study.images
    data = exams.as_file(image.header, image.load()).replace(b"Medalist", b"Hospital")
    files = {"T08/dicom/a.dcm": data, "T08/gold.json": b"{}", "seed.txt": b"0"}
    with open_bundle(write_folder(tmp_path, files)) as truth:
        assert list(secrecy.guessable_tasks(truth, find_answer_keys(truth))) == []
