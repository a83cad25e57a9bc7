"""Delete the stored files that nothing refers to any more.

A file is stored before the row that refers to it is written, so a file may look unused when it is not. One
cleaning therefore only marks the file, and a later one deletes it if the mark is two days old. Storing the
same bytes again clears the mark, and waits if the file is being deleted.
"""

import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import TypeVar

from django.core.files.storage import default_storage
from django.db import connection, transaction
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import QuerySet
from django.db.models.functions import Now

from challenge.domain.common import files
from challenge.domain.jobs import job_queue
from challenge.domain.operations import file_digests
from challenge.domain.operations.backup import backups
from challenge.domain.operations.file_references import pages, referenced
from challenge.domain.submissions.images import cache as image_cache
from challenge.infrastructure import database
from challenge.infrastructure.storage import StorageObject, list_objects
from challenge.models import Job, StoredFile, Upload
from challenge.models.images import CaseImage
from evaluation import wording

T = TypeVar("T")
GRACE = timedelta(days=2)  # The preview of an import uses files for one day without referring to them.
_DAY_SECONDS = 24 * 3_600
_FILE = re.compile(r"([0-9a-f]{2})/(?P<sha256>\1[0-9a-f]{62})")
_CHUNK = re.compile(r"uploads/(?P<upload>[0-9a-f]{32})/[0-9]+-[0-9a-f]{16}")
_IMAGE = re.compile(r"images/(?P<image>[0-9a-f]{32})")
_DRAFT = re.compile(rf"(?:{_FILE.pattern}|{_CHUNK.pattern}|{_IMAGE.pattern})\.[0-9a-f]{{32}}\.part")


@dataclass
class CleaningSummary:
    """How many files and bytes a cleanup of the storage removed, and how many unused
    files it left for later.
    """

    removed: int = 0
    removed_bytes: int = 0
    waiting: int = 0  # Files that are unused, but have not been for long enough.

    def count(self, size: int) -> None:
        self.removed += 1
        self.removed_bytes += size

    def __str__(self) -> str:
        return f"{wording.count(self.removed, 'file')} of {wording.size(self.removed_bytes)}"


def schedule() -> None:
    """Queue a job that deletes unused files, if there has been none for a day, and the site is more than a
    day old.
    """
    yesterday = database.in_seconds(-_DAY_SECONDS)
    if Job.objects.filter(type=Job.Type.CLEAN, created_at__gt=yesterday).exists():
        return
    if MigrationRecorder(connection).migration_qs.filter(applied__lt=yesterday).exists():
        job_queue.enqueue_once(Job.Type.CLEAN, priority=Job.Priority.BACKGROUND)


def run_job(job: Job, supervise: Callable[[], None]) -> None:
    """Run the job that deletes unused files, or postpone it while a backup or another such job is running."""
    try:
        summary = clean(supervise=supervise)
    # If the job were skipped instead, a daily backup could prevent every cleaning.
    except database.Locked:
        job_queue.postpone(
            job, reason="The cleanup of unused files waits, because a backup or another cleanup is running."
        )
    else:
        logging.getLogger(__name__).info("Cleaning removed %s.", summary)
        job_queue.finish(job)


def clean(
    *, dry_run: bool = False, grace: timedelta = GRACE, supervise: Callable[[], None] = lambda: None
) -> CleaningSummary:
    """Mark the unused files in the storage, and delete those that have been marked for longer than `grace`.

    Raise Locked during a backup or restore. `supervise` is called between steps, and may raise to end the
    work.
    """
    with database.site_lock(backups.LOCK, wait=False):
        files.require_own_storage()
        summary = CleaningSummary()
        due = database.now() - grace
        unused = StoredFile.objects.exclude(referenced())
        for batch in pages(unused.filter(unwanted_since__lte=due)):
            for file in batch:
                supervise()
                if dry_run or _remove(file, due):
                    summary.count(file.size)
        if dry_run:
            summary.waiting = unused.exclude(unwanted_since__lte=due).count()
        else:
            image_cache.delete_unused()
            _mark(StoredFile.objects.filter(referenced()).exclude(unwanted_since=None), None, supervise)
            _mark(unused.filter(unwanted_since=None), Now(), supervise)
            summary.waiting = unused.count()
        for objects in _batches(list_objects()):
            supervise()
            summary.waiting += _record_stray_files(objects, dry_run=dry_run)
            for leftover in _leftovers(objects, due):
                summary.count(leftover.size)
                if not dry_run:
                    _remove_leftover(leftover.name)
    return summary


