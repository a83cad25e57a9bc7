"""Split the API's long lists into pages."""

from collections.abc import Sequence
from typing import TypeVar
from urllib.parse import urlencode

from django.http import HttpRequest

PAGE = 100
T = TypeVar("T")


def paged(
    request: HttpRequest, items: Sequence[T], page: int, **query: str | None
) -> tuple[Sequence[T], str | None]:
    """Return one page of a list, and the URL of the next page or None if this is the last.

    `query` has parameters to add to that URL, so that a default, such as the current phase, cannot change
    between pages.
    """
    next_url = None
    if len(items) > page * PAGE:
        parameters = urlencode({name: value for name, value in query.items() if value} | {"page": page + 1})
        next_url = request.build_absolute_uri(f"{request.path}?{parameters}")
    return items[(page - 1) * PAGE : page * PAGE], next_url
