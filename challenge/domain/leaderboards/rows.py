"""A board's rows in their order, with their statistics. Only those that are asked for are read."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import overload
from uuid import UUID

from django.db.models import QuerySet

from challenge.domain.errors import NotFound
from challenge.domain.leaderboards import leaderboard_entries, ranking_schemes, statistics
from challenge.domain.leaderboards.statistics import Standing, Standings
from challenge.domain.leaderboards.subgroups import Screen
from challenge.models import BoardEntry, Phase, Protocol
from evaluation.contract import Metric, Values
from evaluation.pipeline import kinds

_OF_RUN = ("id", "method", "paper_url", "code_url", "verified", "received_at")
_FIELDS = ("team", "team__name", "team__verified", *(f"submission__{name}" for name in _OF_RUN), "metrics")
_NAMED_RIVALS = 3
_MOST_NAMED = 500  # Beyond so many ids, all rows are read: SQLite limits a query's values.


@dataclass(frozen=True)
class Row:
    rank: int | None  # By the primary metric on all cases. A baseline has none, and no team.
    team_id: UUID | None
    team_name: str | None
    team_verified: bool | None
    submission_id: UUID
    method: str
    paper_url: str
    code_url: str
    verified: bool
    received_at: datetime
    metrics: Values  # Of the cut's cases, if there is one.
    standing: Standing | None = None  # None while it is pending.
    place: int | None = None  # The rank that the board shows. None while another scheme's is pending.

    def is_self_reported(self, phase: Phase) -> bool:
        kind = phase.task.kind
        return bool(
            self.team_id
            and not self.verified
            and kind in kinds.installed()
            and kinds.load(kind).self_reported
        )

    @property
    def name(self) -> str:
        return name_of(self.team_name, self.method)


@dataclass(frozen=True)
class Lead:
    names: dict[str, str]  # By verdict, the first few in words.
    counts: dict[str, int]


def name_of(team: str | None, method: str) -> str:
    return f"{team or 'Baseline'} ({method})" if method else team or "Baseline"


def _listed(names: list[str], count: int) -> str:
    *first, last = [*names, f"{count - len(names):,} more"] if count > len(names) else names or [""]
    return f"{', '.join(first)} and {last}" if first else last


class Rows(Sequence[Row]):
    """Best first; of equals, the earlier run. Without a `board` there are none.

    With a `screen`, the subgroups and metrics that would give single cases away are left out.
    """

    def __init__(
        self,
        phase: Phase,
        protocol: Protocol,
        board: str | None,
        by: Metric | None = None,
        cut: str = "",
        screen: Screen | None = None,
    ) -> None:
        self.board, self.by, self.cut, self.method = board, by, cut, ranking_schemes.of(phase, protocol, by)
        self._phase, self._protocol, self._screen = phase, protocol, screen
        self._key = board or "", by.name if by else ""
        self._entries = BoardEntry.objects.filter(protocol=protocol, board=self._key[0], metric=self._key[1])
        if cut and board and cut not in self.cuts:
            raise NotFound("no-cut", "This board has no such group or part.")

    @cached_property
    def cuts(self) -> list[str]:
        stored = statistics.cuts(self._protocol, *self._key)
        return [cut for cut in stored if not self._screen or self._screen.shows_cut(cut)]

    @cached_property
    def withheld_metrics(self) -> frozenset[str]:
        return self._screen.withheld_metrics if self._screen and self._count else frozenset()

    @cached_property
    def standings(self) -> Standings | None:
        return statistics.standings(self._protocol, *self._key, self.cut) if self.board else None

    @cached_property
    def pending(self) -> bool:
        if pending := self.standings is None and self._entries.exists():
            statistics.ask_again(self._phase)
        return pending

    @cached_property
    def _order(self) -> Sequence[str] | None:
        """The runs' ids, where their order is not the stored one."""
        if self.cut:
            return self.standings.runs if self.standings else []
        return None if self.method.is_plain or not self.standings else self.standings.runs

    def sort_by(self, metric: Metric, *, worst_first: bool) -> None:
        if metric.name in self.withheld_metrics:
            return
        if self.cut:
            scores = self.standings.values.get(metric.name, []) if self.standings else []
            found = [
                (run, {metric.name: score}) for run, score in zip(self._order or (), scores, strict=False)
            ]
        else:
            found = [(run.hex, values) for run, values in self._stored().values_list("submission", "metrics")]
        found.sort(key=lambda each: leaderboard_entries.badness(metric, each[1]), reverse=worst_first)
        self._order = [run for run, _ in found] or self._order

    def __len__(self) -> int:
        return self._count if self._order is None else len(self._order)

    def __iter__(self) -> Iterator[Row]:
        return iter(self[:])

    @overload
    def __getitem__(self, at: int) -> Row: ...

    @overload
    def __getitem__(self, at: slice) -> list[Row]: ...

    def __getitem__(self, at: int | slice) -> Row | list[Row]:
        if isinstance(at, int):
            return self[at : at + 1][0]
        if not isinstance(at, slice):  # A template tries an attribute's name as a key first.
            raise TypeError(at)
        if self._order is None:
            at = slice(*at.indices(len(self))[:2])  # A database refuses an absurd offset.
            # Not as a subquery, which PostgreSQL repeats for every row until it has analysed a new board.
            return self.of_runs(list(self._stored().values_list("submission", flat=True)[at]))
        return self.of_runs([UUID(run) for run in self._order[at]])

    def of_runs(self, runs: Sequence[UUID]) -> list[Row]:
        """Those that are on the board, in this order."""
        entries = self._entries if len(runs) > _MOST_NAMED else self._entries.filter(submission__in=runs)
        found = {row.submission_id: row for row in self._read(entries)}
        return [found[run] for run in runs if run in found]

    def ranked(self) -> "Rows":
        """Without baselines, and in the stored order unless it is of a cut."""
        other = Rows(self._phase, self._protocol, self.board, self.by, self.cut, self._screen)
        other._entries, other.standings = self._entries.exclude(team=None), self.standings
        ranks = self.standings.columns["rank"] if self.standings else ()
        other._order = (
            [run for run, n in zip(self._order or (), ranks, strict=True) if n] if self.cut else None
        )
        return other

    def lead(self) -> Lead | None:
        """None unless there are tests of several entries."""
        counts = Counter(filter(None, self.standings.columns["verdict"] if self.standings else ()))
        if not self.standings or counts.total() < 2:
            return None
        runs = {verdict: self.standings.having(verdict, most=_NAMED_RIVALS) for verdict in counts}
        named = self._entries.filter(submission__in=[run for each in runs.values() for run in each])
        names = {
            run: name_of(*rest)
            for run, *rest in named.values_list("submission", "team__name", "submission__method")
        }
        listed = {
            key: _listed([names[run] for run in own if run in names], counts[key])
            for key, own in runs.items()
        }
        return Lead(listed, dict(counts))

    def baselines(self) -> list[Row]:
        return self._read(self._entries.filter(team=None))

    @cached_property
    def _count(self) -> int:
        return self._entries.count()

    def _stored(self) -> QuerySet[BoardEntry]:
        return self._entries.order_by("badness", "received_at", "team")

    def _read(self, entries: QuerySet[BoardEntry]) -> list[Row]:
        found = list(entries.order_by("badness", "received_at", "team").values_list("badness", *_FIELDS))
        better = self._stored().exclude(team=None).filter(badness__lt=found[-1][0] if found else 0)
        keys = list(better.values_list("badness", flat=True)) if found else []
        return [
            self._completed(Row(team and bisect_left(keys, key) + 1, team, *rest))
            for key, team, *rest in found
        ]

    def _completed(self, row: Row) -> Row:
        standing, values = (self.standings and self.standings.of(row.submission_id)) or (None, {})
        place = row.rank if self.method.is_plain and not self.cut else standing.rank if standing else None
        metrics = values if self.cut else row.metrics
        if self._screen:
            metrics = self._screen.values(metrics)
        return replace(row, metrics=metrics, standing=standing, place=place)
