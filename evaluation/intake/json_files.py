"""Read JSON and JSON Lines files, with limits on their size and messages that say where an error is."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from evaluation.intake.bundle import Bundle
from evaluation.intake.errors import IntakeError
from evaluation.intake.text import read_text

MAX_DEPTH = 64
MAX_JSON_LINES = 200_000
# A parsed value takes up to 60 times the bytes of its text, so a file's size alone does not bound memory.
MAX_ITEMS = 1_000_000  # In one list or object.
MAX_CONTAINERS = 1_200_000  # Lists and objects in one file.
MAX_ITEMS_IN_FILE = 4_000_000
_NEXT_MARK = re.compile(
    r"""(?: [^"\[\]{},/\#]++ | "[^"\\]*+(?:\\.[^"\\]*+)*+" | (?://|\#)[^\r\n]*+ | /\*.*?\*/ )*+  # Skipped.
    ([\[\]{},])""",
    re.DOTALL | re.VERBOSE,
)
_TOKEN = re.compile(r'("[^"\\]*+(?:\\.[^"\\]*+)*+")(\s*+:)?|[{}]')
# Comments are skipped before, between and after values, where they cannot be part of a string.
_SPACE = re.compile(r"(?:\s+|(?://|#)[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_OPENING_FENCE = re.compile(r"(?<![^\r\n])[ \t]*+(?:`{3,}+|~{3,}+)[ \t]*+[A-Za-z0-9]*+")
_CLOSING_FENCE = re.compile(r"(?:(?<!`)`{3,}+|(?<!~)~{3,}+)[ \t]*+(?![^\r\n])")


class _DuplicateKey(Exception):
    """Raised when a JSON object gives one key two different values."""


def read_json(bundle: Bundle, name: str) -> Any:
    """Read a file that holds one JSON value. A key that is repeated with another value raises IntakeError."""
    values = json_values(without_fence(read_text(bundle, name)), name)
    if len(values) > 1:
        raise IntakeError(
            "json",
            f"{name} line {values[1][0]}: a second JSON value begins here, but the file may hold only one. "
            "Remove the extra value.",
            name,
        )
    return values[0][1]


def without_fence(text: str) -> str:
    """Return the text inside a Markdown code fence, on the same line numbers.

    Without a fence, return all of it.

    A chat model may write a sentence before and after the fence. A fence inside a JSON string or a quoted CSV
    cell is data, and stays.
    """
    opening = _OPENING_FENCE.search(text) if "```" in text or "~~~" in text else None
    if opening is None or starts_as_json(text, strict=False):
        return text
    before, inside = text[: opening.start()], text[opening.end() :]
    if before.strip() and (before.count('"') % 2 or not starts_as_json(inside, strict=True)):
        return text
    end = max((closing.start() for closing in _CLOSING_FENCE.finditer(inside)), default=len(inside))
    return "\n" * before.count("\n") + inside[:end]


def starts_as_json(text: str, *, strict: bool) -> bool:
    """Return whether a text begins, after any comments, with a JSON list or object.

    With `strict`, a table's title in brackets is not mistaken for JSON.
    """
    start = re.compile(r'\{\s*["}]|\[\s*[{\]]' if strict else r"[\[{]")
    return bool(start.match(text, _skip_space(text, 0)))


def json_values(text: str, name: str) -> list[tuple[int, object]]:
    """Parse JSON or JSON Lines, and return each top-level value with its line number. NaN becomes None."""
    _require_few_items(text, name)
    decoder = json.JSONDecoder(
        object_pairs_hook=_object_without_conflicts, parse_constant=lambda _: None, strict=False
    )
    values: list[tuple[int, object]] = []
    start = end = 0
    line = 1
    while (following := _skip_space(text, end)) < len(text) or not values:
        line, start = line + text.count("\n", start, following), following
        with _explain_json_errors(text, start, name):
            value, end = decoder.raw_decode(text, start)
            _require_shallow(value)
        values.append((line, value))
        if len(values) > MAX_JSON_LINES:
            raise IntakeError(
                "too-large", f"{name} has more than {MAX_JSON_LINES:,} JSON lines, which is the limit.", name
            )
    return values


def _require_few_items(text: str, name: str) -> None:
    """Raise IntakeError if a JSON text has too many values, by counting brackets and commas before parsing.

    Where the text stops being JSON the count ends, since the decoder stops there too and reports the error.
    """
    if sum(map(text.count, "[{,")) <= MAX_ITEMS:
        return
    open_sizes: list[int] = []  # For each list or object that is open, its items so far.
    containers = items = position = 0
    while found := _NEXT_MARK.match(text, position):
        mark, position = found[1], found.end()
        if mark in "[{":
            open_sizes.append(0)
            containers += 1
        elif not open_sizes:
            return
        elif mark != ",":
            open_sizes.pop()
            continue
        open_sizes[-1] += 1
        items += 1
        if len(open_sizes) > MAX_DEPTH:
            raise _too_deep(name)
        if open_sizes[-1] > MAX_ITEMS:
            raise _too_many(name, f"a list or object with more than {MAX_ITEMS:,} items")
        if containers > MAX_CONTAINERS:
            raise _too_many(name, f"more than {MAX_CONTAINERS:,} lists and objects")
        if items > MAX_ITEMS_IN_FILE:
            raise _too_many(name, f"more than {MAX_ITEMS_IN_FILE:,} values")


def _too_many(name: str, what: str) -> IntakeError:
    return IntakeError(
        "too-large", f"{name} has {what}, which is over the limit. Send only what is scored.", name
    )


def _too_deep(name: str) -> IntakeError:
    return IntakeError(
        "json",
        f"{name} is nested more than {MAX_DEPTH} levels deep, which is the limit for JSON. Simplify its "
        "structure.",
        name,
    )


def _skip_space(text: str, position: int) -> int:
    found = _SPACE.match(text, position)
    return found.end() if found else position


def _object_without_conflicts(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found = dict(pairs)
    if len(found) < len(pairs):
        for key, value in pairs:
            if found[key] != value:
                raise _DuplicateKey(key)
    return found


def _require_shallow(value: object) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [
            each.values() if isinstance(each, dict) else each
            for each in level
            if isinstance(each, dict | list)
        ]
        if not containers:
            return
        level = [inner for container in containers for inner in container]
    raise RecursionError


@contextmanager
def _explain_json_errors(text: str, start: int, name: str) -> Iterator[None]:
    try:
        yield
    except _DuplicateKey as error:
        key = error.args[0]
        line = text.count("\n", 0, _find_second_use(text, start, key)) + 1
        raise IntakeError(
            "json", f"{name} line {line} gives the key {key[:100]!r} a second value. Keep one.", name
        ) from None
    except RecursionError:
        raise _too_deep(name) from None
    except json.JSONDecodeError as error:
        fix = "Write the file with a JSON library, such as Python's json.dump."
        if error.pos >= len(text.rstrip()) or "Unterminated" in error.msg:
            fix = "The file seems to be cut off. Save or copy the whole file again."
        elif text.startswith(("//", "/*", "#", "```"), error.pos):
            fix = "JSON allows no comments or Markdown code fences. Remove them."
        problem = f"{error.msg.removesuffix(' at').removesuffix(' starting')} at column {error.colno}"
        raise IntakeError(
            "json", f"{name} line {error.lineno} is not valid JSON: {problem}. {fix}", name
        ) from None
    except ValueError:
        raise IntakeError(
            "json",
            f"{name} has a number with thousands of digits, which is too long to read. Shorten it.",
            name,
        ) from None


def _find_second_use(text: str, start: int, key: str) -> int:
    """Find the position at which a JSON object repeats `key`. Python's decoder does not report it."""
    seen = [False]
    for token in _TOKEN.finditer(text, start):
        if token[0] == "{":
            seen.append(False)
        elif token[0] == "}":
            seen.pop()
        elif token[2] and json.loads(token[1], strict=False) == key:
            if seen[-1]:
                return token.start()
            seen[-1] = True
    return start
