"""Read a table of up to a million rows column by column, in any format that `tables.py` knows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from evaluation import wording
from evaluation.intake.bundle import Bundle
from evaluation.intake.errors import IntakeError
from evaluation.intake.plain_csv import PlainCsv, split_plain_csv
from evaluation.intake.tables import MAX_ROWS, DataFile, data_file_name, heading
from evaluation.intake.text import read_whole
from evaluation.intake.text_arrays import Texts, encode

MAX_CSV_BYTES = 100 * 10**6
MAX_CELL_BYTES = 1_000
_MAX_PADDED_BYTES = 250 * 10**6  # All cells of a column take as much memory as its longest.
_ROWS_AT_ONCE = 10_000


@dataclass(frozen=True, eq=False)
class Columns:
    """Some columns of a table as trimmed text, without the rows in which all of them are empty."""

    file: str
    cells: dict[str, Texts]
    place: Callable[[int], str]  # Where a row is in the file, such as "line 7".
    separator: str  # It is empty unless the file is CSV.

    def fault(self, code: str, problem: str) -> IntakeError:
        """Build an IntakeError whose message is this file's name followed by `problem`."""
        return IntakeError(code, f"{self.file} {problem}.", self.file)


class LargeTable:
    """The one table of an upload, whose header can be looked at before its columns are read.

    The header is the row that has one of `key_names`, which are in lower case. Failing that, it is the first
    row that is as wide as the table.
    """

    def __init__(self, bundle: Bundle, key_names: Sequence[str]) -> None:
        self.name, self._bundle = data_file_name(bundle), bundle
        self._content = read_whole(bundle, self.name, MAX_CSV_BYTES, "a table")
        self._plain = split_plain_csv(self._content)
        header = self._plain.header if self._plain else []
        if not (set(key_names) & set(map(heading, header)) and header[-1]):
            self._plain, header = None, self._file.header(key_names)
        self._header = header
        self.names = {heading(name): name for name in header if name}  # As written, by the lower-case name.

    @cached_property
    def _file(self) -> DataFile:
        return DataFile(self._bundle, self.name, self._content)

    def fault(self, code: str, problem: str) -> IntakeError:
        """Build an IntakeError whose message is this file's name followed by `problem`."""
        return IntakeError(code, f"{self.name} {problem}.", self.name)

    def read(self, names: Sequence[str]) -> Columns:
        """Read the named columns. The first must be one, such as the id, that no row has as its value."""
        names = list(dict.fromkeys(names))
        return (self._plain and self._read_plain(self._plain, names)) or self._read_by_row(names)

    def _read_plain(self, plain: PlainCsv, names: Sequence[str]) -> Columns | None:
        """Read a regular CSV file, or return None if it needs anything skipped or reported."""
        headings = list(map(heading, self._header))
        if len(plain.ends) > MAX_ROWS + 1 or any(headings.count(heading(name)) != 1 for name in names):
            return None
        cells, room = {}, _MAX_PADDED_BYTES
        for name in names:
            starts, lengths = plain.spans(headings.index(heading(name)))
            room -= len(starts) * int(lengths.max(initial=0))
            if lengths.max(initial=0) > MAX_CELL_BYTES or room < 0:
                return None
            cells[name] = plain.texts(starts, lengths)
        first, title = cells[names[0]], self.names[heading(names[0])]
        if (first == b"").any() or (first == title.encode()).any():
            return None
        return Columns(self.name, cells, lambda row: f"line {row + 2}", chr(plain.data[plain.ends[0, 0]]))

    def _read_by_row(self, names: Sequence[str]) -> Columns:
        headings = {name: heading(name) for name in names}
        if odd := [name for name in names if "|" in name]:
            raise self.fault("table", f"has a bar (|) in the name of the column {odd[0]}. Rename that column")
        rows = self._file.each_row(list(headings.values()))
        places: list[str] = []
        chunks: dict[str, list[Texts]] = {name: [encode([])] for name in names}
        widths = dict.fromkeys(names, 0)
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            places += [row.place for row in some]
            for name, key in headings.items():
                texts = [row.cells[key] for row in some]
                if len(longest := max(texts, key=len)) > MAX_CELL_BYTES:
                    raise self.fault(
                        "too-large",
                        f"{some[texts.index(longest)].place}, {name}, has more than {MAX_CELL_BYTES:,} "
                        "characters. Check that the row is complete and in the right columns",
                    )
                chunks[name].append(encode(texts))
                widths[name] = max(widths[name], chunks[name][-1].itemsize)
                if len(places) * sum(widths.values()) > _MAX_PADDED_BYTES:
                    raise self.fault(
                        "too-large",
                        f"would take more than {wording.size(_MAX_PADDED_BYTES)} if each cell were as long "
                        "as the longest of its column. Shorten the cells of "
                        f"{max(names, key=widths.__getitem__)}",
                    )
        cells = {name: np.concatenate(chunks.pop(name)) for name in names}
        return Columns(self.name, cells, places.__getitem__, self._file.separator(list(headings.values())))
