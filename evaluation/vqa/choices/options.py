"""Recognize a multiple-choice option, by its letter or its text, at the start of a model's answer."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from evaluation.vqa.choices.phrases import REASONS
from evaluation.vqa.normalizing import normalize, tokenize

MAX_WHOLE_LENGTH = 2_400
MAX_PAUSES = 40  # How many places are tried as the end of an option's text.
_I = re.IGNORECASE
LETTER = re.compile(
    r"(?P<noun>(?:option|choice|letter) )?(?P<open>[(\[\"'<]+\s*)?"
    r"(?P<letter>[a-z])(?!\w|[-'/]\w|\.[a-z]\.)(?P<close>\s*[)\]\"'>]+)?",
    _I,
)
_SLASHED = re.compile(r"\(?[a-z]\)?\s*/\s*\(?[a-z]\b", _I)
_REASON = re.compile(rf"[ ,]*{REASONS}", _I)
_DISCUSSED = re.compile(
    r" (?:is|isn|was|does|doesn|would|wouldn|can|cannot|could|may|might|seems|looks|fails|refers)\b"
    r"|[ .:,(–—-]*(?:wrong|incorrect|unlikely)\b|\s*\?",
    _I,
)
_JOINER = re.compile(
    r"[\s.,;(–—-]*(?P<words>(?:(?:and/or|or|and|maybe|perhaps|possibly|also|but|could|be)\b[\s,]*|[/&+]\s*)*)",
    _I,
)
_PAUSE = re.compile(r"\s*(?:$|[.,;:!\n(]|[–—-]\s)")
_STOP = re.compile(r"[.,;:!)(\n\"](?!\d)| [–—-] |$| (?=(?:because|since|as|or|and|which|due|given|based)\b)")
_ARTICLE = re.compile(r"(?:an?|the)(?= \w)", _I)


class Choice(NamedTuple):
    """The multiple-choice option that a model's answer chooses. `letter` is None if the answer is ambiguous.

    A parsing function that finds no choice at all returns None instead, so that the next one can try.
    """

    letter: str | None


UNREADABLE = Choice(None)  # The text does answer, but not with one single option.


class Options:
    """One question's options, with methods to recognize them in an answer.

    `texts` maps each letter to its text.
    """

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        self._max_length = 2 * max(map(len, texts.values()), default=0) + 20  # Numbers may be in words.

    @cached_property
    def spellings(self) -> dict[str, list[str]]:
        """Map the normalized text of each multiple-choice option to the letters of the options that have this
        text.

        Each text is also listed without its article, such as "the", unless that is another option's exact
        text.
        """
        exact: dict[str, list[str]] = {}
        bare: dict[str, list[str]] = {}
        for letter, text in self.texts.items():
            exact.setdefault(normalize(text), []).append(letter)
            bare.setdefault(_without_article(text), []).append(letter)
        return {text: letters for text, letters in (bare | exact).items() if text}

    def reading_of(self, letter: str) -> Choice:
        return Choice(letter.upper()) if letter.upper() in self.texts else UNREADABLE

    def begins_with_own_text(self, letter: str, text: str) -> bool:
        return letter in self.texts and _without_article(text).startswith(
            _without_article(self.texts[letter])
        )

    def read_whole(self, text: str) -> Choice | None:
        """Parse a multiple-choice answer that consists only of an option's letter, its text, or both.

        If the options' texts are themselves letters, such as grades, then `B` means option B and not the text
        "B".
        """
        if len(text) > MAX_WHOLE_LENGTH:
            return None
        found = re.fullmatch(r"\W*+([A-Za-z])\b([^?]*)", text)
        option_text = self.texts.get(found[1].upper()) if found else None
        if found and option_text is not None and not normalize(found[2]):
            return Choice(found[1].upper())
        if (
            found
            and option_text
            and re.match(r"[.):]", found[2])
            and normalize(found[2]) == normalize(option_text)
        ):
            return Choice(found[1].upper())
        return self._by_text(text)

    def read_start(self, text: str) -> Choice | None:
        """Parse the multiple-choice option that a model's answer begins with, given by its text or its
        letter.

        The `A` in `A cyst`, or the `E` in `E. coli`, is not taken for an option's letter.
        """
        if _SLASHED.match(text):
            return UNREADABLE
        letter, rest = self.leading_text(text)
        found = LETTER.match(text)
        if letter and not (found and len(rest) >= len(text) - found.end()):
            if not self._stands_alone(letter, rest):
                return UNREADABLE
        elif found:
            letter, rest = found["letter"].upper(), text[found.end() :]
            named, after = self.leading_text(rest.lstrip(" .:,–—-(\n"), prefer=letter)
            if named == letter:
                rest = after.removeprefix(")")
            elif named and not ("\n" in rest[:2] and after.strip(".) ")):
                return UNREADABLE
            elif not self._is_letter(found, rest):
                return None
        else:
            return None
        if _DISCUSSED.match(rest):
            return None
        return UNREADABLE if self._names_another(rest, letter) else self.reading_of(letter)

    def leading_text(self, text: str, prefer: str | None = None) -> tuple[str | None, str]:
        """Find the longest multiple-choice option text with which an answer begins, up to a break such as a
        comma.

        Return that option's letter, or None, and the rest of the answer.
        """
        stops = [found.start() for found in _STOP.finditer(text) if found.start() <= self._max_length]
        for end in reversed(stops[:MAX_PAUSES]):
            reading = self._by_text(text[:end], prefer)
            if reading and reading.letter:
                return reading.letter, text[len(text[:end].rstrip(' .,;:!("\n–—-')) :].removeprefix('"')
        return None, text

    def _stands_alone(self, letter: str, rest: str) -> bool:
        """Return whether the words after a multiple-choice option's text keep its meaning.

        `Cyst, infected` does not choose the option `Cyst`.
        """
        ended = re.match(rf" ?(?:$|[.!\n]|,\s*\"\w+\":|[,(–—-] ?(?:(?i:option) )?{letter}(?:[).]|$))", rest)
        return bool(ended or _REASON.match(rest)) or normalize(self.texts[letter]) in ("yes", "no")

    def _is_letter(self, found: re.Match[str], rest: str) -> bool:
        letter, is_marked = found["letter"], found["close"] or found["noun"]
        # This is a name such as `E. coli`, unless the word belongs to the option's text.
        if word := re.match(r"\. ?([a-z]\w+)", rest):
            option_text = tokenize(self.texts.get(letter.upper(), ""))
            return bool(is_marked or word[1] in option_text or _REASON.match(word[1]))
        if letter.upper() == "I" and "I" not in self.texts:
            return False
        return bool(
            is_marked or _PAUSE.match(rest) or _REASON.match(rest) or re.match(r" (?:or|and|&) ", rest)
        )

    def _names_another(self, rest: str, letter: str) -> bool:
        """Return whether the words after a chosen option go on to name a second option, as in `A or B`."""
        joiner = _JOINER.match(rest)
        gap, joined = (joiner[0], joiner["words"]) if joiner else ("", "")
        rest = rest[len(gap) :]
        other = self.leading_text(rest)[0]
        if other and other != letter and (joined or "," in gap):
            return True
        found = LETTER.match(rest)
        if found is None:
            return False
        other = found["letter"].upper()
        if other == letter:
            return False
        after = rest[found.end() :]
        if joined and other != "I":
            return bool((found["letter"].isupper() and "but" not in joined) or _PAUSE.match(after))
        if other not in self.texts:
            return False
        # The answer lists the options again, and does not just discuss one of them.
        if "." in gap or "\n" in gap:
            named, tail = self.leading_text(after.lstrip(" .:"), prefer=other)
            return (named == other and not re.match(r" ?[:,(–—-]", tail)) or not after.strip(". ")
        return bool(_PAUSE.match(after) or re.match(r" (?:[A-Z]\b|or|and)", after))

    def _by_text(self, text: str, prefer: str | None = None) -> Choice | None:
        letters = self.spellings.get(normalize(text)) or self.spellings.get(_without_article(text))
        if not letters:
            return None
        if prefer in letters:
            return Choice(prefer)
        return Choice(letters[0]) if len(letters) == 1 else UNREADABLE


def _without_article(text: str) -> str:
    article = _ARTICLE.match(text)
    return normalize(text)[article.end() if article else 0 :]
