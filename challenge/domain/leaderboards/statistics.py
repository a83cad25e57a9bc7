"""Store and load a leaderboard's confidence intervals and significance tests, and track whether they are up
to date.
"""

import uuid
from collections.abc import Collection
from dataclasses import dataclass, field, fields
from datetime import timedelta
from functools import cached_property
from itertools import islice
from typing import Any, TypedDict

from django.db.models import F
from pydantic_core import from_json, to_json

from challenge.domain.common import locks
from challenge.domain.jobs import job_queue
from challenge.infrastructure import database
from challenge.models import Job, Phase, Protocol, Statistics
from evaluation.contract import Values
from evaluation.ranking.verdicts import Verdict

MIN_UNITS = 10  # With fewer cases than this, a leaderboard shows no interval.
ENOUGH_UNITS = 100  # With fewer than this, it warns that the intervals of single scores are too narrow.
_FIRST_RETRY = timedelta(minutes=5)


@dataclass(frozen=True)
class EntryStatistics:
    """One submission's rank and score on a leaderboard, with confidence intervals and its difference from the
    leader.

    The comparison with the leader, the rank interval and the score difference come from one set of
    simultaneous 95% intervals. The intervals of single scores and `p_first` come from the bootstrap.
    """

    rank: int | None
    rank_low: int | None
    rank_high: int | None
    p_first: float | None  # The share of bootstrap samples in which it ranks first.
    score: float | None
    score_low: float | None
    score_high: float | None
    low: float | None  # `low` and `high` bound the primary metric, whatever the ranking scheme.
    high: float | None
    verdict: Verdict
    difference: float | None  # Its score minus the leader's.
    difference_low: float | None
    difference_high: float | None
    tie_break: str | None  # The tie-break that decided its rank, such as `dice:tumour`, if one did.


COLUMNS = tuple(column.name for column in fields(EntryStatistics))


@dataclass(frozen=True)
class LeaderboardStatistics:
    """The ranks, confidence intervals and significance tests of all the submissions on one leaderboard.

    They are stored by column, because that is parsed several times as fast as one object for each row.
    """

    submission_ids: list[str]  # In hexadecimal, best first.
    columns: dict[str, list[Any]]  # For each name in COLUMNS, one value for each submission.
    values: dict[str, list[float | None]]  # For a subgroup's leaderboard, each metric's means on its cases.
    units: int  # The number of cases, or of patients where cases are grouped, that were resampled.
    draws: int  # The number of bootstrap samples.
    tau_median: float | None  # The median Kendall's tau between the ranking and its bootstrap samples.
    procedure: str | None  # How the submissions were compared. None if no two were.
    min_units: int  # The fewest units that the procedure needs.
    # For the columns per part: by metric and part, each submission's mean.
    part_values: dict[str, dict[str, list[float | None]]] = field(default_factory=dict)
    # The parts or subgroups, such as "part:liver", that the ranking leaves out for some metric, because not
    # every team has a value there.
    left_out: list[str] = field(default_factory=list)
    problem: str = ""  # Why no submission is ranked, if the ranking cannot be applied to these scores.
    # For the submissions that are listed without a rank because they lack a paper, by their hexadecimal ids:
    # what `values` and `part_values` hold for the others, under names such as `dice` and `dice:tumour`.
    without_paper: dict[str, Values] = field(default_factory=dict)

    @classmethod
    def from_json(cls, text: str) -> "LeaderboardStatistics":
        document = from_json(text)
        # Statistics that an earlier release stored have no tie-breaks.
        document["columns"].setdefault("tie_break", [None] * len(document["runs"]))
        return cls(submission_ids=document.pop("runs"), **document)

    def to_json(self) -> str:
        document = {each.name: getattr(self, each.name) for each in fields(self)}
        return to_json({"runs": document.pop("submission_ids"), **document}).decode()

    @cached_property
    def _positions(self) -> dict[str, int]:
        return dict(zip(self.submission_ids, range(len(self.submission_ids)), strict=True))

    def position(self, submission_id: uuid.UUID) -> int | None:
        """Return the number of rows above a submission's, or None if it is not on the leaderboard."""
        return self._positions.get(submission_id.hex)

    def of(self, submission_id: uuid.UUID) -> tuple[EntryStatistics, Values] | None:
        """Return a submission's rank and confidence intervals, with its metrics' means if this leaderboard is
        for a subgroup.

        Return None if the submission is not on the leaderboard.
        """
        position = self.position(submission_id)
        if position is None:
            return None
        standing = EntryStatistics(*(self.columns[name][position] for name in COLUMNS))
        return standing, {name: column[position] for name, column in self.values.items()}

    def part_value(self, submission_id: uuid.UUID, metric: str, part: str) -> float | None:
        """Return a submission's mean of a metric on one part, or None if it has none."""
        position = self.position(submission_id)
        return None if position is None else self.part_values[metric][part][position]

    def with_verdict(self, verdict: str, *, limit: int) -> list[uuid.UUID]:
        """Return the ids of the best `limit` submissions whose test against the leader gave `verdict`, such
        as "behind".
        """
        pairs = zip(self.submission_ids, self.columns["verdict"], strict=True)
        matching = (submission_id for submission_id, its_verdict in pairs if its_verdict == verdict)
        return [uuid.UUID(submission_id) for submission_id in islice(matching, limit)]

    @property
    def lacks_units(self) -> bool:
        """Return whether the phase has too few cases to compare submissions with each other."""
        return 0 < self.units < self.min_units

    @property
    def has_few_units(self) -> bool:
        """Return whether the phase has so few cases that the intervals of single scores are too narrow."""
        return MIN_UNITS <= self.units < ENOUGH_UNITS


