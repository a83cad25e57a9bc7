"""Recognize an option, by its letter or its text, at the start of a text."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from evaluation.vqa.choices.phrases import REASONS
from evaluation.vqa.normalizing import normal, tokens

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


class Reading(NamedTuple):
    """What a text says. A reader returns None instead if the text says nothing, so that the next can try."""

    letter: str | None


UNREADABLE = Reading(None)  # The text does answer, but not with one single option.


class Options:
    """One question's options. `texts` has each option's text under its capital letter."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        self._max_length = 2 * max(map(len, texts.values()), default=0) + 20  # Numbers may be in words.

    @cached_property
    def spellings(self) -> dict[str, list[str]]:
        """Give the letters that have each text. An exact text goes before one that lacks its article."""
        exact: dict[str, list[str]] = {}
        bare: dict[str, list[str]] = {}
        for letter, text in self.texts.items():
            exact.setdefault(normal(text), []).append(letter)
            bare.setdefault(_without_article(text), []).append(letter)
        return {text: letters for text, letters in (bare | exact).items() if text}

    def reading_of(self, letter: str) -> Reading:
        return Reading(letter.upper()) if letter.upper() in self.texts else UNREADABLE

    def begins_with_own_text(self, letter: str, text: str) -> bool:
        return letter in self.texts and _without_article(text).startswith(
            _without_article(self.texts[letter])
        )

    def read_whole(self, text: str) -> Reading | None:
        """Read just a letter, its text, or both. The letter wins where options are grades such as `B`."""
        if len(text) > MAX_WHOLE_LENGTH:
            return None
        found = re.fullmatch(r"\W*+([A-Za-z])\b([^?]*)", text)
        own = self.texts.get(found[1].upper()) if found else None
        if found and own is not None and not normal(found[2]):
            return Reading(found[1].upper())
        if found and own and re.match(r"[.):]", found[2]) and normal(found[2]) == normal(own):
            return Reading(found[1].upper())
        return self._by_text(text)

    def read_start(self, text: str) -> Reading | None:
        """Read what `text` begins with: an option's text, or a letter that is no article or initial."""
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
        """Return the longest option whose text begins `text` and ends at a pause, and what follows."""
        stops = [found.start() for found in _STOP.finditer(text) if found.start() <= self._max_length]
        for end in reversed(stops[:MAX_PAUSES]):
            if (reading := self._by_text(text[:end], prefer)) and reading.letter:
                return reading.letter, text[len(text[:end].rstrip(' .,;:!("\n–—-')) :].removeprefix('"')
        return None, text

    def _stands_alone(self, letter: str, rest: str) -> bool:
        """Tell whether `rest` leaves an option's text as it is. `Cyst, infected` is not the option `Cyst`."""
        ended = re.match(rf" ?(?:$|[.!\n]|,\s*\"\w+\":|[,(–—-] ?(?:(?i:option) )?{letter}(?:[).]|$))", rest)
        return bool(ended or _REASON.match(rest)) or normal(self.texts[letter]) in ("yes", "no")

    def _is_letter(self, found: re.Match[str], rest: str) -> bool:
        letter, dressed = found["letter"], found["close"] or found["noun"]
        if word := re.match(r"\. ?([a-z]\w+)", rest):  # `E. coli`, unless it begins to say the option.
            own = tokens(self.texts.get(letter.upper(), ""))
            return bool(dressed or word[1] in own or _REASON.match(word[1]))
        if letter.upper() == "I" and "I" not in self.texts:
            return False
        return bool(dressed or _PAUSE.match(rest) or _REASON.match(rest) or re.match(r" (?:or|and|&) ", rest))

    def _names_another(self, rest: str, letter: str) -> bool:
        joiner = _JOINER.match(rest)
        gap, joined = (joiner[0], joiner["words"]) if joiner else ("", "")
        rest = rest[len(gap) :]
        if (other := self.leading_text(rest)[0]) and other != letter and (joined or "," in gap):
            return True
        found = LETTER.match(rest)
        if found is None or (other := found["letter"].upper()) == letter:
            return False
        after = rest[found.end() :]
        if joined and other != "I":
            return bool((found["letter"].isupper() and "but" not in joined) or _PAUSE.match(after))
        if other not in self.texts:
            return False
        if "." in gap or "\n" in gap:  # The options listed again, rather than one of them discussed.
            named, tail = self.leading_text(after.lstrip(" .:"), prefer=other)
            return (named == other and not re.match(r" ?[:,(–—-]", tail)) or not after.strip(". ")
        return bool(_PAUSE.match(after) or re.match(r" (?:[A-Z]\b|or|and)", after))

    def _by_text(self, text: str, prefer: str | None = None) -> Reading | None:
        letters = self.spellings.get(normal(text)) or self.spellings.get(_without_article(text))
        if not letters:
            return None
        if prefer in letters:
            return Reading(prefer)
        return Reading(letters[0]) if len(letters) == 1 else UNREADABLE


def _without_article(text: str) -> str:
    article = _ARTICLE.match(text)
    return normal(text)[article.end() if article else 0 :]
