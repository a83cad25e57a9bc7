"""Removing from the storage what nothing refers to.

A file is stored before the row that refers to it is written, so being unreferenced proves nothing. One
cleaning marks such a file, and a later one removes it if the mark is two days old. Storing the same bytes
clears the mark, and waits if the file is being removed.
"""

import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, TypeVar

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
from challenge.infrastructure import database
from challenge.infrastructure.storage import Object
from challenge.models import Job, StoredFile, Upload
from evaluation import wording

T = TypeVar("T")
GRACE = timedelta(days=2)  # An import's preview, which names files without referring to them, lasts one.
_DAY_SECONDS = 24 * 3_600
_FILE = re.compile(r"([0-9a-f]{2})/(?P<sha256>\1[0-9a-f]{62})")
_PIECE = re.compile(r"uploads/(?P<upload>[0-9a-f]{32})/[0-9]+-[0-9a-f]{16}")
_DRAFT = re.compile(rf"(?:{_FILE.pattern}|{_PIECE.pattern})\.[0-9a-f]{{32}}\.part")


@dataclass
class Cleaned:
    removed: int = 0
    removed_bytes: int = 0
    waiting: int = 0  # Unreferenced, but not yet for long enough.

    def count(self, size: int) -> None:
        self.removed += 1
        self.removed_bytes += size

    def __str__(self) -> str:
        return f"{wording.count(self.removed, 'file')} of {wording.size(self.removed_bytes)}"


def schedule() -> None:
    """Once a day, from a site's second day on."""
    yesterday = database.in_seconds(-_DAY_SECONDS)
    if Job.objects.filter(type=Job.Type.CLEAN, created_at__gt=yesterday).exists():
        return
    if MigrationRecorder(connection).migration_qs.filter(applied__lt=yesterday).exists():
        job_queue.enqueue_once(Job.Type.CLEAN, priority=Job.Priority.BACKGROUND)


def run_job(job: Job, supervise: Callable[[], None]) -> None:
    try:
        cleaned = clean(supervise=supervise)
    except database.Locked:  # Were it skipped, a daily backup could keep it off for good.
        job_queue.postpone(job, reason="A backup or another cleaning is running.")
    else:
        logging.getLogger(__name__).info("Cleaning removed %s.", cleaned)
        job_queue.finish(job)


def clean(
    *, dry_run: bool = False, grace: timedelta = GRACE, supervise: Callable[[], None] = lambda: None
) -> Cleaned:
    """Raises Locked during a backup. `supervise` is called between steps, and may raise to end the work."""
    with database.site_lock(backups.LOCK, wait=False):
        files.require_own_storage()
        cleaned, due = Cleaned(), database.now() - grace
        unwanted = StoredFile.objects.exclude(referenced())
        for batch in pages(unwanted.filter(unwanted_since__lte=due)):
            for file in batch:
                supervise()
                if dry_run or _remove(file, due):
                    cleaned.count(file.size)
        if dry_run:
            cleaned.waiting = unwanted.exclude(unwanted_since__lte=due).count()
        else:
            _mark(StoredFile.objects.filter(referenced()).exclude(unwanted_since=None), None, supervise)
            _mark(unwanted.filter(unwanted_since=None), Now(), supervise)
            cleaned.waiting = unwanted.count()
        storage: Any = default_storage
        for objects in _batches(storage.objects()):
            supervise()
            cleaned.waiting += _adopt(objects, dry_run=dry_run)
            for leftover in _leftovers(objects, due):
                cleaned.count(leftover.size)
                if not dry_run:
                    _remove_leftover(leftover.name)
    return cleaned


def _remove(file: StoredFile, due: datetime) -> bool:
    """If it is cut off, a marked row is left without its file, which storing and cleaning both mend."""
    own = StoredFile.objects.filter(pk=file.pk)
    with transaction.atomic():
        database.allow_idling()
        locked = own.filter(unwanted_since__lte=due).select_for_update(skip_locked=True).exists()
        # A query of its own, so that it sees all that was committed before the lock was had.
        if not locked or own.filter(referenced()).exists():
            return False
        default_storage.delete(file.storage_name)
        own.delete()
    _let_writers_in()
    return True


def _mark(files: QuerySet[StoredFile], since: Now | None, supervise: Callable[[], None]) -> None:
    for batch in pages(files):
        supervise()
        with transaction.atomic():
            free = files.filter(pk__in=[file.pk for file in batch]).select_for_update(skip_locked=True)
            StoredFile.objects.filter(pk__in=[file.pk for file in free]).update(unwanted_since=since)
        _let_writers_in()


def _adopt(objects: list[Object], *, dry_run: bool) -> int:
    """A file without a row may be about to get one, so it is given a marked row, and waits like others."""
    sizes = {found["sha256"]: each.size for each in objects if (found := _FILE.fullmatch(each.name))}
    known = StoredFile.objects.filter(pk__in=sizes).values_list("pk", flat=True)
    strays = [
        StoredFile(sha256=key, size=sizes[key], unwanted_since=Now()) for key in sizes.keys() - {*known}
    ]
    # A row vouches for its file: an upload of the same bytes would not replace a damaged one.
    whole = [file for file in strays if not file_digests.damage_in_storage(file)]
    for file in () if dry_run else whole:
        StoredFile.objects.bulk_create([file], ignore_conflicts=True)
        _let_writers_in()
    return len(whole)


def _leftovers(objects: list[Object], due: datetime) -> Iterator[Object]:
    """Drafts, and pieces whose upload is gone. An upload's row is written before its first piece."""
    for each in objects:
        piece = _PIECE.fullmatch(each.name)
        if each.written_at <= due and (
            _DRAFT.fullmatch(each.name) or (piece and not Upload.objects.filter(pk=piece["upload"]).exists())
        ):
            yield each


def _remove_leftover(name: str) -> None:
    default_storage.delete(name)
    folder = name.rpartition("/")[0]
    with suppress(OSError):  # An empty folder does no harm.
        if _PIECE.fullmatch(name) and not default_storage.listdir(folder)[1]:
            default_storage.delete(folder)


def _let_writers_in() -> None:
    """SQLite's writers poll for its one lock, and would seldom find it free."""
    if connection.vendor == "sqlite":
        time.sleep(0.01)


def _batches(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, 500)):
        yield batch
