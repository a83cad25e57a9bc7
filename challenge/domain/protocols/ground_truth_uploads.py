"""Turn uploaded ground truth and settings into a protocol, the fixed set of rules that a phase is scored by.

A new protocol takes effect at once, or else through a re-score whose preview the organizers approve. The
preview is needed once teams have submitted, and before that for any change that drops cases or changes
splits.
"""

from collections.abc import Sequence

from django.core.files import File
from django.core.files.base import ContentFile
from django.db import transaction
from pydantic import JsonValue

from challenge.domain.common import audit, files, locks, phases, rubrics
from challenge.domain.errors import Conflict, Refused
from challenge.domain.jobs import job_queue, mail
from challenge.domain.leaderboards import ranking_checks
from challenge.domain.protocols import algorithm_setup, case_changes, rescoring, secrecy, verifier_settings
from challenge.domain.protocols.verifier_settings import SettingsChecker, SettingValues
from challenge.domain.submissions import evaluations
from challenge.models import (
    InputBatch,
    Job,
    Phase,
    Protocol,
    Rescore,
    StoredFile,
    Submission,
    TruthUpload,
    User,
)
from evaluation import wording
from evaluation.contract import Problem, Unavailable
from evaluation.pipeline import kinds
from evaluation.pipeline.rubric import Rubric, swapped_cases

Status = TruthUpload.Status


def has_team_submissions(phase: Phase) -> bool:
    """Return whether any team has submitted to a phase. Organizers' tests and baselines do not count."""
    return phase.submissions.filter(role=Submission.Role.ENTRY).exists()


def awaits_only_a_preview(phase: Phase) -> Rescore | None:
    """Return a phase's unconfirmed change of ground truth if no team has submitted yet, and otherwise None.

    A new upload of ground truth may replace such a change.
    """
    rescore = rescoring.under_way(phase)
    return rescore if rescore and not rescore.is_upgrade and not has_team_submissions(phase) else None


def current_settings(phase: Phase) -> dict[str, JsonValue]:
    """Return a phase's scoring settings: those in use, else those last uploaded, else those it was created
    with.
    """
    source = phase.protocol or phase.truth_uploads.last()
    return dict(source.settings if source else phase.first_settings)


def upload_ground_truth(
    *,
    phase: Phase,
    by: User | None,
    content: File[bytes] | None,
    settings: SettingValues,
    replaces_in: str | None = None,
    reason: str = "",
    announced: bool = True,
    ratings: StoredFile | None = None,
    checker: SettingsChecker | None = None,
    algorithm: SettingValues | None = None,
    inputs: File[bytes] | None = None,
) -> TruthUpload:
    """Store new ground truth or scoring settings for a phase, and queue a job to validate them.

    Without `content`, the present ground truth is kept. With `replaces_in`, `content` holds only the files to
    replace or add, and `replaces_in` is their folder in the present ground truth, or "" to match them by
    name. Without `ratings`, the organizers' manual ratings that scoring already uses are kept. A caller that
    holds the phase's lock must pass a `checker` that has already validated these settings.

    In a phase that takes algorithms, `algorithm` says how they are run, and `inputs` is the archive of the
    cases' inputs. Without either, the present one is kept.
    """
    checked = (checker or SettingsChecker()).check(phase.task.kind, settings)
    checked.require_valid()
    if not awaits_only_a_preview(phase):
        rescoring.require_none_under_way(phase)
    if has_team_submissions(phase) and not reason.strip():
        raise Refused(
            "no-reason",
            "Give a reason for changing the ground truth or settings. This phase has submissions, which "
            "will be re-scored, and the reason is sent to the teams.",
        )
    if content is not None and (replaces_in is None or phase.protocol):
        files.require_allowed_size(content.size)
        file, filename = files.store(content), content.name or "truth"
    elif phase.protocol is not None:
        file, filename = phase.protocol.truth, phase.protocol.truth_name
    elif content is None and (last := phase.truth_uploads.last()):
        # The last upload may have been refused only for its settings.
        file, filename = last.file, last.filename
    else:
        raise Refused("no-truth", "This phase has no ground truth yet. Upload the complete ground truth.")
    setup = algorithm_setup.store(phase, algorithm, inputs)
    with transaction.atomic():
        phase = locks.lock_phase(phase)
        algorithm_setup.require_fitting(phase, setup)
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
            **setup,
        )
        job_queue.enqueue(Job.Type.TRUTH, queue=checked.ground_truth_queue, truth_upload=upload)
        after: dict[str, object] = {"file": file, "filename": filename, "settings": upload.settings}
        if phase.takes_algorithms:
            after |= dict(setup)
        if ratings:
            audit.record(by, "ratings.frozen", upload, after={"file": ratings}, reason=reason)
        else:
            audit.record(by, "truth.uploaded", upload, after=after, reason=reason)
    return upload


