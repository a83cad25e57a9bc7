"""Read the rows of a leaderboard in order, with their statistics.

Only the rows that are asked for are loaded.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import overload
from uuid import UUID

from django.db.models import Q, QuerySet

from challenge.domain.errors import NotFound
from challenge.domain.leaderboards import leaderboard_entries, ranking_schemes, statistics
from challenge.domain.leaderboards.ranking_schemes import MetricOnPart
from challenge.domain.leaderboards.statistics import EntryStatistics, LeaderboardStatistics
from challenge.domain.leaderboards.subgroups import ScoreFilter
from challenge.models import BoardEntry, Phase, Protocol
from evaluation.contract import Metric, Values
from evaluation.pipeline import kinds
from evaluation.ranking.result_tables import PART

_SUBMISSION_FIELDS = ("id", "method", "paper_url", "code_url", "verified", "received_at")
_FIELDS = (
    "team",
    "team__name",
    "team__verified",
    *(f"submission__{name}" for name in _SUBMISSION_FIELDS),
    "metrics",
    "team__not_for_prize",
)
_MAX_NAMES_PER_VERDICT = 3
_MAX_IDS_PER_QUERY = (
    500  # For more ids than this, all rows are read, because SQLite limits the values in one query.
)


@dataclass(frozen=True)
class Row:
    """One row of a leaderboard: the submission that represents a team, or a baseline from the organizers."""

    rank: int | None  # The rank by the primary metric on all cases. A baseline has no rank and no team.
    team_id: UUID | None
    team_name: str | None
    team_verified: bool | None
    submission_id: UUID
    method: str
    paper_url: str
    code_url: str
    verified: bool
    received_at: datetime
    metrics: Values  # On a subgroup's leaderboard, these are the means over that subgroup's cases.
    not_for_prize: bool | None = None
    # Whether it is listed without a rank, because its team has not sent a required method paper.
    lacks_paper: bool = False
    standing: EntryStatistics | None = None  # None while the statistics are being computed.
    # The rank that the leaderboard shows. Under another scheme than the plain mean, it is None until the
    # statistics are ready.
    place: int | None = None
    # The values of the columns for single parts, by a name such as `dice:tumour`.
    part_metrics: Values = field(default_factory=dict)

    def is_self_reported(self, phase: Phase) -> bool:
        """Return whether this leaderboard row's score relies on what the team itself reported, unverified by
        an organizer.
        """
        kind = phase.task.kind
        return bool(
            self.team_id
            and not self.verified
            and kind in kinds.installed()
            and kinds.load(kind).self_reported
        )

    @property
    def competes(self) -> bool:
        """Return whether the row takes part in the ranking, unlike a baseline or a team without its paper."""
        return self.team_id is not None and not self.lacks_paper

    @property
    def name(self) -> str:
        return row_name(self.team_name, self.method)


@dataclass(frozen=True)
class LeadSummary:
    """The names and numbers of a leaderboard's teams that are, or are not, significantly behind the
    first-ranked team.
    """

    names: dict[str, str]  # For each verdict, the first few names as a list in words.
    counts: dict[str, int]


def row_name(team: str | None, method: str) -> str:
    """Return the name of a leaderboard row, such as "Team A (U-Net)" or "Baseline"."""
    name = team or "Baseline"
    return f"{name} ({method})" if method else name


def _listed(names: list[str], count: int) -> str:
    """Join the first few of `count` names into a phrase such as "A, B and 12 more"."""
    parts = list(names)
    if count > len(names):
        parts.append(f"{count - len(names):,} more")
    if len(parts) < 2:
        return "".join(parts)
    return f"{', '.join(parts[:-1])} and {parts[-1]}"


class Rows(Sequence[Row]):
    """The rows of one leaderboard, best first. Of two equal scores, the earlier submission comes first.

    `leaderboard_type` is None if the user may not see the leaderboard, which then has no rows. `by` is a
    metric to rank by in place of the main one. `score_filter` hides the subgroups and metrics from which the
    scores of single cases could be worked out.

    The rows of teams that lack a required method paper come last. They have scores, but no rank or
    statistics, and all other rows are as they would be without them.
    """

    def __init__(
        self,
        phase: Phase,
        protocol: Protocol,
        leaderboard_type: str | None,
        by: Metric | None = None,
        subgroup: str = "",
        score_filter: ScoreFilter | None = None,
    ) -> None:
        self.leaderboard_type = leaderboard_type
        self.by = by
        self.subgroup = subgroup
        scheme = ranking_schemes.of(phase, protocol, by)
        self.scheme = scheme.on_subgroup() if subgroup else scheme
        self._phase = phase
        self._protocol = protocol
        self._score_filter = score_filter
        self._key = (leaderboard_type or "", by.name if by else "")
        self._entries = BoardEntry.objects.filter(protocol=protocol, board=self._key[0], metric=self._key[1])
        self.needs_papers = leaderboard_entries.needs_papers(phase, protocol, leaderboard_type)
        self._entries_without_paper = (
            BoardEntry.objects.filter(
                protocol=protocol, board=BoardEntry.Board.WITHOUT_PAPER, metric=self._key[1]
            )
            if self.needs_papers
            else BoardEntry.objects.none()
        )
        if subgroup and leaderboard_type and subgroup not in self.subgroups:
            raise NotFound("no-cut", "This leaderboard has no subgroup of that name.")

    @cached_property
    def subgroups(self) -> list[str]:
        """List the subgroups of cases, such as "modality:CT", whose leaderboards the reader may see."""
        return list(filter(self._shows_subgroup, statistics.subgroup_names(self._protocol, *self._key)))

    @cached_property
    def part_columns(self) -> list[MetricOnPart]:
        """List the columns for single parts, such as regions, that the reader may see.

        Their values are stored with the statistics, so there are none while those are pending.
        """
        stored = self.standings.part_values if self.standings else {}
        return [
            MetricOnPart(metric, part)
            for metric in self.scheme.part_columns
            for part in stored.get(metric.name, ())
            if metric.name not in self.withheld_metrics and self._shows_subgroup(f"{PART}:{part}")
        ]

    @property
    def left_out(self) -> list[str]:
        """List the parts and subgroups that the ranking leaves out, as far as the reader may see them."""
        return list(filter(self._shows_subgroup, self.standings.left_out)) if self.standings else []

    def _shows_subgroup(self, subgroup: str) -> bool:
        return self._score_filter is None or self._score_filter.shows_subgroup(subgroup)

    @cached_property
    def withheld_metrics(self) -> frozenset[str]:
        return self._score_filter.withheld_metrics if self._score_filter and self._count else frozenset()

    @cached_property
    def standings(self) -> LeaderboardStatistics | None:
        if not self.leaderboard_type:
            return None
        return statistics.load(self._protocol, *self._key, self.subgroup)

    @cached_property
    def pending(self) -> bool:
        """Return whether the leaderboard has rows, but their confidence intervals and tests are still being
        computed.
        """
        return self.standings is None and (self._entries.exists() or self._entries_without_paper.exists())

    @cached_property
    def ids_without_paper(self) -> list[UUID]:
        """List the ids of the submissions whose teams lack a required paper, with the best score first."""
        if self.subgroup and self.standings is None:
            return []
        entries = self._entries_without_paper.order_by("badness", "received_at", "team")
        return list(entries.values_list("submission", flat=True))

    @cached_property
    def _order(self) -> Sequence[str] | None:
        """Return the ids of a leaderboard's submissions in display order, or None if sorting by the stored
        score gives that.
        """
        if self.subgroup:
            return self.standings.submission_ids if self.standings else []
        if self.scheme.is_plain or not self.standings:
            return None
        return self.standings.submission_ids

    def sort_by(self, metric: Metric, *, worst_first: bool) -> None:
        """Reorder the rows by one metric, without changing their ranks.

        A metric that is hidden from the reader is ignored.
        """
        if metric.name in self.withheld_metrics:
            return
        if self.subgroup:
            means = self.standings.values.get(metric.name, []) if self.standings else []
            scores = [(id_, {metric.name: mean}) for id_, mean in zip(self._order or (), means, strict=False)]
        else:
            scores = [
                (id_.hex, values) for id_, values in self._stored().values_list("submission", "metrics")
            ]
        scores.sort(key=lambda pair: leaderboard_entries.sort_key_of(metric, pair[1]), reverse=worst_first)
        self._order = [id_ for id_, _ in scores] or self._order

    def __len__(self) -> int:
        return self._count_in_order() + len(self.ids_without_paper)

    def _count_in_order(self) -> int:
        return self._count if self._order is None else len(self._order)

    def __iter__(self) -> Iterator[Row]:
        return iter(self[:])

    @overload
    def __getitem__(self, index: int) -> Row: ...

    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...

    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        if isinstance(index, int):
            return self[index : index + 1][0]
        if not isinstance(index, slice):  # A Django template tries an attribute's name as a key first.
            raise TypeError(index)
        start, stop, _ = index.indices(len(self))  # The database would refuse a huge offset.
        if self._order is None:
            # The ids are fetched first. As a subquery, PostgreSQL would repeat the search for every row
            # until it has analysed a new leaderboard.
            ids = list(self._stored().values_list("submission", flat=True)[start:stop])
        else:
            ids = [UUID(id_) for id_ in self._order[start:stop]]
        above = self._count_in_order()
        return self.of_submissions(ids + self.ids_without_paper[max(start - above, 0) : max(stop - above, 0)])

    def of_submissions(self, submission_ids: Sequence[UUID]) -> list[Row]:
        """Return the rows of these submissions in the given order, skipping any not on the leaderboard."""
        is_few = len(submission_ids) <= _MAX_IDS_PER_QUERY
        found = self._read_all(Q(submission__in=submission_ids) if is_few else Q())
        rows = {row.submission_id: row for row in found}
        return [rows[id_] for id_ in submission_ids if id_ in rows]

    def of_entrant(self, team_id: UUID, method: str = "") -> Row | None:
        """Return the row of a team or, in a phase that ranks methods, of one of its methods."""
        return next(iter(self._read_all(Q(team=team_id, method=method))), None)

    def shares_rank(self, row: Row) -> bool:
        """Return whether another row has the same rank as this one."""
        if row.place is None:
            return False
        if self.standings:
            return self.standings.columns["rank"].count(row.place) > 1
        sort_key = leaderboard_entries.sort_key_of(self.scheme.primary, row.metrics)
        return self._entries.exclude(team=None).filter(badness=sort_key).count() > 1

    def competing(self) -> "Rows":
        """Return the rows that take part in the ranking, in the order of `without_baselines`."""
        teams = self.without_baselines()
        teams._entries_without_paper = BoardEntry.objects.none()
        return teams

    def without_baselines(self) -> "Rows":
        """Return the leaderboard's rows without baselines, ordered by the primary metric or by a subgroup's
        ranks.
        """
        teams = Rows(
            self._phase, self._protocol, self.leaderboard_type, self.by, self.subgroup, self._score_filter
        )
        teams._entries = self._entries.exclude(team=None)
        teams.standings = self.standings
        teams._order = None
        if self.subgroup:
            ranks = self.standings.columns["rank"] if self.standings else ()
            teams._order = [id_ for id_, rank in zip(self._order or (), ranks, strict=True) if rank]
        return teams

    def lead(self) -> LeadSummary | None:
        """Summarize how the teams compare with the leader, or return None if no two have been compared."""
        if self.standings is None:
            return None
        counts = Counter(verdict for verdict in self.standings.columns["verdict"] if verdict)
        if counts.total() < 2:
            return None
        first_few = {
            verdict: self.standings.with_verdict(verdict, limit=_MAX_NAMES_PER_VERDICT) for verdict in counts
        }
        named = self._entries.filter(submission__in=[id_ for ids in first_few.values() for id_ in ids])
        names = {
            id_: row_name(team, method)
            for id_, team, method in named.values_list("submission", "team__name", "submission__method")
        }
        phrases = {
            verdict: _listed([names[id_] for id_ in ids if id_ in names], counts[verdict])
            for verdict, ids in first_few.items()
        }
        return LeadSummary(phrases, dict(counts))

    def place_of(self, rank: int | None, standing: EntryStatistics | None) -> int | None:
        """Return the rank that the leaderboard shows for a row with this rank by the primary metric."""
        if self.scheme.is_plain and not self.subgroup:
            return rank
        return standing.rank if standing else None

    def baselines(self) -> list[Row]:
        return self._read(self._entries.filter(team=None))

    @cached_property
    def _count(self) -> int:
        return self._entries.count()

    def _stored(self) -> QuerySet[BoardEntry]:
        return self._entries.order_by("badness", "received_at", "team")

    def _read_all(self, condition: Q) -> list[Row]:
        """Load the rows that meet a condition, including those of teams without their paper."""
        without_paper = self._entries_without_paper.filter(condition).values_list(*_FIELDS)
        return [
            *self._read(self._entries.filter(condition)),
            *(self._without_rank(Row(None, *fields)) for fields in without_paper),
        ]

    def _without_rank(self, row: Row) -> Row:
        """Complete the row of a team that lacks its paper."""
        means = self.standings.without_paper.get(row.submission_id.hex, {}) if self.standings else {}
        metrics = means if self.subgroup else row.metrics
        return replace(
            row,
            lacks_paper=True,
            metrics=self._score_filter.values(metrics) if self._score_filter else metrics,
            part_metrics={column.name: means.get(column.name) for column in self.part_columns},
        )

    def _read(self, entries: QuerySet[BoardEntry]) -> list[Row]:
        """Load the given rows of a leaderboard from the database, and rank each by counting the teams with a
        better score.
        """
        loaded = list(entries.order_by("badness", "received_at", "team").values_list("badness", *_FIELDS))
        if not loaded:
            return []
        better_teams = self._stored().exclude(team=None).filter(badness__lt=loaded[-1][0])
        sort_keys = list(better_teams.values_list("badness", flat=True))
        rows = []
        for sort_key, team_id, *other_fields in loaded:
            rank = bisect_left(sort_keys, sort_key) + 1 if team_id else None
            rows.append(self._with_statistics(Row(rank, team_id, *other_fields)))
        return rows

    def _with_statistics(self, row: Row) -> Row:
        stored = self.standings.of(row.submission_id) if self.standings else None
        standing, subgroup_means = stored or (None, {})
        place = self.place_of(row.rank, standing)
        metrics = subgroup_means if self.subgroup else row.metrics
        if self._score_filter:
            metrics = self._score_filter.values(metrics)
        part_metrics: Values = {}
        if self.standings:
            part_metrics = {
                column.name: self.standings.part_value(row.submission_id, column.metric.name, column.part)
                for column in self.part_columns
            }
        return replace(row, metrics=metrics, standing=standing, place=place, part_metrics=part_metrics)
