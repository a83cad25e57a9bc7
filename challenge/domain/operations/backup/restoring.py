"""Restore a backup into an empty site.

The rows are loaded last, in one transaction. So after an interruption the site is either complete, or still
empty and ready for another try.
"""

from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path

from django.apps.registry import Apps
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
from challenge.domain.operations.backup.manifests import BackupManifest
from challenge.infrastructure import database
from challenge.models import Challenge, Pairing, StoredFile, User, Worker
from evaluation import wording


@dataclass
class RestoreSummary:
    """The numbers of rows and files that were restored, with notes and problems to show to the admin."""

    taken_at: datetime
    rows: int
    files: int
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def restore(folder: Path, *, salvage: bool = False) -> RestoreSummary:
    """Restore the backup in a folder into this site, which must be empty and not running.

    Damaged files or a lost secret key stop the restore. With `salvage`, they are reported as problems
    instead.
    """
    manifest = manifests.read(folder)
    migration_state.require_known(manifest.migrations, of="The backup")
    apps = migration_state.apps_at(manifest.migrations)
    _require_intact_tables(folder, manifest, apps)
    rows = sum(table.rows for table in manifest.tables.values())
    summary = RestoreSummary(manifest.taken_at, rows, files=0)
    with database.site_lock("migrate"), database.site_lock(backups.LOCK):
        _require_empty()
        _require_no_workers()
        migration_state.require_known(migration_state.applied(), of="The database")
        key = _key_to_adopt(folder, manifest, summary, salvage=salvage)
        damaged = _damaged_files(folder, manifest, salvage=salvage)

        migration_state.migrate_to(manifest.migrations)
        files.require_own_storage()
        intact = (file for file in manifest.files(folder) if file.sha256 not in damaged)
        summary.files = sum(1 for _ in file_digests.in_threads(partial(_copy_to_storage, folder), intact))
        if key:
            secret_keys.adopt(key)
            summary.notes.append(
                f"The site's secret key is in {settings.DATA / data_folder.KEY}. A host with another data "
                "folder needs it as MEDALIST_SECRET_KEY."
            )
        _load_rows(folder, manifest, apps)
        call_command("migrate", verbosity=0)
    if damaged:
        summary.problems += _describe_lost_files(damaged)
    return summary


def _describe_lost_files(damaged_digests: set[str]) -> list[str]:
    problems = []
    for file in StoredFile.objects.iterator():
        # The storage may be the old site's, and still have an intact copy.
        if file.sha256 in damaged_digests and file_digests.damage_in_storage(file):
            users = file_references.describe_uses(file.sha256)
            problems.append(f"The backup has no intact copy of {file.storage_name}. It is {users}.")
    return problems


def _require_intact_tables(folder: Path, manifest: BackupManifest, apps: Apps) -> None:
    models = tables.by_name(apps)
    for name, table in manifest.tables.items():
        path = manifest.table_path(folder, name)
        if damage := file_digests.damage_at(path, table.sha256):
            raise Conflict("damaged", f"The backup is damaged: {path} {damage}. Use another copy of it.")
        if name not in models or set(table.columns) != tables.fields_of(models[name]).keys():
            message = (
                f"The backup's table {name} does not have the expected columns. Restore with the "
                "version of Medalist that made the backup."
            )
            raise Conflict("other-tables", message)


def _require_empty() -> None:
    """Refuse a site that has users or challenges.

    This uses raw SQL, because the schema may be of any version.
    """
    table_names = connection.introspection.table_names()
    with connection.cursor() as cursor:
        for model in (User, Challenge):
            if model._meta.db_table in table_names:
                cursor.execute(f"SELECT 1 FROM {model._meta.db_table} LIMIT 1")
                if cursor.fetchone():
                    message = (
                        f"This site has {model._meta.verbose_name_plural} already, and a restore never "
                        "overwrites data. Restore into a new data folder or database."
                    )
                    raise Conflict("not-empty", message)


def _require_no_workers() -> None:
    if Worker._meta.db_table in connection.introspection.table_names() and job_queue.live_workers().exists():
        message = (
            "This site is running, so a backup cannot be restored into it. Stop its web processes and "
            f"workers, and wait {job_queue.WORKER_TIMEOUT_SECONDS} s."
        )
        raise Conflict("running", message)


def _key_to_adopt(
    folder: Path, manifest: BackupManifest, summary: RestoreSummary, *, salvage: bool
) -> str | None:
    try:
        return secret_keys.to_adopt(manifest, folder)
    except Conflict as refusal:
        if not salvage:
            raise Conflict(
                refusal.code,
                f"{refusal.message} If the secret key is lost, give --salvage to restore without it.",
            ) from None
    summary.problems.append(
        "The secret key is not the old site's, so no TOTP or recovery code works. `medalist verify` names "
        "the users whose second factor must be reset."
    )
    return None


def _damaged_files(folder: Path, manifest: BackupManifest, *, salvage: bool) -> set[str]:
    """Return the SHA-256 digests of the files in a backup that are missing or corrupt.

    Unless `salvage` is set, raise an error for any that was still intact when the backup was made.
    """

    def damage(file: StoredFile) -> str | None:
        return file_digests.damage_at(manifests.file_path(folder, file), file.sha256)

    lost_before_backup = set(manifest.lost)
    damaged = set()
    new_damage = []
    for file, description in file_digests.in_threads(damage, manifest.files(folder)):
        if description:
            damaged.add(file.sha256)
            if file.sha256 not in lost_before_backup:
                new_damage.append(f"{manifests.file_path(folder, file)} {description}")
    if new_damage and not salvage:
        message = (
            f"The backup is damaged: {wording.listing(new_damage, most=5)}. Put intact copies there, or give "
            "--salvage to restore the rest."
        )
        raise Conflict("damaged", message)
    return damaged


def _copy_to_storage(folder: Path, file: StoredFile) -> None:
    # An earlier try may have copied the file already.
    if file_digests.damage_in_storage(file):
        with manifests.file_path(folder, file).open("rb") as stream:
            default_storage.save(file.storage_name, File(stream))


def _load_rows(folder: Path, manifest: BackupManifest, apps: Apps) -> None:
    """Replace the contents of every table by the backup's rows, in one transaction."""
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
            tables.set_last_id(models[name], table.last_id)
            if models[name]._base_manager.count() != table.rows:
                raise Conflict("damaged", f"The backup's table {name} changed while it was read. Try again.")
        _hand_jobs_back(apps)
        try:
            connection.check_constraints()
        except IntegrityError as error:
            message = (
                f"The backup's rows break a database constraint: {error} Correct the old site, and back "
                "up again."
            )
            raise Conflict("damaged", message) from None
        # Without this, PostgreSQL plans the first queries as if the tables were empty.
        if connection.vendor == "postgresql":
            cursor.execute(f"ANALYZE {', '.join(replaced)}")


def _hand_jobs_back(apps: Apps) -> None:
    """After restoring a backup, requeue the jobs that were running when it was made, without counting a
    failed attempt.
    """
    unfinished = apps.get_model("challenge.Job").objects.filter(finished_at=None)
    unfinished.exclude(lease=None).filter(attempts__gt=0).update(attempts=F("attempts") - 1)
    unfinished.update(lease=None, reserved_until=None, worker="", progress=None)
    apps.get_model("challenge.Evaluation").objects.filter(status="running").update(status="queued")
