"""Let a decorator attach a setting to a view for middleware to read, as Django's `csrf_exempt` does.

A mark is an attribute of the view function, so it survives other decorators that use `functools.wraps`.
"""

from collections.abc import Callable
from typing import Generic, TypeVar

from django.http import HttpRequest

Value = TypeVar("Value")
View = TypeVar("View", bound=Callable[..., object])

_PREFIX = "medalist_"


class ViewMark(Generic[Value]):
    """A per-view setting for middleware, such as a rate limit, with a default for views
    that do not set it.
    """

    def __init__(self, name: str, default: Value) -> None:
        self._attribute = _PREFIX + name
        self._default = default

    def decorator(self, value: Value) -> Callable[[View], View]:
        """Return a decorator that stores a value of this setting on a view, for middleware to read."""

        def mark(view: View) -> View:
            setattr(view, self._attribute, value)
            return view

        return mark

    def of_view(self, view: object) -> Value:
        return getattr(view, self._attribute, self._default)

    def of_request(self, request: HttpRequest) -> Value:
        """Return the value that a decorator set, such as a rate limit, on the view that handles a request, or
        else the default.
        """
        return self.of_view(request.resolver_match.func) if request.resolver_match else self._default


def copy_marks(source: object, target: object) -> None:
    """Copy the attributes that our decorators set on a view, such as its rate limit, to a function that wraps
    the view.
    """
    for name, value in vars(source).items():
        if name.startswith(_PREFIX):
            setattr(target, name, value)
