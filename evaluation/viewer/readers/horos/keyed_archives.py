"""The archives that NSKeyedArchiver writes: a property list of objects that refer to each other by number."""

from itertools import count, takewhile
from plistlib import UID
from typing import Any

from evaluation.viewer.readers.graphics import Malformed
from evaluation.viewer.readers.horos.archives import DEEPEST, Allowance, Instance

_WRAPPERS = ("NS.objects", "NS.string", "NS.data", "NS.bytes")  # Of arrays, and mutable strings and data.


def is_archive(plist: Any) -> bool:
    return isinstance(plist, dict) and "$objects" in plist


def unarchive(plist: Any, name: str) -> Any:
    """The root object. Raises Malformed or IntakeError."""
    match plist:
        case {"$objects": list(objects), "$top": dict(top)}:
            return _Objects(objects, name).resolved(top.get("root", top.get("$0")), ())
    raise Malformed("its archive has no objects or no root")


class _Objects:
    def __init__(self, objects: list[Any], name: str) -> None:
        self._objects, self._allowance = objects, Allowance(name)

    def resolved(self, value: Any, within: tuple[int | None, ...]) -> Any:
        if len(within) > DEEPEST:
            raise Malformed(f"it is nested more than {DEEPEST} levels deep")
        number, value = self._followed(value)
        self._allowance.spend(size=len(value) if isinstance(value, str | bytes) else 0)
        if number is not None and (number == 0 or number in within):  # The first is nil.
            return None
        within = (*within, number)
        if isinstance(value, list):
            return [self.resolved(each, within) for each in value]
        if not isinstance(value, dict):
            return value
        keyed = {key: self.resolved(each, within) for key, each in value.items() if key != "$class"}
        if len(keyed) == 1 and next(iter(keyed)) in _WRAPPERS:
            return keyed.popitem()[1]
        unnamed = takewhile(keyed.__contains__, (f"${at}" for at in count()))
        return Instance(self._classes(value.get("$class")), [keyed[key] for key in unnamed], keyed)

    def _classes(self, reference: Any) -> dict[str, int]:
        match self._followed(reference)[1]:
            case {"$classes": list(names)}:
                self._allowance.spend(0, size=25 * len(names))
                return {name: 0 for name in names if isinstance(name, str)}
        return {}

    def _followed(self, value: Any) -> tuple[int | None, Any]:
        match value:
            case UID(data=number) | {"CF$UID": int(number)}:  # The second is how XML spells the first.
                if not 0 <= number < len(self._objects):
                    raise Malformed("it refers to an object that it lacks")
                return number, self._objects[number]
        return None, value
