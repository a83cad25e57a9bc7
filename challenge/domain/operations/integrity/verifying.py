"""Check that a site's stored files, results and leaderboards are intact and agree with each other.

This changes nothing, and blocks no upload. Rows that are compared with each other are read from one snapshot
of the database, so uploads in progress raise no false alarm.
"""

import json
from collections import Counter, defaultdict
from datetime import datetime
from itertools import chain
from typing import NamedTuple
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, Q

from challenge.domain.analysis import statistics_job
from challenge.domain.leaderboards import leaderboard_entries, ranking_schemes, snapshots, statistics
from challenge.domain.operations import file_digests, file_references
from challenge.domain.operations.backup import secret_keys
from challenge.domain.operations.consistent_reads import consistent_snapshot
from challenge.domain.operations.integrity import results, samples
from challenge.domain.operations.integrity.findings import IntegrityReport
from challenge.domain.participants import second_factor
from challenge.domain.participants.paperwork import agreements
from challenge.models import (
    Agreement,
    BoardEntry,
    Evaluation,
    Job,
    Phase,
    Protocol,
    SplitResult,
    StoredFile,
    Submission,
)
from evaluation import wording


class _LeaderboardRow(NamedTuple):
    """The values of a leaderboard entry that must be the same when the entry is computed again."""

    board: str
    submission_id: UUID
    scores: frozenset[tuple[str, float | None]]
    metric: str
    team_id: UUID | None
    method: str
    badness: float | None
    received_at: datetime


def verify(*, rescore: int = 0) -> IntegrityReport:
    """Check all of the site's stored data, and return the report.

    Also score `rescore` random submissions again.
    """
    report = IntegrityReport(Counter(files=0, results=0, board_rows=0, snapshots=0, rescored=0))
    _check_files(report)
    for id_ in list(Phase.objects.values_list("pk", flat=True)):
        with consistent_snapshot():
            if phase := Phase.objects.filter(pk=id_).first():
                _check_phase(phase, report)
    _check_agreements(report)
    if problem := secret_keys.check_second_factors(second_factor.totps().select_related("user")):
        report.add_problem("secret-key", "", problem)
    samples.score_again(rescore, report)
    return report


def _check_files(report: IntegrityReport) -> None:
    in_use = chain.from_iterable(
        file_references.pages(StoredFile.objects.filter(file_references.referenced()))
    )
    for file, damage in file_digests.in_threads(file_digests.damage_in_storage, in_use):
        report.checked["files"] += 1
        # A file without users has just been given up, so its damage does not matter.
        if damage and (users := file_references.describe_uses(file.sha256)):
            report.add_problem(
                "file", file.sha256, f"The stored file {file.storage_name} {damage}. It is {users}."
            )


def _check_agreements(report: IntegrityReport) -> None:
    for agreement in Agreement.objects.select_related("challenge"):
        if agreements.digest(agreement.text) != agreement.sha256:
            message = (
                f"The text of {agreement} of the data-use agreement of {agreement.challenge} has changed "
                "since it was published, so it may be damaged."
            )
            report.add_problem("agreement", agreement.sha256, message)


def _check_phase(phase: Phase, report: IntegrityReport) -> None:
    for protocol in phase.protocols.all():
        results.check(protocol, report)
    if phase.protocol is not None:
        _check_submissions(phase, phase.protocol, report)
        try:
            _check_leaderboards(phase, phase.protocol, report)
        # Damaged rows may hold anything.
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            report.add_problem(
                "board", phase.pk, f"The leaderboards of {phase} cannot be computed: {error!r}"
            )
    for snapshot in phase.snapshots.iterator(1):
        report.checked["snapshots"] += 1
        if snapshots.digest(snapshot.document) != snapshot.sha256:
            report.add_problem(
                "snapshot",
                snapshot.pk,
                f"The leaderboard snapshot {snapshot} has changed since it was taken, so it may be damaged.",
            )
        elif not _cites_stored_scores(snapshot.document):
            report.add_problem(
                "snapshot",
                snapshot.pk,
                f"The scores in the leaderboard snapshot {snapshot} differ from its submissions' stored "
                "scores.",
            )


