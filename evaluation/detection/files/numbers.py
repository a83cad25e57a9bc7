"""Read numbers as programs and spreadsheets write them, with a decimal point or a decimal comma."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from evaluation.contract.pooling import Floats


def _grouped(separator: str) -> str:
    """Return the pattern of a whole number with this separator between its thousands."""
    return rf"[1-9][0-9]{{0,2}}(?:[{separator}\s][0-9]{{3}})+"


# By the decimal mark: a number in that style, which may have the other mark between its thousands.
_STYLES = {
    mark: re.compile(rf"[-+]?(?:[0-9]*|{_grouped(other)})(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?")
    for mark, other in (".,", ",.")
}


def decimal_mark(columns: Iterable[Sequence[str]]) -> str | None:
    """Tell a table's decimal mark from its cells that can be read in only one way, such as `0,5`.

    Return None if the table has commas, and its cells point both ways or neither, as `1,234` does.
    """
    listed = list(columns)
    if not any("," in "".join(texts) for texts in listed):
        return "."
    marks = set()
    for text in {text for texts in listed for text in texts if "," in text or "." in text}:
        fitting = [mark for mark, style in _STYLES.items() if style.fullmatch(_tidy(text))]
        if len(fitting) == 1:
            marks.add(fitting[0])
    return marks.pop() if len(marks) == 1 else None


def parse_numbers(texts: Sequence[str], mark: str | None) -> Floats:
    """Read a column of numbers with the decimal mark that `decimal_mark` found. Other text becomes NaN."""
    if mark != ",":
        with suppress(ValueError):
            return np.fromiter(map(float, texts), np.float64, len(texts))
    numbers = {text: _number(_tidy(text), mark) for text in set(texts)}
    return np.fromiter(map(numbers.__getitem__, texts), np.float64, len(texts))


def _tidy(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")


def _number(text: str, mark: str | None) -> float:
    if mark and _STYLES[mark].fullmatch(text):
        text = "".join(text.split()).replace("." if mark == "," else ",", "").replace(",", ".")
    try:
        return float(text)
    except ValueError:
        return math.nan
