"""A leaderboard's charts, exports, snapshots and report, and who may see them."""

import hashlib
import io
import json
import re
import zipfile
from xml.etree import ElementTree

import pytest
from django.test import Client

from challenge.domain.challenges import reveals, setup
from challenge.domain.participants import accounts
from challenge.models import Challenge, Snapshot
from tests.site.access.test_every_route import all_of, client_of
from tests.site.support.contest import (
    CASES,
    LENGTHS,
    NASTY,
    TASK,
    contest,
    enter,
    organs,
    paired_t,
    standings,
    table,
    words,
)
from tests.site.support.world import MANAGE, api, close, quiz


@pytest.mark.slow
def test_every_chart_has_its_table_and_two_submissions_are_compared(world):
    phase, ann, bob, _, di = contest(world)
    page = ann.page(f"{TASK}analysis/")
    keys = re.findall('<section class="charts" id="(\\w+)"', page)
    assert keys == ["scores", "cases", "stability", "significance", "schemes", "hardest", "time"]
    counts = [page.count(tag) for tag in ('"chart-wide"><svg', '"chart-phone"><svg', "<table")]
    assert counts == [len(keys)] * 3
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
    assert NASTY in charts["quiz-p-scores.svg"].itertext()
    tags = {each.tag.partition("}")[2] for chart in charts.values() for each in chart.iter()}
    assert tags == {"svg", "title", "text", "polyline", "circle", "rect"}
    report = olga.browser.get(f"{MANAGE}report.html").text
    assert "<b>" not in report
    assert not re.search("<script|<link| src=|url\\(|@import", report)
    assert "2 teams sent 2 submissions: 2 scored" in words(report)
    assert "999.000 999.000 to 999.000 0.0000 2 2–2 ann Significantly worse" in words(report)
    assert report.count("<svg xmlns") == len(charts)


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
    assert re.search(r"Length Points 1 1–1 Renamed [\d. to]+ Ranked", words(Client().get(second).text))

    accounts.delete(ann.user, by=ann.user)
    olga.decide_team(bob.team, "hidden")
    assert re.search("Former participant .* A hidden team", words(Client().get(first).text))
    assert Client().get(f"{first[:-1]}.json").content == data
    Challenge.objects.update(published=False)
    assert Client().get(first).status_code == 404
