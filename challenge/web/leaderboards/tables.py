"""Prepare a leaderboard for display as a table, and name its subgroups and downloads."""

import re
from collections.abc import Mapping, Sequence

from django.utils.text import slugify

from challenge.domain.access.visibility import Leaderboard
from challenge.domain.jobs import job_queue
from challenge.domain.leaderboards.ranking_schemes import RankingScheme
from challenge.domain.leaderboards.rows import Row, Rows
from challenge.domain.submissions.algorithms import progress
from challenge.web.common import metric_columns
from challenge.web.common.requests import Context
from challenge.web.leaderboards import table_numbers
from challenge.web.leaderboards.decimals import Column
from challenge.web.leaderboards.table_numbers import Precision, RowNumbers
from evaluation.contract import Metric
from evaluation.pipeline import kinds

ROWS_PER_PAGE = 50
MIN_DECIMALS_IN_PRINT = 3  # For the report and snapshots, from which papers quote.


def context(
    leaderboard: Leaderboard, rows: Sequence[Row], *also: str, show_all: bool = False, min_decimals: int = 1
) -> Context:
    """Return the template variables for a table of some of a leaderboard's rows.

    The table shows the default metrics, the ranking metrics and those named in `also`. With `show_all`, it
    shows every metric. The primary metric comes first, so that a phone has room for it.
    """
    all_rows = leaderboard.rows
    scheme = all_rows.scheme
    metrics = leaderboard.protocol.metrics
    if all_rows.subgroup and all_rows.standings:
        metrics = [metric for metric in metrics if metric.name in all_rows.standings.values]
    metrics = [metric for metric in metrics if metric.name not in all_rows.withheld_metrics]
    metrics.sort(key=lambda metric: metric != scheme.primary)
    ranking_names = [metric.name for metric in scheme.metrics]
    kind = leaderboard.phase.task.kind
    columns = metric_columns.context(metrics, *ranking_names, *also, show_all=show_all)
    shown = metrics if show_all else metric_columns.shown_metrics(metrics, *ranking_names, *also)
    other_metrics = [metric for metric in shown if metric != scheme.primary]
    row_numbers = [_numbers_of(row, scheme, other_metrics) for row in rows]
    numbers = table_numbers.format_rows(row_numbers, precision_of(all_rows, row_numbers, min_decimals))
    return columns | {
        "table_metrics": [scheme.primary, *other_metrics],
        "table_rows": list(zip(rows, numbers.rows, strict=True)),
        "numbers": numbers,
        "costs": progress.costs(leaderboard, [row.submission_id for row in rows]),
        "part_columns": all_rows.part_columns,
        "shows_dates": columns["shows_dates"] and (show_all or not scheme.part_columns),
        "leaderboard": leaderboard,
        "subgroup": subgroup_name(leaderboard),
        "rows": rows,
        "scheme": scheme,
        "primary": scheme.primary,
        "statistics": all_rows.standings,
        "lead": all_rows.lead(),
        "verifier": kinds.load_if_installed(kind),
    }


def _numbers_of(row: Row, scheme: RankingScheme, other_metrics: Sequence[Metric]) -> RowNumbers:
    primary = row.metrics.get(scheme.primary.name)
    standing = row.standing
    own_score = standing.score if standing else None
    return RowNumbers(
        rank=row.place,
        score=own_score if scheme.has_own_score else primary,
        primary=primary,
        interval=(standing.low, standing.high) if standing and primary is not None else (None, None),
        difference=(standing.difference_low, standing.difference_high) if standing else (None, None),
        others=[*(row.metrics.get(metric.name) for metric in other_metrics), *row.part_metrics.values()],
    )


def precision_of(all_rows: Rows, shown: Sequence[RowNumbers] = (), minimum: int = 1) -> Precision:
    """Return the decimals that a leaderboard supports. While its statistics are pending, only the rows in
    `shown` are known.
    """
    columns: Mapping[str, Column]
    if all_rows.standings:
        columns = all_rows.standings.columns
    else:
        columns = {"score": [row.score for row in shown], "rank": [row.rank for row in shown]}
    return Precision.of(columns, has_own_score=all_rows.scheme.has_own_score, minimum=minimum)


def pending_reason(leaderboard: Leaderboard) -> str:
    """Return a sentence on why a leaderboard's confidence intervals are not computed yet,
    or "" if they are.
    """
    if not leaderboard.rows.pending:
        return ""
    return (
        " ".join(job_queue.obstacles(leaderboard.phase.jobs.all()))
        or "The leaderboard's statistics are being computed, which takes only a moment."
    )


def short_subgroup_label(subgroup: str) -> str:
    """Return a subgroup's short label, such as "MRI" for "modality:MRI", or "level 2" for "level:2"."""
    grouping, _, name = subgroup.partition(":")
    return f"{grouping} {name}" if name.isdecimal() else name.replace("_", " ")


def subgroup_name(leaderboard: Leaderboard) -> str:
    """Return the subgroup that a leaderboard is ranked on, such as "modality: MRI", or "" for all cases."""
    return leaderboard.rows.subgroup.replace(":", ": ", 1).replace("_", " ") if leaderboard.split else ""


def download_name(leaderboard: Leaderboard, suffix: str) -> str:
    """Build a file name from a leaderboard's task, phase and filters, such as `seg-test-public-cases`."""
    split = leaderboard.require_shown()
    rows = leaderboard.rows
    words = [leaderboard.phase.task.slug, leaderboard.phase.slug]
    if split != "all" or not rows.subgroup:
        words.append(split)
    if rows.by:
        words += ["by", rows.by.name]
    if rows.subgroup:
        words.append(slugify(re.sub(r"\W", " ", rows.subgroup), allow_unicode=True)[:80])
    return "-".join([*words, suffix])
