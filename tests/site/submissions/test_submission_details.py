"""A submission's name, choice and marks, and the forms that change them."""

import csv
import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from challenge.models import Submission
from tests.site.support.tus import Sending
from tests.site.support.world import MANAGE, close, references

UPLOAD = "/challenges/c/tasks/gap/upload/?phase=p"
FROM_A_PAGE = {"Referer": "http://testserver/challenges/c/"}  # As a browser sends it.


@pytest.mark.parametrize("sanction", [pytest.param("hidden", marks=pytest.mark.long), "disqualified"])
def test_sanctioned_teams_submissions_are_marked_in_manage_and_in_the_csv(world, sanction):
    phase = world.phase()
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    anns, _ = ann.submit(phase, 7), bob.submit(phase, 8)
    world.work()
    olga.decide_team(ann.team, sanction)
    for url in (f"{MANAGE}runs/", f"{MANAGE}people/{ann.team.pk}/", f"/submissions/{anns}/"):
        assert olga.page(url).count(f">team {sanction}</span>") == 1, url
    text = olga.browser.get(f"{MANAGE}runs.csv").getvalue().decode("utf-8-sig")
    rows = csv.DictReader(io.StringIO(text))
    assert {row["team"]: (row["sanction"], row["excluded"], row["gap (all)"]) for row in rows} == {
        "ann": (sanction, f"team {sanction}", "3.0"),
        "bob": ("", "", "2.0"),
    }


def test_renamed_submission_stays_the_final_choice_unless_its_new_method_has_one(world):
    phase = world.phase(references(3, 6), ranks_methods=True)
    ann, olga = world.participant(phase), world.organizer(phase)
    chosen, _, other = (ann.submit(phase, n, method=name) for n, name in ((6, "Typo"), (3, "A"), (4, "B")))
    world.work()
    for each in (chosen, other):
        ann.act_on(each, "choose")
    ann.do(f"/submissions/{chosen}/", "describe", method="A")
    assert ann.run(chosen)["chosen"] is True
    assert world.board(phase, client=olga.api, split="private") == [(1, "ann", 0), (2, "ann", 2)]
    page = ann.attempt(f"/submissions/{chosen}/", "describe", method="B", description="My notes.")
    assert ("the method “B” already has a final submission" in page, "My notes.</textarea>" in page) == (
        True,
        True,
    )
    assert (ann.run(chosen)["method"], ann.run(other)["chosen"]) == ("A", True)


@pytest.mark.parametrize("route", ["api", "form", "tus"])
def test_file_that_is_sent_again_keeps_its_name_and_gains_only_what_it_lacked(world, route):
    ann = world.participant(phase := world.phase())
    first = ann.submit(phase, 7, method="Old")
    details = {"method": "New", "description": "Added."}
    if route == "api":
        assert ann.post(phase, 7, details=details).json()["repeat"] is True
    elif route == "form":
        ann.do(UPLOAD, file=SimpleUploadedFile("run.txt", b"7"), **details)
    else:
        (sending := Sending(ann, phase, 1, method="New")).patch(0, b"7")
        ann.do(UPLOAD, uploaded=sending.id, **details)
    assert Submission.objects.values_list("method", "description").get() == ("Old", "Added.")
    assert (
        "The earlier submission of this file keeps its method name:" in ann.page(f"/submissions/{first}/")
    ) == (route != "api")


def test_refused_description_and_decision_come_back_with_what_was_typed(world):
    ann, olga = world.participant(phase := world.phase()), world.organizer(phase)
    sent = ann.submit(phase, 7)
    typed = {"method": "U-Net", "description": "My notes.", "code_url": "github"}
    for url, fields in (
        (f"/submissions/{sent}/describe/", {}),
        (UPLOAD, {"file": SimpleUploadedFile("run.txt", b"8")}),
    ):
        page = ann.browser.post(url, typed | fields, headers=FROM_A_PAGE).text
        for words in ('value="U-Net"', "My notes.</textarea>", 'value="github"', "Link to code"):
            assert words in page, url
        assert (page.count("Enter a valid URL."), "code_url:" in page) == (1, False)
    assert ann.post(phase, 8, details=typed).json()["message"] == "Link to code: Enter a valid URL."

    for url in (f"{MANAGE}runs/{sent}/decide/", f"{MANAGE}people/{ann.team.pk}/decide/"):
        page = olga.browser.post(url, {"decision": "unverified", "reason": "Why."}, headers=FROM_A_PAGE).text
        assert ("team or submission is already in effect" in page, "Why.</textarea>" in page) == (
            True,
            True,
        ), url

    close(phase)
    late = {"description": "My notes.", "file": SimpleUploadedFile("run.txt", b"8")}
    page = ann.browser.post(UPLOAD, late, headers=FROM_A_PAGE).text
    assert ("The phase closed on" in page, "My notes.</textarea>" in page) == (True, True)


@pytest.mark.long
def test_line_breaks_count_once_toward_a_descriptions_length(world):
    ann = world.participant(phase := world.phase())
    ann.do(f"/submissions/{ann.submit(phase, 7)}/", "describe", description="a\r\n" * 2_499 + "ab")
    assert len(Submission.objects.get().description) == 5_000
