"""The pages that look into a board: its charts, two runs head to head, all tasks together, and snapshots."""

from typing import Any
from uuid import UUID

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups, result_sizes, visibility
from challenge.domain.analysis import comparisons, overall
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import NotFound
from challenge.domain.leaderboards import snapshots
from challenge.domain.leaderboards.rounds import Rounds
from challenge.http import large_results, limits
from challenge.models import Snapshot
from challenge.web.common.requests import asked_board, attached, frame
from challenge.web.leaderboards import tables
from challenge.web.leaderboards.charts import scores, selection


@require_safe
def analysis_page(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    board = asked_board(request, challenge, task)
    figures = list(selection.figures(request.user, board))
    return render(request, "leaderboards/analysis.html", _about(request, board) | {"figures": figures})


@require_safe
def chart_file(request: HttpRequest, challenge: str, task: str, figure: str) -> HttpResponse:
    board = asked_board(request, challenge, task)
    found = next((each for each in selection.figures(request.user, board) if each.key == figure), None)
    if found is None:
        raise NotFound("not-found", "This board has no such chart now.")
    name = tables.download_name(board, figure)
    return attached(HttpResponse(found.svg, "image/svg+xml; charset=utf-8"), f"{name}.svg")


@require_safe
def head_to_head(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    board = asked_board(request, challenge, task)
    context = _about(request, board) | {"case_metrics": visibility.own_case_metrics(request.user, board)}
    context |= {"runs": {}, "duel": None}
    asked = [request.GET.get(side) for side in "ab"]
    if (
        context["case_metrics"]
        and len(runs := comparisons.comparable_submissions(request.user, board, asked)) > 1
    ):
        pair = comparisons.choose_pair(runs, asked)
        names = {each.name: each for each in context["case_metrics"]}
        metric = names.get(
            request.GET.get("metric", board.rows.scheme.primary.name), context["case_metrics"][0]
        )
        labels = [runs[run] for run in pair]
        context |= {"runs": runs, "sides": dict(zip("ab", pair, strict=True)), "metric": metric}
        size = sum(result_sizes.under_protocol(board.protocol, board.require_shown(), run) for run in pair)
        limits.spend_on_results(request, Rate.READ_KILOBYTES, size)
        with large_results.turn(size):
            duel = comparisons.compare(board, pair, metric)
        if duel:
            context |= {
                "duel": duel,
                "lines": list(zip(labels, duel.means, duel.wins, strict=True)),
                "better": None if duel.better is None else labels[duel.better],
                "figure": scores.head_to_head(duel, labels, metric),
            }
    return render(request, "leaderboards/comparison.html", context)


@require_safe
def overall_page(request: HttpRequest, challenge: str) -> HttpResponse:
    found = lookups.challenge(request.user, challenge)
    if not found.overall_board:
        raise NotFound("not-found", "This challenge has no overall board.")
    rounds = Rounds(found)
    shown = rounds.named(request.GET.get("phase"), request.GET.get("round"))
    board = overall.of(request.user, shown.phases)
    context = {
        "overall": board,
        "lines": Paginator(board.lines, tables.ROWS).get_page(request.GET.get("page")),
        "round": shown,
        "rounds": rounds.all(),
        "left_out": found.tasks.exclude(phases__in=shown.phases),
    }
    return render(request, "leaderboards/overall.html", frame(request, found) | context)


@require_safe
def snapshot_page(request: HttpRequest, snapshot: UUID) -> HttpResponse:
    found = _snapshot(request, snapshot)
    document = snapshots.document_with_names(found)
    ranked_by = document["method"]["metrics"]
    versions = visibility.snapshots(request.user).filter(phase=found.phase)
    context = {
        "snapshot": found,
        "document": document,
        "primary": ranked_by[0],
        "columns": [each for each in document["metrics"] if each["headline"] or each["name"] in ranked_by],
        "caveats": [each for each in document["metrics"] if each["caveat"]],
        "by_wilcoxon": None if "procedure" in (document["statistics"] or {}) else snapshots.WILCOXON_VERDICTS,
        "digest": found.sha256,
        "versions": list(versions.defer("document", "names")),
        "challenge_shows": visibility.challenges(request.user).filter(pk=found.phase.challenge.pk).exists(),
    }
    return render(request, "leaderboards/snapshot.html", context)


@require_safe
def snapshot_file(request: HttpRequest, snapshot: UUID) -> HttpResponse:
    found = _snapshot(request, snapshot)
    return attached(HttpResponse(found.document, "application/json"), f"snapshot-{snapshot.hex[:8]}.json")


def _snapshot(request: HttpRequest, id_: UUID) -> Snapshot:
    found = get_object_or_404(visibility.snapshots(request.user), pk=id_)
    snapshots.require_not_withdrawn(found)
    return found


def _about(request: HttpRequest, board: visibility.Leaderboard) -> dict[str, Any]:
    return frame(request, board.phase.challenge) | {
        "board": board,
        "subgroup": tables.subgroup_name(board),
        "phase": board.phase,
        "task": board.phase.task,
        "case_metrics": visibility.case_metrics(request.user, board),
        "may_compare": comparisons.is_possible(request.user, board),
    }
