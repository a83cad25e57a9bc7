"""Which option an answer states. What is not plain is unreadable: nothing is guessed."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from evaluation.vqa.normalizing import listed, normal, tokens

_REACH = 600  # Characters of a statement that are looked at.
_I = re.IGNORECASE
_LETTER = re.compile(
    r"(?P<noun>(?:option|choice|letter) )?(?P<open>[(\[\"'<]+\s*)?"
    r"(?P<letter>[a-z])(?!\w|[-'/]\w)(?P<close>\s*[)\]\"'>]+)?",
    _I,
)
_SLASHED = re.compile(r"\(?[a-z]\)?\s*/\s*\(?[a-z]\b", _I)
_STATEMENT = re.compile(
    r"""(?<!wrong\ )(?<!incorrect\ )\b
        (?: answer | ans | prediction | conclusion
          | (?:correct|best|right|final|my|selected|chosen)\ (?:option|choice|one|letter)
          | (?:likely|appropriate|accurate|probable)\ (?:option|choice|diagnosis) )\b["']?
        (?: (?:\ (?:to|for)\ (?:the|this|your)\ question | \ here | \ then | \ therefore)?
            \ (?:is|(?:would|should|must|will|seems\ to|appears\ to)\ be)\b[\s:]*
          | \s*[:=–—-]+\s*
          | \s+(?=\(?[A-Z]\)?[.!]?\s*$) )
    | \b(?:option|choice)\s*[:=]\s*
    | \b(?:i|we)(?:'d|'ll|\ would|\ will)?\ (?:choose|chose|select|pick|go\ with|say)\b[\s:]*""",
    _I | re.VERBOSE,
)
_CALLED_RIGHT = re.compile(
    r"(?:(?:option|choice|answer) )?[(\[]?\b(?-i:([A-Z]))\b[)\]]?(?: \([^()]{1,200}\))?"
    r" (?:is|seems|would be) (?:the )?"
    r"(?:correct|right|best|answer|most (?:likely|appropriate|accurate))\b(?!\s*\?)",
    _I,
)
_HEDGES = re.compile(
    r"(?:(?:most )?(?:likely|probably)|clearly|definitely|therefore|thus|actually|still|indeed)\b[\s,:]*", _I
)
_TURN = re.compile(
    r"(?:(?:so|thus|therefore|hence|actually|wait|no|sorry|rather|finally|correction|i mean)\b[\s,:]*)+", _I
)
_IT_IS = re.compile(
    r"(?:it's|(?:it|this|that) (?:is|shows|must be)|the (?:ct )?(?:image|scan|ct) shows)\s+", _I
)
_REASON = re.compile(r"\s*(?:because|since|as|given|due|based|which|but|not|so|here|in this)\b", _I)
_VERB = re.compile(
    r"[\s.:]*(?:is|isn|was|does|doesn|would|wouldn|can|cannot|could|may|might|seems|looks|fails|wrong|incorrect)\b",
    _I,
)
_JOINER = re.compile(r"[\s.,;]*(?:(?:or|and|and/or|maybe|perhaps|possibly|also)\b[\s,]*|[/&+]\s*)*", _I)
_NEGATION = re.compile(
    r"\b(?:not|no|never|nor|unlikely|except|exclud\w+|rul\w+ out|wrong|incorrect|than|if|unless)\b|n't\b",
    _I,
)
_MENTION = re.compile(r"(?:\b(?i:option|choice) \(?|\()[A-Z]\b|\b[A-Z][).:](?= \w)")
_MARKUP = re.compile(
    r"\\(?:text|mathrm)\w*|\\[()\[\]]|</?(?:answer|[abipsu]|br|em|strong)>|<\|\w{1,20}\|>|[*`$#{}\u200b]"
)
_TYPED = str.maketrans("_\u3002\u2018\u2019“”", " .''\"\"")
_PAUSE = re.compile(r"\s*(?:$|[.,;:!\n(]|[–—-]\s)")


class _Said(NamedTuple):
    """`letter` is None if what was said is no single option."""

    letter: str | None


def read_choice(answer: str, options: Mapping[str, str]) -> str | None:
    """The letter, or None. `options` has each option's text under its capital letter."""
    if answer in options:
        return answer
    items = listed(answer) if answer.startswith("[") else None
    text = _plain(items[0] if items and len(items) == 1 else answer)
    reader = _Reader(options)
    said = reader.whole(text) or reader.stated(text) or reader.unmarked(text)
    return said.letter if said else None


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).rpartition("</think>")[2]
    text = re.sub(r"\\boxed\s*|<answer>\s*", " answer: ", text, flags=_I)
    text = _MARKUP.sub("", text.translate(_TYPED))
    return re.sub(r"[^\S\n]+", " ", re.sub(r"\s{20,}", "\n", text)).strip()


