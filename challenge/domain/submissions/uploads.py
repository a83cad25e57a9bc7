"""Receive resumable uploads, from their creation to their last byte.

The module `finalize` takes over from there.
"""

import re
import uuid
from collections.abc import Mapping
from contextlib import closing, nullcontext
from datetime import datetime, timedelta

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from challenge.domain.access import permissions
from challenge.domain.common import files, locks, names, outages
from challenge.domain.errors import Conflict, Forbidden, NotFound, OverQuota, Refused, TooLarge
from challenge.domain.submissions import arrivals, finalize, submitting, team_actions, upload_chunks
from challenge.domain.submissions.algorithms import weights
from challenge.infrastructure import connection_pool
from challenge.models import Phase, Piece, Team, Upload, User

MAX_UNFINISHED = 5
MAX_CHUNKS = 50_000
LIFETIME = timedelta(hours=24)  # An unfinished upload expires this long after its last chunk.
_PROGRESS_FIELDS = ("offset", "expires_at", "completed_at", "settling_until")


def begin_submission(
    *, phase: Phase, by: User, length: int, fields: Mapping[str, str], metadata: str, key: str | None
) -> Upload:
    """Begin the resumable upload of a submission.

    Refuse now whatever would certainly be refused at the end.
    """
    upload = _new(Upload.Purpose.RUN, by, length, fields, metadata, files.submission_limit(phase))
    upload.weights_sha256 = fields.get("weights", "").lower()
    upload.details, upload.key_sha256 = team_actions.valid_details(fields), submitting.key_digest(key)
    with transaction.atomic():
        upload.phase = phase = locks.lock_phase(phase)
        upload.team = submitting.require_may_begin(phase, upload)
        if upload.team is None:
            _make_room(unfinished(phase, None).filter(user=by))
        elif unfinished(phase, upload.team).count() >= MAX_UNFINISHED:
            message = f"Your team has {MAX_UNFINISHED} unfinished uploads. Discard one on the task's page."
            raise OverQuota("too-many-unfinished", message)
        upload.save()
    return finalize.finish(upload)


@transaction.atomic
def begin_for_form(*, by: User, length: int, fields: Mapping[str, str], metadata: str) -> Upload:
    """Begin a resumable upload for a form: an organizer's ground truth or other file, or a team's weights."""
    if not (by.organized.exists() or permissions.may_create_challenges(by) or weights.may_upload_any(by)):
        raise Forbidden(
            "not-organizer",
            "Only organizers can upload files that are not a team's submission, such as ground truth.",
        )
    upload = _new(Upload.Purpose.FORM, by, length, fields, metadata, files.largest_limit())
    User.objects.select_for_update(no_key=True).get(pk=by.pk)
    _make_room(_unexpired().filter(user=by, purpose=Upload.Purpose.FORM))
    upload.save()
    return upload


def unfinished(phase: Phase, team: Team | None) -> QuerySet[Upload]:
    return _unexpired().filter(phase=phase, team=team, completed_at=None)


def find(user: User, id_: str) -> Upload:
    """Find one of a user's own unexpired uploads by its id, or raise NotFound."""
    try:
        with_phase = user.uploads.select_related("phase__task__challenge", "phase__protocol")
        upload = with_phase.exclude(finalize.expired()).get(pk=uuid.UUID(id_))
    except (ValueError, Upload.DoesNotExist):
        raise _gone() from None
    if upload.purpose == Upload.Purpose.RUN and upload.phase is None:
        raise _gone()
    return upload


def resume(upload: Upload) -> Upload:
    """Return an upload that its sender wants to resume, first accepting it if it is complete.

    An upload that is past the deadline is refused here, because a client that is busy sending bytes may never
    read the refusal of its next chunk.
    """
    if upload.completed_at is None:
        submitting.require_in_time(upload, at=timezone.now())
    return finalize.finish(upload)


def append(upload: Upload, *, offset: int, declared: int | None, read: upload_chunks.Read) -> Upload:
    """Add a stream of bytes to an upload at `offset`.

    Bytes that arrive before a connection breaks are kept.
    """
    if offset != upload.offset:
        raise _wrong_offset(upload)
    if declared is not None and offset + declared > upload.length:
        raise _excess(upload)
    if upload.completed_at is None:
        submitting.require_in_time(upload, at=timezone.now())
        outages.require_free_space(min(upload_chunks.CHUNK_BYTES, upload.length - offset))
        # The newest request takes over, because the previous one may be stuck on a dead connection.
        upload.writer = uuid.uuid4()
        if not _unexpired().filter(pk=upload.pk, offset=offset).update(writer=upload.writer):
            raise _wrong_offset(upload)
        with closing(upload_chunks.split_stream(read, max_bytes=upload.length - offset)) as spooled:
            for content in spooled:
                _add_chunk(upload, content)
    return finalize.finish(upload)


def content(user: User, id_: str) -> File[bytes]:
    """Return the file of a complete resumable upload that a form refers to."""
    upload = find(user, id_)
    if upload.purpose != Upload.Purpose.FORM or upload.completed_at is None:
        raise _incomplete(upload)
    return upload_chunks.joined(upload)


