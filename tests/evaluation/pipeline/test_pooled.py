"""Pooled metrics and means of parts in a submission's Result, and the records behind them."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from evaluation.contract import CaseColumns, Records
from evaluation.intake import open_bundle
from evaluation.pipeline import kinds, scoring
from evaluation.pipeline.pooled_records import PooledRecords
from evaluation.pipeline.rubric import make_rubric
from evaluation.runtime.local_context import local_context

# HECKTOR's example in mm³: label 1 has Dice 0.947368 and label 2 has 0.333333 by the official scorer.
ORGANS = {
    "a": {"organs": {"one": 4, "two": 2, "none": 0}, "groups": {"site": "x"}},
    "b": {"organs": {"one": 16, "two": 0, "none": 0}, "groups": {"site": "y"}},
}
PREDICTED = {"a": {"one": 2, "two": 2}, "b": {"one": 16, "two": 8}}


@pytest.fixture
def score(tmp_path_factory, toy_kinds):
    def folder(files):
        path = tmp_path_factory.mktemp("files")
        for name, content in files.items():
            (path / name).write_bytes(content)
        return path

    def run(kind, truth, given, splits=None):
        files = {"cases.json": json.dumps(truth).encode()} | ({"splits.csv": splits} if splits else {})
        sent = folder({"cases.json": json.dumps(given).encode()})
        with local_context(kind) as context, open_bundle(folder(files)) as bundle:
            return scoring.score_with_records(make_rubric(kind, bundle, {}, context), sent, bundle, context)

    return run


def screening(count, seed=0):
    random = np.random.default_rng(seed)
    truth = {
        f"case{n:03}": {
            "positive": bool(random.integers(2)),
            "patient": f"patient{n // 2:03}",
            "site": f"site{n % 2}",
            "weight": int(random.integers(3)),
        }
        for n in range(count)
    }
    return truth, {id_: round(random.normal(case["positive"]), 1) for id_, case in truth.items()}


def auroc(truth, given, ids):
    labels, weights = ([truth[id_][key] for id_ in ids] for key in ("positive", "weight"))
    return pytest.approx(roc_auc_score(labels, [given[id_] for id_ in ids], sample_weight=weights), abs=1e-12)


def test_pooled_dice_is_the_mean_over_the_parts_that_are_in_some_map(score):
    result = score("volumes", ORGANS, PREDICTED)["all"].result
    assert result.metrics["pooled_dice"] == pytest.approx(0.640351, abs=1e-6)
    assert {name: part["pooled_dice"].model_dump() for name, part in result.parts.items()} == {
        "one": {"mean": 36 / 38, "sd": None, "count": 2},
        "two": {"mean": 4 / 12, "sd": None, "count": 2},
        "none": {"mean": None, "sd": None, "count": 0},
    }
    assert result.groups["site"]["x"]["pooled_dice"] == (4 / 6 + 1) / 2
    assert result.groups["site"]["y"]["pooled_dice"] == (1 + 0) / 2


def test_a_mean_of_parts_averages_each_part_over_its_cases_first(score):
    result = score("volumes", ORGANS, {"a": {"one": 2, "two": 2}, "b": {"one": 16}})["all"].result
    assert result.metrics["dice"] == ((4 / 6 + 1) / 2 + 1) / 2
    assert [values["dice"] for values in result.groups["site"].values()] == [(4 / 6 + 1) / 2, 1]


def test_equal_totals_tie_however_they_are_spread_over_cases_and_parts(score):
    truth = {id_: {"organs": dict.fromkeys("xyz", 1)} for id_ in "abc"}
    volumes = np.array([[0.1, 0.2, 0.3], [0.7, 0.11, 0.13], [0.17, 0.9, 0.23]])
    values = set()
    for matrix in (volumes, volumes[::-1], volumes[:, ::-1], np.roll(volumes, 1, (0, 1))):
        given = {
            id_: dict(zip("xyz", row, strict=True)) for id_, row in zip("abc", matrix.tolist(), strict=True)
        }
        values.add(score("volumes", truth, given)["all"].result.metrics["pooled_dice"])
    assert len(values) == 1


@pytest.mark.parametrize("seed", range(3))
def test_auroc_with_weights_and_ties_is_scikit_learns_overall_and_in_each_subgroup(score, seed):
    truth, given = screening(60, seed)
    result = score("screening", truth, given)["all"].result
    assert (result.metrics, result.cases) == ({"auroc": auroc(truth, given, truth)}, [])
    for site in ("site0", "site1"):
        ids = [id_ for id_, case in truth.items() if case["site"] == site]
        assert result.groups["site"][site] == {"auroc": auroc(truth, given, ids)}


def test_the_stored_records_of_a_split_hold_nothing_of_the_other(score, tmp_path):
    truth, given = screening(40)
    private = list(truth)[20:]
    for id_ in private:
        truth[id_]["site"], given[id_] = "secret-site", given[id_] + 1000
    rows = "".join(f"{id_},{'private' if id_ in private else 'public'}\n" for id_ in truth)
    scored = score("screening", truth, given, f"id,split\n{rows}".encode())
    assert scored["private"].result.metrics["auroc"] == auroc(truth, given, private)
    scored["public"].records.write(tmp_path / "records")
    stored = PooledRecords.read(tmp_path / "records")
    counted = [id_ for id_ in list(truth)[:20] if truth[id_]["weight"]]
    assert stored.ids == counted
    assert stored.units.names == sorted({truth[id_]["patient"] for id_ in counted})
    assert stored.groups["site"].names == ["site0", "site1"]
    rows = stored.tables["auroc"]
    assert dict(zip(np.array(counted)[rows.case_of_row], rows.columns["score"], strict=True)) == {
        id_: given[id_] for id_ in counted
    }


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"records": {}}, "left out auroc"),
        ({"records": {"auroc": Records(cases=["z"], columns={})}}, "'z', which is not a test case"),
        ({"records": {"auroc": Records(cases=["a"], columns={"x": [np.nan]})}}, "and no NaN"),
        ({"records": {"auroc": Records(cases=["a"], columns={"x": [1, 2]})}}, "one number for each row"),
        ({"records": {"auroc": Records(cases=["a"], columns={"x": ["1"]})}}, "one number for each row"),
        ({"records": {"auroc": Records(cases=["a"], columns={}, parts=[])}}, "one part for each row"),
        ({"case_columns": None}, "each test case exactly once"),
        ({"case_columns": CaseColumns(ids=["a", "a"])}, "each test case exactly once"),
        ({"case_columns": CaseColumns(ids=["a", "b"], units=["p"])}, "one value for each case"),
        ({"case_columns": CaseColumns(ids=["a", "b"], weights=[1, -1])}, "at least 0"),
    ],
)
def test_malformed_records_fail_the_scoring_instead_of_shifting_a_score(score, monkeypatch, fault, message):
    verifier = kinds.load("screening")
    sound = verifier.score
    monkeypatch.setattr(verifier, "score", lambda *arguments: replace(sound(*arguments), **fault))
    with pytest.raises(RuntimeError, match=message):
        score("screening", {"a": {"positive": True}, "b": {"positive": False}}, {"a": 1, "b": 0})


@pytest.mark.parametrize("returned", [0.5, [0.5, 0.5], [np.inf]])
def test_a_function_must_return_one_finite_value_for_each_draw(score, monkeypatch, returned):
    monkeypatch.setattr(kinds.load("volumes"), "pool", lambda *arguments: returned)
    with pytest.raises(RuntimeError, match="one value for each draw"):
        score("volumes", ORGANS, PREDICTED)