class _Reader:
    def __init__(self, options: Mapping[str, str]) -> None:
        self._options = options

    def whole(self, text: str) -> _Said | None:
        """Just a letter, its text, or both. The letter wins where options are grades such as `B`."""
        if len(text) > _REACH * 4:
            return None
        found = re.fullmatch(r"\W*+([A-Za-z])\b([^?]*)", text)
        own = self._options.get(found[1].upper()) if found else None
        if found and own is not None and not normal(found[2]):
            return _Said(found[1].upper())
        if found and own and re.match(r"[.):]", found[2]) and normal(found[2]) == normal(own):
            return _Said(found[1].upper())
        return self._by_text(text)

    def stated(self, text: str) -> _Said | None:
        """The last statement of an answer, such as `Answer: B` or `B is correct`."""
        starts = [found.end() for found in _STATEMENT.finditer(text)]
        called = {found.start(): found for found in _CALLED_RIGHT.finditer(text)}
        denied = set()
        for start in sorted([*starts, *called], reverse=True)[:50]:
            rest = _skip(_HEDGES, text[start : start + _REACH])
            if start in called:
                said = self._called_right(text, called[start])
            elif denial := re.match(r"not\s+", rest, _I):
                denied.add(self._head(rest[denial.end() :]))
                continue
            else:
                said = self._head(rest)
            if said:
                return _Said(None) if said in denied else self._corrected(said, text[start:])
        return None

    def unmarked(self, text: str) -> _Said | None:
        """An answer that opens the text, or closes it."""
        opening = self._head(_skip(_IT_IS, _skip(_HEDGES, text[:_REACH])), opening=True)
        if opening:
            return self._corrected(opening, text)
        return self._closing(text)[0] or self._last_mention(text)

    def _corrected(self, said: _Said, text: str) -> _Said:
        """`A. No wait, C.` is C. `A. C.` is nothing."""
        closing, turned = self._closing(text)
        return said if closing in (None, said) else closing if closing and turned else _Said(None)

    def _closing(self, text: str) -> tuple[_Said | None, bool]:
        """A last sentence that is only a letter, and whether a word like `actually` leads to it."""
        *before, last = re.split(r"(?<=[.!?\n])\s+|\n", text[-_REACH:])
        rest = _skip(_IT_IS, _skip(_TURN, last))
        found = _LETTER.match(rest)
        if not before and rest == last:
            return None, False
        if found and not rest[found.end() :].strip(".! ") and found["letter"].upper() in self._options:
            return _Said(found["letter"].upper()), rest != last
        return None, False

    def _last_mention(self, text: str) -> _Said | None:
        """`… is consistent with (B).`, if no other option is mentioned, and nothing is denied."""
        mentions = list(_MENTION.finditer(text))
        if len(mentions) != 1 or _NEGATION.search(re.split(r"[.\n]", text[: mentions[0].start()])[-1]):
            return None
        rest = text[mentions[0].start() :]
        found = _LETTER.match(rest)
        if found is None or (letter := found["letter"].upper()) not in self._options:
            return None
        tail = normal(rest[found.end() : _REACH])
        own = tail == normal(self._options[letter]) or (not tail and (found["noun"] or found["open"]))
        return _Said(letter) if own and "?" not in rest else None

    def _called_right(self, text: str, found: re.Match[str]) -> _Said | None:
        before = text[max(0, found.start() - 40) : found.start()]
        if re.search(r"(?:\b[A-Z]\)?,? (?:or|and|nor)|\b[A-Z]\)?,) (?:option )?\(?$", before):
            return _Said(None)
        clause = re.split(r"[.,;:\n]|\bbut\b", before)[-1]
        lead = re.fullmatch(
            r"\s*(?:(?:so|thus|therefore|hence|only|and|i think|i believe|that)\s+)*", clause, _I
        )
        return self._known(found[1]) if lead else None

    def _head(self, text: str, *, opening: bool = False) -> _Said | None:
        """What `text` begins with: an option's text, or a letter that is no article or initial."""
        if _SLASHED.match(text):
            return _Said(None)
        letter, rest = self._leading_text(text)
        found = _LETTER.match(text)
        if letter is None or (found and len(rest) >= len(text) - found.end()):
            if found is None:
                return None
            letter, rest = found["letter"].upper(), text[found.end() :]
            named, after = self._leading_text(rest.lstrip(" .:,–—-(\n"), prefer=letter)
            if named and named != letter and not rest.startswith((". ", "\n")):
                return _Said(None)
            if named == letter:
                rest = after.removeprefix(")")
            elif named and not after.strip(".) "):
                return _Said(None)
            elif not self._is_letter(found, rest):
                return None
        if (opening and _VERB.match(rest)) or rest.lstrip().startswith("?"):
            return None
        return _Said(None) if self._names_another(rest, letter) else self._known(letter)

    def _is_letter(self, found: re.Match[str], rest: str) -> bool:
        letter, dressed = found["letter"], found["close"] or found["noun"]
        if word := re.match(r"\. ?([a-z]\w+)", rest):  # `E. coli`, unless it begins to say the option.
            own = tokens(self._options.get(letter.upper(), ""))
            return bool(dressed or word[1] in own or _REASON.match(word[1]))
        if letter.upper() == "I" and "I" not in self._options:
            return False
        return bool(dressed or _PAUSE.match(rest) or _REASON.match(rest) or re.match(r" (?:or|and|&) ", rest))

    def _names_another(self, rest: str, letter: str) -> bool:
        joiner = _JOINER.match(rest)
        gap, rest = (joiner[0], rest[joiner.end() :]) if joiner else ("", rest)
        joined = bool(gap.strip(" .,;\n"))
        if (other := self._leading_text(rest)[0]) and other != letter and (joined or "," in gap):
            return True
        found = _LETTER.match(rest)
        if found is None or (other := found["letter"].upper()) == letter or other not in self._options:
            return False
        after = rest[found.end() :]
        if joined:
            return bool(found["letter"].isupper() or _PAUSE.match(after))
        if "." in gap or "\n" in gap:  # The options listed again, rather than one of them discussed.
            named, tail = self._leading_text(after.lstrip(" .:"), prefer=other)
            return (named == other and not re.match(r" ?[:,(–—-]", tail)) or not after.strip(". ")
        return bool(_PAUSE.match(after) or re.match(r" (?:[A-Z]\b|or|and)", after))

    def _leading_text(self, text: str, prefer: str | None = None) -> tuple[str | None, str]:
        """The option whose text begins `text` and ends at a pause, and what follows. The longest wins."""
        stops = [
            found.start()
            for found in re.finditer(
                r"[.,;:!)(\n](?!\d)| [–—-] |$| (?=(?:because|since|as|or|and|which|due|given|based)\b)", text
            )
        ]
        for end in reversed(stops[:40]):
            if normal(text[:end]) and (said := self._by_text(text[:end], prefer)) and said.letter:
                return said.letter, text[len(text[:end].rstrip(" .,;:!(\n–—-")) :]
        return None, text

    def _by_text(self, text: str, prefer: str | None = None) -> _Said | None:
        for spell in (normal, _without_article):
            wanted = spell(text)
            if wanted and (
                found := [key for key, option in self._options.items() if spell(option) == wanted]
            ):
                return _Said(prefer if prefer in found else found[0] if len(found) == 1 else None)
        return None

    def _known(self, letter: str) -> _Said:
        return _Said(letter.upper() if letter.upper() in self._options else None)


def _without_article(text: str) -> str:
    return normal(re.sub(r"^(?:an?|the) (?=\w)", "", text, flags=_I))


def _skip(pattern: re.Pattern[str], text: str) -> str:
    found = pattern.match(text)
    return text[found.end() :] if found else text
