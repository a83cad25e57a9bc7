"""Numbers and lists as messages show them."""

import re
from collections.abc import Iterable


def listing(items: Iterable[object], most: int = 20) -> str:
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(number: int) -> str:
    """Bytes in decimal units, such as "1.5 GB"."""
    for unit, step in (("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if number >= step:
            return f"{number / step:,.1f}".removesuffix(".0") + f" {unit}"
    return count(number, "byte")


def shape(sides: Iterable[int]) -> str:
    return "×".join(map(str, sides))


def score(value: float | None) -> str:
    return "–" if value is None else f"{value:.4f}"


def signed(value: float | None) -> str:
    """Write a difference with its sign, which stays even where the digits round to zero."""
    return "–" if value is None else f"{value + 0.0:+.4f}".replace("-", "\N{MINUS SIGN}")


def span(first: int, last: int) -> str:
    return f"{first}–{last}"


def percent(share: float) -> str:
    """Never 0% or 100% unless it is so."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def as_markdown(text: str) -> str:
    """Markdown that shows `text` as it is, on one line."""
    return re.sub(r"([\\`*_\[\]<>|&!~])", r"\\\1", " ".join(text.split()))
