"""Read a table from CSV, TSV, xlsx, JSON or JSON Lines. The format is recognized by content."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

from evaluation import wording
from evaluation.intake.bundle import Bundle
from evaluation.intake.errors import IntakeError
from evaluation.intake.json_files import json_values, starts_as_json, without_fence
from evaluation.intake.json_rows import PlacedValue, candidate_tables
from evaluation.intake.text import MAX_TEXT_BYTES, decode, read_bytes
from evaluation.intake.workbooks import UnreadableCell, Worksheet, read_sheets

MAX_ROWS = 1_000_000
MAX_SEPARATORS = 1_000_000  # In one row. The csv module builds all of a row's cells at once.
_HEADER_WITHIN = 20  # The header must be within this many rows, since a title may stand above it.
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_SUFFIXES = (*_JSON_SUFFIXES, ".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
_NOT_DATA_FILES = re.compile(r"(splits\.csv|manifest\.json|readme.*|licen[cs]e.*|~\$.*)")
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")

csv.field_size_limit(MAX_TEXT_BYTES)

Cells = Sequence[str | UnreadableCell]
_STRAY_QUOTE: Cells = [UnreadableCell("a stray quote")]


class Row(NamedTuple):
    """One row of a table: a location for error messages, such as "line 7", and its cells' text by column
    name.
    """

    place: str  # Such as "line 7".
    cells: dict[str, str]


class _Grid(NamedTuple):
    """A CSV or xlsx table's header, and the rows below it."""

    title: str  # The name of the sheet, or the separator of the CSV.
    header: Cells
    positions: dict[str, int]  # The position of each requested column.
    rows: Iterator[tuple[str, Cells]]


def read_table(
    bundle: Bundle,
    name: str,
    *,
    columns: Sequence[str],
    optional: Sequence[str] = (),
    headless: Sequence[str] = (),
) -> list[Row]:
    """Read the given columns of an uploaded table as trimmed text.

    Rows in which all of them are empty are skipped.

    Name columns in lower case. `a|b` is the column `a`, or else one named `b`. An `optional` column that the
    table lacks is empty. `headless` lists the column names to assume for a CSV file that has no header row.
    """
    return DataFile(bundle, name).rows(columns, optional, headless)


def find_data(bundle: Bundle) -> "DataFile":
    """Find the one JSON or table file of an upload, ignoring files such as a README.

    Several raise IntakeError.
    """
    return DataFile(bundle, data_file_name(bundle))


def data_file_name(bundle: Bundle) -> str:
    """Return the name of the file that `find_data` would read."""
    entries = [entry for entry in bundle.entries if not _NOT_DATA_FILES.fullmatch(entry.basename.casefold())]
    names = [entry.name for entry in entries or bundle.entries]
    names = [name for name in names if name.casefold().endswith(_SUFFIXES)] or names
    if len(names) > 1:
        message = f"{bundle.name} holds {wording.listing(names, 5)}. Send just one JSON, CSV or xlsx file."
        raise IntakeError("several-files", message, bundle.name)
    return names[0]


def heading(text: object) -> str:
    """Normalize a column name or JSON key to lower case, with underscores for spaces and dashes."""
    name = str(text)
    return _heading(name) if len(name) < 100 else _heading.__wrapped__(name)


