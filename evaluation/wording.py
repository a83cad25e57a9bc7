"""Format numbers, sizes and lists for messages and pages."""

import re
from collections.abc import Iterable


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


def score(value: float | None) -> str:
    """Format a score with four decimals, or as a dash if there is none."""
    return "–" if value is None else f"{value:.4f}"


def signed(value: float | None) -> str:
    """Format a score difference with its sign, which stays even where the digits round to zero."""
    return "–" if value is None else f"{value + 0.0:+.4f}".replace("-", "\N{MINUS SIGN}")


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
