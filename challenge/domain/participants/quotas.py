"""Count how many submissions a team has left in a phase, today and in total."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

from django.db.models import Case, Model, Q, QuerySet, When

from challenge.domain.common import phases
from challenge.domain.errors import OverQuota
from challenge.infrastructure.prepared_queries import Parameter, PreparedQuery
from challenge.models import Grant, Membership, Phase, Sanction, Submission, Team

MAX_UNSCORED_PER_DAY = 100


@dataclass(frozen=True)
class Quota:
    """A team's submission limits in one phase, and what is left of them. A limit of None means unlimited."""

    daily: int | None
    total: int | None
    left_today: int | None
    left_in_total: int | None
    # Today's uploads that are still unscored, or that were free because they were not scored.
    uncharged_today: int
    midnight: datetime | None  # The next midnight in UTC, or None on the phase's last day.

    @property
    def remaining(self) -> int | None:
        """Return how many submissions the team can make right now, or None if there is no limit."""
        return min((left for left in (self.left_today, self.left_in_total) if left is not None), default=None)

    @property
    def usable_today(self) -> int | None:
        """Return how many submissions the daily quota still allows today, capped by the total quota."""
        return None if self.left_today is None else self.remaining

    @property
    def resets_at(self) -> datetime | None:
        """Return when the team gets more submissions, or None if a new day would not bring any."""
        if self.left_today is None:
            return None
        if self.left_in_total is not None and self.left_in_total <= self.left_today:
            return None
        return self.midnight


def quota(phase: Phase, team: Team, *, at: datetime) -> Quota:
    """Count the submissions that a team has left.

    Identical files count once, whichever members uploaded them.
    """
    return _quota(phase, phases.grant_of(phase, team), _counted_in(phase.pk, team.pk), at)


def quotas_in(chosen: Sequence[Phase], team: Team, *, at: datetime) -> dict[Phase, Quota]:
    """Return a team's `quota` in each of some phases, in two queries."""
    grants = phases.grants_of(team)
    counted = defaultdict(list)
    for submission in _counted(counting_against(team)).filter(phase__in=chosen):
        counted[submission.phase_id].append(submission)
    return {phase: _quota(phase, grants[phase.pk], counted[phase.pk], at) for phase in chosen}


def _counted(selection: Q) -> QuerySet[Submission]:
    submissions = Submission.objects.filter(selection).order_by()
    return submissions.only("phase", "file", "weights", "received_at", "charge")


@PreparedQuery
def _counted_in(phase: Parameter, team: Parameter) -> QuerySet[Submission]:
    """Select what `counting_against` does in one phase, without reading the phase's other submissions.

    The phase is tested in a CASE, so that no database starts from it, whatever it knows of the table.
    """
    own = Submission.objects.filter(team=team).order_by().values("pk")
    is_in_phase = Case(When(phase=phase, then=True), default=False)
    return _counted(Q(pk__in=own.union(*_inherited_ids(team), all=True))).filter(is_in_phase)


def _quota(phase: Phase, grant: Grant, counted: Iterable[Submission], at: datetime) -> Quota:
    end = phases.deadline_with(phase, grant)
    # The grace period counts as part of the last day, even if it runs past midnight.
    day = min(at, end - timedelta(microseconds=1)) if end else at
    start = datetime.combine(day.astimezone(UTC).date(), time.min, UTC)
    midnight = None if end and end <= start + timedelta(days=1) else start + timedelta(days=1)
    charged, charged_before, charged_today = set(), set(), set()
    uncharged_today = 0
    for submission in counted:
        received_at, charge = submission.received_at, submission.charge
        content = (submission.file_id, submission.weights_id)  # An image with other weights counts anew.
        is_today = start <= received_at and (midnight is None or received_at < midnight)
        if is_today and charge != Submission.Charge.CHARGED:
            uncharged_today += 1
        if charge != Submission.Charge.FREE:
            charged.add(content)
            if received_at < start:
                charged_before.add(content)
            elif is_today:
                charged_today.add(content)
    daily = None if phase.daily_quota is None else phase.daily_quota + grant.extra_daily
    total = None if phase.total_quota is None else phase.total_quota + grant.extra_total
    return Quota(
        daily=daily,
        total=total,
        left_today=None if daily is None else max(0, daily - len(charged_today - charged_before)),
        left_in_total=None if total is None else max(0, total - len(charged)),
        uncharged_today=uncharged_today,
        midnight=midnight,
    )


