"""What each type of job asks of the verifier, and how its answer is recorded."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.conf import settings

from challenge.domain.analysis import statistics_job
from challenge.domain.common import files
from challenge.domain.jobs import mail
from challenge.domain.operations import cleaning
from challenge.domain.protocols import ground_truth_uploads
from challenge.domain.submissions import evaluations, finalize, kits
from challenge.models import Job, Protocol, StoredFile, Submission
from evaluation.contract import BadTruth, Problem, Result
from evaluation.pipeline.rubric import Rubric
from workers.attempt import Attempt
from workers.outputs import output_file
from workers.scratch import Scratch
from workers.verifier_process import VerifierFault, VerifierProcess


@dataclass(frozen=True)
class Bench:
    """What a job has to work with."""

    attempt: Attempt
    verifier: VerifierProcess
    scratch: Scratch
    folder: Path

    def local(self, file: StoredFile, name: str) -> dict[str, str]:
        return {"path": str(self.scratch.copy_of(file)), "name": name}

    def run(self, submission: Submission) -> dict[str, str]:
        return {"path": str(self.scratch.copy_of(submission.file, is_run=True)), "name": submission.filename}

    def ask(self, action: str, kind: str, **arguments: Any) -> Any:
        request = {"action": action, "folder": str(self.folder), "threads": settings.THREADS}
        return self.verifier.ask(request | {"arguments": arguments}, self.attempt, files.SharedCache(kind))

    def ask_under(self, protocol: Protocol, action: str, **arguments: Any) -> Any:
        rubric = str(self.scratch.copy_of(protocol.rubric))
        return self.ask(action, protocol.phase.task.kind, rubric=rubric, **arguments)

    def output(self, path: str, *, subfolder: str = "") -> Path:
        """Return a file that the verifier named, or fail the job if it is not one of the job's own."""
        try:
            return output_file(self.folder, path, subfolder=subfolder)
        except VerifierFault:
            self.verifier.stop()
            raise


def validate_truth(job: Job, bench: Bench) -> None:
    upload = job.truth_upload
    assert upload is not None
    kind, file, name = upload.phase.task.kind, upload.file, upload.filename
    try:
        if upload.base is not None:
            present, replacements = (
                bench.local(upload.base.truth, upload.base.truth_name),
                bench.local(file, name),
            )
            patched = bench.ask("patch", kind, truth=present, files=replacements, folder=upload.folder)
            file, name = files.store_path(bench.output(patched)), Path(patched).name
        ratings = upload.ratings and bench.local(upload.ratings, "ratings.jsonl")
        rubric = bench.ask(
            "describe",
            kind,
            task_kind=kind,
            truth=bench.local(file, name),
            settings=upload.settings,
            ratings=ratings,
        )
    except BadTruth as error:
        ground_truth_uploads.record_refusal(job, error.problems)
    else:
        ground_truth_uploads.record_rubric(job, Rubric.model_validate(rubric), file, name)


def build_kit(job: Job, bench: Bench) -> None:
    protocol = job.protocol
    assert protocol is not None
    truth, target = bench.local(protocol.truth, protocol.truth_name), kits.client_name(protocol.phase)
    kit, sample = map(bench.output, bench.ask_under(protocol, "kit", truth=truth, target=target))
    stored_sample = files.StoredContent(files.store_path(sample), sample.name)
    kits.record(job, file=files.store_path(kit), named=target, sample=stored_sample)


def check(job: Job, bench: Bench) -> None:
    assert job.evaluation is not None
    sent = bench.run(job.evaluation.submission)
    problems = bench.ask_under(job.evaluation.protocol, "check", submission=sent)
    evaluations.record_check(job, [Problem.model_validate(problem) for problem in problems])


def score(job: Job, bench: Bench) -> None:
    assert job.evaluation is not None
    protocol = job.evaluation.protocol
    sent, truth = bench.run(job.evaluation.submission), bench.local(protocol.truth, protocol.truth_name)
    answer = bench.ask_under(protocol, "score", submission=sent, truth=truth)
    results = {split: Result.model_validate(result) for split, result in answer.items()}
    names = {artifact.name for result in results.values() for artifact in result.artifacts}
    paths = {name: bench.output(name, subfolder="artifacts") for name in names}

    def record() -> None:
        artifacts = {name: files.store_path(path) for name, path in paths.items()}
        evaluations.record_results(job, results, artifacts)

    bench.attempt.insist(record)


def send_mail(job: Job, bench: Bench) -> None:
    mail.deliver(job)


HANDLERS: dict[str, Callable[[Job, Bench], None]] = {
    Job.Type.TRUTH: validate_truth,
    Job.Type.KIT: build_kit,
    Job.Type.UPLOAD: lambda job, bench: finalize.process_upload_job(job, bench.folder),
    Job.Type.CHECK: check,
    Job.Type.SCORE: score,
    Job.Type.MAIL: send_mail,
}
# For `jobs.SIDE_TYPES`. They get no bench, because the main thread may be using the verifier and the cache.
SIDE_HANDLERS: dict[str, Callable[[Job, Callable[[], None]], None]] = {
    Job.Type.STATISTICS: statistics_job.bring_up_to_date,
    Job.Type.CLEAN: cleaning.run_job,
}
