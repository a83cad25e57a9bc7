"""Decode text files, and note those whose encoding had to be guessed."""

import re

from evaluation import wording
from evaluation.intake.bundle import Bundle
from evaluation.intake.errors import IntakeError

MAX_TEXT_BYTES = 32 * 10**6
_UNICODE = (
    *("ascii", "utf-8", "utf-8-sig"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
# The list is short on purpose. With Cyrillic, Japanese, Korean and Big5 in it, chardet misread a quarter of
# the Windows-1252 tables that we tried, since a few accents are little evidence.
_LEGACY = {"cp1252": "Windows-1252 (Western European)", "gb18030": "GBK (Simplified Chinese)"}
_NOT_ASCII = re.compile(r"[^\0-\x7f]")
_QUOTED_CHARACTERS = 60  # On each side of the first character that is not ASCII.


def read_text(bundle: Bundle, name: str) -> str:
    """Read a file of an upload as text. It may be in UTF-8, UTF-16, UTF-32, Windows-1252 or GBK."""
    return decode(read_bytes(bundle, name), name, bundle)


def read_bytes(bundle: Bundle, name: str) -> bytes:
    """Read a text or table file into memory. Raise IntakeError if it is larger than 32 MB."""
    return read_whole(bundle, name, MAX_TEXT_BYTES, "a text or table")


def read_whole(bundle: Bundle, name: str, max_bytes: int, what: str) -> bytes:
    """Read a file into memory, up to a limit.

    `what` names the type of file in the error, such as "an image".
    """
    with bundle.open(name) as stream:
        data = stream.read(max_bytes + 1)
    if len(data) > max_bytes:
        message = f"{name} is larger than {wording.size(max_bytes)}, the limit for {what}. Make it smaller."
        raise IntakeError("too-large", message, name)
    return data


def decode(data: bytes, name: str, bundle: Bundle | None = None) -> str:
    """Detect the encoding of an uploaded file's bytes, and decode them.

    For a non-Unicode encoding, add a warning for the uploader to `bundle.encoding_notes`.
    """
    import chardet  # It is slow to import, and scoring images or label maps never needs it.

    detected = chardet.detect(
        data,
        max_bytes=MAX_TEXT_BYTES,
        include_encodings=[*_UNICODE, *_LEGACY],
        no_match_encoding=None,
        compat_names=False,
    )
    encoding = detected["encoding"] or "utf-8"  # chardet names no encoding for ASCII with control characters.
    not_text = IntakeError("not-text", f"{name} is not text in a known encoding. Save it as UTF-8.", name)
    try:
        text = data.decode(encoding).lstrip("\ufeff")
    except UnicodeError:
        raise not_text from None
    if "\0" in text:
        raise not_text
    non_ascii = _NOT_ASCII.search(text) if encoding in _LEGACY else None
    if bundle is not None and non_ascii:
        bundle.encoding_notes[name] = (
            f"{name} is not Unicode, and was read as {_LEGACY[encoding]}. "
            f"{_quote_line(text, non_ascii.start())} If that is not what you wrote, save the file as UTF-8."
        )
    return text


def _quote_line(text: str, position: int) -> str:
    """Return a sentence for a warning, `Line N was read as “…”.`, which quotes `text` around `position`."""
    number = len(re.findall(r"\r\n?|\n", text[:position])) + 1
    before = re.split(r"[\r\n]", text[max(0, position - _QUOTED_CHARACTERS) : position])[-1]
    after = re.split(r"[\r\n]", text[position : position + _QUOTED_CHARACTERS])[0]
    return f"Line {number:,} was read as “{(before + after).strip()}”."
