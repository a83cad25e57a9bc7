"""A board's stored statistics: whether they are current, and what they say of each run."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import islice
from typing import Any

from pydantic_core import from_json

from challenge.domain.jobs import job_queue
from challenge.models import Job, Phase, Protocol, Statistics
from evaluation.contract import Values
from evaluation.ranking.verdicts import Verdict

FEWEST_UNITS = 10  # Below this, a leaderboard shows no interval.
ENOUGH_UNITS = 100  # And below this, it warns that the intervals of single scores are too narrow.


@dataclass(frozen=True)
class Standing:
    """One submission's place under the phase's ranking scheme.

    The verdict, the rank interval and the difference come from one set of simultaneous 95% intervals. The
    intervals of single scores and `p_first` come from the bootstrap.
    """

    rank: int | None
    rank_low: int | None
    rank_high: int | None
    p_first: float | None
    score: float | None
    score_low: float | None
    score_high: float | None
    low: float | None  # Of the primary metric, whatever the scheme.
    high: float | None
    verdict: Verdict
    difference: float | None  # Its score minus the leader's.
    difference_low: float | None
    difference_high: float | None


COLUMNS = tuple(field.name for field in fields(Standing))


@dataclass(frozen=True)
class Standings:
    """Kept by column, which is read in a fraction of the time."""

    runs: list[str]  # The submissions' ids in hexadecimal, best first.
    columns: dict[str, list[Any]]
    values: dict[str, list[float | None]]  # By metric, of a cut's cases.
    units: int
    draws: int
    tau_median: float | None
    procedure: str | None  # How the entries were compared. None if no two were.
    min_units: int  # That the procedure needs.

    @cached_property
    def _places(self) -> dict[str, int]:
        return dict(zip(self.runs, range(len(self.runs)), strict=True))

    def of(self, run: uuid.UUID) -> tuple[Standing, Values] | None:
        if (at := self._places.get(run.hex)) is None:
            return None
        standing = Standing(*(self.columns[name][at] for name in COLUMNS))
        return standing, {name: column[at] for name, column in self.values.items()}

    def having(self, verdict: str, *, most: int) -> list[uuid.UUID]:
        pairs = zip(self.runs, self.columns["verdict"], strict=True)
        return [uuid.UUID(run) for run in islice((run for run, each in pairs if each == verdict), most)]

    @property
    def lacks_units(self) -> bool:
        return 0 < self.units < self.min_units

    @property
    def has_few_units(self) -> bool:
        return FEWEST_UNITS <= self.units < ENOUGH_UNITS


def expire(phase: Phase, boards: Collection[tuple[str, str]]) -> None:
    """These boards, each with its further metric, have changed. The caller holds the phase's lock."""
    for board, metric in boards:
        own = {"protocol": phase.protocol, "board": board, "metric": metric}
        if not Statistics.objects.filter(**own).update(wanted=uuid.uuid4()):
            Statistics.objects.create(**own, wanted=uuid.uuid4())
    if boards:
        ask(phase)


def ask(phase: Phase) -> None:
    job_queue.enqueue_once(Job.Type.STATISTICS, phase=phase, priority=Job.Priority.BACKGROUND)


def ask_again(phase: Phase) -> None:
    """For statistics that are pending although their job has failed."""
    if not job_queue.recent().filter(phase=phase).exists():
        ask(phase)


def has_failed(phase: Phase) -> bool:
    last = phase.jobs.order_by("pk").last()
    pending = Statistics.objects.filter(protocol=phase.protocol, wanted__isnull=False)
    return bool(last and last.finished_at and last.log and pending.exists())


def standings(protocol: Protocol, board: str, metric: str, cut: str = "") -> Standings | None:
    """None while they are pending."""
    document = _current(protocol, board, metric, cut, "standings")
    return document and Standings(**document)


def analysis(protocol: Protocol, board: str, metric: str) -> Any:
    """As `analysing` wrote it, or None while it is pending."""
    return _current(protocol, board, metric, "", "analysis")


def cuts(protocol: Protocol, board: str, metric: str) -> list[str]:
    found = protocol.statistics.filter(board=board, metric=metric).exclude(cut="").order_by("pk")
    return list(found.values_list("cut", flat=True))


def _current(protocol: Protocol, board: str, metric: str, cut: str, field: str) -> Any:
    found = protocol.statistics.filter(board=board, metric=metric, cut=cut, wanted=None)
    return next(map(from_json, found.values_list(field, flat=True)), None)
