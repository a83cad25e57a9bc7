"""Add and remove attachments: the data files and links that organizers give to a phase's participants."""

from django.core.exceptions import ValidationError
from django.core.files import File
from django.db import transaction

from challenge.domain.common import audit, files, locks
from challenge.domain.errors import Refused
from challenge.models import Attachment, Phase, User


def add(
    phase: Phase, *, title: str, by: User | None, url: str = "", content: File[bytes] | None = None
) -> Attachment:
    """Attach a link or a file to a phase.

    Storing a file is slow, so inside a transaction pass one that is already stored.
    """
    attachment = Attachment(phase=phase, title=title, url=url)
    if content is not None:
        files.require_allowed_size(content.size)
        attachment.file, attachment.filename = files.store(content), content.name or "data"
    with transaction.atomic():
        locks.lock_phase(phase)
        try:
            attachment.full_clean()
        except ValidationError as error:
            raise Refused("invalid", " ".join(error.messages)) from None
        attachment.save()
        audit.record(by, "attachment.added", attachment, after=_values(attachment))
    return attachment


@transaction.atomic
def remove(attachment: Attachment, *, by: User | None) -> None:
    audit.record(by, "attachment.removed", attachment, before=_values(attachment))
    attachment.delete()


def _values(attachment: Attachment) -> dict[str, object]:
    return {name: value for name in ("title", "url", "file") if (value := getattr(attachment, name))}
