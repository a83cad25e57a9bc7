"""A challenge's board across its tasks: teams by their mean rank."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from uuid import UUID

import numpy as np

from challenge.domain.access import visibility
from challenge.domain.leaderboards.leaderboard_entries import ranked
from challenge.domain.leaderboards.rows import Row
from challenge.domain.leaderboards.statistics import Standing
from challenge.models import Phase
from evaluation.ranking import verdicts
from evaluation.ranking.differences import ReportedLeads
from evaluation.ranking.verdicts import Judgement


@dataclass(frozen=True)
class Line:
    rank: int
    team_id: UUID
    team_name: str
    mean_rank: float
    ranks: list[int | None]  # In each task. None if it has no run there, and so counts as last.
    mean_rank_low: float | None = None
    mean_rank_high: float | None = None
    judgement: Judgement | None = None


@dataclass(frozen=True)
class Overall:
    boards: list[visibility.Board]
    lines: list[Line]  # There are none while any board is hidden, or its ranks are pending.
    hidden: bool
    pending: bool

    @property
    def intervals_pending(self) -> bool:
        return any(board.rows.pending for board in self.boards)

    @property
    def without_intervals(self) -> list[visibility.Board]:
        """List the leaderboards whose cases do not allow their entries to be compared."""
        return [board for board in self.boards if board.rows.standings and not board.rows.standings.procedure]


def of(reader: visibility.Reader, chosen: Sequence[Phase]) -> Overall:
    """Combine these phases' leaderboards. The result tells the reader nothing that those do not."""
    boards = [visibility.board(reader, phase) for phase in chosen]
    hidden = any(board.split is None for board in boards)
    pending = any(not board.rows.method.is_plain and board.rows.pending for board in boards)
    return Overall(boards, [] if hidden or pending else _lines(boards), hidden, pending)


def team_ranks(places: Iterable[tuple[UUID, int]]) -> dict[UUID, int]:
    """Rank teams in one task. Of a team's methods its best counts, and the others push nobody down."""
    best: dict[UUID, int] = {}
    for team, place in places:
        best[team] = min(place, best.get(team, place))
    return ranked(best)


def rank_sums(by_task: Sequence[Mapping[UUID, int]]) -> dict[UUID, int]:
    """Add up each team's ranks. In a task that it has not entered, it is the last of all teams."""
    teams = {team for ranks in by_task for team in ranks}
    return {team: sum(ranks.get(team, len(teams)) for ranks in by_task) for team in teams}


def _lines(boards: list[visibility.Board]) -> list[Line]:
    entries = [[row for row in board.rows if row.team_id and row.place] for board in boards]
    names = {row.team_id: row.team_name or "" for rows in entries for row in rows if row.team_id}
    by_task = [
        team_ranks((row.team_id, row.place) for row in rows if row.team_id and row.place) for rows in entries
    ]
    totals = rank_sums(by_task)
    lines = [
        Line(rank, team, names[team], totals[team] / len(boards), [ranks.get(team) for ranks in by_task])
        for team, rank in ranked(totals).items()
    ]
    lines.sort(key=lambda line: (line.rank, line.team_name))
    standings = [board.rows.standings for board, rows in zip(boards, entries, strict=True) if rows]
    if all(standings) and any(each and each.procedure for each in standings):
        return _with_intervals(lines, entries)
    return lines


def _with_intervals(lines: list[Line], entries: list[list[Row]]) -> list[Line]:
    """Derive the intervals from those of the tasks, so that the overall ones hold whenever those do."""
    tasks = [_reported(rows, [line.team_id for line in lines]) for rows in entries]
    lows, highs = np.mean([task.rank_bounds for task in tasks], axis=0).tolist()
    judgements = verdicts.judge_mean_ranks([line.mean_rank for line in lines], tasks)
    return [
        replace(line, mean_rank_low=low, mean_rank_high=high, judgement=judgement)
        for line, low, high, judgement in zip(lines, lows, highs, judgements, strict=True)
    ]


def _reported(rows: list[Row], teams: list[UUID]) -> ReportedLeads:
    """Turn what one task says of its entries into what it says of teams. One without an entry is last."""
    standings: dict[UUID | None, list[Standing]] = defaultdict(list)
    for row in rows:
        if row.standing:
            standings[row.team_id].append(row.standing)
    entered = len(standings)
    further_methods = len(rows) - entered  # Any of these may be among the entries that are ahead of a team.
    best, worst = np.full((2, len(teams)), len(teams))
    leads, behind = np.zeros((2, len(teams)), bool)
    for place, team in enumerate(teams):
        if own := standings.get(team):
            best[place] = max(min(each.rank_low or 1 for each in own) - further_methods, 1)
            worst[place] = min(entered, *(each.rank_high or entered for each in own))
            leads[place] = any(each.verdict == "leads" for each in own)
            behind[place] = all(each.verdict == "behind" for each in own)
    return ReportedLeads(best, worst, leads, behind)
