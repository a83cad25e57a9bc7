"""Queue the evaluation of submissions, and record each outcome: scored, invalid or failed."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet

from challenge.domain.access import visibility
from challenge.domain.common import audit, locks, phases, rubrics
from challenge.domain.jobs import job_queue, mail
from challenge.domain.leaderboards import case_classes, leaderboard_entries
from challenge.domain.participants import quotas
from challenge.domain.results import sections, stored_results
from challenge.domain.submissions import stages
from challenge.infrastructure import database
from challenge.infrastructure.prepared_queries import Parameter, PreparedQuery
from challenge.models import (
    Evaluation,
    Failure,
    Job,
    Phase,
    Protocol,
    RatedItem,
    Rescore,
    SplitResult,
    StoredArtifact,
    StoredFile,
    Submission,
    User,
)
from evaluation import wording
from evaluation.contract import Item, Problem, Result
from evaluation.pipeline import kinds, scoring
from evaluation.pipeline.pooled_records import PooledRecords

Status = Evaluation.Status


@dataclass(frozen=True)
class PooledData:
    """A submission's records for the pooled metrics on one split, and its two stored files."""

    records: PooledRecords
    records_file: StoredFile
    draws_file: StoredFile


def queue(submissions: QuerySet[Submission], protocol: Protocol, priority: Job.Priority) -> None:
    """Queue each of these submissions for evaluation with the given ground truth and settings, unless it
    already has such an evaluation.
    """
    locks.require_phase_lock(protocol.phase)
    lacking = submissions.exclude(pk__in=protocol.evaluations.values("submission")).order_by("received_at")
    Evaluation.objects.bulk_create(
        Evaluation(submission_id=id_, protocol=protocol, status=Status.CANCELLED)
        for id_ in lacking.values_list("pk", flat=True)
    )
    live = protocol.evaluations.filter(submission__in=submissions.filter(cancelled=False))
    _start(live.filter(status=Status.CANCELLED), protocol, priority)


def queue_new(submission: Submission) -> None:
    """Queue a submission that has just been created, under every protocol that its phase has in use.

    This does what `queue` does, with a third of the queries, since uploads wait for each other here.
    """
    phase = submission.phase
    locks.require_phase_lock(phase)
    rescores = _open_rescores(phase.pk)
    replaced = {rescore.old_id for rescore in rescores if rescore.is_upgrade}
    for protocol, priority in _protocols_with(phase, rescores):
        stages.start_new(submission, protocol, priority, now=protocol.pk not in replaced)


@PreparedQuery
def _open_rescores(phase: Parameter) -> QuerySet[Rescore]:
    return Rescore.objects.open().filter(phase=phase)


def cancel_unfinished(evaluations: QuerySet[Evaluation]) -> None:
    """Cancel those of these evaluations that are unfinished.

    Workers that are running them lose their leases.
    """
    job_queue.cancel(Job.objects.filter(evaluation__in=evaluations))
    unfinished = evaluations.filter(status__in=Evaluation.UNFINISHED)
    submission_ids = set(
        unfinished.filter(protocol__algorithm__isnull=False).values_list("submission", flat=True)
    )
    unfinished.update(status=Status.CANCELLED)
    stages.cancel_needless_runs(submission_ids)


@transaction.atomic
def retry_failed(phase: Phase, evaluations: QuerySet[Evaluation], *, by: User) -> int:
    """Queue failed evaluations again, and return how many.

    Only those whose ground truth and settings are still in use are retried.
    """
    phase = locks.lock_phase(phase)
    count = 0
    for protocol, priority in protocols_in_use(phase):
        failed = evaluations.filter(status=Status.FAILED, protocol=protocol)
        for evaluation in failed.select_related("submission"):
            submission = evaluation.submission
            public = protocol == phase.protocol and submission.role != Submission.Role.TEST
            audit.record(by, "run.retried", submission, after={"protocol": protocol}, public=public)
        count += _start(failed, protocol, priority)
    return count


def protocols_in_use(phase: Phase) -> list[tuple[Protocol, Job.Priority]]:
    """List the versions of a phase's ground truth and settings that must score a new submission, each with a
    job priority.

    These are the version in effect, and any new version that the phase is preparing to switch to.
    """
    return _protocols_with(phase, phase.rescores.open())


