"""The prompt and the reading of answers, against published scores and the package's own functions."""

import ast
import hashlib
import json
import re
from functools import cache
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from challenge.cli import app
from evaluation.intake import open_bundle, read_text
from evaluation.reports.green import clean_answer, parse_answer
from evaluation.reports.judging.prompt import SDIST, Prompt
from evaluation.runtime import models
from tests.support.files import write, write_folder
from tests.support.judges import FOLDER, GREEN, real_answers, small_model

SECTIONS = ["Clinically Significant Errors", "Clinically Insignificant Errors", "Matched Findings"]


@cache
def package():
    """Its four pure functions, out of the release whose digest was checked. It cannot be imported."""
    small_model()
    wanted, found = {"parse_error_counts", "compute_green", "clean_responses", "make_prompt"}, {"re": re}
    with open_bundle(FOLDER / SDIST) as files:
        for name in ("green.py", "utils.py"):
            for node in ast.walk(ast.parse(read_text(files, files.find(name).name))):
                if isinstance(node, ast.FunctionDef) and node.name in wanted:
                    exec(ast.unparse(node), found)
    methods = {name: found[name] for name in ("parse_error_counts", "compute_green")}
    scorer = type(
        "Scorer", (), methods | {"categories": SECTIONS, "sub_categories": [f"({c}) x" for c in "abcdef"]}
    )()
    return SimpleNamespace(scorer=scorer, clean=found["clean_responses"], prompt=found["make_prompt"])


def test_every_real_answer_gets_its_published_score():
    for row in real_answers():
        verdict = parse_answer(row["answer"])
        assert (verdict.score, verdict.matched) == (row["score"], row["matched"])
        assert verdict.significant_errors == row["significant_errors"]
        assert verdict.status == ("regular" if "[Matched Findings]" in row["answer"] else "unreadable")
    assert len(real_answers()) == 244


@pytest.mark.parametrize(
    ("errors", "matched", "score", "status"),
    [
        ("(a) False: 1. x\n(f) Omitted: 2. y; z", "3. a; b; c", 3 / 6, "regular"),
        ("(1) False: 2.", "2.", 2 / 4, "regular"),
        ("No errors.", "1. a", 1, "regular"),
        ("(a) False: 1.", "None.", 0, "regular"),
        ("(a) False: 3", "1. a", 1, "irregular"),
        ("(a) False: 1.\n\n(b) Missing: 2.", "1. a", 1 / 2, "irregular"),
        ("(a) False: 1.\n(a) False: 3.", "1. a", 1 / 4, "irregular"),
        ("(a) False: 1.", "2 findings", 0, "irregular"),
    ],
)
def test_official_number_stands_and_the_status_tells_where_it_misreads(errors, matched, score, status):
    verdict = parse_answer(
        f"Why.\n\n[{SECTIONS[0]}]:\n{errors}\n\n[{SECTIONS[1]}]:\n(b) x: 9.\n\n[{SECTIONS[2]}]:\n{matched}"
    )
    assert (verdict.score, verdict.status) == (score, status)


PIECES = [
    *(f"[{name}]:" for name in (*SECTIONS, *SECTIONS, "Explanation")),
    *(
        "\n",
        "\n",
        "\n\n",
        "\n \n",
        " ",
        "(a) x: 1.",
        "(a) y: 12. z",
        "(b) x: 2",
        "(f) x: y: 3.",
        "(2) x: 4.",
        "(g) x: 5.",
    ),
    *(
        "1.",
        "2. a",
        "3",
        "0.",
        "No",
        "None.",
        "x",
        "<|assistant|>",
        "</s>",
        "<unk>",
        "\n    <Explanation>\n",
        "\x0b",
    ),
]


@pytest.mark.parametrize("examples", [400, pytest.param(30_000, marks=pytest.mark.long)])
def test_any_answer_is_read_as_the_package_reads_it(examples):
    @settings(max_examples=examples)
    @given(st.lists(st.sampled_from(PIECES), min_size=6, max_size=30).map("".join), st.integers(0, 9))
    def agrees(text, matched):
        for answer in (text, f"[{SECTIONS[0]}]:{text}\n\n[{SECTIONS[2]}]:\n{matched}."):
            assert parse_answer(answer).score == package().scorer.compute_green(answer)
        # The package decodes the prompt with the answer.
        assert clean_answer(text) == package().clean(f"{package().prompt('a', 'b')}<|assistant|>{text}")

    agrees()


def fetch(monkeypatch, folder, *arguments):
    monkeypatch.setenv("MEDALIST_VERIFIER_MODELS", str(folder))
    return CliRunner().invoke(app, ["models", "fetch", "green", *map(str, arguments)], catch_exceptions=False)


def test_fetch_from_pips_index_and_a_local_folder(tmp_path, monkeypatch):
    source = ("--from", small_model().folder, "--no-weights")
    listing = f'<a href="../green_score-0.0.11.tar.gz">a</a><a href="../{SDIST}#sha256=0">b</a>'.encode()
    index = write_folder(
        tmp_path / "index", {"green-score/index.html": listing, SDIST: (FOLDER / SDIST).read_bytes()}
    )
    monkeypatch.delenv("PIP_INDEX_URL", raising=False)
    monkeypatch.setenv(
        "PIP_CONFIG_FILE", str(write(tmp_path / "pip.conf", f"[global]\nindex-url={index.as_uri()}".encode()))
    )
    assert fetch(monkeypatch, tmp_path, *source, "--model", "our/judge").exit_code == 0
    filled = Prompt.installed(tmp_path).filled("REF", "HYP")
    assert (len(filled), filled) == (1_850, package().prompt("REF", "HYP"))
    assert (
        hashlib.sha256(filled.encode()).hexdigest()
        == "c32b69d3e3160287b1d335764fb26b1e6906e47714bdbf4fbaafb4999836cb14"
    )
    assert set(models.installed(tmp_path, "our/judge").files) == {
        "config.json",
        "special_tokens_map.json",
        "tokenizer.json",
        "tokenizer_config.json",
    }

    other = write(tmp_path / "other.tar.gz", (FOLDER / SDIST).read_bytes() + b"\0")
    for arguments, words in [
        (source, f"does not hold {GREEN}"),
        (("--sdist", other), "another SHA-256"),
        (("--from", index), "has no config.json"),
        (("--model", "../up"), "not a valid model name"),
    ]:
        done = fetch(monkeypatch, tmp_path, *arguments)
        assert (done.exit_code, words in done.stderr) == (2, True), done.stderr
    assert models.installed(tmp_path, GREEN) is None
    (tmp_path / "green-prompt.json").write_text(json.dumps(["Be kind. ", " and ", "."]))
    assert Prompt.installed(tmp_path) is None
