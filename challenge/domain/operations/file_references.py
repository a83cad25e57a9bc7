"""What refers to a stored file. It is read from the models, so a new foreign key needs no change here."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Exists, ForeignObjectRel, OuterRef, Q, QuerySet

from challenge.models import StoredFile
from evaluation import wording


def referenced(model: Any = StoredFile) -> Q:
    """A condition on stored files. `model` may be a migration's."""
    uses = (Exists(user._base_manager.filter(**{key: OuterRef("pk")})) for user, key in _keys(model))
    return Q(*uses, _connector=Q.OR)


def users_of(sha256: str) -> str:
    """Such as "the truth of protocol 5f3a…". Empty if there are none."""
    return wording.listing(
        (
            f"the {key} of {user._meta.verbose_name} {id_}"
            for user, key in _keys(StoredFile)
            for id_ in user._base_manager.filter(**{key: sha256}).values_list("pk", flat=True)
        ),
        most=5,
    )


def pages(files: QuerySet[StoredFile]) -> Iterator[list[StoredFile]]:
    """A query for each, so that no cursor stays open during slow work."""
    last = ""
    while page := list(files.filter(pk__gt=last).order_by("pk")[:500]):
        yield page
        last = page[-1].pk


def _keys(model: Any) -> Iterator[tuple[Any, str]]:
    for relation in model._meta.get_fields(include_hidden=True):
        if isinstance(relation, ForeignObjectRel) and not relation.many_to_many:  # Its table is listed too.
            yield relation.related_model, relation.field.name
