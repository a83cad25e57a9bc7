"""The pages that analyse a leaderboard: its charts, and the comparison of two submissions."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from challenge.domain.access import result_sizes, visibility
from challenge.domain.access.visibility import Leaderboard
from challenge.domain.analysis import comparisons
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import NotFound
from challenge.http import downloads, large_results
from challenge.http.limits import rate_limit, spend_on_results
from challenge.web.common.requests import Context, challenge_context, requested_leaderboard, requested_phase
from challenge.web.leaderboards import tables
from challenge.web.leaderboards.charts import scores, selection
from evaluation.contract import Metric

_SIDES = ("a", "b")  # The query parameters that name the two submissions of a comparison.


class _ComparedSubmission(NamedTuple):
    name: str
    mean: float | None
    wins: int


@require_safe
@rate_limit(Rate.ANALYSES)
def analysis_page(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    leaderboard = requested_leaderboard(request, requested_phase(request, challenge, task))
    figures = list(selection.figures(request.user, leaderboard))
    context = _common_context(request, leaderboard)
    context |= {"figures": figures, "pending_reason": tables.pending_reason(leaderboard)}
    return render(request, "leaderboards/analysis.html", context)


@require_safe
@rate_limit(Rate.ANALYSES)
def chart_file(request: HttpRequest, challenge: str, task: str, figure: str) -> HttpResponse:
    """Send one chart of a leaderboard's analysis page as an SVG file."""
    leaderboard = requested_leaderboard(request, requested_phase(request, challenge, task))
    found = next((each for each in selection.figures(request.user, leaderboard) if each.key == figure), None)
    if found is None:
        raise NotFound("not-found", "This leaderboard has no such chart at the moment.")
    name = tables.download_name(leaderboard, figure)
    return downloads.as_attachment(HttpResponse(found.svg, "image/svg+xml; charset=utf-8"), f"{name}.svg")


@require_safe
@rate_limit(Rate.ANALYSES)
def comparison_page(request: HttpRequest, challenge: str, task: str) -> HttpResponse:
    """Show the page that compares two submissions case by case."""
    leaderboard = requested_leaderboard(request, requested_phase(request, challenge, task))
    metrics = visibility.comparable_metrics(request.user, leaderboard)
    context = _common_context(request, leaderboard)
    context |= {"case_metrics": metrics, "submission_names": {}, "comparison": None}
    if metrics:
        requested = [request.GET.get(side) for side in _SIDES]
        names = comparisons.comparable_submissions(request.user, leaderboard, requested)
        if len(names) > 1:
            pair = comparisons.choose_pair(names, requested)
            metric_name = request.GET.get("metric", leaderboard.rows.scheme.primary.name)
            metric = next((each for each in metrics if each.name == metric_name), metrics[0])
            context |= _comparison_context(request, leaderboard, names, pair, metric)
    return render(request, "leaderboards/comparison.html", context)


def _comparison_context(
    request: HttpRequest,
    leaderboard: Leaderboard,
    names: Mapping[UUID, str],
    pair: Sequence[UUID],
    metric: Metric,
) -> Context:
    split = leaderboard.require_shown()
    size = sum(result_sizes.under_protocol(leaderboard.protocol, split, id_) for id_ in pair)
    spend_on_results(request, Rate.READ_KILOBYTES, size)
    with large_results.parsing_lock(size):
        comparison = comparisons.compare(leaderboard, pair, metric)
    context: Context = {
        "submission_names": names,
        "sides": dict(zip(_SIDES, pair, strict=True)),
        "metric": metric,
    }
    if not comparison:
        return context
    labels = [names[id_] for id_ in pair]
    return {
        **context,
        "comparison": comparison,
        "compared": list(map(_ComparedSubmission, labels, comparison.means, comparison.wins)),
        "better": None if comparison.better is None else labels[comparison.better],
        "figure": scores.comparison_chart(comparison, labels, metric) if metric.has_case_values else None,
    }


def _common_context(request: HttpRequest, leaderboard: Leaderboard) -> Context:
    return challenge_context(request, leaderboard.phase.challenge) | {
        "leaderboard": leaderboard,
        "subgroup": tables.subgroup_name(leaderboard),
        "phase": leaderboard.phase,
        "task": leaderboard.phase.task,
        "case_metrics": visibility.case_metrics(request.user, leaderboard),
        "may_compare": comparisons.is_possible(request.user, leaderboard),
    }
