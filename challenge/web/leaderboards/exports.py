"""Download a leaderboard, or the per-case scores of its submissions, as a file."""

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
from challenge.http.downloads import as_attachment
from challenge.http.limits import rate_limit, spend_on_results
from challenge.web.common.requests import requested_leaderboard, requested_phase
from challenge.web.common.spreadsheets import csv_download, csv_text_download
from challenge.web.leaderboards import latex, tables
from challenge.web.leaderboards.case_exports import CaseExport

_PENDING = "This ranking is being computed. Try again shortly."


@require_safe
@rate_limit(Rate.EXPORTS)
def leaderboard_file(request: HttpRequest, challenge: str, task: str, extension: str) -> HttpResponseBase:
    """Send a leaderboard as CSV, as JSON or as a LaTeX table."""
    leaderboard = requested_leaderboard(request, requested_phase(request, challenge, task))
    name = tables.download_name(leaderboard, "board")
    scheme = leaderboard.rows.scheme
    if leaderboard.rows.pending and (leaderboard.rows.subgroup or scheme.part_columns or not scheme.is_plain):
        raise NotReady("pending", _PENDING)
    rows = list(leaderboard.rows)
    match extension:
        case "csv":
            return csv_download(name, _csv_rows(leaderboard, rows))
        case "json":
            document = snapshots.as_document(leaderboard.phase, leaderboard.protocol, leaderboard.rows, rows)
            for entry, row in zip(snapshots.all_entries(document), rows, strict=True):
                entry["name"] = row.team_name
                entry["method"] = row.method
            return as_attachment(HttpResponse(json.dumps(document), "application/json"), f"{name}.json")
        case "tex":
            response = HttpResponse(latex.table(leaderboard, rows), "text/x-tex; charset=utf-8")
            return as_attachment(response, f"{name}.tex")
    raise NotFound("not-found", "A leaderboard can be downloaded only as .csv, .json or .tex.")


@require_safe
@rate_limit(Rate.EXPORTS)
def cases_file(request: HttpRequest, challenge: str, task: str, extension: str) -> HttpResponseBase:
    """Send the per-case scores of all submissions on a leaderboard, as CSV or JSON."""
    leaderboard = requested_leaderboard(request, requested_phase(request, challenge, task))
    name = tables.download_name(leaderboard, "cases")
    metrics = visibility.case_metrics(request.user, leaderboard)
    if not metrics:
        message = (
            "Teams' per-case scores are shown only to participants, and only if the organizers allow it."
        )
        raise Forbidden("no-cases", message)
    if extension not in ("csv", "json"):
        raise NotFound("not-found", "Per-case scores can be downloaded only as .csv or .json.")
    if leaderboard.rows.subgroup and leaderboard.rows.pending:
        raise NotReady("pending", _PENDING)
    export = CaseExport(leaderboard, metrics)
    spend_on_results(request, Rate.EXPORTED_KILOBYTES, export.size)
    if extension == "json":
        return as_attachment(StreamingHttpResponse(export.json_chunks(), "application/json"), f"{name}.json")
    if request.GET.get("layout") == "challenger":
        return csv_download(f"{name}-challenger", export.table_for_challenger(), for_excel=False)
    return csv_text_download(name, export.csv_chunks())


def _csv_rows(leaderboard: visibility.Leaderboard, rows: Sequence[Row]) -> Iterator[list[object]]:
    statistic_names = COLUMNS[1:]
    metrics = leaderboard.protocol.metrics
    subgroup = {"subgroup": leaderboard.rows.subgroup} if leaderboard.rows.subgroup else {}
    yield [
        "rank",
        "team",
        "method",
        "submission",
        "self_reported",
        *(metric.name for metric in metrics),
        *(f"standing_{name}" for name in statistic_names),
        *(column.name for column in leaderboard.rows.part_columns),
        *subgroup,
        "not_for_prize",
        "without_paper",
    ]
    for row in rows:
        yield [
            row.place,
            row.team_name or "Baseline",
            row.method,
            row.submission_id,
            row.is_self_reported(leaderboard.phase),
            *(row.metrics.get(metric.name) for metric in metrics),
            *(getattr(row.standing, name, None) for name in statistic_names),
            *row.part_metrics.values(),
            *subgroup.values(),
            bool(row.not_for_prize),
            row.lacks_paper,
        ]
