"""Normalize answers, so that case, spacing, punctuation and the way a number is written do not matter."""

import json
import re
import unicodedata
from functools import lru_cache

from evaluation.intake.tables import cell_text

_MAX_LISTED = 100_000  # No answer lists more, and parsing millions of items would take gigabytes.
_SMALL_NUMBERS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBER_WORDS = {word: value for value, word in enumerate(_SMALL_NUMBERS.split())}
_NUMBER_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_SCALES = {"hundred": 100, "thousand": 1_000}
# A sign, a decimal point, a ratio and a comparison change the meaning, so they are no punctuation.
_TOKEN = re.compile(
    r"(?:(?<![\w)%.+-])-(?=\.?\d))?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"|[^\W\d_]+|[<>]=?|[%+]|(?<=\d)[/:^](?=\d)|(?<=\w)-(?!\w|\s+(?:\d|and\b|or\b))"
)
_ASCII_SYMBOLS = str.maketrans({"\u2212": "-", "\u2044": "/", "≤": "<=", "≥": ">=", "×": "x"})
_MARK_RUN = re.compile(r"(?:[^\w\0-\x7f]|[\uff9e\uff9f]){30,}+")


def fold_unicode(text: str) -> str:
    """Convert a text to Unicode NFKC, but keep `10²` distinct from `102`, and `1½` from `11/2`."""
    if text.isascii():
        return text
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", re.sub(r"(?<=\d)(?=[¹²³⁰⁴-⁹])", "^", text))
    # Long runs of combining marks are dropped, since NFKC sorts them in quadratic time.
    plain = unicodedata.normalize("NFKC", _MARK_RUN.sub(" ", text))
    return plain if len(plain) < 2 * len(text) + 20 else text  # One ligature can become 18 letters.


def tokenize(text: str) -> list[str]:
    """Split an answer into lower-case words, numbers and meaningful symbols. Number words become digits."""
    text = fold_unicode(text).casefold()
    found = _TOKEN.findall(text if text.isascii() else text.translate(_ASCII_SYMBOLS))
    if not _NUMBER_WORDS.keys().isdisjoint(found):
        found = _number_words_to_digits(found)
    return [_number(token) if token[-1].isdigit() else token for token in found]


def plain_symbols(text: str) -> str:
    """Replace symbols such as `≤` and `×` by their ASCII spellings."""
    return text.translate(_ASCII_SYMBOLS)


def located_tokens(text: str) -> list[tuple[str, int, int]]:
    """List each token of a text with its start and end position.

    Each number word becomes digits on its own.
    """
    located = []
    for found in _TOKEN.finditer(text):
        token = found[0].casefold()
        token = _number(token) if token[-1].isdigit() else str(_NUMBER_WORDS.get(token, token))
        located.append((token, *found.span()))
    return located


@lru_cache(maxsize=1 << 16)
def _cached_joined(text: str) -> str:
    return _joined(text)


def normalize(text: str) -> str:
    """Return the normalized form of an answer. Two answers that mean the same have the same form."""
    return _cached_joined(text) if len(text) < 300 else _joined(text)


def _joined(text: str) -> str:
    """Join an answer's tokens, so that `Z-line` equals `zline`.

    Numbers stay apart, so that `1 2` is not `12`.
    """
    return "".join(f"({token})" if token[-1].isdigit() else token for token in tokenize(text))


def split_list(text: str) -> list[str] | None:
    """Split an answer that is a JSON list, or has semicolons, into its items. Otherwise return None."""
    if sum(map(text.count, "[{,;")) > _MAX_LISTED:
        return None
    if text.startswith("["):
        try:
            return [cell_text(item) for item in json.loads(text)]
        except (ValueError, RecursionError):
            pass
    return text.split(";") if ";" in text else None


def as_set(text: str) -> frozenset[str]:
    """Return the set of an answer's normalized items.

    An answer that is no list has one item, or none if empty.
    """
    items = split_list(text)
    return frozenset(filter(None, map(normalize, [text] if items is None else items)))


def same_answer(given: str, expected: str) -> bool:
    """Return whether an open answer equals the correct one after normalizing. A list may be in any order."""
    if as_set(given) == as_set(expected):
        return True
    if split_list(expected) is None:
        return normalize(given) == normalize(expected)
    # Where a list is expected, commas and "and" separate too.
    return any(
        as_set(re.sub(marks, ";", given)) == as_set(expected) for marks in (r"[,\n]", r"[,\n&]|\band\b")
    )


def _number(token: str) -> str:
    whole, _, fraction = token.removeprefix("-").replace(",", "").partition(".")
    plain = f"{whole.lstrip('0') or 0}.{fraction.rstrip('0')}".rstrip(".")
    return f"-{plain}" if token.startswith("-") and plain != "0" else plain


def _number_words_to_digits(words: list[str]) -> list[str]:
    out = []
    index = 0
    while index < len(words):
        if words[index] not in _NUMBER_WORDS:
            out.append(words[index])
            index += 1
            continue
        whole, index = _whole_number(words, index)
        digits = ""
        if words[index : index + 1] == ["point"]:
            while index + 1 < len(words) and _NUMBER_WORDS.get(words[index + 1], 10) < 10:
                index += 1
                digits += str(_NUMBER_WORDS[words[index]])
            if digits:
                index += 1
        out.append(f"{whole}.{digits or 0}")
    return out


def _whole_number(words: list[str], index: int) -> tuple[int, int]:
    """Parse a number that is written in words, starting at `words[index]`. Return it and the index after it.

    `twenty two` is one number, but `one two` is two numbers.
    """
    thousands, value, limit = 0, 0, 100
    while index < len(words):
        word = words[index]
        if (
            word in _NUMBER_WORDS
            and _NUMBER_WORDS[word] < limit
            and (_NUMBER_WORDS[word] or not thousands + value)
        ):
            value += _NUMBER_WORDS[word]
            limit = 10 if _NUMBER_WORDS[word] >= 20 else 0
        elif word == "hundred" and 0 < value < 100:
            value, limit = value * _SCALES[word], 100
        elif word == "thousand" and value and not thousands:
            thousands, value, limit = value * _SCALES[word], 0, 100
        elif not (
            word == "and"
            and limit == 100
            and words[index + 1 : index + 2]
            and words[index + 1] in _NUMBER_WORDS
        ):
            break
        index += 1
    return thousands + value, index
