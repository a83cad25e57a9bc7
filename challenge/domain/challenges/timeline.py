"""Summarize the dates of a challenge's phases, naming once the phases that its tasks have in common."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from challenge.domain.common import phases
from challenge.models import Phase, Task

State = Literal["upcoming", "open", "closed"]
Kind = Literal["release", "opening", "deadline", "papers", "results"]


@dataclass(frozen=True)
class Milestone:
    """A moment at which the same thing happens in one or more tasks."""

    kind: Kind
    label: str
    at: datetime
    phases: list[Phase]
    has_every_task: bool

    @property
    def task_titles(self) -> list[str]:
        return [phase.task.title for phase in self.phases]


@dataclass(frozen=True)
class Period:
    """The phases of one or more tasks that have the same title and dates."""

    phases: list[Phase]  # The one that opens first comes first, and stands for all.
    has_every_task: bool
    state: State
    elapsed: float | None  # The share of an open period that has passed, if it has a deadline.

    @property
    def phase(self) -> Phase:
        return self.phases[0]

    @property
    def task_titles(self) -> list[str]:
        return [phase.task.title for phase in self.phases]

    @property
    def results_at(self) -> datetime | None:
        return _results_at(self.phase)

    @property
    def papers_due_at(self) -> datetime | None:
        return _papers_due_at(self.phase)


def state_of(phase: Phase, *, at: datetime) -> State:
    if phases.has_closed(phase, at=at):
        return "closed"
    return "upcoming" if at < phase.opens_at else "open"


def periods(tasks: Sequence[Task], *, at: datetime) -> list[Period]:
    """Group the phases of a challenge's tasks, in the order in which they open. Prefetch the phases."""
    groups: dict[object, list[Phase]] = {}
    every_phase = (phase for task in tasks for phase in task.phases.all())
    for phase in sorted(every_phase, key=lambda phase: (phase.opens_at, phase.pk)):
        # A phase opens when it is created, unless it gets a date. Such phases differ by a few minutes.
        opening = phase.opens_at.date() if phase.opens_at <= at else phase.opens_at
        dates = (phase.release_at, phase.ends_at, _papers_due_at(phase), _results_at(phase))
        minutes = tuple(date and date.replace(second=0, microsecond=0) for date in dates)
        groups.setdefault((phase.title, state_of(phase, at=at), opening, minutes), []).append(phase)
    return [
        Period(
            phases=group,
            has_every_task=len({phase.task_id for phase in group}) == len(tasks),
            state=state_of(group[0], at=at),
            elapsed=_elapsed(group[0], at),
        )
        for group in groups.values()
    ]


def milestones(all_periods: Sequence[Period]) -> list[Milestone]:
    """List a challenge's dates in order. Periods that differ only in their other dates share a milestone."""
    task_count = len({phase.task_id for period in all_periods for phase in period.phases})
    shared: dict[tuple[datetime, Kind, str], list[Phase]] = {}
    for period in all_periods:
        for moment in _moments(period.phase):
            shared.setdefault(moment, []).extend(period.phases)
    return [
        Milestone(kind, label, at, group, len({phase.task_id for phase in group}) == task_count)
        for (at, kind, label), group in sorted(shared.items(), key=lambda pair: pair[0][0])
    ]


def next_milestone(all_periods: Sequence[Period], *, at: datetime) -> Milestone | None:
    """Return what to count down to: the next deadline of an open phase, or else whatever happens next."""
    coming = [each for each in milestones(all_periods) if each.at > at]
    deadlines = [
        each
        for each in coming
        if each.kind == "deadline" and any(state_of(phase, at=at) == "open" for phase in each.phases)
    ]
    return next(iter(deadlines or coming), None)


def overall_state(all_periods: Sequence[Period]) -> State:
    """Return whether a challenge takes submissions, is still to take them, or has finished.

    A phase without ground truth takes none, whatever its dates say.
    """
    open_phases = (phase for period in all_periods if period.state == "open" for phase in period.phases)
    if any(phase.protocol_id for phase in open_phases):
        return "open"
    return "closed" if {period.state for period in all_periods} == {"closed"} else "upcoming"


def _moments(phase: Phase) -> Iterator[tuple[datetime, Kind, str]]:
    if phase.release_at and phase.release_at != phase.opens_at:
        yield phase.release_at, "release", f"{phase.title} data is released"
    yield phase.opens_at, "opening", f"{phase.title} opens"
    if phase.ends_at:
        yield phase.ends_at, "deadline", f"{phase.title} closes"
    if papers_due_at := _papers_due_at(phase):
        yield papers_due_at, "papers", f"{phase.title} method papers are due"
    if results_at := _results_at(phase):
        yield results_at, "results", f"{phase.title} results are published"


def _papers_due_at(phase: Phase) -> datetime | None:
    return None if phase.paper == Phase.PaperRule.NONE else phase.paper_closes_at


def _results_at(phase: Phase) -> datetime | None:
    return phase.revealed_at or phase.reveal_at


def _elapsed(phase: Phase, at: datetime) -> float | None:
    if phase.ends_at is None or not phase.opens_at <= at < phase.ends_at:
        return None
    return (at - phase.opens_at) / (phase.ends_at - phase.opens_at)
