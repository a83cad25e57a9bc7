"""Which labels are scored, under what names and tolerances."""

import re
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from evaluation import wording
from evaluation.contract import BadTruth, Manifest, Problem
from evaluation.intake import Bundle, read_json
from evaluation.segmentation.settings import AMOS_LABELS, DEFAULT_TOLERANCE_MM, SegmentationSettings


@dataclass(frozen=True)
class Organ:
    label: int
    name: str
    tolerance_mm: float


def choose_organs(truth: Bundle, settings: SegmentationSettings) -> list[Organ]:
    labels = settings.labels or _dataset_labels(truth) or AMOS_LABELS
    given = settings.tolerance_mm
    if not isinstance(given, dict):
        return [Organ(label, name, given) for label, name in labels.items()]

    keys = {str(label): label for label in labels} | {n.casefold(): label for label, n in labels.items()}
    own: dict[int, float] = {}
    for key, tolerance in given.items():
        if key == "default":
            continue
        label = keys.get(key.casefold())
        if label is None or own.setdefault(label, tolerance) != tolerance:
            message = (
                f"The setting tolerance_mm names {key!r}, which is no organ or has two tolerances. "
                f"The organs are {wording.listing(labels.values())}."
            )
            raise BadTruth(Problem.error("tolerance", message))
    default = given.get("default", DEFAULT_TOLERANCE_MM)
    return [Organ(label, name, own.get(label, default)) for label, name in labels.items()]


def organs_of(manifest: Manifest) -> list[Organ]:
    listed: Any = manifest.details["organs"]
    return [Organ(**organ) for organ in listed]


def left_right_pairs(organs: list[Organ]) -> list[tuple[Organ, Organ]]:
    """Organs whose names differ only in the words "left" and "right"."""
    by_words = {tuple(re.findall(r"[^\W_]+", organ.name.casefold())): organ for organ in organs}
    return [
        (organ, twin)
        for words, organ in by_words.items()
        if "left" in words and (twin := by_words.get(tuple("right" if w == "left" else w for w in words)))
    ]


def _dataset_labels(truth: Bundle) -> dict[int, str] | None:
    """AMOS and nnU-Net v1 write {"1": "spleen"}; nnU-Net v2 writes {"spleen": 1}."""
    entry = truth.find("dataset.json")
    if entry is None:
        return None

    def refuse(fault: str) -> BadTruth:
        message = f"{entry.name} {fault}. Correct it, or name the organs in the setting labels."
        return BadTruth(Problem.error("dataset-json", message, file=entry.name))

    document = read_json(truth, entry.name)
    listed = document.get("labels") if isinstance(document, dict) else None
    if not isinstance(listed, dict):
        raise refuse('has no "labels" object')
    labels: dict[int, Any] = {}
    for key, value in listed.items():
        number, name = (key, value) if _is_whole(key) and isinstance(value, str) else (value, key)
        if not _is_whole(number) or name == "ignore":
            note = "regions and an ignore label are not supported"
            raise refuse(f"gives {key!r} as {value!r}, not as one name and one number ({note})")
        if labels.setdefault(int(float(number)), name) != name:
            raise refuse(f"names label {number} twice")
    labels.pop(0, None)
    try:
        return SegmentationSettings(labels=labels).labels
    except ValidationError as error:
        raise refuse(f"has unusable labels: {error.errors()[0]['msg']}") from None


def _is_whole(value: object) -> bool:
    return re.fullmatch(r"\s*-?[0-9]{1,9}(\.0)?\s*", str(value)) is not None
