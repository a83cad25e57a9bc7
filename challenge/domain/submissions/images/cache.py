"""Keep the images that workers have prepared for the image browser, in a cache of limited size.

This checks nobody's rights: `browsing.py` does. An image that has left the cache is simply prepared again.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q, QuerySet, Sum
from django.db.models.functions import Now

from challenge.domain.common import outages, rate_limits
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import Conflict, NotFound
from challenge.domain.jobs import job_queue
from challenge.infrastructure.database import in_seconds
from challenge.models import Evaluation, Job, User
from challenge.models.images import CaseImage

MAX_BYTES = 2 * 10**9
MAX_UNUSED_SECONDS = 7 * 24 * 3_600
_MAX_OPEN_JOBS_PER_USER = 2  # Someone who leafs through the cases must not keep other readers waiting.
_ROOM_BYTES = 500 * 10**6  # With less free space than this, the disk is left to uploads.
_PREPARING = "Preparing the images of this case."


@dataclass(frozen=True)
class Waiting:
    """An image that is not ready yet, with the words for the person who waits."""

    message: str


def open_or_request(
    evaluation: Evaluation, case: str, layer: str, *, together_with: Collection[str], by: User
) -> IO[bytes] | Waiting:
    """Open an image of a case if it is in the cache, and otherwise make sure that a job will prepare it.

    A new job also prepares the layers `together_with`, so that it opens the ground truth only once.
    """
    of_case = CaseImage.objects.filter(
        Q(submission=None) | Q(submission=evaluation.submission_id), protocol=evaluation.protocol, case=case
    )
    if image := of_case.filter(layer=layer).first():
        if found := _open_or_wait(image):
            return found
        _delete(CaseImage.objects.filter(pk=image.pk))
    missing = {layer, *together_with} - set(of_case.values_list("layer", flat=True))
    return _request(evaluation, case, missing, by)


def _open_or_wait(image: CaseImage) -> IO[bytes] | Waiting | None:
    """Open a cached image, or say what it waits for. Return None if it must be prepared again."""
    if image.why_absent:
        raise NotFound("no-image", image.why_absent)
    if image.size is not None:
        CaseImage.objects.filter(pk=image.pk).update(used_at=Now())
        try:
            return default_storage.open(image.storage_name, "rb")
        except FileNotFoundError:
            return None
    job = Job.objects.filter(pk=image.job_id)
    if status := job_queue.status_of(job):
        if status.obstacle is None:
            return Waiting(_PREPARING)
        return Waiting(f"The images wait for a worker, and scoring goes first. {status.obstacle}")
    if job_queue.unfinished_or_just_failed().filter(pk=image.job_id).exists():
        raise Conflict(
            "images-failed", "Preparing the images of this case failed. Try again in five minutes."
        )
    # The job may have finished since the row was read.
    is_ready = CaseImage.objects.filter(pk=image.pk).exclude(size=None, why_absent="").exists()
    return Waiting(_PREPARING) if is_ready else None


def _request(evaluation: Evaluation, case: str, layers: Collection[str], user: User) -> Waiting:
    """Queue a job that prepares images of a case. It runs only when no other job waits."""
    open_jobs = CaseImage.objects.filter(requested_by=user, job__finished_at=None).values("job").distinct()
    if open_jobs.count() >= _MAX_OPEN_JOBS_PER_USER:
        return Waiting("The images wait for those of the cases that you opened before.")
    outages.require_free_space(_ROOM_BYTES)
    rate_limits.spend(Rate.IMAGES, user)
    with transaction.atomic():
        job = Job(type=Job.Type.IMAGES, queue="cpu", priority=Job.Priority.LAST)
        job_queue.enqueue_all([job])
        images = [
            CaseImage(
                protocol=evaluation.protocol,
                submission=evaluation.submission if layer == CaseImage.Layer.PREDICTION else None,
                case=case,
                layer=layer,
                job=job,
                requested_by=user,
            )
            for layer in layers
        ]
        # If another request was quicker, its job prepares the image.
        CaseImage.objects.bulk_create(images, ignore_conflicts=True)
    return Waiting(_PREPARING)


def record(job: Job, outcomes: Mapping[CaseImage, Path | str]) -> None:
    """Store the images that a job has prepared, make room for them, and finish the job.

    An image's outcome is its file, or the reason why the case has no such image.
    """
    for image, outcome in outcomes.items():
        if isinstance(outcome, Path):
            with outcome.open("rb") as stream:
                default_storage.save(image.storage_name, File(stream))
            image.size = outcome.stat().st_size
        else:
            image.why_absent = outcome or "This case has no such image."
    with transaction.atomic():
        job_queue.finish(job)
        CaseImage.objects.bulk_update(outcomes, ["size", "why_absent"])
        job.images.update(used_at=Now())
    _make_room(kept=job)


def _make_room(*, kept: Job) -> None:
    """Delete the images that were used longest ago until the cache fits, but none of the job `kept`."""
    total = kept.images.aggregate(total=Sum("size", default=0))["total"]
    surplus = []
    for image in CaseImage.objects.exclude(size=None).exclude(job=kept).order_by("-used_at"):
        total += image.size or 0
        if total > MAX_BYTES:
            surplus.append(image.pk)
    _delete(CaseImage.objects.filter(pk__in=surplus))


def delete_unused() -> None:
    """Delete the images that nobody has looked at for a week."""
    _delete(CaseImage.objects.filter(used_at__lt=in_seconds(-MAX_UNUSED_SECONDS)))


def _delete(images: QuerySet[CaseImage]) -> None:
    # After an interruption, a row without its file is prepared again.
    for image in images:
        default_storage.delete(image.storage_name)
        image.delete()
