"""What the kinds about scans' texts share: how scans are named, and the layout of the AMOS-MM data set."""

import re
from typing import Any

from pydantic import Field

from evaluation import wording
from evaluation.contract import Settings
from evaluation.intake.tables import DataFile, cell_text, heading

LISTS = ("training", "validation", "testing")
_EXTENSIONS = re.compile(r"\.(nii|nrrd|mha|mhd|dcm|png|jpe?g|gz)(\.?(nii|gz)){0,4}$", re.IGNORECASE)


class ScanSettings(Settings):
    list: str | None = Field(
        None,
        pattern=f"^({'|'.join(LISTS)})$",
        description="training, validation or testing, if several of the data set's lists have entries.",
    )


def scan_id(name: object) -> str:
    """The base name without its extensions. Real entries have the wrong folder, or `nii.gz` twice."""
    return _EXTENSIONS.sub("", re.split(r"[/\\]", cell_text(name))[-1])


def keyed(file: DataFile, value: Any, what: str) -> dict[str, Any]:
    """An object's values by key, in any letter case. Null is empty."""
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise file.fault(
            f"has {cell_text(value)[:40]!r} where {what} should be an object with keys", "layout"
        )
    found = {heading(key): each for key, each in value.items()}
    if len(found) < len(value) and any(found[heading(key)] != each for key, each in value.items()):
        raise file.fault(f"gives one key two values in {what}, in different spellings. Keep one", "layout")
    return found


def entries(
    file: DataFile, preferred: str | None, *, exact: bool = False
) -> tuple[str | None, list[tuple[str, dict[str, Any]]]] | None:
    """The list that is used, and each of its scans with its labels. None if the file has another layout.

    With `exact`, as for truth, no other list than the `preferred` one will do.
    """
    document, chosen = file.document, None
    if isinstance(document, dict):
        top = {heading(key): value for key, value in document.items()}
        filled = [name for name in LISTS if isinstance(top.get(name), list) and top[name]]
        if filled and preferred not in filled and (len(filled) > 1 or (exact and preferred)):
            cure = "Send only the one that is scored" if not exact else "Name one in the setting list"
            raise file.fault(f"has entries under {wording.listing(filled)}. {cure}", "which-list")
        chosen = preferred if preferred in filled else next(iter(filled), None)
        document = top[chosen] if chosen else [document]
    if not isinstance(document, list) or not any(_is_entry(each) for each in document):
        return None
    found = []
    for number, each in enumerate(document, 1):
        entry = keyed(file, each, f"entry {number}")
        if not (scan := scan_id(entry.get("image"))):
            raise file.fault(f"has no image in entry {number}. Give the scan's file name there", "layout")
        found.append((scan, keyed(file, entry.get("labels"), f"the labels of {scan}")))
    return chosen, found


def _is_entry(value: Any) -> bool:
    return isinstance(value, dict) and {"image", "labels"} <= set(map(heading, value))
