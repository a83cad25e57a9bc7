"""From uploaded truth to a protocol: at once if the phase has no entries, else through a re-score."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.core.files import File
from django.core.files.base import ContentFile
from django.db import transaction

from challenge.domain import audit, evaluations, files, jobs, methods, phases, rescoring, rubrics, secrecy
from challenge.domain.refusals import Conflict, Refused
from challenge.models import Job, Phase, Protocol, StoredFile, Submission, TruthUpload, User
from evaluation import kinds, wording
from evaluation.contract import Problem, Settings
from evaluation.rubric import Rubric, swapped_cases

Status = TruthUpload.Status


def require_settings(kind: str, values: Mapping[str, Any]) -> Settings:
    try:
        return kinds.read_settings(kind, values)
    except (kinds.BadSettings, kinds.UnknownKind) as error:
        raise Refused("settings", str(error)) from None


def has_entries(phase: Phase) -> bool:
    return phase.submissions.filter(role=Submission.Role.ENTRY).exists()


def current_settings(phase: Phase) -> dict[str, Any]:
    source = phase.protocol or phase.truth_uploads.last()
    return dict(source.settings if source else phase.first_settings)


def upload_truth(
    *,
    phase: Phase,
    by: User | None,
    content: File[Any] | None,
    settings: Mapping[str, Any],
    replaces_in: str | None = None,
    reason: str = "",
    announced: bool = True,
    ratings: StoredFile | None = None,
) -> TruthUpload:
    """Have a worker validate truth and settings.

    Without `content` the present truth is kept. With `replaces_in`, a folder of the present truth or
    "" for wherever they fit, `content` holds only the files to replace or add. Without `ratings`, any
    that are frozen are kept.
    """
    checked = require_settings(phase.task.kind, settings)
    queue = kinds.load(phase.task.kind).truth_queue(checked)
    rescoring.require_none_under_way(phase)
    if has_entries(phase) and not reason.strip():
        raise Refused("no-reason", "This phase has runs. Give the reason for the re-score: teams are told.")
    if content is not None and (replaces_in is None or phase.protocol):
        files.require_size(content.size)
        file, filename = files.store(content), content.name or "truth"
    elif phase.protocol is not None:
        file, filename = phase.protocol.truth, phase.protocol.truth_name
    elif content is None and (last := phase.truth_uploads.last()):
        file, filename = last.file, last.filename  # It may have been refused for its settings.
    else:
        raise Refused("no-truth", "This phase has no truth yet. Upload all of it.")
    with transaction.atomic():
        phase = phases.lock(phase)
        rescoring.require_none_under_way(phase)
        upload = TruthUpload.objects.create(
            phase=phase,
            file=file,
            filename=filename,
            base=None if content is None or replaces_in is None else phase.protocol,
            folder=replaces_in or "",
            settings=dict(settings),
            ratings=ratings or (phase.protocol.ratings if phase.protocol else None),
            reason=reason,
            announced=announced,
        )
        jobs.enqueue(Job.Type.TRUTH, queue=queue, truth_upload=upload)
        after = {"file": file, "filename": filename, "settings": upload.settings}
        if ratings:
            audit.record(by, "ratings.frozen", upload, after={"file": ratings}, reason=reason)
        else:
            audit.record(by, "truth.uploaded", upload, after=after, reason=reason)
    return upload


@transaction.atomic
def cancel_validation(phase: Phase, *, by: User) -> None:
    upload = phases.lock(phase).truth_uploads.filter(status=Status.VALIDATING).first()
    if upload is None:
        raise Conflict("too-late", "No truth is being validated now.")
    jobs.cancel(upload.jobs.all())
    audit.change(by, "truth.cancelled", upload, {"status": Status.CANCELLED})


def record_rubric(job: Job, rubric: Rubric, truth: StoredFile, truth_name: str) -> None:
    upload = job.truth_upload
    assert upload is not None
    document = files.store(ContentFile(rubric.model_dump_json().encode()))
    with transaction.atomic():
        phase = secrecy.lock(upload.phase, rubric)
        try:
            methods.require_rankable(phase, rubric.metrics)
            _require_same_questions(phase, rubric)
            secrecy.require_secret(phase, rubric)
        except Refused as refusal:
            record_refusal(job, [Problem.error(refusal.code, refusal.message)])
            return
        upload.protocol = protocol = Protocol.objects.create(
            phase=phase,
            truth=truth,
            truth_name=truth_name,
            rubric=document,
            ratings=upload.ratings,
            truth_sha256=rubric.truth_sha256,
            verifier_version=rubric.verifier_version,
            settings=rubric.settings,
            metric_definitions=[metric.model_dump() for metric in rubric.metrics],
            queue=rubric.queue,
            split_sizes={split: len(ids) for split, ids in rubric.splits.items()},
        )
        _conclude(job, Status.ACCEPTED, rubric.warnings)
        jobs.enqueue(Job.Type.KIT, protocol=protocol)
        if has_entries(phase):
            reason = upload.reason or "The organizers corrected the truth or the settings."
            rescoring.begin(phase, protocol, by=None, reason=reason, announced=upload.announced)
        else:
            audit.change(None, "truth.accepted", phase, {"protocol": protocol})
            rescoring.abandon_others(phase)
            evaluations.queue(phase.submissions.all(), protocol, Job.Priority.LIVE)


def _require_same_questions(phase: Phase, rubric: Rubric) -> None:
    if not has_entries(phase):
        return
    former = phase.rescores.filter(state="switched").values("old")
    for protocol in (phases.active_protocol(phase), *phase.protocols.filter(pk__in=former)):
        if swapped := swapped_cases(rubrics.of(protocol).manifest, rubric.manifest):
            message = (
                f"These ids now ask something else than the runs answered: {wording.listing(swapped)}. "
                "Keep every question in its place, and name those to drop in the setting exclude."
            )
            raise Refused("swapped-cases", message)


def record_refusal(job: Job, problems: Sequence[Problem]) -> None:
    _conclude(job, Status.REFUSED, problems)


def record_failure(job: Job, *, log: str) -> None:
    problem = Problem.error("failed", "Validation failed on our side. An admin can read its log.")
    _conclude(job, Status.FAILED, [problem], log=log)


@transaction.atomic
def _conclude(job: Job, status: TruthUpload.Status, problems: Sequence[Problem], *, log: str = "") -> None:
    upload = job.truth_upload
    assert upload is not None
    phases.lock(upload.phase)
    jobs.finish(job, log=log)
    upload.status, upload.problems = status, evaluations.as_json(problems)
    upload.save()
