"""Leaderboards, comparisons and charts of pooled metrics and of means of parts."""

import numpy as np
import pytest
from django.test import Client
from scipy import stats

from challenge.domain.analysis import pooled_files
from challenge.domain.errors import Refused
from challenge.domain.leaderboards import ranking_checks
from challenge.models import SplitResult
from evaluation.pipeline import kinds
from evaluation.ranking.pooled.samples import counts_in_blocks
from tests.site.support.contest import standings, words
from tests.site.support.pooled import (
    POSITIVE,
    SCORES,
    SITES,
    auroc,
    result_for,
    screening,
    send_scores,
    volumes,
)
from tests.site.support.world import api

TASK = "/challenges/c/tasks/screening/"


def drawn_aurocs(*all_scores):
    """Count the pairs in the right order in each of the site's draws of the 40 patients."""
    layout = pooled_files.read_draws(SplitResult.objects.first().draws_id, ["auroc"])["auroc", ""].layout
    counts = np.hstack(list(counts_in_blocks(layout, 40, 0, 1_000))).astype(int)
    in_order = [(np.sign(each[POSITIVE, None] - each[~POSITIVE]) + 1) / 2 for each in all_scores]
    return np.array([np.einsum("pd,pn,nd->d", counts, pairs, counts) / 40**2 for pairs in in_order])


def margin(drawn, pairs):
    return stats.t.ppf(1 - 0.025 / pairs, 39) * np.std(drawn[0] - drawn[1], ddof=1) * np.sqrt(40 / 39)


@pytest.mark.slow
def test_a_leaderboard_of_auroc_has_intervals_verdicts_and_subgroups(world):
    phase, *_ = screening(world)
    assert world.board(phase, "auroc") == [
        (rank, name, pytest.approx(auroc(name))) for rank, name in enumerate(SCORES, 1)
    ]
    drawn, shown = drawn_aurocs(*SCORES.values()), standings(phase)
    tail = stats.norm.cdf(np.sqrt(40 / 39) * stats.t.ppf(0.025, 39))
    page = words(Client().get(phase.get_absolute_url()).text)
    for own, values in zip(shown.values(), drawn, strict=True):
        low, high = np.quantile(values, [tail, 1 - tail])
        assert (own["low"], own["high"], own["score_low"]) == pytest.approx((low, high, low))
        assert own["p_first"] == pytest.approx(np.mean(values >= drawn.max(axis=0) - 1e-12))
        assert f"{low:.2f} to {high:.2f}" in page  # The intervals are more than 0.1 wide.
    assert [(own["verdict"], own["rank_low"], own["rank_high"]) for own in shown.values()] == [
        ("leads", 1, 2),
        ("level", 1, 2),
        ("behind", 3, 3),
    ]
    gap = auroc("bob") - auroc("ann")
    assert (shown["bob"]["difference_low"], shown["bob"]["difference_high"]) == pytest.approx(
        (gap - margin(drawn, 3), gap + margin(drawn, 3))
    )
    about = Client().get(f"{api(phase)}/leaderboard").json()["statistics"]
    assert (about["units"], about["draws"], about["procedure"]) == (40, 1_000, "bootstrap-t")

    for name, own in standings(phase, "only=site:y").items():
        assert own["low"] < own["score"] == pytest.approx(auroc(name, SITES == "y"))
    assert standings(phase, "only=site:y")["cy"]["verdict"] == "behind"

    analysis = words(Client().get(f"{TASK}analysis/").text)
    assert "Significantly better than ann cy bob cy cy None" in analysis
    assert f"{auroc('bob', SITES == 'x'):.4f} {auroc('bob', SITES == 'y'):.4f}" in analysis
    assert "AUROC is computed from all cases together, so there are no charts of single cases" in analysis
    assert "Wilcoxon" not in analysis


def test_two_submissions_are_compared_without_running_the_kinds_code(world, monkeypatch):
    phase, ann, bob = screening(world, "ann", "bob")
    worse = send_scores(ann, phase, SCORES["cy"])
    world.work()
    monkeypatch.setattr(kinds.load("screening"), "pool", None)
    assert "compare/" in ann.page(f"/submissions/{worse}/")
    page = words(ann.page(f"{TASK}compare/?a={ann.sent}&b={worse}"))
    gap, half = auroc("ann") - auroc("cy"), margin(drawn_aurocs(SCORES["ann"], SCORES["cy"]), 1)
    assert "By AUROC, ann is significantly better. The interval is for this pair alone." in page
    assert f"95% interval +{gap:.4f} +{gap - half:.4f} to +{gap + half:.4f}" in page
    assert "Cases won" not in page
    assert "the two are not significantly different" in ann.page(f"{TASK}compare/?a={ann.sent}&b={bob.sent}")


def test_only_mean_then_rank_ranks_a_pooled_metric(world):
    phase, _ = screening(world, "ann")
    phase.scheme = "median-then-rank"
    with pytest.raises(Refused, match="AUROC is computed over all cases together"):
        ranking_checks.require_rankable(phase, phase.protocol)


