"""Grant one team a later deadline or more submissions in a phase, and withdraw such a grant."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from challenge.domain.common import audit, locks, phases
from challenge.domain.errors import Conflict, NotFound, Refused
from challenge.domain.jobs import mail
from challenge.domain.participants import membership
from challenge.models import Grant, Phase, Team, User
from evaluation import wording

MAX_EXTRA = 1_000_000


@transaction.atomic
def give(
    phase: Phase,
    team: Team,
    *,
    closes_at: datetime | None = None,
    extra_daily: int = 0,
    extra_total: int = 0,
    reason: str,
    by: User,
) -> None:
    """Grant a team more submissions or a later deadline, in addition to anything that it
    was granted before.
    """
    if closes_at is not None:  # A later deadline can finish merges, which change teams.
        locks.lock_challenge(phase.challenge)
    phase = _lock(phase, reason)
    if closes_at is not None:
        _require_extension(phase, team, closes_at)
    if extra_daily and phase.daily_quota is None:
        raise Refused("unlimited", "This phase has no daily limit, so there is none to raise.")
    if extra_total and phase.total_quota is None:
        raise Refused("unlimited", "This phase has no limit in total, so there is none to raise.")
    grant, _ = Grant.objects.get_or_create(phase=phase, team=team)
    values = {
        "closes_at": closes_at or grant.closes_at,
        "extra_daily": grant.extra_daily + extra_daily,
        "extra_total": grant.extra_total + extra_total,
    }
    if max(grant.extra_daily + extra_daily, grant.extra_total + extra_total) > MAX_EXTRA:
        raise Refused("too-many", f"A team can be granted up to {MAX_EXTRA:,} more submissions.")
    if not audit.save_changes(by, "grant.given", grant, values, reason=reason):
        raise Conflict(
            "no-change",
            "The team would get nothing that it does not already have. Give it a later deadline, or "
            "more submissions.",
        )
    if closes_at is not None:
        membership.finish_merges(phase, only_into=team)
    given = _in_words(closes_at, extra_daily, extra_total)
    _notify(phase, team, f"You were granted {given}. {_describe_terms(phase, team)}\n{reason}")


@transaction.atomic
def withdraw(phase: Phase, team: Team, *, reason: str, by: User) -> None:
    """Withdraw all the extra time and quota that a team was granted.

    The submissions that it made still count.
    """
    phase = _lock(phase, reason)
    grant = phase.grants.filter(team=team).first()
    if grant is None:
        raise NotFound(
            "not-found",
            f"{team.name} has no extra submissions or extended deadline to withdraw in this phase.",
        )
    before = {name: getattr(grant, name) for name in ("closes_at", "extra_daily", "extra_total")}
    audit.record(by, "grant.withdrawn", grant, before=before, reason=reason)
    grant.delete()
    _notify(phase, team, f"What you had been granted was withdrawn. {_describe_terms(phase, team)}\n{reason}")


def describe(grant: Grant) -> str:
    """Describe in words the later deadline and extra submissions that organizers have granted to a team.

    Anything that no longer exceeds the phase's own deadline or limits is left out.
    """
    phase = grant.phase
    extends = grant.closes_at and phase.closes_at and grant.closes_at > phase.closes_at
    words = _in_words(
        grant.closes_at if extends else None,
        0 if phase.daily_quota is None else grant.extra_daily,
        0 if phase.total_quota is None else grant.extra_total,
    )
    return words or "nothing beyond what every team has"


def _lock(phase: Phase, reason: str) -> Phase:
    phase = locks.lock_phase(phase)
    if phase.revealed_at:
        raise Conflict(
            "revealed", "This phase's final results have been revealed, so it accepts no more submissions."
        )
    if not reason.strip():
        raise Refused(
            "no-reason",
            "Give a reason for changing the team's deadline or submission limit. It is sent to the team.",
        )
    return phase


def _require_extension(phase: Phase, team: Team, closes_at: datetime) -> None:
    if phase.closes_at is None:
        raise Refused("no-deadline", "This phase has no deadline, so there is none to extend.")
    if closes_at <= phase.closes_at:
        message = (
            f"Every team has until {phases.format_time(phase.closes_at)}. Give this team a later deadline, "
            "or leave the deadline field empty."
        )
        raise Refused("not-later", message)
    if (present := phases.deadline(phase, team)) and closes_at < present:
        message = (
            f"{team.name} already has until {phases.format_time(present)}. To shorten that, first "
            "withdraw the extension that it was granted."
        )
        raise Refused("not-later", message)
    if closes_at <= timezone.now():
        raise Refused("past", f"{phases.format_time(closes_at)} has passed. Give a deadline in the future.")


def _in_words(closes_at: datetime | None, extra_daily: int, extra_total: int) -> str:
    parts = []
    if closes_at:
        parts.append(f"time until {phases.format_time(closes_at)}")
    if extra_daily:
        parts.append(f"{wording.count(extra_daily, 'more submission')} a day")
    if extra_total:
        parts.append(f"{wording.count(extra_total, 'more submission')} in total")
    return " and ".join(parts)


def _describe_terms(phase: Phase, team: Team) -> str:
    """Describe in a sentence or two the quotas and the deadline that now apply to a team."""
    grant = phases.grant_of(phase, team)
    limits = []
    sentences = []
    if phase.daily_quota is not None:
        limits.append(f"{phase.daily_quota + grant.extra_daily} a day")
    if phase.total_quota is not None:
        limits.append(f"{phase.total_quota + grant.extra_total} in total")
    if limits:
        sentences.append(f"Your limit on submissions is {' and '.join(limits)}.")
    if deadline := phases.deadline(phase, team):
        verb = "was" if deadline < timezone.now() else "is"
        sentences.append(f"Your deadline {verb} {phases.format_time(deadline)}.")
    return " ".join(sentences)


def _notify(phase: Phase, team: Team, text: str) -> None:
    mail.notify_team(team, f"Your terms in {phase.task.title}, {phase.title}, changed", text)
