"""Read NSArchiver ("typedstream") archives.

Every value follows its type code, so unknown classes can be skipped.
"""

import re
import struct
from collections.abc import Iterator
from functools import lru_cache

from evaluation.intake.errors import cut_off
from evaluation.viewer.readers.graphics import MalformedError
from evaluation.viewer.readers.horos.archives import MAX_DEPTH, Instance, ValueBudget

_SIGNATURES = (b"\x04\x0bstreamtyped", b"\x04\x0btypedstream")  # Little endian, and big.
_WIDTHS = {0x81: 2, 0x82: 4, 0x87: 8}  # The tags that a longer integer follows.
_REAL = 0x83
_NEW = 0x84
_NIL = 0x85
_END = 0x86
_TAGS = range(0x80, 0x92)
_FIRST_REFERENCE = -110
_MAX_NAME_LENGTH = 256
_TOKEN = re.compile(r"\[\d{1,9}|\{[^={}]*=|.", re.DOTALL)

# A type code, or a repeat count with the repeated types (an array, or a structure if the count is 1).
Type = str | tuple[int, tuple["Type", ...]]


def fits(head: bytes) -> bool:
    """Return whether a file's first bytes are those of a typedstream archive."""
    return head.startswith(_SIGNATURES)


def unarchive(data: bytes, name: str) -> object:
    """Return the first value in a typedstream archive.

    Raise MalformedError or IntakeError if it is invalid.
    """
    return _Stream(data, name).root()


