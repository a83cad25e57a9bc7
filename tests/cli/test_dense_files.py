"""A small file of millions of values is refused before it is parsed, and so within a small memory cap."""

import json

import pytest

from evaluation.intake import IntakeError, json_files
from tests.cli.test_score import COMMAND
from tests.support.files import write
from tests.support.memory import run_watched

MILLION = 10**6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "make", "words"),
    [
        (
            "a.json",
            lambda: "[" + "[]," * 10 * MILLION + "[]]",
            "a list or object with more than 1,000,000 items",
        ),
        *(
            pytest.param(*row, marks=pytest.mark.long)
            for row in [
                ("a.json", lambda: '// "\n[' + "1," * 15 * MILLION + "1]", "more than 1,000,000 items"),
                (
                    "a.jsonl",
                    lambda: f"[{'{},' * 99}{{}}]\n" * 100_000,
                    "more than 1,200,000 lists and objects",
                ),
                ("a.jsonl", lambda: f"[{'1e9,' * 99}1]\n" * 75_000, "more than 4,000,000 values"),
                ("a.csv", lambda: "ab," * 10 * MILLION, "line 1 has more than 1,000,000 separators"),
            ]
        ),
    ],
)
def test_a_dense_file_is_refused_under_a_memory_cap(tmp_path, name, make, words):
    truth = write(tmp_path / "truth.csv", b"id,answer\nq1,liver\n")
    submission = write(tmp_path / name, make().encode())
    done = run_watched([*COMMAND, "vqa", submission, "--truth", truth], cap=500 * MILLION)
    assert (done.returncode, words in " ".join(done.stdout.split())) == (3, True)


def test_marks_inside_strings_and_comments_are_not_counted(monkeypatch):
    monkeypatch.setattr(json_files, "MAX_ITEMS", 3)
    rows = [{"a": 'x, [y], {z}, "q,", \\', "b": "http://a,b,c,d # ,,,"}, "[[[[", "/* ,,,, */"]
    text = f"/* ,,,, */ # [,,,,\n{json.dumps(rows)} // ,,,,"
    assert json_files.json_values(text, "a.json") == [(2, rows)]
    with pytest.raises(IntakeError, match="more than 3 items"):
        json_files.json_values(json.dumps([*rows, 4]), "a.json")
