"""Showing a phase's private scores, once its ranking is final."""

import logging
from datetime import datetime

from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from challenge.domain.common import audit, phases
from challenge.domain.errors import Conflict, Refused
from challenge.domain.jobs import mail
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.leaderboards.rows import Rows
from challenge.domain.protocols import ratings, rescoring
from challenge.domain.submissions import moderation, submitting
from challenge.models import Evaluation, Phase, Team, User
from evaluation import wording


def obstacles(phase: Phase, *, at: datetime) -> list[str]:
    """Why the ranking could still change."""
    protocol, found = phase.protocol, []
    if protocol is None:
        return ["The phase has no truth."]
    ends = [
        phases.choice_deadline(phase, team) for team in (None, *(grant.team for grant in phase.grants.all()))
    ]
    last = max(filter(None, ends), default=None)
    if last is None:
        found.append("The phase has no deadline.")
    elif last >= at:
        found.append(f"Teams can upload or choose until {phases.moment(last)}.")
    runs = moderation.in_contention(protocol.evaluations.all())
    arriving = phase.arrivals.filter(received_at__range=(at - submitting.LONGEST_ARRIVAL, last or at))
    settling = phase.uploads.filter(settling_until__isnull=False, team__isnull=False)
    for count, state in (
        (arriving.count() + settling.count(), "being stored"),
        (runs.filter(status__in=Evaluation.UNFINISHED).count(), "still to be scored"),
        (runs.filter(status=Evaluation.Status.FAILED).count(), "failed, and to be retried"),
        (runs.filter(held=True).count(), "held for a decision"),
    ):
        if count:
            found.append(f"{wording.count(count, 'run')} {state}.")
    if caveats := [metric.name for metric in protocol.metrics if metric.caveat]:
        rows = Rows(phase, protocol, leaderboard_entries.final_board(phase, protocol))
        if count := sum(any(row.metrics[name] for name in caveats) for row in rows):
            found.append(f"{wording.count(count, 'run')} on the final board still to be rated, and frozen.")
    found += ratings.reveal_obstacles(phase)
    if rescoring.is_changing(phase):
        found.append("A re-score is under way.")
    return found


@transaction.atomic
def request(phase: Phase, *, by: User) -> bool:
    """Reveal now if nothing is in the way, else as soon as that is so. True if it was now."""
    phase, now = _lock_unrevealed(phase), timezone.now()
    audit.change(by, "reveal.requested", phase, {"reveal_requested_at": now})
    if not obstacles(phase, at=now):
        _reveal(phase, at=now, by=by)
    return phase.revealed_at is not None


@transaction.atomic
def cancel_request(phase: Phase, *, by: User) -> None:
    """Take back a reveal that was asked for by hand, and still waits."""
    audit.change(by, "reveal.cancelled", _lock_unrevealed(phase), {"reveal_requested_at": None})


def is_due(phase: Phase, *, at: datetime) -> bool:
    """Tell whether the phase is to be revealed as soon as nothing is in the way."""
    return Phase.objects.filter(_due(at), pk=phase.pk).exists()


@transaction.atomic
def force(phase: Phase, *, reason: str, by: User) -> None:
    """Reveal in spite of any obstacle. It ends uploads and choices too."""
    if not reason.strip():
        raise Refused("no-reason", "Give a reason: the board's history shows it.")
    _reveal(_lock_unrevealed(phase), at=timezone.now(), by=by, reason=reason)


def reveal_due() -> None:
    """Workers call this as they sweep. It goes by the database's clock."""
    for due in Phase.objects.filter(_due(Now())).annotate(now=Now()):
        try:
            _reveal_if_final(due, at=due.now)
        except Exception:  # One phase's fault must not keep the others hidden.
            logging.getLogger(__name__).exception("Could not reveal phase %s.", due.pk)


def _due(at: datetime | Now) -> Q:
    """A draft's dates may still be last year's, so only a published challenge is revealed by its date."""
    by_date = Q(reveal_at__lte=at, task__challenge__published=True)
    return Q(revealed_at=None) & (by_date | Q(reveal_requested_at__isnull=False))


def _reveal_if_final(due: Phase, *, at: datetime) -> None:
    if not obstacles(due, at=at):
        with transaction.atomic():
            phase = phases.lock(due)
            if is_due(phase, at=at) and not obstacles(phase, at=at):
                _reveal(phase, at=at, by=None)


def _lock_unrevealed(phase: Phase) -> Phase:
    phase = phases.lock(phase)
    phases.active_protocol(phase)
    if phase.revealed_at is not None:
        raise Conflict("revealed", "This phase has been revealed.")
    return phase


def _reveal(phase: Phase, *, at: datetime, by: User | None, reason: str = "") -> None:
    audit.change(by, "phase.revealed", phase, {"revealed_at": at}, reason=reason, public=True)
    leaderboard_entries.refresh(phase)
    entered = phase.submissions.values("team")
    of_merged_teams = Team.objects.filter(pk__in=entered).values("last_member")
    entrants = User.objects.filter(Q(memberships__team__in=entered) | Q(pk__in=of_merged_teams))
    text = f"The final ranking of {phase} is out."
    mail.to_users(entrants, f"{phase.challenge}: final ranking", text, path=phase.get_absolute_url())
