"""A cached property that lets threads work on different objects at the same time."""

from collections.abc import Callable
from typing import Generic, Self, TypeVar, overload

Owner = TypeVar("Owner")
Value = TypeVar("Value")


class unlocked_cached_property(Generic[Owner, Value]):
    """Computes an attribute at its first use, and keeps it in the object.

    In Python 3.11, `functools.cached_property` holds one lock for all objects of a class while it computes a
    value. Threads that score different cases would take turns.
    """

    def __init__(self, compute: Callable[[Owner], Value]) -> None:
        self._compute = compute

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...

    @overload
    def __get__(self, instance: Owner, owner: type | None = None) -> Value: ...

    def __get__(self, instance: Owner | None, owner: type | None = None) -> Self | Value:
        if instance is None:
            return self
        value = self._compute(instance)
        # From now on, Python finds the object's own attribute first.
        vars(instance)[self._compute.__name__] = value
        return value
