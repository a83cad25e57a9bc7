"""Tell from a file's path whether it is a label map, a scan, or a by-product that a data set ships."""

import re
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from evaluation.intake import Bundle
from evaluation.segmentation.files.formats import stem

CHANNEL_SUFFIX = "_0000"  # nnU-Net's mark of a scan's first channel, which often sticks to predictions.

# What data sets call their scans. The pictures show the first one that a case has, so those come first that
# share the label map's grid: autoPET's CTres, BraTS's t1c and ISLES's dwi.
_SCAN_WORDS = (
    *("imaging", "image", "img", "scan", "volume", "ctres", "ct", "t1c", "t1ce", "dwi", "t2w", "t2", "t2f"),
    *("flair", "t1", "t1n", "t1w", "mr", "mri", "adc", "hbv", "suv", "pet", "pt"),
)
_SCAN_ENDING = re.compile(rf"(?:^|[-_]+)({'|'.join(_SCAN_WORDS)})$")
# KiTS has a mask for each annotator and tumour, and ISIC a map of superpixels.
_BY_PRODUCT = re.compile(r"(^|/)instances/[^/]+$|_superpixels\.png$", re.IGNORECASE)


def in_images_folder(bundle: Bundle, name: str) -> bool:
    """Return whether a folder in a file's path starts with `images`, which marks the file as a scan."""
    folders = name.removeprefix(bundle.root).casefold().split("/")[:-1]
    return any(folder.startswith("images") for folder in folders)


def in_labels_folder(bundle: Bundle, name: str) -> bool:
    """Return whether a folder in a file's path starts with `labels`, which marks the file as a label map."""
    folders = name.removeprefix(bundle.root).casefold().split("/")[:-1]
    return any(folder.startswith("labels") for folder in folders)


def is_by_product(bundle: Bundle, name: str) -> bool:
    """Return whether a file is one of the extra masks that a known data set keeps beside its label maps."""
    return _BY_PRODUCT.search(name.removeprefix(bundle.root)) is not None


def scan_word(name: str) -> tuple[str, int] | None:
    """Split off the word that ends a scan's name, such as `t1c` in `a-t1c.nii.gz` or `CT` in `CT.nii.gz`.

    Return the rest of the name in lower case, and the word's rank as a background for pictures. Return None
    if the name does not end in such a word.
    """
    lower = stem(name).casefold()
    found = _SCAN_ENDING.search(lower)
    return None if found is None else (lower[: found.start()], _SCAN_WORDS.index(found[1]))


def without_suffix(name: str, suffixes: Iterable[str]) -> str | None:
    """Remove the suffix that marks a file as a label map, or return None if it has none of `suffixes`.

    The result is empty if the name is nothing but the suffix's word, as `segmentation.nii.gz` is.
    """
    whole = stem(name)
    for suffix in sorted(suffixes, key=len, reverse=True):
        if whole.casefold() == suffix.lstrip("-_. ").casefold():
            return ""
        if whole[-len(suffix) :].casefold() == suffix.casefold():
            return whole[: -len(suffix)].rstrip("-_")
    return whole if name.casefold().endswith(".seg.nrrd") else None


def case_named(name: str, known: Mapping[str, str]) -> str:
    """Return the id of the case that a file is named after exactly, or "".

    `known` maps lower-case ids to ids.
    """
    lower = stem(name).casefold()
    return known.get(lower) or known.get(lower.removesuffix(CHANNEL_SUFFIX), "")


def cases_before_postfix(name: str, known: Mapping[str, str], separators: str) -> set[str]:
    """Find the cases whose id begins a file's name, followed by one of the characters in `separators`."""
    lower = stem(name).casefold()
    prefixes = (lower[:end] for end, character in enumerate(lower) if character in separators)
    return {known[prefix] for prefix in prefixes if prefix in known}


def folder_of(name: str) -> str:
    """Return the name of the folder that holds a file, or "" if it lies at the top of its upload."""
    return PurePosixPath(name).parent.name