@lru_cache(maxsize=1024)
def _heading(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def cell_text(value: object) -> str:
    """Convert a JSON value to the trimmed text that a table cell would hold. Null becomes an empty text."""
    if isinstance(value, str) and value.isprintable():
        return value.strip()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _UNSTORABLE.sub("\ufffd", text).strip()


class DataFile:
    """A data file of an upload, which can be read as a JSON document or as the rows of a table."""

    def __init__(self, bundle: Bundle, name: str, data: bytes | None = None) -> None:
        """Read the file, unless its bytes are given as `data`. Those may exceed 32 MB if they are CSV."""
        self.name, self._data = name, read_bytes(bundle, name) if data is None else data
        if self._data.startswith(b"\xd0\xcf\x11\xe0") or name.casefold().endswith(".ods"):
            raise self.fault("is in an older format, or has a password. Save it as plain xlsx or CSV")
        is_workbook = self._data.startswith(b"PK\x03\x04")
        self._text = None if is_workbook else without_fence(decode(self._data, name, bundle))
        if self._text is not None and not self._text.strip():
            raise IntakeError("empty", f"{name} is empty. Check that it was written to the end.", name)
        if len(self._data) > MAX_TEXT_BYTES and (is_workbook or self._is_json):
            limit = wording.size(MAX_TEXT_BYTES)
            raise self.fault(
                f"is larger than {limit}, the limit for JSON and xlsx. Save it as CSV", "too-large"
            )

    def fault(self, problem: str, code: str = "table") -> IntakeError:
        """Build an IntakeError whose message is this file's name followed by `problem`."""
        return IntakeError(code, f"{self.name} {problem}.", self.name)

    @property
    def document(self) -> object:
        """Return the file's JSON value, or a list of the values of JSON Lines.

        Return None if it is not JSON.
        """
        values = [value for _, value in self._values]
        return values[0] if len(values) == 1 else values or None

    def rows(
        self, columns: Sequence[str], optional: Sequence[str] = (), headless: Sequence[str] = ()
    ) -> list[Row]:
        """Read the given columns of this file's table. The arguments are those of `read_table`."""
        return list(self.each_row(columns, optional, headless))

    def each_row(
        self, columns: Sequence[str], optional: Sequence[str] = (), headless: Sequence[str] = ()
    ) -> Iterator[Row]:
        """Yield the same rows as `rows`, without keeping them all in memory."""
        all_rows = (
            self._records(columns, optional) if self._values else self._grid(columns, optional, headless)
        )
        for count, row in enumerate((row for row in all_rows if any(row.cells.values())), 1):
            if count > MAX_ROWS:
                raise self.fault(f"has more than {MAX_ROWS:,} rows", "too-large")
            yield row

    def header(self, key_names: Sequence[str]) -> list[str]:
        """Return the names of a table's columns as they are written, when none of them is known for sure.

        The header is the first row that has one of `key_names` beside another name. Failing that, it is the
        first row that is as wide as the widest.
        """
        if self._values:
            records = self._find_records(["|".join(key_names)]) or self._json_table([])
            keys = dict.fromkeys(key for _, value in records if isinstance(value, dict) for key in value)
            return list({heading(key): cell_text(key) for key in keys}.values())
        candidates = self._sheets() if self._text is None else self._rows_by_separator(self._text)
        rows = [
            [cell_text(cell) if isinstance(cell, str) else "" for cell in cells]
            for grid in candidates.values()
            for _, cells in islice(grid, _HEADER_WITHIN)
        ]
        named = [row for row in rows if sum(map(bool, row)) > 1]
        keyed = [row for row in named if not set(key_names).isdisjoint(map(heading, row))]
        return max(keyed or named or rows, key=_width, default=[])

    def headings(self, columns: Sequence[str]) -> list[str]:
        """List the names of all columns of the table that has `columns`, or raise IntakeError."""
        if self._values:
            return _keys(self._json_table(columns))
        return [heading(cell) for cell in self._find_grid(columns, (), ()).header]

    def separator(self, columns: Sequence[str]) -> str:
        """Return the separator of the CSV table that has `columns`, or an empty text for other formats."""
        return "" if self._text is None or self._values else self._find_grid(columns, (), ()).title

    def is_json_table(self, columns: Sequence[str]) -> bool:
        """Return whether the file is JSON that holds a table with these columns, in any layout."""
        return self._find_records(columns) is not None

    @cached_property
    def _values(self) -> list[tuple[int, object]]:
        return json_values(self._text, self.name) if self._text and self._is_json else []

    @property
    def _is_json(self) -> bool:
        return bool(self._text and starts_as_json(self._text, strict=not self._is_named_json))

    @property
    def _is_named_json(self) -> bool:
        return self.name.casefold().endswith(_JSON_SUFFIXES)

    def _find_records(self, columns: Sequence[str]) -> list[PlacedValue] | None:
        """Read a JSON file as table rows, trying each supported layout until one has `columns`.

        Otherwise return None.
        """
        for records in candidate_tables(self._values):
            keys = set(_keys(records))
            if all(not keys.isdisjoint(column.split("|")) for column in columns):
                return records
        return None

    def _json_table(self, columns: Sequence[str]) -> list[PlacedValue]:
        records = self._find_records(columns)
        if records is not None:
            return records
        records = next(candidate_tables(self._values), [])
        for place, value in records:
            self._record(place, value)  # If a value is no object at all, that is the clearer error to report.
        keys = wording.listing((key[:40] for key in _keys(records)), 10)
        raise self.fault(f"needs objects with the keys {_column_names(columns)}, but has {keys or 'none'}")

    def _records(self, columns: Sequence[str], optional: Sequence[str]) -> Iterator[Row]:
        records = self._json_table(columns)
        keys = _keys(records)
        positions = self._column_positions(keys, columns, optional) or {}
        for place, value in records:
            record = self._record(place, value)
            texts = {name: cell_text(record.get(keys[index])) for name, index in positions.items()}
            yield Row(place, _blank_cells(optional) | texts)

    def _record(self, place: str, value: object) -> dict[str, object]:
        if not isinstance(value, dict):
            raise self.fault(f"{place} is not an object with keys")
        record = {heading(key): cell for key, cell in value.items()}
        if any(record[heading(key)] != cell for key, cell in value.items()):
            raise self.fault(f"{place} gives one key two values, in different spellings. Keep one")
        return record

    def _find_grid(self, columns: Sequence[str], optional: Sequence[str], headless: Sequence[str]) -> _Grid:
        """Find the header row that has `columns`, trying each sheet of a workbook or each separator of a CSV
        file.
        """
        candidates = self._sheets() if self._text is None else self._rows_by_separator(self._text)
        grids = []
        for title, rows in candidates.items():
            for _, (_, header) in zip(range(_HEADER_WITHIN), rows, strict=False):
                if (
                    positions := self._column_positions(list(map(heading, header)), columns, optional)
                ) is not None:
                    grids.append(_Grid(title, header, positions, rows))
                    break
        if not grids and headless and self._text is not None:
            separator = max("\t;,|", key=self._text.count)
            positions = self._column_positions(headless, columns, optional) or {}
            return _Grid(separator, headless, positions, self._split(self._text, separator))
        if not grids and self._is_named_json and self._text and re.search(r'\{\s*"', self._text):
            raise self.fault(
                "has other text before its JSON. Remove everything before the first [ or {", "json"
            )
        if not grids:
            raise self.fault(f"needs a header row with the columns {_column_names(columns)}")
        if self._text is None and len(grids) > 1:
            titles = wording.listing(grid.title for grid in grids)
            raise self.fault(f"has a table with the required columns on the sheets {titles}. Keep one")
        return max(grids, key=lambda grid: len(grid.positions))

    def _grid(
        self, columns: Sequence[str], optional: Sequence[str], headless: Sequence[str]
    ) -> Iterator[Row]:
        _, header, positions, rows = self._find_grid(columns, optional, headless)
        width = max(index for index, cell in enumerate(header) if cell) + 1
        for place, cells in rows:
            if cells is _STRAY_QUOTE:
                raise self.fault(f'{place} has a stray quote. Inside a quoted cell, write " twice')
            if self._text is not None and any(str(cell).strip() for cell in cells[width:]):
                raise self.fault(
                    f"{place} has more cells than the header. Put text with a separator in quotes"
                )
            # Files that were joined together repeat the header.
            if cells != header:
                texts = {
                    name: self._cell(place, name, cells[index : index + 1])
                    for name, index in positions.items()
                }
                yield Row(place, _blank_cells(optional) | texts)

    def _cell(self, place: str, column: str, cells: Cells) -> str:
        for cell in cells:
            if isinstance(cell, UnreadableCell):
                raise self.fault(
                    f"{place}, {column}, holds {cell.description}. Format the column as text, and fill it "
                    "again"
                )
            return cell_text(cell)
        return ""

    @cached_property
    def _workbook(self) -> dict[str, Worksheet]:
        return read_sheets(self._data, self.name)

    def _sheets(self) -> Mapping[str, Iterator[tuple[str, Cells]]]:
        sheets = self._workbook.items()
        return {title: ((f"row {number}", cells) for number, cells in rows) for title, rows in sheets}

    def _rows_by_separator(self, text: str) -> Mapping[str, Iterator[tuple[str, Cells]]]:
        """Split a CSV text into rows, once for each likely separator, so that the caller can pick the one
        that fits.
        """
        first = "".join(islice(_lines(text), 2 * _HEADER_WITHIN))
        return {
            separator: self._split(text, separator)
            for separator in ",;\t|"
            if separator in first or separator == ","
        }

    def _split(self, text: str, separator: str) -> Iterator[tuple[str, Cells]]:
        place = ""
        separators = 0

        def lines() -> Iterator[str]:
            nonlocal separators
            for line in _lines(text):
                separators += line.count(separator)
                if separators > MAX_SEPARATORS:
                    problem = (
                        f"{place} has more than {MAX_SEPARATORS:,} separators. Put each row on its own line"
                    )
                    raise self.fault(problem, "too-large")
                yield line

        # Without `strict`, one stray quote would swallow the rows after it.
        reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
        while True:
            place = f"line {reader.line_num + 1}"
            separators = 0
            try:
                cells: Cells = next(reader)
            except StopIteration:
                return
            except csv.Error:
                cells = _STRAY_QUOTE
            if any(cells):
                yield place, cells

    def _column_positions(
        self, names: Sequence[str], columns: Sequence[str], optional: Sequence[str]
    ) -> dict[str, int] | None:
        names_by_column = {}
        for column in (*columns, *optional):
            if name := next((name for name in column.split("|") if name in names), None):
                names_by_column[column.partition("|")[0]] = name
            elif column in columns:
                return None
        if duplicates := [name for name in names_by_column.values() if names.count(name) > 1]:
            raise self.fault(f"has two columns named {duplicates[0]}. Keep one")
        return {column: names.index(name) for column, name in names_by_column.items()}


def _lines(text: str) -> Iterator[str]:
    """Yield a text's lines with their line breaks. `io.StringIO` would take four bytes for each character."""
    return map(re.Match.group, _LINE.finditer(text))


def _width(cells: Sequence[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def _keys(records: Iterable[PlacedValue]) -> list[str]:
    """List the distinct keys of the given JSON objects as lower-case column names, in order of first
    appearance.
    """
    keys = dict.fromkeys(key for _, value in records if isinstance(value, dict) for key in value)
    return list(dict.fromkeys(map(heading, keys)))


def _column_names(columns: Iterable[str]) -> str:
    return ", ".join(column.split("|")[0] for column in columns)


def _blank_cells(optional: Iterable[str]) -> dict[str, str]:
    return {column.partition("|")[0]: "" for column in optional}
