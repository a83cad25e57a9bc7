"""Read and write a backup's manifest. Every later release must be able to restore this format, number 1.

A backup's folder holds:

    manifest.json                written last; it names the one folder of tables that is valid
    tables-ID/NAME.jsonl.gz      one database table, in the format of the module `tables`
    tables-ID/secret-key         the site's secret key, if that came from its data folder
    files/AB/SHA256              the stored files, named as in the storage
"""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import AwareDatetime, BaseModel, Field, JsonValue

from challenge.domain.errors import Conflict, NotFound
from challenge.domain.operations.backup import tables
from challenge.domain.operations.backup.tables import TableRow
from challenge.models import StoredFile

NAME = "manifest.json"
FORMAT = 1
FILES_TABLE = "challenge_storedfile"


class TableRecord(BaseModel):
    """A backup's record of one database table: its columns, row count, file digest and
    highest id ever used.
    """

    columns: list[str]
    rows: int
    sha256: str
    last_id: int


class BackupManifest(BaseModel):
    """A backup's table of contents: when it was taken, at which migrations, and which tables it holds."""

    format: int = FORMAT
    site: str  # The random id that ties the site's database to its storage.
    taken_at: AwareDatetime
    migrations: list[tuple[str, str]]
    key_fingerprint: str
    has_key: bool
    tables_in: Annotated[str, Field(pattern=r"^tables-[0-9a-f]+$")]
    tables: dict[Annotated[str, Field(pattern=r"^\w+$")], TableRecord] = {}
    lost: list[str] = []  # The digests of files that were already damaged on the site.

    def table_path(self, folder: Path, name: str) -> Path:
        return folder / self.tables_in / f"{name}.jsonl.gz"

    def key_path(self, folder: Path) -> Path:
        return folder / self.tables_in / "secret-key"

    def rows(self, folder: Path, name: str) -> Iterator[TableRow]:
        return tables.read(self.table_path(folder, name), self.tables[name].columns)

    def files(self, folder: Path) -> Iterator[StoredFile]:
        """Yield an unsaved StoredFile for each file that the backup lists."""
        for row in self.rows(folder, FILES_TABLE):
            sha256, size = row["sha256"], row["size"]
            assert isinstance(sha256, str)
            assert isinstance(size, int)
            yield StoredFile(sha256=sha256, size=size)

    def as_bytes(self) -> bytes:
        return _encode_with_digest(self.model_dump(mode="json"))


def file_path(folder: Path, file: StoredFile) -> Path:
    return folder / "files" / file.sha256[:2] / file.sha256


def read(folder: Path) -> BackupManifest:
    """Read a backup's manifest (its table of contents), and refuse one that is missing, damaged or of a newer
    format.
    """
    path = folder / NAME
    try:
        data = path.read_bytes()
        values = json.loads(data)
        is_intact = isinstance(values, dict) and data == _encode_with_digest(
            {key: value for key, value in values.items() if key != "sha256"}
        )
    except FileNotFoundError:
        message = (
            f"{folder} has no {NAME}, so it holds no backup, or one that never finished. Use another folder."
        )
        raise NotFound("no-backup", message) from None
    except ValueError:
        is_intact = False
    if not is_intact:
        raise Conflict("damaged", f"{path} is damaged, or does not describe a backup. Use another folder.")
    if values["format"] > FORMAT:
        raise Conflict(
            "newer",
            f"The backup is from a newer Medalist: it has format {values['format']}. Upgrade Medalist first.",
        )
    return BackupManifest.model_validate(values)


def _encode_with_digest(values: dict[str, JsonValue]) -> bytes:
    """Encode a backup's table of contents as JSON that includes its own digest, so that any changed byte is
    noticed.
    """
    sha256 = hashlib.sha256(json.dumps(values).encode()).hexdigest()
    return json.dumps(values | {"sha256": sha256}, indent=1).encode() + b"\n"
