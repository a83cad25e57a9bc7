"""The secret key, without which a restored site cannot check anyone's TOTP codes."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from django.conf import settings
from django.utils.crypto import salted_hmac

from challenge.config import data_folder
from challenge.domain.errors import Conflict
from challenge.domain.operations.backup.manifests import Manifest
from challenge.domain.participants import second_factor
from evaluation import wording


def fingerprint(key: str | None = None) -> str:
    return salted_hmac("backup", "", secret=key, algorithm="sha256").hexdigest()


def is_the_data_folders() -> bool:
    path = settings.DATA / data_folder.KEY
    return bool(path.exists() and path.read_text().strip() == settings.SECRET_KEY)


def to_adopt(manifest: Manifest, folder: Path) -> str | None:
    """The key that the data folder must take, or None if the right one is in force. Else it refuses."""
    if fingerprint() == manifest.key_fingerprint:
        return None
    path = manifest.key_path(folder)
    key = path.read_bytes().decode(errors="replace").strip() if path.exists() else ""
    if not key or fingerprint(key) != manifest.key_fingerprint:
        why = f"{path} is damaged or missing" if manifest.has_key else "the backup does not hold it"
        cure = f"Set MEDALIST_SECRET_KEY to the old site's: {why}."
    elif os.environ.get("MEDALIST_SECRET_KEY"):
        cure = f"Set MEDALIST_SECRET_KEY, on every host, to the line in {path}."
    else:
        return key
    raise Conflict("other-key", f"The backup was made under another secret key. {cure}")


def adopt(key: str) -> None:
    data_folder.replace_secret_key(settings.DATA, key)
    settings.SECRET_KEY = key  # For the migrations that follow.


def fault(totps: Iterable[Any]) -> str | None:
    names = []
    for totp in totps:
        try:
            second_factor.decrypt_secret(totp.data["secret"])
        except Conflict:
            names.append(totp.user.username)
    if not names:
        return None
    return (
        f"The secret key does not open the second factor of {wording.listing(names)}. Give this command the "
        "site's MEDALIST_SECRET_KEY. If the key is lost, reset each one's second factor."
    )
