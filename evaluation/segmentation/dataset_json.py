"""Read the names of a segmentation task's labels and regions from the ground truth's `dataset.json`."""

import re
from typing import NamedTuple

from pydantic import ValidationError

from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle, read_json
from evaluation.segmentation.settings import SegmentationSettings


class LabelNames(NamedTuple):
    """The labels, the regions and the ignore label that a `dataset.json` declares."""

    labels: dict[int, str]
    regions: dict[str, list[int]] | None
    ignore_label: int | None


def read_label_names(truth: Bundle) -> LabelNames | None:
    """Read the ground truth's `dataset.json`. Return None if there is none, and raise BadTruth if it is
    unusable.

    AMOS and nnU-Net v1 write {"1": "spleen"}. nnU-Net v2 writes {"spleen": 1}, {"whole tumour": [1, 2]} for a
    region, and {"ignore": 3} for the ignore label. If any entry is a region, every entry is.
    """
    entry = truth.find("dataset.json")
    if entry is None:
        return None

    def bad_file(problem: str) -> BadTruth:
        message = f"{entry.name} {problem}. Correct it, or name the labels in the setting labels."
        return BadTruth(Problem.error("dataset-json", message, file=entry.name))

    document = read_json(truth, entry.name)
    listed = document.get("labels") if isinstance(document, dict) else None
    if not isinstance(listed, dict):
        raise bad_file('has no "labels" object')
    entries: list[tuple[str, list[int]]] = []
    for key, value in listed.items():
        name, numbers = (value, key) if _is_whole(key) and isinstance(value, str) else (key, value)
        members = numbers if isinstance(numbers, list) else [numbers]
        if not members or not all(map(_is_whole, members)):
            raise bad_file(f"gives {key!r} as {value!r}, not as a name with one label or a list of labels")
        entries.append((name, sorted({int(float(str(member))) for member in members})))

    ignored = [label for name, members in entries if name.casefold() == "ignore" for label in members]
    if len(ignored) > 1:
        raise bad_file("has more than one ignore label")
    scored = [(name, members) for name, members in entries if name.casefold() != "ignore" and members != [0]]
    has_regions = any(len(members) > 1 for _, members in scored)
    names: dict[int, str] = {}
    for name, members in scored:
        if len(members) == 1 and names.setdefault(members[0], name) != name:
            raise bad_file(f"names label {members[0]} twice")
    labels = {label: names.get(label, str(label)) for _, members in scored for label in members}
    declared = {
        "labels": labels,
        "regions": dict(scored) if has_regions else None,
        "ignore_label": ignored[0] if ignored else None,
    }
    try:
        checked = SegmentationSettings.model_validate(declared)
    except ValidationError as error:
        raise bad_file(f"has unusable labels: {error.errors()[0]['msg']}") from None
    return LabelNames(checked.labels or {}, checked.regions, checked.ignore_label)


def _is_whole(value: object) -> bool:
    return re.fullmatch(r"\s*-?[0-9]{1,9}(\.0)?\s*", str(value)) is not None
