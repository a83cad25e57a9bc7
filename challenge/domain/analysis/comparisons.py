"""Compare two submissions case by case, if the reader may see the per-case scores of both."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

import numpy as np
from django.db.models import Q

from challenge.domain.access import visibility
from challenge.domain.analysis import case_statistics, pooled_files
from challenge.domain.common import programs
from challenge.domain.errors import NotFound
from challenge.domain.leaderboards import statistics
from challenge.domain.participants import teams
from challenge.domain.results import stored_results
from challenge.models import Evaluation, User
from evaluation.contract import Metric
from evaluation.ranking import Table, verdicts
from evaluation.ranking.result_tables import ResultTables
from evaluation.ranking.verdicts import Difference

_MAX_LISTED = 100


@dataclass(frozen=True)
class Comparison:
    """A comparison of two submissions on the same cases, with the first one's score minus the second's."""

    table: Table
    difference: Difference
    statistic: str  # The name of the score that is compared.
    higher_is_better: bool
    teams_compared: int  # The interval is widened to allow for comparing every pair among this many teams.

    @property
    def better(self) -> int | None:
        """Return 0 if the first submission is significantly better, 1 if the second is, and None if neither
        is.
        """
        if not self.difference.is_significant:
            return None
        first_is_higher = (self.difference.value or 0) > 0
        return 0 if first_is_higher == self.higher_is_better else 1

    @property
    def wins(self) -> tuple[int, int]:
        """Count the cases on which the first submission is better, and those on which the second is."""
        if not self.table.has_case_values:
            return 0, 0
        gains = -self.table.sign * (self.table.by_unit[0] - self.table.by_unit[1])
        return int(np.sum(gains > 0)), int(np.sum(gains < 0))

    @property
    def means(self) -> list[float | None]:
        return case_statistics.nan_to_none(self.table.means)


def comparable_submissions(
    reader: visibility.Reader, leaderboard: visibility.Leaderboard, asked: Sequence[str | None]
) -> dict[UUID, str]:
    """Return the names, by id, of the submissions that a user may pick for a case-by-case comparison.

    These are their team's latest submissions and, if other teams' per-case scores are visible, the top of the
    leaderboard. The ids in `asked` are added if the user may see those submissions.
    """
    ids = []
    for text in filter(None, asked):
        with suppress(ValueError):
            ids.append(UUID(text))
    names = {}
    sees_rivals = visibility.visible_scores(reader, leaderboard.phase, leaderboard.protocol).rivals
    if sees_rivals and visibility.comparable_metrics(reader, leaderboard):
        names = {
            row.submission_id: row.name
            for row in (*leaderboard.rows[:_MAX_LISTED], *leaderboard.rows.of_submissions(ids))
        }
    if isinstance(reader, User):
        scored = leaderboard.protocol.evaluations.filter(status=Evaluation.Status.SCORED).values("submission")
        readable = visibility.submissions(reader).filter(pk__in=scored)
        own = readable.filter(team=teams.team_of(reader, leaderboard.phase.challenge))[:_MAX_LISTED]
        for submission in (*own, *readable.filter(pk__in=ids)):
            names.setdefault(
                submission.pk,
                f"{submission.team.name if submission.team else submission.role}: {submission.filename} "
                f"({submission})",
            )
    unscored = _without_score(leaderboard)
    return {id_: name for id_, name in names.items() if id_ not in unscored}


def _without_score(leaderboard: visibility.Leaderboard) -> set[UUID]:
    """Return the ids of the scored submissions that have no score on a leaderboard's split.

    There, the algorithm or the organizers' scoring program has failed.
    """
    may_fail = leaderboard.protocol.algorithm or programs.is_scored_by_program(leaderboard.phase)
    if not may_fail or leaderboard.split is None:
        return set()
    with_failure = leaderboard.protocol.evaluations.filter(
        Q(failures__has_key=leaderboard.split) | programs.LACKS_PRIVATE_SCORE,
        results__split=leaderboard.split,
    )
    return {
        id_
        for id_, metrics in with_failure.values_list("submission", "results__metrics")
        if all(value is None for value in metrics.values())
    }


def is_possible(
    reader: visibility.Reader, leaderboard: visibility.Leaderboard, first: UUID | None = None
) -> bool:
    """Return whether a user may see the per-case scores of at least two submissions, and so can compare them.

    If the id `first` is given, that submission must be one of them.
    """
    if not visibility.comparable_metrics(reader, leaderboard):
        return False
    submission_ids = comparable_submissions(reader, leaderboard, [str(first) if first else None])
    return len(submission_ids) > 1 and (first is None or first in submission_ids)


def choose_pair(available: Mapping[UUID, str], asked: Sequence[str | None]) -> list[UUID]:
    """Return the ids of the two submissions to compare: those in `asked`, with any gap filled from
    `available`.
    """
    by_text = {str(id_): id_ for id_ in available}
    if any(text and text not in by_text for text in asked):
        raise NotFound(
            "not-found", "You cannot see that submission's per-case scores, so it cannot be compared."
        )
    unused = (id_ for text, id_ in by_text.items() if text not in asked)
    return [by_text[text] if text else next(unused) for text in asked]


def compare(
    leaderboard: visibility.Leaderboard, submission_ids: Sequence[UUID], metric: Metric
) -> Comparison | None:
    """Compare two submissions on one metric, or return None if neither has a value of it.

    If the leaderboard has stored a confidence interval for their difference, that one is used, so that the
    comparison cannot contradict the leaderboard.
    """
    protocol, split = leaderboard.protocol, leaderboard.require_shown()
    sheet = ResultTables(
        stored_results.case_values(protocol, split, submission_ids),
        [metric],
        pooled_files.drawn_values(protocol, split, submission_ids, [metric]),
    )
    rows = leaderboard.rows
    table = sheet.table(metric, rows.subgroup)
    if np.isnan(table.means).all():
        return None
    scheme = rows.scheme
    teams_compared = 2
    if metric == scheme.primary and sum(row.competes for row in rows.of_submissions(submission_ids)) == 2:
        ranked = len(rows.competing())
        stored = _stored_difference(leaderboard, *map(str, submission_ids))
        if stored and stored.value is not None:
            return Comparison(table, stored, scheme.score_label, scheme.higher_is_better, ranked)
        if not scheme.has_own_score:
            teams_compared = ranked
    statistic = f"mean {metric.label}" if scheme.has_own_score and metric.has_case_values else metric.label
    difference = verdicts.difference_of_means(table, teams_in_all=teams_compared)
    return Comparison(table, difference, statistic, metric.higher_is_better, teams_compared)


def _stored_difference(leaderboard: visibility.Leaderboard, first: str, second: str) -> Difference | None:
    """Look up the precomputed score difference between two submissions on a leaderboard, with its confidence
    interval.

    Return None if there is none. It is precomputed only for pairs that include one of the top few
    submissions.
    """
    rows = leaderboard.rows
    if rows.subgroup:
        return _difference_from_leader(leaderboard, first, second)
    data = statistics.load_chart_data(
        leaderboard.protocol, leaderboard.type or "", rows.by.name if rows.by else ""
    )
    if not data or not {first, second} <= set(data["compared"]):
        return None
    charted, compared, differences = data["runs"], data["compared"], data["differences"]
    if first in charted:
        return Difference(*differences[charted.index(first)][compared.index(second)])
    if second in charted:
        return -Difference(*differences[charted.index(second)][compared.index(first)])
    return None


def _difference_from_leader(
    leaderboard: visibility.Leaderboard, first: str, second: str
) -> Difference | None:
    """Look up the precomputed score difference between two submissions on a leaderboard if one ranks first,
    else None.
    """
    standings = [row.standing for row in leaderboard.rows.of_submissions([UUID(first), UUID(second)])]
    for own, other in (standings, standings[::-1]):
        if own and other and other.verdict == "leads" and own.difference is not None:
            difference = Difference(own.difference, own.difference_low, own.difference_high)
            return difference if own is standings[0] else -difference
    return None
