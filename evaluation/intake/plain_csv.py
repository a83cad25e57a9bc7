"""Split a regular CSV file into cells with array operations, many times faster than row by row.

Regular means UTF-8, a header in the first line, one kind of separator, the same number of cells in every
line, and no quotes but those around a whole cell. Every other file is left to `tables.py`, which gives the
same cells for these.
"""

import codecs
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from evaluation.intake.tables import MAX_SEPARATORS, cell_text
from evaluation.intake.text_arrays import Indices, Texts, as_bytes, decode, encode

_NEWLINE, _QUOTE, _SPACE, _TAB = b'\n" \t'
_MAX_CELLS = 20_000_000  # Each takes 8 bytes while the file is split.


@dataclass(frozen=True, eq=False)
class PlainCsv:
    """The bytes of a regular CSV file, and where each of its cells ends."""

    data: NDArray[np.uint8]
    ends: Indices  # Lines × columns: the position of the separator or line break after each cell.
    has_quotes: bool
    may_have_spaces: bool

    @property
    def header(self) -> list[str]:
        """Return the cells of the first line."""
        starts = [0, *(self.ends[0, :-1] + 1).tolist()]
        cells = (self.data[start:end].tobytes() for start, end in zip(starts, self.ends[0], strict=True))
        return [cell_text(cell.strip(b'"').decode()) for cell in cells]

    def spans(self, column: int) -> tuple[Indices, Indices]:
        """Return where each cell of a column below the header starts, and its length without quotes."""
        starts = (self.ends[1:, column - 1] if column else self.ends[:-1, -1]) + 1
        lengths = self.ends[1:, column] - starts
        if not self.has_quotes:
            return starts, lengths
        is_quoted = self.data[starts] == _QUOTE
        return starts + is_quoted, lengths - 2 * is_quoted

    def texts(self, starts: Indices, lengths: Indices) -> Texts:
        """Return the trimmed text of some cells."""
        width = int(lengths.max(initial=1))
        is_short = len(starts) == 0 or starts[-1] + width > len(self.data)
        padded = np.concatenate([self.data, np.zeros(width, np.uint8)]) if is_short else self.data
        texts: Texts = sliding_window_view(padded, width).view(f"S{width}")[starts, 0]
        if lengths.min(initial=width) < width:
            small = np.min_scalar_type(width)
            as_bytes(texts)[...] *= np.arange(width, dtype=small) < lengths.astype(small)[:, None]
        if not self.may_have_spaces:
            return texts
        first, last = self.data[starts], self.data[starts + lengths - 1]
        may_have_space = (np.minimum(first, last) <= _SPACE) | (np.maximum(first, last) > 127)
        untrimmed = np.flatnonzero(may_have_space & (lengths > 0))
        texts[untrimmed] = encode([text.strip() for text in decode(texts[untrimmed])])
        return texts


def split_plain_csv(content: bytes) -> PlainCsv | None:
    """Find the cells of a CSV file, or return None if it is not regular."""
    content = content.removeprefix(codecs.BOM_UTF8)
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n")
    if not content.endswith(b"\n") or content.endswith(b"\n\n"):
        content = content.rstrip(b"\n") + b"\n"
    first_line = content[: content.index(b"\n")]
    separators = [separator for separator in b",;\t|" if separator in first_line]
    if len(separators) != 1 or not first_line[:1].replace(b'"', b"a").replace(b",", b"a").isalnum():
        return None
    if any(mark in content and mark * 3 in content for mark in (b"`", b"~")) or not _is_utf8(content):
        return None
    data = np.frombuffer(content, np.uint8)
    is_end = data == _NEWLINE
    lines, columns = np.count_nonzero(is_end), first_line.count(separators[0]) + 1
    tabs = content.count(_TAB) if _TAB in content else 0
    if np.count_nonzero(data < _SPACE) != lines + tabs or columns > MAX_SEPARATORS:
        return None
    is_end |= data == separators[0]
    if np.count_nonzero(is_end) != lines * columns or lines * columns > _MAX_CELLS:
        return None
    ends = np.flatnonzero(is_end).reshape(lines, columns)
    if (data[ends[:, -1]] != _NEWLINE).any():
        return None
    has_quotes = _QUOTE in content
    if has_quotes and not _quotes_enclose_cells(data, ends):
        return None
    return PlainCsv(
        data, ends, has_quotes, may_have_spaces=bool(tabs) or _SPACE in content or not content.isascii()
    )


def _quotes_enclose_cells(data: NDArray[np.uint8], ends: Indices) -> bool:
    starts, lasts = np.concatenate([[0], ends.ravel()[:-1] + 1]), ends.ravel() - 1
    is_quoted = (data[starts] == _QUOTE) & (data[lasts] == _QUOTE) & (lasts > starts)
    return bool(np.count_nonzero(data == _QUOTE) == 2 * np.count_nonzero(is_quoted))


def _is_utf8(content: bytes) -> bool:
    try:
        return content.isascii() or bool(content.decode())
    except UnicodeError:
        return False
