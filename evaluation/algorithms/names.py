"""Tell from a file's path which case it belongs to.

An *owner* is what input files are named after: a case, or for some kinds its unit, such as a scan.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote

from evaluation.contract import Algorithms, Manifest, Settings

SEPARATORS = "-_. "
_EXTENSION = re.compile(r"(\.[a-z][a-z0-9]{0,5})?\.(gz|xz|bz2)$|\.[a-z][a-z0-9]{0,5}$", re.IGNORECASE)
_CHANNEL = re.compile(r"_\d{4}$")  # nnU-Net's mark of a scan's channel.
_DETACHED_HEADERS = (".mhd", ".nhdr")
_DETACHED_DATA = (".raw", ".zraw", ".raw.gz")


def split_extension(name: str) -> tuple[str, str]:
    """Split a path into the rest and its extension, which may be a double one such as `.nii.gz`."""
    found = _EXTENSION.search(name)
    return (name[: found.start()], found[0].casefold()) if found else (name, "")


def has_channel(name: str) -> bool:
    """Return whether a file is named as one of nnU-Net's channels, like `CASE_0001.nii.gz`."""
    return _CHANNEL.search(split_extension(name)[0]) is not None


def is_detached_header(name: str) -> bool:
    return name.casefold().endswith(_DETACHED_HEADERS)


def is_detached_data(name: str) -> bool:
    return name.casefold().endswith(_DETACHED_DATA)


def folder_name(owner: str) -> str:
    """Turn an id into a name that is safe for a folder, and that no other id gets."""
    return quote(owner, safe="").replace(".", "%2E")


def owners_of_cases(manifest: Manifest, rules: Algorithms[Settings]) -> dict[str, str]:
    """Map the id of each scored or excluded case to what its input files are named after."""
    described = (*manifest.cases, *manifest.excluded)
    units = {case.id: case.unit or case.id for case in described} if rules.inputs_by_unit else {}
    return {id_: units.get(id_, id_) for id_ in (*manifest.ids, *(case.id for case in described))}


class Ownership(NamedTuple):
    owner: str
    depth: int  # How many of the path's folders come before the folder or file that names the owner.


class OwnerFinder:
    """Finds a file's owner by a folder in its path, or else by its name, in any letter case."""

    def __init__(self, owners: Iterable[str]) -> None:
        self._exact = set(owners)
        self._folded = {owner.casefold(): owner for owner in sorted(self._exact)}

    def named(self, text: str) -> str | None:
        """Return the owner that a text names exactly, perhaps with an extension."""
        for name in (text, split_extension(text)[0]):
            if owner := name if name in self._exact else self._folded.get(name.casefold()):
                return owner
        return None

    def find(self, path: str) -> Ownership | None:
        parts = path.split("/")
        for depth in range(len(parts) - 1):
            # The folders PATIENT/VISIT are the case PATIENT_VISIT, and an id may itself be a path.
            pair = parts[depth : depth + 2]
            names = ("/".join(parts[depth:]), "_".join(pair), parts[depth])
            if owner := next(filter(None, map(self.named, names)), None):
                return Ownership(owner, depth)
        owner = self.named(parts[-1]) or self._in_name(split_extension(parts[-1])[0])
        return Ownership(owner, len(parts) - 1) if owner else None

    def _in_name(self, stem: str) -> str | None:
        """Find the longest id that begins a name, as in `CASE_0000`, or stands later, as in `ct_CASE`."""
        gaps = [index for index, character in enumerate(stem) if character in SEPARATORS][:20]
        for start in (0, *(gap + 1 for gap in gaps)):
            for end in (len(stem), *reversed(gaps)):
                words = stem[start:end]
                # A number that stands later is as likely a slice or a channel.
                if words and not (start and words.isdecimal()) and (owner := self.named(words)):
                    return owner
        return None
