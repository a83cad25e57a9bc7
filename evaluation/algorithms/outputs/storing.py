"""The zip that holds an algorithm's valid predictions. It is a submission like any other, with an index."""

import io
import zipfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter

from evaluation.algorithms import tables
from evaluation.contract import Record
from evaluation.pipeline.packing import Sources, write_zip

# Readers of submissions skip a name that starts with "._", as they skip those that macOS leaves in zips.
_INDEX_NAME = "._medalist-runs.json"


class Part(Record):
    """The valid predictions of one run. A case that is in no part has failed."""

    cases: list[str]
    files: list[str]
    rows: list[dict[str, str]]


_PARTS = TypeAdapter(list[Part])


def write(parts: Sequence[Part], files: Sources, table_name: str, target: Path) -> Path:
    texts = {_INDEX_NAME: _PARTS.dump_json(list(parts))}
    if rows := [row for part in parts for row in part.rows]:
        texts[table_name] = tables.as_file(rows, table_name)
    return write_zip(target, {**files, **{name: partial(io.BytesIO, text) for name, text in texts.items()}})


def read_parts(archive: zipfile.ZipFile) -> list[Part]:
    return _PARTS.validate_json(archive.read(_INDEX_NAME))
