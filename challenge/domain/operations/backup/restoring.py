"""Restoring a backup into an empty site.

The rows come last, in one transaction. So after an interruption the site is either still empty, and
restoring can be repeated, or whole.
"""

from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import IntegrityError, connection, transaction
from django.db.models import F

from challenge.config import data_folder
from challenge.domain.common import files
from challenge.domain.errors import Conflict
from challenge.domain.jobs import job_queue
from challenge.domain.operations import file_digests, file_references
from challenge.domain.operations.backup import backups, manifests, migration_state, secret_keys, tables
from challenge.domain.operations.backup.manifests import Manifest
from challenge.infrastructure import database
from challenge.models import Challenge, Pairing, StoredFile, User, Worker
from evaluation import wording


@dataclass
class Restored:
    taken_at: datetime
    rows: int
    files: int
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def restore(folder: Path, *, salvage: bool = False) -> Restored:
    """With `salvage`, damaged files and a lost secret key are faults of the outcome, not refusals."""
    manifest = manifests.read(folder)
    migration_state.require_known(manifest.migrations, of="The backup")
    apps = migration_state.apps_at(manifest.migrations)
    _require_whole_tables(folder, manifest, apps)
    rows = sum(table.rows for table in manifest.tables.values())
    done = Restored(manifest.taken_at, rows, files=0)
    with database.site_lock("migrate"), database.site_lock(backups.LOCK):
        _require_empty()
        _require_no_workers()
        migration_state.require_known(migration_state.applied(), of="The database")
        key = _key(folder, manifest, done, salvage=salvage)
        damaged = _damaged_files(folder, manifest, salvage=salvage)

        migration_state.migrate_to(manifest.migrations)
        files.require_own_storage()
        whole = (file for file in manifest.files(folder) if file.sha256 not in damaged)
        done.files = sum(1 for _ in file_digests.in_threads(partial(_put, folder), whole))
        if key:
            secret_keys.adopt(key)
            done.notes.append(
                f"The site's secret key is in {settings.DATA / data_folder.KEY}. A host with another data "
                "folder needs it as MEDALIST_SECRET_KEY."
            )
        _load(folder, manifest, apps)
        call_command("migrate", verbosity=0)
    for file in StoredFile.objects.iterator() if damaged else ():
        if file.sha256 in damaged and file_digests.damage_in_storage(
            file
        ):  # The storage may be the old site's.
            users = file_references.users_of(file.sha256)
            done.faults.append(f"The backup has no whole copy of {file.storage_name}. It is {users}.")
    return done


def _require_whole_tables(folder: Path, manifest: Manifest, apps: Any) -> None:
    models = tables.by_name(apps)
    for name, table in manifest.tables.items():
        path = manifest.table_path(folder, name)
        if damage := file_digests.damage_at(path, table.sha256):
            raise Conflict("damaged", f"The backup is damaged: {path} {damage}. Use another copy of it.")
        if name not in models or set(table.columns) != tables.fields_of(models[name]).keys():
            message = (
                f"The backup's table {name} is not as its migrations make it. Use the Medalist that made it."
            )
            raise Conflict("other-tables", message)


def _require_empty() -> None:
    """In SQL, since the database may be at any migration."""
    present = connection.introspection.table_names()
    with connection.cursor() as cursor:
        for model in (User, Challenge):
            if model._meta.db_table in present:
                cursor.execute(f"SELECT 1 FROM {model._meta.db_table} LIMIT 1")
                if cursor.fetchone():
                    message = (
                        f"This site has {model._meta.verbose_name_plural}, and a restore replaces nothing. "
                        "Restore into a new data folder or database."
                    )
                    raise Conflict("not-empty", message)


def _require_no_workers() -> None:
    if Worker._meta.db_table in connection.introspection.table_names() and job_queue.live_workers().exists():
        message = (
            "This site is running. Stop its web processes and workers, and wait "
            f"{job_queue.WORKER_TIMEOUT_SECONDS} s."
        )
        raise Conflict("running", message)


def _key(folder: Path, manifest: Manifest, done: Restored, *, salvage: bool) -> str | None:
    try:
        return secret_keys.to_adopt(manifest, folder)
    except Conflict as refusal:
        if not salvage:
            raise Conflict(refusal.code, f"{refusal.message} If the key is lost, give --salvage.") from None
    done.faults.append(
        "The secret key is not the old site's, so no TOTP or recovery code works. `medalist verify` names "
        "those whose second factor must be reset."
    )
    return None


def _damaged_files(folder: Path, manifest: Manifest, *, salvage: bool) -> set[str]:
    def damage(file: StoredFile) -> str | None:
        return file_digests.damage_at(manifests.file_path(folder, file), file.sha256)

    found = {file: words for file, words in file_digests.in_threads(damage, manifest.files(folder)) if words}
    lost = set(manifest.lost)
    new = [f"{manifests.file_path(folder, f)} {words}" for f, words in found.items() if f.sha256 not in lost]
    if new and not salvage:
        message = (
            f"The backup is damaged: {wording.listing(new, most=5)}. Put whole copies there, or give "
            "--salvage to restore the rest."
        )
        raise Conflict("damaged", message)
    return {file.sha256 for file in found}


def _put(folder: Path, file: StoredFile) -> None:
    if file_digests.damage_in_storage(file):  # Else an earlier try has put it there.
        with manifests.file_path(folder, file).open("rb") as stream:
            default_storage.save(file.storage_name, File(stream))


def _load(folder: Path, manifest: Manifest, apps: Any) -> None:
    models = tables.by_name(apps)
    replaced = [connection.ops.quote_name(name) for name in models if name != Pairing._meta.db_table]
    with transaction.atomic(durable=True), connection.cursor() as cursor:
        database.allow_idling()
        if connection.vendor == "postgresql":
            cursor.execute(f"LOCK TABLE {', '.join(replaced)} IN EXCLUSIVE MODE")
        _require_empty()  # Someone may have signed up while the files were copied.
        for name in replaced:  # Migrating makes content types and permissions, with ids of its own.
            cursor.execute(f"DELETE FROM {name}")
        for name, table in manifest.tables.items():
            tables.load(models[name], manifest.rows(folder, name))
            tables.go_on_from(models[name], table.last_id)
            if models[name]._base_manager.count() != table.rows:
                raise Conflict("damaged", f"The backup's table {name} changed while it was read. Try again.")
        _hand_jobs_back(apps)
        try:
            connection.check_constraints()
        except IntegrityError as error:
            message = (
                f"The backup's rows do not fit together: {error} Correct the old site, and back up again."
            )
            raise Conflict("damaged", message) from None
        if connection.vendor == "postgresql":  # Or the first boards are planned as if the tables were empty.
            cursor.execute(f"ANALYZE {', '.join(replaced)}")


def _hand_jobs_back(apps: Any) -> None:
    """Their workers were the old site's. As when a worker is stopped, they lose no attempt."""
    unfinished = apps.get_model("challenge.Job").objects.filter(finished_at=None)
    unfinished.exclude(lease=None).filter(attempts__gt=0).update(attempts=F("attempts") - 1)
    unfinished.update(lease=None, reserved_until=None, worker="", progress=None)
    apps.get_model("challenge.Evaluation").objects.filter(status="running").update(status="queued")
