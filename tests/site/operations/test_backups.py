"""Backing up, restoring and verifying, in one process.

`tests/system/operations/test_backups.py` has whole sites.
"""

import hashlib
import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from django.apps import apps
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Group, Permission
from django.core.files.base import ContentFile
from django.core.management import call_command
from django.db import connection
from django.db.models import F, JSONField, Value
from django.utils import timezone

from challenge.domain.challenges import pictures, reveals, setup
from challenge.domain.common import rubrics
from challenge.domain.errors import Refused
from challenge.domain.jobs import job_queue
from challenge.domain.operations import file_digests
from challenge.domain.operations.backup import backups, manifests, migration_state, restoring, tables
from challenge.domain.operations.integrity import verifying
from challenge.infrastructure import storage_marker
from challenge.infrastructure.storage import DurableStorage, StorageUnavailable
from challenge.models import (
    AuditEvent,
    BoardEntry,
    CachedValue,
    Evaluation,
    Job,
    Phase,
    Protocol,
    Snapshot,
    SplitResult,
    StoredFile,
    Submission,
    Upload,
    User,
)
from evaluation.pipeline import kinds
from tests.site.support.backups import own_storage, stored_names, stored_path  # noqa: F401
from tests.site.support.pictures import png
from tests.site.support.signing_in import give_password, passes, protect
from tests.site.support.tus import Sending
from tests.site.support.world import at_once, close, quiz
from tests.support.files import zipped

pytestmark = pytest.mark.commits
LEFT_OUT = {"Arrival", "CaseImage", "Pairing", "Piece", "Session", "Stall", "Tally", "Upload", "Worker"}


def digest(data):
    return hashlib.sha256(data).hexdigest()


def every_row():
    """By Django's own reading, which the backup's encoding has no part in."""
    return {
        model.__name__: [
            [bytes(value) if isinstance(value, memoryview) else value for value in row]
            for row in model._base_manager.order_by("pk").values_list()
        ]
        for model in apps.get_models(include_auto_created=True)
        if model.__name__ not in LEFT_OUT
    }


def become_empty(settings):
    call_command("flush", interactive=False, verbosity=0)
    shutil.rmtree(settings.DATA / "files")


def flip(path, at=None):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 if at is None else at] ^= 1
    path.write_bytes(data)


def refusal(action, *arguments, **options):
    with pytest.raises(Refused) as caught:
        action(*arguments, **options)
    return caught.value.message


