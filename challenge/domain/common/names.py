"""Clean the names and short texts that participants type and that others read."""

import re
import unicodedata

# Persian, Urdu and the Indic scripts need these two for ordinary spelling, and emoji need the second.
_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
# Unicode counts these as letters or symbols, but they show as nothing.
_BLANKS = "\u115f\u1160\u2800\u3164\uffa0"
_CONTROL_CATEGORIES = ("Cc", "Cf", "Cs")
_RUN_OF_JOINERS = re.compile(f"[{_JOINERS}]+")
# The joiners, and the combining marks that only choose among the shapes of the character before them.
_UNSEEN_MARKS = re.compile(f"[{_JOINERS}\u034f\u17b4\u17b5\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]")
# Embeddings, overrides and isolates, which reverse the text that follows them.
_DIRECTION_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")


def clean_line(text: str) -> str:
    """Remove invisible characters from a one-line text, except joiners inside words.

    Line breaks become spaces.
    """
    spaced = (" " if character.isspace() else character for character in text)
    visible = "".join(character for character in spaced if not _is_invisible(character))
    cleaned = _RUN_OF_JOINERS.sub(_joiner_if_needed, visible).strip()
    return cleaned if comparable(cleaned).strip() else ""


def clean_paragraphs(text: str) -> str:
    """Remove NUL and the characters that override the direction of text from a text of several lines."""
    # A browser counts a line break as one character, and sends two.
    return _DIRECTION_CONTROLS.sub("", text).replace("\0", "").replace("\r\n", "\n").strip()


def comparable(name: str) -> str:
    """Normalize a name, so that names which differ only in case, invisible marks or
    encoding compare equal.
    """
    return unicodedata.normalize("NFKC", _UNSEEN_MARKS.sub("", name)).casefold()


def _is_invisible(character: str) -> bool:
    if character in _JOINERS:
        return False
    return character in _BLANKS or unicodedata.category(character) in _CONTROL_CATEGORIES


def _joiner_if_needed(joiners: re.Match[str]) -> str:
    """Keep one zero-width joiner where it stands next to a letter of a script that may need it, and drop
    others.
    """
    before, after = joiners.string[: joiners.start()][-1:], joiners.string[joiners.end() :][:1]
    is_in_a_word = bool(before.strip()) and not (before + after).isascii()
    return joiners[0][0] if is_in_a_word else ""
