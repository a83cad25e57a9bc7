"""Divide a Result's JSON into compressed sections that can be read one at a time.

The sections hold nothing that the Result does not, and `medalist verify` makes them again to check them. If
their format changes, add a migration that makes them again for all stored Results.

| Name | Content |
|---|---|
| `outline` | The Result's JSON without its cases |
| `catalog` | The `Catalog`, which names the columns |
| `layout` | Each case's id, unit, groups and weight |
| `cases.N` | The JSON of some cases, one on each line |
| `search.N` | For some cases, the text in which a search looks, one on each line |
| `scores.N` | Some columns of metrics. A column has one 64-bit float for each case, or NaN |
| `others.N` | Some columns by which cases are sorted and chosen: names, weights and details |
"""

import math
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from evaluation.ranking.case_values import CaseValues, ScoreKey

OUTLINE, CATALOG, LAYOUT = "outline", "catalog", "layout"
CASES, SEARCH, SCORES, OTHERS = "cases", "search", "scores", "others"
CASES_PER_SECTION = 64
SEARCH_LINES_PER_SECTION = 2_048
FLOAT = np.dtype("<f8")
# In a column of details, this stands for a value that is there but is not a number. A Result has no infinity.
NOT_NUMERIC = math.inf
DETAIL_FIELDS = ("details", "revealing")

_VALUES_PER_SECTION = 16_384  # A longer column has a section to itself.
_MAX_DETAIL_COLUMNS = 64

# Where a value is in a case's JSON, such as ("metrics", "dice") or ("revealing", "counts", "missed").
ValuePath = tuple[str, ...]
ID: ValuePath = ("id",)  # Its column has each case's place when they are sorted by name.
WEIGHT: ValuePath = ("weight",)


class ScoreColumn(NamedTuple):
    """A metric's values on one part of the cases, or on the whole of them."""

    part: str | None
    metric: str
    lowest: float | None
    highest: float | None

    @property
    def path(self) -> ValuePath:
        return ("metrics", self.metric) if self.part is None else ("parts", self.part, self.metric)


@dataclass(frozen=True)
class Catalog:
    """What there is to know about a Result's cases without reading any of them."""

    count: int
    parts: list[str]  # In the order in which they first occur.
    scores: list[ScoreColumn]
    others: list[ValuePath]
    has_all_details: bool  # False if the cases have so many different details that some have no column.
    reveals: bool  # Whether any case has `revealing` details.

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        fields = from_json(content)
        fields["scores"] = [ScoreColumn(*column) for column in fields["scores"]]
        fields["others"] = [tuple(path) for path in fields["others"]]
        return cls(**fields)

    @property
    def score_keys(self) -> list[ScoreKey]:
        return [(column.part, column.metric) for column in self.scores]

    def place_of(self, path: ValuePath) -> tuple[str, int] | None:
        """Return the section that has a column, and how many columns come before it there."""
        for kind, paths in ((SCORES, [column.path for column in self.scores]), (OTHERS, self.others)):
            if path in paths:
                number, place = divmod(paths.index(path), _columns_per_section(self.count))
                return name_of(kind, number), place
        return None


def name_of(kind: str, number: int) -> str:
    return f"{kind}.{number}"


def divide(document: str) -> dict[str, bytes]:
    """Make the compressed sections of a Result's JSON, by name."""
    return {name: _compress(content) for name, content in contents_of(document)}


