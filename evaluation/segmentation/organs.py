"""Decide which organs a segmentation task scores, with their labels, names and NSD tolerances."""

import re
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from evaluation import wording
from evaluation.contract import BadTruth, Manifest, Problem
from evaluation.intake import Bundle, read_json
from evaluation.segmentation.settings import AMOS_LABELS, DEFAULT_TOLERANCE_MM, SegmentationSettings


@dataclass(frozen=True)
class Organ:
    """One scored organ: its value in the label maps, its name, and its NSD tolerance in millimetres."""

    label: int
    name: str
    tolerance_mm: float


_ORGAN_LIST = TypeAdapter(list[Organ])


def choose_organs(truth: Bundle, settings: SegmentationSettings) -> list[Organ]:
    """List the organs to score: from the settings, else the ground truth's `dataset.json`, else AMOS's."""
    labels = settings.labels or _dataset_labels(truth) or AMOS_LABELS
    tolerances = settings.tolerance_mm
    if not isinstance(tolerances, dict):
        return [Organ(label, name, tolerances) for label, name in labels.items()]

    keys = {str(label): label for label in labels} | {
        name.casefold(): label for label, name in labels.items()
    }
    by_label: dict[int, float] = {}
    for key, tolerance in tolerances.items():
        if key == "default":
            continue
        label = keys.get(key.casefold())
        if label is None or by_label.setdefault(label, tolerance) != tolerance:
            message = (
                f"The setting tolerance_mm names {key!r}, which is not an organ of this task, or is given "
                f"two different tolerances. The organs are {wording.listing(labels.values())}."
            )
            raise BadTruth(Problem.error("tolerance", message))
    default = tolerances.get("default", DEFAULT_TOLERANCE_MM)
    return [Organ(label, name, by_label.get(label, default)) for label, name in labels.items()]


def organs_of(manifest: Manifest) -> list[Organ]:
    """Read the list of scored organs from a segmentation task's public description (its manifest)."""
    return _ORGAN_LIST.validate_python(manifest.details["organs"])


def left_right_pairs(organs: list[Organ]) -> list[tuple[Organ, Organ]]:
    """Find the pairs of organs whose names differ only in the words "left" and "right", left one first."""
    by_words = {tuple(re.findall(r"[^\W_]+", organ.name.casefold())): organ for organ in organs}
    pairs = []
    for words, organ in by_words.items():
        mirrored = tuple("right" if word == "left" else word for word in words)
        if "left" in words and mirrored in by_words:
            pairs.append((organ, by_words[mirrored]))
    return pairs


def _dataset_labels(truth: Bundle) -> dict[int, str] | None:
    """Read the organ names by label from the ground truth's `dataset.json`, or return None if there is none.

    AMOS and nnU-Net v1 write {"1": "spleen"}; nnU-Net v2 writes {"spleen": 1}.
    """
    entry = truth.find("dataset.json")
    if entry is None:
        return None

    def bad_file(problem: str) -> BadTruth:
        message = f"{entry.name} {problem}. Correct it, or name the organs in the setting labels."
        return BadTruth(Problem.error("dataset-json", message, file=entry.name))

    document = read_json(truth, entry.name)
    listed = document.get("labels") if isinstance(document, dict) else None
    if not isinstance(listed, dict):
        raise bad_file('has no "labels" object')
    labels: dict[int, object] = {}
    for key, value in listed.items():
        number, name = (key, value) if _is_whole(key) and isinstance(value, str) else (value, key)
        if not _is_whole(number) or name == "ignore":
            note = "regions and an ignore label are not supported"
            raise bad_file(f"gives {key!r} as {value!r}, not as one name and one number ({note})")
        if labels.setdefault(int(float(number)), name) != name:
            raise bad_file(f"names label {number} twice")
    labels.pop(0, None)
    try:
        return SegmentationSettings.model_validate({"labels": labels}).labels
    except ValidationError as error:
        raise bad_file(f"has unusable labels: {error.errors()[0]['msg']}") from None


def _is_whole(value: object) -> bool:
    return re.fullmatch(r"\s*-?[0-9]{1,9}(\.0)?\s*", str(value)) is not None
