import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from evaluation.contract import CaseResult, Metric
from evaluation.pipeline.aggregate import aggregate, by_group
from evaluation.runtime.local_context import FolderCache

MEAN = Metric(name="x", label="X")
OF_SCOPES = Metric(name="scopes", label="Scopes", aggregation="group-mean", grouping="scope", of="x")


def case(value, weight=1, scope="a"):
    return CaseResult(id="c", metrics={"x": value}, weight=weight, groups={"scope": scope})


CASES = [case(1, weight=3), case(0), case(None), case(0.25, scope="b"), case(None, scope="c")]


def test_mean_is_weighted_and_skips_nulls():
    assert aggregate(MEAN, CASES) == (3 + 0 + 0.25) / 5
    assert aggregate(MEAN, [case(None)]) is None


def test_group_mean_gives_each_group_one_vote():
    assert aggregate(OF_SCOPES, CASES) == (0.75 + 0.25) / 2
    assert by_group([MEAN, OF_SCOPES], CASES) == {
        "scope": {"a": {"x": 0.75}, "b": {"x": 0.25}, "c": {"x": None}}
    }


@given(st.lists(st.floats(0, 1), min_size=1), st.randoms())
def test_order_of_cases_never_breaks_a_tie(values, random):
    shuffled = random.sample(values, len(values))
    assert aggregate(MEAN, [case(v) for v in values]) == aggregate(MEAN, [case(v) for v in shuffled])


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_a_result_cannot_hold_nan(value):
    with pytest.raises(ValidationError):
        case(value)
    with pytest.raises(ValidationError):
        CaseResult(id="c", details={"deep": [value]})


def test_first_value_in_the_local_cache_stays(tmp_path):
    cache = FolderCache(tmp_path / "cache")
    assert cache.get("../key") is None
    assert cache.put_if_absent("../key", b"first") == b"first"
    assert cache.put_if_absent("../key", b"second") == b"first"
    assert cache.get("../key") == b"first"
