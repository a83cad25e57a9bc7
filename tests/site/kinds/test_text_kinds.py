"""Reports and questions on a site: who sees what, their kits, a judge that is away, and corrections."""

import json
import re

import pytest
from django.template import engines

from challenge.domain.challenges import reveals
from challenge.models import Job
from evaluation.vqa import Vqa
from tests.site.access.test_every_route import all_of, client_of
from tests.site.submissions.test_kits import baseline, kit_of
from tests.site.support.world import World, api, close
from tests.support.judges import as_reports, stand_in
from workers.runner import Runner

SPLITS = {"splits.csv": b"id,split\ns0,public\ns1,private\n"}


def question(text, answer, **more):
    return {"question": text, "options": {"A": "Yes", "B": "No"}, "answer": answer, "type": "risk"} | more


def qa(**scans):
    entries = [{"image": scan, "labels": {"qa": items}} for scan, items in scans.items()]
    return {"qa.json": json.dumps({"validation": entries}).encode()}


@pytest.fixture(scope="module")
def judged(toy_kinds):
    """The stand-in, and a worker that knows its address."""
    with (
        stand_in() as server,
        pytest.MonkeyPatch.context() as patch,
        Runner(["cpu", "gpu"], "judged") as runner,
    ):
        for name, value in server.environment.items():
            patch.setenv(name, value)
        server.answer = lambda pair: (
            f"WHY-{pair[0][4:]}\n\n[Clinically Significant Errors]:\n(b) x: 3.\n\n[Matched Findings]:\n1."
        )
        yield server, World(runner)


def everything_seen(person, phase, run):
    client, page = client_of(person), phase.task.get_absolute_url()
    urls = [f"/submissions/{run}/{end}" for end in ("", "result.json")]
    urls += [f"/api/v1/submissions/{run}{end}" for end in ("", "/result")]
    urls += [f"{api(phase)}/{end}" for end in ("kit", "sample", "manifest", "submissions", "leaderboard")]
    urls += [f"{url}?split={split}" for url in urls[:4] for split in ("public", "private", "all")]
    return " ".join(all_of(client.get(url)) for url in (page, *urls))


@pytest.mark.parametrize(
    "feedback", ["cases", *(pytest.param(level, marks=pytest.mark.long) for level in ("summary", "full"))]
)
def test_references_explanations_and_correctness_show_only_with_full_feedback(judged, mailoutbox, feedback):
    _, world = judged
    references = {"reports.json": as_reports(["REF-OPEN", "REF-CLOSED"])} | SPLITS
    reports = world.phase(references, kind="reports", settings={"engine": "server"}, feedback=feedback)
    key = qa(
        s0=[question("1?", "A", reasoning="KEY-OPEN")] * 2,
        s1=[question("2?", "B", reasoning="KEY-CLOSED")] * 2,
    )
    questions = world.phase(key | SPLITS, kind="vqa", feedback=feedback)
    ann, bob, olga = world.participant(reports), world.participant(reports, "bob"), world.organizer(reports)
    answers = {f"s{scan}-q{number}": "AB"[number - 1] for scan in (0, 1) for number in (1, 2)}
    runs = {
        reports: ann.submit(reports, as_reports(["a", "b"]), "r.json"),
        questions: ann.submit(questions, json.dumps(answers), "a.json"),
    }
    world.work()
    assert (world.board(reports, "green"), world.board(questions, "accuracy")) == (
        [(1, "ann", 1 / 4)],
        [(1, "ann", 0.5)],
    )

    def secrets(person):
        seen = [everything_seen(person, phase, run) for phase, run in runs.items()]
        # Every mean is 0.5, so an accuracy of 0 or 1 is one question's.
        marks = re.search(
            r'(?<!"weights": \{)"accuracy": ?[01]\.0|<strong>Wrong|>Right<|primary">[01]\.0000',
            seen[1],
        )
        return set(re.findall("(?:REF|WHY|KEY)-(?:OPEN|CLOSED)", " ".join(seen))) | (
            {"marks"} if marks else set()
        )

    public, private = (
        {f"{what}-{split}" for what in ("REF", "WHY", "KEY")} | {"marks"} for split in ("OPEN", "CLOSED")
    )
    assert (secrets(olga), secrets(bob), secrets(None)) == (public | private, set(), set())
    assert secrets(ann) == (public if feedback == "full" else set())
    for phase in runs:
        close(phase)
        reveals.force(phase, reason="It is time.", by=olga.user)
    world.work()
    assert (secrets(ann), secrets(bob)) == (public | private if feedback == "full" else set(), set())
    assert not re.search("REF-|WHY-|KEY-", " ".join(mail.body for mail in mailoutbox))


