"""Functions assert the lock that they rely on, and no verifier's code runs while a phase is locked."""

from contextlib import suppress
from datetime import UTC, datetime

import pytest
from django.db import transaction

from challenge.domain.blueprints import ChallengeBlueprint, PhaseBlueprint, TaskBlueprint
from challenge.domain.common import locks
from challenge.domain.definitions import applying, copying
from challenge.domain.definitions.challenge_files import exporting
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.protocols import ground_truth_uploads, rescoring
from challenge.models import Phase
from evaluation.pipeline import kinds
from tests.site.protocols.test_upgrades import age, upgrade
from tests.site.support.world import quiz

pytestmark = pytest.mark.commits


def test_a_lock_is_held_until_its_transaction_ends_or_is_rolled_back(world):
    phase, other = world.phase(None), world.phase(None, slug="other")
    with transaction.atomic():
        with suppress(ZeroDivisionError), transaction.atomic():
            locks.lock_phase(other)
            raise ZeroDivisionError
        with transaction.atomic():
            locks.lock_phase(phase)
        leaderboard_entries.refresh(phase)
        with pytest.raises(locks.LockNotHeld):
            leaderboard_entries.refresh(other)
        with pytest.raises(locks.LockNotHeld):
            locks.require_challenge_lock(phase.challenge)
        locks.lock_challenge(phase.challenge)
        locks.require_challenge_lock(phase.challenge)
        leaderboard_entries.refresh(other)
    with transaction.atomic(), pytest.raises(locks.LockNotHeld):
        leaderboard_entries.refresh(phase)


@pytest.fixture
def calls(monkeypatch):
    """Record each call of a verifier, with whether a lock was held."""
    calls = []

    def spy_on(owner, name):
        original = getattr(owner, name)

        def spy(*arguments):
            calls.append((name, any(locks._held_locks())))
            return original(*arguments)

        monkeypatch.setattr(owner, name, spy)

    spy_on(kinds, "read_settings")
    spy_on(type(kinds.load("quiz")), "truth_queue")
    spy_on(type(kinds.load("quiz")), "items")
    return calls


def test_an_import_that_changes_a_tasks_kind_asks_the_new_verifier_before_locking(world, calls):
    phase = world.phase(None, first_settings={"exclude": ["a"]})
    task = TaskBlueprint(
        slug="gap", title="The task", kind="quiz", phases=[PhaseBlueprint(slug="p", title="P")]
    )
    proposal = applying.Proposal(ChallengeBlueprint(slug="c", title="The challenge", tasks=[task]), {})
    applying.apply(proposal, applying.preview(proposal, by=None), by=None)
    assert Phase.objects.get(pk=phase.pk).task.kind == "quiz"
    assert set(calls) == {("read_settings", False), ("truth_queue", False)}


@pytest.mark.slow
def test_no_verifier_is_called_while_a_phase_is_locked(world, calls):
    phase = world.phase(quiz(a="x", b="y"), kind="quiz")
    first_protocol, organizer = phase.protocol, world.organizer(phase).user
    world.participant(phase).submit(phase, quiz(a="x", b="y"))
    world.work()

    planned = PhaseBlueprint(slug="p", title="The phase", settings={"exclude": ["b"]})
    task = TaskBlueprint(slug="quiz", title="The task", kind="quiz", phases=[planned])
    proposal = applying.Proposal(ChallengeBlueprint(slug="c", title="The challenge", tasks=[task]), {})
    applying.apply(proposal, applying.preview(proposal, by=organizer), by=organizer, reason="A mistake.")
    world.work()
    rescoring.switch(phase.rescores.get(), by=organizer)

    exporting.export(phase.challenge, by=organizer, with_truth=True)
    window = copying.Window(datetime(2100, 1, 1, tzinfo=UTC), None)
    copying.copy(
        phase.challenge, slug="d", title="D", windows={phase.pk: window}, with_truth=True, by=organizer
    )
    world.work()

    age(*phase.protocols.all())
    upgrade(world)
    assert Phase.objects.get(pk=phase.pk).protocol.verifier_version == 1
    first_protocol.refresh_from_db()
    ground_truth_uploads.go_back(first_protocol, by=organizer, reason="It was right.")

    assert set(calls) == {("read_settings", False), ("truth_queue", False), ("items", False)}
