"""Back up a running site. An earlier backup in the same folder stays intact until the new one is complete."""

import hashlib
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

import filelock
from django.conf import settings
from django.db.models import Model, QuerySet

from challenge.config.data_folder import ATOMIC_WRITE_DRAFT
from challenge.domain.common import files
from challenge.domain.errors import Conflict
from challenge.domain.operations import file_digests, file_references
from challenge.domain.operations.backup import manifests, migration_state, secret_keys, tables
from challenge.domain.operations.backup.manifests import BackupManifest, TableRecord
from challenge.domain.operations.consistent_reads import consistent_snapshot
from challenge.domain.participants import second_factor
from challenge.infrastructure import database
from challenge.models import Job, Pairing, StoredFile
from evaluation.runtime.atomic_files import atomic_write, sync_folder

LOCK = "keeping"  # Backups share this lock. Cleaning and restoring take it exclusively.
_FOLDER_LOCK = "medalist-backup.lock"  # This file also marks a backup's folder that has no manifest yet.
# These tables hold only passing state, and are left out of a backup.
_TRANSIENT_TABLES = {
    "challenge_arrival",
    "challenge_caseimage",
    "challenge_pairing",
    "challenge_piece",
    "challenge_stall",
    "challenge_tally",
    "challenge_upload",
    "challenge_worker",
    "django_session",
}


@dataclass
class BackupSummary:
    """The numbers of rows and files in a finished backup, and any problems that were found on the site."""

    rows: int = 0
    files: int = 0
    copied: int = 0
    copied_bytes: int = 0
    has_key: bool = False
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _CopyOutcome:
    """Whether a stored file was copied into the backup, and how it is damaged if it is."""

    was_copied: bool
    damage: str | None = None


def take(folder: Path) -> BackupSummary:
    """Back up the database and the stored files into a folder, copying only the files that it lacks."""
    files.require_own_storage()
    site = Pairing.objects.get().mark.hex
    with _lock_backup_folder(folder, site), database.site_lock(LOCK, shared=True):
        manifest = _write_tables(folder, site)
        summary = _copy_files(folder, manifest)
        for each in (*folder.glob("files/??"), folder / "files", folder / manifest.tables_in, folder):
            sync_folder(each)
        with _write_private_file(folder / manifests.NAME) as stream:
            stream.write(manifest.as_bytes())
        sync_folder(folder)
        _delete_old_tables(folder, keep=manifest.tables_in)
        _delete_unused_files(folder, manifest)
    # If this command ran with another secret key than the site's, the backup has recorded the wrong key.
    if problem := secret_keys.check_second_factors(second_factor.totps().order_by("-pk")[:1]):
        summary.problems.append(problem)
    return summary


