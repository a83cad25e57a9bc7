"""Recognize one team, case or task that a table spells in several ways."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

from evaluation import wording

Key = tuple[str, ...]  # What names one value: its case, algorithm and task.

_DASHES = re.compile("[\N{HYPHEN}-\N{HORIZONTAL BAR}\N{MINUS SIGN}]")
_LEADING_ZEROS = re.compile(r"(?<![0-9])0+(?=[0-9])")
_WHOLE_NUMBER = re.compile(r"([0-9]+)[.,]0+")


def normalize_invisible(name: str) -> str:
    """Remove invisible differences from a name: kinds of space, zero-width marks and encodings of accents."""
    if not name.isascii():
        visible = (character for character in name if unicodedata.category(character) != "Cf")
        name = unicodedata.normalize("NFC", "".join(visible))
    return " ".join(name.split())


def unify(keys: Sequence[Key], column: int) -> tuple[list[Key], list[str]]:
    """Merge variant spellings of the names in one table column into the commonest, with a note on each merge.

    Spellings are alike if they differ only in letter case, dashes or the zeros of a number, as 001 and 1 do.
    They stay apart if two rows would then have the same key, because that shows that they are different
    things.
    """
    counts = Counter(key[column] for key in keys)
    alike: dict[str, list[str]] = defaultdict(list)
    for name, _ in counts.most_common():
        alike[_canonical_form(name)].append(name)
    usual = {name: names[0] for names in alike.values() if len(names) > 1 for name in names}
    if not usual:
        return list(keys), []

    def respelled(key: Key) -> Key:
        return (*key[:column], usual.get(key[column], key[column]), *key[column + 1 :])

    collisions = Counter(map(respelled, set(keys)))
    distinct = {key[column] for key, count in collisions.items() if count > 1}
    usual = {name: chosen for name, chosen in usual.items() if chosen not in distinct}
    notes = [
        f"{wording.listing(f'“{name}”' for name in names)} are treated as spellings of the same name."
        for names in alike.values()
        if names[0] in usual
    ]
    return list(map(respelled, keys)), notes


def _canonical_form(name: str) -> str:
    name = _DASHES.sub("-", unicodedata.normalize("NFKC", name).casefold())
    if whole := _WHOLE_NUMBER.fullmatch(name):
        name = whole[1]
    return _LEADING_ZEROS.sub("", name)
