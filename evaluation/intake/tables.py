"""Reads a table from CSV, TSV, xlsx, JSON or JSON Lines, told apart by content."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from evaluation import wording
from evaluation.intake.bundle import Bundle
from evaluation.intake.errors import IntakeError
from evaluation.intake.json_files import json_values, starts_as_json, without_fence
from evaluation.intake.json_rows import Record, readings
from evaluation.intake.text import TEXT_BYTES, decode, read_bytes
from evaluation.intake.workbooks import Sheet, Spoilt, read_sheets

MOST_ROWS = 1_000_000
MAX_SEPARATORS = 1_000_000  # In one row. The csv module builds all of a row's cells at once.
_HEADER_WITHIN = 20  # Rows; a title may stand above the header.
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_SUFFIXES = (*_JSON_SUFFIXES, ".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
_BESIDE_THE_DATA = re.compile(r"(splits\.csv|manifest\.json|readme.*|licen[cs]e.*|~\$.*)")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")

csv.field_size_limit(TEXT_BYTES)

Cells = Sequence[str | Spoilt]
_STRAY_QUOTE: Cells = [Spoilt("a stray quote")]


class Row(NamedTuple):
    place: str  # Such as "line 7".
    cells: dict[str, str]


class _Grid(NamedTuple):
    """A table's header, and the rows below it."""

    title: str  # The sheet's, or the separator.
    header: Cells
    places: dict[str, int]  # The position of each wanted column.
    rows: Iterator[tuple[str, Cells]]


def read_table(
    bundle: Bundle,
    name: str,
    *,
    columns: Sequence[str],
    optional: Sequence[str] = (),
    headless: Sequence[str] = (),
) -> list[Row]:
    """The trimmed text of these columns, in each row that has any.

    Name columns in lower case. `a|b` is the column `a`, or else one named `b`. An `optional` column that
    the table lacks is empty. With `headless`, a text without a header has those columns, in that order.
    """
    return DataFile(bundle, name).rows(columns, optional, headless)


def find_data(bundle: Bundle) -> "DataFile":
    """The one data file of an upload."""
    entries = [each for each in bundle.entries if not _BESIDE_THE_DATA.fullmatch(each.basename.casefold())]
    names = [entry.name for entry in entries or bundle.entries]
    names = [name for name in names if name.casefold().endswith(_SUFFIXES)] or names
    if len(names) > 1:
        message = f"{bundle.name} holds {wording.listing(names, 5)}. Send just one JSON, CSV or xlsx file."
        raise IntakeError("several-files", message, bundle.name)
    return DataFile(bundle, names[0])


def heading(text: object) -> str:
    """A column's or key's name, as it is compared."""
    name = str(text)
    return _heading(name) if len(name) < 100 else _heading.__wrapped__(name)


