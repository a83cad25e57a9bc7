"""Run the jobs that are particular to algorithms: prepare their inputs, run them, and check their outputs."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from django.conf import settings
from pydantic import TypeAdapter

from challenge.domain.common import files
from challenge.domain.submissions import evaluations, stages
from challenge.domain.submissions.algorithms import runs
from challenge.models import InputBatch, Job, TruthUpload
from evaluation.algorithms import running
from evaluation.algorithms.settings import CODE_PROFILE, AlgorithmSettings
from evaluation.contract import Problem, Unavailable
from evaluation.pipeline.rubric import Rubric
from evaluation.sandbox import engines
from evaluation.sandbox.images import ImageRefused
from workers.job_context import JobContext
from workers.verifier_main import CollectedFile, PreparedInputs

_PROBLEMS = TypeAdapter(list[Problem])


def prepare_inputs(
    upload: TruthUpload, context: JobContext, arguments: Mapping[str, object]
) -> tuple[Rubric, list[InputBatch]]:
    """Validate ground truth together with its hidden inputs, and store those as the batches to run on."""
    assert upload.inputs is not None
    inputs = context.local_file(upload.inputs, upload.inputs_name)
    answer = context.ask(
        "prepare", upload.phase.task.kind, inputs=inputs, algorithm=upload.algorithm, **arguments
    )
    prepared = PreparedInputs.model_validate(answer)
    batches = []
    for batch in prepared.batches:
        context.attempt.supervise()
        file = files.store_path(context.output(batch.path))
        batches.append(InputBatch(key=batch.key, split=batch.split, cases=batch.cases, file=file))
    return prepared.rubric, batches


def inspect_image(job: Job, context: JobContext) -> None:
    """Check that a submission is an archive of one image that can be run here, or else a zip of code."""
    assert job.evaluation is not None
    submission = job.evaluation.submission
    image = {"path": str(context.temporary_copy(submission.file)), "name": submission.filename}
    answer = context.ask_under(job.evaluation.protocol, "inspect", image=image)
    evaluations.record_check(job, _PROBLEMS.validate_python(answer))


def run(job: Job, context: JobContext) -> None:
    """Run a submitted algorithm in the sandbox on one batch of inputs, and store its log and outputs."""
    assert job.run is not None
    submission, supervise = job.run.submission, context.attempt.supervise
    engine = engines.find(settings.IMAGE_CACHE, settings.IMAGE_CACHE_MB * 10**6)
    batch = runs.begin(job)
    algorithm = AlgorithmSettings.model_validate(batch.protocol.algorithm)
    if algorithm.gpu:
        engine.check(gpu=True)  # A host without one need not fetch the image.
    # At worst, a server starts anew for each case, and both its start and its answer take the whole limit.
    context.attempt.allow_longer(2 * algorithm.limits.seconds * len(batch.cases))
    outputs = context.folder / "outputs.zip"
    with ExitStack() as stack:
        weights: Path | None = None
        try:
            fetch = partial(context.temporary_copy, submission.file)
            if algorithm.profile == CODE_PROFILE:
                code = stack.enter_context(engine.folder(submission.file_id, fetch, supervise))
                run_on = partial(running.run_code, engine, code)
            else:
                image = stack.enter_context(engine.image(submission.file_id, fetch, supervise))
                run_on = partial(running.run_batch, engine, image)
            if (stored := submission.weights) is not None:
                weights = stack.enter_context(
                    engine.folder(stored.sha256, lambda: context.temporary_copy(stored), supervise)
                )
        except ImageRefused as refusal:
            if algorithm.examples and batch.split != InputBatch.EXAMPLE:
                # It has run on the examples, so this host is at fault, and another may do better.
                raise Unavailable(f"A worker cannot unpack this image. {refusal.message}") from refusal
            runs.record_bad_image(job, refusal.message)
            return
        inputs = context.temporary_copy(batch.file)
        outcome = run_on(weights, algorithm, inputs, outputs, scratch=context.folder, supervise=supervise)
    context.attempt.retry_during_outage(lambda: runs.record_outcome(job, outcome, files.store_path(outputs)))


def collect(job: Job, context: JobContext) -> None:
    """Have the scoring code check an algorithm's outputs, on the examples or on the hidden cases.

    The hidden cases' outputs are stored as the one file that a participant would have uploaded.
    """
    evaluation = job.evaluation
    assert evaluation is not None
    finished = runs.of_stage(evaluation)
    described = []
    for each in finished:
        context.attempt.supervise()
        outputs = each.run.outputs and str(context.temporary_copy(each.run.outputs))
        described.append({"split": each.batch.split, "cases": each.batch.cases, "outputs": outputs})
    collected = CollectedFile.model_validate(
        context.ask_under(evaluation.protocol, "collect", runs=described)
    )
    path = context.output(collected.path)

    def record() -> None:
        is_hidden = stages.current(evaluation).is_hidden
        stored = files.StoredContent(files.store_path(path), path.name) if is_hidden else None
        runs.record_collection(job, list(zip(finished, collected.problems, strict=True)), stored)

    context.attempt.retry_during_outage(record)
