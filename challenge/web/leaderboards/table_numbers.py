"""Format the numbers in the table of a leaderboard or a snapshot, and draw their intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.utils.safestring import SafeString, mark_safe

from challenge.web.leaderboards import decimals
from challenge.web.leaderboards.decimals import Column, RankingScores
from challenge.web.leaderboards.interval_bars import IntervalBars
from evaluation import wording
from evaluation.wording import DEFAULT_DECIMALS

_DIGIT_SPACE = "\N{FIGURE SPACE}"


class RowNumbers(NamedTuple):
    """The numbers of one row of a leaderboard."""

    rank: int | None
    score: float | None  # The score that ranks. It is the primary metric, unless the scheme has its own.
    primary: float | None
    interval: tuple[float | None, float | None]  # Of the primary metric.
    difference: tuple[float | None, float | None]  # The interval of the score minus the leader's.
    others: Sequence[float | None]  # The values of the remaining columns.


class RowCells(NamedTuple):
    """The same numbers as they are shown."""

    score: str
    primary: str
    interval: str
    bar: SafeString
    difference: str
    others: SafeString  # The remaining cells as HTML, which a template's loop takes much longer to write.
    looks_tied: bool


@dataclass(frozen=True)
class Precision:
    """The decimals that the scores of a whole leaderboard support, so that all its pages agree."""

    scores: RankingScores
    primary: int | None  # The decimals that the primary metric's intervals support, if it has any.
    minimum: int

    @classmethod
    def of(cls, columns: Mapping[str, Column], *, has_own_score: bool, minimum: int = 1) -> "Precision":
        """Work out the precision from a leaderboard's statistics, by the names of their columns.

        Only `score` and `rank` are required.
        """
        primary = decimals.supported_by(columns.get("low", ()), columns.get("high", ()))
        ranking = primary
        if has_own_score:
            ranking = decimals.supported_by(columns.get("score_low", ()), columns.get("score_high", ()))
        ranks = (None if rank is None else int(rank) for rank in columns["rank"])
        scores = RankingScores(columns["score"], ranks, max(ranking or DEFAULT_DECIMALS, minimum))
        return cls(scores, primary, minimum)

    def of_other(self, values: Column, primaries: Column) -> int:
        """Return the decimals of a column that has no intervals."""
        if self.primary is None:
            return DEFAULT_DECIMALS
        return max(decimals.like(values, model=primaries, model_decimals=self.primary), self.minimum)


@dataclass(frozen=True)
class TableNumbers:
    """The cells of some rows of a leaderboard."""

    rows: list[RowCells]
    bars: IntervalBars
    has_longer_scores: bool  # Whether any score needed further decimals to differ from its neighbours.


def format_rows(rows: Sequence[RowNumbers], precision: Precision) -> TableNumbers:
    """Format the rows of one page of a leaderboard, and draw their intervals on one scale."""
    ranking = precision.scores
    primary_decimals = max(precision.primary or DEFAULT_DECIMALS, precision.minimum)
    primaries = [row.primary for row in rows]
    other_columns = zip(*(row.others for row in rows), strict=True)
    other_decimals = [precision.of_other(column, primaries) for column in other_columns]
    bars = IntervalBars((row.primary, *row.interval) for row in rows)
    scores = [ranking.text(row.score) for row in rows]
    primary_texts = _aligned([wording.score(value, primary_decimals) for value in primaries])
    cells = []
    for row, score, primary in zip(rows, _aligned(scores), primary_texts, strict=True):
        interval = [wording.score(end, primary_decimals) for end in row.interval if end is not None]
        others = map(wording.score, row.others, other_decimals)
        cells.append(
            RowCells(
                score=score,
                primary=primary,
                interval=" to ".join(interval),
                bar=bars.draw(row.primary, *row.interval),
                difference=_difference(*row.difference, ranking.decimals),
                others=mark_safe("".join(f'<td class="number">{text}</td>' for text in others)),
                looks_tied=ranking.looks_tied(row.score, row.rank),
            )
        )
    has_longer_scores = any(len(score.partition(".")[2]) > ranking.decimals for score in scores)
    return TableNumbers(cells, bars, has_longer_scores)


def _difference(low: float | None, high: float | None, places: int) -> str:
    """Format the interval of a difference. An end near zero decides the verdict, so it gets more decimals."""
    if low is None or high is None:
        return ""
    while places < DEFAULT_DECIMALS and any(end and not round(end, places) for end in (low, high)):
        places += 1
    return f"{wording.signed(low, places)} to {wording.signed(high, places)}"


def _aligned(numbers: Sequence[str]) -> list[str]:
    """Pad numbers on the left, so that their decimal points line up however many decimals they have."""
    lengths = [len(number.partition(".")[0]) for number in numbers]
    longest = max(lengths, default=0)
    return [
        _DIGIT_SPACE * (longest - length) + number for number, length in zip(numbers, lengths, strict=True)
    ]
