"""Publish (reveal) a phase's private scores, by date or by hand, once nothing can change its ranking any
more.
"""

import logging
from datetime import datetime

from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from challenge.domain.common import audit, locks, phases
from challenge.domain.errors import Conflict, Refused
from challenge.domain.jobs import mail
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.leaderboards.rows import Rows
from challenge.domain.papers import duties
from challenge.domain.protocols import ratings, rescoring
from challenge.domain.submissions import arrivals, moderation, program_runs
from challenge.models import Evaluation, Phase, Team, User
from evaluation import wording
from evaluation.pipeline import kinds


def obstacles(phase: Phase, *, at: datetime) -> list[str]:
    """List in sentences why a phase's ranking could still change.

    The final results are not published until there is no reason left.
    """
    protocol, reasons = phase.protocol, []
    if protocol is None:
        return ["The phase has no ground truth."]
    ends = [
        phases.choice_deadline(phase, team) for team in (None, *(grant.team for grant in phase.grants.all()))
    ]
    last = max(filter(None, ends), default=None)
    if last is None:
        reasons.append("The phase has no deadline.")
    elif last >= at:
        reasons.append(f"Teams can upload or choose their final submission until {phases.format_time(last)}.")
    evaluations = moderation.still_competing(protocol.evaluations.all())
    arriving = phase.arrivals.filter(received_at__range=(at - arrivals.MAX_ARRIVAL_TIME, last or at))
    finalizing = phase.uploads.filter(settling_until__isnull=False, team__isnull=False)
    if arriving.exists() or finalizing.exists():
        reasons.append("An upload has arrived, and is still being stored.")
    for count, state in (
        (evaluations.filter(status__in=Evaluation.UNFINISHED).count(), "still to be scored"),
        (evaluations.filter(status=Evaluation.Status.FAILED).count(), "failed, and to be retried"),
        (evaluations.filter(held=True).count(), "held for a decision"),
        (
            program_runs.without_private_score(evaluations).count(),
            "without a score on the private cases, and flagged for a decision",
        ),
    ):
        if count:
            reasons.append(f"{wording.count(count, 'submission')} {state}.")
    if caveats := [metric.name for metric in protocol.metrics if metric.caveat]:
        rows = Rows(phase, protocol, leaderboard_entries.final_leaderboard(phase, protocol))
        if count := sum(any(row.metrics[name] for name in caveats) for row in rows):
            reasons.append(
                f"{wording.count(count, 'submission')} on the final leaderboard still to be rated by "
                "people. Enter the ratings, then freeze them, which applies them to the scores."
            )
    reasons += ratings.reveal_obstacles(phase)
    if rescoring.is_changing(phase):
        reasons.append("The phase's submissions are being scored again.")
    return reasons


def request(phase: Phase, *, by: User) -> bool:
    """Publish a phase's final results now if its ranking can no longer change, and otherwise as soon as that
    is so.

    Return whether it was revealed now.
    """
    # The obstacles depend on the verifier's attributes, so import the plug-in before locking.
    kinds.load_if_installed(phase.task.kind)
    with transaction.atomic():
        phase = _lock_unrevealed(phase)
        now = timezone.now()
        audit.save_changes(by, "reveal.requested", phase, {"reveal_requested_at": now})
        if not obstacles(phase, at=now):
            _reveal(phase, at=now, by=by)
    return phase.revealed_at is not None


@transaction.atomic
def cancel_request(phase: Phase, *, by: User) -> None:
    """Cancel an organizer's request to publish a phase's final results, if the request is still waiting."""
    audit.save_changes(by, "reveal.cancelled", _lock_unrevealed(phase), {"reveal_requested_at": None})


def is_due(phase: Phase, *, at: datetime) -> bool:
    """Return whether a phase's final results are due to be published, by their date or on an organizer's
    request.
    """
    return Phase.objects.filter(_due(at), pk=phase.pk).exists()


@transaction.atomic
def force(phase: Phase, *, reason: str, by: User) -> None:
    """Publish a phase's final results at once, even though its ranking could still change.

    This also ends uploads and the choice of final submissions.
    """
    if not reason.strip():
        raise Refused(
            "no-reason",
            "Give a reason for revealing the results now. It is shown in the leaderboard's history.",
        )
    _reveal(_lock_unrevealed(phase), at=timezone.now(), by=by, reason=reason)


def reveal_due() -> None:
    """Publish the final results of each phase that is due and whose ranking cannot change.

    Workers call this regularly.
    """
    for due in Phase.objects.filter(_due(Now())).annotate(now=Now()):
        try:
            _reveal_if_final(due, at=due.now)
        # An error in one phase must not keep the others hidden.
        except Exception:
            logging.getLogger(__name__).exception("Could not reveal the final results of phase %s.", due.pk)


def _due(at: datetime | Now) -> Q:
    """Select the phases whose final results are due to be revealed.

    Only a published challenge is revealed by date, since a copied draft may still have last year's dates.
    """
    by_date = Q(reveal_at__lte=at, task__challenge__published=True)
    return Q(revealed_at=None) & (by_date | Q(reveal_requested_at__isnull=False))


def _reveal_if_final(due: Phase, *, at: datetime) -> None:
    if not obstacles(due, at=at):
        with transaction.atomic():
            phase = locks.lock_phase(due)
            if is_due(phase, at=at) and not obstacles(phase, at=at):
                _reveal(phase, at=at, by=None)


def _lock_unrevealed(phase: Phase) -> Phase:
    phase = locks.lock_phase(phase)
    phases.active_protocol(phase)
    if phase.revealed_at is not None:
        raise Conflict("revealed", "This phase's final results have already been revealed.")
    return phase


def _reveal(phase: Phase, *, at: datetime, by: User | None, reason: str = "") -> None:
    audit.save_changes(by, "phase.revealed", phase, {"revealed_at": at}, reason=reason, public=True)
    leaderboard_entries.refresh(phase)
    if lacking := duties.teams_without_paper(phase):
        audit.record(None, "paper.missing", phase, after={"teams": len(lacking)}, public=True)
    entered = phase.submissions.values("team")
    of_merged_teams = Team.objects.filter(pk__in=entered).values("last_member")
    entrants = User.objects.filter(Q(memberships__team__in=entered) | Q(pk__in=of_merged_teams))
    text = f"The final ranking of {phase} is out."
    mail.to_users(entrants, f"{phase.challenge}: final ranking", text, path=phase.get_absolute_url())
