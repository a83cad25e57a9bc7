"""List the stages through which a submission's evaluation goes, and queue the jobs of each.

A result file is checked and then scored. An algorithm first produces that file: it runs on the public
examples, and if its outputs there are valid, on the hidden cases. A zip of code has no examples, so it goes
straight to the hidden cases.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from uuid import UUID

from django.db.models import F, Q, QuerySet

from challenge.domain.common import locks
from challenge.domain.jobs import job_queue
from challenge.infrastructure import queues
from challenge.models import AlgorithmRun, Evaluation, InputBatch, Job, Protocol, Submission
from evaluation.algorithms.settings import takes_code

# More would only slow down the search for the next job. Each run that ends queues another.
MAX_QUEUED_RUNS = 64


def _cpu_queue(protocol: Protocol) -> str:
    return queues.CPU.name


def _algorithm_queue(protocol: Protocol) -> str:
    return job_queue.queue_for_algorithm(protocol.algorithm or {})


def _scoring_queue(protocol: Protocol) -> str:
    return protocol.queue


@dataclass(frozen=True)
class Stage:
    """One step of an evaluation. It has one job, or one for each batch of inputs if it runs an algorithm."""

    name: str
    label: str
    job_type: Job.Type
    queue_of: Callable[[Protocol], str] = _cpu_queue
    # Whether an algorithm has had hidden inputs by this stage. From then on its team is charged whatever the
    # outcome, and sees no message about it, because the algorithm could put those inputs into either.
    is_hidden: bool = False


CHECK = Stage("check", "Checking the file", Job.Type.CHECK)
SCORE = Stage("score", "Scoring", Job.Type.SCORE, _scoring_queue)
INSPECT = Stage("inspect", "Checking the image", Job.Type.INSPECT)
INSPECT_CODE = Stage("inspect-code", "Checking the zip", Job.Type.INSPECT)
RUN_EXAMPLES = Stage("run-examples", "Running on the examples", Job.Type.RUN, _algorithm_queue)
CHECK_EXAMPLES = Stage("check-examples", "Checking the examples' outputs", Job.Type.COLLECT)
RUN_CASES = Stage("run-cases", "Running on the hidden cases", Job.Type.RUN, _algorithm_queue, is_hidden=True)
COLLECT = Stage("collect", "Collecting the outputs", Job.Type.COLLECT, is_hidden=True)
SCORE_OUTPUTS = Stage("score-outputs", "Scoring", Job.Type.SCORE, _scoring_queue, is_hidden=True)

_FOR_FILES = (CHECK, SCORE)
_FOR_ALGORITHMS = (INSPECT, RUN_EXAMPLES, CHECK_EXAMPLES, RUN_CASES, COLLECT, SCORE_OUTPUTS)
_FOR_CODE = (INSPECT_CODE, RUN_CASES, COLLECT, SCORE_OUTPUTS)
_BY_NAME = {stage.name: stage for stage in (*_FOR_FILES, *_FOR_ALGORITHMS, *_FOR_CODE)}


def of_protocol(protocol: Protocol) -> tuple[Stage, ...]:
    """Return the stages of every evaluation under a protocol, in their order."""
    if takes_code(protocol.algorithm):
        return _FOR_CODE
    return _FOR_FILES if protocol.algorithm is None else _FOR_ALGORITHMS


def current(evaluation: Evaluation) -> Stage:
    return _BY_NAME[evaluation.stage]


def batches_of(evaluation: Evaluation) -> QuerySet[InputBatch]:
    """Return the batches of inputs that an evaluation's present stage is about: examples or hidden cases."""
    examples = Q(split=InputBatch.EXAMPLE)
    return InputBatch.objects.filter(
        ~examples if current(evaluation).is_hidden else examples, protocol=evaluation.protocol_id
    )


def has_passed_examples(submission: Submission) -> bool:
    """Return whether an algorithm was ever queued for hidden cases, even if it has since started anew."""
    batches = InputBatch.objects.filter(protocol__phase=submission.phase_id)
    examples = batches.filter(split=InputBatch.EXAMPLE).values("key")
    return submission.runs.exclude(key__in=examples).exists()


def start(evaluations: QuerySet[Evaluation], protocol: Protocol, priority: Job.Priority, *, now: bool) -> int:
    """Put evaluations under one protocol into their first stage, and return how many there are.

    Unless `now`, they get no job yet.
    """
    first = of_protocol(protocol)[0]
    subjects = list(evaluations.order_by("pk").values_list("pk", "submission__team"))
    evaluations.update(status=Evaluation.Status.QUEUED, stage=first.name, finished_at=None)
    if now:
        queue = first.queue_of(protocol)
        job_queue.enqueue_all(
            Job(type=first.job_type, queue=queue, priority=priority, evaluation_id=id_, team_id=team)
            for id_, team in subjects
        )
    return len(subjects)