def go_back(protocol: Protocol, *, by: User, reason: str) -> None:
    """Start a re-score that returns a phase to an earlier protocol (its ground truth and settings).

    Only the submissions that came since then need scoring. If that protocol's version of the scoring code is
    no longer installed, its ground truth and settings are validated again and become a new protocol.
    """
    installed_version = kinds.load(protocol.phase.task.kind).version
    upload, queue = prepare_revalidation(protocol)
    with transaction.atomic():
        phase = locks.lock_phase(protocol.phase)
        rescoring.require_none_under_way(phase)
        if not reason.strip():
            raise Refused(
                "no-reason",
                "Give a reason for going back to the earlier ground truth and settings. It is sent to the "
                "teams.",
            )
        if protocol == phase.protocol:
            raise Conflict("active", "The phase is already scored with that ground truth and those settings.")
        ranking_checks.require_rankable(phase, protocol)
        if protocol.verifier_version == installed_version:
            rescoring.begin(phase, protocol, by=by, reason=reason, announced=True)
        else:
            validate_again(protocol, upload, queue=queue, by=by, reason=reason)


def prepare_revalidation(protocol: Protocol) -> tuple[TruthUpload, str]:
    """Prepare to validate a phase's earlier ground truth and settings again: return an unsaved upload and its
    job's queue.

    This runs the scoring plug-in, so call it before locking the phase. If the plug-in rejects the settings,
    the validation job reports that.
    """
    settings = dict(protocol.settings)
    # An import recognizes the settings by `exclude` as the organizers spelled it, which validation rewrites.
    for original in TruthUpload.objects.filter(protocol=protocol, settings__has_key="exclude"):
        settings["exclude"] = original.settings["exclude"]
    upload = TruthUpload(
        phase=protocol.phase,
        file=protocol.truth,
        filename=protocol.truth_name,
        settings=settings,
        ratings=protocol.ratings,
        **algorithm_setup.of(protocol),
    )
    return upload, verifier_settings.check(protocol.phase.task.kind, settings).ground_truth_queue


def validate_again(
    protocol: Protocol,
    upload: TruthUpload,
    *,
    queue: str,
    by: User | None,
    reason: str,
    upgrades_to: int | None = None,
) -> None:
    """Queue a job in which the installed scoring code validates a phase's earlier ground truth again."""
    locks.require_phase_lock(protocol.phase)
    upload.reason = reason
    upload.upgrades_to = upgrades_to
    upload.save()
    job_queue.enqueue(Job.Type.TRUTH, queue=queue, truth_upload=upload)
    action = "verifier.upgraded" if upgrades_to else "truth.restored"
    audit.record(by, action, upload, before={"protocol": protocol}, reason=reason)


@transaction.atomic
def cancel_validation(phase: Phase, *, by: User) -> None:
    phase = locks.lock_phase(phase)
    upload = phase.truth_uploads.filter(status=Status.VALIDATING).first()
    if upload is None:
        raise Conflict(
            "too-late", "No ground truth is being validated now, so there is no validation to cancel."
        )
    if upload.upgrades_to:
        rescoring.require_old_scores_may_stay(phase)
    job_queue.cancel(upload.jobs.all())
    audit.save_changes(by, "truth.cancelled", upload, {"status": Status.CANCELLED})


