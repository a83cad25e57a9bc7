"""Format numbers, sizes and lists for messages and pages."""

import math
import re
from collections.abc import Iterable

DEFAULT_DECIMALS = 4  # Of a score whose precision is not known from an interval.
_PICTURE_CAPTIONS = {
    "In the run": "Submitted image",
    "Earlier in the run": "Earlier image in the same submission",
    "Real image": "Real image from the ground truth",
    "To rate": "Submitted picture that awaits a rating",
}


def listing(items: Iterable[object], most: int = 20) -> str:
    """Join items with commas. After the first `most` items, only say how many more there are."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def count(number: int, noun: str) -> str:
    """Format a number with its noun in singular or plural, such as "1 case" or "1,200 cases"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(number: int) -> str:
    """Format a number of bytes in decimal units, such as "1.5 GB"."""
    for unit, step in (("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if number >= step:
            return f"{number / step:,.1f}".removesuffix(".0") + f" {unit}"
    return count(number, "byte")


def shape(sides: Iterable[int]) -> str:
    """Format the shape of an array, such as "512×512×82"."""
    return "×".join(map(str, sides))


def score(value: float | None, decimals: int = DEFAULT_DECIMALS) -> str:
    """Format a score, or give a dash if there is none."""
    return "–" if value is None else f"{value:.{decimals}f}"


def signed(value: float | None, decimals: int = DEFAULT_DECIMALS) -> str:
    """Format a score difference with its sign, which stays even where the digits round to zero."""
    return "–" if value is None else f"{value + 0.0:+.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def change(difference: float) -> str:
    """Format a score difference with its sign, and with more decimals if it would look like zero."""
    if difference and abs(difference) < 10**-DEFAULT_DECIMALS:
        return signed(difference, min(-math.floor(math.log10(abs(difference))), 12))
    return signed(difference)


def picture_caption(key: str) -> str:
    """Return the caption of a flag's picture, given the key under which a Result stores the picture."""
    words = _PICTURE_CAPTIONS.get(key, key.replace("_", " "))
    return words[:1].upper() + words[1:]


def span(first: int, last: int) -> str:
    """Format a range of whole numbers, such as "2–5"."""
    return f"{first}–{last}"


def percent(share: float) -> str:
    """Format a share as a whole percentage, which is 0% or 100% only if the share is exactly 0 or 1."""
    if 0 < share < 1:
        share = min(max(share, 0.01), 0.99)
    return f"{share:.0%}"


def as_markdown(text: str) -> str:
    """Escape a text so that Markdown shows it literally, on one line."""
    return re.sub(r"([\\`*_\[\]<>|&!~])", r"\\\1", " ".join(text.split()))
