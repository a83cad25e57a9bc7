"""An evaluation's way from queued to its one outcome."""

from collections.abc import Mapping, Sequence

from django.db import transaction
from django.utils import timezone

from challenge.domain import boards, jobs, phases, protocols, quotas
from challenge.models import Evaluation, Job, Protocol, SplitResult, StoredArtifact, StoredFile, Submission
from evaluation import scoring
from evaluation.contract import Problem, Result


def queue(submission: Submission, protocol: Protocol) -> None:
    evaluation = Evaluation.objects.create(submission=submission, protocol=protocol)
    jobs.enqueue(Job.Type.CHECK, evaluation=evaluation, team=submission.team)


def current(submission: Submission) -> Evaluation:
    """Its evaluation under the phase's active protocol."""
    return submission.evaluations.select_related("protocol").get(protocol=submission.phase.protocol_id)


def record_check(job: Job, problems: Sequence[Problem]) -> None:
    assert job.evaluation is not None
    if scoring.has_error(problems):
        rubric = protocols.rubric_of(job.evaluation.protocol)
        record_results(
            job, {split: scoring.invalid_result(rubric, split, problems) for split in rubric.splits}
        )
        return
    with transaction.atomic():
        evaluation = _finish(job)
        evaluation.status, evaluation.problems = Evaluation.Status.QUEUED, _as_json(problems)
        evaluation.save()
        queue, priority = evaluation.protocol.queue, job.priority
        jobs.enqueue(Job.Type.SCORE, queue=queue, priority=priority, evaluation=evaluation, team=job.team)


@transaction.atomic
def record_results(
    job: Job, results: Mapping[str, Result], artifacts: Mapping[str, StoredFile] | None = None
) -> None:
    evaluation = _finish(job)
    SplitResult.objects.bulk_create(
        SplitResult(evaluation=evaluation, split=split, metrics=r.metrics, document=r.model_dump_json())
        for split, r in results.items()
    )
    StoredArtifact.objects.bulk_create(
        StoredArtifact(evaluation=evaluation, name=name, file=file)
        for name, file in (artifacts or {}).items()
    )
    if invalid := [result for result in results.values() if not result.valid]:
        evaluation.problems = _as_json(invalid[0].problems)
    evaluation.held = any(flag.hold for result in results.values() for flag in result.flags)
    _conclude(evaluation, Evaluation.Status.INVALID if invalid else Evaluation.Status.SCORED)


@transaction.atomic
def record_failure(job: Job, *, log: str) -> None:
    _conclude(_finish(job, log=log), Evaluation.Status.FAILED)


def _finish(job: Job, *, log: str = "") -> Evaluation:
    """End the job under its phase's lock, or raise LeaseLost."""
    assert job.evaluation is not None
    phase = phases.lock(job.evaluation.submission.phase)
    jobs.finish(job, log=log)
    evaluation = Evaluation.objects.select_related("submission", "protocol").get(pk=job.evaluation.pk)
    evaluation.submission.phase = phase
    return evaluation


def _conclude(evaluation: Evaluation, status: Evaluation.Status) -> None:
    evaluation.status, evaluation.finished_at = status, timezone.now()
    evaluation.save()
    submission = evaluation.submission
    quotas.settle(submission, scored=status == Evaluation.Status.SCORED)
    boards.refresh(submission.phase, evaluation.protocol, team=submission.team)


def _as_json(problems: Sequence[Problem]) -> list[object]:
    return [problem.model_dump(mode="json") for problem in problems]