def record_rubric(
    job: Job, rubric: Rubric, ground_truth: StoredFile, filename: str, batches: Sequence[InputBatch] = ()
) -> None:
    """Create a phase's new scoring rules (a protocol) from validated ground truth, and apply them at once or
    start to re-score the submissions with them.
    """
    upload = job.truth_upload
    assert upload is not None
    if upload.upgrades_to and rubric.verifier_version < upload.upgrades_to:
        raise Unavailable(
            f"This job needs a worker with version {upload.upgrades_to} of the {rubric.kind} scoring code "
            "(verifier)."
        )
    document = files.store(ContentFile(rubric.model_dump_json().encode()))
    with transaction.atomic():
        phase = secrecy.lock(upload.phase, rubric)
        try:
            ranking_checks.require_rankable(phase, rubric)
            _require_same_questions(phase, rubric)
            secrecy.require_secret(phase, rubric)
        except Refused as refusal:
            record_refusal(job, [Problem.error(refusal.code, refusal.message)])
            return
        upload.protocol = protocol = Protocol.objects.create(
            phase=phase,
            truth=ground_truth,
            truth_name=filename,
            rubric=document,
            ratings=upload.ratings,
            truth_sha256=rubric.truth_sha256,
            verifier_version=rubric.verifier_version,
            settings=rubric.settings,
            metric_definitions=[metric.model_dump() for metric in rubric.metrics],
            ranking_rules=rubric.ranking.model_dump() if rubric.ranking else None,
            queue=rubric.queue,
            split_sizes={split: len(ids) for split, ids in rubric.splits.items()},
            **algorithm_setup.of(upload),
        )
        for batch in batches:
            batch.protocol = protocol
        InputBatch.objects.bulk_create(batches, batch_size=500)
        _conclude(job, Status.ACCEPTED, rubric.warnings)
        job_queue.enqueue(Job.Type.KIT, protocol=protocol)
        teams_have_submitted = has_team_submissions(phase)
        if teams_have_submitted or (not upload.upgrades_to and _loses_cases_or_splits(phase, rubric)):
            announced = upload.announced and teams_have_submitted
            reason = upload.reason or "The organizers corrected the ground truth or the settings."
            is_upgrade = bool(upload.upgrades_to)
            rescoring.begin(
                phase, protocol, by=None, reason=reason, announced=announced, is_upgrade=is_upgrade
            )
        else:
            audit.save_changes(None, "truth.accepted", phase, {"protocol": protocol})
            rescoring.cancel_other_protocols_jobs(phase)
            evaluations.queue(phase.submissions.all(), protocol, Job.Priority.LIVE)


def _loses_cases_or_splits(phase: Phase, rubric: Rubric) -> bool:
    if phase.protocol is None:
        return False
    changes = case_changes.between(phase, rubrics.of(phase.protocol), rubric)
    return bool(changes.dropped) or changes.changes_splits


def _require_same_questions(phase: Phase, rubric: Rubric) -> None:
    """Refuse new ground truth that reuses a question's id for a different question, once teams have submitted
    answers.
    """
    # Identical files ask the same questions, even if a newer verifier reads them differently.
    if not has_team_submissions(phase) or _is_same_ground_truth(phases.active_protocol(phase), rubric):
        return
    former = phase.rescores.filter(state="switched").values("old")
    for protocol in (phases.active_protocol(phase), *phase.protocols.filter(pk__in=former)):
        if swapped := swapped_cases(rubrics.of(protocol).manifest, rubric.manifest):
            message = (
                "In the new ground truth, these ids stand for other questions than those that the "
                f"submissions answered: {wording.listing(swapped)}. Keep every question in its place, and "
                "list the questions to drop in the setting `exclude`."
            )
            raise Refused("swapped-cases", message)


def _is_same_ground_truth(protocol: Protocol, rubric: Rubric) -> bool:
    """Return whether newly uploaded ground truth has the same files and scoring settings as an earlier
    version.

    The settings matter because they can select which questions are read from the files.
    """
    same_settings = all(rubric.settings.get(name) == value for name, value in protocol.settings.items())
    return rubric.truth_sha256 == protocol.truth_sha256 and same_settings


def record_refusal(job: Job, problems: Sequence[Problem]) -> None:
    _conclude(job, Status.REFUSED, problems)


def record_failure(job: Job, *, log: str) -> None:
    problem = Problem.error(
        "failed",
        "The ground truth could not be validated because of an error on the site. Ask an admin to read "
        "the failed job's log.",
    )
    _conclude(job, Status.FAILED, [problem], log=log)


@transaction.atomic
def _conclude(job: Job, status: TruthUpload.Status, problems: Sequence[Problem], *, log: str = "") -> None:
    upload = job.truth_upload
    assert upload is not None
    locks.lock_phase(upload.phase)
    job_queue.finish(job, log=log)
    upload.status, upload.problems = status, evaluations.as_json(problems)
    upload.save()
    if upload.upgrades_to and status != Status.ACCEPTED:
        text = (
            f"Version {upload.upgrades_to} of the phase's scoring code (verifier) did not accept the ground "
            f"truth. {problems[0].message}\nThe leaderboard stays as it was, and new submissions wait. "
            "Upload corrected ground truth on the phase's Ground truth page, so that the submissions can "
            "be re-scored with it, and then switch to the scores that this gives."
        )
        mail.to_organizers(upload.phase, "the upgraded scoring cannot start", text)
