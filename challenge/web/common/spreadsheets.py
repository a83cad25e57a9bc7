"""Write CSV downloads in which a spreadsheet cannot mistake users' text for a formula."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from django.http import StreamingHttpResponse

from challenge.http.downloads import as_attachment

LINE_END = "\r\n"


def csv_download(
    name: str, rows: Iterable[Iterable[object]], *, for_excel: bool = True
) -> StreamingHttpResponse:
    """Stream rows as a CSV download. `name` is the file name without its extension."""

    def chunks(remaining: Iterator[Iterable[object]]) -> Iterator[str]:
        while batch := list(islice(remaining, 1_000)):
            yield csv_text(batch)

    return csv_text_download(name, chunks(iter(rows)), for_excel=for_excel)


def csv_text_download(name: str, chunks: Iterable[str], *, for_excel: bool = True) -> StreamingHttpResponse:
    """Stream text that is already formatted as CSV, as a download.

    Excel needs a byte order mark to read UTF-8. R may take that mark for part of the first column's name.
    """
    content = chain(["\ufeff"] if for_excel else [], chunks)
    return as_attachment(StreamingHttpResponse(content, "text/csv; charset=utf-8"), f"{name}.csv")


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
