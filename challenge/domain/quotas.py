"""How many runs a team has left."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

from challenge.domain.phases import moment
from challenge.domain.refusals import OverQuota
from challenge.models import Phase, Submission, Team


@dataclass(frozen=True)
class Quota:
    remaining: int | None  # None is unlimited.
    resets_at: datetime | None


def quota(phase: Phase, team: Team, *, at: datetime) -> Quota:
    if phase.daily_quota is None:
        return Quota(None, None)
    start = datetime.combine(at.astimezone(UTC).date(), time.min, UTC)
    end = start + timedelta(days=1)
    today = phase.submissions.filter(team=team, received_at__gte=start, received_at__lt=end)
    return Quota(max(0, phase.daily_quota - today.exclude(charge=Submission.Charge.FREE).count()), end)


def require_quota(phase: Phase, team: Team, *, at: datetime) -> None:
    left = quota(phase, team, at=at)
    if left.remaining == 0 and left.resets_at:
        message = f"Your team has no runs left today. The quota resets on {moment(left.resets_at)}."
        raise OverQuota("over-quota", message)


def settle(submission: Submission, *, scored: bool) -> None:
    """A submission's first outcome decides its charge for good."""
    charge = Submission.Charge.CHARGED if scored else Submission.Charge.FREE
    Submission.objects.filter(pk=submission.pk, charge=Submission.Charge.RESERVED).update(charge=charge)
