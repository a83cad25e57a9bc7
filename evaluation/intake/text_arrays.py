"""Hold the text of a large table's column in one array, and sort and group it without a Python loop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np
from numpy.typing import NDArray

# UTF-8, padded with zeros to the longest text. It sorts in the same order as Python's strings.
Texts = NDArray[np.bytes_]
Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Coded(Sequence[str]):
    """A sequence of texts that is stored as its distinct names and each item's index among them.

    Scoring code may give one wherever its records take a sequence of texts, which saves a look-up per row.
    """

    names: list[str]
    codes: Indices

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[str]:
        return map(self.names.__getitem__, self.codes.tolist())

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> "Coded": ...
    def __getitem__(self, index: int | slice) -> "str | Coded":
        if isinstance(index, slice):
            return Coded(self.names, self.codes[index])
        return self.names[int(self.codes[index])]


def encode(texts: Sequence[str]) -> Texts:
    """Turn strings into an array of texts."""
    try:
        return np.array(texts, np.bytes_)
    except UnicodeEncodeError:
        return np.array([text.encode() for text in texts], np.bytes_)


def decode(texts: Texts) -> list[str]:
    """Turn an array of texts into strings."""
    return list(map(bytes.decode, texts.tolist()))


def as_bytes(texts: Texts) -> NDArray[np.uint8]:
    """Return the bytes of the texts, with a row for each text."""
    return np.ascontiguousarray(texts).view(np.uint8).reshape(len(texts), texts.itemsize)


def distinct(texts: Texts) -> tuple[Texts, Indices]:
    """Return the distinct texts in sorted order, and the index of each row's text among them."""
    if texts.itemsize == 1:
        values = texts.view(np.uint8)
        is_used = np.bincount(values, minlength=256) > 0
        return np.flatnonzero(is_used).astype(np.uint8).view("S1"), (np.cumsum(is_used) - 1)[values]
    order = _sort_order(texts)
    ordered = texts.take(order)
    is_new = np.ones(len(texts), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    codes = np.empty(len(texts), np.intp)
    codes[order] = np.cumsum(is_new) - 1
    return ordered[is_new], codes


def rearrangement(given: Texts, wanted: Texts) -> Indices | None:
    """Return the order that turns `given` into `wanted`, or None if it finds none.

    It pairs the texts by a hash, so in rare cases it misses an order that exists.
    """
    if len(given) != len(wanted):
        return None
    order = np.empty(len(given), np.intp)
    order[_order_by_hash(wanted)] = _order_by_hash(given)
    return order if np.array_equal(given.take(order), wanted) else None


def _sort_order(texts: Texts) -> Indices:
    """Sort by the first eight bytes after any common prefix, as a number, and only then compare texts."""
    table = as_bytes(texts)
    start = 0
    while start < texts.itemsize - 8 and (table[:, start] == table[:1, start]).all():
        start += 1
    keys = _word(table, start)
    order = np.argsort(keys)
    if start + 8 < texts.itemsize:
        keys = keys[order]
        is_tied = np.zeros(len(texts) + 1, bool)
        is_tied[1:-1] = keys[1:] == keys[:-1]
        tied = np.flatnonzero(is_tied[1:] | is_tied[:-1])
        order[tied] = order[tied][np.argsort(texts.take(order[tied]), kind="stable")]
    return order


def _order_by_hash(texts: Texts) -> Indices:
    """Order the texts by a hash. The padding adds nothing to it, so arrays of different widths agree."""
    table, hashes = as_bytes(texts), np.zeros(len(texts), np.uint64)
    for start in reversed(range(0, texts.itemsize, 8)):
        hashes ^= _word(table, start)
        hashes ^= hashes >> np.uint64(32)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    # Sorting numbers whose low bits hold their row is several times faster than `argsort`.
    low_bits = np.uint64((1 << len(texts).bit_length()) - 1)
    numbered = hashes & ~low_bits | np.arange(len(texts), dtype=np.uint64)
    return np.asarray(np.sort(numbered) & low_bits, np.intp)


def _word(table: NDArray[np.uint8], start: int) -> NDArray[np.uint64]:
    """Read eight bytes of each row as a number that sorts as they do."""
    part = table[:, start : start + 8]
    return (
        np.ascontiguousarray(part).view(f"S{part.shape[1]}")[:, 0].astype("S8").view(">u8").astype(np.uint64)
    )
