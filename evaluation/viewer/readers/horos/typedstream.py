"""The archives that NSArchiver writes. Each value follows its type, so any class can be read past."""

import re
import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from evaluation.intake.errors import cut_off
from evaluation.viewer.readers.graphics import Malformed
from evaluation.viewer.readers.horos.archives import DEEPEST, Allowance, Instance

_SIGNATURES = (b"\x04\x0bstreamtyped", b"\x04\x0btypedstream")  # Little endian, and big.
_WIDTHS = {0x81: 2, 0x82: 4, 0x87: 8}  # The tags that a longer integer follows.
_REAL, _NEW, _NIL, _END = 0x83, 0x84, 0x85, 0x86
_TAGS = range(0x80, 0x92)
_FIRST_REFERENCE = -110
_LONGEST_NAME = 256
_TOKEN = re.compile(r"\[\d{1,9}|\{[^={}]*=|.", re.DOTALL)

# A letter, or how often some types repeat, as in an array or (once) a structure.
Type = str | tuple[int, tuple["Type", ...]]


def fits(head: bytes) -> bool:
    return head.startswith(_SIGNATURES)


def unarchive(data: bytes, name: str) -> Any:
    """The first value of an archive. Raises Malformed or IntakeError."""
    return _Stream(data, name).root()


class _Stream:
    def __init__(self, data: bytes, name: str) -> None:
        self._data, self._name, self._at = data, name, len(_SIGNATURES[0])
        self._order = "<" if data.startswith(_SIGNATURES[0]) else ">"
        self._allowance = Allowance(name)
        self._strings: list[str] = []
        self._objects: list[tuple[str, Any, int]] = []  # Each with its type's letter, and what it cost.

    def root(self) -> Any:
        self._integer(self._byte())  # The system's version.
        return next(iter(self._group(self._byte(), 0)), None)

    def _group(self, head: int, depth: int) -> list[Any]:
        if not (types := _types(self._shared(head) or "")):
            raise Malformed("a value has no type")
        return [self._value(each, depth) for each in types]

    def _value(self, kind: Type, depth: int) -> Any:
        if depth > DEEPEST:
            raise Malformed(f"it is nested more than {DEEPEST} levels deep")
        self._allowance.spend()
        if not isinstance(kind, str):
            count, inner = kind
            if inner in (("c",), ("C",)):
                return self._bytes(count)
            return [self._value(each, depth + 1) for _ in range(count) for each in inner]
        head = self._byte()
        match kind:
            case "@":
                return self._object(head, depth + 1)
            case "+":
                return None if head == _NIL else self._bytes(self._integer(head, signed=False))
            case "*":
                return self._c_string(head)
            case "f" | "d" if head == _REAL:
                return struct.unpack(self._order + kind, self._bytes(struct.calcsize(kind)))[0]
            case "c" | "C" | "B":
                return head
            case "%" | ":":
                return self._shared(head)
            case "#":
                return self._classes(head)
        return self._integer(head, signed=kind.islower())

    def _object(self, head: int, depth: int) -> Any:
        if head != _NEW:
            return self._earlier(head, "@")
        slot, before = len(self._objects), self._allowance.spent
        self._objects.append(("@", None, 0))  # So an object that holds itself finds nil there.
        classes, fields = self._classes(self._byte()), []
        while (head := self._byte()) != _END:
            fields += self._group(head, depth)
        value = _plain(classes, fields)
        self._objects[slot] = "@", value, self._allowance.spent - before
        return value

    def _classes(self, head: int) -> dict[str, int]:
        new: list[tuple[str, int]] = []
        while head == _NEW and len(new) <= DEEPEST:
            new.append((self._shared(self._byte()) or "", self._integer(self._byte())))
            head = self._byte()
        inherited: dict[str, int] = self._earlier(head, "#") or {}
        if not new:
            return inherited
        if len(new) + len(inherited) > DEEPEST:
            raise Malformed(f"a class has more than {DEEPEST} ancestors")
        self._allowance.spend(len(new) * (len(new) + len(inherited)))
        chain = [inherited | dict(new[at:]) for at in range(len(new))]
        self._objects += [("#", each, 0) for each in chain]
        return chain[0]

    def _c_string(self, head: int) -> Any:
        if head != _NEW:
            return self._earlier(head, "*")
        self._objects.append(("*", string := self._shared(self._byte()), 0))
        return string

    def _earlier(self, head: int, kind: str) -> Any:
        if head == _NIL:
            return None
        found, value, cost = self._objects[self._reference(head, len(self._objects))]
        if found != kind:
            raise Malformed("it refers to a value of the wrong type")
        self._allowance.spend(cost)
        return value

    def _shared(self, head: int) -> str | None:
        if head != _NEW:
            return None if head == _NIL else self._strings[self._reference(head, len(self._strings))]
        self._strings.append(self._bytes(self._integer(self._byte(), signed=False)).decode("latin-1"))
        return self._strings[-1]

    def _reference(self, head: int, count: int) -> int:
        if not 0 <= (index := self._integer(head) - _FIRST_REFERENCE) < count:
            raise Malformed("it refers to a value that it lacks")
        return index

    def _integer(self, head: int, *, signed: bool = True) -> int:
        if head not in _TAGS:
            return head - 256 if signed and head > 127 else head
        if head not in _WIDTHS:
            raise Malformed(f"byte {self._at:,} should begin a number")
        data = self._bytes(_WIDTHS[head])
        return int.from_bytes(data, "little" if self._order == "<" else "big", signed=signed)

    def _byte(self) -> int:
        if self._at == len(self._data):
            raise cut_off(self._name)
        self._at += 1
        return self._data[self._at - 1]

    def _bytes(self, size: int) -> bytes:
        if size > len(self._data) - self._at:
            raise cut_off(self._name)
        self._allowance.spend(0, size=size)
        self._at += size
        return self._data[self._at - size : self._at]


def _plain(classes: dict[str, int], fields: list[Any]) -> Any:
    match fields:
        case [bytes(text)] if "NSString" in classes:
            return text.decode(errors="replace")
        case [str(), int() | float() as number] if "NSNumber" in classes:
            return number
        case [int(), bytes(data)] if "NSData" in classes:
            return data
        case [int(count), *members] if "NSArray" in classes:
            if count != len(members):
                raise Malformed(f"a list of {count:,} values holds {len(members):,}")
            return members
    return Instance(classes, fields, {})


@lru_cache(maxsize=256)
def _types(encoding: str) -> tuple[Type, ...]:
    if len(encoding) > _LONGEST_NAME:
        raise Malformed("a type's name is absurdly long")
    return _types_until("", iter(_TOKEN.findall(encoding)))


def _types_until(end: str, tokens: Iterator[str]) -> tuple[Type, ...]:
    found: list[Type] = []
    while (token := next(tokens, "")) != end:
        if len(token) > 1:
            inner = _types_until("]" if token[0] == "[" else "}", tokens)
            found += [(int(token[1:]) if token[0] == "[" else 1, inner)] if inner else []
        elif token and token in "@+*#%:cCBsSiIlLqQfd":
            found.append(token)
        else:
            raise Malformed("a value is of no known type")
    return tuple(found)