def test_a_subgroup_whose_auroc_would_point_at_a_label_is_withheld(world):
    # Site x has 20 negatives and one positive, and site z has 10 negatives alone.
    sites = np.full(80, "y")
    sites[1:40:2], sites[0], sites[41:60:2] = "x", "x", "z"
    phase, ann = screening(world, "ann", sites=sites)
    assert result_for(ann, ann.sent)["groups"].get("site", {}).keys() <= {"y"}
    assert Client().get(f"{api(phase)}/leaderboard?only=site:x").status_code == 404
    assert result_for(world.organizer(phase), ann.sent)["groups"]["site"]["x"] == {
        "auroc": pytest.approx(auroc("ann", sites == "x"))
    }


# Every case has a liver of 100, and every second one a lesion. The first lesion is ten times the others.
ORGANS = {
    f"case{n:02}": {
        "organs": {"liver": 100, "lesion": (n % 2 == 0) * (100 if n == 0 else 10), "cyst": 0},
        "groups": {"site": "x" if n < 20 else "y"},
    }
    for n in range(40)
}
PREDICTIONS = {
    # Ann finds only the large lesion, and Bob only the 19 small ones.
    "ann": {id_: {"liver": 100, "lesion": 100 * (id_ == "case00")} for id_ in ORGANS},
    "bob": {
        id_: {"liver": 50, "lesion": 10 * (case["organs"]["lesion"] == 10)} for id_, case in ORGANS.items()
    },
}


def test_pooled_dice_has_a_leaderboard_for_each_part(world):
    phase, ann, _ = volumes(world, ORGANS, PREDICTIONS)
    lesion = {"ann": 200 / 390, "bob": 380 / 480}
    assert world.board(phase, "pooled_dice") == [
        (1, "ann", pytest.approx((1 + lesion["ann"]) / 2)),
        (2, "bob", pytest.approx((2 / 3 + lesion["bob"]) / 2)),
    ]
    on_lesions = standings(phase, "only=part:lesion")
    assert {name: own["score"] for name, own in on_lesions.items()} == pytest.approx(lesion)
    assert (on_lesions["ann"]["rank"], on_lesions["ann"]["verdict"]) == (2, "level")
    assert standings(phase, "only=part:liver")["bob"]["verdict"] == "behind"
    assert Client().get(f"{api(phase)}/leaderboard?only=part:cyst").status_code == 404
    assert f"lesion {lesion['ann']:.4f} 0.0500 ±" in words(ann.page(f"/submissions/{ann.sent}/"))


def test_a_mean_of_parts_ranks_overall_in_subgroups_and_in_a_comparison(world):
    phase, ann, bob = volumes(
        world, ORGANS, PREDICTIONS, primary_metric="dice", feedback="full", rivals_cases=True
    )
    expected = {"bob": (2 / 3 + 19 / 20) / 2, "ann": (1 + 1 / 20) / 2}
    assert {name: score for _, name, score in world.board(phase, "dice")} == pytest.approx(expected)
    assert standings(phase)["ann"]["verdict"] == "behind"
    at_site_x = {name: own["score"] for name, own in standings(phase, "only=site:x").items()}
    assert at_site_x == pytest.approx({"bob": (2 / 3 + 9 / 10) / 2, "ann": (1 + 1 / 10) / 2})
    page = words(ann.page(f"/challenges/c/tasks/volumes/compare/?a={ann.sent}&b={bob.sent}"))
    assert f"ann {expected['ann']:.4f} 21 bob {expected['bob']:.4f} 19" in page


@pytest.mark.parametrize(
    ("rank_within", "scores"), [("", [1.5, 1.5]), ("part", [1.5, 1.5]), ("site", [1.75, 1.25])]
)
def test_a_pooled_metric_is_combined_with_another(world, rank_within, scores):
    phase, *_ = volumes(world, ORGANS, PREDICTIONS, combined_metrics=["dice"], rank_within=rank_within)
    shown = standings(phase)
    assert [shown[name]["score"] for name in PREDICTIONS] == scores
    # Ann's pooled Dice depends on how often the large lesion is drawn, and so does a tie for first place.
    chances = sorted(own["p_first"] for own in shown.values())
    assert 0 < chances[0] < 0.95 < chances[1]
    assert all(own["verdict"] in ("leads", "level") and own["low"] < own["high"] for own in shown.values())


@pytest.mark.parametrize(("lesions_at_y", "shown"), [(10, {"x", "y"}), (1, set())])
def test_a_subgroup_is_withheld_if_one_case_is_all_that_it_has_of_a_part(world, lesions_at_y, shown):
    truth = {
        id_: case | {"organs": {"liver": 100, "lesion": 10 * (n < 20 + lesions_at_y)}}
        for n, (id_, case) in enumerate(ORGANS.items())
    }
    _, ann = volumes(world, truth, {"ann": PREDICTIONS["ann"]}, feedback="summary")
    assert set(result_for(ann, ann.sent)["groups"].get("site", ())) == shown
