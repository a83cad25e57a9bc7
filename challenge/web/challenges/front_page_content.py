"""Collect what a challenge's front page shows: its timeline, its tasks with their leaders, and its people."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Prefetch
from django.utils import timezone

from challenge.domain.access.visibility import leaders
from challenge.domain.challenges import timeline
from challenge.domain.common import phases
from challenge.models import Announcement, Challenge, Grant, Phase, Sanction, Task, Team
from challenge.web.common.requests import Context
from evaluation import wording

_MAX_PERIODS_UNFOLDED = 6


@dataclass(frozen=True)
class TaskCard:
    task: Task
    phase: Phase | None  # The phase that the task's page shows by default.
    state: timeline.State | None
    leaders: leaders.Leaders | None


@dataclass(frozen=True)
class Countdown:
    label: str
    seconds: int  # front-page.js counts on from this, so the reader's clock need not be right.

    @property
    def words(self) -> str:
        """Return the time that is left in its two largest units, rounded down, as front-page.js does."""
        left = timedelta(seconds=self.seconds)
        hours, minutes = divmod(left.seconds // 60, 60)
        if left.days:
            return f"{wording.count(left.days, 'day')}, {wording.count(hours, 'hour')}"
        if hours:
            return f"{wording.count(hours, 'hour')}, {wording.count(minutes, 'minute')}"
        return wording.count(minutes, "minute") if minutes else "less than a minute"


def context(challenge: Challenge, team: Team | None) -> Context:
    """Return the front page's template variables, with no more queries for many tasks than for one."""
    now = timezone.now()
    with_protocols = Prefetch("phases", Phase.objects.select_related("protocol"))
    tasks = list(challenge.tasks.prefetch_related(with_protocols))
    periods = timeline.periods(tasks, at=now)
    unfolded = _nearest(periods)
    cards = _task_cards(tasks, now)
    return {
        "state": timeline.overall_state(periods),
        "periods": unfolded,
        "folded_periods": [period for period in periods if period not in unfolded],
        "countdown": _countdown(periods, now),
        "cards": cards,
        "open_tasks": _tasks_open_to(team, cards, now),
        "team_count": challenge.teams.filter(dissolved_at=None, sanction=Sanction.NONE).count(),
        "announcements": list(Announcement.objects.filter(challenge=challenge)),
        "prizes": list(challenge.prizes.all()),
        "people": list(challenge.people.select_related("picture")),
        "sponsors": list(challenge.sponsors.select_related("picture")),
    }


def _task_cards(tasks: list[Task], now: datetime) -> list[TaskCard]:
    current = {task: phases.current(task) for task in tasks}
    leading = leaders.of_phases([phase for phase in current.values() if phase])
    return [
        TaskCard(task, phase, timeline.state_of(phase, at=now), leading[phase])
        if phase
        else TaskCard(task, None, None, None)
        for task, phase in current.items()
    ]


def _nearest(periods: list[timeline.Period]) -> list[timeline.Period]:
    """Choose the periods that the timeline shows at first: open ones, then coming ones, then closed ones."""
    by_relevance = [
        *(period for period in periods if period.state == "open"),
        *(period for period in periods if period.state == "upcoming"),
        *(period for period in reversed(periods) if period.state == "closed"),
    ]
    return [period for period in periods if period in by_relevance[:_MAX_PERIODS_UNFOLDED]]


def _countdown(periods: list[timeline.Period], now: datetime) -> Countdown | None:
    milestone = timeline.next_milestone(periods, at=now)
    if milestone is None:
        return None
    label = milestone.label
    if not milestone.has_every_task:
        titles = milestone.task_titles
        label = f"{titles[0] if len(titles) == 1 else wording.count(len(titles), 'task')}: {label}"
    return Countdown(label, int((milestone.at - now).total_seconds()))


def _tasks_open_to(team: Team | None, cards: list[TaskCard], now: datetime) -> list[Task]:
    """List the tasks whose current phase takes a team's submissions now, if only by an extension."""
    if team is None:
        return []
    extended = set(Grant.objects.filter(team=team, closes_at__gt=now).values_list("phase", flat=True))
    qualified = set(team.qualifications.values_list("phase", flat=True))
    return [
        card.task
        for card in cards
        if card.phase
        and (card.phase.pk in qualified or not card.phase.qualified_only)
        and card.phase.protocol_id
        and card.state != "upcoming"
        and not phases.has_closed(card.phase, at=now, team=team if card.phase.pk in extended else None)
    ]
