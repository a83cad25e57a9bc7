"""Intervals, tests and schemes on a board; its charts, exports, snapshots and report."""

import csv
import hashlib
import html
import io
import json
import re
import zipfile
from unittest.mock import Mock
from xml.etree import ElementTree

import numpy as np
import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from scipy import stats

from challenge.cli.client import printing
from challenge.domain.analysis import case_statistics, statistics_job
from challenge.domain.challenges import reveals, setup
from challenge.domain.leaderboards import statistics
from challenge.domain.participants import accounts
from challenge.models import AuditEvent, Challenge, Job, Phase, Snapshot, Submission
from tests.evaluation.ranking.test_ranking import column, ranked
from tests.site.access.test_every_route import all_of, client_of
from tests.site.support.world import MANAGE, api, close, quiz, references
from tests.support.files import nifti, write
from workers.attempt import OverLimit

TASK = "/challenges/c/tasks/quiz/"
CASES = [f"q{n:02}" for n in range(24)]
# An answer's length is its score. Ann leads by two huge cases, though Bob is better in the other 22.
LENGTHS = {
    "ann": [900, 900, *[50] * 22],
    "bob": [60 + n % 3 for n in range(24)],
    "cy": [50 + (-1) ** n * n for n in range(24)],
    "di": [10] * 24,
}
NASTY = '=1+1 <b>&"x" \\input{a} 50% #_'


def enter(world, phase, name, lengths, team=None):
    person = world.participant(phase, name, team)
    answers = {case: "x" * length for case, length in zip(CASES, lengths, strict=True)}
    person.sent = person.submit(phase, json.dumps(answers), "answers.json")
    return person


def contest(world, *names, **fields):
    fields = {"feedback": "cases", "rivals_cases": True} | fields
    phase = world.phase(
        quiz(**dict.fromkeys(CASES, "x" * 10)), kind="quiz", primary_metric="length", **fields
    )
    people = [enter(world, phase, name, LENGTHS[name]) for name in names or LENGTHS]
    world.work()
    return phase, *people


def standings(phase, query=""):
    answer = Client().get(f"{api(phase)}/leaderboard?{query}").json()
    return {entry["team"]["name"]: entry["standing"] for entry in answer["entries"]}


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", page)).split())


def table(response):
    return list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"), newline="")))


def paired_t(one, other, pairs):
    return stats.ttest_rel(one, other).confidence_interval(1 - 0.05 / pairs)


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
        assert f"{name} {verdict} the leader ({interval})" in page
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


def organs(liver, spleen):
    """Of ten voxels each, so many are marked: Dice is 2n / (10 + n)."""
    voxels = np.zeros((10, 2, 2), np.uint8)
    voxels[:liver, 0, 0], voxels[:spleen, 1, 1] = 6, 1
    return nifti(voxels)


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


@pytest.mark.slow
def test_every_chart_has_its_table_and_two_submissions_are_compared(world):
    phase, ann, bob, _, di = contest(world)
    page = ann.page(f"{TASK}analysis/")
    keys = re.findall('<section class="charts" id="(\\w+)"', page)
    assert keys == ["scores", "cases", "stability", "significance", "schemes", "hardest", "time"]
    assert page.count("<svg") == page.count("<table") == len(keys)
    assert "ann 50.0000 50.0000 50.0000 50.0000 900.0000" in words(page)
    assert "Highest q21 37.2500 10.0000 60.0000 q23" in words(page)  # Of 50, 60, 29 and 10.

    worse = bob.submit(phase, quiz(**dict.fromkeys(CASES, "x")))
    world.work()
    said = words(ann.page(f"{TASK}compare/?a={bob.sent}&b={di.sent}"))
    assert "By Length, bob is significantly better." in said
    assert "bob 61.0000 24 di 10.0000 0 Difference in Length 95% interval +51.0000" in said
    assert "are not significantly different" in ann.page(f"{TASK}compare/?a={di.sent}&b={di.sent}")
    low, high = paired_t(LENGTHS["bob"], [1] * 24, pairs=1)
    said = words(bob.page(f"{TASK}compare/?a={bob.sent}&b={worse}"))
    assert ("for this pair alone" in said, f"{low:+.4f} to {high:+.4f}" in said) == (True, True)
    statuses = [each.browser.get(f"{TASK}compare/?a={worse}").status_code for each in (ann, bob)]
    assert statuses == [404, 200]


