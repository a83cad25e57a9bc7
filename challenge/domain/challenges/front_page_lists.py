"""Edit the lists on a challenge's front page: its organizers by name, its sponsors and its prizes."""

from collections.abc import Mapping
from typing import TypeVar

from django.core.exceptions import ValidationError
from django.db import transaction

from challenge.domain.blueprints import MAX_LIST_ITEMS
from challenge.domain.challenges import pictures
from challenge.domain.common import audit, locks
from challenge.domain.errors import Conflict, NotFound, Refused
from challenge.models import Person, Prize, Sponsor, User

Item = TypeVar("Item", bound=Person | Sponsor | Prize)


@transaction.atomic
def save(item: Item, values: Mapping[str, object], *, by: User | None) -> Item:
    """Add a new person, sponsor or prize to the end of its list, or change an existing one, and return it."""
    locks.lock_challenge(item.challenge)
    listed = _list_of(item)
    stored = listed[_index_in(listed, item)] if item.pk else None
    for field, value in values.items():
        setattr(item, field, value)
    pictures.require_own(item.challenge, getattr(item, "picture", None))
    try:
        item.full_clean()
    except ValidationError as error:
        raise Refused("invalid", " ".join(error.messages)) from None
    if stored:
        audit.save_changes(by, f"{item._meta.model_name}.changed", stored, values)
        return stored
    if len(listed) >= MAX_LIST_ITEMS:
        raise Conflict("too-many", f"The list can have {MAX_LIST_ITEMS} entries. Remove one first.")
    item.position = listed[-1].position + 1 if listed else 0
    item.save()
    audit.record(by, f"{item._meta.model_name}.added", item, after=values)
    return item


@transaction.atomic
def remove(item: Person | Sponsor | Prize, *, by: User | None) -> None:
    locks.lock_challenge(item.challenge)
    audit.record(by, f"{item._meta.model_name}.removed", item, before={"name": item.name})
    item.delete()


@transaction.atomic
def move(item: Person | Sponsor | Prize, place: int, *, by: User | None) -> None:
    """Move a person, sponsor or prize to a place in its list, where 1 is the first."""
    locks.lock_challenge(item.challenge)
    listed = _list_of(item)
    old_place = _index_in(listed, item) + 1
    place = min(max(place, 1), len(listed))
    if place == old_place:
        return
    listed.insert(place - 1, listed.pop(old_place - 1))
    for position, each in enumerate(listed):
        type(item).objects.filter(pk=each.pk).exclude(position=position).update(position=position)
    audit.record(
        by,
        f"{item._meta.model_name}.moved",
        item,
        before={"place": old_place},
        after={"name": item.name, "place": place},
    )


def _list_of(item: Item) -> list[Item]:
    return list(type(item)._default_manager.filter(challenge=item.challenge))  # type: ignore[arg-type]


def _index_in(listed: list[Item], item: Item) -> int:
    if item not in listed:
        raise NotFound("not-found", f"{item} has just been removed from the list.")
    return listed.index(item)
