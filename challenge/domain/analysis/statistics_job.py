"""Run the background job that computes a phase's leaderboard statistics, and saves citable copies of the
final leaderboard.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from django.db import transaction
from pydantic_core import to_json

from challenge.domain.analysis import pooled_files
from challenge.domain.analysis.case_statistics import CaseScores
from challenge.domain.common import locks
from challenge.domain.jobs import job_queue
from challenge.domain.leaderboards import leaderboard_entries, ranking_schemes, snapshots, statistics
from challenge.domain.results import stored_results
from challenge.models import BoardEntry, Job, Phase, Protocol, Statistics
from evaluation.contract import Metric
from evaluation.pipeline import kinds
from evaluation.ranking.result_tables import ResultTables

_MAX_SUBGROUPS = 150
_MAX_SUBGROUP_NAME = 255  # The width of the database column.


def bring_up_to_date(job: Job, supervise: Callable[[], None]) -> None:
    """Recompute the outdated ranks, confidence intervals and chart data of a phase's leaderboards.

    If the final ranking has changed, also save a permanent copy of it for citation. A leaderboard that
    changes meanwhile stays outdated, and gets a new job. `supervise` is called between steps, and raises if
    the job must stop.
    """
    phase = Phase.objects.get(pk=job.phase_id or 0)
    outdated = Statistics.objects.filter(cut="", wanted__isnull=False).defer("standings", "analysis")
    for stale in outdated.filter(protocol=phase.protocol):
        # Read the phase after `wanted`, so that results of an earlier scheme never count as current.
        phase.refresh_from_db()
        computed = list(_computed(phase, stale, supervise))
        with transaction.atomic():
            locks.lock_phase(phase)
            job_queue.renew(job, progress=None)
            if outdated.filter(pk=stale.pk, wanted=stale.wanted).exists():
                stale.protocol.statistics.filter(board=stale.board, metric=stale.metric).delete()
                Statistics.objects.bulk_create(computed)
    phase.refresh_from_db()
    if phase.revealed_at:
        # A snapshot reads the verifier's attributes, so import the plug-in before locking.
        kinds.load_if_installed(phase.task.kind)
    with transaction.atomic():
        phase = locks.lock_phase(phase)
        job_queue.finish(job)
        snapshots.take_if_changed(phase)
        if outdated.filter(protocol=phase.protocol).exists():
            statistics.request_job(phase)


def load_case_scores(
    phase: Phase,
    protocol: Protocol,
    entries: Iterable[BoardEntry],
    by: Metric | None = None,
    *,
    draws: bool = False,
) -> CaseScores:
    """Load the per-case scores of the submissions on one leaderboard, ready to be ranked.

    With `draws`, also load the bootstrap values that the intervals of pooled metrics need.
    """
    entries = sorted(entries, key=lambda entry: (entry.badness, entry.received_at))
    split = leaderboard_entries.split_of(phase, protocol, entries[0].board) if entries else None
    if split is None:  # The phase's settings may have changed since these entries were stored.
        entries = []
    submission_ids = [entry.submission_id for entry in entries]
    scheme = ranking_schemes.of(phase, protocol, by)
    ranking = [*scheme.metrics, *(tie_break.metric for tie_break in scheme.tie_breaks)]
    drawn = pooled_files.drawn_values(protocol, split or "", submission_ids, ranking if draws else [])
    values = stored_results.case_values(protocol, split or "", submission_ids)
    return CaseScores(
        submission_ids=submission_ids,
        competes=[entry.team_id is not None for entry in entries],
        sheet=ResultTables(values, protocol.metrics, drawn),
        scheme=scheme,
    )


def _computed(phase: Phase, stale: Statistics, supervise: Callable[[], None]) -> Iterator[Statistics]:
    """Compute one leaderboard's ranks and confidence intervals, and yield them as unsaved database rows.

    There is one row for each subgroup of the cases, and then one for all cases.
    """
    protocol = stale.protocol
    entries = BoardEntry.objects.filter(protocol=protocol, board=stale.board, metric=stale.metric)
    own_metric = ranking_schemes.metric_with_own_leaderboard(protocol, stale.metric)
    scores = load_case_scores(
        phase, protocol, entries.defer("metrics").order_by("team"), own_metric, draws=True
    )
    per_case_metrics = [each for each in protocol.metrics if each.aggregation != "set" and not each.own_board]
    subgroups = []
    if not stale.metric:  # Only the primary leaderboard has subgroups.
        names = scores.sheet.subgroups(scores.scheme.metrics)
        subgroups = [name for name in names if len(name) <= _MAX_SUBGROUP_NAME][:_MAX_SUBGROUPS]
    # Teams without their paper are loaded apart from the others, so that they cannot affect those.
    lists_means = bool(subgroups or scores.scheme.part_columns)
    listed = BoardEntry.objects.none()
    if lists_means and leaderboard_entries.needs_papers(phase, protocol, stale.board):
        listed = BoardEntry.objects.filter(
            protocol=protocol, board=BoardEntry.Board.WITHOUT_PAPER, metric=stale.metric
        )
    without_paper = load_case_scores(phase, protocol, listed.defer("metrics"), own_metric)

    def row(
        subgroup: str, standings: statistics.LeaderboardStatistics, charts: statistics.ChartData | None
    ) -> Statistics:
        means = without_paper.means_like(standings, subgroup, protocol.metrics)
        return Statistics(
            protocol=protocol,
            board=stale.board,
            metric=stale.metric,
            cut=subgroup,
            standings=replace(standings, without_paper=means).to_json(),
            analysis=to_json(charts).decode(),
        )

    for subgroup in subgroups:
        supervise()
        yield row(subgroup, scores.standings(subgroup, [*scores.scheme.metrics, *per_case_metrics]), None)
    supervise()
    best_over_time = leaderboard_entries.best_over_time(phase, protocol, stale.board, scores.scheme.primary)
    yield row("", scores.standings(), scores.chart_data(subgroups, best_over_time))
