"""Shorten the names in a chart so that they fit, and can still be told apart."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_NARROW = frozenset(" .,:;'!|()[]-/fijlrtI")
_BROAD = frozenset("mwMW@%…")
_MIN_SHOWN = 3  # Characters around the place at which two names differ.


def text_width(text: str) -> float:
    """Estimate how many pixels wide a text is at a chart's font size.

    The reader's font is unknown, so the estimate is for a wide one.
    """
    return sum(map(_character_width, text))


def _character_width(character: str) -> float:
    if character in _NARROW:
        return 4.5
    if character in _BROAD or unicodedata.east_asian_width(character) in "WF":
        return 12
    return 8.8 if character.isupper() else 7.6


def shortened(name: str, width: float) -> str:
    """Shorten a name to `width` pixels, by putting an ellipsis in place of its middle."""
    if text_width(name) <= width:
        return name
    start, stop = _middle(name, width)
    return f"{name[:start].rstrip()}…{name[stop:].lstrip()}"


def _middle(name: str, width: float) -> tuple[int, int]:
    """Return where the part of a name starts and stops that must be left out for it to fit."""
    end = _start_of(name[::-1], width / 3)
    return len(_start_of(name, width - text_width(f"…{end}"))), len(name) - len(end)


def distinct_labels(names: Sequence[str], width: float) -> list[str]:
    """Shorten each name to `width` pixels, so that no two labels are the same.

    Names that begin alike keep the words in which they differ. If that is not enough, their labels end
    with their position in the list, such as "#3".
    """
    labels = [_label(name, names, width) for name in names]
    counts = Counter(labels)
    for at, label in enumerate(labels):
        if counts[label] > 1:
            number = f" #{at + 1}"
            labels[at] = shortened(names[at], width - text_width(number)) + number
    return labels


def _label(name: str, names: Sequence[str], width: float) -> str:
    """Shorten a name, without leaving out the place at which it differs from the most similar of `names`."""
    if text_width(name) <= width:
        return name
    position = max((_first_difference(name, other) for other in names if other != name), default=0)
    start, stop = _middle(name, width)
    # A single character of the differing word would be too little to recognize.
    is_left_out = start - _MIN_SHOWN <= position < stop + _MIN_SHOWN
    return _around(name, position, width) if is_left_out else shortened(name, width)


def _first_difference(one: str, other: str) -> int:
    """Return the position of the first character in which two texts differ."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (mine, theirs) in pairs if mine != theirs), min(len(one), len(other)))


def _around(name: str, position: int, width: float) -> str:
    """Shorten a name to its first few characters and the words at `position`."""
    word_so_far = re.split(r"[\W_]", name[:position])[-1]
    rest = name[position - len(_start_of(word_so_far[::-1], width / 3)) :]
    start = _start_of(name[: len(name) - len(rest)], width / 4).rstrip()
    if len(start) + len(rest) == len(name):
        return f"{_start_of(name, width - text_width('…')).rstrip()}…"
    room = width - text_width(f"{start}…")
    if text_width(rest) > room:
        rest = f"{_start_of(rest, room - text_width('…')).rstrip()}…"
    return f"{start}…{rest}"


def _start_of(text: str, width: float) -> str:
    """Return as much of the start of a text as fits into `width` pixels."""
    used = 0.0
    for at, character in enumerate(text):
        used += _character_width(character)
        if used > width:
            return text[:at]
    return text
