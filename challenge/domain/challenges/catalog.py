"""List the challenges that a reader can open, each with its status, its next date and its number of teams."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import models
from django.db.models import Count, Q
from django.utils import timezone

from challenge.domain.access import visibility
from challenge.domain.access.visibility import Reader
from challenge.models import Challenge, Phase, Sanction, Task


class Status(models.TextChoices):
    """Where a challenge stands. Challenges are listed in this order."""

    OPEN = "open", "Open"
    UPCOMING = "upcoming", "Upcoming"  # This includes the time between two phases.
    DRAFT = "draft", "Draft"
    FINISHED = "finished", "Finished"


@dataclass(frozen=True)
class Listing:
    """What a list of challenges says about one of them."""

    challenge: Challenge
    status: Status
    # An open challenge's next deadline, an upcoming one's next opening, or a finished one's end.
    date: datetime | None
    teams: int
    kinds: list[str]
    task_titles: list[str]

    def mentions(self, search: str) -> bool:
        """Return whether every word of a search is in the challenge's names, summary or tasks' titles."""
        about = self.challenge
        text = " ".join([about.slug, about.title, about.summary, *self.task_titles, *self.kinds]).casefold()
        return all(word in text for word in search.casefold().split())


def listings(reader: Reader) -> list[Listing]:
    """List the challenges that a reader can open, by status and then newest first."""
    visible = visibility.challenges(reader)
    tasks, phases = defaultdict(list), defaultdict(list)
    for task in Task.objects.filter(challenge__in=visible).only("challenge", "kind", "title"):
        tasks[task.challenge_id].append(task)
    dates = Phase.objects.only("task", "opens_at", "closes_at", "revealed_at", "protocol")
    for phase in dates.filter(task__challenge__in=visible):
        phases[phase.task_id].append(phase)
    competing = Q(teams__dissolved_at=None, teams__sanction=Sanction.NONE)
    counted = visible.annotate(team_count=Count("teams", filter=competing)).order_by("-created_at")
    now, found = timezone.now(), []
    for challenge in counted.select_related("banner").defer("description", "rules"):
        own_tasks = tasks[challenge.pk]
        status, date = _status_and_date([phase for task in own_tasks for phase in phases[task.pk]], now)
        found.append(
            Listing(
                challenge,
                status if challenge.published else Status.DRAFT,
                date if challenge.published else None,
                challenge.team_count,
                kinds=list(dict.fromkeys(task.kind for task in own_tasks)),
                task_titles=[task.title for task in own_tasks],
            )
        )
    return sorted(found, key=lambda listing: Status.values.index(listing.status))


def _status_and_date(phases: Sequence[Phase], now: datetime) -> tuple[Status, datetime | None]:
    unfinished = [phase for phase in phases if phase.ends_at is None or now <= phase.ends_at]
    # A phase that has no ground truth yet takes no submissions, whatever its dates say.
    open_phases = [phase for phase in unfinished if phase.opens_at <= now and phase.protocol_id]
    if open_phases:
        return Status.OPEN, min((phase.ends_at for phase in open_phases if phase.ends_at), default=None)
    if unfinished or not phases:
        openings = [phase.opens_at for phase in unfinished if phase.opens_at > now]
        return Status.UPCOMING, min(openings, default=None)
    return Status.FINISHED, max(phase.ends_at for phase in phases if phase.ends_at)