def finish_with_details(user: User, id_: str, details: Mapping[str, str]) -> submitting.Receipt:
    """Return the submission that a resumable upload became, and add the details from the upload form to it.

    The form is sent after the file, because a description may be too long for an HTTP header.
    """
    upload = finalize.finish(find(user, id_))
    if upload.submission is None:
        raise _incomplete(upload)
    try:
        given = team_actions.valid_details(details)
        if upload.repeat:
            given = team_actions.missing_details(upload.submission, given)
        if given and not upload.submission.verified:
            team_actions.describe(upload.submission, given, by=user, keep_others=True)
    except Refused as refusal:
        raise Refused(
            refusal.code,
            f"Your submission was accepted, but its description was not saved. {refusal.message}",
        ) from None
    return submitting.Receipt(upload.submission, upload.repeat)


def terminate(upload: Upload) -> Upload:
    """Discard an upload at its sender's request, and return it.

    A submission that it has already become is kept.
    """
    with transaction.atomic():
        discardable = Upload.objects.filter(pk=upload.pk, settling_until=None)
        if (ended := discardable.select_for_update().first()) is None:
            raise Conflict(
                "too-late",
                f"{upload.filename} has already arrived in full, so its upload cannot be discarded. "
                "Cancel the submission instead.",
            )
        _expire(discardable)
    upload_chunks.discard(ended)
    return ended


def _new(purpose: str, by: User, length: int, fields: Mapping[str, str], metadata: str, limit: int) -> Upload:
    now = timezone.now()
    files.require_allowed_size(length, limit)
    outages.require_free_space(upload_chunks.disk_needed(length))
    name = names.clean_line(re.split(r"[/\\]", fields.get("filename", ""))[-1])
    if len(name) > 255:
        raise Refused("filename", "The file's name is longer than 255 characters. Shorten it.")
    sha256 = fields.get("sha256", "").lower()
    if not re.fullmatch(r"([0-9a-f]{64})?", sha256):
        raise Refused("checksum", "The sha256 in the upload's metadata must be 64 hexadecimal digits.")
    upload = Upload(
        purpose=purpose,
        user=by,
        filename=name if name.strip(".") else "upload",
        metadata=metadata,
        sha256=sha256,
        length=length,
        created_at=now,
        expires_at=now + LIFETIME,
    )
    if length == 0:
        _mark_complete(upload, now)
    return upload


def _add_chunk(upload: Upload, content: File[bytes]) -> None:
    end = upload.offset + content.size
    if end > upload.length:
        raise _excess(upload)
    is_last = end == upload.length
    if not is_last and upload.pieces.count() >= MAX_CHUNKS:
        raise TooLarge(
            "too-many-pieces",
            f"This upload has reached the limit of {MAX_CHUNKS:,} chunks. Send the rest in one request.",
        )
    now = timezone.now()
    arriving = arrivals.arriving(upload.phase, at=now) if is_last and upload.phase else nullcontext()
    with arriving, connection_pool.behind_pages(connection_pool.STORING):
        file = upload_chunks.store_as_file(upload, content)
        name = file.storage_name if file else upload_chunks.store(upload, content)
        chunk = Piece(upload=upload, start=upload.offset, size=content.size, storage_name=name)
        upload.offset, upload.expires_at = end, now + LIFETIME
        if is_last:
            _mark_complete(upload, now)
        progress = {field: getattr(upload, field) for field in _PROGRESS_FIELDS}
        if file:
            progress["settling_until"] = finalize.new_lease()
        with transaction.atomic():
            is_still_writer = _unexpired().filter(pk=upload.pk, writer=upload.writer).update(**progress)
            if is_still_writer:
                chunk.save()
    if not is_still_writer:
        if not file:  # Another submission may have the same file, so only a cleaning may delete that.
            default_storage.delete(name)
        raise _wrong_offset(find(upload.user, str(upload.pk)))
    if file:
        finalize.finish_stored(upload, file)


def _mark_complete(upload: Upload, at: datetime) -> None:
    upload.completed_at = at
    if upload.purpose == Upload.Purpose.RUN:
        upload.settling_until = finalize.LONG_AGO


def _unexpired() -> QuerySet[Upload]:
    return Upload.objects.exclude(finalize.expired())


def _make_room(own: QuerySet[Upload]) -> None:
    """Make room for a new upload by an organizer, by expiring those of theirs that have been idle the
    longest.

    Unlike a team, an organizer has no page on which to discard unfinished uploads.
    """
    idle = own.order_by("-expires_at").values_list("pk", flat=True)[MAX_UNFINISHED - 1 :]
    _expire(Upload.objects.filter(pk__in=list(idle)))


def _expire(uploads: QuerySet[Upload]) -> None:
    """Make these uploads expire at once. A worker deletes their chunks later."""
    uploads.update(expires_at=finalize.LONG_AGO)


def _incomplete(upload: Upload) -> Refused:
    return Conflict("incomplete", f"{upload.filename} has not arrived in full. Upload it again.")


def _gone() -> Refused:
    return NotFound("not-found", "You have no such upload. It may have expired; begin it again.")


def _wrong_offset(upload: Upload) -> Refused:
    message = (
        f"The upload is at byte {upload.offset:,}, or another request has taken it over. Ask for its "
        "offset, and resume from there."
    )
    return Conflict("wrong-offset", message)


def _excess(upload: Upload) -> Refused:
    return TooLarge("excess", f"The request goes past the upload's length of {upload.length:,} bytes.")
