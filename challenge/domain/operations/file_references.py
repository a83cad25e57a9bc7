"""Find what refers to a stored file.

This reads the models' foreign keys, so a new one needs no change here.
"""

from collections.abc import Iterator

from django.db.models import Exists, ForeignObjectRel, Model, OuterRef, Q, QuerySet

from challenge.models import StoredFile
from evaluation import wording


def referenced(model: type[Model] = StoredFile) -> Q:
    """Return a filter for the stored files that some row refers to.

    `model` may be a migration's StoredFile.
    """
    uses = (
        Exists(related_model._base_manager.filter(**{field_name: OuterRef("pk")}))
        for related_model, field_name in _foreign_keys_to(model)
    )
    return Q(*uses, _connector=Q.OR)


def describe_uses(sha256: str) -> str:
    """Name the database rows that refer to a stored file, as "the FIELD of MODEL ID".

    Return "" if there are none.
    """
    return wording.listing(
        (
            f"the {field_name} of {related_model._meta.verbose_name} {id_}"
            for related_model, field_name in _foreign_keys_to(StoredFile)
            for id_ in related_model._base_manager.filter(**{field_name: sha256}).values_list("pk", flat=True)
        ),
        most=5,
    )


def pages(files: QuerySet[StoredFile]) -> Iterator[list[StoredFile]]:
    """Yield a queryset of stored files in lists of 500, with one query each, so that no cursor stays open
    during slow work.
    """
    last = ""
    while page := list(files.filter(pk__gt=last).order_by("pk")[:500]):
        yield page
        last = page[-1].pk


def _foreign_keys_to(model: type[Model]) -> Iterator[tuple[type[Model], str]]:
    for relation in model._meta.get_fields(include_hidden=True):
        # A many-to-many relation is skipped, because its own table is listed too.
        if isinstance(relation, ForeignObjectRel) and not relation.many_to_many:
            yield relation.related_model, relation.field.name
