"""Format rows as CSV in which a spreadsheet cannot mistake users' text for a formula."""

import csv
import io
from collections.abc import Iterable

LINE_END = "\r\n"


def csv_text(rows: Iterable[Iterable[object]], *, line_end: str = LINE_END) -> str:
    """Format rows as CSV, with all text quoted and made safe for spreadsheets."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator=line_end)
    writer.writerows(map(_escape_formula, row) for row in rows)
    return text.getvalue()


def _escape_formula(cell: object) -> object:
    """Put an apostrophe before text that starts like a formula, so that a spreadsheet does not run it."""
    if cell is None or isinstance(cell, (int, float)):
        return cell
    text = str(cell)
    if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")):
        return f"'{text}"
    return text
