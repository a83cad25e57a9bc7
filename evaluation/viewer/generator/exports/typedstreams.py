"""Write Python values as an NSArchiver ("typedstream") archive, as a little-endian Mac does."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

_HEADER = b"\x04\x0bstreamtyped\x81\xe8\x03"
_SHORT, _LONG, _REAL, _NEW, _NIL, _END = (bytes([tag]) for tag in range(0x81, 0x87))
_FIRST_REFERENCE = -110
_PARENTS = {"NSMutableArray": "NSArray", "NSNumber": "NSValue", "NSObject": None}


class Archived(NamedTuple):
    """An Objective-C object to archive, whose class descends from NSObject and has only object fields."""

    name: str
    version: int
    fields: Sequence[object]


class Double(float):
    """A float to archive in 64 bits. Plain floats are archived in 32 bits."""


def archive(root: object) -> bytes:
    """Encode nested lists, strings, numbers, bytes, None and `Archived` objects as a typedstream archive."""
    return _HEADER + _Writer().field(root)


class _Writer:
    """Encodes typedstream values.

    Call its methods in output order, since references are numbered that way.
    """

    def __init__(self) -> None:
        self._strings: dict[str, int] = {}
        self._objects: dict[object, int] = {}

    def field(self, value: object) -> bytes:
        start = self._shared("@")
        if value is None:
            return start + _NIL
        # Foundation keeps one object for equal numbers and short strings.
        key = (type(value), value) if isinstance(value, str | int | float) else object()
        return start + (self._reference(key) or _NEW + self._contents(value) + _END)

    def _contents(self, value: object) -> bytes:
        if isinstance(value, Archived):
            return self._class(value.name, value.version) + b"".join(map(self.field, value.fields))
        if isinstance(value, str):
            return self._class("NSString", 1) + self._shared("+") + _counted(value)
        if isinstance(value, list | bytes):
            start = self._class("NSMutableArray" if isinstance(value, list) else "NSData")
            start += self._shared("i") + _integer(len(value))
            if isinstance(value, bytes):
                return start + self._shared(f"[{len(value)}c]") + value
            return start + b"".join(map(self.field, value))
        if not isinstance(value, int | float):
            raise TypeError(
                f"A value of type {type(value).__name__} cannot be written to a typedstream archive."
            )
        letter = {bool: "c", int: "i", Double: "d"}.get(type(value), "f")
        start = self._class("NSNumber") + self._shared("*")
        start += self._reference(("C string", letter)) or _NEW + self._shared(letter)
        is_whole = value == int(value) and abs(value) < 2**31
        number = _integer(int(value)) if is_whole else _REAL + struct.pack(f"<{letter}", value)
        return start + self._shared(letter) + number

    def _class(self, name: str | None, version: int = 0) -> bytes:
        if name is None:
            return _NIL
        return self._reference(("class", name)) or (
            _NEW + self._shared(name) + _integer(version) + self._class(_PARENTS.get(name, "NSObject"))
        )

    def _reference(self, key: object) -> bytes:
        """Return the bytes that refer to an object written earlier.

        For a new object, number it and return b"".
        """
        if key in self._objects:
            return _integer(self._objects[key] + _FIRST_REFERENCE)
        self._objects[key] = len(self._objects)
        return b""

    def _shared(self, string: str) -> bytes:
        if string in self._strings:
            return _integer(self._strings[string] + _FIRST_REFERENCE)
        self._strings[string] = len(self._strings)
        return _NEW + _counted(string)


def _counted(string: str) -> bytes:
    data = string.encode()
    return _integer(len(data)) + data


def _integer(value: int) -> bytes:
    if _FIRST_REFERENCE <= value < 128:  # Lower bytes are tags.
        return struct.pack("b", value)
    return _SHORT + struct.pack("<h", value) if abs(value) < 2**15 else _LONG + struct.pack("<i", value)
