"""Add, replace and remove a challenge's pictures, and choose its banner."""

from dataclasses import dataclass

from django.core.files import File
from django.core.files.base import ContentFile
from django.db import transaction

from challenge.domain.blueprints import MAX_PICTURES
from challenge.domain.common import audit, files, locks, picture_files
from challenge.domain.errors import Conflict, Refused
from challenge.models import Challenge, Picture, StoredFile, User


@dataclass(frozen=True)
class StoredPicture:
    """A picture's file that has been cleaned and stored, and the name that suits it."""

    name: str
    file: StoredFile
    media_type: str


def store(content: File[bytes]) -> StoredPicture:
    """Check, clean and store an uploaded picture. This can be slow, so call it outside any transaction."""
    filename = content.name or "The file"
    content.seek(0)
    cleaned = picture_files.clean(content, filename)
    name = picture_files.name_for(filename, cleaned.media_type)
    return StoredPicture(name, files.store(ContentFile(cleaned.content)), cleaned.media_type)


@transaction.atomic
def add(challenge: Challenge, stored: StoredPicture, *, by: User | None, replace: bool = False) -> Picture:
    """Add a picture to a challenge, and return it.

    If another picture has its name, the new one gets a number, or with `replace` takes the other's place.
    """
    locks.lock_challenge(challenge)
    existing = {picture.name: picture for picture in challenge.pictures.all()}
    values = {"file": stored.file, "media_type": stored.media_type}
    stem, _, extension = stored.name.rpartition(".")
    name, number = stored.name, 1
    while name in existing:
        if replace or existing[name].file_id == stored.file.pk:
            audit.save_changes(by, "picture.replaced", existing[name], values)
            return existing[name]
        number += 1
        name = picture_files.name_for(f"{stem[: picture_files.MAX_STEM - 5]}-{number}.{extension}")
    if len(existing) >= MAX_PICTURES:
        raise Conflict("too-many", f"A challenge can have {MAX_PICTURES} pictures. Remove one first.")
    picture = Picture.objects.create(challenge=challenge, name=name, **values)
    audit.record(by, "picture.added", picture, after={"name": name, "file": stored.file})
    return picture


@transaction.atomic
def remove(picture: Picture, *, by: User | None) -> None:
    """Remove a picture. If it is the banner, a portrait or a logo, that place is left empty."""
    locks.lock_challenge(picture.challenge)
    audit.record(by, "picture.removed", picture, before={"name": picture.name, "file": picture.file})
    picture.delete()


@transaction.atomic
def set_banner(challenge: Challenge, picture: Picture | None, *, by: User | None) -> None:
    locks.lock_challenge(challenge)
    require_own(challenge, picture)
    challenge.refresh_from_db(fields=["banner"])
    names = (str(challenge.banner or "none"), str(picture or "none"))
    audit.save_changes(by, "challenge.changed", challenge, {"banner": picture}, derived={"banner": names})


def require_own(challenge: Challenge, picture: Picture | None) -> None:
    if picture and not challenge.pictures.filter(pk=picture.pk).exists():
        raise Refused("invalid", f"This challenge has no picture {picture}. Upload it first.")
