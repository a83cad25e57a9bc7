"""Split a report into the words that ROUGE-L compares."""

import re
import unicodedata
from collections.abc import Callable

MIN_NON_LATIN_SHARE = 0.2
# The Unicode names of the letters of scripts that put no spaces between words.
_UNSPACED = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


def splitter_for(reference: str) -> Callable[[str], list[str]]:
    """Choose how a report and its reference are split into words for ROUGE-L.

    Only the reference decides, so all teams are treated alike. `rouge-score` keeps only a to z and digits. We
    do the same unless the reference is written in another script, so that a symbol, an accent or a stray
    character changes no English score.
    """
    if reference.isascii():
        return _latin_words
    words = _words_of_any_script(reference)
    non_latin = sum(map(_is_non_latin, words))
    return _words_of_any_script if non_latin > MIN_NON_LATIN_SHARE * len(words) else _latin_words


def _latin_words(text: str) -> list[str]:
    return re.findall("[a-z0-9]+", text.lower())


def _words_of_any_script(text: str) -> list[str]:
    """Split a text into runs of letters, marks and digits.

    In scripts like Chinese, each character is a word.
    """
    text = text.casefold()
    return text.translate({ord(character): _spaced(character) for character in set(text)}).split()


def _spaced(character: str) -> str:
    plain = unicodedata.normalize("NFKC", character)  # Full-width digits and letters become ordinary ones.
    if len(plain) == 1:
        character = plain
    if unicodedata.category(character)[0] not in "LMN":
        return " "
    return f" {character} " if unicodedata.name(character, "").startswith(_UNSPACED) else character


def _is_non_latin(word: str) -> bool:
    """Return whether a word is in a non-Latin script. One or two Greek letters count as a symbol instead."""
    scripts = [unicodedata.name(character, "").partition(" ")[0] for character in word if character.isalpha()]
    if not scripts or {"LATIN", "MODIFIER"} & set(scripts):
        return False
    return len(scripts) > 2 or "GREEK" not in scripts
