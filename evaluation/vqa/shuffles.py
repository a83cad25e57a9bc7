"""Compare the options that a submission lists with the starter kit's, and undo a shuffle."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from evaluation.vqa.normalizing import normal
from evaluation.vqa.questions import Question

_LABELS = re.compile(r"\A(?:\(?[A-Z][.):] ){1,2}")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?%?|-?inf|nan|true|false", re.IGNORECASE)


def kit_letters(given: Mapping[str, str], asked: Mapping[str, str]) -> dict[str, str] | None:
    """Map each of the sender's letters to the kit's. Return None if these are not the same options.

    An option may be blank or absent, since table readers make the option `None` empty.
    """
    return _match(given, asked, normal) or _match(given, asked, lambda text: normal(_LABELS.sub("", text)))


def _match(
    given: Mapping[str, str], asked: Mapping[str, str], key: Callable[[str], str]
) -> dict[str, str] | None:
    keys = {letter: key(text) for letter, text in asked.items()}
    letters = {}
    for letter, text in given.items():
        if not text:
            continue
        fitting = [kits for kits, known in keys.items() if known == key(text)]
        if letter in fitting:
            letters[letter] = letter
        elif len(fitting) == 1:
            letters[letter] = fitting[0]
        else:
            return None
    if all(own == kits for own, kits in letters.items()):
        return {letter: letter for letter in asked}
    blank, unused = asked.keys() - letters.keys(), asked.keys() - set(letters.values())
    if len(blank) == len(unused) == 1:
        letters[blank.pop()] = unused.pop()
    return letters if sorted(letters) == sorted(letters.values()) == sorted(asked) else None


def holds_scores(sent: Sequence[Question], asked: Iterable[Question]) -> bool:
    """Tell whether the columns A, B and so on hold a model's probabilities, rather than the options."""
    return _all_numbers(sent) and not _all_numbers(asked)


def _all_numbers(questions: Iterable[Question]) -> bool:
    return all(_NUMBER.fullmatch(text) for each in questions for text in each.options.values() if text)
