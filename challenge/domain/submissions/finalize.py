"""Turn a completed resumable upload into a submission, and delete expired uploads.

The request that brought the last byte does the work. If its process dies, the next request or a worker does.
"""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path

from django.conf import settings
from django.core.files import File
from django.db import Error, transaction
from django.db.models import Q, QuerySet
from django.db.models.expressions import Combinable
from django.db.models.functions import Now

from challenge.domain import errors
from challenge.domain.common import files, outages
from challenge.domain.errors import DiskFull, NotFound, NotReady, Refused
from challenge.domain.jobs import job_queue
from challenge.domain.submissions import arrivals, submitting, upload_chunks
from challenge.infrastructure import connection_pool, database
from challenge.models import Arrival, Job, StoredFile, Upload

# This time is in the past on every host's clock, so it means "at once".
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
# A guess at the storage's speed. If it is slower, a worker may repeat the work.
_ESTIMATED_BYTES_PER_SECOND = 50e6

_FileAndDigest = tuple[File[bytes], str]


def expired() -> Q:
    """Select the uploads that have expired.

    A complete upload never expires before it is accepted or refused.
    """
    return Q(expires_at__lte=Now(), settling_until=None)


def finish(upload: Upload) -> Upload:
    """Turn an upload into a submission if its last byte has arrived, and return the upload.

    If another process is already doing so, wait for it. If the submission is refused, that refusal is raised,
    now and at every later call.
    """
    while upload.settling_until is not None:
        with _in_senders_request(upload):
            has_finalized = _try_to_finalize(upload, settings.FILE_UPLOAD_TEMP_DIR)
        if not has_finalized:
            with connection_pool.released():
                time.sleep(0.2)
        upload.refresh_from_db(fields=["settling_until", "submission", "repeat", "refusal"])
    if upload.refusal:
        error_class = errors.BY_CATEGORY[upload.refusal["category"]]
        raise error_class(upload.refusal["code"], upload.refusal["message"])
    return upload


def finish_stored(upload: Upload, file: StoredFile) -> None:
    """Accept or refuse a complete upload whose only chunk is already stored as its file.

    Call this right after saving `new_lease` in the upload. Nothing needs to be joined or deleted.
    """
    whole = nullcontext((files.StoredContent(file, upload.filename), file.sha256))
    with _in_senders_request(upload):
        _accept_or_refuse(upload, whole)


def new_lease(*, longer: float = 0) -> Combinable:
    """Return the time until which no other process takes on an upload that is being finalized now."""
    return database.in_seconds(settings.LEASE_SECONDS + longer)


def queue_due_jobs() -> None:
    """Queue a job for each upload that has expired, or that a crash left complete but not yet accepted."""
    now = database.now()
    due = Upload.objects.filter(expired() | Q(settling_until__lte=now)).exclude(
        jobs__in=job_queue.unfinished_or_just_failed()
    )
    for upload in due[:100]:
        priority = Job.Priority.LIVE if upload.settling_until else Job.Priority.BACKGROUND
        job_queue.enqueue_once(Job.Type.UPLOAD, upload=upload, priority=priority)
    abandoned = Arrival.objects.filter(received_at__lt=now - arrivals.MAX_ARRIVAL_TIME)
    if abandoned.exists():  # On SQLite, even a delete of nothing would take the write lock.
        abandoned.delete()


def process_upload_job(job: Job, scratch_dir: Path) -> None:
    """Run an upload job: delete the upload if it has expired, and otherwise turn it into a submission."""
    upload = job.upload
    assert upload is not None
    expired_upload = Upload.objects.filter(expired(), pk=upload.pk)
    if expired_upload.exists():
        upload_chunks.discard(upload)
        expired_upload.delete()  # This deletes the job too.
    else:
        _try_to_finalize(upload, scratch_dir)
        job_queue.finish(job)


