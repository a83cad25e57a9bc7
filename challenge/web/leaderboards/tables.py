"""Prepare a leaderboard for display as a table, and name its subgroups and downloads."""

import re
from collections.abc import Sequence

from django.utils.text import slugify

from challenge.domain.access.visibility import Leaderboard
from challenge.domain.jobs import job_queue
from challenge.domain.leaderboards.rows import Row
from challenge.web.common import metric_columns
from challenge.web.common.requests import Context
from evaluation.pipeline import kinds

ROWS_PER_PAGE = 50


def context(leaderboard: Leaderboard, rows: Sequence[Row], *also: str, show_all: bool = False) -> Context:
    """Return the template variables for a table of some of a leaderboard's rows.

    The table shows the default metrics, the ranking metrics and those named in `also`. With `show_all`, it
    shows every metric.
    """
    all_rows = leaderboard.rows
    scheme = all_rows.scheme
    metrics = leaderboard.protocol.metrics
    if all_rows.subgroup and all_rows.standings:
        metrics = [metric for metric in metrics if metric.name in all_rows.standings.values]
    metrics = [metric for metric in metrics if metric.name not in all_rows.withheld_metrics]
    ranking_names = [metric.name for metric in scheme.metrics]
    kind = leaderboard.phase.task.kind
    columns = metric_columns.context(metrics, *ranking_names, *also, show_all=show_all)
    return columns | {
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
