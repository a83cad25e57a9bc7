"""Group phases into rounds, such as "validation" and "test", for the overall ranking across tasks.

A round has one phase of each task.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from django.utils import timezone

from challenge.domain.common import phases, slugs
from challenge.models import Challenge, Phase
from evaluation import wording


@dataclass(frozen=True)
class Round:
    """The phases, one for each task, that make up one overall ranking."""

    phases: tuple[Phase, ...]
    number: int | None = None  # Counts from 1. A round without a number is named by its phases' slug.

    @property
    def slug(self) -> str:
        return self.phases[0].slug

    @property
    def title(self) -> str:
        return wording.listing(dict.fromkeys(phase.title for phase in self.phases))

    @property
    def begun_at(self) -> datetime:
        return max(phase.opens_at for phase in self.phases)


@dataclass
class _Step:
    """A group of phases, one per task, that is being assembled into a round (such as "validation") for the
    overall ranking.
    """

    phase_of: dict[int, Phase]  # By the task's id.
    moved: set[int] = field(default_factory=set)  # The tasks whose phase is new in this round.
    all_have_entered: bool = False

    def enter(self, phase: Phase) -> None:
        """Make a newly opened phase its task's phase in this round (a group of phases, one per task, ranked
        together).

        Also note whether every task has now reached this round.
        """
        self.phase_of[phase.task_id] = phase
        self.moved.add(phase.task_id)
        has_one_slug = all(each.slug == phase.slug for each in self.phase_of.values())
        self.all_have_entered |= has_one_slug or self.moved == self.phase_of.keys()


class Rounds:
    """The rounds (groups of phases, one per task, such as "validation") that a challenge has had so far.

    A phase counts once it has opened and has ground truth.
    """

    def __init__(self, challenge: Challenge) -> None:
        self._challenge = challenge
        self._now = timezone.now()
        opened = Phase.objects.filter(task__challenge=challenge, opens_at__lte=self._now)
        self._begun = list(opened.exclude(protocol=None).select_related("task__challenge", "protocol"))
        self._steps = _replay(self._begun)
        self._numbered = [
            Round(_in_order_of_tasks(step.phase_of.values()), number)
            for number, step in enumerate(self._steps, 1)
        ]

    def all(self) -> list[Round]:
        """List the rounds, earliest first. Phases that share a slug form one round, whenever they opened."""
        grouped: dict[str, list[Phase]] = defaultdict(list)
        for phase in self._begun:
            grouped[phase.slug].append(phase)
        by_slug = [Round(_in_order_of_tasks(group)) for group in grouped.values() if len(group) > 1]
        known = {each.phases for each in by_slug}
        others = [each for each in self._numbered if each.phases not in known]
        return sorted([*by_slug, *others], key=lambda each: each.begun_at)

    def default(self) -> Round:
        """Return the round (a group of phases, one per task) that the challenge's overall leaderboard shows
        by default.

        That is the latest round that every task has reached, or whose phases have all published their final
        scores.
        """
        for step, round_ in zip(reversed(self._steps), reversed(self._numbered), strict=True):
            if step.all_have_entered or all(map(self._has_shown_final_scores, round_.phases)):
                return round_
        return Round(())

    def named(self, slug: str | None, number: str | None) -> Round:
        """Return the round (one phase of each task) that a URL names by slug or number.

        A round that does not exist has no phases.
        """
        if slug:
            every = Phase.objects.filter(task__challenge=self._challenge)
            matches = slugs.find_in_each_task(every.select_related("task__challenge", "protocol"), slug)
            return Round(_in_order_of_tasks(phase for phase in matches if phase.protocol_id))
        if number:
            return next((each for each in self._numbered if str(each.number) == number), Round(()))
        return self.default()

    def _has_shown_final_scores(self, phase: Phase) -> bool:
        has_private = phases.private_split(phase, phases.active_protocol(phase))
        return bool(phase.revealed_at) or (phases.has_closed(phase, at=self._now) and not has_private)


def _replay(openings: Iterable[Phase]) -> list[_Step]:
    """Group a challenge's phases, given in order of opening, into rounds such as "validation" and "test".

    A round has one phase per task. A task's next phase starts a new round, unless it can join one that other
    tasks have just started.
    """
    steps = [_Step({}, all_have_entered=True)]
    for phase in openings:
        task, last = phase.task_id, steps[-1]
        if task in last.phase_of:
            if last.all_have_entered or task in last.moved:
                steps.append(_Step(dict(last.phase_of)))
            changed = steps[-1:]
        else:  # A new task joins the last round that all have entered, and any after it.
            changed = steps[max(index for index, step in enumerate(steps) if step.all_have_entered) :]
        for step in changed:
            step.enter(phase)
    return [step for step in steps if step.phase_of]


def _in_order_of_tasks(members: Iterable[Phase]) -> tuple[Phase, ...]:
    return tuple(sorted(members, key=lambda phase: phase.task_id))
