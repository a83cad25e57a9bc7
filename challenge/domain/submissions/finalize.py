"""What becomes of an upload: a submission or a refusal after its last byte, and nothing once it expires.

The request that brought the last byte does the work. If it dies, the next request or a worker does.
"""

import time
from datetime import UTC, datetime
from pathlib import Path

from django.conf import settings
from django.db import Error, transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from challenge.domain.common import outages, phases
from challenge.domain.errors import NotFound, NotReady, Refused
from challenge.domain.jobs import job_queue
from challenge.domain.submissions import submitting, upload_chunks
from challenge.infrastructure import connection_pool, database
from challenge.models import Arrival, Job, Upload

DUE = datetime(2000, 1, 1, tzinfo=UTC)  # Past on every host's clock.
_STORED_A_SECOND = 50e6  # Bytes, as a guess. If storing is slower, a worker may repeat it.


def expired() -> Q:
    """A run that has arrived in full never expires before its outcome."""
    return Q(expires_at__lte=Now(), settling_until=None)


def finish(upload: Upload) -> Upload:
    """The upload once it has any outcome that is due. A refusal is raised, now and whenever asked again."""
    while upload.settling_until is not None:
        if not _try_settling_for_sender(upload):
            with connection_pool.released():
                time.sleep(0.2)
        upload.refresh_from_db()
    if upload.refusal:
        raise Refused(**upload.refusal)
    return upload


def sweep() -> None:
    """Give workers the uploads that have expired, or that a crash left unsettled."""
    now = database.now()
    due = Upload.objects.filter(expired() | Q(settling_until__lte=now)).exclude(jobs__in=job_queue.recent())
    for upload in due[:100]:
        priority = Job.Priority.LIVE if upload.settling_until else Job.Priority.BACKGROUND
        job_queue.enqueue_once(Job.Type.UPLOAD, upload=upload, priority=priority)
    if (stale := Arrival.objects.filter(received_at__lt=now - submitting.LONGEST_ARRIVAL)).exists():
        stale.delete()


def tend(job: Job, folder: Path) -> None:
    upload = job.upload
    assert upload is not None
    if (over := Upload.objects.filter(expired(), pk=upload.pk)).exists():
        upload_chunks.discard(upload)
        over.delete()  # And its job.
    else:
        _try_settling(upload, folder)
        job_queue.finish(job)


def _try_settling_for_sender(upload: Upload) -> bool:
    """A full disk is no refusal now: the run has arrived, and will count."""
    try:
        return _try_settling(upload, settings.FILE_UPLOAD_TEMP_DIR)
    except (OSError, Error) as error:
        if (outage := outages.explain(error)) and outage.code == "disk-full":
            message = f"{upload.filename} has arrived, and will be accepted when the site's disk has room."
            raise NotReady("no-room-yet", message) from error
        raise


def _try_settling(upload: Upload, folder: Path) -> bool:
    """False if another process is at it. Two at once would only waste work."""
    if not _hold(_unsettled(upload).filter(settling_until__lte=Now())):
        return False
    try:
        _submit(upload, folder)
    except Refused as refusal:
        said = {"code": refusal.code, "message": refusal.message, "status": refusal.status}
        _unsettled(upload).update(settling_until=None, refusal=said)
    except Exception:
        if _unsettled(upload).update(settling_until=DUE):  # Else another finished, and took the pieces away.
            raise
    upload_chunks.discard(upload)
    return True


def _submit(upload: Upload, folder: Path) -> None:
    phase = upload.phase
    if phase is None:
        raise NotFound("not-found", "The phase has been deleted.")
    with upload_chunks.assembled(upload, folder, on_piece=lambda: _hold(_unsettled(upload))) as (
        content,
        sha256,
    ):
        if upload.sha256 not in ("", sha256):
            message = (
                f"{upload.filename} arrived with another SHA-256. Was it changed meanwhile? Send it again."
            )
            raise Refused("checksum", message)
        sent = submitting.Sent.by_upload(upload, sha256)
        _hold(_unsettled(upload), longer=upload.length / _STORED_A_SECOND)
        submitting.store(phase, sent, content)
    with transaction.atomic():
        phases.lock(phase)
        if _unsettled(upload).select_for_update().exists():
            receipt = submitting.accept(phase, sent)
            _unsettled(upload).update(
                settling_until=None, submission=receipt.submission, repeat=receipt.repeat
            )


def _unsettled(upload: Upload) -> QuerySet[Upload]:
    return Upload.objects.filter(pk=upload.pk, settling_until__isnull=False)


def _hold(chosen: QuerySet[Upload], *, longer: float = 0) -> int:
    return chosen.update(settling_until=database.in_seconds(settings.LEASE_SECONDS + longer))
