"""Backing a running site up. Until the manifest is replaced, an earlier backup in the folder is whole."""

import fcntl
import hashlib
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.db.models import QuerySet

from challenge.domain.common import files
from challenge.domain.errors import Conflict
from challenge.domain.operations import file_digests, file_references
from challenge.domain.operations.backup import manifests, migration_state, secret_keys, tables
from challenge.domain.operations.backup.manifests import Manifest, Table
from challenge.domain.operations.consistent_reads import one_moment
from challenge.domain.participants import second_factor
from challenge.infrastructure import database
from challenge.models import Pairing, StoredFile

LOCK = "keeping"  # Backups share it. Cleaning and restoring take it alone.
_FOLDER_LOCK = "medalist-backup.lock"  # It also shows that a folder with no manifest yet is ours.
_TRANSIENT = {
    "challenge_arrival",
    "challenge_pairing",
    "challenge_piece",
    "challenge_stall",
    "challenge_tally",
    "challenge_upload",
    "challenge_worker",
    "django_session",
}


@dataclass
class Taken:
    rows: int = 0
    files: int = 0
    copied: int = 0
    copied_bytes: int = 0
    has_key: bool = False
    faults: list[str] = field(default_factory=list)


def take(folder: Path) -> Taken:
    files.require_own_storage()
    site = Pairing.objects.get().mark.hex
    with _claim(folder, site), database.site_lock(LOCK, shared=True):
        manifest = _write_tables(folder, site)
        taken = _copy_files(folder, manifest)
        for each in (*folder.glob("files/??"), folder / "files", folder / manifest.tables_in, folder):
            _sync(each)
        with _new_file(folder / manifests.NAME) as stream:
            stream.write(manifest.as_bytes())
        _sync(folder)
        _drop_tables(folder, but=manifest.tables_in)
        _drop_files(folder, manifest)
    # Run with other settings than the site's, this command would have recorded the wrong key.
    if fault := secret_keys.fault(second_factor.totps().order_by("-pk")[:1]):
        taken.faults.append(fault)
    return taken


@contextmanager
def _claim(folder: Path, site: str) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    names = {path.name for path in folder.iterdir()} - {"lost+found"}
    if names and not names & {_FOLDER_LOCK, manifests.NAME}:
        raise Conflict("not-empty", f"{folder} holds other files. Choose a new or empty folder.")
    if manifests.NAME in names:
        _earlier_tables(folder, site)  # Before anything is changed in what may be someone else's folder.
    with open(folder / _FOLDER_LOCK, "ab", opener=_owner_only) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict("busy", f"Another backup is being written to {folder}. Wait for it.") from None
        with suppress(PermissionError):  # A mount point may be another user's. What is in it is still closed.
            folder.chmod(0o700)
        _drop_tables(folder, but=_earlier_tables(folder, site))
        yield


def _earlier_tables(folder: Path, site: str) -> str | None:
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


def _write_tables(folder: Path, site: str) -> Manifest:
    with one_moment():
        manifest = Manifest(
            site=site,
            taken_at=database.now(),
            migrations=migration_state.applied(),
            key_fingerprint=secret_keys.fingerprint(),
            has_key=secret_keys.is_the_data_folders(),
            tables_in=f"tables-{secrets.token_hex(6)}",
        )
        migration_state.require_known(manifest.migrations, of="The database")
        (folder / manifest.tables_in).mkdir(mode=0o700)
        for name, model in sorted(tables.by_name(migration_state.apps_at(manifest.migrations)).items()):
            if name not in _TRANSIENT:
                manifest.tables[name] = _write_table(model, manifest.table_path(folder, name))
    if (
        migration_state.applied() != manifest.migrations
    ):  # A table that is rewritten looks empty to older readers.
        raise Conflict("migrated", "The database was migrated during the backup. Back up again.")
    if manifest.has_key:
        with _new_file(manifest.key_path(folder)) as stream:
            stream.write(settings.SECRET_KEY.encode())
    return manifest


def _write_table(model: Any, path: Path) -> Table:
    with _new_file(path) as stream:
        rows = tables.write(_lasting(model), stream)
    with path.open("rb") as stream:
        sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    return Table(columns=[*tables.fields_of(model)], rows=rows, sha256=sha256, last_id=tables.last_id(model))


def _lasting(model: Any) -> QuerySet[Any]:
    rows: QuerySet[Any] = model._base_manager.all()
    if model._meta.db_table == manifests.FILES_TABLE:
        return rows.filter(file_references.referenced(model))
    return rows.filter(upload=None) if model._meta.db_table == "challenge_job" else rows


def _copy_files(folder: Path, manifest: Manifest) -> Taken:
    taken = Taken(rows=sum(table.rows for table in manifest.tables.values()), has_key=manifest.has_key)
    (folder / "files").mkdir(mode=0o700, exist_ok=True)
    for file, outcome in file_digests.in_threads(partial(_copy, folder), manifest.files(folder)):
        if isinstance(outcome, str):
            manifest.lost.append(file.sha256)
            users = file_references.users_of(file.sha256) or "no longer used"
            taken.faults.append(
                f"The stored file {file.storage_name} {outcome}, and is left out. It is {users}."
            )
        else:
            taken.files += 1
            taken.copied += outcome
            taken.copied_bytes += outcome * file.size
    return taken


def _copy(folder: Path, file: StoredFile) -> bool | str:
    """Whether it had to be copied, or else how it is damaged."""
    path = manifests.file_path(folder, file)
    if file_digests.damage_at(path, file.sha256) is None:
        return False
    path.parent.mkdir(mode=0o700, exist_ok=True)

    def write(chunks: Iterator[bytes]) -> None:
        with _new_file(path) as stream:
            stream.writelines(chunks)

    return file_digests.read_stored(file, write) or True


def _drop_tables(folder: Path, *, but: str | None) -> None:
    for path in folder.iterdir():
        if re.fullmatch(r"tables-[0-9a-f]+", path.name) and path.name != but:
            shutil.rmtree(path)


def _drop_files(folder: Path, manifest: Manifest) -> None:
    """What the site no longer has, and the drafts of a backup that was cut off."""
    kept = {file.sha256 for file in manifest.files(folder)}
    for part in folder.glob("files/??"):
        for path in part.iterdir():
            if re.fullmatch(r"[0-9a-f]{64}(\.part)?", path.name) and path.name not in kept:
                path.unlink()


@contextmanager
def _new_file(path: Path) -> Iterator[IO[bytes]]:
    """It is whole and on disk before it has its name."""
    draft = path.with_name(f"{path.name}.part")
    try:
        with open(draft, "wb", opener=_owner_only) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
