"""Tell from their names which volumes are the lesion masks and the detection maps of which cases."""

import re
from collections import defaultdict
from pathlib import PurePosixPath
from typing import NamedTuple

from evaluation import wording
from evaluation.contract import BadTruth, Problem
from evaluation.detection.files.names import UNKNOWN, Names, without_extension
from evaluation.detection.files.truth_files import VOLUME
from evaluation.intake import Bundle

_SUFFIX = re.compile(
    r"(?:(?P<case>.+?)[-_. ])?"
    r"(?:(?P<mask>labels?|mask|seg|segmentation|gt)|(?P<map>detection[-_]map|pred|prediction))",
    re.IGNORECASE,
)
_PREFERENCE = ("map", "", "mask")


class _File(NamedTuple):
    name: str
    case: str  # The file's name without a suffix, or its folder's name if nothing else is left.
    role: str  # What the suffix says: "mask", "map" or nothing.


def case_id(text: str) -> str:
    """Turn a case's id, or the name of its mask's file, into the id."""
    return _parse(text.strip()).case if VOLUME.search(text.strip()) else text.strip()


def mask_files(truth: Bundle) -> tuple[dict[str, str], list[Problem]]:
    """Return the name of each case's lesion mask, and a warning if other volumes are left unused."""
    files = _volumes(truth)
    masks = [file for file in files if file.role == "mask"] or [file for file in files if not file.role]
    if not masks:
        message = (
            "The ground truth has no lesion masks. Add one for each case, named like CASE_label.nii.gz or "
            "CASE.mha. The mask of a case without lesions is all 0."
        )
        raise BadTruth(Problem.error("truth-files", message))
    by_case: dict[str, str] = {}
    for file in masks:
        if by_case.setdefault(file.case, file.name) != file.name:
            message = f"{by_case[file.case]} and {file.name} are both masks of {file.case}. Keep one."
            raise BadTruth(Problem.error("duplicate", message, file=file.name))
    unused = sorted({file.name for file in files} - set(by_case.values()))
    message = f"These volumes are not named as masks, and are not used: {wording.listing(unused, 5)}."
    return by_case, [Problem.warning("unused-files", message)] if unused else []


def map_files(submission: Bundle, names: Names) -> tuple[dict[str, list[str]], list[str]]:
    """Return the files that could be each case's detection map, and the volumes of no known case.

    A file that is named as a map is preferred to one with only the id, and that to one named as a mask. If
    one case has both, the lesser kind of name is used for no case. Those files are masks or scans, and a case
    that lacks its map must not be scored by one of them.
    """
    by_case: dict[str, list[tuple[int, str]]] = defaultdict(list)
    unknown = []
    for file in _volumes(submission):
        path = PurePosixPath(file.name)
        places = map(names.find, (without_extension(path.name), file.case, path.parent.name))
        place = next((place for place in places if place != UNKNOWN), UNKNOWN)
        if place == UNKNOWN:
            unknown.append(file.name)
        else:
            by_case[names.names[place]].append((_PREFERENCE.index(file.role), file.name))
    passed_over = {rank for files in by_case.values() for rank in sorted({rank for rank, _ in files})[1:]}
    preferred = {
        case: usable
        for case, files in by_case.items()
        if (usable := [name for rank, name in files if rank < min(passed_over, default=len(_PREFERENCE))])
    }
    return preferred, unknown


def _volumes(bundle: Bundle) -> list[_File]:
    return [_parse(entry.name) for entry in bundle.entries if VOLUME.search(entry.name)]


def _parse(name: str) -> _File:
    path = PurePosixPath(name)
    stem = without_extension(path.name)
    if not (suffix := _SUFFIX.fullmatch(stem)):
        return _File(name, stem, "")
    return _File(name, suffix["case"] or path.parent.name or stem, "mask" if suffix["mask"] else "map")
