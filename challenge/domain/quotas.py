"""How many runs a team has left."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

from django.db.models import Count, Q

from challenge.domain import phases
from challenge.domain.refusals import OverQuota
from challenge.models import Phase, Submission, Team

MOST_UNCHARGED_A_DAY = 100


@dataclass(frozen=True)
class Quota:
    """None is unlimited."""

    daily: int | None
    total: int | None
    left_today: int | None
    left_in_total: int | None
    uncharged_today: int
    midnight: datetime | None  # None on the last day.

    @property
    def remaining(self) -> int | None:
        return min((left for left in (self.left_today, self.left_in_total) if left is not None), default=None)

    @property
    def resets_at(self) -> datetime | None:
        """None if a new day brings no more runs."""
        if self.left_today is None or (
            self.left_in_total is not None and self.left_in_total <= self.left_today
        ):
            return None
        return self.midnight


def quota(phase: Phase, team: Team, *, at: datetime) -> Quota:
    """A team's own runs count, and so do those that its members, past or present, brought to it."""
    end = phases.deadline(phase, team)
    # A grace period belongs to the last day, even where it passes midnight.
    day = min(at, end - timedelta(microseconds=1)) if end else at
    start = datetime.combine(day.astimezone(UTC).date(), time.min, UTC)
    midnight = None if end and end <= start + timedelta(days=1) else start + timedelta(days=1)
    borne = Submission.borne_by.through.objects.filter(user__in=team.memberships.values("user"))
    ours = Q(team=team) | Q(pk__in=borne.values("submission")) | Q(pk__in=team.brought_runs.values("pk"))
    today = Q(received_at__gte=start) & (Q(received_at__lt=midnight) if midnight else Q())
    costly = ~Q(charge=Submission.Charge.FREE)
    used = phase.submissions.filter(ours).aggregate(
        today=Count("pk", filter=today & costly),
        total=Count("pk", filter=costly),
        uncharged=Count("pk", filter=today & ~Q(charge=Submission.Charge.CHARGED)),
    )
    grant = phases.grant(phase, team)
    daily = None if phase.daily_quota is None else phase.daily_quota + grant.extra_daily
    total = None if phase.total_quota is None else phase.total_quota + grant.extra_total
    return Quota(
        daily=daily,
        total=total,
        left_today=None if daily is None else max(0, daily - used["today"]),
        left_in_total=None if total is None else max(0, total - used["total"]),
        uncharged_today=used["uncharged"],
        midnight=midnight,
    )


def require_quota(phase: Phase, team: Team, *, at: datetime) -> None:
    left = quota(phase, team, at=at)
    later = f"Go on after {phases.moment(left.midnight)}." if left.midnight else "It is the phase's last day."
    if left.left_in_total == 0:
        raise OverQuota("over-quota", "Your team has no runs left in this phase.")
    if left.left_today == 0:
        raise OverQuota("over-quota", f"Your team has no runs left today. {later}")
    if left.uncharged_today >= MOST_UNCHARGED_A_DAY:
        message = f"Your team has {MOST_UNCHARGED_A_DAY} unscored uploads today. {later}"
        raise OverQuota("too-many-uploads", message)


def settle(submission: Submission, *, scored: bool) -> None:
    """A submission's first outcome decides its charge for good."""
    charge = Submission.Charge.CHARGED if scored else Submission.Charge.FREE
    Submission.objects.filter(pk=submission.pk, charge=Submission.Charge.RESERVED).update(charge=charge)
