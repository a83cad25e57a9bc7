"""Long lists, a page at a time."""

from collections.abc import Sequence
from typing import TypeVar
from urllib.parse import urlencode

from django.http import HttpRequest

PAGE = 100
T = TypeVar("T")


def paged(
    request: HttpRequest, items: Sequence[T], page: int, **query: str | None
) -> tuple[Sequence[T], str | None]:
    """One page, and the address of the next. `query` pins defaults that could change between pages."""
    pinned = urlencode({name: value for name, value in query.items() if value} | {"page": page + 1})
    following = request.build_absolute_uri(f"{request.path}?{pinned}") if len(items) > page * PAGE else None
    return items[(page - 1) * PAGE : page * PAGE], following
