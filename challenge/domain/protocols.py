"""From uploaded truth to a phase's protocol and its sample."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from django.core.files import File
from django.core.files.base import ContentFile
from django.db import transaction

from challenge.domain import files, jobs, phases
from challenge.domain.refusals import Conflict, Refused
from challenge.models import Job, Phase, Protocol, Sample, StoredFile, TruthUpload
from evaluation import kinds, wording
from evaluation.contract import Metric, Problem
from evaluation.rubric import Rubric


def require_settings(kind: str, values: Mapping[str, Any]) -> None:
    try:
        kinds.read_settings(kind, values)
    except (kinds.BadSettings, kinds.UnknownKind) as error:
        raise Refused("settings", str(error)) from None


def require_replaceable(phase: Phase) -> None:
    if phase.submissions.exists():
        raise Conflict("has-runs", "This phase has runs, so its truth and settings are fixed.")


def no_truth() -> Refused:
    return Refused("no-truth", "Upload the truth together with its settings.")


def upload_truth(*, phase: Phase, content: File[Any] | None, settings: Mapping[str, Any]) -> TruthUpload:
    """Have a worker validate truth and settings. If they pass, they become the phase's protocol.

    Without `content`, the settings go with the truth that was uploaded last.
    """
    require_settings(phase.task.kind, settings)
    require_replaceable(phase)
    if content is not None:
        files.require_size(content.size)
        file, filename = files.store(content), content.name or "truth"
    elif last := phase.truth_uploads.last():
        file, filename = last.file, last.filename
    else:
        raise no_truth()
    with transaction.atomic():
        upload = TruthUpload.objects.create(
            phase=phase, file=file, filename=filename, settings=dict(settings)
        )
        jobs.enqueue(Job.Type.TRUTH, truth_upload=upload)
    return upload


def record_rubric(job: Job, rubric: Rubric) -> None:
    upload = job.truth_upload
    assert upload is not None
    document = files.store(ContentFile(rubric.model_dump_json().encode()))
    with transaction.atomic():
        phase = phases.lock(upload.phase)
        try:
            _require_fit(phase, upload, rubric)
        except Refused as refusal:
            record_refusal(job, [Problem.error(refusal.code, refusal.message)])
            return
        jobs.finish(job)
        upload.protocol = phase.protocol = Protocol.objects.create(
            phase=phase,
            truth=upload.file,
            truth_name=upload.filename,
            rubric=document,
            truth_sha256=rubric.truth_sha256,
            verifier_version=rubric.verifier_version,
            settings=rubric.settings,
            metric_definitions=[metric.model_dump() for metric in rubric.metrics],
            queue=rubric.queue,
            split_sizes={split: len(ids) for split, ids in rubric.splits.items()},
        )
        phase.save(update_fields=["protocol"])
        _conclude(upload, TruthUpload.Status.ACCEPTED, rubric.warnings)
        jobs.enqueue(Job.Type.SAMPLE, protocol=upload.protocol, priority=Job.Priority.BACKGROUND)


@transaction.atomic
def record_refusal(job: Job, problems: Sequence[Problem]) -> None:
    assert job.truth_upload is not None
    jobs.finish(job)
    _conclude(job.truth_upload, TruthUpload.Status.REFUSED, problems)


@transaction.atomic
def record_failure(job: Job, *, log: str) -> None:
    jobs.finish(job, log=log)
    if job.truth_upload is not None:
        problem = Problem.error("failed", "Validation failed on our side. The job's log has the cause.")
        _conclude(job.truth_upload, TruthUpload.Status.FAILED, [problem])


@transaction.atomic
def record_sample(job: Job, file: StoredFile, filename: str) -> None:
    assert job.protocol is not None
    jobs.finish(job)
    Sample.objects.create(protocol=job.protocol, file=file, filename=filename)


def sample_of(protocol: Protocol) -> Sample:
    sample = Sample.objects.filter(protocol=protocol).first()
    if sample is None:
        raise phases.being_prepared()
    return sample


def rubric_of(protocol: Protocol) -> Rubric:
    return _read_rubric(protocol.rubric_id)


@lru_cache(maxsize=16)
def _read_rubric(sha256: str) -> Rubric:
    with files.open_stored(StoredFile(sha256=sha256)) as stream:
        return Rubric.model_validate_json(stream.read())


def require_metric(name: str, metrics: Sequence[Metric]) -> None:
    known = [metric.name for metric in metrics]
    if name and name not in known:
        message = f"The phase is to be ranked by {name!r}, but its metrics are {wording.listing(known)}."
        raise Refused("primary-metric", message)


def _require_fit(phase: Phase, upload: TruthUpload, rubric: Rubric) -> None:
    require_replaceable(phase)
    require_metric(phase.primary_metric, rubric.metrics)
    if phase.truth_uploads.filter(pk__gt=upload.pk, status=TruthUpload.Status.ACCEPTED).exists():
        raise Conflict("superseded", "A later upload of truth was accepted meanwhile.")


def _conclude(upload: TruthUpload, status: TruthUpload.Status, problems: Sequence[Problem]) -> None:
    upload.status, upload.problems = status, [problem.model_dump(mode="json") for problem in problems]
    upload.save()
