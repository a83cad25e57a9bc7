"""Which option an answer states. What is not plain is unreadable: nothing is guessed."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from evaluation.vqa.normalizing import folded, listed, normal, tokens

_REACH = 600  # Characters of a statement that are looked at.
_STATEMENTS = 10  # How many are tried, from the last.
_I = re.IGNORECASE
_LETTER = re.compile(
    r"(?P<noun>(?:option|choice|letter) )?(?P<open>[(\[\"'<]+\s*)?"
    r"(?P<letter>[a-z])(?!\w|[-'/]\w|\.[a-z]\.)(?P<close>\s*[)\]\"'>]+)?",
    _I,
)
_SLASHED = re.compile(r"\(?[a-z]\)?\s*/\s*\(?[a-z]\b", _I)
_STATEMENT = re.compile(
    r"""\b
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
_FINAL = re.compile(r"(?<=final )answer|(?<![^\n.] )answer ?:", _I)
_REASONS = r"(?:because|since|as|given|due|based|which|but|not|so|here|in this)\b"
_CALLED_RIGHT = re.compile(
    r"(?:(?:option|choice|answer) )?[(\[]?\b(?-i:([A-Z]))\b[)\]]?(?: \([^()]{1,200}\))?"
    r" (?:is|seems|would be) (?:the )?(?:correct|right|best|answer|most (?:likely|appropriate|accurate))"
    rf"(?: (?:answer|option|choice|one|diagnosis|fit|match))?(?= ?(?:$|[.,;:!\n(]|{_REASONS}|for|too|also))",
    _I,
)
_HEDGES = re.compile(
    r"(?:(?:most )?(?:likely|probably)|clearly|definitely|therefore|thus|actually|still|indeed)\b[\s,:]*", _I
)
_TURN = re.compile(
    r"(?:(?:so|thus|therefore|hence|actually|wait|no|sorry|rather|finally|correction|i mean)\b[\s,:]*)+", _I
)
_RETRACTION = re.compile(
    r"\b(?:wait|(?<!\w )actually|sorry|correction|i mean|second thought|it should be(?= .\b))\b", _I
)
_IT_IS = re.compile(
    r"(?:it's|(?:it|this|that) (?:is|shows|(?:must|should) be)|the (?:ct )?(?:image|scan|ct) shows)\s+", _I
)
_REASON = re.compile(rf"[ ,]*{_REASONS}", _I)
_DISCUSSED = re.compile(
    r" (?:is|isn|was|does|doesn|would|wouldn|can|cannot|could|may|might|seems|looks|fails)\b"
    r"|[ .:,(–—-]*(?:wrong|incorrect|unlikely)\b|\s*\?",
    _I,
)
_JOINER = re.compile(
    r"[\s.,;(–—-]*(?P<words>(?:(?:and/or|or|and|maybe|perhaps|possibly|also|but|could|be)\b[\s,]*|[/&+]\s*)*)",
    _I,
)
_CLAUSE = re.compile(r"[,;:–—]| - |\b(?:but|so|thus|therefore|hence|and)\b", _I)
_ASIDE = re.compile(
    r"\b(?:wrong|incorrect|least|less|second|(?:an)?other|alternative|possible|tempting)(?: most)? $", _I
)
_DOUBT = re.compile(
    r"\b(?:not|cannot|never|nor|unlikely|wrong|incorrect|least|less|other|might|whether|if|unless)\b|n't\b",
    _I,
)
_LEADS_TO = re.compile(
    r"(?:^|\b(?:is|be|with|suggests?|represents?|shows?|indicates?|recommend|so|therefore|thus))[\s,:]*$", _I
)
_MENTION = re.compile(r"(?:\b(?i:option|choice) \(?|\()[A-Z]\b|\b[A-Z][).:](?= \w)")
_LABEL = re.compile(r"\n[ •-]*(?:(?i:option|choice) [A-Z]\b|\(?[A-Z][).:])")
_MARKUP = re.compile(
    r"\\(?:text|mathrm)\w*|\\[()\[\]]|</?(?:answer|[abipsu]|br|em|strong)>|<\|\w{1,20}\|>|[*`$#{}\u200b]"
    r"|^\s*(?i:assistant):"
)
_TYPED = str.maketrans("_\u3002\u2018\u2019“”", " .''\"\"")
_PAUSE = re.compile(r"\s*(?:$|[.,;:!\n(]|[–—-]\s)")
_STOP = re.compile(r"[.,;:!)(\n\"](?!\d)| [–—-] |$| (?=(?:because|since|as|or|and|which|due|given|based)\b)")
_ARTICLE = re.compile(r"(?:an?|the)(?= \w)", _I)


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
    """Without markup, and without thinking, which is no answer even where it is cut off."""
    text = folded(text.rpartition("</think>")[2].partition("<think>")[0])
    text = re.sub(r"\\boxed\s*|<answer>\s*", " answer: ", text, flags=_I)
    text = _MARKUP.sub("", text).translate(_TYPED)
    return re.sub(r"[^\S\n]+", " ", re.sub(r"\s{20,}", "\n", text)).strip()