def _remove(file: StoredFile, due: datetime) -> bool:
    """Delete a stored file that was marked as unused, and its database row, unless it has come into use.

    Return whether it was deleted.

    An interruption leaves a marked row without its file, which the next upload or cleaning repairs.
    """
    row = StoredFile.objects.filter(pk=file.pk)
    with transaction.atomic():
        database.allow_idling()
        locked = row.filter(unwanted_since__lte=due).select_for_update(skip_locked=True).exists()
        # This is a separate query, so that it sees everything that was committed before the row was locked.
        if not locked or row.filter(referenced()).exists():
            return False
        default_storage.delete(file.storage_name)
        row.delete()
    _let_writers_in()
    return True


def _mark(files: QuerySet[StoredFile], since: Now | None, supervise: Callable[[], None]) -> None:
    """Record since when the given stored files have been unused.

    With None, record that they are in use again.
    """
    for batch in pages(files):
        supervise()
        with transaction.atomic():
            unlocked = files.filter(pk__in=[file.pk for file in batch]).select_for_update(skip_locked=True)
            StoredFile.objects.filter(pk__in=[file.pk for file in unlocked]).update(unwanted_since=since)
        _let_writers_in()


def _record_stray_files(objects: list[StorageObject], *, dry_run: bool) -> int:
    """Add a database row, marked as unused, for each stored file that has none, and return how many there
    are.

    Such a file may be about to get its row from an upload, so it waits like any other unused file.
    """
    sizes = {found["sha256"]: each.size for each in objects if (found := _FILE.fullmatch(each.name))}
    known = StoredFile.objects.filter(pk__in=sizes).values_list("pk", flat=True)
    strays = [
        StoredFile(sha256=key, size=sizes[key], unwanted_since=Now()) for key in sizes.keys() - {*known}
    ]
    # Damaged files get no row, because an upload of the same bytes does not replace a file that has one.
    intact = [file for file in strays if not file_digests.damage_in_storage(file)]
    if not dry_run:
        for file in intact:
            StoredFile.objects.bulk_create([file], ignore_conflicts=True)
            _let_writers_in()
    return len(intact)


def _leftovers(objects: list[StorageObject], due: datetime) -> Iterator[StorageObject]:
    """Yield the old half-written files, and the old chunks and cached images whose rows are gone."""
    return (each for each in objects if each.written_at <= due and _is_leftover(each.name))


def _is_leftover(name: str) -> bool:
    if chunk := _CHUNK.fullmatch(name):
        return not Upload.objects.filter(pk=chunk["upload"]).exists()
    if image := _IMAGE.fullmatch(name):
        return not CaseImage.objects.filter(pk=image["image"]).exists()
    return _DRAFT.fullmatch(name) is not None


def _remove_leftover(name: str) -> None:
    default_storage.delete(name)
    folder = name.rpartition("/")[0]
    with suppress(OSError):  # An empty folder does no harm.
        if _CHUNK.fullmatch(name) and not default_storage.listdir(folder)[1]:
            default_storage.delete(folder)


def _let_writers_in() -> None:
    """Pause briefly on SQLite, so that other processes get a chance to take its single write lock."""
    if connection.vendor == "sqlite":
        time.sleep(0.01)


def _batches(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, 500)):
        yield batch
