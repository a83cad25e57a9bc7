"""Find where an answer to a multiple-choice question names options, by their letters or by their texts."""

import re
from typing import NamedTuple

from evaluation.vqa.choices.options import Options
from evaluation.vqa.normalizing import fold_unicode, located_tokens, plain_symbols

_ARTICLES = ("a", "an", "the")
_LETTER = re.compile(
    r"""(?P<noun>\b(?i:option|choice|answer|letter)\ )?
        (?: [(\[](?P<enclosed>[A-Za-z])[)\]]
          | (?<![\w'/-])(?P<bare>[A-Z])(?!\w|[-']\w|\.[A-Za-z]\.)(?P<bracket>\))? )""",
    re.VERBOSE,
)
_WORD_AFTER_ARTICLE = re.compile(r" (?!(?:or|and|is|as|vs|versus|cannot)\b)\w")
_BETWEEN_LETTER_AND_TEXT = re.compile(r"[ .:,\"'(–—-]{0,5}(?:(?:an?|the) )?", re.IGNORECASE)


class Mention(NamedTuple):
    """One place where an answer names an option, by its letter, its text or both."""

    letters: frozenset[str]  # More than one if several options have this text.
    start: int
    end: int
    has_letter: bool  # As in `(B)`, `option B` or `B. Cyst`. A bare `B` may be a vitamin or a grade.
    has_text: bool


def find_mentions(text: str, options: Options) -> list[Mention]:
    """List the places where an answer names an option, in order. A letter beside its own text counts once."""
    texts = _text_mentions(text, options)
    covered = {position for each in texts for position in range(each.start, each.end)}
    letters = [each for each in _letter_mentions(text, options) if each.end - 1 not in covered]
    mentions: list[Mention] = []
    for mention in sorted([*texts, *letters], key=lambda each: each.start):
        last = mentions[-1] if mentions else None
        if (
            last
            and last.has_text != mention.has_text
            and last.letters & mention.letters
            and _BETWEEN_LETTER_AND_TEXT.fullmatch(text, last.end, mention.start)
        ):
            closes_bracket = "(" in text[last.end : mention.start] and text.startswith(")", mention.end)
            end = mention.end + 1 if closes_bracket else mention.end
            mentions[-1] = Mention(last.letters & mention.letters, last.start, end, True, True)
        else:
            mentions.append(mention)
    return mentions


def _letter_mentions(text: str, options: Options) -> list[Mention]:
    mentions = []
    for found in _LETTER.finditer(text):
        letter = (found["enclosed"] or found["bare"]).upper()
        is_marked = bool(found["noun"] or found["enclosed"] or found["bracket"])
        is_word = letter in "AI" and _WORD_AFTER_ARTICLE.match(text, found.end())
        if letter in options.texts and (is_marked or not is_word):
            mentions.append(Mention(frozenset(letter), *found.span(), is_marked, False))
    return mentions


def _text_mentions(text: str, options: Options) -> list[Mention]:
    """Find where a model's answer quotes the text of a multiple-choice option.

    The longest match wins, so that `liver and spleen` does not also count as `liver`.
    """
    letters_of: dict[tuple[str, ...], set[str]] = {}
    for letter, option in options.texts.items():
        words = [token for token, _, _ in located_tokens(plain_symbols(fold_unicode(option)))]
        if len(words) > 1 and words[0] in _ARTICLES:
            del words[0]
        is_grade = len(words) == 1 and len(words[0]) == 1 and words[0].isalpha()
        if words and not is_grade:
            letters_of.setdefault(tuple(words), set()).add(letter)
    longest_first = sorted(letters_of, key=len, reverse=True)
    located = located_tokens(text)
    tokens = tuple(token for token, _, _ in located)
    mentions = []
    index = 0
    while index < len(tokens):
        found = next(
            (
                phrase
                for phrase in longest_first
                if phrase[0] == tokens[index] and tokens[index : index + len(phrase)] == phrase
            ),
            None,
        )
        if found:
            start, end = located[index][1], located[index + len(found) - 1][2]
            if text.count("(", start, end) > text.count(")", start, end) and text.startswith(")", end):
                end += 1
            mentions.append(Mention(frozenset(letters_of[found]), start, end, False, True))
        index += len(found) if found else 1
    return mentions