def start_new(submission: Submission, protocol: Protocol, priority: Job.Priority, *, now: bool) -> None:
    """Create a new submission's evaluation under a protocol, in its first stage. Unless `now`, it gets no
    job yet.
    """
    first = of_protocol(protocol)[0]
    evaluation = Evaluation.objects.create(submission=submission, protocol=protocol, stage=first.name)
    if now:
        turn = {"priority": priority, "team_id": submission.team_id}
        job_queue.enqueue(first.job_type, queue=first.queue_of(protocol), evaluation=evaluation, **turn)


def enter_next(evaluation: Evaluation, priority: int, *, after_job_in: str = "") -> None:
    """Move an evaluation on from the stage that it has finished.

    If the next job is in the queue `after_job_in` too, it continues the team's turn there.
    """
    stages = of_protocol(evaluation.protocol)
    enter(evaluation, stages[stages.index(current(evaluation)) + 1], priority, after_job_in=after_job_in)


def enter(evaluation: Evaluation, stage: Stage, priority: int, *, after_job_in: str = "") -> None:
    """Put an evaluation into a stage, save it, and queue the stage's jobs."""
    evaluation.stage, evaluation.status = stage.name, Evaluation.Status.QUEUED
    evaluation.save()
    if stage.job_type == Job.Type.RUN:
        continue_runs(evaluation, priority)
        return
    queue = stage.queue_of(evaluation.protocol)
    turn = {"priority": priority, "team_id": evaluation.submission.team_id, "follows": queue == after_job_in}
    job_queue.enqueue(stage.job_type, queue=queue, evaluation=evaluation, **turn)


def continue_runs(evaluation: Evaluation, priority: int) -> None:
    """Queue the runs that an evaluation's stage still lacks, or move on if it has them all.

    A run that another evaluation of the submission has made or queued is not repeated.
    """
    submission = evaluation.submission
    locks.require_phase_lock(submission.phase)
    finished = submission.runs.exclude(finished_at=None).values("key")
    # Private cases go last, so that how long they take does not show in the progress over the public ones.
    lacking = batches_of(evaluation).exclude(key__in=finished).order_by("-split", "pk")
    keys = list(dict.fromkeys(lacking.values_list("key", flat=True)[:MAX_QUEUED_RUNS]))
    if not keys:
        enter_next(evaluation, priority)
        return
    new_runs = (AlgorithmRun(submission=submission, key=key) for key in keys)
    AlgorithmRun.objects.bulk_create(new_runs, ignore_conflicts=True)
    open_jobs = Job.objects.filter(run__submission=submission, finished_at=None)
    open_jobs.filter(run__key__in=keys, priority__gt=priority).update(priority=priority)
    without_job = submission.runs.filter(key__in=keys).exclude(pk__in=open_jobs.values("run"))
    queue = _algorithm_queue(evaluation.protocol)
    job_queue.enqueue_all(
        Job(type=Job.Type.RUN, queue=queue, priority=priority, run_id=id_, team_id=submission.team_id)
        for id_ in without_job.order_by("pk").values_list("pk", flat=True)
    )


def waiting_for(run: AlgorithmRun) -> list[Evaluation]:
    """List the unfinished evaluations whose present stage needs a run."""
    running = run.submission.evaluations.filter(
        status__in=Evaluation.UNFINISHED, stage__in=(RUN_EXAMPLES.name, RUN_CASES.name)
    )
    return [
        evaluation
        for evaluation in running.select_related("protocol").order_by("pk")
        if batches_of(evaluation).filter(key=run.key).exists()
    ]


def cancel_needless_runs(submission_ids: Collection[UUID]) -> None:
    """Cancel those queued and running runs of some submissions that no unfinished evaluation needs."""
    open_jobs = Job.objects.filter(run__submission__in=submission_ids, finished_at=None)
    needed = open_jobs.filter(
        run__submission__evaluations__status__in=Evaluation.UNFINISHED,
        run__submission__evaluations__protocol__batches__key=F("run__key"),
    )
    job_queue.cancel(open_jobs.exclude(pk__in=needed.values("pk")))


def jobs_of(evaluations: QuerySet[Evaluation]) -> QuerySet[Job]:
    """Return the jobs that work on these evaluations, including the runs of their algorithms."""
    return Job.objects.filter(
        Q(evaluation__in=evaluations) | Q(run__submission__in=evaluations.values("submission"))
    )
