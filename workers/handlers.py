"""Run each type of job: send the scoring process its request, and record the answer in the database."""

from collections.abc import Callable
from pathlib import Path

from pydantic import TypeAdapter

from challenge.domain.analysis import statistics_job
from challenge.domain.common import files
from challenge.domain.jobs import mail
from challenge.domain.operations import cleaning
from challenge.domain.protocols import ground_truth_uploads
from challenge.domain.submissions import evaluations, finalize, kits, program_runs
from challenge.domain.submissions.images import cache as image_cache
from challenge.models import InputBatch, Job, Submission
from challenge.models.images import CaseImage
from evaluation.contract import BadTruth, Problem
from evaluation.pipeline.pooled_records import PooledRecords
from evaluation.pipeline.rubric import Rubric
from evaluation.pipeline.scoring import ScoredSplit
from workers import algorithms
from workers.job_context import JobContext
from workers.verifier_main import PreparedImage, ScoredFiles

_PATH = TypeAdapter(str)
_TWO_PATHS = TypeAdapter(tuple[str, str])
_PROBLEMS = TypeAdapter(list[Problem])
_SCORED_BY_SPLIT = TypeAdapter(dict[str, ScoredFiles])
_IMAGES_BY_LAYER = TypeAdapter(dict[str, PreparedImage])


def validate_ground_truth(job: Job, context: JobContext) -> None:
    """Have the scoring code read uploaded ground truth, and record its cases and metrics, or its problems.

    A partial upload is first merged into the ground truth that it corrects.
    """
    upload = job.truth_upload
    assert upload is not None
    kind = upload.phase.task.kind
    file, name = upload.file, upload.filename
    batches: list[InputBatch] = []
    try:
        if upload.base is not None:
            current = context.local_file(upload.base.truth, upload.base.truth_name)
            replacements = context.local_file(file, name)
            answer = context.ask("patch", kind, truth=current, files=replacements, folder=upload.folder)
            patched = _PATH.validate_python(answer)
            file, name = files.store_path(context.output(patched)), Path(patched).name
        ratings = upload.ratings and context.local_file(upload.ratings, "ratings.jsonl")
        arguments = {
            "task_kind": kind,
            "truth": context.local_file(file, name),
            "settings": upload.settings,
            "ratings": ratings,
        }
        if upload.algorithm is None:
            rubric = Rubric.model_validate(context.ask("describe", kind, **arguments))
        else:
            rubric, batches = algorithms.prepare_inputs(upload, context, arguments)
    except BadTruth as error:
        ground_truth_uploads.record_refusal(job, error.problems)
    else:
        ground_truth_uploads.record_rubric(job, rubric, file, name, batches)


def build_kit(job: Job, context: JobContext) -> None:
    """Have the scoring code write a phase's starter kit and sample submission, and store both."""
    protocol = job.protocol
    assert protocol is not None
    ground_truth = context.local_file(protocol.truth, protocol.truth_name)
    target = kits.client_name(protocol.phase)
    examples = protocol.batches.filter(split=InputBatch.EXAMPLE).select_related("file")
    inputs = [str(context.temporary_copy(batch.file)) for batch in examples]
    answer = context.ask_under(protocol, "kit", truth=ground_truth, target=target, examples=inputs)
    kit, sample = map(context.output, _TWO_PATHS.validate_python(answer))
    stored_sample = files.StoredContent(files.store_path(sample), sample.name)
    kits.record(job, file=files.store_path(kit), named=target, sample=stored_sample)


def check(job: Job, context: JobContext) -> None:
    """Check a submission's format, and record the problems that were found."""
    assert job.evaluation is not None
    submission = context.local_submission(job.evaluation)
    answer = context.ask_under(job.evaluation.protocol, "check", submission=submission)
    evaluations.record_check(job, _PROBLEMS.validate_python(answer))


def score(job: Job, context: JobContext) -> None:
    """Score a submission against the ground truth, and store its results and artifacts."""
    assert job.evaluation is not None
    protocol = job.evaluation.protocol
    submission = context.local_submission(job.evaluation)
    ground_truth = context.local_file(protocol.truth, protocol.truth_name)
    answer = context.ask_under(protocol, "score", submission=submission, truth=ground_truth)
    scored = _SCORED_BY_SPLIT.validate_python(answer)
    if any(each.log for each in scored.values()):  # The organizers' own program has run.
        runs = {
            split: ScoredSplit(each.result, log=each.log, program_failed=each.program_failed)
            for split, each in scored.items()
        }
        context.attempt.retry_during_outage(lambda: program_runs.record(job, runs))
        return
    results = {split: each.result for split, each in scored.items()}
    pooled_paths = {
        split: [*map(context.output, each.pooled)] for split, each in scored.items() if each.pooled
    }
    names = {artifact.name for result in results.values() for artifact in result.artifacts}
    paths = {name: context.output(name, subfolder="artifacts") for name in names}

    def record() -> None:
        artifacts = {name: files.store_path(path) for name, path in paths.items()}
        pooled = {
            split: evaluations.PooledData(
                PooledRecords.read(records), files.store_path(records), files.store_path(draws)
            )
            for split, (records, draws) in pooled_paths.items()
        }
        evaluations.record_results(job, results, artifacts, pooled)

    context.attempt.retry_during_outage(record)


def prepare_images(job: Job, context: JobContext) -> None:
    """Have the scoring code write the images of one case for the image browser, and cache them."""
    by_source: dict[Submission | None, list[CaseImage]] = {}
    for image in job.images.select_related("submission", "protocol"):
        by_source.setdefault(image.submission, []).append(image)
    outcomes: dict[CaseImage, Path | str] = {}
    for submission, images in by_source.items():
        protocol, case = images[0].protocol, images[0].case
        if submission is None:
            source = context.local_file(protocol.truth, protocol.truth_name)
        else:
            source = context.local_submission(submission.evaluations.get(protocol=protocol))
        layers = [image.layer for image in images]
        answer = context.ask_under(protocol, "images", source=source, case=case, layers=layers)
        by_layer = _IMAGES_BY_LAYER.validate_python(answer)
        for image in images:
            prepared = by_layer[image.layer]
            outcomes[image] = context.output(prepared.path) if prepared.path else prepared.why_absent
    image_cache.record(job, outcomes)


def send_mail(job: Job, context: JobContext) -> None:
    mail.deliver(job)


HANDLERS: dict[str, Callable[[Job, JobContext], None]] = {
    Job.Type.TRUTH: validate_ground_truth,
    Job.Type.KIT: build_kit,
    Job.Type.UPLOAD: lambda job, context: finalize.process_upload_job(job, context.folder),
    Job.Type.CHECK: check,
    Job.Type.INSPECT: algorithms.inspect_image,
    Job.Type.RUN: algorithms.run,
    Job.Type.COLLECT: algorithms.collect,
    Job.Type.SCORE: score,
    Job.Type.IMAGES: prepare_images,
    Job.Type.MAIL: send_mail,
}
# These run on the side thread. They get no JobContext, because the main thread may be using the verifier and
# the file cache.
SIDE_HANDLERS: dict[str, Callable[[Job, Callable[[], None]], None]] = {
    Job.Type.STATISTICS: statistics_job.bring_up_to_date,
    Job.Type.CLEAN: cleaning.run_job,
}
