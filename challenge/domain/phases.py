"""Which phase is meant, whether it is open, and its lock."""

from datetime import datetime

from django.utils import timezone

from challenge.domain.refusals import Forbidden, NotReady
from challenge.models import Phase, Protocol, Task


def lock(phase: Phase) -> Phase:
    """The phase as it is now, held until the transaction ends.

    Submitting, recording a result and changing the protocol all take it, so they happen in turn.
    """
    return Phase.objects.select_for_update(no_key=True).get(pk=phase.pk)


def current(task: Task) -> Phase | None:
    """The open phase that opened last, else the last that has closed, else the next to open."""
    now, phases = timezone.now(), list(task.phases.all())
    begun = [phase for phase in phases if phase.opens_at <= now]
    candidates = [phase for phase in begun if is_open(phase, at=now)] or begun or phases[:1]
    return candidates[-1] if candidates else None


def is_open(phase: Phase, *, at: datetime) -> bool:
    return phase.opens_at <= at and (phase.closes_at is None or at <= phase.closes_at)


def require_open(phase: Phase, *, at: datetime) -> None:
    if at < phase.opens_at:
        raise Forbidden("not-open", f"{phase.title} opens on {moment(phase.opens_at)}.")
    if phase.closes_at is not None and at > phase.closes_at:
        raise Forbidden("closed", f"{phase.title} closed on {moment(phase.closes_at)}.")


def active_protocol(phase: Phase) -> Protocol:
    if phase.protocol is None:
        raise being_prepared()
    return phase.protocol


def being_prepared() -> NotReady:
    return NotReady("being-prepared", "This task is still being prepared. Try again shortly.")


def moment(time: datetime) -> str:
    local = timezone.localtime(time)
    return f"{local.day} {local:%b %Y, %H:%M %Z}"
