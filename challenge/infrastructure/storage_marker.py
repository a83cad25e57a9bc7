"""Ties a database to its storage.

A host with another storage would take uploads that no worker can read. A database with another site's
storage would clean that site's files away.
"""

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from challenge.models import Pairing

MARK = "site-mark"  # Its name in the storage.


class WrongStorage(Exception):
    """The file storage does not belong to this database."""


def require() -> None:
    """Raise WrongStorage unless the storage is this database's. A new site takes an unmarked one."""
    ours, _ = Pairing.objects.get_or_create(pk=1)
    found = _read()
    if found is None and not ours.written:
        default_storage.save(MARK, ContentFile(ours.mark.hex.encode()))
    elif found is None:
        message = (
            f"The storage {default_storage} is not this database's: it has no file {MARK}. Give every "
            "host the same MEDALIST_S3_URL or data folder. To move the files, copy all of them."
        )
        raise WrongStorage(message)
    elif found != ours.mark.hex:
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
