"""Find where a language model stops answering, and goes on with a question that it invents itself."""

import re
from itertools import pairwise

MAX_LISTING_LENGTH = 2_000  # A question's options are looked for within this many characters.
_NEW_QUESTION = re.compile(
    r"""
      # A heading at the start of a line.
      ^[ \t*#>_-]{0,10}
      (?: (?:(?:next|new|another|follow-up)\ )?(?:question|problem)
          (?:\ ?\#?\d{1,4}[*_]{0,2}[:.)\r\n]|[*_]{0,2}\ ?[:\r\n])
        | (?:q|example)\ ?\d{1,4}[*_]{0,2}[:.)] | (?:q|human|user|instruction)[*_]{0,2}: )
      # A heading after the end of a sentence, or after a letter.
    | (?-i: (?<=[.!)A-J])\ {0,2}(?:Question(?:\ \d{1,4})?|Human|USER): )
      # A line that asks, and then a list of options.
    | ^[^\n?]{1,500}+\?[\s*]{1,8}(?:(?:options|choices):[\s*-]{1,8})?
      (?-i:\(?A[.):]\ [^\n]{1,200}+\s{1,4}[ *-]{0,4}\(?B[.):]\ )
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
# A short opening, and then a sentence that asks, or a line that leads to a list of options.
_POSSIBLE_QUESTION = re.compile(
    r"([^?]{1,200}?(?:\n|[.!] ))(?=[^\n.!?]{1,500}+\?|[^\n]{1,500}+(?<=:)\s{1,4}\(?A[.):] )"
)
_LABEL = re.compile(r"(?<!\S)[*(]{0,3}([A-J])[.):][*]{0,2} ")


def split_at_questions(answer: str) -> list[str]:
    """Split a language model's output wherever the model begins a new question.

    The first piece may be empty.
    """
    starts = [0, *(found.start() for found in _NEW_QUESTION.finditer(answer)), len(answer)]
    return [answer[start:end] for start, end in pairwise(starts)]


def split_at_possible_question(passage: str) -> tuple[str, str]:
    """Split a language model's output in two, before a sentence that may be a question that the model
    invented.

    If there is no such sentence, the second part is empty.
    """
    found = _POSSIBLE_QUESTION.match(passage)
    return (found[1], passage[found.end() :]) if found else (passage, "")


def listed_options(passage: str) -> dict[str, str]:
    """Read the options that a text lists as `A. … B. …`, by letter. Fewer than two give an empty result."""
    _, *labelled = _LABEL.split(passage[:MAX_LISTING_LENGTH])
    options: dict[str, str] = {}
    for letter, text in zip(labelled[::2], labelled[1::2], strict=True):
        if letter == chr(ord("A") + len(options)):
            options[letter] = text.strip().partition("\n")[0].strip(" \r,;*")
    return options if len(options) > 1 else {}
