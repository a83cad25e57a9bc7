"""Make a challenge's pictures, banner, people, sponsors and prizes match its definition, and the reverse.

A key that the definition leaves out keeps what the site has, so a file from before these keys existed
removes nothing.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

from challenge.domain.blueprints import (
    ChallengeBlueprint,
    Location,
    PersonBlueprint,
    PrizeBlueprint,
    SponsorBlueprint,
    from_row,
    picture_key,
)
from challenge.domain.challenges import front_page_lists, picture_uses, pictures
from challenge.domain.definitions import phase_attachments, plans
from challenge.domain.definitions.edit_session import EditSession, differing_fields
from challenge.domain.errors import Refused
from challenge.models import Challenge, Person, Picture, Prize, Sponsor
from evaluation import wording

KEYS = {"banner", "pictures", "people", "sponsors", "prizes"}

Item = TypeVar("Item", Person, Sponsor, Prize)
ItemBlueprint = PersonBlueprint | SponsorBlueprint | PrizeBlueprint


def describe(challenge: Challenge, include: Callable[[Picture], str]) -> dict[str, object]:
    """Return the values of `KEYS` for a challenge's definition. `include` gives each picture a path."""
    paths = {picture.pk: include(picture) for picture in challenge.pictures.select_related("file")}
    people, sponsors = challenge.people.all(), challenge.sponsors.all()
    placed = {
        challenge.banner_id,
        *(each.picture_id for each in people),
        *(each.picture_id for each in sponsors),
    }

    def path_of(picture_id: int | None) -> str:
        return paths[picture_id] if picture_id else ""

    return {
        "banner": path_of(challenge.banner_id),
        "pictures": [path for id_, path in paths.items() if id_ not in placed],
        "people": [from_row(PersonBlueprint, each, picture=path_of(each.picture_id)) for each in people],
        "sponsors": [from_row(SponsorBlueprint, each, picture=path_of(each.picture_id)) for each in sponsors],
        "prizes": [from_row(PrizeBlueprint, each) for each in challenge.prizes.all()],
    }


def update(session: EditSession, challenge: Challenge, blueprint: ChallengeBlueprint) -> None:
    """Apply the front page's part of an imported definition. Call this once its texts have been saved."""
    named = _pictures_named_in(blueprint)
    if blueprint.pictures is not None:
        _delete_other_pictures(session, challenge, blueprint, named)
    by_path = _add_pictures(session, challenge, named)
    if blueprint.banner is not None and challenge.banner != (banner := by_path.get(blueprint.banner)):
        details = plans.differences({"banner": _name_of(challenge.banner)}, {"banner": _name_of(banner)})
        pictures.set_banner(challenge, banner, by=session.by)
        session.record("change", f"banner of challenge {challenge.slug}", details)
    if blueprint.people is not None:
        _update_list(session, challenge, Person, blueprint.people, "people", by_path)
    if blueprint.sponsors is not None:
        _update_list(session, challenge, Sponsor, blueprint.sponsors, "sponsors", by_path)
    if blueprint.prizes is not None:
        _update_list(session, challenge, Prize, blueprint.prizes, "prizes", by_path)
    _note_missing_pictures(session, challenge)


def _pictures_named_in(blueprint: ChallengeBlueprint) -> dict[str, Location]:
    """Return the path of each picture that a definition names, with a place at which it does."""
    named: dict[str, Location] = {blueprint.banner or "": ("banner",)}
    named |= {path: ("pictures", index) for index, path in enumerate(blueprint.pictures or ())}
    named |= {each.picture: ("people", index, "picture") for index, each in enumerate(blueprint.people or ())}
    named |= {
        each.picture: ("sponsors", index, "picture") for index, each in enumerate(blueprint.sponsors or ())
    }
    return {path: place for path, place in named.items() if path}


def _delete_other_pictures(
    session: EditSession, challenge: Challenge, blueprint: ChallengeBlueprint, named: dict[str, Location]
) -> None:
    """Delete the pictures that a definition does not name, unless something that it leaves alone has them."""
    keys = (picture_key(path) for path in named)
    others = challenge.pictures.exclude(
        name__in=[session.contents[key].name for key in keys if key in session.contents]
    )
    if blueprint.banner is None and challenge.banner_id:
        others = others.exclude(pk=challenge.banner_id)
    for planned, listed in ((blueprint.people, challenge.people), (blueprint.sponsors, challenge.sponsors)):
        if planned is None:
            others = others.exclude(pk__in=[each.picture_id for each in listed.all() if each.picture_id])
    uses = picture_uses.by_name(challenge) if others else {}
    for picture in others:
        details = [f"used for {wording.listing(uses[picture.name])}"] if picture.name in uses else []
        pictures.remove(picture, by=session.by)
        session.record("delete", f"picture {picture.name}", details)
    challenge.refresh_from_db(fields=["banner"])


