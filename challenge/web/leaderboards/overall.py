"""The page that ranks teams across all of a challenge's tasks."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups
from challenge.domain.analysis import overall
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import NotFound
from challenge.domain.leaderboards.rounds import Rounds
from challenge.http.limits import rate_limit
from challenge.http.visitor_cache import cached_for_visitors
from challenge.web.common.requests import challenge_context
from challenge.web.leaderboards import tables
from challenge.web.leaderboards.interval_bars import IntervalBars
from evaluation import wording


@require_safe
@rate_limit(Rate.ANALYSES)
@cached_for_visitors
def overall_page(request: HttpRequest, challenge: str) -> HttpResponse:
    found = lookups.challenge(request.user, challenge)
    if not found.overall_board:
        raise NotFound("not-found", "This challenge has no overall leaderboard.")
    rounds = Rounds(found)
    shown_round = rounds.named(request.GET.get("phase"), request.GET.get("round"))
    ranking = overall.of(request.user, shown_round.phases)
    page = Paginator(ranking.lines, tables.ROWS_PER_PAGE).get_page(request.GET.get("page"))
    intervals = [(row.mean_rank, row.mean_rank_low, row.mean_rank_high) for row in page]
    bars = IntervalBars(intervals)
    context = challenge_context(request, found) | {
        "overall": ranking,
        "rows": page,
        "bars": bars,
        "table_rows": [(row, bars.draw(*interval)) for row, interval in zip(page, intervals, strict=True)],
        "needs_papers": any(leaderboard.rows.needs_papers for leaderboard in ranking.leaderboards),
        "without_paper": wording.listing(ranking.without_paper),
        "round": shown_round,
        "rounds": rounds.all(),
        "left_out": found.tasks.exclude(phases__in=shown_round.phases),
    }
    return render(request, "leaderboards/overall.html", context)
