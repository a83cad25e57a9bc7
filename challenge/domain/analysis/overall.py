"""Compute a challenge's overall leaderboard, which ranks teams by their mean rank across its tasks."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from uuid import UUID

import numpy as np

from challenge.domain.access import visibility
from challenge.domain.leaderboards.leaderboard_entries import competition_ranks
from challenge.domain.leaderboards.placings import Placing
from challenge.domain.leaderboards.statistics import EntryStatistics
from challenge.models import Phase
from evaluation.ranking import verdicts
from evaluation.ranking.differences import ReportedLeads
from evaluation.ranking.verdicts import Judgement


@dataclass(frozen=True)
class OverallRow:
    """One team's row on the overall leaderboard."""

    rank: int
    team_id: UUID
    team_name: str
    mean_rank: float
    # The team's rank in each task. It is None, and counts as last, where the team has no submission.
    ranks: list[int | None]
    lacks_papers: list[bool]  # For each task, whether it has no rank there for want of a required paper.
    not_for_prize: bool
    mean_rank_low: float | None = None
    mean_rank_high: float | None = None
    judgement: Judgement | None = None

    @property
    def tasks(self) -> list[tuple[int | None, bool]]:
        return list(zip(self.ranks, self.lacks_papers, strict=True))


@dataclass(frozen=True)
class Overall:
    """An overall leaderboard, with the leaderboards of the tasks that it combines."""

    leaderboards: list[visibility.Leaderboard]
    lines: list[OverallRow]  # This is empty while any task's leaderboard is hidden, or has no ranks.
    hidden: bool
    pending: bool
    unranked: list[visibility.Leaderboard]  # Those to whose scores their ranking cannot be applied.
    without_paper: list[str]  # The names of the teams that have no rank in any task, for want of a paper.

    @property
    def intervals_pending(self) -> bool:
        return any(leaderboard.rows.pending for leaderboard in self.leaderboards)

    @property
    def without_intervals(self) -> list[visibility.Leaderboard]:
        """List the per-task leaderboards, of those combined in this overall ranking, that have no
        significance tests.
        """
        return [
            leaderboard
            for leaderboard in self.leaderboards
            if leaderboard.rows.standings and not leaderboard.rows.standings.procedure
        ]


def of(reader: visibility.Reader, chosen: Sequence[Phase]) -> Overall:
    """Combine the leaderboards of some phases into an overall one.

    It reveals nothing that they do not show.
    """
    found = visibility.placings_for(reader, chosen)
    leaderboards = [leaderboard for leaderboard, _ in found]
    entries = [[row for row in rows if row.place] for _, rows in found]
    hidden = any(leaderboard.split is None for leaderboard in leaderboards)
    pending = any(
        not leaderboard.rows.scheme.is_plain and leaderboard.rows.pending for leaderboard in leaderboards
    )
    unranked = [each for each in leaderboards if each.rows.standings and each.rows.standings.problem]
    if hidden or pending or unranked:
        return Overall(leaderboards, [], hidden, pending, unranked, [])
    lacking = [{row.team_id: row.team_name for row in rows if row.lacks_paper} for _, rows in found]
    lines = _lines(leaderboards, entries, lacking)
    ranked = {line.team_id for line in lines}
    without_paper = {name for names in lacking for team, name in names.items() if team not in ranked}
    return Overall(leaderboards, lines, hidden, pending, unranked, sorted(without_paper))


def team_ranks(places: Iterable[tuple[UUID, int]]) -> dict[UUID, int]:
    """Rank the teams in one task by each team's best leaderboard row.

    A team's further rows push no other team down.
    """
    best: dict[UUID, int] = {}
    for team, place in places:
        best[team] = min(place, best.get(team, place))
    return competition_ranks(best)


def rank_sums(by_task: Sequence[Mapping[UUID, int]]) -> dict[UUID, int]:
    """Add up each team's ranks across tasks.

    In a task that it has not entered, a team is ranked last of all.
    """
    teams = {team for ranks in by_task for team in ranks}
    return {team: sum(ranks.get(team, len(teams)) for ranks in by_task) for team in teams}


def _lines(
    leaderboards: list[visibility.Leaderboard],
    entries: list[list[Placing]],
    lacking: Sequence[Collection[UUID]],
) -> list[OverallRow]:
    """Rank the teams that have a rank in any task. `lacking` has each task's teams that lack a paper."""
    row_of = {row.team_id: row for rows in entries for row in rows}
    by_task = [team_ranks((row.team_id, row.place) for row in rows if row.place) for rows in entries]
    totals = rank_sums(by_task)
    lines = [
        OverallRow(
            rank=rank,
            team_id=team,
            team_name=row_of[team].team_name,
            mean_rank=totals[team] / len(leaderboards),
            ranks=[ranks.get(team) for ranks in by_task],
            lacks_papers=[team in teams for teams in lacking],
            not_for_prize=row_of[team].not_for_prize,
        )
        for team, rank in competition_ranks(totals).items()
    ]
    lines.sort(key=lambda line: (line.rank, line.team_name))
    standings = [
        leaderboard.rows.standings for leaderboard, rows in zip(leaderboards, entries, strict=True) if rows
    ]
    if all(standings) and any(each and each.procedure for each in standings):
        return _with_intervals(lines, entries)
    return lines


def _with_intervals(lines: list[OverallRow], entries: list[list[Placing]]) -> list[OverallRow]:
    """Add confidence intervals of the ranks to the overall leaderboard.

    They are derived from each task's rank intervals, so they are correct whenever those are.
    """
    tasks = [_reported(rows, [line.team_id for line in lines]) for rows in entries]
    lows, highs = np.mean([task.rank_bounds for task in tasks], axis=0).tolist()
    judgements = verdicts.judge_mean_ranks([line.mean_rank for line in lines], tasks)
    return [
        replace(line, mean_rank_low=low, mean_rank_high=high, judgement=judgement)
        for line, low, high, judgement in zip(lines, lows, highs, judgements, strict=True)
    ]


def _reported(rows: list[Placing], teams: list[UUID]) -> ReportedLeads:
    """Derive each team's best and worst plausible rank in one task from the rank intervals of its
    submissions.

    Also note whether the team leads, or is significantly behind the leader. A team without a submission is
    ranked last.
    """
    standings: dict[UUID, list[EntryStatistics]] = defaultdict(list)
    for row in rows:
        if row.standing:
            standings[row.team_id].append(row.standing)
    entered = len(standings)
    further_methods = len(rows) - entered  # Any of these may be among the rows that are ahead of a team.
    best, worst = np.full((2, len(teams)), len(teams))
    leads, behind = np.zeros((2, len(teams)), bool)
    for place, team in enumerate(teams):
        if own := standings.get(team):
            best[place] = max(min(each.rank_low or 1 for each in own) - further_methods, 1)
            worst[place] = min(entered, *(each.rank_high or entered for each in own))
            leads[place] = any(each.verdict == "leads" for each in own)
            behind[place] = all(each.verdict == "behind" for each in own)
    return ReportedLeads(best, worst, leads, behind)
