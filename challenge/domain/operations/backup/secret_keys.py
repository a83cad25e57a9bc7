"""Carry the secret key over to a restored site, which needs it to check its users' TOTP codes."""

import os
from collections.abc import Iterable
from pathlib import Path

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.utils.crypto import salted_hmac

from challenge.config import data_folder
from challenge.domain.errors import Conflict
from challenge.domain.operations.backup.manifests import BackupManifest
from challenge.domain.participants import second_factor
from evaluation import wording


def fingerprint(key: str | None = None) -> str:
    """Return a digest that identifies a secret key without revealing it.

    The default is the site's own key.
    """
    return salted_hmac("backup", "", secret=key, algorithm="sha256").hexdigest()


def comes_from_data_folder() -> bool:
    """Return whether the site's secret key comes from the file in its data folder."""
    path = settings.DATA / data_folder.KEY
    return bool(path.exists() and path.read_text().strip() == settings.SECRET_KEY)


def to_adopt(manifest: BackupManifest, folder: Path) -> str | None:
    """Return the SECRET_KEY from a backup that is being restored, or None if the site already uses the same
    key.

    Raise Conflict if the backup lacks the key, or if MEDALIST_SECRET_KEY is set to another.
    """
    if fingerprint() == manifest.key_fingerprint:
        return None
    path = manifest.key_path(folder)
    key = path.read_bytes().decode(errors="replace").strip() if path.exists() else ""
    if not key or fingerprint(key) != manifest.key_fingerprint:
        why = f"{path} is damaged or missing" if manifest.has_key else "the backup does not hold it"
        fix = f"Set MEDALIST_SECRET_KEY to the old site's key, because {why}."
    elif os.environ.get("MEDALIST_SECRET_KEY"):
        fix = f"Set MEDALIST_SECRET_KEY, on every host, to the old site's key, which is in {path}."
    else:
        return key
    raise Conflict("other-key", f"The backup was made under another secret key. {fix}")


def adopt(key: str) -> None:
    """Make a key the site's secret key, both in the data folder and in this process."""
    data_folder.replace_secret_key(settings.DATA, key)
    settings.SECRET_KEY = key  # For the migrations that follow.


def check_second_factors(totps: Iterable[Authenticator]) -> str | None:
    """Return a message that names the users whose TOTP the secret key cannot decrypt, or None if there are
    none.
    """
    names = []
    for totp in totps:
        try:
            second_factor.decrypt_secret(totp.data["secret"])
        except Conflict:
            names.append(totp.user.username)
    if not names:
        return None
    return (
        f"The secret key cannot decrypt the second factor of {wording.listing(names)}. Give this command the "
        "site's MEDALIST_SECRET_KEY. If the key is lost, reset each of these users' second factor."
    )