def contents_of(document: str) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the uncompressed content of each section of a Result's JSON."""
    outline = from_json(document)
    cases = outline.pop("cases")
    scores = CaseValues.of(outline, cases)
    details, has_all_details = _detail_columns(cases)
    others = {
        ID: _places_by_name([case["id"] for case in cases]),
        WEIGHT: np.array([case["weight"] for case in cases], FLOAT),
        **details,
    }
    catalog = Catalog(
        count=len(cases),
        parts=list(dict.fromkeys(part for case in cases for part in case["parts"])),
        scores=[ScoreColumn(*key, *_range(row)) for key, row in zip(scores.keys, scores.values, strict=True)],
        others=list(others),
        has_all_details=has_all_details,
        reveals=any(case.get("revealing") for case in cases),
    )
    yield OUTLINE, to_json(outline)
    yield CATALOG, to_json(catalog)
    yield LAYOUT, scores.layout
    yield from _in_sections(CASES, [to_json(case) + b"\n" for case in cases], CASES_PER_SECTION)
    searched = (" ".join([case["id"], *case["groups"].values()]).replace("\n", " ") for case in cases)
    lines = [f"{text.casefold()}\n".encode() for text in searched]
    yield from _in_sections(SEARCH, lines, SEARCH_LINES_PER_SECTION)
    for kind, columns in ((SCORES, scores.values), (OTHERS, others.values())):
        packed = [column.astype(FLOAT).tobytes() for column in columns]
        yield from _in_sections(kind, packed, _columns_per_section(len(cases)))


def inflate(section: bytes | memoryview) -> bytes:
    """Return a section's content. Raise zlib.error if the section is damaged."""
    # Knowing the size saves zlib a second copy of the content.
    return zlib.decompress(memoryview(section)[4:], bufsize=int.from_bytes(section[:4], "little"))


def as_number(value: object) -> float:
    """Convert one of a case's details to what its column holds."""
    if value is None:
        return math.nan
    is_number = isinstance(value, float) or (isinstance(value, int) and value.bit_length() < 1_000)
    return float(value) if is_number and isinstance(value, int | float) else NOT_NUMERIC


def _compress(content: bytes) -> bytes:
    packed = zlib.compress(content, 1)
    # Scores with all their digits hardly shrink, and inflating them would take longer than ranking them.
    if len(packed) > 0.7 * len(content):
        packed = zlib.compress(content, 0)
    return len(content).to_bytes(4, "little") + packed


def _in_sections(kind: str, items: Sequence[bytes], per_section: int) -> Iterator[tuple[str, bytes]]:
    for number, start in enumerate(range(0, len(items), per_section)):
        yield name_of(kind, number), b"".join(items[start : start + per_section])


def _columns_per_section(cases: int) -> int:
    return max(1, _VALUES_PER_SECTION // max(cases, 1))


def _range(values: NDArray[np.float64]) -> tuple[float | None, float | None]:
    known = values[~np.isnan(values)]
    return (float(known.min()), float(known.max())) if len(known) else (None, None)


def _detail_columns(
    cases: Sequence[Mapping[str, object]],
) -> tuple[dict[ValuePath, NDArray[np.float64]], bool]:
    """Make a column for each of the commonest details, and return also whether those are all of them."""
    found: dict[ValuePath, dict[int, float]] = defaultdict(dict)

    def collect(index: int, path: ValuePath, details: object) -> None:
        if isinstance(details, dict):
            for name, value in details.items():
                if value is not None:
                    found[(*path, name)][index] = as_number(value)
                    collect(index, (*path, name), value)

    for index, case in enumerate(cases):
        for field in DETAIL_FIELDS:
            collect(index, (field,), case.get(field))
    columns = {}
    for path in sorted(found, key=lambda path: -len(found[path]))[:_MAX_DETAIL_COLUMNS]:
        columns[path] = np.full(len(cases), math.nan)
        columns[path][list(found[path])] = list(found[path].values())
    return columns, len(columns) == len(found)


def _places_by_name(names: Iterable[str]) -> NDArray[np.float64]:
    keys = list(map(_natural_key, names))
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    return np.array([places[key] for key in keys], np.float64)


def _natural_key(name: str) -> tuple[tuple[int, str], ...]:
    """Return a key that sorts "case2" before "case10"."""
    pieces = re.split(r"([0-9]+)", name.casefold())
    return tuple(
        (len(piece.lstrip("0")), piece.lstrip("0")) if at % 2 else (0, piece)
        for at, piece in enumerate(pieces)
    )
