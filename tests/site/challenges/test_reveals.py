"""Private scores, the final run, hidden and frozen boards, and the reveal."""

import time
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from challenge.domain.challenges import reveals, setup
from challenge.domain.common import files
from challenge.domain.errors import Refused
from challenge.models import Phase
from tests.site.support.world import MANAGE, close, quiz, references


def reveal(olga, phase, action="reveal", **fields):
    return olga.attempt(f"{MANAGE}phases/{phase.pk}/", action, **fields)


@pytest.mark.slow
def test_private_leaderboard_takes_the_chosen_submission_else_the_best_public_one(world):
    phase = world.phase(references(public=10, private=20))
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    runs = [ann.submit(phase, number) for number in (10, 15, 20)]
    for number in (11, 19):
        bob.submit(phase, number)
    for run in (runs[2], runs[1]):  # While they are still queued.
        assert ann.act_on(run, "choose") is None
    world.work()
    close(phase)
    assert "time for choosing" in ann.act_on(runs[2], "choose")
    assert "time for choosing" in ann.act_on(runs[1], "unchoose")
    assert world.board(phase, split="private") == []
    assert reveal(olga, phase) is None
    assert world.board(phase) == [(1, "ann", 5), (2, "bob", 9)]
    assert world.board(phase, split="public") == [(1, "ann", 0), (2, "bob", 1)]


@pytest.mark.slow
def test_without_a_public_split_the_latest_valid_submission_counts_and_a_repeat_becomes_the_latest(world):
    ann, olga = world.participant(phase := world.phase(private=True)), world.organizer(phase)
    runs = [ann.submit(phase, data) for data in (7, 10, 5, "invalid")]
    world.work()
    assert (ann.run(runs[0])["metrics"], world.board(phase)) == (None, [])
    assert world.board(phase, client=olga.api) == [(1, "ann", 5)]
    assert ann.post(phase, 7).json() == {"id": runs[0], "status": "scored", "repeat": True}
    assert (world.board(phase, client=olga.api), ann.remaining(phase)) == ([(1, "ann", 3)], 2)
    assert "Only a submission that is scored" in ann.act_on(runs[3], "choose")


@pytest.mark.parametrize("private", [0, 100])
def test_order_rank_and_best_submission_are_the_same_whatever_the_private_ground_truth(world, private):
    phase = world.phase(references(public=10, private=private))
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    runs = [bob.submit(phase, 12), ann.submit(phase, 8), ann.submit(phase, 12), bob.submit(phase, 8)]
    world.work()
    entries = ann.api.get("/api/v1/challenges/c/tasks/gap/leaderboard").json()["entries"]
    assert [(entry["rank"], entry["submission"]) for entry in entries] == [(1, runs[0]), (1, runs[1])]
    page = ann.page(phase.get_absolute_url()).partition('id="submissions"')[2]
    assert page.index(runs[2]) < page.index(runs[1])


def test_choosing_can_outlast_the_deadline(world):
    ann, olga = world.participant(phase := world.phase(private=True)), world.organizer(phase)
    run = ann.submit(phase, 7)
    world.work()
    close(phase)
    Phase.objects.update(choice_closes_at=timezone.now() + timedelta(days=1))
    assert ann.act_on(run, "choose") is None
    assert "Teams can upload or choose their final submission until" in olga.page(
        f"{MANAGE}phases/{phase.pk}/"
    )


def test_frozen_leaderboard_stands_still_but_follows_moderation_until_the_reveal(world):
    phase = world.phase()
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    ann.submit(phase, 5)
    early = bob.submit(phase, 6)
    setup.save(phase, {"frozen_at": timezone.now()}, by=olga.user)
    late = ann.submit(phase, 10)
    world.work()
    assert world.board(phase) == [(1, "bob", 4), (2, "ann", 5)]
    assert ann.run(late)["metrics"] == {"gap": 0}
    olga.decide(early, "disqualified")
    assert world.board(phase) == [(1, "ann", 5)]
    close(phase)
    reveal(olga, phase)
    assert world.board(phase) == [(1, "ann", 0)]


def test_hidden_leaderboard_leaves_a_team_its_own_scores(world):
    ann = world.participant(phase := world.phase(board_hidden=True))
    run = ann.submit(phase, 7)
    world.work()
    assert (world.board(phase, client=ann.api), ann.run(run)["metrics"]) == ([], {"gap": 3})


def test_reveal_by_date_waits_and_says_why(world, mailoutbox):
    phase = world.phase(quiz(q="a"), kind="quiz", private=True, reveal_at=timezone.now())
    ann, olga = world.participant(phase), world.organizer(phase)

    def waiting_for(words):
        reveals.reveal_due()
        return world.board(phase, "length") == [] and words in olga.page(f"{MANAGE}phases/{phase.pk}/")

    assert waiting_for("has no deadline")
    held, failed = ann.submit(phase, quiz(q="copied")), ann.submit(phase, quiz(q=5))
    close(phase)
    assert waiting_for("2 submissions still to be scored")
    world.work()
    assert waiting_for("1 submission failed")
    olga.decide(failed, "hidden")
    assert waiting_for("1 submission held for a decision")
    olga.decide(held, "restored")
    reveals.reveal_due()
    assert world.board(phase, "length") == [(1, "ann", 6)]
    world.work()
    assert mailoutbox[-1].subject.endswith("final ranking")


def test_reveal_waits_for_an_on_time_upload_that_is_still_being_stored(world, monkeypatch):
    ann = world.participant(phase := world.phase(private=True, reveal_at=timezone.now()))
    store = files.write

    def store_past_the_deadline(*arguments):
        close(phase)
        time.sleep(0.01)
        reveals.reveal_due()
        return store(*arguments)

    monkeypatch.setattr(files, "write", store_past_the_deadline)
    ann.submit(phase, 7)
    assert Phase.objects.get().revealed_at is None
    world.work()
    reveals.reveal_due()
    assert world.board(phase) == [(1, "ann", 3)]
    with pytest.raises(Refused, match="can no longer change"):
        setup.save(phase, {"closes_at": None}, by=None)


def test_override_needs_a_reason_ends_the_phase_and_a_late_score_still_counts(world):
    ann, olga = world.participant(phase := world.phase(private=True)), world.organizer(phase)
    run = ann.submit(phase, 7)
    assert "Give a reason" in reveal(olga, phase, "force-reveal", reason=" ")
    assert reveal(olga, phase, "force-reveal", reason="The ceremony is today.") is None
    assert ann.post(phase, 10).json()["code"] == "closed"
    assert "time for choosing" in ann.act_on(run, "choose")
    world.work()
    assert world.board(phase) == [(1, "ann", 3)]
    assert "The ceremony is today." in Client().get("/challenges/c/tasks/gap/history/").text