@contextmanager
def _lock_backup_folder(folder: Path, site: str) -> Iterator[None]:
    """Create and lock the backup's folder, refusing one that holds other files or another site's backup."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    names = {path.name for path in folder.iterdir()} - {"lost+found"}
    if names and not names & {_FOLDER_LOCK, manifests.NAME}:
        raise Conflict("not-empty", f"{folder} holds other files. Choose a new or empty folder.")
    if manifests.NAME in names:
        _earlier_tables(folder, site)  # Refuse another site's backup before changing anything in its folder.
    lock = filelock.FileLock(folder / _FOLDER_LOCK, mode=0o600, blocking=False, preserve_lock_file=True)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise Conflict("busy", f"Another backup is being written to {folder}. Wait for it.") from None
    try:
        # A mount point may belong to another user. The files in it are private all the same.
        with suppress(PermissionError):
            folder.chmod(0o700)
        _delete_old_tables(folder, keep=_earlier_tables(folder, site))
        yield
    finally:
        lock.release()


def _earlier_tables(folder: Path, site: str) -> str | None:
    """Return the subfolder with the database tables of the backup that is already in a folder, or None if it
    has none.
    """
    if not (folder / manifests.NAME).exists():
        return None
    earlier = manifests.read(folder)
    if earlier.site != site:
        message = (
            f"{folder} holds a backup of another site, or of this one before it was restored. "
            "Choose another folder."
        )
        raise Conflict("other-site", message)
    return earlier.tables_in


def _write_tables(folder: Path, site: str) -> BackupManifest:
    with consistent_snapshot():
        manifest = BackupManifest(
            site=site,
            taken_at=database.now(),
            migrations=migration_state.applied(),
            key_fingerprint=secret_keys.fingerprint(),
            has_key=secret_keys.comes_from_data_folder(),
            tables_in=f"tables-{secrets.token_hex(6)}",
        )
        migration_state.require_known(manifest.migrations, of="The database")
        (folder / manifest.tables_in).mkdir(mode=0o700)
        for name, model in sorted(tables.by_name(migration_state.apps_at(manifest.migrations)).items()):
            if name not in _TRANSIENT_TABLES:
                manifest.tables[name] = _write_table(model, manifest.table_path(folder, name))
    # To a transaction that began before a migration rewrote a table, that table looks empty.
    if migration_state.applied() != manifest.migrations:
        raise Conflict("migrated", "The database was migrated during the backup. Back up again.")
    if manifest.has_key:
        with _write_private_file(manifest.key_path(folder)) as stream:
            stream.write(settings.SECRET_KEY.encode())
    return manifest


def _write_table(model: type[Model], path: Path) -> TableRecord:
    with _write_private_file(path) as stream:
        rows = tables.write(_rows_to_back_up(model), stream)
    with path.open("rb") as stream:
        sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    return TableRecord(
        columns=[*tables.fields_of(model)], rows=rows, sha256=sha256, last_id=tables.last_id(model)
    )


def _rows_to_back_up(model: type[Model]) -> QuerySet[Model]:
    """Return the rows of a table that belong in a backup: all except unused files, and the jobs of
    unfinished uploads and of the image browser.
    """
    rows = model._base_manager.all()
    if model._meta.db_table == manifests.FILES_TABLE:
        return rows.filter(file_references.referenced(model))
    if model._meta.db_table == "challenge_job":
        return rows.filter(upload=None).exclude(type=Job.Type.IMAGES)
    return rows


def _copy_files(folder: Path, manifest: BackupManifest) -> BackupSummary:
    summary = BackupSummary(
        rows=sum(table.rows for table in manifest.tables.values()), has_key=manifest.has_key
    )
    (folder / "files").mkdir(mode=0o700, exist_ok=True)
    for file, outcome in file_digests.in_threads(partial(_copy, folder), manifest.files(folder)):
        if outcome.damage:
            manifest.lost.append(file.sha256)
            users = file_references.describe_uses(file.sha256) or "no longer used"
            summary.problems.append(
                f"The stored file {file.storage_name} {outcome.damage}, and is left out of the backup. It "
                f"is {users}."
            )
            continue
        summary.files += 1
        if outcome.was_copied:
            summary.copied += 1
            summary.copied_bytes += file.size
    return summary


def _copy(folder: Path, file: StoredFile) -> _CopyOutcome:
    """Copy a stored file into the backup, unless the backup already has an intact copy."""
    path = manifests.file_path(folder, file)
    if file_digests.damage_at(path, file.sha256) is None:
        return _CopyOutcome(was_copied=False)
    path.parent.mkdir(mode=0o700, exist_ok=True)

    def write(chunks: Iterator[bytes]) -> None:
        with _write_private_file(path) as stream:
            stream.writelines(chunks)

    damage = file_digests.read_stored(file, write)
    return _CopyOutcome(was_copied=damage is None, damage=damage)


def _delete_old_tables(folder: Path, *, keep: str | None) -> None:
    for path in folder.iterdir():
        if re.fullmatch(r"tables-[0-9a-f]+", path.name) and path.name != keep:
            shutil.rmtree(path)


def _delete_unused_files(folder: Path, manifest: BackupManifest) -> None:
    """Delete the backup's files that the site no longer has, and the half-written files of an interrupted
    backup.
    """
    in_use = {file.sha256 for file in manifest.files(folder)}
    for subfolder in folder.glob("files/??"):
        for path in subfolder.iterdir():
            # The first release named a draft by adding ".part" to the file's name.
            is_ours = re.fullmatch(rf"[0-9a-f]{{64}}(\.part)?|{ATOMIC_WRITE_DRAFT}", path.name)
            if is_ours and path.name not in in_use:
                path.unlink()
    for path in folder.iterdir():
        if re.fullmatch(ATOMIC_WRITE_DRAFT, path.name) or path.name == f"{manifests.NAME}.part":
            path.unlink()


def _write_private_file(path: Path) -> AbstractContextManager[IO[bytes]]:
    return atomic_write(path, mode=0o600, durable=True)
