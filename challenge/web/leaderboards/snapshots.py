"""Show and download a snapshot, which is a permanent copy of a final ranking that papers can cite."""

from collections.abc import Sequence
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from challenge.domain.access import visibility
from challenge.domain.common.rate_limits import Rate
from challenge.domain.leaderboards import snapshots
from challenge.http import downloads
from challenge.http.limits import rate_limit
from challenge.models import Snapshot
from challenge.web.leaderboards import table_numbers, tables
from challenge.web.leaderboards.decimals import Column
from challenge.web.leaderboards.table_numbers import Precision, RowNumbers, TableNumbers


@require_safe
@rate_limit(Rate.ANALYSES)
def snapshot_page(request: HttpRequest, snapshot: UUID) -> HttpResponse:
    found = _visible_snapshot(request, snapshot)
    document = snapshots.document_with_names(found)
    ranked_by = document["method"]["metrics"]
    versions = visibility.snapshots(request.user).filter(phase=found.phase)
    # An older snapshot names no procedure. Its verdicts came from Wilcoxon tests, and are worded differently.
    names_procedure = "procedure" in (document["statistics"] or {})
    challenges = visibility.challenges(request.user)
    shown = [each for each in document["metrics"] if each["headline"] or each["name"] in ranked_by]
    shown.sort(key=lambda metric: metric["name"] != ranked_by[0])
    numbers = _table_numbers(document, [str(metric["name"]) for metric in shown])
    context = {
        "snapshot": found,
        "document": document,
        "columns": shown,
        "numbers": numbers,
        "table_rows": list(zip(snapshots.all_entries(document), numbers.rows, strict=True)),
        "without_paper": {entry["submission"] for entry in document.get("without_paper", [])},
        "part_columns": document.get("part_columns", []),
        "tie_break_labels": document["method"].get("tie_break_labels"),
        "caveats": [each for each in document["metrics"] if each["caveat"]],
        "wilcoxon_verdicts": None if names_procedure else snapshots.WILCOXON_VERDICTS,
        "digest": found.sha256,
        "versions": list(versions.defer("document", "names")),
        "challenge_is_visible": challenges.filter(pk=found.phase.challenge.pk).exists(),
    }
    return render(request, "leaderboards/snapshot.html", context)


@require_safe
@rate_limit(Rate.EXPORTS)
def snapshot_file(request: HttpRequest, snapshot: UUID) -> HttpResponse:
    response = HttpResponse(_visible_snapshot(request, snapshot).document, "application/json")
    return downloads.as_attachment(response, f"snapshot-{snapshot.hex[:8]}.json")


def _table_numbers(document: snapshots.LeaderboardDocument, metric_names: Sequence[str]) -> TableNumbers:
    """Format a snapshot's scores in the named metrics, of which the first is the primary one."""
    has_own_score = bool(document["method"].get("score"))
    part_names = [column["name"] for column in document.get("part_columns", [])]
    rows = []
    for entry in snapshots.all_entries(document):
        primary, *others = (entry["metrics"].get(name) for name in metric_names)
        rows.append(
            RowNumbers(
                rank=entry["rank"],
                score=_statistic(entry, "score") if has_own_score else primary,
                primary=primary,
                interval=(_statistic(entry, "low"), _statistic(entry, "high")),
                difference=(_statistic(entry, "difference_low"), _statistic(entry, "difference_high")),
                others=[*others, *(entry["part_metrics"].get(name) for name in part_names)],
            )
        )
    columns: dict[str, Column] = {"score": [row.score for row in rows], "rank": [row.rank for row in rows]}
    for name in ("low", "high", "score_low", "score_high"):
        columns[name] = [_statistic(entry, name) for entry in snapshots.all_entries(document)]
    precision = Precision.of(columns, has_own_score=has_own_score, minimum=tables.MIN_DECIMALS_IN_PRINT)
    return table_numbers.format_rows(rows, precision)


def _statistic(entry: snapshots.DocumentEntry, name: str) -> float | None:
    """Return a number from a row's statistics, or None if the snapshot lacks it, as an older one may."""
    value = (entry["standing"] or {}).get(name)
    return value if isinstance(value, int | float) else None


def _visible_snapshot(request: HttpRequest, id_: UUID) -> Snapshot:
    snapshot = get_object_or_404(visibility.snapshots(request.user), pk=id_)
    snapshots.require_not_withdrawn(snapshot)
    return snapshot
