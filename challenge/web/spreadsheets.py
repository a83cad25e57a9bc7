"""CSV downloads in which people's text stays text."""

import csv
from collections.abc import Iterable

from django.http import HttpResponse


def csv_download(name: str, rows: Iterable[Iterable[object]]) -> HttpResponse:
    response = HttpResponse("\ufeff", "text/csv; charset=utf-8")  # Excel needs the mark to read UTF-8.
    response["Content-Disposition"] = f'attachment; filename="{name}.csv"'
    csv.writer(response, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in rows)
    return response


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if cell is None or isinstance(cell, int | float):
        return cell
    text = str(cell)
    return (
        f"'{text}"
        if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
        else text
    )
