"""Which phase is meant, its deadlines, its splits and its lock."""

from datetime import datetime, timedelta

from django.utils import timezone

from challenge.domain.errors import Forbidden, NotReady
from challenge.models import Challenge, Grant, Phase, Protocol, Task, Team


def lock(phase: Phase) -> Phase:
    """The phase as it is now, held until the transaction ends.

    Whatever can change a quota, a board or the protocol takes it first, so these happen in turn.
    """
    return Phase.objects.select_for_update(no_key=True).get(pk=phase.pk)


def lock_all(challenge: Challenge) -> list[Phase]:
    """For a change to teams, which bears on every phase."""
    Challenge.objects.select_for_update(no_key=True).get(pk=challenge.pk)
    tasks = challenge.tasks.values("pk")
    return list(Phase.objects.select_for_update(no_key=True).filter(task__in=tasks).order_by("pk"))


def current(task: Task) -> Phase | None:
    """The open phase that opened last, else the last that has closed, else the next to open."""
    now, phases = timezone.now(), list(task.phases.all())
    begun = [phase for phase in phases if phase.opens_at <= now]
    candidates = [phase for phase in begun if not has_closed(phase, at=now)] or begun or phases[:1]
    return candidates[-1] if candidates else None


def grant(phase: Phase, team: Team | None) -> Grant:
    return (team and phase.grants.filter(team=team).first()) or Grant()


def deadline(phase: Phase, team: Team | None) -> datetime | None:
    """When the team's last upload must have been received. A reveal ends every extension."""
    own = phase.closes_at and max(phase.closes_at, grant(phase, team).closes_at or phase.closes_at)
    return min(filter(None, (own, phase.revealed_at)), default=None)


def has_closed(phase: Phase, *, at: datetime, team: Team | None = None) -> bool:
    return _past(deadline(phase, team), at)


def choice_deadline(phase: Phase, team: Team | None) -> datetime | None:
    uploads = _end_of_grace(phase, team)
    own = uploads and max(uploads, phase.choice_closes_at or uploads)
    return min(filter(None, (own, phase.revealed_at)), default=None)


def release(phase: Phase) -> datetime:
    return phase.release_at or phase.opens_at


def require_open(phase: Phase, team: Team, *, at: datetime, begun_at: datetime | None = None) -> None:
    """An upload that was begun by the deadline has the grace period to finish in."""
    if at < phase.opens_at:
        raise Forbidden("not-open", f"{phase.title} opens on {moment(phase.opens_at)}.")
    end = deadline(phase, team)
    if end and _past(_end_of_grace(phase, team) if begun_at and begun_at <= end else end, at):
        raise Forbidden("closed", f"{phase.title} closed on {moment(end)}.")


def may_choose(phase: Phase, team: Team) -> bool:
    return not _past(choice_deadline(phase, team), timezone.now())


def public_split(phase: Phase, protocol: Protocol) -> str | None:
    name = "all" if "all" in protocol.split_sizes and not phase.private else "public"
    return name if name in protocol.split_sizes else None


def private_split(phase: Phase, protocol: Protocol) -> str | None:
    name = "all" if "all" in protocol.split_sizes and phase.private else "private"
    return name if name in protocol.split_sizes else None


def active_protocol(phase: Phase) -> Protocol:
    if phase.protocol is None:
        raise being_prepared()
    return phase.protocol


def scoring_protocol(phase: Phase) -> Protocol:
    """Return the protocol that new uploads must suit. During an upgrade, that is the one to come."""
    upgrade = phase.rescores.filter(state="open", is_upgrade=True).select_related("new").first()
    return upgrade.new if upgrade else active_protocol(phase)


def being_prepared() -> NotReady:
    return NotReady("being-prepared", "This task is still being prepared. Try again shortly.")


def moment(time: datetime) -> str:
    local = timezone.localtime(time)
    return f"{local.day} {local:%b %Y, %H:%M %Z}"


def _end_of_grace(phase: Phase, team: Team | None) -> datetime | None:
    end = deadline(phase, team)
    return end and min(filter(None, (end + timedelta(minutes=phase.grace_minutes), phase.revealed_at)))


def _past(end: datetime | None, now: datetime) -> bool:
    return end is not None and now > end
