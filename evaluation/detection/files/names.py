"""Look up the cases, classes and landmarks that a file names, in the spellings that people's tools write."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from evaluation.contract.pooling import Indices

UNKNOWN = -1
_EXTENSION = re.compile(r"\.(nii|nii\.gz|mha|mhd|nrrd|nhdr|dcm|dicom|png|jpe?g|bmp|tiff?)$", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"([0-9]+)(\.0+)?")


def without_extension(name: str) -> str:
    """Remove the extension of an image or a volume from a name."""
    return _EXTENSION.sub("", name)


def natural_order(name: str) -> tuple[bool, int, str, str]:
    """Return a key that sorts whole numbers by their value, and other names after them as text."""
    if name.isascii() and name.isdecimal():
        return False, len(name.lstrip("0")), name.lstrip("0"), name
    return True, 0, name, name


def in_one_spelling(texts: Sequence[str]) -> list[str]:
    """Replace texts that differ only in how they were typed, such as `Lyon` and `LYON`, by the commonest."""
    counts, usual = Counter(texts), dict[str, str]()
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        usual.setdefault(_as_typed(text), text)
    spellings = {text: usual[_as_typed(text)] for text in counts}
    return [spellings[text] for text in texts]


class Names:
    """A list of names, in which another spelling is found too if only one name has it.

    Spellings may differ in letter case, in an image's extension, and in how they write a whole number.
    Spreadsheets turn `00783` into `783`, and pandas turns that into `783.0`.
    """

    def __init__(self, names: Iterable[str], aliases: Mapping[str, int] | None = None) -> None:
        self.names = list(names)
        places = {name: place for place, name in enumerate(self.names)}
        self._exact = {**(aliases or {}), **places}
        self._loose: dict[str, int] = {}
        for name, place in self._exact.items():
            key = _loose_spelling(name)
            self._loose[key] = place if self._loose.get(key, place) == place else UNKNOWN

    def find(self, text: str) -> int:
        """Return the place in the list of the name that a text stands for, or UNKNOWN."""
        return self._exact[text] if text in self._exact else self._loose.get(_loose_spelling(text), UNKNOWN)

    def alike(self) -> list[str]:
        """List the names that could be another spelling of one of the others."""
        return [name for name in self.names if self._loose[_loose_spelling(name)] == UNKNOWN]

    def find_all(self, texts: Sequence[str]) -> Indices:
        """Do the same as `find` for a column of texts."""
        places = {text: self.find(text) for text in set(texts)}
        return np.fromiter(map(places.__getitem__, texts), np.intp, len(texts))


def _as_typed(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def _loose_spelling(name: str) -> str:
    stem = without_extension(_as_typed(name))
    number = _WHOLE_NUMBER.fullmatch(stem)
    return number[1].lstrip("0") or "0" if number else stem
