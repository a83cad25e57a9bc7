"""Read scan names and JSON files of AMOS-MM, a data set of CT scans with radiology reports and questions."""

import re
from typing import NamedTuple

from pydantic import Field

from evaluation import wording
from evaluation.contract import Settings
from evaluation.intake.tables import DataFile, cell_text, heading

LIST_NAMES = ("training", "validation", "testing")
_EXTENSIONS = re.compile(r"\.(nii|nrrd|mha|mhd|dcm|png|jpe?g|gz)(\.?(nii|gz)){0,4}$", re.IGNORECASE)


class ScanSettings(Settings):
    """The settings of task kinds whose files may have the layout of the AMOS-MM data set."""

    list: str | None = Field(
        None,
        pattern=f"^({'|'.join(LIST_NAMES)})$",
        description=(
            "Which list of an AMOS-MM file to score: training, validation or testing. Needed only if "
            "several have entries."
        ),
    )


class ScanList(NamedTuple):
    """The scans from one of the lists (training, validation or testing) in an AMOS-MM data set file."""

    name: str | None  # Such as "validation". None if the file is a bare list or a single entry.
    scans: list[tuple[str, dict[str, object]]]  # Each scan's id, with its labels.


def scan_id(name: object) -> str:
    """Turn a scan's path into its id: the file name without its folder and extensions.

    Real files often have the wrong folder, or `nii.gz` twice.
    """
    return _EXTENSIONS.sub("", re.split(r"[/\\]", cell_text(name))[-1])


def read_object(file: DataFile, value: object, what: str) -> dict[str, object]:
    """Return a JSON object with its keys normalized to lower case. Null counts as an empty object.

    Other values raise IntakeError, whose message calls the value `what`.
    """
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise file.fault(
            f"has {cell_text(value)[:40]!r} where {what} should be an object with keys", "layout"
        )
    normalized = {heading(key): item for key, item in value.items()}
    if len(normalized) < len(value) and any(normalized[heading(key)] != item for key, item in value.items()):
        raise file.fault(f"gives one key two values in {what}, in different spellings. Keep one", "layout")
    return normalized


def read_scan_list(file: DataFile, preferred: str | None, *, exact: bool = False) -> ScanList | None:
    """Read the scans and their labels from an AMOS-MM data set file.

    Return None if the file has another layout.

    Such a file has lists of training, validation and testing scans, and `preferred` names the list to read.
    If the file fills only one other list, that one is read instead, unless `exact` is set.
    """
    document = file.document
    chosen = None
    if isinstance(document, dict):
        lists = {heading(key): value for key, value in document.items()}
        non_empty = [name for name in LIST_NAMES if isinstance(lists.get(name), list) and lists[name]]
        if non_empty and preferred not in non_empty and (len(non_empty) > 1 or (exact and preferred)):
            fix = "Send only the one that is scored" if not exact else "Name one in the setting list"
            raise file.fault(f"has entries under {wording.listing(non_empty)}. {fix}", "which-list")
        chosen = preferred if preferred in non_empty else next(iter(non_empty), None)
        document = lists[chosen] if chosen else [document]
    if not isinstance(document, list) or not any(_is_entry(item) for item in document):
        return None
    scans = []
    for number, item in enumerate(document, 1):
        entry = read_object(file, item, f"entry {number}")
        if not (scan := scan_id(entry.get("image"))):
            raise file.fault(f"has no image in entry {number}. Give the scan's file name there", "layout")
        scans.append((scan, read_object(file, entry.get("labels"), f"the labels of {scan}")))
    return ScanList(chosen, scans)


def _is_entry(value: object) -> bool:
    return isinstance(value, dict) and {"image", "labels"} <= set(map(heading, value))
