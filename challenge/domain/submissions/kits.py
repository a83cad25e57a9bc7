"""A phase's starter kit, sample and manifest, for those who may see them."""

from django.db import transaction

from challenge.domain.access import visibility
from challenge.domain.common import files, phases, rubrics
from challenge.domain.errors import Conflict, NotReady
from challenge.domain.jobs import job_queue, mail
from challenge.models import Job, Kit, Phase, Protocol, StoredFile, User
from evaluation.contract import Unavailable
from evaluation.pipeline import kinds, scoring
from evaluation.pipeline.rubric import Brief


def target(phase: Phase) -> str:
    """How the client's commands name the phase."""
    return f"{phase.challenge.slug}/{phase.task.slug}/{phase.slug}"


def brief(reader: User, phase: Phase) -> Brief:
    visibility.require_materials(reader, phase)
    return rubrics.of(phases.scoring_protocol(phase)).brief()


def notes(reader: User, phase: Phase) -> str:
    """Empty without truth, or while the installed verifier is not the protocol's."""
    try:
        found = brief(reader, phase)
        verifier, settings = scoring.verifier_of(found)
    except (NotReady, Unavailable, kinds.UnknownKind):
        return ""
    return verifier.notes(found.manifest, settings)


def sample(reader: User, phase: Phase) -> files.Stored:
    kit = _built(reader, phase)
    return files.Stored(kit.sample, kit.sample_name)


def kit(reader: User, phase: Phase) -> files.Stored:
    return files.Stored(_built(reader, phase).file, f"{target(phase).replace('/', '-')}-kit.zip")


@transaction.atomic
def record(job: Job, *, file: StoredFile, named: str, sample: files.Stored) -> None:
    job_queue.finish(job)
    values = {"file": file, "target": named, "sample": sample.stored, "sample_name": sample.name}
    Kit.objects.update_or_create(protocol=job.protocol, defaults=values)


@transaction.atomic
def record_failure(job: Job, *, log: str) -> None:
    """End the job, and tell the organizers unless an earlier attempt has."""
    protocol = job.protocol
    assert protocol is not None
    if not has_failed(protocol):
        text = "Participants cannot download its starter kit or sample. An admin can read why under Status."
        mail.to_organizers(protocol.phase, "the starter kit could not be built", text)
    job_queue.finish(job, log=log)


def has_failed(protocol: Protocol) -> bool:
    """Tell whether the last attempt to build the kit failed, even if another is under way."""
    ended = Job.objects.filter(type=Job.Type.KIT, protocol=protocol, finished_at__isnull=False)
    return bool(ended.order_by("pk").values_list("failed", flat=True).last())


def _built(reader: User, phase: Phase) -> Kit:
    """One that failed, or whose README has an address that has since changed, is built again."""
    visibility.require_materials(reader, phase)
    protocol = phases.scoring_protocol(phase)
    if found := Kit.objects.filter(protocol=protocol, target=target(phase)).first():
        return found
    if not job_queue.recent().filter(protocol=protocol).exists():
        job_queue.enqueue_once(Job.Type.KIT, protocol=protocol)
    if has_failed(protocol):
        message = "The starter kit and the sample could not be built. The organizers' overview says so."
        raise Conflict("kit-failed", message)
    raise phases.being_prepared()
