"""What a program's output must be like. These tests need no sandbox."""

import json

import pytest

from evaluation.contract import Case, ScoringFailed
from evaluation.pipeline import kinds
from evaluation.program.conventions import CONVENTIONS
from evaluation.program.outputs import read_scores
from evaluation.program.running import FinishedRun
from evaluation.program.settings import ProgramSettings
from evaluation.sandbox.description import Cause, Outcome

CASES = {"a": {"score": 1}, "b": {"score": 0.5}}


@pytest.fixture
def read(tmp_path):
    def read(output, *, name="result.json", convention="medalist", **settings):
        (tmp_path / name).write_text(output if isinstance(output, str) else json.dumps(output))
        run = FinishedRun(Outcome(Cause.SUCCEEDED, 0, 1, 0, "printed"), CONVENTIONS[convention], tmp_path)
        return read_scores(run, ProgramSettings(**settings), "all", [Case(id="a"), Case(id="b", unit="u")])

    return read


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ('{"metrics": {"score": NaN}}', "NaN for score, which must be a finite number"),
        ('{"metrics": {"score": -Infinity}}', "must be a finite number"),
        ('{"metrics": {"score": 1e999}}', "must be a finite number"),
        ('{"metrics": {"score": "nan"}}', "must be a finite number"),
        ('{"metrics": {"score": null}}', "null for score"),
        ('{"metrics": {"score": [1]}}', "a list or an object for score"),
        ('{"metrics": {"dice": 1}}', "lacks score, and has dice"),
        ('{"score": 1}', 'has no "metrics"'),
        ('{"metrics": {"score": 1}, "problems": [{"text": "x"}]}', "Each of its problems must be a text"),
        ("[1]", "must hold names with their values"),
        ('{"metrics": ', "cannot be read"),
        pytest.param("[" * 100_000, "cannot be read", id="deep"),
    ],
)
def test_a_missing_or_unusable_value_is_a_failure_with_the_log(read, output, reason):
    with pytest.raises(ScoringFailed, match=f"(?s){reason}.*printed"):
        read(output)


def test_a_file_of_another_convention_is_named(read):
    with pytest.raises(ScoringFailed, match=r"did not write /output/result\.json\. It wrote metrics\.json"):
        read({"score": 1}, name="metrics.json")


def test_other_keys_are_ignored_and_columns_are_picked_by_path(read):
    output = {"aggregates": {"dice": {"mean": 0.75}, "f0.5": 2}, "results": [{"x": 3}], "junk": "NaN"}
    metrics = ["dice=aggregates.dice.mean", "aggregates.f0.5", "results.0.x"]
    scores = read(output, name="metrics.json", convention="grand-challenge", metrics=metrics)
    assert scores.sets == {"all": {"dice": 0.75, "aggregates.f0.5": 2, "results.0.x": 3}}


def test_codabench_text_scores_are_read_and_its_problems_reach_nobody(read):
    scores = read("score: 1e-3\nno: 2\nproblems: secret", name="scores.txt", convention="codabench")
    assert (scores.sets, scores.problems) == ({"all": {"score": 0.001}}, [])


def test_an_error_needs_no_metrics_and_a_warning_keeps_them(read):
    assert [(each.severity, each.message) for each in read({"problems": ["No."]}).problems] == [
        ("error", "No.")
    ]
    warned = read({"metrics": {"score": 1}, "problems": [{"severity": "warning", "message": "Hm."}]})
    assert (warned.sets["all"], warned.problems[0].severity) == ({"score": 1}, "warning")


@pytest.mark.parametrize("overall", [{}, {"metrics": {"score": 0.75}}])
def test_case_values_need_no_overall_value(read, overall):
    cases = read({"cases": CASES, **overall}, per_case=["score"]).cases
    assert [(case.id, case.unit, case.metrics["score"]) for case in cases] == [("a", "a", 1), ("b", "u", 0.5)]


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ({"cases": CASES, "metrics": {"score": 0.7}}, "reports 0.7 for score, but the mean .* is 0.75"),
        ({"cases": {"a": {"score": 1}}}, "no values for b"),
        ({"cases": CASES | {"c": {"score": 1}}}, "values for c, but was given no such case"),
        ({"cases": CASES | {"b": {"score": None}}}, "case b has null for score"),
        ({"metrics": {"score": 1}}, "per_case asks for values"),
    ],
)
def test_case_values_must_be_complete_and_agree_with_the_overall_value(read, output, reason):
    with pytest.raises(ScoringFailed, match=reason):
        read(output, per_case=["score"])


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"lower_is_better": ["eror"], "metrics": ["error"]}, "names eror, but the metrics are error"),
        ({"metrics": ["a", "a=b"]}, "a is listed twice"),
        ({"metrics": ["a:b"]}, "cannot name a column"),
        ({"metrics": ["rank"]}, "exports have a column rank of their own"),
    ],
)
def test_wrong_settings_are_refused(settings, reason):
    with pytest.raises(kinds.BadSettings, match=reason):
        kinds.read_settings("program", settings)
