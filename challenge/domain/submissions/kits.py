"""Serve a phase's starter kit, sample submission and list of test cases, and store the kits once workers
build them.
"""

from django.db import transaction

from challenge.domain.access import visibility
from challenge.domain.common import files, phases, rubrics
from challenge.domain.errors import Conflict, NotReady
from challenge.domain.jobs import job_queue, mail
from challenge.models import Job, Kit, Phase, Protocol, StoredFile, User
from evaluation.contract import Unavailable
from evaluation.pipeline import kinds, scoring
from evaluation.pipeline.rubric import Brief


def client_name(phase: Phase) -> str:
    """Return the name by which the command-line client refers to a phase, such as "amos/ct/validation"."""
    return f"{phase.challenge.slug}/{phase.task.slug}/{phase.slug}"


def brief(reader: User, phase: Phase) -> Brief:
    """Return the cases and settings that a participant needs to check a submission offline, without ground
    truth.
    """
    visibility.require_materials(reader, phase)
    return rubrics.of(phases.scoring_protocol(phase)).brief()


def notes(reader: User, phase: Phase) -> str:
    """Return the task's instructions for preparing a submission to a phase.

    They are empty if the phase has no ground truth yet, or while the installed scoring code is not the
    version that the phase needs.
    """
    try:
        phase_brief = brief(reader, phase)
        verifier, settings = scoring.verifier_of(phase_brief)
    except (NotReady, Unavailable, kinds.UnknownKind):
        return ""
    return verifier.notes(phase_brief.manifest, settings)


def get_or_request_sample(reader: User, phase: Phase) -> files.StoredContent:
    """Return a phase's sample submission. If it has not been built yet, queue its job and raise NotReady."""
    kit = _get_or_request(reader, phase)
    return files.StoredContent(kit.sample, kit.sample_name)


def get_or_request_kit(reader: User, phase: Phase) -> files.StoredContent:
    """Return a phase's starter kit. If it has not been built yet, queue its job and raise NotReady."""
    return files.StoredContent(
        _get_or_request(reader, phase).file, f"{client_name(phase).replace('/', '-')}-kit.zip"
    )


@transaction.atomic
def record(job: Job, *, file: StoredFile, named: str, sample: files.StoredContent) -> None:
    """Store the starter kit and sample submission that a worker has built, and finish its job."""
    job_queue.finish(job)
    values = {"file": file, "target": named, "sample": sample.stored, "sample_name": sample.name}
    Kit.objects.update_or_create(protocol=job.protocol, defaults=values)


@transaction.atomic
def record_failure(job: Job, *, log: str) -> None:
    """Finish a job that failed to build a starter kit, and email the organizers unless an earlier failure
    did.
    """
    protocol = job.protocol
    assert protocol is not None
    if not has_failed(protocol):
        text = (
            "Participants cannot download the phase's starter kit or sample submission, because "
            "building them failed. An admin can read why on the Status page."
        )
        mail.to_organizers(protocol.phase, "the starter kit could not be built", text)
    job_queue.finish(job, log=log)


def has_failed(protocol: Protocol) -> bool:
    """Return whether the last attempt to build a phase's starter kit failed, even if another is under way."""
    ended = Job.objects.filter(type=Job.Type.KIT, protocol=protocol, finished_at__isnull=False)
    return bool(ended.order_by("pk").values_list("failed", flat=True).last())


def _get_or_request(reader: User, phase: Phase) -> Kit:
    """Return a phase's built starter kit, or else queue a job to build it and refuse for now.

    A kit is built again if the last attempt failed, or if a slug that its README mentions has changed.
    """
    visibility.require_materials(reader, phase)
    protocol = phases.scoring_protocol(phase)
    if found := Kit.objects.filter(protocol=protocol, target=client_name(phase)).first():
        return found
    if not job_queue.unfinished_or_just_failed().filter(protocol=protocol).exists():
        job_queue.enqueue_once(Job.Type.KIT, protocol=protocol)
    if has_failed(protocol):
        message = (
            "The starter kit and the sample submission could not be built. The organizers have been told."
        )
        raise Conflict("kit-failed", message)
    raise phases.being_prepared()
