"""Tell an image's format from its file name, and split its path into the words that name a case or a role."""

import re
from collections.abc import Iterator, Mapping
from enum import StrEnum

from evaluation.contract import Case
from evaluation.intake import Bundle


class Family(StrEnum):
    """Formats that store an image alike. A prediction or a mask is of the same family as its ground truth.

    Between families, neither the order of the axes nor the scale of the values is agreed on.
    """

    VOLUME = "volume"
    PNG = "png"
    HDF5 = "hdf5"

    @property
    def extension(self) -> str:
        return {Family.VOLUME: ".nii.gz", Family.PNG: ".png", Family.HDF5: ".h5"}[self]

    @property
    def formats(self) -> str:
        return {Family.VOLUME: "NIfTI, MetaImage or NRRD", Family.PNG: "PNG", Family.HDF5: "HDF5"}[self]


_EXTENSIONS = {
    Family.VOLUME: re.compile(r"((\.nii)+(\.gz)?|\.mha|\.mhd|\.nrrd|\.nhdr)$", re.IGNORECASE),
    Family.PNG: re.compile(r"\.png$", re.IGNORECASE),
    Family.HDF5: re.compile(r"\.(h5|hdf5)$", re.IGNORECASE),
}
# Tables, notes, and the data files that MetaImage and NRRD headers point at.
_COMPANIONS = re.compile(r"(\.(csv|tsv|xlsx|json|ya?ml|txt|md|pdf|z?raw|raw\.gz)|license|readme)$", re.I)
SEPARATORS = "-_. "
MASK_WORDS = ("mask", "masks")
_INPUT_FOLDERS = ("input", "inputs")


def family_of(name: str) -> Family | None:
    """Return the family that a file's extension stands for, or None if it is not that of an image."""
    return next((family for family, extension in _EXTENSIONS.items() if extension.search(name)), None)


def family_of_case(case: Case) -> Family:
    return Family(str(case.details["format"]))


def prediction_name(case: Case) -> str:
    """Return the file name to suggest for a case's prediction, such as `1BA001.nii.gz`."""
    return case.id + family_of_case(case).extension


def images_in(bundle: Bundle) -> list[str]:
    return [entry.name for entry in bundle.entries if family_of(entry.name)]


def unreadable_files(bundle: Bundle) -> list[str]:
    """List the files that may be meant as images, but are in none of the formats that are read."""
    return [
        each.name for each in bundle.entries if not (family_of(each.name) or _COMPANIONS.search(each.name))
    ]


def stem(name: str) -> str:
    """Remove the folders from a path, and the extension if it is that of an image."""
    basename = name.strip().replace("\\", "/").rpartition("/")[2]
    family = family_of(basename)
    return basename if family is None else _EXTENSIONS[family].sub("", basename)


def folders_of(bundle: Bundle, name: str) -> list[str]:
    """List the folders in a file's path in lower case, without those that enclose the whole upload."""
    return name.removeprefix(bundle.root).casefold().split("/")[:-1]


def is_in_inputs(bundle: Bundle, name: str) -> bool:
    """Return whether a file lies in a folder that is named `input` or `inputs`."""
    return not set(folders_of(bundle, name)).isdisjoint(_INPUT_FOLDERS)


def words_of(text: str) -> list[str]:
    """Split a name or a path into its words, in lower case."""
    return [word for word in re.split(f"[{SEPARATORS}/]", text.casefold()) if word]


def cases_named_in(name: str, ids: Mapping[str, str]) -> set[str]:
    """Find the cases that a file belongs to, by its name or else by its nearest folder that names any.

    `ids` maps lower-case ids to ids. Of `a_1` and `a_1_2`, the file `sct_a_1_2.mha` names only the longer.
    A folder names a case whose id is a number only by its whole name, so `fold_1` is not the case `1`.
    """
    for place, part in enumerate((stem(name), *reversed(name.split("/")[:-1]))):
        found = [run for run in _runs_of_words(part.casefold()) if run in ids]
        if found := [run for run in found if place == 0 or run == part or not run.isdecimal()]:
            return {ids[run] for run in found if not any(run != other and run in other for other in found)}
    return set()


def _runs_of_words(text: str) -> Iterator[str]:
    """Yield each piece of a name that begins and ends with a whole word, within its first 20 words."""
    gaps = [index for index, character in enumerate(text) if character in SEPARATORS][:20]
    for start in (0, *(gap + 1 for gap in gaps)):
        yield from (text[start:end] for end in (*gaps, len(text)) if end > start)