@pytest.mark.slow
@pytest.mark.parametrize("feedback", ["summary", "cases", "full"])
def test_per_case_values_of_a_revealing_metric_need_full_feedback(world, feedback):
    phase, ann, _ = contest(world, "ann", "di", feedback=feedback)
    setup.save(phase, {"primary_metric": "points"}, by=None)
    world.work()
    for client, enters in ((client_of(ann), True), (Client(), False)):
        page, compared = (client.get(f"{TASK}{url}").text for url in ("analysis/", "compare/?metric=points"))
        exported = [
            all_of(client.get(f"{TASK}cases.{form}")) for form in ("csv", "json", "csv?layout=challenger")
        ]
        shown = [
            'id="cases"' in page,
            "q07" in page,
            "Points, case by case" in compared,
            client.get(f"{TASK}analysis/hardest.svg").status_code == 200,
            *("points" in text for text in exported),
        ]
        assert shown == [enters and feedback == "full"] * 7
        assert ("q07" in exported[0]) == ("q07" in compared) == (enters and feedback != "summary")


@pytest.mark.slow
def test_no_chart_filter_or_export_of_a_private_leaderboard_shows_before_the_reveal(world):
    names = [f"amos_{number:04}.nii" for number in range(495, 505)]
    fields = {"private": True, "feedback": "cases", "rivals_cases": True}
    phase = world.phase(dict.fromkeys(names, organs(10, 10)), kind="segmentation", **fields)
    ann, bob, olga = (
        world.participant(phase),
        world.participant(phase, "bob", "RIVAL"),
        world.organizer(phase),
    )
    for person, size in ((ann, 5), (bob, 6)):
        person.submit(phase, dict.fromkeys(names, organs(size, size)))
    world.work()
    task = phase.task.get_absolute_url()
    keys = re.findall('<section class="charts" id="(\\w+)"', olga.page(f"{task}analysis/"))
    urls = [f"{task}analysis/{key}.svg" for key in keys] + [f"{api(phase)}/leaderboard?only=part:liver"]
    urls += [task + end for end in ("?only=modality:CT", "analysis/", "compare/", "cases.csv", "cases.json")]
    urls += [f"{task}board.{form}" for form in ("csv", "json", "tex")]

    def shown(person):
        texts = (all_of(client_of(person).get(url)) for url in urls)
        return {bool(re.search("RIVAL|<svg|0\\.75", text)) for text in texts}

    assert (len(keys), shown(olga), shown(ann), shown(None)) == (8, {True}, {False}, {False})
    close(phase)
    reveals.request(phase, by=olga.user)
    world.work()
    assert shown(ann) == {True}


@pytest.mark.slow
def test_names_stay_text_in_csv_latex_svg_and_the_report(world):
    phase, ann = contest(world, "ann")
    enter(world, phase, "eve", [999] * 24, NASTY)
    world.work()
    olga = world.organizer(phase)
    for url, key in (
        ("board.csv", "team"),
        ("cases.csv", "team"),
        ("cases.csv?layout=challenger", "alg_name"),
    ):
        assert table(ann.browser.get(TASK + url))[0][key] == f"'{NASTY}"
    for url in ("board.json", "cases.json"):
        assert json.loads(ann.browser.get(TASK + url).getvalue())["entries"][0]["name"] == NASTY
    escaped = r"=1+1 \textless{}b\textgreater{}\&\textquotedbl{}x\textquotedbl{} "
    escaped += r"\textbackslash{}input\{a\} 50\% \#\_"
    assert (
        f"1 (1--1) & {escaped} & 0.0000 & 999.0000 [999.0000, 999.0000] \\\\"
        in ann.browser.get(f"{TASK}board.tex").text
    )
    with zipfile.ZipFile(io.BytesIO(olga.browser.get(f"{MANAGE}figures.zip").content)) as archive:
        charts = {name: ElementTree.fromstring(archive.read(name)) for name in archive.namelist()}
    assert f"{NASTY[:27]}…" in charts["quiz-p-scores.svg"].itertext()
    tags = {each.tag.partition("}")[2] for chart in charts.values() for each in chart.iter()}
    assert tags == {"svg", "title", "text", "polyline", "circle", "rect"}
    report = olga.browser.get(f"{MANAGE}report.html").text
    assert "<b>" not in report
    assert not re.search("<script|<link| src=|url\\(|@import", report)
    assert "2 teams sent 2 submissions: 2 scored" in words(report)
    assert "0.0000 999.0000 999.0000 to 999.0000 2 2–2 ann Significantly worse" in words(report)
    assert report.count("<svg") == len(charts)