def counting_against(team: Team) -> Q:
    """Select the submissions that use up a team's quota.

    Quota follows people, so these include what its past and present members submitted in their earlier teams.
    """
    of_members, brought = _inherited_ids(team)
    return Q(team=team) | Q(pk__in=of_members) | Q(pk__in=brought)


def _inherited_ids(team: Team | Parameter) -> list[QuerySet[Model, Mapping[str, object]]]:
    """Return queries for the submissions that a team's members bear, and for those that they brought."""
    members = Membership.objects.filter(team=team).values("user")
    return [
        Submission.borne_by.through.objects.filter(user__in=members).values("submission"),
        Submission.brought_to.through.objects.filter(team=team).values("submission"),
    ]


def with_content(content: str) -> Q:
    """Select the submissions with this content: a file's SHA-256, followed by that of its weights, if any."""
    return Q(file=content[:64], weights=content[64:] or None)


def used(phase: Phase, selection: Q) -> int:
    """Count how much of a phase's total quota the selected submissions use."""
    charged = phase.submissions.filter(selection).exclude(charge=Submission.Charge.FREE)
    return charged.order_by().values("file", "weights").distinct().count()


def allowed_so_far(phase: Phase, team: Team, *, at: datetime) -> int | None:
    """Return how many submissions a team could have made since the phase opened, or None if there is no
    limit.
    """
    grant, limits = phases.grant_of(phase, team), []
    if phase.total_quota is not None:
        limits.append(phase.total_quota + grant.extra_total)
    if phase.daily_quota is not None:
        days = (at.astimezone(UTC).date() - phase.opens_at.astimezone(UTC).date()).days + 1
        limits.append(max(days, 1) * (phase.daily_quota + grant.extra_daily))
    return min(limits, default=None)


def require_quota(phase: Phase, team: Team, *, at: datetime, content: str = "") -> None:
    """Refuse an upload if its team has reached the phase's daily or total limit of submissions.

    A file that has already been counted may be sent again, if this team submitted it, or a dissolved team
    that has left the leaderboard.
    """
    left = quota(phase, team, at=at)
    is_paid_for = left.remaining == 0 and bool(content) and _is_paid_for(phase, team, content)
    if left.midnight:
        later = f"You can submit again after {phases.format_time(left.midnight)}."
    else:
        later = "The phase closes before your daily limit resets."
    if left.left_in_total == 0 and not is_paid_for:
        raise OverQuota("over-quota", "Your team has no submissions left in this phase.")
    if left.left_today == 0 and not is_paid_for:
        raise OverQuota("over-quota", f"Your team has no submissions left today. {later}")
    if left.uncharged_today >= MAX_UNSCORED_PER_DAY:
        message = f"Your team has reached the daily limit of {MAX_UNSCORED_PER_DAY} unscored uploads. {later}"
        raise OverQuota("too-many-uploads", message)


def charge_or_refund(submission: Submission, *, scored: bool) -> None:
    """Count a submission against its team's submission limit if it was scored, and otherwise give the team
    that try back.

    Later calls for the same submission change nothing.
    """
    charge = Submission.Charge.CHARGED if scored else Submission.Charge.FREE
    Submission.objects.filter(pk=submission.pk, charge=Submission.Charge.RESERVED).update(charge=charge)


def _is_paid_for(phase: Phase, team: Team, content: str) -> bool:
    stranded = Q(team__in=phase.departed.filter(sanction=Sanction.NONE), sanction=Sanction.NONE)
    return used(phase, counting_against(team) & with_content(content) & (Q(team=team) | stranded)) > 0
