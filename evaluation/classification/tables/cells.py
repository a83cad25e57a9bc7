"""Read the cells of a column as numbers or as labels, in the ways in which people and programs write them."""

import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from evaluation import wording
from evaluation.contract.pooling import Floats
from evaluation.intake import IntakeError
from evaluation.intake.columns import Columns
from evaluation.intake.text_arrays import Texts, as_bytes, decode, distinct

Booleans = NDArray[np.bool_]

YES = frozenset({"1", "true", "yes", "y", "positive", "pos", "wahr", "vrai"})
NO = frozenset({"0", "false", "no", "n", "negative", "neg", "falsch", "faux"})
# "None" is absent, since it is often a class, as in none, mild and severe.
MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?"})
MAX_MAGNITUDE = 1e100  # Sums of squares of such numbers are still finite.

_LIST_OF_NUMBERS = TypeAdapter(list[float])
_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_THOUSANDS_POINT = re.compile(rb"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}")
# Digits in groups of three whose separator cannot be a decimal one, as in 1,234.5 or 1.234.567 or 1 234.
_GROUPED = re.compile(
    r"[+-]?[1-9][0-9]{0,2}(?:(?=[ '])|(?=.{4}[.,]))([.,' ])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?"
)


def label_key(text: str) -> str:
    """Return the form in which labels are compared: without case or extra spaces, and with 1.0 as 1."""
    key = _ungrouped(_normalized(text))
    if _NUMBER.fullmatch(key) and not _THOUSANDS.fullmatch(key):
        number = float(key.replace(",", "."))
        if number.is_integer() and abs(number) < 1e15:
            return str(int(number))
    return key


def is_number(key: str) -> bool:
    return bool(_NUMBER.fullmatch(key))


def is_whole_number(key: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,15}", key))


def class_numbers(classes: Sequence[str]) -> dict[str, int]:
    """Return each class's index by its `label_key`. If two classes mean yes and no, so do their synonyms."""
    keys = list(map(label_key, classes))
    numbers = {key: index for index, key in enumerate(keys)}
    if len(keys) == 2 and YES.intersection(keys) and NO.intersection(keys):
        return {word: index for key, index in numbers.items() for word in (YES if key in YES else NO)}
    return numbers


def read_labels(
    table: Columns, column: str, classes: Sequence[str], *, skip: Booleans | None = None
) -> NDArray[np.intp]:
    """Return the index of each row's class, or -1 in the rows to `skip`. Any other label is an error."""
    numbers = class_numbers(classes)
    names, codes = distinct(table.cells[column])
    found = np.array([numbers.get(label_key(name), -1) for name in decode(names)], np.intp)[codes]
    is_unknown = found < 0 if skip is None else (found < 0) & ~skip
    if is_unknown.any():
        problem = f"is not one of the labels {wording.listing(classes)}. Write one of these"
        raise cell_fault(table, column, is_unknown, "unknown-label", problem)
    return found if skip is None else np.where(skip, -1, found)


def rows_with(table: Columns, column: str, keys: Collection[str]) -> Booleans:
    """Return which rows of a column have a label whose `label_key` is one of `keys`."""
    if not keys:
        return np.zeros(len(table.cells[column]), bool)
    names, codes = distinct(table.cells[column])
    return np.array([label_key(name) in keys for name in decode(names)], bool)[codes]


def read_numbers(
    table: Columns, column: str, *, scores: bool = False, skip: Booleans | None = None
) -> Floats:
    """Return each row's finite number, or NaN in the rows to `skip`. Anything else is an error.

    A decimal comma is understood. `scores` may also be percentages, or words such as true and false.
    """
    texts = table.cells[column] if skip is None else np.where(skip, b"0", table.cells[column])
    _refuse_unclear_points(table, column, texts)
    numbers = _plain_numbers(texts)
    if numbers is None:
        names, codes = distinct(texts)
        keys = list(map(_normalized, decode(names)))
        _refuse_unclear_commas(table, column, keys, codes)
        numbers = np.array([_number(_ungrouped(key), scores) for key in keys], np.float64)[codes]
    if np.isnan(numbers).any():
        problem = "is not a number. Give a number, such as 0.25, in every row"
        raise cell_fault(table, column, np.isnan(numbers), "not-a-number", problem)
    if np.isinf(numbers).any():
        raise cell_fault(table, column, np.isinf(numbers), "infinite", "is infinite. Give a finite number")
    if not scores and (is_huge := np.abs(numbers) > MAX_MAGNITUDE).any():
        raise cell_fault(
            table, column, is_huge, "out-of-range", f"is beyond {MAX_MAGNITUDE}. Give a real value"
        )
    return numbers if skip is None else np.where(skip, np.nan, numbers)


