"""A board, and its runs' per-case scores, as files."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.views.decorators.http import require_safe

from challenge.domain import analysing, snapshots, visibility
from challenge.domain.refusals import Forbidden, NotFound, NotReady
from challenge.domain.rows import Row
from challenge.domain.statistics import COLUMNS
from challenge.web import latex
from challenge.web.requests import asked_board, attached
from challenge.web.spreadsheets import csv_download
from evaluation.contract import Metric, Result
from evaluation.ranking.sheets import Sheet


@require_safe
def board_file(request: HttpRequest, challenge: str, task: str, form: str) -> HttpResponseBase:
    board = asked_board(request, challenge, task)
    name = _name(board, "board")
    if board.rows.pending and (board.rows.cut or not board.rows.method.is_plain):
        raise NotReady("pending", "This ranking is being computed. Try again shortly.")
    rows = list(board.rows)
    match form:
        case "csv":
            return csv_download(name, _board_cells(board, rows))
        case "json":
            document = snapshots.described(board.phase, board.protocol, board.rows, rows)
            for entry, row in zip(document["entries"], rows, strict=True):
                entry |= {"name": row.team_name, "method": row.method}
            return attached(HttpResponse(json.dumps(document), "application/json"), f"{name}.json")
        case "tex":
            return attached(
                HttpResponse(latex.table(board, rows), "text/x-tex; charset=utf-8"), f"{name}.tex"
            )
    raise NotFound("not-found", "A board comes as csv, json or tex.")


@require_safe
def cases_file(request: HttpRequest, challenge: str, task: str, form: str) -> HttpResponseBase:
    """One run at a time is read and sent."""
    board = asked_board(request, challenge, task, whole=True)
    name = _name(board, "cases")
    if not (metrics := visibility.case_metrics(request.user, board)):
        raise Forbidden(
            "no-cases", "Teams' per-case scores are shown only to participants, if the organizers choose so."
        )
    if form == "csv" and request.GET.get("layout") == "challenger":
        return csv_download(f"{name}-challenger", _for_challenger(board, metrics), for_excel=False)
    metrics = [metric for metric in metrics if metric.of is None]
    if form == "csv":
        return csv_download(name, _case_cells(board, metrics))
    if form == "json":
        return attached(StreamingHttpResponse(_as_json(board, metrics), "application/json"), f"{name}.json")
    raise NotFound("not-found", "Per-case scores come as csv or json.")


def _name(board: visibility.Board, what: str) -> str:
    return f"{board.phase.task.slug}-{board.phase.slug}-{board.require_shown()}-{what}"


def _board_cells(board: visibility.Board, rows: Sequence[Row]) -> Iterator[list[object]]:
    drawn, metrics = COLUMNS[1:], board.protocol.metrics
    yield [
        "rank",
        "team",
        "method",
        "submission",
        "self_reported",
        *(m.name for m in metrics),
        *(f"standing_{key}" for key in drawn),
    ]
    for row in rows:
        named = [
            row.place,
            row.team_name or "Baseline",
            row.method,
            row.submission_id,
            row.is_self_reported(board.phase),
        ]
        standing = [getattr(row.standing, key, None) for key in drawn]
        yield [*named, *(row.metrics.get(metric.name) for metric in metrics), *standing]


def _documents(board: visibility.Board) -> Iterator[tuple[Row, str]]:
    rows = list(board.rows)
    runs = [row.submission_id for row in rows]
    return zip(rows, analysing.documents(board.protocol, board.require_shown(), runs), strict=True)


def _cases(document: str, metrics: Sequence[Metric]) -> Iterator[dict[str, Any]]:
    def shown(values: dict[str, Any]) -> dict[str, Any]:
        return {metric.name: values[metric.name] for metric in metrics if metric.name in values}

    for case in Result.model_validate_json(document).cases:
        parts = {name: kept for name, values in case.parts.items() if (kept := shown(values))}
        about = case.model_dump(include={"id", "unit", "groups", "weight"})
        yield about | {"metrics": shown(case.metrics), "parts": parts}


def _case_cells(board: visibility.Board, metrics: Sequence[Metric]) -> Iterator[list[object]]:
    yield ["team", "method", "case", "unit", "groups", "weight", "part", *(metric.name for metric in metrics)]
    for row, document in _documents(board):
        for case in _cases(document, metrics):
            groups = "; ".join(f"{grouping}: {name}" for grouping, name in case["groups"].items())
            about = [
                row.team_name or "Baseline",
                row.method,
                case["id"],
                case["unit"],
                groups,
                case["weight"],
            ]
            for part, values in (("", case["metrics"]), *case["parts"].items()):
                yield [*about, part, *(values.get(metric.name) for metric in metrics)]


def _as_json(board: visibility.Board, metrics: Sequence[Metric]) -> Iterator[str]:
    yield '{"format": 1, "entries": ['
    for at, (row, document) in enumerate(_documents(board)):
        about = {"name": row.team_name, "method": row.method, "submission": str(row.submission_id)}
        yield ", " * bool(at) + json.dumps(about | {"cases": list(_cases(document, metrics))})
    yield "]}"


def _for_challenger(board: visibility.Board, metrics: Sequence[Metric]) -> Iterator[list[object]]:
    """The ranked runs, with a task for each metric that ranks them and a case for each unit."""
    ranking = [metric for metric in metrics if metric in board.rows.method.metrics]
    yield ["task", "alg_name", "case", "value"]
    taken: set[str] = set()
    for row, document in _documents(board):
        if row.team_id:
            name = f"{row.name} {row.submission_id.hex[:8]}" if row.name in taken else row.name
            taken.add(name)
            sheet = Sheet([document], metrics)
            for metric in ranking or metrics[:1]:
                table = sheet.table(metric)
                cells = zip(table.names, table.by_unit[0].tolist(), strict=True)
                yield from (
                    [metric.name, name, unit, value] for unit, value in cells if not math.isnan(value)
                )
