"""Apple's property lists, XML or binary, as plain values of bounded size."""

import io
import plistlib
import re
from typing import Any

from evaluation.intake import Bundle, IntakeError
from evaluation.intake.errors import cut_off, damaged
from evaluation.intake.text import decode, read_bytes

DEEPEST = 32
MOST_VALUES = 1_000_000
BINARY = b"bplist00"
_XML = re.compile(r"\s*(?:<[?!][^<]*)*?<(?:plist|!DOCTYPE\s+plist)\b")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
# Only short, plain markup reaches the XML parser, whose time grows with the square of a tag's length.
_FOREIGN = re.compile(r"""<(?!/?[a-z]{1,9}(?: version=["'][\d.]{1,9}["'])?\s{0,9}/?>)|&(?![#\w]{1,12};)""")


def fits(head: bytes) -> bool:
    return head.startswith(BINARY) or _XML.match(opening(head)) is not None


def opening(head: bytes) -> str:
    """The ASCII of a file's first bytes, whether they are UTF-8, UTF-16 or UTF-32."""
    return head.replace(b"\0", b"").decode("ascii", "ignore")


def read_plist(files: Bundle, name: str) -> Any:
    return parse_plist(read_bytes(files, name), name, files)


def parse_plist(data: bytes, name: str, files: Bundle) -> Any:
    """A tree whose keys are strings. Raises IntakeError."""
    try:
        value = _binary(data, name) if data.startswith(BINARY) else _xml(decode(data, name, files), name)
    except (IntakeError, MemoryError):
        raise
    except RecursionError:
        raise _too_deep(name) from None
    except Exception as error:  # plistlib raises nearly any class, and here it reads only memory.
        how = "it is no whole property list" if isinstance(error, plistlib.InvalidFileException) else error
        raise damaged(name, how) from error
    _require_small(value, name)
    return value


class _Metered(io.BytesIO):
    """Objects that overlap would make a small file many times its size."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._left = 2 * len(data)

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        self._left -= len(data)
        if self._left < 0:
            raise ValueError
        return data


class _Keyed(dict[str, Any]):
    """Numbers could be chosen to share one hash."""

    def __setitem__(self, key: str, value: Any) -> None:
        if not isinstance(key, str):
            raise TypeError
        super().__setitem__(key, value)


def _binary(data: bytes, name: str) -> Any:
    # DICOM pads a value to an even length, and the trailer is found by counting from the end.
    for whole in (data, data[:-1]):
        offset_size, trailer = whole[-26:-25], whole[-24:]
        count, table = int.from_bytes(trailer[:8]), int.from_bytes(trailer[16:])
        if table + count * int.from_bytes(offset_size) == len(whole) - 32:
            if count > MOST_VALUES:
                raise _too_many(name)
            return plistlib.load(_Metered(whole), fmt=plistlib.FMT_BINARY, dict_type=_Keyed)
    raise cut_off(name)


def _xml(text: str, name: str) -> Any:
    if "<!ENTITY" in text:
        raise IntakeError("damaged", f"{name} declares XML entities. Hand it in as it was exported.", name)
    # The declaration is dropped, since an editor that changes the encoding leaves it as it was.
    text = _COMMENT.sub("", text)
    body = text[max(text.find("<plist"), 0) :].rstrip()
    if "</plist>" not in body:
        raise cut_off(name)
    if body.count("<") > 2 * MOST_VALUES:
        raise _too_many(name)
    if foreign := _FOREIGN.search(body):
        raise damaged(name, f"no property list has {body[foreign.start() :][:20]!r}")
    return plistlib.loads(body.encode(), fmt=plistlib.FMT_XML)


def _require_small(value: Any, name: str) -> None:
    """A shared value counts each time that it is used, and one that holds itself is too deep."""
    level, count = [value], 1
    for _ in range(DEEPEST + 1):
        holders = [each for each in level if isinstance(each, dict | list)]
        if not holders:
            return
        if (count := count + sum(map(len, holders))) > MOST_VALUES:
            raise _too_many(name)
        level = [inner for each in holders for inner in (each.values() if isinstance(each, dict) else each)]
    raise _too_deep(name)


def _too_many(name: str) -> IntakeError:
    message = f"{name} has more than {MOST_VALUES:,} values. Save only what the task asks for."
    return IntakeError("too-large", message, name)


def _too_deep(name: str) -> IntakeError:
    return damaged(name, f"it is nested more than {DEEPEST} levels deep")
