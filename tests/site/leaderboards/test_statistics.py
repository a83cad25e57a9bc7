"""A leaderboard's intervals, tests and ranking schemes, and how they are kept up to date."""

import re
from unittest.mock import Mock

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from challenge.cli.client import printing
from challenge.domain.analysis import case_statistics, statistics_job
from challenge.domain.challenges import setup
from challenge.domain.leaderboards import statistics
from challenge.models import AuditEvent, Job, Phase
from tests.evaluation.ranking.test_ranking import column, ranked
from tests.site.support.contest import (
    CASES,
    LENGTHS,
    TASK,
    contest,
    enter,
    organs,
    paired_t,
    standings,
    table,
    words,
)
from tests.site.support.world import MANAGE, api, quiz, references
from tests.support.files import write
from workers.attempt import OverLimit


@pytest.mark.slow
def test_a_leaderboard_says_who_is_significantly_worse_than_the_leader(world, tmp_path):
    phase, bob, cy, di = contest(world, "bob", "cy", "di")
    lengths = LENGTHS | {"eve": [60 + (-1) ** n * 5 for n in range(24)]}
    eve = enter(world, phase, "eve", lengths["eve"])
    world.work()
    found, page = standings(phase), words(bob.page(TASK))
    assert [(name, each["verdict"], each["rank_low"], each["rank_high"]) for name, each in found.items()] == [
        ("bob", "leads", 1, 2),
        ("eve", "level", 1, 2),
        ("cy", "behind", 3, 3),
        ("di", "behind", 4, 4),
    ]
    assert (
        "bob is first. By Length, eve is not significantly different from the leader, so that order may be "
        "chance. 2 others are significantly worse."
    ) in page
    for name, person, verdict, head_to_head in (
        ("eve", eve, "Not significantly different from", "the two are not significantly different"),
        ("cy", cy, "Significantly worse than", "bob is significantly better"),
        ("di", di, "Significantly worse than", "bob is significantly better"),
    ):
        low, high = paired_t(lengths[name], lengths["bob"], pairs=6)
        assert (found[name]["difference_low"], found[name]["difference_high"]) == pytest.approx((low, high))
        interval = f"{low:+.4f} to {high:+.4f}".replace("-", "\N{MINUS SIGN}")
        # The leaderboard's narrowest interval, bob's, is about 0.7 wide, which supports two decimals.
        rounded = f"{low:+.2f} to {high:+.2f}".replace("-", "\N{MINUS SIGN}")
        assert f"{name} {verdict} the leader ({rounded})" in page
        compared = words(bob.page(f"{TASK}compare/?a={person.sent}&b={bob.sent}"))
        assert (interval in compared, head_to_head in compared) == (True, True)
    assert "only 24 independent cases" in page

    export = bob.browser.get(f"{TASK}cases.csv?layout=challenger").getvalue()
    by_command = ranked(write(tmp_path / "scores.csv", export))
    for key in ("rank", "score", "score_low", "score_high", "p_first", "verdict", "difference_low"):
        assert {name: each[key] for name, each in found.items()} == pytest.approx(column(by_command, key))
    for key in ("rank_low", "rank_high"):
        assert {name: each[key] for name, each in found.items()} == column(by_command, f"verdict_{key}")


@pytest.mark.slow
def test_a_clear_leader_and_a_shared_first_place_are_called_so(world):
    phase, bob, _ = contest(world, "bob", "di")
    assert (
        "bob is first. By Length, it is significantly better than every other submission on this leaderboard."
        in words(bob.page(TASK))
    )
    enter(world, phase, "twin", LENGTHS["bob"][::-1])
    world.work()
    assert [each["verdict"] for each in standings(phase).values()] == ["leads", "leads", "behind"]
    assert "bob and twin share first place." in words(bob.page(TASK))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scheme", "statistic", "difference"),
    [
        ("median-then-rank", "Median Length", "+51.0000"),
        ("rank-then-mean", "Mean case rank", "\N{MINUS SIGN}1.9167"),
    ],
)
def test_head_to_head_compares_the_score_that_ranks(world, scheme, statistic, difference):
    """Bob's median is 61 and Di's 10. Bob is second in two cases and else first, and Di is always third."""
    phase, _, bob, di = contest(world, "ann", "bob", "di", scheme=scheme)
    said, behind = words(bob.page(f"{TASK}compare/?a={bob.sent}&b={di.sent}")), standings(phase)["di"]
    assert f"By {statistic}, bob is significantly better." in said
    interval = f"{-behind['difference_high']:+.4f} to {-behind['difference_low']:+.4f}"
    assert f"95% interval {difference} {interval}".replace("-", "\N{MINUS SIGN}") in said
    assert behind["verdict"] == "behind"


