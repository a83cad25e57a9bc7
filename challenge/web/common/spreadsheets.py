"""Send tables as CSV downloads."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from django.http import StreamingHttpResponse

from challenge.http.downloads import as_attachment
from challenge.infrastructure.csv_text import csv_text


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
