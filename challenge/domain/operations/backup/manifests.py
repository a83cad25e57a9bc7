"""A backup's folder, in format 1, which every later release must restore.

manifest.json                written last; it names the one folder of tables that counts
tables-ID/NAME.jsonl.gz      as `tables` writes them
tables-ID/secret-key         if the site's key was its data folder's
files/AB/SHA256              as in the storage
"""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, Field

from challenge.domain.errors import Conflict, NotFound
from challenge.domain.operations.backup import tables
from challenge.models import StoredFile

NAME = "manifest.json"
FORMAT = 1
FILES_TABLE = "challenge_storedfile"


class Table(BaseModel):
    columns: list[str]
    rows: int
    sha256: str
    last_id: int


class Manifest(BaseModel):
    format: int = FORMAT
    site: str  # Its storage's mark.
    taken_at: AwareDatetime
    migrations: list[tuple[str, str]]
    key_fingerprint: str
    has_key: bool
    tables_in: Annotated[str, Field(pattern=r"^tables-[0-9a-f]+$")]
    tables: dict[Annotated[str, Field(pattern=r"^\w+$")], Table] = {}
    lost: list[str] = []  # The digests of files that were already damaged on the site.

    def table_path(self, folder: Path, name: str) -> Path:
        return folder / self.tables_in / f"{name}.jsonl.gz"

    def key_path(self, folder: Path) -> Path:
        return folder / self.tables_in / "secret-key"

    def rows(self, folder: Path, name: str) -> Iterator[dict[str, Any]]:
        return tables.read(self.table_path(folder, name), self.tables[name].columns)

    def files(self, folder: Path) -> Iterator[StoredFile]:
        return (StoredFile(sha256=row["sha256"], size=row["size"]) for row in self.rows(folder, FILES_TABLE))

    def as_bytes(self) -> bytes:
        return _sealed(self.model_dump(mode="json"))


def file_path(folder: Path, file: StoredFile) -> Path:
    return folder / "files" / file.sha256[:2] / file.sha256


def read(folder: Path) -> Manifest:
    path = folder / NAME
    try:
        data = path.read_bytes()
        found = json.loads(data)
        whole = isinstance(found, dict) and data == _sealed({k: v for k, v in found.items() if k != "sha256"})
    except FileNotFoundError:
        message = f"{folder} has no {NAME}, so it holds no backup, or one that never finished. Use another."
        raise NotFound("no-backup", message) from None
    except ValueError:
        whole = False
    if not whole:
        raise Conflict("damaged", f"{path} is damaged, or is not a backup's. Use another folder.")
    if found["format"] > FORMAT:
        raise Conflict(
            "newer", f"The backup is from a newer Medalist: it has format {found['format']}. Upgrade."
        )
    return Manifest.model_validate(found)


def _sealed(values: dict[str, Any]) -> bytes:
    """With a digest of the rest, so that a changed byte in the manifest itself is noticed."""
    sha256 = hashlib.sha256(json.dumps(values).encode()).hexdigest()
    return json.dumps(values | {"sha256": sha256}, indent=1).encode() + b"\n"