def test_statistics_that_fail_are_shown_to_organizers_and_give_no_empty_figures(world, monkeypatch):
    monkeypatch.setattr(statistics_job, "_computed", Mock(side_effect=OverLimit("It took too long.")))
    olga = world.organizer(contest(world, "ann")[0])
    assert "the statistics for its leaderboard could not be computed" in olga.page(MANAGE)
    assert olga.browser.get(f"{MANAGE}figures.zip").status_code == 503
    assert olga.api.get(f"/api/v1{TASK}leaderboard?page={10**30}").json()["entries"] == []


def test_no_interval_is_shown_for_a_set_metric_or_under_ten_cases(world):
    for phase, run in (
        (world.phase(), 9),
        (world.phase(quiz(**dict.fromkeys(CASES[:9], "")), kind="quiz"), quiz(**dict.fromkeys(CASES, ""))),
    ):
        person = world.participant(phase, phase.task.kind)
        person.submit(phase, run)
        world.work()
        [found] = standings(phase).values()
        assert (found["rank"], found["low"], found["rank_low"]) == (1, None, None)
        page = words(person.page(phase.get_absolute_url()))
        assert (
            "there are too few cases to compare" if phase.task.kind == "quiz" else "so it has no interval"
        ) in page


@pytest.mark.slow
def test_a_change_of_scheme_is_previewed_audited_and_pending_until_it_is_computed(world, capsys):
    phase, ann, *_ = contest(world)
    olga, url = world.organizer(phase), f"{MANAGE}phases/{phase.pk}/ranking/"
    fields = {"primary_metric": "length", "scheme": "median-then-rank"}  # 50, 61, 49.5 and 10.
    assert "Team Now After bob 2 1 ann 1 2 Rank it" in words(olga.attempt(url, "preview", **fields))
    assert Phase.objects.get().scheme == "mean-then-rank"
    olga.press(olga.press(url, "Preview", **fields), "Rank it this way")
    assert AuditEvent.objects.first().after["scheme"] == "median-then-rank"
    said = "changed the ranking from “Length; higher is better” to “Length, under median-then-rank”"
    assert said in ann.page(f"{TASK}history/")
    assert set(standings(phase).values()) == {None}
    assert "Ranks and intervals are pending" in words(ann.page(TASK))
    assert ann.browser.get(f"{TASK}board.csv").status_code == 503
    world.work()
    assert [row[:2] for row in world.board(phase, "length")] == [(1, "ann"), (2, "bob"), (3, "cy"), (4, "di")]
    shown = [
        (row["rank"], row["team"], row["standing_score"])
        for row in table(ann.browser.get(f"{TASK}board.csv"))
    ]
    assert shown == [("1", "bob", "61.0"), ("2", "ann", "50.0"), ("3", "cy", "49.5"), ("4", "di", "10.0")]
    assert re.search(r"1 \S+ bob .* 2 \S+ ann", words(ann.page(TASK)))

    printing.print_leaderboard(Client().get(f"{api(phase)}/leaderboard").json(), [])
    assert re.search(
        r"1 +bob\s+2 +ann.*by the ranking scheme median-then-rank", capsys.readouterr().out, re.DOTALL
    )

    # Only Di's answers are right. The others share rank 2 by points.
    preview = olga.press(url, "Preview", scheme="mean-then-rank", combined_metrics=["points"])
    olga.press(preview, "Rank it this way")
    world.work()
    assert [each["score"] for each in standings(phase).values()] == [1.5, 2, 2.5, 2.5]


