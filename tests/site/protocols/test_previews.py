"""A preview shows all that would change, and its confirmation applies exactly that."""

import pytest
from django.utils import timezone

from challenge.domain.challenges import setup
from challenge.models import Challenge, Phase
from tests.site.support import forms
from tests.site.support.world import MANAGE, quiz, references, truth_page

SWITCH = "Switch to the new scores"


def test_one_file_without_the_tick_box_is_previewed_although_nobody_has_submitted(world):
    olga = world.organizer(phase := world.phase(references(8, 12)))
    olga.correct(phase, b"id,value\na,8\nb,13\n", name="references.csv")
    world.work()
    assert Phase.objects.get().protocol.split_sizes == {"public": 1, "private": 1}
    page = olga.browser.get(truth_page(phase))
    assert "These private cases would become public: b." in forms.words(page)
    assert "from 1 reference in public, 1 reference in private to 2 references in all" in forms.words(page)
    assert "splits.csv is removed" in forms.words(page)
    assert "A correction is under way" not in olga.page(phase.get_absolute_url())

    assert "confirm it first" in forms.words(olga.press(page, SWITCH))
    assert Phase.objects.get().protocol == phase.protocol
    olga.press(page, SWITCH, confirmed="cases")
    assert Phase.objects.get().protocol.split_sizes == {"all": 2}


def test_dropped_cases_are_previewed_and_a_better_upload_replaces_that_preview(world):
    olga = world.organizer(phase := world.phase())
    olga.correct(phase, {"references.csv": b"id,value\na,8\nc,1\n"})
    world.work()
    page = olga.page(truth_page(phase))
    assert "1 of the 2 cases would be dropped: b." in page
    assert "These cases would be added: c." in page
    assert olga.correct(phase, {"references.csv": b"id,value\na,8\nb,2\nc,1\n"}) is None
    world.work()
    assert Phase.objects.get().protocol.split_sizes == {"all": 3}  # It drops nothing, so it applies at once.


@pytest.mark.slow
def test_a_switch_is_refused_once_its_preview_is_out_of_date(world):
    ann, olga = world.participant(phase := world.phase()), world.organizer(phase)
    ann.submit(phase, 10)
    olga.correct(phase, {"references.csv": b"id,value\na,20\nb,20\n"})
    world.work()
    seen = olga.browser.get(truth_page(phase))
    assert "No rank would change." in forms.words(seen)
    world.participant(phase, "bob").submit(phase, 19)
    world.work()
    again = olga.press(seen, SWITCH)
    assert "The re-score's preview changed while you were reading it" in forms.words(again)
    assert "bob 2 1 ann 1 2" in forms.words(again)
    assert world.board(phase) == [(1, "ann", 0), (2, "bob", 9)]
    ann.submit(phase, 1)  # It moves no rank, so the preview still holds.
    world.work()
    olga.press(again, SWITCH)
    assert world.board(phase) == [(1, "bob", 1), (2, "ann", 10)]


def test_rank_it_this_way_saves_nothing_but_the_selected_and_previewed_scheme(world):
    olga = world.organizer(phase := world.phase(quiz(q="a"), kind="quiz"))
    preview = olga.press(f"{MANAGE}phases/{phase.pk}/ranking/", "Preview", scheme="median-then-rank")
    again = olga.press(preview, "Rank it this way", scheme="rank-then-mean")
    assert "its effect on the leaderboard is not what you previewed" in forms.words(again)
    assert "It would be ranked by Points, under rank-then-mean." in forms.words(again)
    assert Phase.objects.get().scheme == "mean-then-rank"
    olga.press(again, "Rank it this way")
    assert Phase.objects.get().scheme == "rank-then-mean"
    assert "scheme: mean-then-rank → rank-then-mean" in olga.page(f"{MANAGE}audit/")


@pytest.mark.slow
def test_the_preview_has_the_frozen_leaderboard_and_the_overall_ranking(world):
    phase, other = world.phase(), world.phase(quiz(q="a"), kind="quiz")
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    Challenge.objects.update(overall_board=True)
    for person, number in ((ann, 10), (bob, 19)):
        person.submit(phase, number)
        person.submit(other, quiz(q="a"))  # They share first place there.
    setup.save(phase, {"frozen_at": timezone.now()}, by=None)
    ann.submit(phase, 20)  # With this she leads under both ground truths, but not on the frozen leaderboard.
    olga.correct(phase, {"references.csv": b"id,value\na,20\nb,20\n"})
    world.work()
    words, moves = forms.words(olga.browser.get(truth_page(phase))), "Team Now After bob 2 1 ann 1 2"
    assert f"Ranks on the frozen leaderboard, which teams see now {moves}" in words
    assert f"Ranks on the overall ranking of The phase, which teams see now {moves}" in words
    assert words.count("Ranks on the") == 2


@pytest.mark.slow
def test_the_preview_has_the_final_overall_ranking_when_a_private_split_is_new(world):
    phase, other = world.phase(), world.phase(quiz(q="a"), kind="quiz")
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    Challenge.objects.update(overall_board=True)
    for person, number in ((ann, 10), (bob, 19)):
        person.submit(phase, number)
        person.submit(other, quiz(q="a"))
    olga.correct(phase, references(10, 19))
    world.work()
    words = forms.words(olga.browser.get(truth_page(phase)))
    assert "Ranks on the final overall ranking of The phase Team Now After bob 2 1 ann 1 2" in words
