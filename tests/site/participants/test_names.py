"""Names keep the spelling of every script, and lose what would mislead a reader."""
# ruff: noqa: RUF001

import pytest
from django.test import Client

from challenge.models import Challenge, Submission
from tests.site.support.tus import Sending
from tests.site.support.world import MANAGE, Person, api

TEAM = "/challenges/c/team/"
PERSIAN = "پژوهش\u200cگران"  # "Researchers", with a zero-width non-joiner.
OVERRIDE = "\N{RIGHT-TO-LEFT OVERRIDE}"


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("CT\u200cها", "CT\u200cها"),
        ("ශ්\u200dරී ලංකා", "ශ්\u200dරී ලංකා"),  # Sri Lanka in Sinhala, with a zero-width joiner.
        (f"\u200f{PERSIAN}\u200f", PERSIAN),  # As it is often pasted, between direction marks.
        ("U\u200c-\u200bNet\u2067\u3164", "U-Net"),
    ],
)
def test_name_keeps_the_joiners_in_its_words_and_nothing_else_invisible(world, typed, stored):
    ann = world.participant(world.phase(None))
    ann.do(TEAM, "rename", team_name=typed)
    assert ann.api.get("/api/v1/me").json()["teams"][0]["name"] == stored


def test_team_method_and_file_names_in_persian_reach_the_leaderboard_as_spelt(world):
    ann, typed = world.participant(phase := world.phase()), OVERRIDE + PERSIAN
    ann.do(TEAM, "rename", team_name=typed)
    Sending(ann, phase, 1, filename=f"{typed}.txt", method=typed).patch(0, b"7")
    world.work()
    [entry] = Client().get(f"{api(phase)}/leaderboard").json()["entries"]
    filename = ann.run(entry["submission"])["filename"]
    assert (entry["team"]["name"], entry["method"], filename) == (PERSIAN, PERSIAN, f"{PERSIAN}.txt")


def test_team_name_must_be_visible_and_differ_visibly_from_the_others(world):
    phase = world.phase(None)
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    ann.do(TEAM, "rename", team_name=PERSIAN)
    assert "already a team named" in bob.attempt(TEAM, "rename", team_name=PERSIAN + "\u200c")
    assert "at least one visible character" in bob.attempt(TEAM, "rename", team_name="\u200c\u3164")


@pytest.mark.slow
def test_no_direction_override_of_a_participant_reaches_a_page_an_export_or_a_mail(world, mailoutbox):
    ann, olga = world.participant(phase := world.phase()), world.organizer(phase)
    text, link = f"a{OVERRIDE}b", f"https://example.org/{OVERRIDE}fdp.exe"
    details = {"method": text, "description": text, "paper_url": link, "code_url": link}
    sent = ann.submit(phase, 7, f"{text}.txt", **details)
    ann.do(f"/submissions/{ann.submit(phase, 8)}/", "describe", **details)
    Challenge.objects.update(admission="approval")
    Person("bob").do("/challenges/c/join/", accept="on", message=text)
    assert OVERRIDE not in ann.attempt(TEAM, "invite", who=f"a@{text}.org").partition("<input")[0]
    world.work()
    urls = [phase.get_absolute_url(), f"/submissions/{sent}/", f"{MANAGE}people/", f"{MANAGE}runs.csv"]
    for shown in (*(olga.browser.get(url).getvalue().decode() for url in urls), mailoutbox[0].body):
        assert ("ab" in shown, OVERRIDE in shown) == (True, False)
    assert set(Submission.objects.values_list("method", "description")) == {("ab", "ab")}


def test_unseen_marks_make_neither_a_name_nor_a_different_one(world):
    phase = world.phase(None)
    world.participant(phase)
    bob = world.participant(phase, "bob")
    for name in ("ann\u034f", "ann\ufe0f", "\ufe0f", "\u17b4"):
        assert bob.attempt(TEAM, "rename", team_name=name), ascii(name)
    assert bob.api.get("/api/v1/me").json()["teams"][0]["name"] == "bob"