def _protocols_with(phase: Phase, rescores: Iterable[Rescore]) -> list[tuple[Protocol, Job.Priority]]:
    in_use = [(phases.active_protocol(phase), Job.Priority.LIVE)]
    for rescore in rescores:
        in_use.append((rescore.new, Job.Priority.LIVE if rescore.is_upgrade else Job.Priority.BACKGROUND))
    return in_use


def _start(evaluations: QuerySet[Evaluation], protocol: Protocol, priority: Job.Priority) -> int:
    """Queue the first stage of each of a protocol's evaluations, and return how many there are.

    An evaluation that needs an uninstalled version of the scoring code gets no job, and waits until its phase
    switches to the new version.
    """
    is_replaced = Rescore.objects.open_upgrades().filter(old=protocol).exists()
    return stages.start(evaluations, protocol, priority, now=not is_replaced)


def record_check(job: Job, problems: Sequence[Problem]) -> None:
    """Record the outcome of a check that the team may see: reject the submission as invalid, or go on."""
    assert job.evaluation is not None
    if scoring.has_error(problems):
        rubric = rubrics.of(job.evaluation.protocol)
        record_results(
            job, {split: scoring.invalid_result(rubric, split, problems) for split in rubric.splits}
        )
        return
    with transaction.atomic():
        evaluation = finish_stage(job)
        evaluation.problems = as_json(problems)
        stages.enter_next(evaluation, job.priority, after_job_in=job.queue)


def record_results(
    job: Job,
    results: Mapping[str, Result],
    artifacts: Mapping[str, StoredFile] | None = None,
    pooled: Mapping[str, PooledData] | None = None,
    *,
    refusal: Sequence[Problem] | None = None,
) -> None:
    """Store a submission's result for each split of the cases, finish its job, and update the leaderboard.

    The submission is invalid if any result is. If `refusal` is given, it decides in their place: it has the
    problems that the team is told, or is empty for a valid submission.
    """
    invalid = {split: result for split, result in results.items() if not result.valid}
    # This calls the verifier, so it must be done before the phase is locked.
    items_to_rate = _items_to_rate(result for result in results.values() if result.valid)
    assert job.evaluation is not None
    rows = [
        _row(job.evaluation, split, result, (pooled or {}).get(split)) for split, result in results.items()
    ]
    divided = [sections.divide(row.document) for row in rows]
    with transaction.atomic():
        evaluation = finish_stage(job)
        for row, its_sections in zip(SplitResult.objects.bulk_create(rows), divided, strict=True):
            stored_results.store_sections(row, its_sections)
        StoredArtifact.objects.bulk_create(
            StoredArtifact(evaluation=evaluation, name=name, file=file)
            for name, file in (artifacts or {}).items()
        )
        RatedItem.objects.bulk_create(
            RatedItem(evaluation=evaluation, **item.model_dump()) for item in items_to_rate
        )
        if stages.current(evaluation).is_hidden:
            evaluation.failures = dict.fromkeys(invalid, Failure.INVALID_OUTPUT) | evaluation.failures
            # What an algorithm did on private cases must not show in its status.
            is_valid = phases.public_split(evaluation.submission.phase, evaluation.protocol) not in invalid
        else:
            if refusal is None:
                refusal = next(iter(invalid.values())).problems if invalid else []
            is_valid = not refusal
            if refusal:
                evaluation.problems = as_json(refusal)
        for result in results.values():
            for flag in result.flags:
                evaluation.flags[flag.code] = flag.hold or evaluation.flags.get(flag.code, False)
        evaluation.holds = {
            split: sorted({flag.code for flag in result.flags if flag.hold})
            for split, result in results.items()
        }
        update_flag_state(evaluation, evaluation.submission)
        conclude(evaluation, Status.SCORED if is_valid else Status.INVALID)


def _items_to_rate(results: Iterable[Result]) -> list[Item]:
    items = (item for result in results for item in kinds.load(result.kind).items(result))
    return list(dict.fromkeys(items))


@transaction.atomic
def record_failure(job: Job, *, log: str) -> None:
    """Mark an evaluation as failed through an error of the site or the scoring code.

    It costs the team no quota.
    """
    conclude(finish_stage(job, log=log), Status.FAILED)


