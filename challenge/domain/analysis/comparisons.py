"""Two submissions head to head, of those whose per-case scores the reader may see."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

import numpy as np

from challenge.domain.access import visibility
from challenge.domain.analysis import case_statistics, statistics_job
from challenge.domain.errors import NotFound
from challenge.domain.leaderboards import statistics
from challenge.domain.participants import teams
from challenge.models import Evaluation, User
from evaluation.contract import Metric
from evaluation.ranking import Table, verdicts
from evaluation.ranking.result_tables import Sheet
from evaluation.ranking.verdicts import Difference

_LISTED = 100


@dataclass(frozen=True)
class Duel:
    """Two submissions on the same cases, and the first one's score minus the second's."""

    table: Table
    difference: Difference
    statistic: str  # The name of the score that is compared.
    higher_is_better: bool
    teams_compared: int  # The interval allows for all pairs of so many.

    @property
    def better(self) -> int | None:
        """Return 0 or 1 for the submission that is significantly better, if one is."""
        if not self.difference.is_significant:
            return None
        first_is_higher = (self.difference.value or 0) > 0
        return 0 if first_is_higher == self.higher_is_better else 1

    @property
    def wins(self) -> tuple[int, int]:
        gains = -self.table.sign * (self.table.by_unit[0] - self.table.by_unit[1])
        return int(np.sum(gains > 0)), int(np.sum(gains < 0))

    @property
    def means(self) -> list[float | None]:
        return case_statistics.listed(self.table.means)


def offered(
    reader: visibility.Reader, board: visibility.Board, asked: Sequence[str | None]
) -> dict[UUID, str]:
    """Name, by id, the submissions that the reader may compare.

    These are the team's latest, the leaderboard's best if rivals' per-case scores are shown, and any other
    of either kind that is asked for.
    """
    ids = []
    for text in filter(None, asked):
        with suppress(ValueError):
            ids.append(UUID(text))
    found = {}
    if visibility.case_metrics(reader, board):
        found = {row.submission_id: row.name for row in (*board.rows[:_LISTED], *board.rows.of_runs(ids))}
    if isinstance(reader, User):
        scored = board.protocol.evaluations.filter(status=Evaluation.Status.SCORED).values("submission")
        readable = visibility.submissions(reader).filter(pk__in=scored)
        own = readable.filter(team=teams.team_of(reader, board.phase.challenge))[:_LISTED]
        for run in (*own, *readable.filter(pk__in=ids)):
            found.setdefault(run.pk, f"{run.team.name if run.team else run.role}: {run.filename} ({run})")
    return found


def is_possible(reader: visibility.Reader, board: visibility.Board, first: UUID | None = None) -> bool:
    """Tell whether the reader has per-case scores of two submissions, of which `first` must be one."""
    if not visibility.own_case_metrics(reader, board):
        return False
    runs = offered(reader, board, [str(first) if first else None])
    return len(runs) > 1 and (first is None or first in runs)


def pair(runs: Mapping[UUID, str], asked: Sequence[str | None]) -> list[UUID]:
    """A side that is not asked for takes the first run that is free."""
    by_text = {str(run): run for run in runs}
    if any(text and text not in by_text for text in asked):
        raise NotFound("not-found", "That submission is not one whose per-case scores you can see.")
    free = (run for text, run in by_text.items() if text not in asked)
    return [by_text[text] if text else next(free) for text in asked]


def between(board: visibility.Board, runs: Sequence[UUID], metric: Metric) -> Duel | None:
    """Compare two submissions, or return None if neither has a value of that metric.

    Two that are ranked get the leaderboard's own interval, so that the two pages cannot disagree. Under
    another ranking scheme than the mean, that is stored only if one of them is among the best few.
    """
    sheet = Sheet(statistics_job.documents(board.protocol, board.require_shown(), runs), [metric])
    table = sheet.table(metric, board.rows.cut)
    if not table.units:
        return None
    method, teams_compared = board.rows.method, 2
    if metric == method.primary and sum(bool(row.team_id) for row in board.rows.of_runs(runs)) == 2:
        ranked = len(board.rows.ranked())
        stored = _stored_difference(board, *map(str, runs))
        if stored and stored.value is not None:
            return Duel(table, stored, method.score_label, method.higher_is_better, ranked)
        if method.is_plain:
            teams_compared = ranked
    statistic = metric.label if method.is_plain else f"mean {metric.label}"
    difference = verdicts.difference_of_means(table, teams_in_all=teams_compared)
    return Duel(table, difference, statistic, metric.higher_is_better, teams_compared)


def _stored_difference(board: visibility.Board, first: str, second: str) -> Difference | None:
    """Look a pair up in the statistics, which compare each of the best few entries with every other."""
    if board.rows.cut:
        return _difference_from_leader(board, first, second)
    found = statistics.analysis(board.protocol, board.name or "", board.rows.by.name if board.rows.by else "")
    if not found or not {first, second} <= set(found["compared"]):
        return None
    if first in found["runs"]:
        return Difference(*found["differences"][found["runs"].index(first)][found["compared"].index(second)])
    if second in found["runs"]:
        return -Difference(*found["differences"][found["runs"].index(second)][found["compared"].index(first)])
    return None


def _difference_from_leader(board: visibility.Board, first: str, second: str) -> Difference | None:
    """Look a pair up in a subgroup's statistics, which compare only the leader with the others."""
    standings = [row.standing for row in board.rows.of_runs([UUID(first), UUID(second)])]
    for own, other in (standings, standings[::-1]):
        if own and other and other.verdict == "leads" and own.difference is not None:
            found = Difference(own.difference, own.difference_low, own.difference_high)
            return found if own is standings[0] else -found
    return None
