"""Make a phase's attachments match the challenge's imported definition."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from challenge.domain.blueprints import AttachmentBlueprint, Location, portable_name
from challenge.domain.definitions.edit_session import EditSession
from challenge.domain.definitions.paths import normalize_path
from challenge.domain.submissions import attachments
from challenge.models import Attachment, Challenge, Phase, TruthUpload


def update(
    session: EditSession, phase: Phase, blueprints: Sequence[AttachmentBlueprint], name: str, place: Location
) -> None:
    """Add, replace, delete and reorder a phase's attachments, which are matched by their titles."""
    titles = [planned.title for planned in blueprints]
    existing = {attachment.title: attachment for attachment in phase.attachments.all()}
    for title in [title for title in existing if title not in titles]:
        attachments.remove(existing.pop(title), by=session.by)
        session.record("delete", f"attachment “{title}” of {name}")
    for index, planned in enumerate(blueprints):
        old = existing.get(planned.title)
        subject = f"attachment “{planned.title}” of {name}"
        if old is None or not _is_unchanged(session, old, planned):
            with session.catching_refusal(subject, (*place, index)):
                _attach(session, phase, planned, old, subject)
    rows = {attachment.title: attachment for attachment in phase.attachments.all()}
    session.reorder(rows, list(existing), titles, f"attachments of {name}")


def _is_unchanged(session: EditSession, old: Attachment, planned: AttachmentBlueprint) -> bool:
    if not planned.file:
        return old.url == planned.url
    content = session.content(planned.file)
    return old.file_id == content.sha256 and portable_name(old.filename) == portable_name(content.name)


def _attach(
    session: EditSession, phase: Phase, planned: AttachmentBlueprint, old: Attachment | None, subject: str
) -> None:
    if old:
        attachments.remove(old, by=session.by)
    content = session.use_file(planned.file) if planned.file else None
    attachments.add(phase, title=planned.title, by=session.by, url=planned.url or "", content=content)
    detail = f"file: {session.describe_file(planned.file)}" if planned.file else f"url: {planned.url}"
    session.record("change" if old else "add", subject, [detail])
    if planned.file and is_ground_truth(
        session, planned.file, session.content(planned.file).sha256, phase.challenge
    ):
        session.plan.notes.append(
            f"The {subject} is ground truth, and participants can download it once the phase's data is "
            "released. Remove it if it must stay secret."
        )


def is_ground_truth(session: EditSession, path: str, sha256: str, challenge: Challenge) -> bool:
    """Return whether a file to be offered to participants is really ground truth, or lies in a ground-truth
    folder.

    Both the files being imported and the challenge's earlier uploads of ground truth are checked.
    """
    file = PurePosixPath(normalize_path(path))
    for other_path, other in session.contents.items():
        other_is_ground_truth = bool(other.digest)
        if other_is_ground_truth and (
            other.sha256 == sha256 or file.is_relative_to(normalize_path(other_path))
        ):
            return True
    return TruthUpload.objects.filter(phase__task__challenge=challenge, file=sha256).exists()
