"""Detect that a team shuffled a question's multiple-choice options, and map its letters back to the original
ones.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from evaluation.vqa.normalizing import normalize
from evaluation.vqa.questions import Question

_LABELS = re.compile(r"\A(?:\(?[A-Z][.):] ){1,2}")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?%?|-?inf|nan|true|false", re.IGNORECASE)


def map_to_kit_letters(given: Mapping[str, str], expected: Mapping[str, str]) -> dict[str, str] | None:
    """Map the letters of a submission's possibly shuffled multiple-choice options to the original letters.

    Return None if the options' texts differ. An option may be blank or absent, since libraries such as pandas
    read the text "None" as an empty cell.
    """
    return _match(given, expected, normalize) or _match(
        given, expected, lambda text: normalize(_LABELS.sub("", text))
    )


def _match(
    given: Mapping[str, str], expected: Mapping[str, str], key: Callable[[str], str]
) -> dict[str, str] | None:
    keys = {letter: key(text) for letter, text in expected.items()}
    letters = {}
    for letter, text in given.items():
        if not text:
            continue
        fitting = [kit_letter for kit_letter, known in keys.items() if known == key(text)]
        if letter in fitting:
            letters[letter] = letter
        elif len(fitting) == 1:
            letters[letter] = fitting[0]
        else:
            return None
    if all(letter == kit_letter for letter, kit_letter in letters.items()):
        return {letter: letter for letter in expected}
    blank, unused = expected.keys() - letters.keys(), expected.keys() - set(letters.values())
    if len(blank) == len(unused) == 1:
        letters[blank.pop()] = unused.pop()
    return letters if sorted(letters) == sorted(letters.values()) == sorted(expected) else None


def holds_scores(submitted: Sequence[Question], expected: Iterable[Question]) -> bool:
    """Return whether a submission's columns A, B and so on hold a model's probabilities, not the options."""
    return _all_numbers(submitted) and not _all_numbers(expected)


def _all_numbers(questions: Iterable[Question]) -> bool:
    return all(
        _NUMBER.fullmatch(text) for question in questions for text in question.options.values() if text
    )
