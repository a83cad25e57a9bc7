"""Cleaning. With no grace at all, only its locks and second looks keep a file."""

import hashlib
import os
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import F

from challenge.domain.common import files
from challenge.domain.definitions import applying
from challenge.domain.definitions.challenge_files import importing
from challenge.domain.errors import Refused
from challenge.domain.jobs import job_queue
from challenge.domain.operations import cleaning
from challenge.domain.operations.backup import backups
from challenge.domain.submissions import attachments
from challenge.infrastructure.storage import DurableStorage
from challenge.models import Attachment, Job, Pairing, Piece, StoredFile
from tests.site.challenges.test_challenge_files import phase_with
from tests.site.support.backups import own_storage, stored_names, stored_path  # noqa: F401
from tests.site.support.tus import Sending
from tests.site.support.world import at_once, quiz
from tests.support.files import write_folder

AT_ONCE = timedelta(0)


def name_of(data):
    sha256 = hashlib.sha256(data).hexdigest()
    return f"{sha256[:2]}/{sha256}"


def let_pass(**time_):
    span = timedelta(**time_)
    StoredFile.objects.update(unwanted_since=F("unwanted_since") - span)
    for path in (Path(default_storage.path(name)) for name in stored_names()):
        then = path.stat().st_mtime - span.total_seconds()
        os.utime(path, (then, then))


def marked(data):
    file = files.store(ContentFile(data))
    cleaning.clean()
    assert StoredFile.objects.get(pk=file.pk).unwanted_since
    return file


def test_only_what_was_unreferenced_for_two_days_goes(world):
    phase = world.phase(quiz(a="x"), kind="quiz")
    ann = world.participant(phase)
    ann.submit(phase, quiz(a="y"))
    world.work()
    Sending(ann, phase, 9).patch(0, b"12")
    comes_to_be_used = files.store(ContentFile(b"later"))
    for name in ("notes.txt", "ab/not-a-digest", "uploads/x/1.part", name_of(b"other bytes")):
        default_storage.save(name, ContentFile(b"unknown"))
    kept = stored_names() | {"site-mark"}
    assert Piece.objects.get().storage_name in kept

    files.store(ContentFile(b"unused"))
    orphan = f"uploads/{uuid.uuid4().hex}"
    for name in (name_of(b"no row"), f"{name_of(b'x')}.{'0' * 32}.part", f"{orphan}/0-{'0' * 16}"):
        default_storage.save(name, ContentFile(b"no row"))
    everything = stored_names() | {"site-mark"}
    assert cleaning.clean(dry_run=True) == cleaning.CleaningSummary(waiting=3)
    assert not StoredFile.objects.exclude(unwanted_since=None).exists()
    assert cleaning.clean() == cleaning.CleaningSummary(waiting=3)
    Attachment.objects.create(phase=phase, title="Data", file=comes_to_be_used)
    let_pass(hours=47)
    assert cleaning.clean() == cleaning.CleaningSummary(waiting=2)
    let_pass(hours=2)
    assert (cleaning.clean(dry_run=True), stored_names()) == (cleaning.CleaningSummary(4, 24), everything)

    default_storage.save("site-mark", ContentFile(b"another site's"))
    with pytest.raises(Refused, match="another database"):
        cleaning.clean()
    default_storage.save("site-mark", ContentFile(Pairing.objects.get().mark.hex.encode()))
    assert (cleaning.clean(), stored_names()) == (cleaning.CleaningSummary(4, 24), kept)
    assert not default_storage.exists(orphan)
    assert not StoredFile.objects.exclude(unwanted_since=None).exists()


