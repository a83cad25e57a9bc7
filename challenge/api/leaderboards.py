"""The API route that returns a phase's leaderboard."""

from collections.abc import Mapping
from typing import Annotated
from uuid import UUID

from django.http import HttpRequest
from ninja import Query, Router
from ninja.decorators import decorate_view

from challenge.api import schemas
from challenge.api.access import phase_of, reader
from challenge.api.openapi import ERRORS, TASK, public
from challenge.api.pagination import paged
from challenge.domain.access import visibility
from challenge.domain.leaderboards.rows import Row
from challenge.domain.submissions.algorithms import progress
from challenge.http.visitor_cache import cached_for_visitors

router = Router(tags=["boards"])


@router.get(
    f"{TASK}/leaderboard",
    operation_id="challenge_api_boards_leaderboard",
    response={200: schemas.Leaderboard, **ERRORS},
    **public(),
)
@decorate_view(cached_for_visitors)
def leaderboard(
    request: HttpRequest,
    challenge: str,
    task: str,
    phase: str | None = None,
    split: str | None = None,
    by: str | None = None,
    only: str | None = None,
    page: Annotated[int, Query(ge=1)] = 1,
) -> dict[str, object]:
    """Get a phase's leaderboard, best first by the primary metric.

    A hidden leaderboard has a null split and no entries. The parameter `by` names a metric that has a
    leaderboard of its own. The parameter `only` names a subgroup of the cases, from the response's list
    `cuts`.
    """
    found = phase_of(request, challenge, task, phase)
    visible = visibility.leaderboard_for(reader(request), found, split, by, only)
    rows = visible.rows
    shown, next_url = paged(
        request, rows.without_baselines(), page, phase=found.slug, split=visible.split, by=by, only=only
    )
    baselines = rows.baselines()
    costs = progress.costs(visible, [row.submission_id for row in (*shown, *baselines)])
    return {
        "phase": found.slug,
        "split": visible.split,
        "protocol": str(visible.protocol.pk),
        "next": next_url,
        "scheme": rows.scheme.name,
        "ranked_by": [metric.name for metric in rows.scheme.metrics],
        "weights": {metric.name: rows.scheme.weight_of(metric) for metric in rows.scheme.metrics},
        "rank_within": rows.scheme.rank_within,
        "combine_per_case": rows.scheme.combine_per_case,
        "tie_breaks": [tie_break.name for tie_break in rows.scheme.tie_breaks],
        "pending": rows.pending,
        "statistics": rows.standings,
        "cuts": rows.subgroups,
        "entries": [_entry(row, row.place if only else row.rank, costs) for row in shown if row.competes],
        "without_paper": [_entry(row, None, costs) for row in shown if row.lacks_paper],
        "baselines": [_entry(row, None, costs) for row in baselines],
    }


def _entry(row: Row, rank: int | None, costs: Mapping[UUID, progress.Costs]) -> dict[str, object]:
    return {
        "rank": rank,
        "team": {"id": str(row.team_id), "name": row.team_name},
        "submission": str(row.submission_id),
        "method": row.method,
        "verified": bool(row.verified or row.team_verified),
        "not_for_prize": bool(row.not_for_prize),
        "metrics": row.metrics,
        "part_metrics": row.part_metrics,
        "standing": row.standing,
        "costs": costs.get(row.submission_id),
    }
