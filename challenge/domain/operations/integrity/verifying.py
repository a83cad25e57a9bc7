"""Checks that what a site stores is whole, and fits together. It changes nothing, and blocks nobody.

Rows that are compared with each other are read at one moment, so uploads raise no false alarm.
"""

import json
from collections import Counter
from itertools import chain
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef

from challenge.domain.analysis import statistics_job
from challenge.domain.leaderboards import leaderboard_entries, ranking_schemes, snapshots, statistics
from challenge.domain.operations import file_digests, file_references
from challenge.domain.operations.backup import secret_keys
from challenge.domain.operations.consistent_reads import one_moment
from challenge.domain.operations.integrity import results, samples
from challenge.domain.operations.integrity.findings import Report
from challenge.domain.participants import second_factor
from challenge.models import BoardEntry, Evaluation, Job, Phase, Protocol, SplitResult, StoredFile, Submission
from evaluation import wording


def verify(*, rescore: int = 0) -> Report:
    report = Report(Counter(files=0, results=0, board_rows=0, snapshots=0, rescored=0))
    _files(report)
    for id_ in list(Phase.objects.values_list("pk", flat=True)):
        with one_moment():
            if phase := Phase.objects.filter(pk=id_).first():
                _phase(phase, report)
    if fault := secret_keys.fault(second_factor.totps().select_related("user")):
        report.fault("secret-key", "", fault)
    samples.score_again(rescore, report)
    return report


def _files(report: Report) -> None:
    wanted = chain.from_iterable(
        file_references.pages(StoredFile.objects.filter(file_references.referenced()))
    )
    for file, damage in file_digests.in_threads(file_digests.damage_in_storage, wanted):
        report.checked["files"] += 1
        if damage and (users := file_references.users_of(file.sha256)):  # Else it was given up meanwhile.
            report.fault("file", file.sha256, f"The stored file {file.storage_name} {damage}. It is {users}.")


def _phase(phase: Phase, report: Report) -> None:
    for protocol in phase.protocols.all():
        results.check(protocol, report)
    if phase.protocol is not None:
        _runs(phase, phase.protocol, report)
        try:
            _boards(phase, phase.protocol, report)
        except (ValueError, LookupError, TypeError, AttributeError) as error:  # The rows may hold anything.
            report.fault("board", phase.pk, f"The boards of {phase} cannot be computed: {error!r}")
    for snapshot in phase.snapshots.iterator(1):
        report.checked["snapshots"] += 1
        if snapshots.digest(snapshot.document) != snapshot.sha256:
            report.fault("snapshot", snapshot.pk, f"The snapshot {snapshot} has changed since it was taken.")
        elif not _cites_stored_scores(snapshot.document):
            report.fault("snapshot", snapshot.pk, f"The snapshot {snapshot} has other scores than its runs.")


def _runs(phase: Phase, protocol: Protocol, report: Report) -> None:
    runs, active = phase.submissions.all(), protocol.evaluations.filter(submission=OuterRef("pk"))
    open_job = Job.objects.filter(evaluation=OuterRef("pk"), finished_at=None)
    stuck = Evaluation.objects.filter(~Exists(open_job), status__in=Evaluation.UNFINISHED)
    # What an upgrade left unscored under the old version has its job under the new one.
    stuck = stuck.exclude(protocol__in=phase.rescores.filter(is_upgrade=True).values("old"))
    any_result = SplitResult.objects.filter(evaluation__submission=OuterRef("pk"))
    concluded = active.exclude(status__in=Evaluation.UNFINISHED)
    faulty = {
        "has no evaluation under the active protocol": runs.filter(~Exists(active)),
        "is unfinished, and no job will finish it": runs.filter(pk__in=stuck.values("submission")),
        "is finished, but its charge is not settled": runs.filter(
            Exists(concluded), charge=Submission.Charge.RESERVED
        ),
        "was charged, but never scored": runs.filter(~Exists(any_result), charge=Submission.Charge.CHARGED),
    }
    for words, found in faulty.items():
        for run in found.values_list("pk", flat=True):
            report.fault("run", run, f"Run {run} {words}.")


def _boards(phase: Phase, protocol: Protocol, report: Report) -> None:
    """Only the active protocol's rows are kept up to date, or shown."""
    stored = Counter(map(_row, BoardEntry.objects.filter(protocol=protocol).iterator()))
    derived = Counter(map(_row, leaderboard_entries.compute(phase, protocol)))
    report.checked["board_rows"] += stored.total()
    wrong = (stored - derived) + (derived - stored)
    for board in sorted({row[0] for row in wrong}):
        runs = wording.listing(sorted({row[1] for row in wrong if row[0] == board}), most=5)
        message = f"The {board} board of {phase} is not what its results give. See the runs {runs}."
        report.fault("board", phase.pk, message)
    for board, metric in () if wrong else sorted({(row[0], row[3]) for row in stored}):
        if not _has_right_ranks(phase, protocol, board, metric):
            report.fault(
                "board", phase.pk, f"The {board} board of {phase} shows other ranks than its results give."
            )


def _has_right_ranks(phase: Phase, protocol: Protocol, board: str, metric: str) -> bool:
    """Those of its statistics, unless they are pending. The intervals are not drawn again."""
    shown = statistics.load(protocol, board, metric)
    if shown is None:
        return True
    entries = BoardEntry.objects.filter(protocol=protocol, board=board, metric=metric).order_by("team")
    field = statistics_job.load_case_scores(
        phase, protocol, entries, ranking_schemes.metric_with_own_leaderboard(protocol, metric)
    )
    ranks = {
        run.hex: each.rank for run, each in zip(field.submission_ids, field.ranking().standings, strict=True)
    }
    return ranks == dict(zip(shown.submission_ids, shown.columns["rank"], strict=True))


def _row(entry: BoardEntry) -> tuple[Any, ...]:
    scores = frozenset((name, value and float(value)) for name, value in entry.metrics.items())
    place = (entry.metric, entry.team_id, entry.method, entry.badness, entry.received_at)
    return (str(entry.board), entry.submission_id, scores, *place)


def _cites_stored_scores(text: str) -> bool:
    try:
        document = json.loads(text)
        cited = {entry["submission"]: entry["metrics"] for entry in document["entries"]}
        own = SplitResult.objects.filter(evaluation__protocol=document["protocol"], split=document["split"])
    except (ValueError, LookupError, TypeError, ValidationError):
        return False
    rows = own.values_list("evaluation__submission", "metrics").iterator()
    return results.same(cited, {str(run): metrics for run, metrics in rows if str(run) in cited})
