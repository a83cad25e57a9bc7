"""Record the runs of submitted algorithms and the checks of their outputs, and repeat or stop a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models.functions import Now

from challenge.domain.common import audit, files, locks
from challenge.domain.errors import Conflict
from challenge.domain.jobs import job_queue
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.submissions import evaluations, stages
from challenge.models import (
    AlgorithmRun,
    CaseImage,
    Evaluation,
    Failure,
    InputBatch,
    Job,
    RatedItem,
    StoredFile,
    Submission,
    User,
)
from evaluation import wording
from evaluation.contract import Problem
from evaluation.pipeline import scoring
from evaluation.sandbox.description import Cause, Outcome

BAD_IMAGE = "bad-image"  # The cause of a run whose image or weights could not be unpacked.
_FAILURES: dict[str, Failure] = {
    Cause.TIME: Failure.OUT_OF_TIME,
    Cause.MEMORY: Failure.OUT_OF_MEMORY,
}


@dataclass(frozen=True)
class BatchRun:
    """A batch of inputs, with one submission's finished run on it."""

    batch: InputBatch
    run: AlgorithmRun


def describe_cause(cause: str) -> str:
    """Say in a sentence why a run ended."""
    return "The image or its weights could not be unpacked." if cause == BAD_IMAGE else Cause(cause).sentence


def begin(job: Job) -> InputBatch:
    """Mark the evaluations that wait for a job's run as running, and return the run's batch of inputs."""
    run = job.run
    assert run is not None
    run.submission.evaluations.filter(
        pk__in=[evaluation.pk for evaluation in stages.waiting_for(run)],
        status=Evaluation.Status.QUEUED,
        stage__in=(stages.RUN_EXAMPLES.name, stages.RUN_CASES.name),
    ).update(status=Evaluation.Status.RUNNING)
    batches = InputBatch.objects.filter(protocol__phase=run.submission.phase_id, key=run.key)
    return batches.select_related("protocol", "file").latest("pk")


def record_outcome(job: Job, outcome: Outcome, outputs: StoredFile) -> None:
    """Store how an algorithm's run ended and what it wrote, and go on with the evaluations that need it."""
    _record(
        job,
        cause=outcome.cause.value,
        exit_status=outcome.exit_status,
        seconds=outcome.seconds,
        peak_memory_bytes=outcome.peak_memory_bytes,
        log=outcome.log,
        outputs=outputs,
    )


def record_bad_image(job: Job, message: str) -> None:
    _record(job, cause=BAD_IMAGE, log=message)


@transaction.atomic
def _record(job: Job, **values: object) -> None:
    run = _finish(job)
    AlgorithmRun.objects.filter(pk=run.pk).update(finished_at=Now(), **values)
    priorities = dict(evaluations.protocols_in_use(run.submission.phase))
    for evaluation in stages.waiting_for(run):
        stages.continue_runs(evaluation, priorities.get(evaluation.protocol, job.priority))


@transaction.atomic
def record_failure(job: Job, *, log: str) -> None:
    """Fail the evaluations that need a run which the site could not make. That costs no quota.

    The runs that have finished are kept for a retry.
    """
    _fail_evaluations(_finish(job, log=log))


def _finish(job: Job, *, log: str = "") -> AlgorithmRun:
    """Mark a run's job as finished under its phase's lock, and return the run, or raise LeaseLost."""
    assert job.run is not None
    phase = locks.lock_phase(job.run.submission.phase)
    job_queue.finish(job, log=log)
    run = AlgorithmRun.objects.select_related("submission").get(pk=job.run.pk)
    run.submission.phase = phase
    return run


def _fail_evaluations(run: AlgorithmRun) -> None:
    for evaluation in stages.waiting_for(run):
        evaluations.conclude(evaluation, Evaluation.Status.FAILED)
    stages.cancel_needless_runs([run.submission_id])


def of_stage(evaluation: Evaluation) -> list[BatchRun]:
    """List the runs whose outputs an evaluation's stage checks: those on the examples or the hidden cases."""
    runs = {run.key: run for run in evaluation.submission.runs.select_related("outputs").defer("log")}
    return [BatchRun(batch, runs[batch.key]) for batch in stages.batches_of(evaluation)]


