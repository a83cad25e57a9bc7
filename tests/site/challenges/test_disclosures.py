"""A change that shows more than before waits for a confirmation, wherever it is made."""

from datetime import UTC, datetime

import pytest
from django.test import Client

from challenge.domain.challenges import reveals
from challenge.domain.forum import posting
from challenge.models import Challenge, Phase
from tests.site.challenges.test_challenge_files import YAML, phase_with, send
from tests.site.support import forms
from tests.site.support.world import MANAGE

PAST, FUTURE = datetime(2020, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC)


def tick_all(page):
    boxes = forms.with_button(page, "Save").element.xpath(".//input[@name='confirmed']")
    return [box.get("value") for box in boxes]


@pytest.mark.parametrize("url", [MANAGE + "phases/{}/edit/", "/admin/challenge/phase/{}/change/"])
def test_unticking_private_publishes_nothing_until_it_is_confirmed(world, url):
    phase, root = world.phase(private=True), world.admin()
    world.participant(phase).submit(phase, 7)
    world.work()
    asked = root.press(url.format(phase.pk), "Save", private=None, title="Final test")
    assert "The private scores become public as soon as this change is saved." in forms.words(asked)
    assert (world.board(phase), Phase.objects.get().title) == ([], "The phase")

    # A confirmation is good only for what it named.
    asked_again = root.press(asked, "Save", confirmed=tick_all(asked), feedback="full")
    assert "and the ground truth itself" in forms.words(asked_again)
    assert world.board(phase) == []

    root.press(asked, "Save", confirmed=tick_all(asked))
    assert (world.board(phase), Phase.objects.get().title) == ([(1, "ann", 3)], "Final test")


@pytest.mark.parametrize(
    ("before", "typed", "words"),
    [
        ({"board_hidden": True}, {"board_hidden": None}, "hidden leaderboard is shown"),
        ({"frozen_at": PAST}, {"frozen_at": ""}, "after the leaderboard was frozen"),
        ({"frozen_at": PAST}, {"frozen_at": "2021-01-01T00:00"}, "after the leaderboard was frozen"),
        ({}, {"feedback": "cases"}, "ground truth can be worked out"),
        ({"feedback": "cases"}, {"rivals_cases": "on"}, "other teams' scores per case"),
        ({"rivals_cases": True}, {"feedback": "cases"}, "other teams' scores per case"),
        ({"release_at": FUTURE}, {"release_at": ""}, "the attachments as soon as"),
        ({"opens_at": FUTURE}, {"opens_at": "2020-01-01T00:00"}, "the attachments as soon as"),
        ({"qualified_only": True}, {"qualified_only": None}, "Teams that have not qualified can download"),
        ({}, {"reveal_at": "2020-01-01T00:00"}, "published as soon as"),
    ],
)
def test_every_setting_that_shows_more_asks_first(world, before, typed, words):
    olga = world.organizer(phase := world.phase(None, **before))
    stored = Phase.objects.values().get()
    asked = olga.press(f"{MANAGE}phases/{phase.pk}/edit/", "Save", **typed)
    assert words in forms.words(asked)
    assert Phase.objects.values().get() == stored
    assert "Saved." in forms.words(olga.press(asked, "Save", confirmed=tick_all(asked)))


def test_ranking_each_method_asks_first_even_after_the_reveal(world):
    ann, olga = world.participant(phase := world.phase(private=True)), world.organizer(phase)
    ann.submit(phase, 7)
    reveals.force(phase, reason="It is time.", by=olga.user)
    asked = olga.press(f"{MANAGE}phases/{phase.pk}/edit/", "Save", ranks_methods="on")
    assert ("every method of each team" in forms.words(asked), Phase.objects.get().ranks_methods) == (
        True,
        False,
    )


def test_showing_less_or_changing_a_draft_needs_no_confirmation(world):
    olga = world.organizer(phase := world.phase(None, feedback="full"))
    url = f"{MANAGE}phases/{phase.pk}/edit/"
    assert "Saved." in forms.words(olga.press(url, "Save", feedback="none", private="on"))
    Challenge.objects.update(published=False)
    assert "Saved." in forms.words(olga.press(url, "Save", feedback="full", private=None))
    assert Phase.objects.values_list("feedback", "private").get() == ("full", False)


def test_an_import_that_makes_a_phase_public_needs_the_same_confirmation(world):
    olga = world.organizer(phase := world.phase(private=True))
    world.participant(phase).submit(phase, 7)
    world.work()
    preview, words = send(olga, phase_with())
    assert "In phase gap/p: The private scores become public as soon as this change is saved." in words
    assert "confirm it first" in forms.words(olga.press(preview, "Apply 1 change"))
    assert "ann" not in Client().get(phase.get_absolute_url()).text
    olga.press(preview, "Apply 1 change", confirmed=f"{phase.pk}-private")
    assert world.board(phase) == [(1, "ann", 3)]


@pytest.mark.parametrize(
    "way",
    ["page", *(pytest.param(each, marks=pytest.mark.long) for each in ("admin panel", "import"))],
)
def test_forum_with_posts_stays_closed_to_visitors_until_making_it_public_is_confirmed(world, way):
    phase, root = world.phase(None), world.admin()
    challenge = phase.challenge
    topic = posting.start_topic(challenge, title="Case 7", text="Is it a cyst?", by=root.user)
    if way == "import":
        asked, words = send(root, f"forum: public\n{YAML}")
        button = "Apply 1 change"
    else:
        url = f"{MANAGE}details/" if way == "page" else f"/admin/challenge/challenge/{challenge.pk}/change/"
        asked = root.press(url, "Save", forum="public")
        words, button = forms.words(asked), "Save"
    assert "Everyone, even without an account, can read the posts" in words
    assert Client().get(topic.get_absolute_url()).status_code == 302
    root.press(asked, button, confirmed="forum")
    assert "Is it a cyst?" in Client().get(topic.get_absolute_url()).text
