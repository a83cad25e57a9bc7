"""Read case ids from file names, and find the label maps and scans of the ground truth."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from evaluation import wording
from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle

_NIFTI_SUFFIX = re.compile(r"(\.nii)+(\.gz)*$|\.gz$", re.IGNORECASE)
_CHANNEL_SUFFIX = "_0000"  # nnU-Net's mark of a scan's first channel, which often sticks to predictions.


def case_id(name: str) -> str:
    """Turn a label map's path into its case id, by removing the folders and the NIfTI extensions."""
    return _NIFTI_SUFFIX.sub("", name.strip().replace("\\", "/").rpartition("/")[2])


def ground_truth_files(truth: Bundle) -> dict[str, str]:
    """Find the ground truth label map of each case, sorted by case id.

    Raise BadTruth for none or a duplicate.
    """
    maps = [name for name in volumes(truth) if ".nii" in name.casefold() and not is_scan(truth, name)]
    if by_folder := _folder_per_case(maps):
        return by_folder
    by_case = group_by_key((case_id(name).casefold(), name) for name in maps)
    problems = [duplicate_case(case_id(names[0]), names) for names in by_case.values() if len(names) > 1]
    if problems or not by_case:
        raise BadTruth(*(problems or [no_label_maps(truth, "amos_0001")]))
    # If every case has the suffix, it is not part of the ids. It would hide the number that tells a case's
    # group.
    suffix = _CHANNEL_SUFFIX if all(case.endswith(_CHANNEL_SUFFIX) for case in by_case) else ""
    return dict(sorted((case_id(name).removesuffix(suffix), name) for name in maps))


def _folder_per_case(maps: list[str]) -> dict[str, str]:
    """Take the case ids from the folders if all label maps have the same name, as in `CASE/seg.nii.gz`."""
    if len(maps) < 2 or len({case_id(name).casefold() for name in maps}) > 1:
        return {}
    folders = [PurePosixPath(name).parent.name for name in maps]
    if not all(folders) or len({folder.casefold() for folder in folders}) < len(maps):
        return {}
    return dict(sorted(zip(folders, maps, strict=True)))


def scan_files(truth: Bundle, cases: Iterable[str]) -> dict[str, str]:
    """Find the scan of each ground truth case that has one.

    Of several nnU-Net channels, the first is used.
    """
    known = {case.casefold(): case for case in cases}
    by_case = group_by_key((case_named(name, known), name) for name in volumes(truth) if is_scan(truth, name))
    return {case: names[0] for case, names in by_case.items() if case}


def has_scans(truth: Bundle) -> bool:
    """Return whether the ground truth includes scans besides its label maps."""
    return any(is_scan(truth, name) for name in volumes(truth))


def case_named(name: str, known: Mapping[str, str]) -> str:
    """Return the id of the case that a file is named after exactly, or "".

    `known` maps lower-case ids to ids.
    """
    stem = case_id(name).casefold()
    return known.get(stem) or known.get(stem.removesuffix(_CHANNEL_SUFFIX), "")


def volumes(bundle: Bundle) -> list[str]:
    """List the files of an upload that end in `.nii` or `.gz`."""
    return [entry.name for entry in bundle.entries if _NIFTI_SUFFIX.search(entry.name)]


def is_scan(bundle: Bundle, name: str) -> bool:
    """Return whether a volume is a scan and not a label map: a folder in its path starts with `images`."""
    folders = name.removeprefix(bundle.root).casefold().split("/")[:-1]
    return any(folder.startswith("images") for folder in folders)


def group_by_key(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, name in pairs:
        groups[key].append(name)
    return dict(groups)


def duplicate_case(case: str, names: list[str]) -> Problem:
    """Build the error for a case that has more than one label map."""
    message = f"{len(names)} files are for the case {case}: {wording.listing(names)}. Keep one."
    return Problem.error("duplicate-case", message, file=names[0], case=case)


def no_label_maps(bundle: Bundle, example: str) -> Problem:
    """Build the error for an upload that has no NIfTI label map. `example` is a case id to suggest."""
    names = [entry.name for entry in bundle.entries]
    problem = (
        "is neither an archive nor a NIfTI file"
        if names == [bundle.name]
        else f"holds no NIfTI label map, only {wording.listing(names, 5)}"
    )
    message = f"{bundle.name} {problem}. Send a zip with one label map per case, such as {example}.nii.gz."
    return Problem.error("no-label-maps", message, file=bundle.name)
