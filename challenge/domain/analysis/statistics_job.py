"""The background job that computes a phase's statistics."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any
from uuid import UUID

from django.db import transaction
from pydantic_core import to_json

from challenge.domain.analysis.case_statistics import Field
from challenge.domain.common import phases
from challenge.domain.jobs import job_queue
from challenge.domain.leaderboards import leaderboard_entries, ranking_schemes, snapshots, statistics
from challenge.models import BoardEntry, Job, Phase, Protocol, SplitResult, Statistics
from evaluation.contract import Metric
from evaluation.ranking.result_tables import Sheet

_MOST_CUTS = 150
_AT_ONCE = 20  # Results, which may have megabytes each.


def bring_up_to_date(job: Job, supervise: Callable[[], None]) -> None:
    """A board that changes meanwhile stays pending, for a job that starts after the waiting uploads."""
    phase = Phase.objects.get(pk=job.phase_id or 0)
    outdated = Statistics.objects.filter(cut="", wanted__isnull=False).defer("standings", "analysis")
    for whole in outdated.filter(protocol=phase.protocol):
        phase.refresh_from_db()  # After `wanted` was read, so that no earlier method is taken for current.
        found = list(_computed(phase, whole, supervise))
        with transaction.atomic():
            phases.lock(phase)
            job_queue.renew(job, progress=None)
            if outdated.filter(pk=whole.pk, wanted=whole.wanted).exists():
                whole.protocol.statistics.filter(board=whole.board, metric=whole.metric).delete()
                Statistics.objects.bulk_create(found)
    with transaction.atomic():
        phase = phases.lock(phase)
        job_queue.finish(job)
        snapshots.take_if_changed(phase)
        if outdated.filter(protocol=phase.protocol).exists():
            statistics.ask(phase)


def field_of(
    phase: Phase, protocol: Protocol, entries: Iterable[BoardEntry], by: Metric | None = None
) -> Field:
    """The runs of one board's entries, with their per-case values."""
    entries = sorted(entries, key=lambda entry: (entry.badness, entry.received_at))
    split = leaderboard_entries.split_of(phase, protocol, entries[0].board) if entries else None
    entries = entries if split else []  # The phase has changed since these were stored.
    runs = [entry.submission_id for entry in entries]
    sheet = Sheet(documents(protocol, split or "", runs), protocol.metrics)
    return Field(
        runs, [entry.team_id is not None for entry in entries], sheet, ranking_schemes.of(phase, protocol, by)
    )


def documents(protocol: Protocol, split: str, runs: Sequence[UUID]) -> Iterator[str]:
    """Their Results, in this order."""
    results = SplitResult.objects.filter(evaluation__protocol=protocol, split=split)
    for at in range(0, len(runs), _AT_ONCE):
        some = results.filter(evaluation__submission__in=runs[at : at + _AT_ONCE])
        found = dict(some.values_list("evaluation__submission", "document"))
        yield from (found[run] for run in runs[at : at + _AT_ONCE])


def _computed(phase: Phase, whole: Statistics, supervise: Callable[[], None]) -> Iterator[Statistics]:
    protocol = whole.protocol
    entries = BoardEntry.objects.filter(protocol=protocol, board=whole.board, metric=whole.metric)
    field = field_of(
        phase, protocol, entries.order_by("team"), ranking_schemes.further_metric(protocol, whole.metric)
    )
    metrics = [m for m in protocol.metrics if m.aggregation != "set" and not m.own_board]
    cuts = [] if whole.metric else [cut for cut in field.sheet.cuts(field.method.metrics) if len(cut) < 256]

    def stored(cut: str, standings: statistics.Standings, analysis: Any = None) -> Statistics:
        texts = {"standings": to_json(standings).decode(), "analysis": to_json(analysis).decode()}
        return Statistics(protocol=protocol, board=whole.board, metric=whole.metric, cut=cut, **texts)

    for cut in cuts[:_MOST_CUTS]:
        supervise()
        yield stored(cut, field.standings(cut, [*field.method.metrics, *metrics]))
    supervise()
    records = leaderboard_entries.records(phase, protocol, whole.board, field.method.primary)
    yield stored("", field.standings(), field.analysis(cuts[:_MOST_CUTS]) | {"records": records})