@contextmanager
def _in_senders_request(upload: Upload) -> Iterator[None]:
    """Wait for a turn to finalize an upload in a web process.

    If the disk is full, keep the upload and retry later: it arrived before the deadline.
    """
    try:
        with connection_pool.behind_pages(connection_pool.ACCEPTING):
            yield
    except (OSError, Error) as error:
        if isinstance(outages.as_refusal(error), DiskFull):
            message = f"{upload.filename} has arrived, and will be accepted when the site's disk has room."
            raise NotReady("no-room-yet", message) from error
        raise


def _try_to_finalize(upload: Upload, scratch_dir: Path) -> bool:
    """Accept or refuse a complete upload.

    Return False, and do nothing, if another process is already doing so.
    """
    if not _take_lease(_awaiting_outcome(upload).filter(settling_until__lte=Now())):
        return False
    _accept_or_refuse(upload, _assembled(upload, scratch_dir))
    upload_chunks.discard(upload)
    return True


@contextmanager
def _assembled(upload: Upload, scratch_dir: Path) -> Iterator[_FileAndDigest]:
    """Join an upload's chunks, and keep its lease long enough to store the result."""
    renewed_at = time.monotonic()

    def renew_lease(*, longer: float = 0) -> None:
        nonlocal renewed_at
        # Each renewal is a commit, which a small file does not need.
        if time.monotonic() - renewed_at + longer >= settings.LEASE_SECONDS / 10:
            renewed_at = time.monotonic()
            _take_lease(_awaiting_outcome(upload), longer=longer)

    with upload_chunks.assembled(upload, scratch_dir, on_chunk=renew_lease) as assembled:
        renew_lease(longer=upload.length / _ESTIMATED_BYTES_PER_SECOND)
        yield assembled


def _accept_or_refuse(upload: Upload, whole: AbstractContextManager[_FileAndDigest]) -> None:
    """Submit a leased upload's file, and save the submission or the refusal in the upload."""
    try:
        _submit(upload, whole)
    except Refused as refusal:
        stored = {"category": errors.category_of(refusal), "code": refusal.code, "message": refusal.message}
        if _awaiting_outcome(upload).update(settling_until=None, refusal=stored):
            upload.settling_until, upload.refusal = None, stored
    except Exception:
        # If no row is updated, another process has finished the upload and removed its chunks.
        if _awaiting_outcome(upload).update(settling_until=LONG_AGO):
            raise


def _submit(upload: Upload, whole: AbstractContextManager[_FileAndDigest]) -> None:
    phase = upload.phase
    if phase is None:
        raise NotFound("not-found", "The upload cannot be submitted, because its phase has been deleted.")
    with whole as (content, sha256):
        _require_announced_digest(upload, sha256)
        received = submitting.ReceivedFile.by_upload(upload, sha256)
        file = submitting.store(phase, received, content)
    with transaction.atomic():
        receipt = submitting.accept(phase, received, file)
        outcome = {"settling_until": None, "submission": receipt.submission, "repeat": receipt.repeat}
        if not _awaiting_outcome(upload).update(**outcome):  # Another process has finished the upload.
            transaction.set_rollback(True)
            return
    upload.settling_until, upload.submission, upload.repeat = None, receipt.submission, receipt.repeat


def _require_announced_digest(upload: Upload, sha256: str) -> None:
    if upload.sha256 not in ("", sha256):
        message = (
            f"The SHA-256 digest of {upload.filename} differs from the one announced when the upload "
            "began. The file may have changed meanwhile. Upload it again."
        )
        raise Refused("checksum", message)


def _awaiting_outcome(upload: Upload) -> QuerySet[Upload]:
    return Upload.objects.filter(pk=upload.pk, settling_until__isnull=False)


def _take_lease(uploads: QuerySet[Upload], *, longer: float = 0) -> int:
    """Reserve the given uploads for a limited time, so that no other process handles them, and return how
    many there were.
    """
    return uploads.update(settling_until=new_lease(longer=longer))