def cell_fault(table: Columns, column: str, rows: Booleans, code: str, problem: str) -> IntakeError:
    """Build the error about some cells, which quotes the first and goes on with "which" and `problem`."""
    return table.fault(code, f"{describe_cells(table, column, rows)}, which {problem}")


def describe_cells(table: Columns, column: str, rows: Booleans) -> str:
    """Say where the first of some cells is and what it holds, as in `line 7, score, has “NaN”`."""
    first, others = int(rows.argmax()), int(rows.sum()) - 1
    text = table.cells[column][first].decode()
    more = f" (and {wording.count(others, 'more row')})" if others else ""
    return f"{table.place(first)}{more}, column {column}, has " + (
        f"“{text[:60]}”" if text else "an empty cell"
    )


def _plain_numbers(texts: Texts) -> Floats | None:
    """Read texts that are all numbers as programs write them. Otherwise return None."""
    # pydantic's JSON parser rounds as exactly as Python's `float`, and is several times faster.
    items = np.full((len(texts), texts.itemsize + 1), ord(","), np.uint8)
    np.maximum(as_bytes(texts), ord(" "), out=items[:, :-1])
    with suppress(ValueError):
        numbers = _LIST_OF_NUMBERS.validate_json(b"[" + items.ravel()[:-1].tobytes() + b"]", strict=True)
        if len(numbers) == len(texts):  # A decimal comma gives two.
            return np.array(numbers, np.float64)
    if not (items == ord("_")).any():  # Python would read 1_0 as 10.
        with suppress(ValueError), np.errstate(over="ignore"):
            return texts.astype(np.float64)
    return None


def _normalized(text: str) -> str:
    if not text.isascii():
        visible = (character for character in text if unicodedata.category(character) != "Cf")
        text = unicodedata.normalize("NFKC", "".join(visible)).replace("\N{MINUS SIGN}", "-")
    return " ".join(text.casefold().split())


def _ungrouped(key: str) -> str:
    """Remove the thousands separators of a number, where they cannot be anything else."""
    grouped = _GROUPED.fullmatch(key)
    return key.replace(grouped[1], "") if grouped else key


def _number(key: str, is_score: bool) -> float:
    if _NUMBER.fullmatch(key):
        return float(key.replace(",", "."))
    if is_score and key in YES | NO:
        return float(key in YES)
    if is_score and key.endswith("%") and _NUMBER.fullmatch(share := key[:-1].rstrip()):
        return float(share.replace(",", ".")) / 100
    return math.inf if key.lstrip("+-") in ("inf", "infinity") else math.nan


def _refuse_unclear_commas(table: Columns, column: str, keys: Sequence[str], codes: NDArray[np.intp]) -> None:
    """Refuse a number like 1,234, unless the column's other numbers show that its comma is a decimal one."""
    is_unclear = np.array([bool(_THOUSANDS.fullmatch(key)) for key in keys], bool)
    has_decimal_comma = any("," in key and is_number(key) and not _THOUSANDS.fullmatch(key) for key in keys)
    has_grouped_points = any((grouped := _GROUPED.fullmatch(key)) and grouped[1] == "." for key in keys)
    if has_decimal_comma or has_grouped_points:
        is_mixed = np.array([bool(_THOUSANDS_POINT.fullmatch(key.encode())) for key in keys], bool)
        if is_mixed.any():
            problem = (
                "could have a thousands separator, as other rows have decimal commas. Write numbers like "
                "1234.5"
            )
            raise cell_fault(table, column, is_mixed[codes], "not-a-number", problem)
    if is_unclear.any() and (not has_decimal_comma or any("." in key for key in keys)):
        problem = "could have a decimal comma or a thousands separator. Write numbers like 1234.5"
        raise cell_fault(table, column, is_unclear[codes], "not-a-number", problem)


def _refuse_unclear_points(table: Columns, column: str, texts: Texts) -> None:
    """Refuse numbers like 1.234 between semicolons, unless others show that the point is a decimal one.

    Spreadsheets write semicolons in the countries that write a thousand as 1.000.
    """
    if table.separator != ";" or not (has_point := (as_bytes(texts) == ord(".")).any(axis=1)).any():
        return
    if all(map(_THOUSANDS_POINT.fullmatch, texts[has_point].tolist())):
        problem = (
            "could have a decimal point or a thousands separator. Write numbers without thousands "
            "separators, and with commas between the columns"
        )
        raise cell_fault(table, column, has_point, "not-a-number", problem)