def test_judge_that_is_away_makes_the_submission_wait_at_no_charge(judged):
    server, world = judged
    phase = world.phase({"r.json": as_reports(["REF-AWAY"])}, kind="reports", settings={"engine": "server"})
    assert Job.objects.get(type="truth").queue == "gpu"
    ann, server.faults = world.participant(phase), [401]
    run = ann.submit(phase, as_reports(["a"]), "r.json")
    world.work()
    assert (ann.run(run)["status"], ann.run(run)["metrics"], world.board(phase, "green")) == (
        "queued",
        None,
        [],
    )
    assert Job.objects.values_list("attempts", "waiting_for").get(type="score") == (
        0,
        "The report-judging server refused a request, with the status 401. See the worker's log for its "
        "reply.",
    )
    ann.act_on(run, "cancel")
    assert ann.remaining(phase) == 5


@pytest.mark.parametrize("kind", ["reports", "vqa"])
def test_baseline_and_sample_are_scored_and_never_held(world, tmp_path, kind):
    """Both say Yes, and share four of their seven words with the reference."""
    truth = (
        qa(s0=[question("1?", "A")]) if kind == "vqa" else {"r.json": as_reports(["No abnormality is seen"])}
    )
    phase = world.phase(truth, kind=kind, settings={} if kind == "vqa" else {"judge": "none"})
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    ann.submit(phase, baseline(kit_of(ann, phase), tmp_path))
    bob.submit(phase, bob.api.get(f"{api(phase)}/sample").getvalue(), "sample.json")
    world.work()
    metric, value = ("accuracy", 1) if kind == "vqa" else ("rouge_l", 2 * 4 / (4 + 7))
    assert world.board(phase, metric) == [(1, "ann", value), (1, "bob", value)]


def test_encoding_warning_shows_to_its_sender_and_that_of_the_ground_truth_to_organizers(world):
    phase = world.phase(
        {"qa.csv": "id,answer\nq1,Sjögren\n".encode("cp1252")}, kind="vqa", feedback="summary"
    )
    ann = world.participant(phase)
    run = ann.submit(phase, "id,answer\nq1,Café\n".encode("cp1252"), "a.csv")
    world.work()
    assert ["q1,Café" in problem["message"] for problem in ann.run(run)["problems"]] == [True]
    assert ["q1,Sjögren" in problem["message"] for problem in phase.truth_uploads.get().problems] == [True]
    assert not re.search("Sj.{1,8}gren", everything_seen(ann, phase, run))


@pytest.mark.parametrize(
    ("groups", "cells"),
    [
        ({"scope": {"risk": {"accuracy": 0.0}, "size": {"accuracy": 0.5}}}, ["0.0000", "0.5000"]),
        ({"scope": {"size": {"accuracy": 0.5}}}, ["Withheld", "0.5000"]),
        ({}, ["Withheld", "Withheld"]),
    ],
)
def test_vqa_panel_says_which_scopes_are_withheld(groups, cells):
    scopes = dict.fromkeys(("risk", "size"), {"questions": 2, "unreadable": 0})  # noqa: RUF024
    result = {"groups": groups, "details": {"questions": 4, "best_constant": None, "scopes": scopes}}
    page = (
        engines["django"]
        .from_string(Vqa.panel.read_text("utf-8"))
        .render({"result": result, "reveals": False})
    )
    assert re.findall(r">(Withheld|\d\.\d{4})<", page) == cells
    assert ("is withheld where" in page, "same answer" in page) == ("Withheld" in cells, False)


def test_vqa_panel_lists_the_first_50_answers_that_were_not_read(world):
    phase = world.phase(
        qa(s0=[question(f"Finding {n}?", "A") for n in range(60)]), kind="vqa", feedback="cases"
    )
    ann = world.participant(phase)
    answers = {f"s0-q{n}": "A" if n <= 5 else "Perhaps" for n in range(1, 61)}
    run = ann.submit(phase, json.dumps(answers), "a.json")
    world.work()
    section = ann.page(f"/submissions/{run}/").partition('id="unreadable"')[2].partition("</section>")[0]
    assert re.findall(r">s0-q(\d+)</th><td>Perhaps<", section) == [str(n) for n in range(6, 56)]
    assert ("55, each counted as wrong" in section, "These are the first 50" in section) == (True, True)


def test_correction_may_change_an_answer_but_not_what_an_id_asks(world):
    first, second = question("Cyst?", "A"), question("Mass?", "A")
    phase = world.phase(qa(s0=[first, second]), kind="vqa")
    ann, olga = world.participant(phase), world.organizer(phase)
    ann.submit(phase, json.dumps({"s0-q1": "A", "s0-q2": "B"}), "a.json")
    olga.correct(phase, qa(s0=[second]))
    world.work()
    [problem] = phase.truth_uploads.last().problems
    assert re.search("stand for other questions.*s0-q1.*setting `exclude`", problem["message"])
    olga.correct(phase, qa(s0=[first | {"question": "CYST"}, second | {"answer": "B"}]))
    world.work()
    assert olga.switch(phase) is None
    assert world.board(phase, "accuracy") == [(1, "ann", 1)]