def record_collection(
    job: Job, checked: Sequence[tuple[BatchRun, Sequence[Problem]]], outputs: files.StoredContent | None
) -> None:
    """Record what the check of each run's outputs found, and go on to the evaluation's next stage.

    On the examples, any error makes the submission invalid, and its team is told why. On hidden cases, the
    team gets at most one fixed cause for each split, and `outputs` is the file to score.
    """
    assert job.evaluation is not None
    for each, problems in checked:
        each.run.problems = evaluations.as_json(problems)
    with transaction.atomic():
        locks.lock_phase(job.evaluation.submission.phase)
        AlgorithmRun.objects.bulk_update([each.run for each, _ in checked], ["problems"], batch_size=200)
        if outputs is None:
            evaluations.record_check(job, [p for each, found in checked for p in _on_example(each, found)])
            return
        evaluation = evaluations.finish_stage(job)
        evaluation.outputs, evaluation.outputs_name = outputs.stored, outputs.name or ""
        evaluation.failures = {}
        for each, problems in checked:
            if failure := _failure_of(each.run, problems):
                evaluation.failures.setdefault(each.batch.split, failure)
        stages.enter_next(evaluation, job.priority, after_job_in=job.queue)


def _on_example(example: BatchRun, problems: Sequence[Problem]) -> Sequence[Problem]:
    run = example.run
    if run.cause == Cause.SUCCEEDED:
        return problems
    # That the outputs of a failed run are missing would only distract.
    if run.cause == BAD_IMAGE:
        return [Problem.error(run.cause, run.log)]
    cases = wording.listing(example.batch.cases, 3)
    message = f"The algorithm failed on the example {cases}. {describe_cause(run.cause)} Read its log."
    return [Problem.error(run.cause, message)]


def _failure_of(run: AlgorithmRun, problems: Sequence[Problem]) -> Failure | None:
    if run.cause != Cause.SUCCEEDED:
        return _FAILURES.get(run.cause, Failure.FAILED)
    return Failure.INVALID_OUTPUT if scoring.has_error(problems) else None


@transaction.atomic
def run_again(run: AlgorithmRun, *, by: User) -> None:
    """Forget a finished run, and evaluate its submission again with a new run in its place.

    This costs no quota. The submission is off the leaderboard until it has been scored again.
    """
    phase = locks.lock_phase(run.submission.phase)
    if phase.revealed_at is not None:  # A final ranking without this submission would be saved for citing.
        raise Conflict("revealed", "The final results are out, so a case can no longer be run again.")
    submission = phase.submissions.get(pk=run.submission_id)
    in_use = dict(evaluations.protocols_in_use(phase))
    affected = submission.evaluations.filter(protocol__batches__key=run.key).distinct()
    if submission.cancelled or not affected.filter(protocol__in=in_use).exists():
        raise Conflict("not-needed", "This run does not count toward any score, so it is not run again.")
    if submission.evaluations.filter(status__in=Evaluation.UNFINISHED).exists():
        raise Conflict("under-way", "This submission is still being evaluated. Wait until it has finished.")
    public = submission.role != Submission.Role.TEST
    audit.record(by, "run.retried", submission, after={"batch": run.key[:12]}, public=public)
    AlgorithmRun.objects.filter(pk=run.pk).delete()
    CaseImage.objects.filter(submission=submission).delete()
    for evaluation in affected.select_related("protocol"):
        evaluation.results.all().delete()
        evaluation.artifacts.all().delete()
        RatedItem.objects.filter(evaluation=evaluation).delete()
        same = Evaluation.objects.filter(pk=evaluation.pk)
        same.update(problems=[], failures={}, flags={}, holds={}, flagged=False, held=False)
        if evaluation.protocol in in_use:
            stages.start(same, evaluation.protocol, in_use[evaluation.protocol], now=True)
        else:  # It is started if the phase goes back to its protocol.
            same.update(status=Evaluation.Status.CANCELLED)
    leaderboard_entries.refresh(phase, submission.team)


@transaction.atomic
def stop(job: Job, *, by: User) -> None:
    """Stop a queued or running algorithm. Its submission fails without charge, and can be retried."""
    assert job.run is not None
    phase = locks.lock_phase(job.run.submission.phase)
    if not Job.objects.filter(pk=job.pk, finished_at=None).exists():
        raise Conflict("too-late", "That run has already ended.")
    job.run.submission.phase = phase
    audit.record(by, "run.stopped", job.run.submission)
    _fail_evaluations(job.run)
    job_queue.cancel(Job.objects.filter(pk=job.pk))
