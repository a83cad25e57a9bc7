"""Read NSKeyedArchiver archives, which are property lists of objects that refer to each other by number."""

from itertools import count, takewhile
from plistlib import UID

from evaluation.viewer.readers.graphics import MalformedError
from evaluation.viewer.readers.horos.archives import MAX_DEPTH, Instance, ValueBudget

_WRAPPERS = ("NS.objects", "NS.string", "NS.data", "NS.bytes")  # These wrap arrays, strings and data.


def is_archive(plist: object) -> bool:
    return isinstance(plist, dict) and "$objects" in plist


def unarchive(plist: object, name: str) -> object:
    """Return an archive's root object with all references resolved. Raise MalformedError or IntakeError."""
    match plist:
        case {"$objects": list(objects), "$top": dict(top)}:
            return _Objects(objects, name).resolve(top.get("root", top.get("$0")), ())
    raise MalformedError("its archive has no objects or no root")


class _Objects:
    def __init__(self, objects: list[object], name: str) -> None:
        self._objects = objects
        self._allowance = ValueBudget(name)

    def resolve(self, value: object, within: tuple[int | None, ...]) -> object:
        if len(within) > MAX_DEPTH:
            raise MalformedError(f"it is nested more than {MAX_DEPTH} levels deep")
        number, value = self._follow(value)
        self._allowance.spend(size=len(value) if isinstance(value, str | bytes) else 0)
        # Object 0 is nil, and a circular reference is read as nil too.
        if number is not None and (number == 0 or number in within):
            return None
        within = (*within, number)
        if isinstance(value, list):
            return [self.resolve(each, within) for each in value]
        if not isinstance(value, dict):
            return value
        keyed = {key: self.resolve(each, within) for key, each in value.items() if key != "$class"}
        if len(keyed) == 1 and next(iter(keyed)) in _WRAPPERS:
            return keyed.popitem()[1]
        unnamed = takewhile(keyed.__contains__, (f"${at}" for at in count()))
        return Instance(self._classes(value.get("$class")), [keyed[key] for key in unnamed], keyed)

    def _classes(self, reference: object) -> dict[str, int]:
        match self._follow(reference)[1]:
            case {"$classes": list(names)}:
                self._allowance.spend(0, size=25 * len(names))
                return {name: 0 for name in names if isinstance(name, str)}
        return {}

    def _follow(self, value: object) -> tuple[int | None, object]:
        match value:
            case UID(data=number) | {"CF$UID": int(number)}:  # The second is how XML spells the first.
                if not 0 <= number < len(self._objects):
                    raise MalformedError("its archive refers to an object that is missing")
                return number, self._objects[number]
        return None, value
