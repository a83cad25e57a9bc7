"""Shorten the names in a chart so that they fit, and can still be told apart."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_NARROW = frozenset(" .,:;'!|()[]-/fijlrtI")
_BROAD = frozenset("mwMW@%…")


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
    end = _start_of(name[::-1], width / 3)[::-1].lstrip()
    return f"{_start_of(name, width - text_width(f'…{end}')).rstrip()}…{end}"


def distinct_labels(names: Sequence[str], width: float) -> list[str]:
    """Shorten each name to `width` pixels, so that no two labels are the same.

    Names that would look alike keep the words in which they differ. If that is not enough, their labels end
    with their position in the list, such as "#3".
    """
    short = [shortened(name, width) for name in names]
    labels = []
    for name, label in zip(names, short, strict=True):
        alike = [other for other, its in zip(names, short, strict=True) if its == label and other != name]
        if alike and label != name:
            labels.append(_around(name, max(_first_difference(name, other) for other in alike), width))
        else:
            labels.append(label)
    counts = Counter(labels)
    for at, label in enumerate(labels):
        if counts[label] > 1:
            number = f" #{at + 1}"
            labels[at] = shortened(names[at], width - text_width(number)) + number
    return labels


def _first_difference(one: str, other: str) -> int:
    """Return the position of the first character in which two texts differ."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (mine, theirs) in pairs if mine != theirs), min(len(one), len(other)))


def _around(name: str, position: int, width: float) -> str:
    """Shorten a name to its first few characters and the words at `position`."""
    word_so_far = re.split(r"[\W_]", name[:position])[-1]
    rest = name[position - len(_start_of(word_so_far[::-1], width / 3)) :]
    start = _start_of(name[: len(name) - len(rest)], width / 4).rstrip()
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
