"""Count what happens in a challenge, for its organizers: open decisions, submissions and invalid files."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from uuid import UUID

from django.db.models import Count, Q, QuerySet
from django.db.models.functions import TruncDate
from django.utils import timezone

from challenge.domain.common import audiences
from challenge.domain.submissions import moderation
from challenge.models import Challenge, Evaluation, Registration, Sanction, Submission
from evaluation.contract import Problem

DAYS_SHOWN = 30
MAX_INVALID_READ = 1_000
_MAX_REASONS = 5


@dataclass(frozen=True)
class OpenDecisions:
    flagged_submissions: int
    registrations: int

    @property
    def total(self) -> int:
        return self.flagged_submissions + self.registrations


@dataclass(frozen=True)
class Totals:
    """The size of a challenge. Organizers' tests and baselines are not counted."""

    participants: int
    teams: int
    submitting_teams: int
    submissions: int
    in_last_day: int
    invalid: int
    unfinished: int


@dataclass(frozen=True)
class Day:
    """The teams' submissions that were received on one day, in the reader's time zone."""

    date: date
    invalid: int
    others: int

    @property
    def total(self) -> int:
        return self.invalid + self.others


@dataclass(frozen=True)
class InvalidReason:
    """One kind of error that made submissions to a task invalid, with the latest submission as an example."""

    task_title: str
    submissions: int
    teams: int
    example_id: UUID
    example_message: str


class _Occurrence(NamedTuple):
    task_title: str
    submission_id: UUID
    team_id: UUID
    message: str


def open_decisions(challenge: Challenge) -> OpenDecisions:
    return OpenDecisions(
        moderation.awaiting_decision(challenge).count(),
        challenge.registrations.filter(status=Registration.Status.PENDING).count(),
    )


def totals(challenge: Challenge) -> Totals:
    competing = Q(submission__team__dissolved_at=None, submission__team__sanction=Sanction.NONE)
    counts = _of_teams(challenge).aggregate(
        submitting_teams=Count("submission__team", distinct=True, filter=competing),
        submissions=Count("pk"),
        in_last_day=Count("pk", filter=Q(submission__received_at__gt=timezone.now() - timedelta(days=1))),
        invalid=Count("pk", filter=Q(status=Evaluation.Status.INVALID)),
        unfinished=Count("pk", filter=Q(status__in=Evaluation.UNFINISHED)),
    )
    teams = challenge.teams.filter(dissolved_at=None, sanction=Sanction.NONE)
    return Totals(participants=audiences.participants(challenge).count(), teams=teams.count(), **counts)


def submissions_per_day(challenge: Challenge) -> list[Day]:
    """Count the submissions on each of the last days, or return [] if the challenge has none.

    If there were none on those days, the days end with the latest submission, as in a finished challenge.
    """
    evaluations = _of_teams(challenge)
    latest = evaluations.values_list("submission__received_at", flat=True).first()
    if latest is None:
        return []
    last_day = timezone.localdate()
    if (last_day - timezone.localdate(latest)).days >= DAYS_SHOWN:
        last_day = timezone.localdate(latest)
    days = [last_day - timedelta(days=ago) for ago in reversed(range(DAYS_SHOWN))]
    start = timezone.make_aware(datetime.combine(days[0], time.min))
    rows = (
        evaluations.filter(submission__received_at__gte=start)
        .order_by()
        .values_list(TruncDate("submission__received_at"))
        .annotate(total=Count("pk"), invalid=Count("pk", filter=Q(status=Evaluation.Status.INVALID)))
    )
    counted = {day: Day(day, invalid, total - invalid) for day, total, invalid in rows}
    return [counted.get(day) or Day(day, 0, 0) for day in days]


def commonest_invalid_reasons(challenge: Challenge) -> list[InvalidReason]:
    """List the errors that made the most of the latest invalid submissions invalid, commonest first.

    A submission counts once for each kind of error that it has, however many of its files have that error.
    """
    invalid = _of_teams(challenge).filter(status=Evaluation.Status.INVALID)
    rows = invalid.values_list(
        "submission",
        "submission__team",
        "submission__phase__task",
        "submission__phase__task__title",
        "problems",
    )
    occurrences: defaultdict[tuple[int, str], list[_Occurrence]] = defaultdict(list)
    for submission_id, team_id, task_id, task_title, stored in rows[:MAX_INVALID_READ].iterator(50):
        problems = map(Problem.model_validate, reversed(stored))
        messages = {problem.code: problem.message for problem in problems if problem.severity == "error"}
        for code, message in messages.items():
            occurrences[task_id, code].append(_Occurrence(task_title, submission_id, team_id, message))
    return [
        InvalidReason(
            task_title=found[0].task_title,
            submissions=len(found),
            teams=len({each.team_id for each in found}),
            example_id=found[0].submission_id,
            example_message=found[0].message,
        )
        for found in sorted(occurrences.values(), key=len, reverse=True)[:_MAX_REASONS]
    ]


def _of_teams(challenge: Challenge) -> QuerySet[Evaluation]:
    """Return the current evaluations of the teams' submissions, newest first."""
    return moderation.active_evaluations(challenge).filter(submission__role=Submission.Role.ENTRY)