def update_flag_state(evaluation: Evaluation, submission: Submission) -> None:
    """Work out which warnings from scoring a submission organizers have not yet accepted, and set that on its
    evaluation.

    Some such warnings keep the submission off the leaderboard.
    """
    open_flags = {
        code: hold for code, hold in evaluation.flags.items() if not submission.has_cleared(code, hold=hold)
    }
    evaluation.flagged = bool(open_flags)
    evaluation.held = any(open_flags.values())
    evaluation.holds = {
        split: [code for code in codes if not submission.has_cleared(code, hold=True)]
        for split, codes in evaluation.holds.items()
    }


def as_json(problems: Iterable[Problem]) -> list[object]:
    return [problem.model_dump(mode="json") for problem in problems]


def _row(evaluation: Evaluation, split: str, result: Result, pooled: PooledData | None) -> SplitResult:
    classes = case_classes.count(
        result.cases, evaluation.protocol.metrics, pooled.records if pooled else None
    )
    text = result.model_dump_json()
    sha256 = hashlib.sha256(text.encode()).hexdigest()
    return SplitResult(
        evaluation=evaluation,
        split=split,
        metrics=result.metrics,
        document=text,
        sha256=sha256,
        problems=as_json(result.problems),
        case_classes=case_classes.to_json(classes),
        records=pooled.records_file if pooled else None,
        draws=pooled.draws_file if pooled else None,
    )


def finish_stage(job: Job, *, log: str = "") -> Evaluation:
    """Mark a job that checks or scores a submission as finished, under its phase's lock, and return the job's
    evaluation.

    Raise LeaseLost if another worker has taken over the job.
    """
    assert job.evaluation is not None
    phase = locks.lock_phase(job.evaluation.submission.phase)
    job_queue.finish(job, log=log)
    evaluation = Evaluation.objects.select_related("submission", "protocol").get(pk=job.evaluation.pk)
    evaluation.submission.phase = phase
    return evaluation


def conclude(evaluation: Evaluation, status: Evaluation.Status) -> None:
    """End an evaluation, charge or refund its team, update the leaderboard, and send the email about it."""
    locks.require_phase_lock(evaluation.submission.phase)
    evaluation.status, evaluation.finished_at = status, database.now()
    evaluation.save()
    submission = evaluation.submission
    is_active = evaluation.protocol_id == submission.phase.protocol_id
    # A re-score changes nothing until its switch. The exception is an upgrade of the verifier, whose new
    # version gives new submissions their only score.
    if is_active or submission.active_evaluation() == evaluation:
        quotas.charge_or_refund(submission, scored=costs_quota(evaluation))
        if is_active:
            leaderboard_entries.refresh(submission.phase, submission.team)
        _mail_outcome(evaluation)


def costs_quota(evaluation: Evaluation) -> bool:
    """Return whether a finished evaluation's outcome counts against its team's quota.

    An invalid file is free. An algorithm that is invalid on hidden cases is not, because it could otherwise
    tell its team about those cases without limit, by failing on purpose.
    """
    is_hidden = stages.current(evaluation).is_hidden
    return evaluation.status == Status.SCORED or (evaluation.status == Status.INVALID and is_hidden)


def _mail_outcome(evaluation: Evaluation) -> None:
    submission, protocol = evaluation.submission, evaluation.protocol
    if submission.team is None:
        return
    lines = [f"{submission.filename}, in {submission.phase}, is {evaluation.status}."]
    visible = visibility.publicly_visible_scores(submission.phase, protocol)
    lines += [problem.message for problem in visibility.problems_of(evaluation, visible)[:10]]
    if evaluation.status == Status.SCORED:
        for result in evaluation.results.filter(split__in=visible.splits[:1]).defer("document"):
            score_filter = visibility.filter_for_own_scores(visible, submission.phase, protocol, result.split)
            values = score_filter.values(result.metrics) if score_filter else result.metrics
            lines += [f"{metric.label}: {wording.score(values[metric.name])}" for metric in protocol.metrics]
    mail.to_team(
        submission.team,
        f"your submission is {evaluation.status}",
        "\n".join(lines),
        path=submission.get_absolute_url(),
    )