class _Reader:
    def __init__(self, options: Mapping[str, str]) -> None:
        self._options = options
        self._longest = 2 * max(map(len, options.values()), default=0) + 20  # Numbers may be in words.

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        """The letters that have each text. An option's very text goes before one that lacks its article."""
        exact: dict[str, list[str]] = {}
        bare: dict[str, list[str]] = {}
        for letter, text in self._options.items():
            exact.setdefault(normal(text), []).append(letter)
            bare.setdefault(_without_article(text), []).append(letter)
        return {text: letters for text, letters in (bare | exact).items() if text}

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
        statements = [*_STATEMENT.finditer(text), *_CALLED_RIGHT.finditer(text)]
        statements = sorted(statements, key=lambda found: found.end())[-_STATEMENTS:]
        denied = set()
        for found in reversed(statements):
            start = found.start() if found.re is _CALLED_RIGHT else found.end()
            rest = _skip(_HEDGES, text[start : start + _REACH])
            before = _sentence_before(text, found.start())
            if _ASIDE.search(before) or ("would" in found[0] and re.search(r"\b[Ii]f\b", before)):
                continue
            if found.re is _CALLED_RIGHT:
                said = self._called_right(before, found, statements)
            elif (denial := re.match(r"not\s+", rest, _I)) and not self._leading_text(rest)[0]:
                denied.add(self._head(rest[denial.end() :]))
                continue
            else:
                said = self._head(rest)
            if said:
                doubted = said in denied or _DOUBT.search(_CLAUSE.split(before)[-1])
                return _Said(None) if doubted else self._corrected(said, text[start:])
            if _FINAL.match(text, found.start()) and found is not statements[0]:
                return _Said(None)  # It replaces what went before, though it cannot be read.
        return None

    def unmarked(self, text: str) -> _Said | None:
        """An answer that opens the text, or closes it."""
        opening = self._head(_skip(_IT_IS, _skip(_HEDGES, text[:_REACH])))
        if opening is None:
            return self._closing(text)[0] or self._last_mention(text)
        return _Said(None) if _goes_through_options(text) else self._corrected(opening, text)

    def _corrected(self, said: _Said, text: str) -> _Said:
        """`A. No wait, C.` is C. `A. C.` is nothing, and so is `A. Wait, C may fit too.`"""
        closing, turned = self._closing(text)
        if closing:
            return closing if closing == said or turned else _Said(None)
        if retraction := _RETRACTION.search(text):
            rest = text[retraction.end() : retraction.end() + _REACH]
            letters, words = re.findall(r"\b[A-Z]\b", rest), normal(rest)
            letters += [each for option, own in self._spellings.items() if option in words for each in own]
            if said.letter not in letters[:1] and self._options.keys() & letters:
                return _Said(None)
        return said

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
        lead = _sentence_before(text, mentions[0].start()) if len(mentions) == 1 else None
        if lead is None or _DOUBT.search(lead) or not _LEADS_TO.search(lead):
            return None
        rest = text[mentions[0].start() :]
        found = _LETTER.match(rest)
        if found is None or (letter := found["letter"].upper()) not in self._options:
            return None
        tail = normal(rest[found.end() : _REACH])
        own = tail == normal(self._options[letter]) or (not tail and (found["noun"] or found["open"]))
        return _Said(letter) if own and "?" not in rest else None

    def _called_right(
        self, before: str, found: re.Match[str], statements: list[re.Match[str]]
    ) -> _Said | None:
        if re.search(r"(?:\b[A-Z]\)?,? (?:or|and|nor)|\b[A-Z]\)?,) (?:option )?\(?$", before):
            return _Said(None)
        if not re.fullmatch(r"\s*(?:(?:only|i think|i believe|that)\s+)*", _CLAUSE.split(before)[-1], _I):
            return None
        rivals = {each[1] for each in statements if each.re is _CALLED_RIGHT} - {found[1]}
        return _Said(None) if rivals and not _TURN.match(before.lstrip()) else self._known(found[1])

    def _head(self, text: str) -> _Said | None:
        """What `text` begins with: an option's text, or a letter that is no article or initial."""
        if _SLASHED.match(text):
            return _Said(None)
        letter, rest = self._leading_text(text)
        found = _LETTER.match(text)
        if letter and not (found and len(rest) >= len(text) - found.end()):
            if not self._stands_alone(letter, rest):
                return _Said(None)
        elif found:
            letter, rest = found["letter"].upper(), text[found.end() :]
            named, after = self._leading_text(rest.lstrip(" .:,–—-(\n"), prefer=letter)
            if named == letter:
                rest = after.removeprefix(")")
            elif named and not ("\n" in rest[:2] and after.strip(".) ")):
                return _Said(None)
            elif not self._is_letter(found, rest):
                return None
        else:
            return None
        if _DISCUSSED.match(rest):
            return None
        return _Said(None) if self._names_another(rest, letter) else self._known(letter)

    def _stands_alone(self, letter: str, rest: str) -> bool:
        """Whether `rest` leaves an option's text as it is. `Cyst, infected` is not the option `Cyst`."""
        ended = re.match(rf" ?(?:$|[.!\n]|,\s*\"\w+\":|[,(–—-] ?(?:(?i:option) )?{letter}(?:[).]|$))", rest)
        return bool(ended or _REASON.match(rest)) or normal(self._options[letter]) in ("yes", "no")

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
        gap, joined = (joiner[0], joiner["words"]) if joiner else ("", "")
        rest = rest[len(gap) :]
        if (other := self._leading_text(rest)[0]) and other != letter and (joined or "," in gap):
            return True
        found = _LETTER.match(rest)
        if found is None or (other := found["letter"].upper()) == letter:
            return False
        after = rest[found.end() :]
        if joined and other != "I":
            return bool((found["letter"].isupper() and "but" not in joined) or _PAUSE.match(after))
        if other not in self._options:
            return False
        if "." in gap or "\n" in gap:  # The options listed again, rather than one of them discussed.
            named, tail = self._leading_text(after.lstrip(" .:"), prefer=other)
            return (named == other and not re.match(r" ?[:,(–—-]", tail)) or not after.strip(". ")
        return bool(_PAUSE.match(after) or re.match(r" (?:[A-Z]\b|or|and)", after))

    def _leading_text(self, text: str, prefer: str | None = None) -> tuple[str | None, str]:
        """The option whose text begins `text` and ends at a pause, and what follows. The longest wins."""
        stops = [found.start() for found in _STOP.finditer(text) if found.start() <= self._longest]
        for end in reversed(stops[:40]):
            if (said := self._by_text(text[:end], prefer)) and said.letter:
                return said.letter, text[len(text[:end].rstrip(' .,;:!("\n–—-')) :].removeprefix('"')
        return None, text

    def _by_text(self, text: str, prefer: str | None = None) -> _Said | None:
        found = self._spellings.get(normal(text)) or self._spellings.get(_without_article(text))
        return _Said(prefer if prefer in found else found[0] if len(found) == 1 else None) if found else None

    def _known(self, letter: str) -> _Said:
        return _Said(letter.upper() if letter.upper() in self._options else None)


def _without_article(text: str) -> str:
    article = _ARTICLE.match(text)
    return normal(text)[article.end() if article else 0 :]


def _sentence_before(text: str, end: int) -> str:
    return re.split(r"[.!?\n]", text[max(0, end - 200) : end].replace(":\n", ":"))[-1]


def _goes_through_options(text: str) -> bool:
    """`A) … B) …`, with no heading before the second to show that the first was the answer."""
    label = _LABEL.search(text)
    first = text[: label.start()] if label else ""
    return bool(_LABEL.match(f"\n{first}")) and not re.search(r"other|why|explan|reason", first, _I)


def _skip(pattern: re.Pattern[str], text: str) -> str:
    found = pattern.match(text)
    return text[found.end() :] if found else text
