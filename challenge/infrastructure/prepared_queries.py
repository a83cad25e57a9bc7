"""Compile a query to SQL once, and run it many times with other values.

Django takes ten times as long to build a query with a few subqueries as the database takes to answer it. That
matters only where requests wait for each other, as uploads do for their phase's lock.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar
from uuid import UUID

from django.db import connection
from django.db.models import Model, QuerySet, UUIDField
from django.db.models.expressions import RawSQL

Row = TypeVar("Row", bound=Model)
Parameter = RawSQL  # In a filter, it stands for a value that is given when the query is run.
Value = int | str | UUID


@dataclass(frozen=True)
class _Placeholder:
    position: int


class PreparedQuery(Generic[Row]):
    """A decorator for a function that builds a queryset of model instances from `Parameter`s alone.

    The function runs only once, so it must not read the time, the settings or the database. Calling the
    result with one value for each parameter returns the rows.
    """

    def __init__(self, build: Callable[..., QuerySet[Row]]) -> None:
        self._build = build

    @cached_property
    def _compiled(self) -> tuple[type[Row], str, tuple[object, ...]]:
        count = len(inspect.signature(self._build).parameters)
        queryset = self._build(*(RawSQL("%s", [_Placeholder(position)]) for position in range(count)))
        return queryset.model, *queryset.query.sql_with_params()

    def __call__(self, *values: Value) -> list[Row]:
        model, sql, parameters = self._compiled
        given = [
            UUIDField().get_db_prep_value(each, connection) if isinstance(each, UUID) else each
            for each in values
        ]
        filled = [given[each.position] if isinstance(each, _Placeholder) else each for each in parameters]
        return list(model._default_manager.raw(sql, filled))