class _Stream:
    def __init__(self, data: bytes, name: str) -> None:
        self._data = data
        self._name = name
        self._at = len(_SIGNATURES[0])
        self._order = "<" if data.startswith(_SIGNATURES[0]) else ">"
        self._allowance = ValueBudget(name)
        self._strings: list[str] = []
        # Each entry is a type code, the value, and what the value cost of the budget.
        self._objects: list[tuple[str, object, int]] = []

    def root(self) -> object:
        self._read_integer(self._read_byte())  # The system's version.
        return next(iter(self._read_group(self._read_byte(), 0)), None)

    def _read_group(self, head: int, depth: int) -> list[object]:
        if not (types := _parse_types(self._read_shared_string(head) or "")):
            raise MalformedError("a value in its archive has no type")
        return [self._read_value(each, depth) for each in types]

    def _read_value(self, kind: Type, depth: int) -> object:
        if depth > MAX_DEPTH:
            raise MalformedError(f"it is nested more than {MAX_DEPTH} levels deep")
        self._allowance.spend()
        if not isinstance(kind, str):
            count, inner = kind
            if inner in (("c",), ("C",)):
                return self._read_bytes(count)
            return [self._read_value(each, depth + 1) for _ in range(count) for each in inner]
        head = self._read_byte()
        match kind:
            case "@":
                return self._read_object(head, depth + 1)
            case "+":
                return None if head == _NIL else self._read_bytes(self._read_integer(head, signed=False))
            case "*":
                return self._read_c_string(head)
            case "f" | "d" if head == _REAL:
                return struct.unpack(self._order + kind, self._read_bytes(struct.calcsize(kind)))[0]
            case "c" | "C" | "B":
                return head
            case "%" | ":":
                return self._read_shared_string(head)
            case "#":
                return self._read_classes(head)
        return self._read_integer(head, signed=kind.islower())

    def _read_object(self, head: int, depth: int) -> object:
        if head != _NEW:
            return self._read_earlier_object(head, "@")
        slot, before = len(self._objects), self._allowance.spent
        # Reserve the slot, so that an object that refers to itself finds nil.
        self._objects.append(("@", None, 0))
        classes = self._read_classes(self._read_byte())
        fields = []
        while (head := self._read_byte()) != _END:
            fields += self._read_group(head, depth)
        value = _to_python(classes, fields)
        self._objects[slot] = "@", value, self._allowance.spent - before
        return value

    def _read_classes(self, head: int) -> dict[str, int]:
        new: list[tuple[str, int]] = []
        while head == _NEW and len(new) <= MAX_DEPTH:
            new.append(
                (self._read_shared_string(self._read_byte()) or "", self._read_integer(self._read_byte()))
            )
            head = self._read_byte()
        earlier = self._read_earlier_object(head, "#")
        inherited: dict[str, int] = earlier if isinstance(earlier, dict) else {}
        if not new:
            return inherited
        if len(new) + len(inherited) > MAX_DEPTH:
            raise MalformedError(f"a class has more than {MAX_DEPTH} ancestors")
        self._allowance.spend(len(new) * (len(new) + len(inherited)))
        chain = [inherited | dict(new[at:]) for at in range(len(new))]
        self._objects += [("#", each, 0) for each in chain]
        return chain[0]

    def _read_c_string(self, head: int) -> object:
        if head != _NEW:
            return self._read_earlier_object(head, "*")
        string = self._read_shared_string(self._read_byte())
        self._objects.append(("*", string, 0))
        return string

    def _read_earlier_object(self, head: int, kind: str) -> object:
        if head == _NIL:
            return None
        actual_kind, value, cost = self._objects[self._read_reference(head, len(self._objects))]
        if actual_kind != kind:
            raise MalformedError("its archive refers to a value of the wrong type")
        self._allowance.spend(cost)
        return value

    def _read_shared_string(self, head: int) -> str | None:
        if head != _NEW:
            return None if head == _NIL else self._strings[self._read_reference(head, len(self._strings))]
        self._strings.append(
            self._read_bytes(self._read_integer(self._read_byte(), signed=False)).decode("latin-1")
        )
        return self._strings[-1]

    def _read_reference(self, head: int, count: int) -> int:
        index = self._read_integer(head) - _FIRST_REFERENCE
        if not 0 <= (index) < count:
            raise MalformedError("its archive refers to a value that is missing")
        return index

    def _read_integer(self, head: int, *, signed: bool = True) -> int:
        if head not in _TAGS:
            return head - 256 if signed and head > 127 else head
        if head not in _WIDTHS:
            raise MalformedError(f"byte {self._at:,} should begin a number")
        data = self._read_bytes(_WIDTHS[head])
        return int.from_bytes(data, "little" if self._order == "<" else "big", signed=signed)

    def _read_byte(self) -> int:
        if self._at == len(self._data):
            raise cut_off(self._name)
        self._at += 1
        return self._data[self._at - 1]

    def _read_bytes(self, size: int) -> bytes:
        if size > len(self._data) - self._at:
            raise cut_off(self._name)
        self._allowance.spend(0, size=size)
        self._at += size
        return self._data[self._at - size : self._at]


def _to_python(classes: dict[str, int], fields: list[object]) -> object:
    match fields:
        case [bytes(text)] if "NSString" in classes:
            return text.decode(errors="replace")
        case [str(), int() | float() as number] if "NSNumber" in classes:
            return number
        case [int(), bytes(data)] if "NSData" in classes:
            return data
        case [int(count), *members] if "NSArray" in classes:
            if count != len(members):
                raise MalformedError(f"a list of {count:,} values holds {len(members):,}")
            return members
    return Instance(classes, fields, {})


@lru_cache(maxsize=256)
def _parse_types(encoding: str) -> tuple[Type, ...]:
    if len(encoding) > _MAX_NAME_LENGTH:
        raise MalformedError("a type name in its archive is far too long")
    return _parse_types_until("", iter(_TOKEN.findall(encoding)))


def _parse_types_until(end: str, tokens: Iterator[str]) -> tuple[Type, ...]:
    types: list[Type] = []
    while (token := next(tokens, "")) != end:
        if len(token) > 1:
            inner = _parse_types_until("]" if token[0] == "[" else "}", tokens)
            types += [(int(token[1:]) if token[0] == "[" else 1, inner)] if inner else []
        elif token and token in "@+*#%:cCBsSiIlLqQfd":
            types.append(token)
        else:
            raise MalformedError("a value in its archive has an unknown type")
    return tuple(types)