class ChartData(TypedDict):
    """The precomputed numbers from which the charts of a leaderboard's top submissions are drawn.

    Unless a comment says otherwise, each list has one item for each submission id in `runs`. Only `cases` and
    `hardest` hold scores of single cases.
    """

    runs: list[str]  # The ids of the charted submissions, best first.
    rank_counts: list[list[int]]  # How often the submission took each rank in the bootstrap.
    beats: list[list[bool]]  # Whether it is significantly better than each of `runs`.
    compared: list[str]  # The ids of all ranked submissions.
    differences: list[list[list[float | None]]]  # Against each of `compared`: the difference, low and high.
    schemes: dict[str, list[int]]  # By ranking scheme, the rank that it would give.
    cuts: dict[str, list[float | None]]  # By subgroup, the mean of the primary metric.
    cases: list[list[float]]  # The primary metric's value on each case.
    hardest: list[tuple[str, float, float, float]]  # Cases, each with its mean, lowest and highest value.
    records: list[tuple[str, float, str]]  # Each new best score: its time, value and team.


def mark_outdated(phase: Phase, leaderboards: Collection[tuple[str, str]]) -> None:
    """Mark some leaderboards' confidence intervals and tests as outdated, and queue a job to compute them
    again.

    Each leaderboard is a pair of its type, such as "public", and the metric that ranks it ("" for the main
    metric).
    """
    locks.require_phase_lock(phase)
    for leaderboard_type, metric in leaderboards:
        key = {"protocol": phase.protocol, "board": leaderboard_type, "metric": metric}
        if not Statistics.objects.filter(**key).update(wanted=uuid.uuid4()):
            Statistics.objects.create(**key, wanted=uuid.uuid4())
    if leaderboards:
        request_job(phase)


def request_job(phase: Phase) -> None:
    """Queue a job to recompute the confidence intervals and tests of a phase's leaderboards, unless one is
    unfinished.
    """
    job_queue.enqueue_once(Job.Type.STATISTICS, phase=phase, priority=Job.Priority.BACKGROUND)


def retry_failed() -> None:
    """Queue a job for each phase whose leaderboards have outdated confidence intervals and no job to
    recompute them.

    Workers call this regularly. The wait is five minutes after one failure, and doubles with each further
    failure within a day.
    """
    outdated = Statistics.objects.filter(wanted__isnull=False, protocol__phase__protocol=F("protocol"))
    working = Job.objects.filter(type=Job.Type.STATISTICS, finished_at=None).values("phase")
    for phase in Phase.objects.filter(pk__in=outdated.values("protocol__phase")).exclude(pk__in=working):
        now = database.now()
        failures = phase.jobs.filter(failed=True, finished_at__gt=now - timedelta(days=1))
        wait = _FIRST_RETRY * 2 ** min(failures.count() - 1, 8)
        if not failures.filter(finished_at__gt=now - wait).exists():
            request_job(phase)


def has_failed(phase: Phase) -> bool:
    """Return whether a phase's leaderboards have outdated confidence intervals because the job to compute
    them failed.
    """
    last_job = phase.jobs.order_by("pk").last()
    outdated = Statistics.objects.filter(protocol=phase.protocol, wanted__isnull=False)
    return bool(last_job and last_job.failed and outdated.exists())


def load(
    protocol: Protocol, leaderboard_type: str, metric: str, subgroup: str = ""
) -> LeaderboardStatistics | None:
    """Load a leaderboard's ranks, confidence intervals and tests, or return None while they are being
    computed.
    """
    text = _up_to_date(protocol, leaderboard_type, metric, subgroup, "standings")
    return LeaderboardStatistics.from_json(text) if text else None


def load_chart_data(protocol: Protocol, leaderboard_type: str, metric: str) -> ChartData | None:
    """Load the numbers behind a leaderboard's charts, or return None while they are being computed."""
    text = _up_to_date(protocol, leaderboard_type, metric, "", "analysis")
    chart_data: ChartData | None = from_json(text) if text else None
    return chart_data


def subgroup_names(protocol: Protocol, leaderboard_type: str, metric: str) -> list[str]:
    """List the subgroups, such as "modality:CT", for which a leaderboard has statistics."""
    stored = protocol.statistics.filter(board=leaderboard_type, metric=metric).exclude(cut="")
    return list(stored.order_by("pk").values_list("cut", flat=True))


def _up_to_date(
    protocol: Protocol, leaderboard_type: str, metric: str, subgroup: str, field: str
) -> str | None:
    stored = protocol.statistics.filter(board=leaderboard_type, metric=metric, cut=subgroup, wanted=None)
    return next(iter(stored.values_list(field, flat=True)), None)
