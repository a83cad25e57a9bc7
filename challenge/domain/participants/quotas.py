"""How many runs a team has left."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

from django.db.models import Q, QuerySet

from challenge.domain.common import phases
from challenge.domain.errors import OverQuota
from challenge.models import Phase, Sanction, Submission, Team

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
    def usable_today(self) -> int | None:
        """Return what is left of the daily quota, as far as the total one allows."""
        return None if self.left_today is None else self.remaining

    @property
    def resets_at(self) -> datetime | None:
        """None if a new day brings no more runs."""
        if self.left_today is None or (
            self.left_in_total is not None and self.left_in_total <= self.left_today
        ):
            return None
        return self.midnight


def quota(phase: Phase, team: Team, *, at: datetime) -> Quota:
    """Count what the team has left. A file is charged once, however many of its members have sent it."""
    end = phases.deadline(phase, team)
    # A grace period belongs to the last day, even where it passes midnight.
    day = min(at, end - timedelta(microseconds=1)) if end else at
    start = datetime.combine(day.astimezone(UTC).date(), time.min, UTC)
    midnight = None if end and end <= start + timedelta(days=1) else start + timedelta(days=1)
    ours = phase.submissions.filter(counting_against(team))
    today = {"received_at__gte": start} | ({"received_at__lt": midnight} if midnight else {})
    charged = ours.exclude(charge=Submission.Charge.FREE)
    first_sent_today = charged.filter(**today).exclude(
        file__in=charged.filter(received_at__lt=start).values("file")
    )
    grant = phases.grant(phase, team)
    daily = None if phase.daily_quota is None else phase.daily_quota + grant.extra_daily
    total = None if phase.total_quota is None else phase.total_quota + grant.extra_total
    return Quota(
        daily=daily,
        total=total,
        left_today=None if daily is None else max(0, daily - _count_files(first_sent_today)),
        left_in_total=None if total is None else max(0, total - _count_files(charged)),
        uncharged_today=ours.filter(**today).exclude(charge=Submission.Charge.CHARGED).count(),
        midnight=midnight,
    )


def counting_against(team: Team) -> Q:
    """Select the team's own submissions, and those that its members, past or present, brought to it."""
    borne = Submission.borne_by.through.objects.filter(user__in=team.memberships.values("user"))
    return Q(team=team) | Q(pk__in=borne.values("submission")) | Q(pk__in=team.brought_runs.values("pk"))


def used(phase: Phase, selection: Q) -> int:
    """Count how much of the phase's total quota the selected submissions take."""
    return _count_files(phase.submissions.filter(selection).exclude(charge=Submission.Charge.FREE))


def allowed_so_far(phase: Phase, team: Team, *, at: datetime) -> int | None:
    """Return how many submissions the team could have made since the phase opened. None is unlimited."""
    grant, limits = phases.grant(phase, team), []
    if phase.total_quota is not None:
        limits.append(phase.total_quota + grant.extra_total)
    if phase.daily_quota is not None:
        days = (at.astimezone(UTC).date() - phase.opens_at.astimezone(UTC).date()).days + 1
        limits.append(max(days, 1) * (phase.daily_quota + grant.extra_daily))
    return min(limits, default=None)


def require_quota(phase: Phase, team: Team, *, at: datetime, sha256: str = "") -> None:
    """Refuse an upload for which the team has no quota. A file that it has paid for needs none.

    That is so only if the paid submission is its own, or is off the leaderboard since its team dissolved.
    """
    stranded = Q(team__in=phase.departed.filter(sanction=Sanction.NONE), sanction=Sanction.NONE)
    paid = counting_against(team) & Q(file=sha256) & (Q(team=team) | stranded)
    is_paid_for = bool(sha256) and used(phase, paid) > 0
    left = quota(phase, team, at=at)
    later = f"Go on after {phases.moment(left.midnight)}." if left.midnight else "It is the phase's last day."
    if left.left_in_total == 0 and not is_paid_for:
        raise OverQuota("over-quota", "Your team has no runs left in this phase.")
    if left.left_today == 0 and not is_paid_for:
        raise OverQuota("over-quota", f"Your team has no runs left today. {later}")
    if left.uncharged_today >= MOST_UNCHARGED_A_DAY:
        message = f"Your team has {MOST_UNCHARGED_A_DAY} unscored uploads today. {later}"
        raise OverQuota("too-many-uploads", message)


def settle(submission: Submission, *, scored: bool) -> None:
    """A submission's first outcome decides its charge for good."""
    charge = Submission.Charge.CHARGED if scored else Submission.Charge.FREE
    Submission.objects.filter(pk=submission.pk, charge=Submission.Charge.RESERVED).update(charge=charge)


def _count_files(submissions: QuerySet[Submission]) -> int:
    return submissions.order_by().values("file").distinct().count()
