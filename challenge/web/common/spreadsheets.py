"""CSV downloads in which people's text stays text."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from django.http import StreamingHttpResponse

from challenge.web.common.requests import attached

LINE_END = "\r\n"


def csv_download(
    name: str, rows: Iterable[Iterable[object]], *, for_excel: bool = True
) -> StreamingHttpResponse:
    def pieces(left: Iterator[Iterable[object]]) -> Iterator[str]:
        while some := list(islice(left, 1_000)):
            yield csv_text(some)

    return csv_text_download(name, pieces(iter(rows)), for_excel=for_excel)


def csv_text_download(name: str, pieces: Iterable[str], *, for_excel: bool = True) -> StreamingHttpResponse:
    """Send text from `csv_text`. Excel needs a mark to read UTF-8, which R may take for part of a heading."""
    marked = chain(["\ufeff"] if for_excel else [], pieces)
    return attached(StreamingHttpResponse(marked, "text/csv; charset=utf-8"), f"{name}.csv")


def csv_text(rows: Iterable[Iterable[object]], *, line_end: str = LINE_END) -> str:
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC, lineterminator=line_end)
    writer.writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if cell is None or isinstance(cell, (int, float)):
        return cell
    text = str(cell)
    if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")):
        return f"'{text}"
    return text