def _add_pictures(
    session: EditSession, challenge: Challenge, named: dict[str, Location]
) -> dict[str, Picture]:
    """Add or replace the pictures that a definition names, and return them by their paths."""
    existing = {picture.name: picture for picture in challenge.pictures.all()}
    path_by_name: dict[str, str] = {}
    by_path = {}
    for path, place in named.items():
        with session.catching_refusal(f"picture {path}", place):
            content = session.content(picture_key(path))
            first_path = path_by_name.setdefault(content.name, path)
            if session.content(picture_key(first_path)).sha256 != content.sha256:
                raise Refused("repeated", f"{first_path} has the same name on the site. Rename one of them.")
            old = existing.get(content.name)
            if old is None or old.file_id != content.sha256:
                file = session.use_file(picture_key(path)).stored
                stored = pictures.StoredPicture(content.name, file, content.media_type)
                existing[content.name] = pictures.add(challenge, stored, by=session.by, replace=True)
                detail = f"file: {path}, {wording.size(content.size)}"
                session.record("change" if old else "add", f"picture {content.name}", [detail])
                if phase_attachments.is_ground_truth(session, path, content.sha256, challenge):
                    session.plan.notes.append(
                        f"The picture {path} is ground truth, and anyone can open it once the challenge is "
                        "published. Remove it if it must stay secret."
                    )
            by_path[path] = existing[content.name]
    return by_path


def _update_list(
    session: EditSession,
    challenge: Challenge,
    model: type[Item],
    blueprints: Sequence[ItemBlueprint],
    key: str,
    by_path: dict[str, Picture],
) -> None:
    """Add, change, delete and reorder people, sponsors or prizes, which are matched by their names."""
    noun = model._meta.model_name
    unmatched = list(model.objects.filter(challenge=challenge))
    items = [_take_named(unmatched, planned.name) or model(challenge=challenge) for planned in blueprints]
    for item in unmatched:
        front_page_lists.remove(item, by=session.by)
        session.record("delete", f"{noun} “{item.name}”")
    positions = [item.position for item in items if item.pk]
    for index, (item, planned) in enumerate(zip(items, blueprints, strict=True)):
        values: dict[str, object] = planned.model_dump()
        if "picture" in values:
            values["picture"] = by_path.get(str(values["picture"]))
        with session.catching_refusal(f"{noun} “{planned.name}”", (key, index)):
            _save_item(session, item, values, f"{noun} “{planned.name}”")
    saved = [item for item in items if item.pk]
    if saved != list(model.objects.filter(challenge=challenge)):
        for place, item in enumerate(saved, start=1):
            front_page_lists.move(item, place, by=session.by)
    if positions != sorted(positions):
        session.record("change", f"order of the {key}", [wording.listing(each.name for each in blueprints)])


def _take_named(items: list[Item], name: str) -> Item | None:
    names = [item.name for item in items]
    return items.pop(names.index(name)) if name in names else None


def _save_item(session: EditSession, item: Item, values: dict[str, object], subject: str) -> None:
    if item.pk is None:
        front_page_lists.save(item, values, by=session.by)
        shown = {field: _name_of(value) for field, value in values.items() if field != "name"}
        session.record("add", subject, plans.outline(shown))
    elif changed := differing_fields(item, values):
        before = {field: _name_of(getattr(item, field)) for field in changed}
        front_page_lists.save(item, changed, by=session.by)
        after = {field: _name_of(value) for field, value in changed.items()}
        session.record("change", subject, plans.differences(before, after))


def _name_of(value: object) -> object:
    return value.name if isinstance(value, Picture) else value


def _note_missing_pictures(session: EditSession, challenge: Challenge) -> None:
    present = set(challenge.pictures.values_list("name", flat=True))
    for name, places in picture_uses.by_name(challenge).items():
        if name not in present:
            session.plan.notes.append(
                f"The picture {name} is missing from {wording.listing(places)}. Add it to `pictures`."
            )
