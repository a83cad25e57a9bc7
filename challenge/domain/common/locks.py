"""Lock phases and challenges, so that changes to quotas, leaderboards and scoring rules happen one at a time.

A lock is a database row lock, and lasts until the transaction ends. A function that relies on its caller's
lock asserts that with `require_phase_lock` or `require_challenge_lock`. No scoring code may run while a lock
is held, because a slow plug-in would block every upload to the phase.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db import connection, transaction
from django.db.models import QuerySet

from challenge.infrastructure.prepared_queries import Parameter, PreparedQuery
from challenge.models import Challenge, Phase


class LockNotHeld(RuntimeError):
    """A function was called without the lock that it needs. This is a programming error."""


@dataclass(frozen=True)
class _HeldLock:
    """A record that the present transaction holds a lock.

    It is kept as an on-commit callback that does nothing, because Django discards those exactly when the
    database releases the lock: at the end of the transaction, or on a rollback to an earlier savepoint.
    """

    challenge_id: int | None
    phase_ids: frozenset[int]

    def __call__(self) -> None:
        return None


def lock_phase(phase: Phase) -> Phase:
    """Lock a phase until the transaction ends, and return a fresh copy of it from the database."""
    if not connection.in_atomic_block:
        raise transaction.TransactionManagementError("A phase can be locked only inside a transaction.")
    found = _locked_phases(phase.pk)
    if not found:
        raise Phase.DoesNotExist(f"Phase {phase.pk} has been deleted.")
    transaction.on_commit(_HeldLock(None, frozenset({phase.pk})))
    return found[0]


@PreparedQuery
def _locked_phases(phase: Parameter) -> QuerySet[Phase]:
    return Phase.objects.select_for_update(no_key=True).filter(pk=phase)


def lock_challenge(challenge: Challenge) -> list[Phase]:
    """Lock a challenge and all its phases, and return fresh copies of the phases.

    A change to teams needs this, since it affects the quotas and leaderboards of every phase.
    """
    Challenge.objects.select_for_update(no_key=True).get(pk=challenge.pk)
    tasks = challenge.tasks.values("pk")
    locked = list(Phase.objects.select_for_update(no_key=True).filter(task__in=tasks).order_by("pk"))
    transaction.on_commit(_HeldLock(challenge.pk, frozenset(phase.pk for phase in locked)))
    return locked


def require_phase_lock(phase: Phase) -> None:
    """Raise LockNotHeld unless the present transaction has locked the phase."""
    if not any(phase.pk in lock.phase_ids for lock in _held_locks()):
        raise LockNotHeld(f"Phase {phase.pk} is not locked. Call lock_phase first, inside a transaction.")


def require_challenge_lock(challenge: Challenge) -> None:
    """Raise LockNotHeld unless the present transaction has locked the challenge."""
    if not any(lock.challenge_id == challenge.pk for lock in _held_locks()):
        raise LockNotHeld(
            f"Challenge {challenge.pk} is not locked. Call lock_challenge first, inside a transaction."
        )


def _held_locks() -> Iterator[_HeldLock]:
    for registered in reversed(connection.run_on_commit):
        if isinstance(callback := registered[1], _HeldLock):
            yield callback