@pytest.mark.slow
def test_a_snapshot_never_changes_and_links_to_its_correction(world):
    phase, ann, bob = contest(world, "ann", "bob")
    olga = world.organizer(phase)
    assert not Snapshot.objects.exists()
    close(phase)
    reveals.request(phase, by=olga.user)
    world.work()
    first = Snapshot.objects.get().get_absolute_url()
    assert first in ann.page(TASK)
    data = Client().get(f"{first[:-1]}.json").content
    entries = json.loads(data)["entries"]
    assert [each["standing"] for each in entries] == list(standings(phase).values())

    bob.do("/challenges/c/team/", "rename", team_name="Renamed")
    setup.save(phase, {"title": "Renamed"}, by=None)
    world.work()
    assert (Snapshot.objects.count(), "Renamed" in Client().get(first).text) == (1, False)
    olga.decide(ann.sent, "disqualified")
    world.work()
    second, page = Snapshot.objects.last().get_absolute_url(), Client().get(first).text
    assert second in page
    assert "was corrected" in page
    assert hashlib.sha256(data).hexdigest() in page
    assert re.search(r"1 \S+ ann .* 2 \S+ bob", words(page))
    assert re.search(r"Length 1 1–1 Renamed [\d. to]+ Ranked", words(Client().get(second).text))

    accounts.delete(ann.user, by=ann.user)
    olga.decide_team(bob.team, "hidden")
    assert re.search("Former participant .* A hidden team", words(Client().get(first).text))
    assert Client().get(f"{first[:-1]}.json").content == data
    Challenge.objects.update(published=False)
    assert Client().get(first).status_code == 404


@pytest.mark.slow
def test_the_overall_leaderboard_goes_by_mean_rank_and_hides_with_any_task(world):
    phase, ann, bob, _, di = contest(world)
    other, url = world.phase(), "/challenges/c/overall/"
    for person, number in ((di, 10), (bob, 11)):
        person.submit(other, number)
    world.work()
    assert Client().get(url).status_code == 404
    Challenge.objects.update(overall_board=True)
    # The quiz allows Ann any rank, Bob 1 to 2, Cy 2 to 3 and Di 3 to 4. Gap allows its two teams 1 to 2.
    level = "Not significantly different from the leader"
    worse = "Significantly worse than the leader"
    lines = [
        "1 1–2 bob 2.00 1.00 to 2.00 2 2",
        f"2 2–4 ann {worse} 2.50 2.50 to 4.00 1 –",
        f"2 1–4 di {level} 2.50 2.00 to 3.00 4 1",
        f"4 2–4 cy {worse} 3.50 3.00 to 3.50 3 –",
    ]
    assert " ".join(lines) in words(ann.page(url))
    setup.save(other, {"board_hidden": True}, by=None)
    assert "bob" not in Client().get(url).text
    assert Submission.objects.filter(phase=phase).count() == 4


def test_an_overall_leaderboard_of_one_task_repeats_its_verdicts(world):
    """Cy is surely behind Bob. Eve is so erratic that she could be anywhere."""
    phase, bob = contest(world, "bob")
    enter(world, phase, "eve", [58 + (-1) ** n * 50 for n in range(24)])
    enter(world, phase, "cy", [55] * 24)
    world.work()
    Challenge.objects.update(overall_board=True)
    for url in (TASK, "/challenges/c/overall/"):
        assert re.search(
            "1 1–2 bob .* 2 1–3 eve Not significantly .* 3 2–3 cy Significantly worse", words(bob.page(url))
        )


def test_a_pair_without_a_stored_interval_is_said_to_be_compared_by_its_means(world, monkeypatch):
    monkeypatch.setattr(case_statistics, "MAX_CHARTED", 1)
    _, ann, _, di = contest(world, "ann", "bob", "di", scheme="median-then-rank")
    said = words(ann.page(f"{TASK}compare/?a={ann.sent}&b={di.sent}"))
    assert "By mean Length, ann is significantly better. The interval is for this pair alone." in said
