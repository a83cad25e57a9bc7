"""From uploaded truth to a protocol: at once, or through a re-score with its preview.

The preview is needed once the phase has entries, and before that for whatever drops cases or changes splits.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from django.core.files import File
from django.core.files.base import ContentFile
from django.db import transaction

from challenge.domain.common import audit, files, phases, rubrics
from challenge.domain.errors import Conflict, Refused
from challenge.domain.jobs import job_queue, mail
from challenge.domain.leaderboards import ranking_schemes
from challenge.domain.protocols import case_changes, rescoring, secrecy
from challenge.domain.submissions import evaluations
from challenge.models import Job, Phase, Protocol, Rescore, StoredFile, Submission, TruthUpload, User
from evaluation import wording
from evaluation.contract import Problem, Settings, Unavailable
from evaluation.pipeline import kinds
from evaluation.pipeline.rubric import Rubric, swapped_cases

Status = TruthUpload.Status


def require_settings(kind: str, values: Mapping[str, Any]) -> Settings:
    try:
        return kinds.read_settings(kind, values)
    except (kinds.BadSettings, kinds.UnknownKind) as error:
        raise Refused("settings", str(error)) from None


def has_entries(phase: Phase) -> bool:
    return phase.submissions.filter(role=Submission.Role.ENTRY).exists()


def awaits_only_a_preview(phase: Phase) -> Rescore | None:
    """Return the open re-score of a phase without entries. A further upload may simply replace it."""
    rescore = rescoring.under_way(phase)
    return rescore if rescore and not rescore.is_upgrade and not has_entries(phase) else None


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
    if not awaits_only_a_preview(phase):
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
        if superseded := awaits_only_a_preview(phase):
            rescoring.set_aside(superseded, by=by)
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
        job_queue.enqueue(Job.Type.TRUTH, queue=queue, truth_upload=upload)
        after = {"file": file, "filename": filename, "settings": upload.settings}
        if ratings:
            audit.record(by, "ratings.frozen", upload, after={"file": ratings}, reason=reason)
        else:
            audit.record(by, "truth.uploaded", upload, after=after, reason=reason)
    return upload


@transaction.atomic
def go_back(protocol: Protocol, *, by: User, reason: str) -> None:
    """Start a re-score toward an earlier protocol. Only the submissions that came since need scoring.

    If its verifier's version is gone, its ground truth and settings make a new protocol instead.
    """
    phase = phases.lock(protocol.phase)
    rescoring.require_none_under_way(phase)
    if not reason.strip():
        raise Refused("no-reason", "Give the reason for going back: teams are told.")
    if protocol == phase.protocol:
        raise Conflict("active", "That protocol is the active one.")
    ranking_schemes.require_rankable(phase, protocol.metrics)
    if protocol.verifier_version == kinds.load(phase.task.kind).version:
        rescoring.begin(phase, protocol, by=by, reason=reason, announced=True)
    else:
        validate_again(protocol, by=by, reason=reason)


def validate_again(
    protocol: Protocol, *, by: User | None, reason: str, upgrades_to: int | None = None
) -> None:
    """Have the installed verifier validate a protocol's ground truth. The caller holds the phase's lock."""
    kind, settings = protocol.phase.task.kind, dict(protocol.settings)
    # An import recognizes the settings by `exclude` as the organizers spelled it, which validation rewrites.
    for sent in TruthUpload.objects.filter(protocol=protocol, settings__has_key="exclude"):
        settings["exclude"] = sent.settings["exclude"]
    queue = "cpu"
    with suppress(Refused):  # The worker then reports the settings that the new version does not take.
        queue = kinds.load(kind).truth_queue(require_settings(kind, settings))
    upload = TruthUpload.objects.create(
        phase=protocol.phase,
        file=protocol.truth,
        filename=protocol.truth_name,
        settings=settings,
        ratings=protocol.ratings,
        reason=reason,
        upgrades_to=upgrades_to,
    )
    job_queue.enqueue(Job.Type.TRUTH, queue=queue, truth_upload=upload)
    action = "verifier.upgraded" if upgrades_to else "truth.restored"
    audit.record(by, action, upload, before={"protocol": protocol}, reason=reason)


@transaction.atomic
def cancel_validation(phase: Phase, *, by: User) -> None:
    phase = phases.lock(phase)
    upload = phase.truth_uploads.filter(status=Status.VALIDATING).first()
    if upload is None:
        raise Conflict("too-late", "No truth is being validated now.")
    if upload.upgrades_to:
        rescoring.require_old_scores_may_stay(phase)
    job_queue.cancel(upload.jobs.all())
    audit.change(by, "truth.cancelled", upload, {"status": Status.CANCELLED})


def record_rubric(job: Job, rubric: Rubric, truth: StoredFile, truth_name: str) -> None:
    upload = job.truth_upload
    assert upload is not None
    if upload.upgrades_to and rubric.verifier_version < upload.upgrades_to:
        raise Unavailable(
            f"It needs a worker with version {upload.upgrades_to} of the {rubric.kind} verifier."
        )
    document = files.store(ContentFile(rubric.model_dump_json().encode()))
    with transaction.atomic():
        phase = secrecy.lock(upload.phase, rubric)
        try:
            ranking_schemes.require_rankable(phase, rubric.metrics)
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
        job_queue.enqueue(Job.Type.KIT, protocol=protocol)
        if has_entries(phase) or (not upload.upgrades_to and _loses_cases_or_splits(phase, rubric)):
            announced = upload.announced and has_entries(phase)
            reason = upload.reason or "The organizers corrected the truth or the settings."
            is_upgrade = bool(upload.upgrades_to)
            rescoring.begin(
                phase, protocol, by=None, reason=reason, announced=announced, is_upgrade=is_upgrade
            )
        else:
            audit.change(None, "truth.accepted", phase, {"protocol": protocol})
            rescoring.abandon_others(phase)
            evaluations.queue(phase.submissions.all(), protocol, Job.Priority.LIVE)


def _loses_cases_or_splits(phase: Phase, rubric: Rubric) -> bool:
    if phase.protocol is None:
        return False
    changes = case_changes.between(phase, rubrics.of(phase.protocol), rubric)
    return bool(changes.dropped) or changes.changes_splits


def _require_same_questions(phase: Phase, rubric: Rubric) -> None:
    # The same files ask the same questions, even where a newer verifier reads them better.
    if not has_entries(phase) or _is_same_truth(phases.active_protocol(phase), rubric):
        return
    former = phase.rescores.filter(state="switched").values("old")
    for protocol in (phases.active_protocol(phase), *phase.protocols.filter(pk__in=former)):
        if swapped := swapped_cases(rubrics.of(protocol).manifest, rubric.manifest):
            message = (
                f"These ids now ask something else than the runs answered: {wording.listing(swapped)}. "
                "Keep every question in its place, and name those to drop in the setting exclude."
            )
            raise Refused("swapped-cases", message)


def _is_same_truth(protocol: Protocol, rubric: Rubric) -> bool:
    """Settings count too, since one can choose which of a file's lists holds the questions."""
    same_settings = all(rubric.settings.get(name) == value for name, value in protocol.settings.items())
    return rubric.truth_sha256 == protocol.truth_sha256 and same_settings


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
    job_queue.finish(job, log=log)
    upload.status, upload.problems = status, evaluations.as_json(problems)
    upload.save()
    if upload.upgrades_to and status != Status.ACCEPTED:
        text = (
            f"Version {upload.upgrades_to} of its verifier did not accept the ground truth. "
            f"{problems[0].message}\n"
            "The leaderboard stays as it was, and new uploads wait until you correct it and switch."
        )
        mail.to_organizers(upload.phase, "the upgraded scoring cannot start", text)
