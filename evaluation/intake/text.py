"""Reads text, JSON and delimited tables as editors and spreadsheets save them."""

import codecs
import csv
import io
import json
from collections.abc import Sequence
from typing import Any

from evaluation import wording
from evaluation.intake.bundle import Bundle
from evaluation.intake.errors import IntakeError

TEXT_BYTES = 32 * 10**6
_HEADER_WITHIN = 20  # Lines; a title may stand above the header.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_text(bundle: Bundle, name: str) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, else Windows-1252."""
    with bundle.open(name) as stream:
        data = stream.read(TEXT_BYTES + 1)
    if len(data) > TEXT_BYTES:
        message = f"{name} is larger than {wording.size(TEXT_BYTES)}, the limit for a text file."
        raise IntakeError("too-large", message, name)
    for encoding in _encodings(data):
        try:
            text = data.decode(encoding).lstrip("\ufeff")
        except UnicodeError:
            continue
        if "\0" not in text:
            return text
    raise IntakeError("not-text", f"{name} is not a text file. Save it as UTF-8.", name)


def _encodings(data: bytes) -> list[str]:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return [encoding]
    if b"\0" in data[:2]:
        return ["utf-16-be" if data[0] == 0 else "utf-16-le"]
    return ["utf-8", "cp1252"]


def read_json(bundle: Bundle, name: str) -> Any:
    """One JSON value. A key that is repeated with another value is refused, not overwritten."""

    def unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found and found[key] != value:
                raise IntakeError("json", f"{name} gives the key {key!r} two values. Keep one.", name)
            found[key] = value
        return found

    try:
        return json.loads(read_text(bundle, name), object_pairs_hook=unambiguous)
    except RecursionError as error:
        raise IntakeError("json", f"{name} is nested too deeply to read.", name) from error
    except ValueError as error:
        raise IntakeError("json", f"{name} is not valid JSON: {error}.", name) from error


def read_table(bundle: Bundle, name: str, *, columns: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """The line number and the trimmed `columns` of each row. Give the columns in lower case."""
    text = read_text(bundle, name)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            places = _find_header(reader, columns, name)
            if places is None:
                continue
            rows = []
            for cells in reader:
                row = {column: "".join(cells[at : at + 1]).strip() for column, at in places.items()}
                if any(row.values()):
                    rows.append((reader.line_num, row))
        except csv.Error as error:
            raise IntakeError("table", f"{name} line {reader.line_num}: {error}.", name) from error
        return rows
    raise IntakeError("table", f"{name} needs a header row with the columns {', '.join(columns)}.", name)


def _find_header(reader: Any, columns: Sequence[str], name: str) -> dict[str, int] | None:
    for _, cells in zip(range(_HEADER_WITHIN), reader, strict=False):
        names = [cell.strip().casefold() for cell in cells]
        if set(columns) <= set(names):
            if twice := [column for column in columns if names.count(column) > 1]:
                raise IntakeError("table", f"{name} has two columns named {twice[0]}. Keep one.", name)
            return {column: names.index(column) for column in columns}
    return None