@pytest.mark.slow
def test_a_restored_site_has_every_row_of_one_moment_and_goes_on(world, settings, tmp_path, monkeypatch):
    phase, folder = world.phase(daily_quota=None), tmp_path / "backup"
    ann = world.participant(phase)
    _, recovery_codes = protect(ann)
    ann.submit(phase, 13)
    world.work()
    deleted = world.phase(None, slug="deleted").pk
    setup.delete(Phase.objects.get(pk=deleted), by=None)
    banner = pictures.add(phase.challenge, pictures.store(ContentFile(png(), "banner.png")), by=None)
    pictures.set_banner(phase.challenge, banner, by=None)  # Its row and the challenge's refer to each other.
    Group.objects.create(name="g").permissions.add(Permission.objects.last())
    LogEntry.objects.log_actions(ann.user.pk, User.objects.all(), 1, "Ünï\ncode \u2028 😀")
    CachedValue.objects.create(key_sha256="k", value=bytes(range(256)))
    Phase.objects.update(first_settings=Value(None, JSONField()))
    User.objects.update(date_joined=datetime(2001, 2, 3, 4, 5, 6, 789, UTC))
    BoardEntry.objects.update(badness=float("inf"))
    running = ann.submit(phase, 11)
    job = job_queue.claim(["cpu"], worker="of the old site")
    Job.objects.exclude(pk=job.pk).update(progress=0.1 + 0.2)
    expected = every_row()
    Sending(ann, phase, 9).patch(0, b"12")
    job_queue.enqueue(Job.Type.UPLOAD, upload=Upload.objects.get())
    StoredFile.objects.create(sha256="0" * 64, size=1)

    def write(rows, target, original=tables.write):
        if rows.model.__name__ == "Evaluation":  # It would wait for a lock, or tear the backup.
            at_once(lambda number: ann.submit(phase, number), [10])
        return original(rows, target)

    monkeypatch.setattr(tables, "write", write)
    assert backups.take(folder).problems == []
    assert {path.stat().st_mode & 0o777 for path in (folder, *folder.rglob("*"))} == {0o600, 0o700}
    assert "This site has users" in refusal(restoring.restore, folder)

    old_key = settings.SECRET_KEY
    become_empty(settings)
    (settings.DATA / "secret-key").write_text("another")
    settings.SECRET_KEY = "another"
    with monkeypatch.context() as patch:
        patch.setenv("MEDALIST_SECRET_KEY", "another")
        words = refusal(restoring.restore, folder)
        assert f"to the old site's key, which is in {next(folder.glob('*/secret-key'))}" in words
        assert old_key not in words
    with monkeypatch.context() as patch:
        patch.setattr(restoring, "_hand_jobs_back", lambda apps: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            restoring.restore(folder)
    assert not AuditEvent.objects.exists()
    assert restoring.restore(folder).problems == []

    found = every_row()
    for name, id_ in (("Job", job.pk), ("Evaluation", job.evaluation_id)):
        for rows in (found, expected):
            rows[name] = [row for row in rows[name] if row[0] != id_]
    assert found == expected
    assert Phase.objects.filter(first_settings=Value(None, JSONField())).exists()
    assert stored_names() == {"site-mark", *(file.storage_name for file in StoredFile.objects.all())}
    assert (settings.DATA / "secret-key").read_text() == old_key
    assert ann.api.get(banner.get_absolute_url()).content == png()
    assert passes(give_password("ann"), recovery_codes[0])
    assert (ann.run(running)["status"], Job.objects.get(pk=job.pk).attempts) == ("queued", 0)
    assert world.phase(None, slug="new").pk > deleted  # Or it would inherit the other's audit log.
    world.work()
    assert world.board(phase) == [(1, "ann", 1)]


@pytest.mark.slow
def test_damage_costs_only_the_damaged_file_and_a_cut_off_backup_spares_the_last(
    world, settings, tmp_path, monkeypatch
):
    phase, folder = world.phase(), tmp_path / "backup"
    ann = world.participant(phase)
    protect(ann)
    ann.submit(phase, 11)
    (tmp_path / "thesis.txt").touch()
    assert "holds other files" in refusal(backups.take, tmp_path)
    backups.take(folder)
    first = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    lost = ann.submit(phase, 12)
    ann.submit(phase, 13)
    with monkeypatch.context() as patch:
        patch.setattr(file_digests, "read_stored", lambda file, write: write(away()))
        with pytest.raises(StorageUnavailable):
            backups.take(folder)
    assert {path: path.read_bytes() for path in first} == first

    flip(stored_path(digest(b"12")))
    flip(folder / "files" / digest(b"11")[:2] / digest(b"11"))
    (stale := folder / "files" / digest(b"11")[:2] / ("0" * 64)).touch()
    drafts = [parent / f".{'0' * 32}.part" for parent in (folder, stale.parent)]  # As a kill leaves them.
    for draft in drafts:
        draft.touch()
    settings.SECRET_KEY = "from the environment"
    taken = backups.take(folder)
    assert (taken.copied, taken.copied_bytes, taken.has_key) == (2, 4, False)
    assert (
        "has other bytes than were stored, and is left out of the backup. It is the file of submission "
        f"{lost}" in taken.problems[0]
    )
    assert "cannot decrypt the second factor of ann" in taken.problems[1]
    assert (stale.exists(), len([*folder.glob("tables-*")]), [*folder.glob("*/secret-key")]) == (False, 1, [])
    assert not any(draft.exists() for draft in drafts)

    become_empty(settings)
    assert "backup of another site" in refusal(backups.take, folder)
    manifest = manifests.read(folder)
    run_file = folder / "files" / digest(b"13")[:2] / digest(b"13")
    for path in (folder / "manifest.json", manifest.table_path(folder, "challenge_user"), run_file):
        flip(path)
        words = refusal(restoring.restore, folder)
        assert ("damaged" in words, str(path) in words) == (True, True)
        flip(path)
    for change in ({"format": 2}, {"migrations": [*manifest.migrations, ("challenge", "9999_later")]}):
        (folder / "manifest.json").write_bytes(manifest.model_copy(update=change).as_bytes())
        assert "from a newer Medalist" in refusal(restoring.restore, folder)
    (folder / "manifest.json").unlink()
    assert "never finished" in refusal(restoring.restore, folder)
    (folder / "manifest.json").write_bytes(manifest.as_bytes())
    job_queue.report_alive("a worker", ["cpu"])
    assert "is running" in refusal(restoring.restore, folder)
    job_queue.report_gone("a worker")
    settings.SECRET_KEY = "a new one"
    assert "Set MEDALIST_SECRET_KEY to the old site's" in refusal(restoring.restore, folder)
    assert stored_names() == {"site-mark"}

    run_file.unlink()
    assert len(restoring.restore(folder, salvage=True).problems) == 3
    assert Submission.objects.count() == 3
    found = {(each.code, each.subject) for each in verifying.verify().faults}
    assert found == {("file", digest(b"12")), ("file", digest(b"13")), ("secret-key", "")}


def test_two_backups_cannot_write_into_one_folder_at_once(world, tmp_path, monkeypatch):
    refusals = []
    monkeypatch.setattr(
        backups,
        "_delete_unused_files",
        lambda folder, manifest: refusals.append(refusal(backups.take, folder)),
    )
    backups.take(tmp_path / "backup")
    assert refusals == [f"Another backup is being written to {tmp_path / 'backup'}. Wait for it."]


def away():
    yield b"1"
    raise StorageUnavailable("No answer.")


def test_an_object_that_a_working_server_refuses_is_damaged_but_an_outage_is_not(monkeypatch):
    storage_marker.require()
    file = StoredFile(sha256="0" * 64, size=1)
    refused, opener = {file.storage_name}, DurableStorage.open
    monkeypatch.setattr(
        DurableStorage, "open", lambda own, name, *_: [*away()] if name in refused else opener(own, name)
    )
    assert file_digests.damage_in_storage(file) == "cannot be read (No answer.)"
    refused.add("site-mark")
    with pytest.raises(StorageUnavailable):
        file_digests.damage_in_storage(file)


@pytest.mark.long
def test_a_backup_of_an_older_schema_is_loaded_as_it_was_and_then_migrated(settings, tmp_path):
    """allauth gave its apps the column `settings` in its fourth migration."""
    current = migration_state.applied()
    try:
        call_command("migrate", "socialaccount", "0003", verbosity=0)
        user = User.objects.create(username="ann")
        with connection.cursor() as cursor:
            cursor.execute(
                "INSERT INTO socialaccount_socialapp (provider, name, client_id, secret, key) "
                "VALUES ('openid_connect', 'Old', 'id', '', '')"
            )
        backups.take(tmp_path / "backup")
    finally:
        call_command("migrate", verbosity=0)
    assert "settings" not in manifests.read(tmp_path / "backup").tables["socialaccount_socialapp"].columns
    become_empty(settings)
    restoring.restore(tmp_path / "backup")
    assert migration_state.applied() == current
    assert User.objects.get() == user
    assert [*apps.get_model("socialaccount.SocialApp").objects.values_list("name", "settings")] == [
        ("Old", {})
    ]


def rewritten(result, old, new):
    """As by someone who mends the digest too."""
    assert old in result.document
    document = result.document.replace(old, new)
    return {"document": document, "sha256": digest(document.encode())}


@pytest.mark.slow
def test_verify_notices_each_change_and_scores_again_without_storing(world, monkeypatch):
    truth = quiz(a="x", b="y")
    phase = world.phase(truth, kind="quiz", opens_at=timezone.now() - timedelta(days=1))
    ann, olga = world.participant(phase), world.organizer(phase)
    sent = zipped(quiz(a="x", b="no"))
    run = ann.submit(phase, sent, "run.zip")
    ann.submit(phase, quiz(a="x"))
    world.work()
    close(phase)
    reveals.force(phase, reason="It is time.", by=olga.user)
    world.work()
    queued = olga.submit(phase, quiz(a="", b=""))
    CachedValue.objects.all().delete()
    before = every_row()
    report = verifying.verify(rescore=5)
    assert (report.faults, report.not_checked) == ([], [])
    assert [report.checked[name] for name in ("results", "board_rows", "snapshots", "rescored")] == [
        2,
        1,
        1,
        1,
    ]
    assert every_row() == before

    def said(**options):
        return " ".join(each.message for each in verifying.verify(**options).faults)

    results = SplitResult.objects.filter(evaluation__submission=run)
    result, snapshot = results.get(), Snapshot.objects.get()
    statistics = phase.protocol.statistics.filter(cut="")
    standings = json.loads(statistics.get().standings)
    standings["columns"]["rank"] = [2]
    changes = [
        (results, {"document": result.document.replace('"no"', '"nO"')}, "other bytes than were stored"),
        (results, {"metrics": result.metrics | {"length": 2}}, "other scores than the leaderboards take"),
        (
            results,
            rewritten(result, '"points":0.0', '"points":1.0'),
            "an overall points that does not match its cases",
        ),
        (
            results,
            rewritten(result, '"verifier_version":1', '"verifier_version":2'),
            "another verifier_version",
        ),
        (results, {"split": "other"}, f"Submission {run} is marked as evaluated under scoring protocol"),
        (
            BoardEntry.objects,
            {"badness": F("badness") - 1e-9},
            f"does not match its results. See the submissions {run}",
        ),
        (BoardEntry.objects, {"metrics": {"points": 0.5, "length": 9}}, "does not match its results"),
        (statistics, {"standings": json.dumps(standings)}, "other ranks"),
        (
            Protocol.objects,
            {"settings": {"points": 2}},
            "differs from its stored file in settings",
        ),
        (
            Snapshot.objects,
            {"document": snapshot.document.replace('"length": 1.5', '"length": 1')},
            "snapshot",
        ),
        (Snapshot.objects, {"document": snapshot.document.replace('"rank": 1', '"rank": 3')}, "has changed"),
        (Submission.objects.filter(pk=run), {"charge": "reserved"}, "quota is still only reserved"),
        (Submission.objects.filter(pk=queued), {"charge": "charged"}, "never scored"),
        (Job.objects.filter(evaluation__submission=queued), {"finished_at": timezone.now()}, "no job will"),
        (
            Evaluation.objects.filter(submission=run),
            {"status": "invalid"},
            "is valid, but the submission is invalid",
        ),
    ]
    for rows, values, words in changes:
        former = rows.values(*values).get()
        rows.update(**values)
        assert words in said()
        rows.update(**former)

    flip(stored_path(digest(sent)))
    assert said().endswith(f"has other bytes than were stored. It is the file of submission {run}.")
    flip(stored_path(digest(sent)))
    flip(stored_path(phase.protocol.rubric_id))
    rubrics._read.cache_clear()
    assert said().endswith(f"It is the rubric of protocol {phase.protocol_id}.")
    flip(stored_path(phase.protocol.rubric_id))

    monkeypatch.setattr("toy_kind.quiz.len", lambda text: 1, raising=False)
    assert "its scores differ from the stored ones: all.metrics.length is 1.0 instead of 1.5" in said(
        rescore=1
    )
    monkeypatch.setattr(type(kinds.load("quiz")), "version", 2)
    report = verifying.verify(rescore=1)
    assert (report.faults, report.checked["rescored"]) == ([], 0)
    assert "version 2 is installed" in report.not_checked[0].message
