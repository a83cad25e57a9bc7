"""A board, and its runs' per-case scores, as files."""

import json
from collections.abc import Iterator, Sequence

from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.views.decorators.http import require_safe

from challenge.domain.access import visibility
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import Forbidden, NotFound, NotReady
from challenge.domain.leaderboards import snapshots
from challenge.domain.leaderboards.rows import Row
from challenge.domain.leaderboards.statistics import COLUMNS
from challenge.http import limits
from challenge.web.common.requests import asked_board, attached
from challenge.web.common.spreadsheets import csv_download, csv_text_download
from challenge.web.leaderboards import latex, tables
from challenge.web.leaderboards.case_exports import CaseExport


@require_safe
def board_file(request: HttpRequest, challenge: str, task: str, form: str) -> HttpResponseBase:
    board = asked_board(request, challenge, task)
    name = tables.download_name(board, "board")
    if board.rows.pending and (board.rows.subgroup or not board.rows.scheme.is_plain):
        raise NotReady("pending", "This ranking is being computed. Try again shortly.")
    rows = list(board.rows)
    match form:
        case "csv":
            return csv_download(name, _board_cells(board, rows))
        case "json":
            document = snapshots.as_document(board.phase, board.protocol, board.rows, rows)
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
    board = asked_board(request, challenge, task)
    name = tables.download_name(board, "cases")
    if not (metrics := visibility.case_metrics(request.user, board)):
        raise Forbidden(
            "no-cases", "Teams' per-case scores are shown only to participants, if the organizers choose so."
        )
    if form not in ("csv", "json"):
        raise NotFound("not-found", "Per-case scores come as csv or json.")
    if board.rows.subgroup and board.rows.pending:
        raise NotReady("pending", "This ranking is being computed. Try again shortly.")
    export = CaseExport(board, metrics)
    limits.spend_on_results(request, Rate.EXPORTED_KILOBYTES, export.size)
    if form == "json":
        return attached(StreamingHttpResponse(export.json_pieces(), "application/json"), f"{name}.json")
    if request.GET.get("layout") == "challenger":
        return csv_download(f"{name}-challenger", export.table_for_challenger(), for_excel=False)
    return csv_text_download(name, export.csv_pieces())


def _board_cells(board: visibility.Leaderboard, rows: Sequence[Row]) -> Iterator[list[object]]:
    drawn, metrics = COLUMNS[1:], board.protocol.metrics
    subgroup = {"subgroup": board.rows.subgroup} if board.rows.subgroup else {}
    yield [
        "rank",
        "team",
        "method",
        "submission",
        "self_reported",
        *(m.name for m in metrics),
        *(f"standing_{key}" for key in drawn),
        *subgroup,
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
        yield [*named, *(row.metrics.get(metric.name) for metric in metrics), *standing, *subgroup.values()]
