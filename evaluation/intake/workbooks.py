"""Read the cells of an xlsx workbook as text."""

import datetime
import io
import itertools
import warnings
import zipfile
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evaluation import wording
from evaluation.intake.errors import IntakeError, damaged, raise_if_out_of_memory

if TYPE_CHECKING:
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

MAX_UNPACKED_BYTES = 128 * 10**6
MAX_CELLS = 5_000_000
_MAX_COLUMNS = 100


@dataclass(frozen=True)
class UnreadableCell:
    """A placeholder for a spreadsheet cell whose text, as it was typed, cannot be recovered.

    It causes an error only if the caller asks for its column.
    """

    description: str


Worksheet = list[tuple[int, list[str | UnreadableCell]]]  # Each row that is not empty, with its number.


def read_sheets(data: bytes, name: str) -> dict[str, Worksheet]:
    """Read the visible sheets of an xlsx workbook, by their titles."""
    import openpyxl  # It uses defusedxml, which refuses entities.

    try:
        _require_small(data, name)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # openpyxl warns about the styles and extensions that it drops.
            results, formulas = (
                openpyxl.load_workbook(
                    io.BytesIO(data), read_only=True, data_only=data_only, keep_links=False
                )
                for data_only in (True, False)
            )
            visible = [sheet for sheet in results.worksheets if sheet.sheet_state == "visible"]
            cell_counter = itertools.count()
            return {
                sheet.title: _read_sheet(sheet, formulas[sheet.title], cell_counter, name)
                for sheet in visible
            }
    except IntakeError:
        raise
    # openpyxl reads from memory here, so whatever it raises is caused by the file.
    except Exception as error:
        raise_if_out_of_memory(error)
        raise damaged(name, f"it cannot be read as an xlsx workbook: {error}") from None


def _require_small(data: bytes, name: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            message = (
                f"{name} unpacks to more than {wording.size(MAX_UNPACKED_BYTES)}. Save the table as CSV."
            )
            raise IntakeError("too-large", message, name)


def _read_sheet(
    results: "ReadOnlyWorksheet",
    formulas: "ReadOnlyWorksheet",
    cell_counter: "itertools.count[int]",
    name: str,
) -> Worksheet:
    for sheet in (results, formulas):
        sheet.reset_dimensions()  # Some programs declare too few rows.
    rows: Worksheet = []
    for number, (cells, formula_cells) in enumerate(
        zip(results.iter_rows(), formulas.iter_rows(), strict=True), 1
    ):
        for _ in range(max(1, len(cells))):
            if next(cell_counter) > MAX_CELLS:
                raise IntakeError(
                    "too-large",
                    f"{name} has more than {MAX_CELLS:,} cells, which is the limit for a workbook. Save the "
                    "table as CSV.",
                    name,
                )
        row = [
            _cell_text(cell, formula_cell)
            for cell, formula_cell in zip(cells[:_MAX_COLUMNS], formula_cells, strict=False)
        ]
        if any(row):
            rows.append((number, row))
    return rows


def _cell_text(cell: "ReadOnlyCell", formula_cell: "ReadOnlyCell") -> str | UnreadableCell:
    from openpyxl.utils.escape import unescape

    match cell.value:
        case None if formula_cell.data_type == "f" and cell.data_type != "str":
            return UnreadableCell("a formula with no saved result")
        case None:
            return ""
        case str(text):
            return UnreadableCell(f"the error {text}") if cell.data_type == "e" else unescape(text)
        case datetime.date() | datetime.time() | datetime.timedelta():
            return UnreadableCell("a date or time, which the spreadsheet may have made of your text")
        case bool(value):
            return str(value)
        case number if "%" in cell.number_format:
            return f"{number * 100:.15g}%"
        case number:
            return f"{number:.15g}"