@lru_cache(maxsize=1024)
def _heading(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def cell_text(value: Any) -> str:
    """A JSON value, as a table would hold it."""
    if isinstance(value, str) and value.isprintable():
        return value.strip()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _UNSTORABLE.sub("\ufffd", text).strip()


class DataFile:
    """A JSON document, or a table."""

    def __init__(self, bundle: Bundle, name: str) -> None:
        self.name, self._data = name, read_bytes(bundle, name)
        if self._data.startswith(b"\xd0\xcf\x11\xe0") or name.casefold().endswith(".ods"):
            raise self.fault("is in an older format, or has a password. Save it as plain xlsx or CSV")
        is_workbook = self._data.startswith(b"PK\x03\x04")
        self._text = None if is_workbook else without_fence(decode(self._data, name, bundle))
        if self._text is not None and not self._text.strip():
            raise IntakeError("empty", f"{name} is empty. Check that it was written to the end.", name)

    def fault(self, words: str, code: str = "table") -> IntakeError:
        return IntakeError(code, f"{self.name} {words}.", self.name)

    @property
    def document(self) -> Any:
        """The JSON value, or the list of a JSON Lines file's values. None if it is not JSON."""
        values = [value for _, value in self._values]
        return values[0] if len(values) == 1 else values or None

    def rows(
        self, columns: Sequence[str], optional: Sequence[str] = (), headless: Sequence[str] = ()
    ) -> list[Row]:
        """As `read_table` gives them."""
        found = self._records(columns, optional) if self._values else self._grid(columns, optional, headless)
        rows = []
        for row in (row for row in found if any(row.cells.values())):
            rows.append(row)
            if len(rows) > MOST_ROWS:
                raise self.fault(f"has more than {MOST_ROWS:,} rows", "too-large")
        return rows

    def headings(self, columns: Sequence[str]) -> list[str]:
        """List the names of all columns of the table that has `columns`, or raise IntakeError."""
        if self._values:
            return _keys(self._json_table(columns))
        return [heading(cell) for cell in self._find_grid(columns, (), ()).header]

    def is_json_table(self, columns: Sequence[str]) -> bool:
        """Tell whether this is JSON that holds a table with these columns, in any layout."""
        return self._find_records(columns) is not None

    @cached_property
    def _values(self) -> list[tuple[int, Any]]:
        if self._text and starts_as_json(self._text, strict=not self._is_named_json):
            return json_values(self._text, self.name)
        return []

    @property
    def _is_named_json(self) -> bool:
        return self.name.casefold().endswith(_JSON_SUFFIXES)

    def _find_records(self, columns: Sequence[str]) -> list[Record] | None:
        """Return the first reading of the JSON values that has these columns."""
        for records in readings(self._values):
            keys = set(_keys(records))
            if all(not keys.isdisjoint(column.split("|")) for column in columns):
                return records
        return None

    def _json_table(self, columns: Sequence[str]) -> list[Record]:
        records = self._find_records(columns)
        if records is not None:
            return records
        records = next(readings(self._values), [])
        for place, value in records:
            self._record(place, value)  # Something that is no object at all is the clearer fault.
        found = wording.listing((key[:40] for key in _keys(records)), 10)
        raise self.fault(f"needs objects with the keys {_named(columns)}, but has {found or 'none'}")

    def _records(self, columns: Sequence[str], optional: Sequence[str]) -> Iterator[Row]:
        records = self._json_table(columns)
        keys = _keys(records)
        places = self._places(keys, columns, optional) or {}
        for place, value in records:
            record = self._record(place, value)
            texts = {name: cell_text(record.get(keys[at])) for name, at in places.items()}
            yield Row(place, _blank(optional) | texts)

    def _record(self, place: str, value: Any) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise self.fault(f"{place} is not an object with keys")
        record = {heading(key): each for key, each in value.items()}
        if any(record[heading(key)] != each for key, each in value.items()):
            raise self.fault(f"{place} gives one key two values, in different spellings. Keep one")
        return record

    def _find_grid(self, columns: Sequence[str], optional: Sequence[str], headless: Sequence[str]) -> _Grid:
        """Find the sheet or the separator, and the header row, that give these columns."""
        candidates = self._sheets() if self._text is None else self._splittings(self._text)
        grids = []
        for title, rows in candidates.items():
            for _, (_, header) in zip(range(_HEADER_WITHIN), rows, strict=False):
                if (places := self._places(list(map(heading, header)), columns, optional)) is not None:
                    grids.append(_Grid(title, header, places, rows))
                    break
        if not grids and headless and self._text is not None:
            mark = max("\t;,|", key=self._text.count)
            places = self._places(headless, columns, optional) or {}
            return _Grid(mark, headless, places, self._split(self._text, mark))
        if not grids and self._is_named_json and self._text and re.search(r'\{\s*"', self._text):
            raise self.fault(
                "has other text before its JSON. Remove everything before the first [ or {", "json"
            )
        if not grids:
            raise self.fault(f"needs a header row with the columns {_named(columns)}")
        if self._text is None and len(grids) > 1:
            titles = wording.listing(grid.title for grid in grids)
            raise self.fault(f"has such a table on the sheets {titles}. Keep one")
        return max(grids, key=lambda grid: len(grid.places))

    def _grid(
        self, columns: Sequence[str], optional: Sequence[str], headless: Sequence[str]
    ) -> Iterator[Row]:
        _, header, places, rows = self._find_grid(columns, optional, headless)
        width = max(at for at, cell in enumerate(header) if cell) + 1
        for place, cells in rows:
            if cells is _STRAY_QUOTE:
                raise self.fault(f'{place} has a stray quote. Inside a quoted cell, write " twice')
            if self._text is not None and any(str(cell).strip() for cell in cells[width:]):
                raise self.fault(
                    f"{place} has more cells than the header. Put text with a separator in quotes"
                )
            if cells != header:  # Files that were joined repeat it.
                texts = {name: self._cell(place, name, cells[at : at + 1]) for name, at in places.items()}
                yield Row(place, _blank(optional) | texts)

    def _cell(self, place: str, column: str, cells: Cells) -> str:
        for cell in cells:
            if isinstance(cell, Spoilt):
                raise self.fault(
                    f"{place}, {column}, holds {cell.fault}. Format the column as text, and fill it again"
                )
            return cell_text(cell)
        return ""

    @cached_property
    def _workbook(self) -> dict[str, Sheet]:
        return read_sheets(self._data, self.name)

    def _sheets(self) -> Mapping[str, Iterator[tuple[str, Cells]]]:
        sheets = self._workbook.items()
        return {title: ((f"row {number}", cells) for number, cells in rows) for title, rows in sheets}

    def _splittings(self, text: str) -> Mapping[str, Iterator[tuple[str, Cells]]]:
        """The rows under each separator that the first lines have. The header tells which is right."""
        first = "".join(
            line for _, line in zip(range(2 * _HEADER_WITHIN), io.StringIO(text, None), strict=False)
        )
        return {mark: self._split(text, mark) for mark in ",;\t|" if mark in first or mark == ","}

    def _split(self, text: str, mark: str) -> Iterator[tuple[str, Cells]]:
        place, separators = "", 0

        def lines() -> Iterator[str]:
            nonlocal separators
            for line in io.StringIO(text, newline=""):
                separators += line.count(mark)
                if separators > MAX_SEPARATORS:
                    words = (
                        f"{place} has more than {MAX_SEPARATORS:,} separators. Put each row on its own line"
                    )
                    raise self.fault(words, "too-large")
                yield line

        # Strictly, or one stray quote would swallow the rows after it.
        reader = csv.reader(lines(), delimiter=mark, skipinitialspace=True, strict=True)
        while True:
            place, separators = f"line {reader.line_num + 1}", 0
            try:
                cells: Cells = next(reader)
            except StopIteration:
                return
            except csv.Error:
                cells = _STRAY_QUOTE
            if any(cells):
                yield place, cells

    def _places(
        self, names: Sequence[str], columns: Sequence[str], optional: Sequence[str]
    ) -> dict[str, int] | None:
        found = {}
        for column in (*columns, *optional):
            if name := next((name for name in column.split("|") if name in names), None):
                found[column.partition("|")[0]] = name
            elif column in columns:
                return None
        if twice := [name for name in found.values() if names.count(name) > 1]:
            raise self.fault(f"has two columns named {twice[0]}. Keep one")
        return {column: names.index(name) for column, name in found.items()}


def _keys(records: Iterable[Record]) -> list[str]:
    """List the keys of all objects, as they are compared, in their first order."""
    keys = dict.fromkeys(key for _, value in records if isinstance(value, dict) for key in value)
    return list(dict.fromkeys(map(heading, keys)))


def _named(columns: Iterable[str]) -> str:
    return ", ".join(column.split("|")[0] for column in columns)


def _blank(optional: Iterable[str]) -> dict[str, str]:
    return {column.partition("|")[0]: "" for column in optional}
