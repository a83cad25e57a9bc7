"""Tie a database to its file storage, by keeping the same random id in both.

A host with the wrong storage would accept uploads that no worker can read. A database with another site's
storage would delete that site's files as unused.
"""

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from challenge.models import Pairing

MARK = "site-mark"  # The name of the file in the storage that holds the id.


class WrongStorage(Exception):
    """The file storage does not belong to this database."""


def require() -> None:
    """Raise WrongStorage unless the file storage holds the same random id as this database.

    On a new site, write that id into the storage first.
    """
    pairing, _ = Pairing.objects.get_or_create(pk=1)
    stored_mark = _read()
    if stored_mark is None and not pairing.written:
        default_storage.save(MARK, ContentFile(pairing.mark.hex.encode()))
    elif stored_mark is None:
        message = (
            f"The storage {default_storage} is not this database's: it has no file {MARK}. Give every "
            "host the same MEDALIST_S3_URL or data folder. If you are moving the site's files, copy "
            "all of them."
        )
        raise WrongStorage(message)
    elif stored_mark != pairing.mark.hex:
        message = (
            f"The storage {default_storage} belongs to another database. Check DATABASE_URL, or give "
            "this site an empty data folder or MEDALIST_S3_URL."
        )
        raise WrongStorage(message)
    Pairing.objects.filter(written=False).update(written=True)


def _read() -> str | None:
    try:
        with default_storage.open(MARK) as stream:
            return bytes(stream.read(100)).decode(errors="replace").strip()
    except FileNotFoundError:
        return None
