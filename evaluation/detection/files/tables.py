"""Read the columns of a table of detections, with messages that name the row and the cause of a fault."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from evaluation import wording
from evaluation.contract.pooling import Floats, Indices
from evaluation.detection.files.names import UNKNOWN, Names
from evaluation.detection.files.numbers import decimal_mark, parse_numbers
from evaluation.intake import Bundle, DataFile, IntakeError, find_data
from evaluation.intake.tables import MAX_ROWS
from evaluation.intake.text import read_bytes

# Each column's accepted names, in order of preference. The first is the one that the code and messages use.
ID = "image_id|seriesuid|series_uid|scan_id|case_id|image|scan|case|filename|file_name|id"
SCORE = "score|probability|confidence|prob|conf"
X, Y, Z = (f"{axis}|coord{axis}|coord_{axis}" for axis in "xyz")

MAX_COORDINATE = 1e9
_NOT_AVAILABLE = {"", "nan", "na", "n/a", "null", "none"}


def key_of(column: str) -> str:
    """Return the first of a column's accepted names."""
    return column.partition("|")[0]


def has_column(headings: Sequence[str], column: str) -> bool:
    return not set(column.split("|")).isdisjoint(headings)


def headings_of(file: DataFile) -> list[str]:
    """List the columns of a table that has a column of case ids. Return an empty list for any other file."""
    try:
        return file.headings([ID])
    except IntakeError as error:
        if error.code != "table" or "two columns" in error.message:
            raise
        return []


def submitted_table(submission: Bundle) -> DataFile:
    """Find a submission's one table. Refuse one of millions of rows before they are parsed."""
    file = find_data(submission)
    if file.document is None and (lines := read_bytes(submission, file.name).count(b"\n")) > MAX_ROWS + 1:
        problem = f"has {lines:,} lines, over the limit of {MAX_ROWS:,} rows. Send only the best detections"
        raise file.fault(problem, "too-large")
    return file


@dataclass(frozen=True)
class Table:
    """Some columns of a table as text, each under the first of its accepted names."""

    file: str
    places: Sequence[str]  # Where each row is, such as "line 7".
    columns: Mapping[str, Sequence[str]]

    @classmethod
    def read(cls, file: DataFile, columns: Sequence[str], optional: Sequence[str] = ()) -> Self:
        """Read the case ids and these columns, and those of the `optional` columns that the table has."""
        if file.document == []:
            return cls(file.name, [], {key_of(column): [] for column in (ID, *columns)})
        headings = headings_of(file)
        if missing := [column for column in (ID, *columns) if not has_column(headings, column)]:
            first, *others = missing[0].split("|")
            found = f" Its columns are {wording.listing((each[:40] for each in headings), 12)}."
            message = (
                f"{file.name} has no column {first}, which may also be called {wording.listing(others, 5)}."
                f"{found if headings else ''} It needs a header row with "
                f"{', '.join(map(key_of, (ID, *columns)))}."
            )
            raise IntakeError("missing-column", message, file.name)
        present = [ID, *columns, *(column for column in optional if has_column(headings, column))]
        places: list[str] = []
        cells: dict[str, list[str]] = {key_of(column): [] for column in present}
        for row in file.each_row(present):
            places.append(row.place)
            for key, texts in cells.items():
                texts.append(row.cells[key])
        return cls(file.name, places, cells)

    def __len__(self) -> int:
        return len(self.places)

    def has(self, column: str) -> bool:
        return key_of(column) in self.columns

    def texts(self, column: str) -> Sequence[str]:
        return self.columns[key_of(column)]

    def take(self, wanted: NDArray[np.bool_]) -> "Table":
        """Return a table of the wanted rows."""
        if wanted.all():
            return self
        rows = np.flatnonzero(wanted).tolist()
        columns = {key: [texts[row] for row in rows] for key, texts in self.columns.items()}
        return Table(self.file, [self.places[row] for row in rows], columns)

    def is_blank(self, *columns: str, or_not_available: bool = False) -> NDArray[np.bool_]:
        """Return the rows in which all these columns are empty, or with `or_not_available` NaN or NA."""
        blank = np.ones(len(self), bool)
        for texts in map(self.texts, columns):
            if or_not_available:
                blank &= np.array([text.casefold() in _NOT_AVAILABLE for text in texts], bool)
            else:
                blank &= ~np.fromiter(map(bool, texts), bool, len(texts))
        return blank

    def refuse(self, faulty: NDArray[np.bool_], code: str, fault: str, fix: str, *, column: str = ID) -> None:
        """Raise IntakeError if any row is faulty. In `fault`, `{}` stands for the first one's cell."""
        rows = np.flatnonzero(faulty)
        if len(rows):
            cell = repr(self.texts(column)[rows[0]][:100])
            others = f" ({len(rows):,} rows have this fault)" if len(rows) > 1 else ""
            message = f"{self.file} {self.places[rows[0]]} {fault.replace('{}', cell)}{others}. {fix}."
            raise IntakeError(code, message, self.file)

    def numbers(self, column: str) -> Floats:
        """Read a column of finite numbers, or raise IntakeError."""
        values, name = parse_numbers(self.texts(column), self._decimal_mark), key_of(column)
        if not (finite := np.isfinite(values)).all():
            fix = "Write a finite number, such as 12.5"
            self.refuse(
                self.is_blank(column), "not-a-number", f"has an empty or NaN {name}", fix, column=column
            )
            self.refuse(~finite, "not-a-number", f"has {{}} as its {name}", fix, column=column)
        return values

    def coordinates(self, *columns: str) -> Floats:
        """Read columns of positions or lengths, as rows × columns."""
        by_column = [self.numbers(column) for column in columns]
        for column, values in zip(columns, by_column, strict=True):
            fault = f"has {{}} as its {key_of(column)}, which is outside any image"
            self.refuse(np.abs(values) > MAX_COORDINATE, "coordinate", fault, "Correct it", column=column)
        return np.column_stack(by_column)

    def find(self, column: str, names: Names, what: str, fix: str) -> Indices:
        """Return the place among `names` of each row's case, class or landmark, or raise IntakeError."""
        self.refuse(self.is_blank(column), f"unknown-{what}", f"names no {what}", fix)
        places = names.find_all(self.texts(column))
        self.refuse(
            places == UNKNOWN, f"unknown-{what}", f"names the unknown {what} {{}}", fix, column=column
        )
        return places

    @cached_property
    def _decimal_mark(self) -> str | None:
        return decimal_mark(texts for key, texts in self.columns.items() if key != key_of(ID))
