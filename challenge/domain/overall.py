"""A challenge's board across its tasks: teams by their mean rank."""

from collections import Counter
from dataclasses import dataclass, replace
from uuid import UUID

import numpy as np

from challenge.domain import phases, visibility
from challenge.domain.boards import ranked
from challenge.domain.refusals import NotFound
from challenge.domain.rows import Row
from challenge.models import Challenge, Phase
from evaluation.ranking import verdicts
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


def of(reader: visibility.Reader, challenge: Challenge, phase: str | None = None) -> Overall:
    """Of each task's current phase, or of those with this slug. It tells nothing that their boards do not."""
    if not challenge.overall_board:
        raise NotFound("not-found", "This challenge has no overall board.")
    every = Phase.objects.filter(task__challenge=challenge).order_by("task")
    chosen = [p for p in every if p.slug == phase] if phase else map(phases.current, challenge.tasks.all())
    boards = [visibility.board(reader, each) for each in chosen if each and each.protocol_id]
    hidden = any(board.split is None for board in boards)
    pending = any(not board.rows.method.is_plain and board.rows.pending for board in boards)
    return Overall(boards, [] if hidden or pending else _lines(boards), hidden, pending)


def shared_phases(challenge: Challenge) -> dict[str, str]:
    """The titles, by slug, of the phases that several tasks have."""
    every = list(Phase.objects.filter(task__challenge=challenge).values_list("slug", "title"))
    counts = Counter(slug for slug, _ in every)
    return {slug: title for slug, title in every if counts[slug] > 1}


def _lines(boards: list[visibility.Board]) -> list[Line]:
    entries = [[row for row in board.rows if row.team_id and row.place] for board in boards]
    names = {row.team_id: row.team_name or "" for rows in entries for row in rows if row.team_id}
    by_task = []
    for rows in entries:
        best: dict[UUID, int] = {}  # Of a team's methods, its best counts, and the others push nobody down.
        for row in rows:
            if row.team_id and row.place:
                best.setdefault(row.team_id, row.place)
        by_task.append(ranked(best))
    totals = {team: sum(ranks.get(team, len(names)) for ranks in by_task) for team in names}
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
    last = len(lines), len(lines)
    by_task = [_rank_intervals(rows) for rows in entries]
    bounds = np.array([[task.get(line.team_id, last) for task in by_task] for line in lines]).mean(axis=1)
    judgements = verdicts.judge_mean_ranks([line.mean_rank for line in lines], bounds[:, 0], bounds[:, 1])
    return [
        replace(line, mean_rank_low=low, mean_rank_high=high, judgement=judgement)
        for line, (low, high), judgement in zip(lines, bounds.tolist(), judgements, strict=True)
    ]


def _rank_intervals(rows: list[Row]) -> dict[UUID | None, tuple[int, int]]:
    """Return each team's best and worst possible rank among the teams of one task."""
    teams = len({row.team_id for row in rows})
    further_methods = len(rows) - teams  # Any of these may be among the entries that are ahead of a team.
    intervals: dict[UUID | None, tuple[int, int]] = {}
    for row in rows:
        best, worst = 1, teams
        if row.standing and row.standing.rank_low and row.standing.rank_high:
            best, worst = max(row.standing.rank_low - further_methods, 1), min(row.standing.rank_high, teams)
        best_so_far, worst_so_far = intervals.get(row.team_id, (best, worst))
        intervals[row.team_id] = min(best, best_so_far), min(worst, worst_so_far)
    return intervals
