"""Work out a phase's deadlines, its public and private cases, and the ground truth and settings that score
it.
"""

from collections import defaultdict
from datetime import datetime, timedelta

from django.db.models import DateTimeField, Min, Q, QuerySet
from django.utils import timezone

from challenge.domain.errors import Forbidden, NotReady
from challenge.infrastructure.prepared_queries import Parameter, PreparedQuery
from challenge.models import Grant, Phase, Protocol, Task, Team
from evaluation.algorithms import settings as algorithm_settings


def current(task: Task) -> Phase | None:
    """Return the phase that a task's page shows by default, or None if the task has no phase.

    That is the open phase that opened last, else the last that has closed, else the next to open.
    """
    now = timezone.now()
    phases = list(task.phases.all())
    opened = [phase for phase in phases if phase.opens_at <= now]
    still_open = [phase for phase in opened if not has_closed(phase, at=now)]
    candidates = still_open or opened or phases[:1]
    return candidates[-1] if candidates else None


def next_date(now: datetime) -> datetime | None:
    """Return the first time from `now` on at which any phase opens, closes, freezes or reaches another of
    its dates, or None if all have passed.
    """
    dates = [field.name for field in Phase._meta.fields if isinstance(field, DateTimeField)]
    earliest = Phase.objects.aggregate(
        **{f"next_{name}": Min(name, filter=Q(**{f"{name}__gte": now})) for name in dates}
    )
    return min(filter(None, earliest.values()), default=None)


def takes_code(phase: Phase) -> bool:
    """Return whether the algorithms that a phase takes are zips of code, and not images."""
    algorithm = phase.protocol.algorithm if phase.protocol else phase.first_algorithm
    return phase.takes_algorithms and algorithm_settings.takes_code(algorithm)


def grant_of(phase: Phase, team: Team | None) -> Grant:
    """Return the extra time and quota that a team was granted in a phase, or an empty
    grant if it has none.
    """
    found = _grants(phase.pk, team.pk) if team else []
    return found[0] if found else Grant()


@PreparedQuery
def _grants(phase: Parameter, team: Parameter) -> QuerySet[Grant]:
    return Grant.objects.filter(phase=phase, team=team)


def grants_of(team: Team) -> defaultdict[int, Grant]:
    """Return a team's grant in every phase, by the phase's id. It is empty where the team has none."""
    return defaultdict(Grant, {grant.phase_id: grant for grant in team.grants.all()})


def deadline(phase: Phase, team: Team | None) -> datetime | None:
    """Return the time by which a team's last upload must be received, or None if there is no deadline.

    This allows for any extension that the team was granted. Revealing the final results ends every extension.
    """
    return deadline_with(phase, grant_of(phase, team) if phase.closes_at else Grant())


def deadline_with(phase: Phase, grant: Grant) -> datetime | None:
    """Return the deadline of the team that has this grant, as `deadline` does, without a query."""
    if phase.closes_at is None:
        return phase.revealed_at
    extension = grant.closes_at or phase.closes_at
    return _cut_short_by_reveal(phase, max(phase.closes_at, extension))


def has_closed(phase: Phase, *, at: datetime, team: Team | None = None) -> bool:
    return _has_passed(deadline(phase, team), at)


def choice_deadline(phase: Phase, team: Team | None) -> datetime | None:
    """Return the time until which a team can choose its final submission, or None if there is no limit."""
    uploads_end = _end_of_grace(phase, team)
    if uploads_end is None:
        return None
    return _cut_short_by_reveal(phase, max(uploads_end, phase.choice_closes_at or uploads_end))


def release_time(phase: Phase) -> datetime:
    """Return the time from which participants can download the phase's starter kit and attachments."""
    return phase.release_at or phase.opens_at


def require_open(phase: Phase, team: Team, *, at: datetime, begun_at: datetime | None = None) -> None:
    """Refuse a submission that arrives before its phase opens or after the team's deadline.

    A resumable upload that began before the deadline gets some extra time to finish.
    """
    if at < phase.opens_at:
        raise Forbidden("not-open", f"{phase.title} opens on {format_time(phase.opens_at)}.")
    if not _has_passed(phase.ends_at, at):  # No team's deadline is earlier than this.
        return
    end = deadline(phase, team)
    assert end is not None
    began_in_time = begun_at is not None and begun_at <= end
    if _has_passed(_end_of_grace(phase, team) if began_in_time else end, at):
        raise Forbidden("closed", f"{phase.title} closed on {format_time(end)}.")


def may_choose(phase: Phase, team: Team) -> bool:
    """Return whether the team can still choose which of its submissions is the final one."""
    return not _has_passed(choice_deadline(phase, team), timezone.now())


def public_split(phase: Phase, protocol: Protocol) -> str | None:
    """Return the name of the set of cases (split) whose scores are public during the phase, or None if all
    are private.
    """
    name = "all" if "all" in protocol.split_sizes and not phase.private else "public"
    return name if name in protocol.split_sizes else None


def private_split(phase: Phase, protocol: Protocol) -> str | None:
    """Return the name of the set of cases (split) whose scores stay hidden until the phase's final results
    are revealed, or None if all are public.
    """
    name = "all" if "all" in protocol.split_sizes and phase.private else "private"
    return name if name in protocol.split_sizes else None


def active_protocol(phase: Phase) -> Protocol:
    """Return the protocol (ground truth and settings) that the phase's leaderboard is scored by, or refuse if
    there is no ground truth yet.
    """
    if phase.protocol is None:
        raise being_prepared()
    return phase.protocol


def scoring_protocol(phase: Phase) -> Protocol:
    """Return the ground truth, settings and version of the scoring code (a protocol) that score a phase's new
    uploads.

    While the phase is moving to a newer version of its scoring code, the newer version is used.
    """
    upgrade = phase.rescores.open_upgrades().select_related("new").first()
    return upgrade.new if upgrade else active_protocol(phase)


def being_prepared() -> NotReady:
    return NotReady("being-prepared", "This task is still being prepared. Try again shortly.")


def format_time(time: datetime) -> str:
    """Format a time in the reader's time zone, such as "3 Mar 2027, 23:59 UTC"."""
    local = timezone.localtime(time)
    return f"{local.day} {local:%b %Y, %H:%M %Z}"


def _end_of_grace(phase: Phase, team: Team | None) -> datetime | None:
    end = deadline(phase, team)
    if end is None:
        return None
    return _cut_short_by_reveal(phase, end + timedelta(minutes=phase.grace_minutes))


def _cut_short_by_reveal(phase: Phase, end: datetime) -> datetime:
    return min(end, phase.revealed_at or end)


def _has_passed(end: datetime | None, now: datetime) -> bool:
    return end is not None and now > end