def test_a_scheme_that_needs_cases_is_refused_for_a_set_metric(world):
    olga = world.organizer(phase := world.phase())
    for act in ("preview", "apply"):
        said = olga.attempt(
            f"{MANAGE}phases/{phase.pk}/ranking/", act, primary_metric="gap", scheme="rank-then-mean"
        )
        assert "Gap is computed over all cases together" in said


def test_statistics_of_a_leaderboard_that_changed_meanwhile_are_not_kept(world, monkeypatch):
    phase, _, bob = contest(world, "ann", "bob")
    olga, compute, seen = world.organizer(phase), statistics_job._computed, []

    def interrupted(*arguments):
        yield from compute(*arguments)
        if not seen:
            seen.append(olga.decide(bob.sent, "hidden"))

    setup.save(phase, {"title": "Again"}, by=None)
    monkeypatch.setattr(statistics_job, "_computed", interrupted)
    world.runner.run_next()
    assert standings(phase) == {"ann": None}
    Job.objects.all().delete()  # Were its next job lost, a worker would ask for another.
    statistics.retry_failed()
    world.work()
    assert standings(phase)["ann"]["p_first"] == 1


def test_a_submission_that_changes_only_a_hidden_leaderboard_leaves_the_shown_one_current(world):
    phase = world.phase(references(10, 20))
    ann = world.participant(phase)
    ann.submit(phase, 10)
    worse = ann.submit(phase, 20)
    world.work()
    ann.act_on(worse, "choose")
    assert Client().get(f"{api(phase)}/leaderboard").json()["pending"] is False
    assert world.organizer(phase).api.get(f"{api(phase)}/leaderboard?split=private").json()["pending"] is True


def test_a_leaderboard_is_filtered_by_group_and_by_organ(world):
    names = ("amos_0001.nii", "amos_0600.nii")
    truth, shown = dict.fromkeys(names, organs(10, 10)), {"feedback": "cases", "rivals_cases": True}
    phase = world.phase(truth, kind="segmentation", settings={"pictures": 0}, **shown)
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    ann.submit(phase, dict(zip(names, [organs(10, 10), organs(0, 10)], strict=True)))
    bob.submit(phase, dict.fromkeys(names, organs(10, 6)))
    world.work()

    def board(only):
        answer = ann.api.get(f"{api(phase)}/leaderboard?only={only}").json()
        return [(each["rank"], each["team"]["name"], each["metrics"]["dice"]) for each in answer["entries"]]

    assert world.board(phase, "dice") == [(1, "bob", 0.875), (2, "ann", 0.75)]
    assert board("modality:CT") == [(1, "ann", 1), (2, "bob", 0.875)]
    assert board("modality:MRI") == [(1, "bob", 0.875), (2, "ann", 0.5)]
    assert board("part:spleen") == [(1, "ann", 1), (2, "bob", 0.75)]
    url = phase.task.get_absolute_url()
    assert re.search("2 bob 0.7500 .* 1 ann 1.0000", words(ann.page(f"{url}?only=part:spleen&sort=-dice")))
    assert ann.browser.get(f"{url}?only=part:tail").status_code == 404
    assert "Team CT MRI spleen liver bob 0.8750 0.8750 0.7500 1.0000" in words(ann.page(f"{url}analysis/"))


def test_a_page_of_the_leaderboard_takes_the_same_queries_however_many_rows(world):
    phase, *_ = contest(world, "ann", "di")

    def queries():
        with CaptureQueriesContext(connection) as seen:
            Client().get(TASK)
        return len(seen)

    few = queries()
    for name in ("bob", "cy"):
        enter(world, phase, name, LENGTHS[name])
    world.work()
    assert queries() == few


def test_a_pair_without_a_stored_interval_is_said_to_be_compared_by_its_means(world, monkeypatch):
    monkeypatch.setattr(case_statistics, "MAX_CHARTED", 1)
    _, ann, _, di = contest(world, "ann", "bob", "di", scheme="median-then-rank")
    said = words(ann.page(f"{TASK}compare/?a={ann.sent}&b={di.sent}"))
    assert "By mean Length, ann is significantly better. The interval is for this pair alone." in said
