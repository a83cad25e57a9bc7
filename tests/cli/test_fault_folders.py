"""Small files that are easy to misread give the result that their `expected.txt` calls right."""

import json
import re
import shlex

import pytest
from typer.testing import CliRunner

from challenge.cli import app
from tests.support.data import real_data

FOLDERS = """
    json-after-comment json-in-fence rank-leading-zeros rank-no-break-space
    reports-chinese-rouge reports-gbk-json reports-think seg-folder-per-case seg-monai-postfix
    vqa-bullet-before-letter vqa-empty-final-heading vqa-end-token-gemma vqa-end-token-others vqa-gbk-csv
    vqa-key-beside-pred vqa-key-beside-response vqa-letter-ends-sentence vqa-letter-in-sentence
    vqa-llava-jsonl vqa-open-tags vqa-open-think vqa-option-text-in-sentence vqa-option-text-with-clause
    vqa-pandas-to-json vqa-runs-on-after-letter vqa-runs-on-new-question vqa-table-shuffled-options
    vqa-thinking-medgemma vqa-thinking-other-marks vqa-tick-before-letter vqa-vlmevalkit-xlsx
    zip-deflate64
""".split()  # noqa: SIM905
# Its expected.txt allows a refusal or this score, and gives the score in words.
SCORED_RATHER_THAN_REFUSED = {"vqa-table-shuffled-options": {"accuracy": 1.0}}


@pytest.mark.parametrize("name", FOLDERS)
def test_command_gives_the_right_result(name, monkeypatch, tmp_path):
    folder = real_data(f"faults/{name}")
    notes = (folder / "expected.txt").read_text("utf-8")
    arguments = shlex.split(re.search(r"^Command: medalist (.*)", notes, re.MULTILINE)[1])
    right = SCORED_RATHER_THAN_REFUSED.get(name) or json.loads(
        re.search(r"^Right result: exit 0, (\{.*?\})", notes, re.MULTILINE)[1]
    )
    monkeypatch.chdir(folder)
    monkeypatch.setenv("MEDALIST_CACHE", str(tmp_path))

    done = CliRunner().invoke(app, arguments, catch_exceptions=False)

    assert done.exit_code == 0, done.output
    printed = json.loads(done.stdout)
    if arguments[0] == "rank":
        values = {row["name"]: row["score"] for row in printed["ranking"]}
    else:
        values = printed["metrics"]
    assert {key: values.get(key) for key in right} == pytest.approx(right)