def _check_submissions(phase: Phase, protocol: Protocol, report: IntegrityReport) -> None:
    submissions = phase.submissions.all()
    active = protocol.evaluations.filter(submission=OuterRef("pk"))
    open_job = Job.objects.filter(
        Q(evaluation=OuterRef("pk")) | Q(run__submission=OuterRef("submission")), finished_at=None
    )
    stuck = Evaluation.objects.filter(~Exists(open_job), status__in=Evaluation.UNFINISHED)
    # A submission that was unscored when the verifier was upgraded has its job under the new protocol.
    stuck = stuck.exclude(protocol__in=phase.rescores.filter(is_upgrade=True).values("old"))
    any_result = SplitResult.objects.filter(evaluation__submission=OuterRef("pk"))
    concluded = active.exclude(status__in=Evaluation.UNFINISHED)
    submissions_by_problem = {
        "has no evaluation under the active protocol": submissions.filter(~Exists(active)),
        "is unfinished, and no job will finish it": submissions.filter(pk__in=stuck.values("submission")),
        "is finished, but its quota is still only reserved": submissions.filter(
            Exists(concluded), charge=Submission.Charge.RESERVED
        ),
        "used up quota, but was never scored": submissions.filter(
            # An algorithm has no Result while one of its cases is run again.
            ~Exists(any_result),
            charge=Submission.Charge.CHARGED,
            runs=None,
        ),
    }
    for description, affected in submissions_by_problem.items():
        for submission_id in affected.values_list("pk", flat=True):
            report.add_problem("run", submission_id, f"Submission {submission_id} {description}.")


def _check_leaderboards(phase: Phase, protocol: Protocol, report: IntegrityReport) -> None:
    """Compute a phase's current leaderboards again, and compare them with the stored rows and ranks."""
    stored = Counter(map(_row, BoardEntry.objects.filter(protocol=protocol).iterator()))
    derived = Counter(map(_row, leaderboard_entries.compute(phase, protocol)))
    report.checked["board_rows"] += stored.total()
    wrong = (stored - derived) + (derived - stored)
    wrong_ids = defaultdict(set)
    for row in wrong:
        wrong_ids[leaderboard_entries.listed_on(phase, protocol, row.board)].add(row.submission_id)
    for leaderboard_type in sorted(wrong_ids):
        ids = wording.listing(sorted(wrong_ids[leaderboard_type]), most=5)
        message = (
            f"The {leaderboard_type} leaderboard of {phase} does not match its results. See the "
            f"submissions {ids}."
        )
        report.add_problem("board", phase.pk, message)
    if wrong:
        return
    for leaderboard_type, metric in sorted({(row.board, row.metric) for row in stored}):
        if not _has_right_ranks(phase, protocol, leaderboard_type, metric):
            message = (
                f"The {leaderboard_type} leaderboard of {phase} shows other ranks than its results give."
            )
            report.add_problem("board", phase.pk, message)


def _has_right_ranks(phase: Phase, protocol: Protocol, leaderboard_type: str, metric: str) -> bool:
    """Return whether a leaderboard's stored ranks equal those recomputed from its submissions' per-case
    scores.

    Ranks that have not been computed yet count as right. Confidence intervals are not checked.
    """
    shown = statistics.load(protocol, leaderboard_type, metric)
    if shown is None:
        return True
    entries = BoardEntry.objects.filter(protocol=protocol, board=leaderboard_type, metric=metric).order_by(
        "team"
    )
    case_scores = statistics_job.load_case_scores(
        phase, protocol, entries, ranking_schemes.metric_with_own_leaderboard(protocol, metric)
    )
    ranks = {
        submission_id.hex: standing.rank
        for submission_id, standing in zip(
            case_scores.submission_ids, case_scores.ranking().standings, strict=True
        )
    }
    return ranks == dict(zip(shown.submission_ids, shown.columns["rank"], strict=True))


def _row(entry: BoardEntry) -> _LeaderboardRow:
    return _LeaderboardRow(
        board=str(entry.board),
        submission_id=entry.submission_id,
        scores=frozenset((name, value and float(value)) for name, value in entry.metrics.items()),
        metric=entry.metric,
        team_id=entry.team_id,
        method=entry.method,
        badness=entry.badness,
        received_at=entry.received_at,
    )


def _cites_stored_scores(text: str) -> bool:
    """Return whether the scores in a permanent copy of a final leaderboard equal the submissions' scores in
    the database.
    """
    try:
        document = json.loads(text)
        cited = {entry["submission"]: entry["metrics"] for entry in snapshots.all_entries(document)}
        stored = SplitResult.objects.filter(
            evaluation__protocol=document["protocol"], split=document["split"]
        )
    except (ValueError, LookupError, TypeError, ValidationError):
        return False
    rows = stored.values_list("evaluation__submission", "metrics").iterator()
    return results.json_equal(
        cited, {str(submission_id): metrics for submission_id, metrics in rows if str(submission_id) in cited}
    )
