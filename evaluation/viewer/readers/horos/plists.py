"""Read Apple property lists, XML or binary, with limits on their size and depth."""

import io
import plistlib
import re

from evaluation.intake import Bundle, IntakeError
from evaluation.intake.errors import cut_off, damaged
from evaluation.intake.text import decode, read_bytes

MAX_DEPTH = 32
MAX_VALUES = 1_000_000
BINARY = b"bplist00"
_XML = re.compile(r"\s*(?:<[?!][^<]*)*?<(?:plist|!DOCTYPE\s+plist)\b")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
# Only short, plain markup reaches the XML parser, whose time grows with the square of a tag's length.
_FOREIGN = re.compile(r"""<(?!/?[a-z]{1,9}(?: version=["'][\d.]{1,9}["'])?\s{0,9}/?>)|&(?![#\w]{1,12};)""")


def fits(head: bytes) -> bool:
    """Return whether a file's first bytes are those of an XML or binary property list."""
    return head.startswith(BINARY) or _XML.match(ascii_head(head)) is not None


def ascii_head(head: bytes) -> str:
    """Return the ASCII characters in a file's first bytes, whether they are UTF-8, UTF-16 or UTF-32."""
    return head.replace(b"\0", b"").decode("ascii", "ignore")


def read_plist(files: Bundle, name: str) -> object:
    return parse_plist(read_bytes(files, name), name, files)


def parse_plist(data: bytes, name: str, files: Bundle) -> object:
    """Parse a property list into Python values. Raise IntakeError if it is damaged or too large."""
    try:
        value = (
            _parse_binary(data, name)
            if data.startswith(BINARY)
            else _parse_xml(decode(data, name, files), name)
        )
    except (IntakeError, MemoryError):
        raise
    except RecursionError:
        raise _too_deep(name) from None
    except Exception as error:  # plistlib raises nearly any class, and here it reads only memory.
        how = (
            "it is not a complete property list"
            if isinstance(error, plistlib.InvalidFileException)
            else error
        )
        raise damaged(name, how) from error
    _require_small(value, name)
    return value


class _MeteredStream(io.BytesIO):
    """A stream that fails once twice its size has been read, since overlapping objects can inflate a file."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._left = 2 * len(data)

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        self._left -= len(data)
        if self._left < 0:
            raise ValueError
        return data


class _StringKeyDict(dict[str, object]):
    """A dictionary that accepts only string keys, since an attacker could pick numbers with equal hashes."""

    def __setitem__(self, key: str, value: object) -> None:
        if not isinstance(key, str):
            raise TypeError
        super().__setitem__(key, value)


def _parse_binary(data: bytes, name: str) -> object:
    # DICOM pads a value to an even length, and the trailer is found by counting from the end.
    for whole in (data, data[:-1]):
        offset_size, trailer = whole[-26:-25], whole[-24:]
        count = int.from_bytes(trailer[:8])
        table = int.from_bytes(trailer[16:])
        if table + count * int.from_bytes(offset_size) == len(whole) - 32:
            if count > MAX_VALUES:
                raise _too_many(name)
            return plistlib.load(_MeteredStream(whole), fmt=plistlib.FMT_BINARY, dict_type=_StringKeyDict)
    raise cut_off(name)


def _parse_xml(text: str, name: str) -> object:
    if "<!ENTITY" in text:
        raise IntakeError(
            "damaged",
            f"{name} declares XML entities, which are not allowed. Submit the file as it was exported.",
            name,
        )
    # The declaration is dropped, since an editor that changes the encoding leaves it as it was.
    text = _COMMENT.sub("", text)
    body = text[max(text.find("<plist"), 0) :].rstrip()
    if "</plist>" not in body:
        raise cut_off(name)
    if body.count("<") > 2 * MAX_VALUES:
        raise _too_many(name)
    if foreign := _FOREIGN.search(body):
        raise damaged(name, f"no property list has {body[foreign.start() :][:20]!r}")
    return plistlib.loads(body.encode(), fmt=plistlib.FMT_XML)


def _require_small(value: object, name: str) -> None:
    """Raise IntakeError if a property list has too many values or is nested too deeply.

    A shared value counts each time that it is used, and a value that contains itself is too deep.
    """
    level, count = [value], 1
    for _ in range(MAX_DEPTH + 1):
        holders = [each for each in level if isinstance(each, dict | list)]
        if not holders:
            return
        if (count := count + sum(map(len, holders))) > MAX_VALUES:
            raise _too_many(name)
        level = [inner for each in holders for inner in (each.values() if isinstance(each, dict) else each)]
    raise _too_deep(name)


def _too_many(name: str) -> IntakeError:
    message = f"{name} has more than {MAX_VALUES:,} values. Save only what the task asks for."
    return IntakeError("too-large", message, name)


def _too_deep(name: str) -> IntakeError:
    return damaged(name, f"it is nested more than {MAX_DEPTH} levels deep")
