"""Lays a Result or a board out as tables, for any kind."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.text import slugify

from challenge.domain.access.visibility import Leaderboard
from challenge.domain.leaderboards.rows import Row
from evaluation.contract import CaseResult, Metric, Result, Spread
from evaluation.pipeline import kinds

ROWS = 50  # On one page of a board.
_SHADES = 6
_BESIDE_A_DATE = 2  # With more columns, a table of runs has no room for when they came.


@dataclass(frozen=True)
class PartTable:
    metrics: list[Metric]
    rows: list[tuple[str, list[Spread | None], int]]  # Name, a spread per metric, cases.


@dataclass(frozen=True)
class CaseRow:
    case: CaseResult
    values: list[float | None]
    cells: list[tuple[float | None, int]]  # For each part, its value and shade: darker is worse.


@dataclass(frozen=True)
class CaseTable:
    metrics: list[Metric]
    part_metrics: list[Metric]
    shown: Metric | None  # The metric in the parts' columns.
    parts: list[str]
    rows: list[CaseRow]


def columns(metrics: Sequence[Metric], *also: str, every: bool = False) -> dict[str, Any]:
    """The metrics that a table of runs shows, those that it leaves out, and those that mark a run."""
    shown = [m for m in metrics if every or m.headline or m.name in also]
    return {
        "columns": shown,
        "column_names": [m.name for m in shown],
        "other_metrics": [m for m in metrics if m not in shown],
        "dated": every or len(shown) <= _BESIDE_A_DATE,
        "caveats": [m for m in metrics if m.caveat],
    }


def of_board(board: Leaderboard, rows: Sequence[Row], *also: str, every: bool = False) -> dict[str, Any]:
    """What `parts/standings.html` needs."""
    method, metrics = board.rows.scheme, board.protocol.metrics
    if board.rows.subgroup and board.rows.standings:
        metrics = [metric for metric in metrics if metric.name in board.rows.standings.values]
    metrics = [metric for metric in metrics if metric.name not in board.rows.withheld_metrics]
    return columns(metrics, *(metric.name for metric in method.metrics), *also, every=every) | {
        "board": board,
        "subgroup": subgroup_name(board),
        "rows": rows,
        "method": method,
        "primary": method.primary,
        "standings": board.rows.standings,
        "lead": board.rows.lead(),
        "verifier": kinds.load(kind) if (kind := board.phase.task.kind) in kinds.installed() else None,
    }


def cut_label(cut: str) -> str:
    grouping, _, name = cut.partition(":")
    return f"{grouping} {name}" if name.isdecimal() else name.replace("_", " ")


def subgroup_name(board: Leaderboard) -> str:
    """Name the subgroup that a leaderboard is ranked on, such as "modality: MRI". All cases have no name."""
    return board.rows.subgroup.replace(":", ": ", 1).replace("_", " ") if board.split else ""


def download_name(board: Leaderboard, what: str) -> str:
    """Name a download after all that selects its leaderboard, such as `seg-test-modality-mri-board`."""
    split, rows = board.require_shown(), board.rows
    words = [board.phase.task.slug, board.phase.slug]
    if split != "all" or not rows.subgroup:
        words.append(split)
    if rows.by:
        words += ["by", rows.by.name]
    if rows.subgroup:
        words.append(slugify(re.sub(r"\W", " ", rows.subgroup), allow_unicode=True)[:80])
    return "-".join([*words, what])


def part_table(result: Result, metrics: Sequence[Metric]) -> PartTable:
    present = [m for m in metrics if any(m.name in spreads for spreads in result.parts.values())]
    rows = [
        (name, [spreads.get(m.name) for m in present], max((s.count for s in spreads.values()), default=0))
        for name, spreads in result.parts.items()
    ]
    return PartTable(present, rows)


def case_table(cases: Sequence[CaseResult], metrics: Sequence[Metric], asked: str | None) -> CaseTable:
    per_case = [m for m in metrics if any(m.name in case.metrics for case in cases)]
    per_part = [m for m in metrics if any(m.name in part for case in cases for part in case.parts.values())]
    shown = next((m for m in per_part if m.name == asked), per_part[0] if per_part else None)
    parts = list(dict.fromkeys(name for case in cases for name in case.parts)) if shown else []
    grid = [[case.parts.get(part, {}).get(shown.name) for part in parts if shown] for case in cases]
    known = [value for row in grid for value in row if value is not None]
    best, worst = sorted(
        (min(known, default=0), max(known, default=0)), reverse=bool(shown and shown.higher_is_better)
    )

    def shade(value: float | None) -> int:
        return 0 if value is None or best == worst else round((value - best) / (worst - best) * (_SHADES - 1))

    rows = [
        CaseRow(case, [case.metrics.get(m.name) for m in per_case], [(value, shade(value)) for value in row])
        for case, row in zip(cases, grid, strict=True)
    ]
    return CaseTable(per_case, per_part, shown, parts, rows)
