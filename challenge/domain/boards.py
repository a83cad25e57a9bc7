"""Which run counts for each team, and in what order the teams stand."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db import transaction

from challenge.domain import phases
from challenge.models import BoardEntry, Evaluation, Phase, Protocol, SplitResult, Team
from evaluation.contract import Metric, Values


@dataclass(frozen=True)
class Row:
    rank: int
    team_id: UUID
    team_name: str
    submission_id: UUID
    received_at: datetime
    metrics: Values


def primary_metric(phase: Phase, protocol: Protocol) -> Metric:
    metrics = protocol.metrics
    return next((metric for metric in metrics if metric.name == phase.primary_metric), metrics[0])


def badness(metric: Metric, values: Mapping[str, float | None]) -> float:
    """A sort key: best first, and no value last."""
    value = values.get(metric.name)
    if value is None:
        return math.inf
    return -value if metric.higher_is_better else value


def public_split(protocol: Protocol) -> str | None:
    return next((split for split in ("public", "all") if split in protocol.split_sizes), None)


def refresh(phase: Phase, protocol: Protocol, *, team: Team | None = None) -> None:
    """Derive the stored rows again, for one team or all. The caller holds the phase's lock."""
    split, metric = public_split(protocol), primary_metric(phase, protocol)
    stale = BoardEntry.objects.filter(protocol=protocol)
    results = SplitResult.objects.filter(
        evaluation__protocol=protocol,
        evaluation__status=Evaluation.Status.SCORED,
        evaluation__held=False,
        split=split or "",
    )
    if team is not None:
        stale, results = stale.filter(team=team), results.filter(evaluation__submission__team=team)
    best: dict[UUID, BoardEntry] = {}
    for team_id, submission_id, metrics in results.order_by(
        "evaluation__submission__received_at"
    ).values_list("evaluation__submission__team", "evaluation__submission", "metrics"):
        if badness(metric, metrics) < badness(metric, best[team_id].metrics if team_id in best else {}):
            best[team_id] = BoardEntry(
                protocol=protocol,
                split=split or "",
                team_id=team_id,
                submission_id=submission_id,
                metrics=metrics,
            )
    stale.delete()
    BoardEntry.objects.bulk_create(best.values())


@transaction.atomic
def rebuild(phase: Phase) -> None:
    phase = phases.lock(phase)
    if phase.protocol is not None:
        refresh(phase, phase.protocol)


def rows(phase: Phase, protocol: Protocol, split: str) -> list[Row]:
    """Best first. Equal scores share the best rank, and the earlier run is listed first."""
    metric = primary_metric(phase, protocol)
    entries = BoardEntry.objects.filter(protocol=protocol, split=split).values_list(
        "team", "team__name", "submission", "submission__received_at", "metrics"
    )
    ranks: dict[float, int] = {}
    return [
        Row(ranks.setdefault(badness(metric, entry[-1]), place), *entry)
        for place, entry in enumerate(sorted(entries, key=lambda e: (badness(metric, e[-1]), e[-2])), 1)
    ]