@pytest.mark.slow
@pytest.mark.commits
def test_a_file_that_comes_to_be_wanted_at_any_step_of_its_removal_is_there_afterwards(
    world, monkeypatch, tmp_path
):
    phase = world.phase(None)

    def after_it_was_listed(action):
        steps = iter([action])
        cleaning.clean(grace=AT_ONCE, supervise=lambda: next(steps, lambda: None)())

    def attach(data):
        attachments.add(phase, title=data.decode(), by=None, content=ContentFile(data))

    def while_it_is_deleted(action):
        """The action gets a moment to go ahead, which it must not."""
        with ThreadPoolExecutor(1) as pool, monkeypatch.context() as patch:
            started, delete = [], DurableStorage.delete

            def slowly(own, name):
                started.append(pool.submit(at_once, lambda _: action(), [None]))
                time.sleep(0.2)
                delete(own, name)

            patch.setattr(DurableStorage, "delete", slowly)
            assert cleaning.clean(grace=AT_ONCE).removed == 1
            started[0].result()

    file = marked(b"stored")
    after_it_was_listed(lambda: files.store(ContentFile(b"stored")))
    Attachment.objects.create(phase=phase, title="stored", file=file)

    file = marked(b"referred to")
    after_it_was_listed(lambda: Attachment.objects.create(phase=phase, title="referred to", file=file))

    marked(b"raced")
    while_it_is_deleted(lambda: attach(b"raced"))

    marked(b"half removed")
    with monkeypatch.context() as patch:
        patch.setattr(
            DurableStorage, "delete", lambda *given, delete=DurableStorage.delete: [delete(*given), 1 / 0]
        )
        with pytest.raises(ZeroDivisionError):
            cleaning.clean(grace=AT_ONCE)
    attach(b"half removed")

    with monkeypatch.context() as patch:  # Between the object and its row.
        save = DurableStorage.save
        patch.setattr(DurableStorage, "save", lambda *given: [save(*given), cleaning.clean(grace=AT_ONCE)][0])
        attach(b"rowless")

    cleaning.clean(grace=AT_ONCE)
    attached = {
        each.title.encode(): stored_path(each.file_id).read_bytes() for each in Attachment.objects.all()
    }
    assert attached == {
        data: data for data in (b"stored", b"referred to", b"raced", b"half removed", b"rowless")
    }

    text = phase_with("attachments: [{title: Data, file: data.txt}]")
    write_folder(tmp_path / "c", {"challenge.yaml": text.encode(), "data.txt": b"imported"})

    def bring_in():
        with importing.prepare(tmp_path / "c", by=None) as ready:
            ready.store()
            applying.apply(ready.proposal, ready.plan, by=None)

    marked(b"imported")
    while_it_is_deleted(bring_in)
    assert stored_path(Attachment.objects.get().file_id).read_bytes() == b"imported"


@pytest.mark.commits
def test_a_worker_cleans_daily_from_the_second_day_and_waits_for_a_backup(tmp_path, monkeypatch):
    history = MigrationRecorder(connection).migration_qs
    cleaning.schedule()
    assert not Job.objects.exists()
    history.update(applied=F("applied") - timedelta(hours=25))
    try:
        cleaning.schedule()
        file = marked(b"unused")
        let_pass(days=3)

        def sync(folder):
            if job := job_queue.claim(["cpu"], worker="tests"):
                cleaning.run_job(job, lambda: None)

        monkeypatch.setattr(backups, "sync_folder", sync)
        backups.take(tmp_path / "backup")
        job = Job.objects.get()
        assert (job.finished_at, job.attempts, "backup" in job.waiting_for) == (None, 0, True)
        assert stored_path(file.pk).exists()

        Job.objects.update(reserved_until=None)
        cleaning.run_job(job_queue.claim(["cpu"], worker="tests"), lambda: None)
        assert not stored_path(file.pk).exists()
        cleaning.schedule()
        assert Job.objects.get().finished_at
        Job.objects.update(created_at=F("created_at") - timedelta(hours=25))
        cleaning.schedule()
        assert Job.objects.filter(finished_at=None, priority=Job.Priority.BACKGROUND).count() == 1
    finally:
        history.update(applied=F("applied") + timedelta(hours=25))
