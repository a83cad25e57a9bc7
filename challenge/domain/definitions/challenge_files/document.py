"""Reads YAML as its schema means it, and remembers each value's line.

YAML's own guesses are never used: where text is expected, `no`, `1.10` and `12:30` stay as typed.
"""

import difflib
import re
from collections.abc import Iterator
from typing import Any

import yaml

from challenge.domain.blueprints import Location
from challenge.domain.definitions.challenge_files.json_schema import Schema
from challenge.domain.errors import Refused
from evaluation import wording
from evaluation.intake.errors import printable

_DEPTH, _VALUES, _CHARACTERS, _FAULTS = 20, 100_000, 5_000_000, 100
_PLAIN_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map")}
_NOTHING = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {"true": True, "false": False}
_LOOSE_BOOLEANS = _BOOLEANS | {"yes": True, "on": True, "no": False, "off": False}
_ANY_TYPE = {"null", "boolean", "integer", "number", "string"}


class Unreadable(Refused):
    """Each of its faults names a file and, where there is one, a line."""

    def __init__(self, faults: list[str]) -> None:
        rest = [f"And {wording.count(len(faults) - _FAULTS, 'more fault')}."] * (len(faults) > _FAULTS)
        self.faults = [printable(fault) for fault in faults[:_FAULTS]] + rest
        super().__init__("unreadable", "\n".join(self.faults))


class _Composer(yaml.BaseLoader):
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > _DEPTH:
            raise yaml.MarkedYAMLError(problem="it is nested too deeply", problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class Document:
    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self._faults: set[tuple[int, str]] = set()
        self._faulty: set[Location] = set()
        self._nodes: dict[Location, yaml.Node] = {(): self._compose(text)}
        self._lines: dict[Location, int] = {(): self._nodes[()].start_mark.line + 1}
        self._values = self._characters = 0

    def read(self, place: Location, schema: Schema) -> Any:
        """The whole, or again a value of it whose schema has become known."""
        return self._value(self._nodes[place], place, [schema], schema.get("$defs", {}))

    def fault(self, place: Location, message: str, *, line: int | None = None) -> None:
        self._faults.add((line or self._lines[self.nearest(place)], message))
        self._faulty.add(place)

    def has_fault(self, place: Location) -> bool:
        return place in self._faulty

    def nearest(self, place: Location) -> Location:
        """As much of `place` as the file has."""
        while place not in self._lines:
            place = place[:-1]
        return place

    def refusal(self) -> Unreadable:
        return Unreadable([f"{self.name} line {line}: {message}" for line, message in sorted(self._faults)])

    def refusal_at(self, place: Location, message: str) -> Unreadable:
        """For a fault that makes all others beside the point."""
        return self._fatal(self._lines[self.nearest(place)], message)

    def require_no_fault(self) -> None:
        if self._faults:
            raise self.refusal()

    def _compose(self, text: str) -> yaml.Node:
        try:
            root = yaml.compose(text, _Composer)
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise self._fatal(line, f"remove the control character U+{error.character:04X}.") from None
        except yaml.MarkedYAMLError as error:
            raise self._fatal(*_explained(error, text)) from None
        except (ValueError, OverflowError):  # PyYAML passes any \U escape to chr().
            line = text.count("\n", 0, max(0, text.find("\\U"))) + 1
            raise self._fatal(line, "an escape names no character. Use single quotes.") from None
        if not isinstance(root, yaml.MappingNode):
            raise self._fatal(1, "this is no challenge. `medalist challenge init` writes one to start from.")
        return root

    def _fatal(self, line: int, message: str) -> Unreadable:
        return Unreadable([f"{self.name} line {line}: {message}"])

    def _spend(self, node: yaml.Node, depth: int) -> None:
        self._values += 1
        self._characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if depth > _DEPTH or self._values > _VALUES or self._characters > _CHARACTERS:
            message = "it is too large or too deep with its aliases written out. Use fewer."
            raise self._fatal(node.start_mark.line + 1, message)

    def _value(self, node: yaml.Node, place: Location, schemas: list[Any], defs: Schema) -> Any:
        self._spend(node, len(place))
        self._nodes[place] = node
        options = [option for schema in schemas for option in _options(schema, defs)]
        if node.tag not in _PLAIN_TAGS:
            self.fault(place, f"tags such as {node.tag[:60]} are not read. Remove it, or quote the text.")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place, [o for o in options if "object" in _types(o)], defs)
        if isinstance(node, yaml.SequenceNode):
            items = [option.get("items", {}) for option in options if "array" in _types(option)]
            self._lines |= {(*place, at): item.start_mark.line + 1 for at, item in enumerate(node.value)}
            return [self._value(item, (*place, at), items, defs) for at, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        self._require_text(node.value, place)
        types = {name for option in options for name in _types(option) or _ANY_TYPE} or _ANY_TYPE
        return _scalar(node.value, types, plain=node.style is None)

    def _mapping(self, node: yaml.Node, place: Location, options: list[Schema], defs: Schema) -> Any:
        known = [name for option in options for name in option.get("properties", {})]
        closed = options and all(option.get("additionalProperties") is False for option in options)
        found = {}
        for key, (line, value) in self._entries(node, place, len(place)).items():
            self._lines[*place, key] = line
            self._require_text(key, (*place, key))
            if closed and key not in known:
                self.fault((*place, key), _unknown(key, known, place))
            else:
                schemas = [o.get("properties", {}).get(key, o.get("additionalProperties")) for o in options]
                found[key] = self._value(value, (*place, key), [s for s in schemas if s is not False], defs)
        return found

    def _entries(self, node: yaml.Node, place: Location, depth: int) -> dict[str, tuple[int, yaml.Node]]:
        """A mapping's own entries, over those that `<<` merges into it."""
        own: dict[str, tuple[int, yaml.Node]] = {}
        merged: dict[str, tuple[int, yaml.Node]] = {}
        for key, value in node.value:
            self._spend(key, depth)
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                self.fault(place, "a key must be plain text. Put text with { or [ in quotes.", line=line)
            elif key.value == "<<" and key.style is None:
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    self._spend(source, depth)
                    if isinstance(source, yaml.MappingNode):
                        merged = self._entries(source, place, depth + 1) | merged
                    else:
                        self.fault(place, "<< takes the alias of a mapping.", line=line)
            elif key.value in own:
                message = f"{key.value[:60]} is already given on line {own[key.value][0]}. Keep one."
                self.fault(place, message, line=line)
            else:
                own[key.value] = line, value
        return merged | own

    def _require_text(self, text: str, place: Location) -> None:
        if re.search("[\0\ud800-\udfff]", text):
            self.fault(place, "this text has an escape that names no character. Type the character itself.")


def _explained(error: yaml.MarkedYAMLError, text: str) -> tuple[int, str]:
    mark = error.problem_mark or error.context_mark
    assert mark is not None
    if text[mark.index : mark.index + 1] == "\t":
        return mark.line + 1, "YAML takes no tab here. Use spaces."
    if "single document" in (error.context or ""):
        return mark.line + 1, "a second document begins. A file holds one challenge."
    start = error.context_mark.line if error.context_mark else mark.line
    since = f", in what begins on line {start + 1}" * (start != mark.line)
    cure = "Check the indentation, and put text that has : or begins with a sign in quotes."
    return mark.line + 1, f"this is not valid YAML: {(error.problem or '')[:200]}{since}. {cure}"


def _unknown(key: str, known: list[str], place: Location) -> str:
    if (*place, key) == ("published",):
        return "a file does not publish a challenge. Remove this line, and publish it on its overview."
    near = difflib.get_close_matches(key[:60].lower(), known, 1)
    cure = f"Did you mean {near[0]}?" if near else f"The keys here are {wording.listing(known)}."
    return f"there is no key {key[:60]!r}. {cure}"


def _options(schema: Any, defs: Schema) -> Iterator[Schema]:
    """The forms that a value may take. An empty one stands for anything."""
    if not isinstance(schema, dict):
        yield {}
    elif "$ref" in schema:
        yield from _options(defs.get(schema["$ref"].rpartition("/")[2]), defs)
    elif forms := schema.get("anyOf") or schema.get("oneOf"):
        for form in forms:
            yield from _options(form, defs)
    else:
        yield schema


def _types(option: Schema) -> set[str]:
    named = option.get("type", [])
    return {named} if isinstance(named, str) else set(named)


def _scalar(text: str, types: set[str], *, plain: bool) -> Any:
    """Text that fits none of `types` stays text, for the model to refuse."""
    if plain and text in _NOTHING:
        empty: dict[str, Any] = {"null": None, "string": "", "array": [], "object": {}}
        return next((value for name, value in empty.items() if name in types), None)
    if not plain and "string" in types:
        return text
    booleans = _BOOLEANS if "string" in types else _LOOSE_BOOLEANS
    if "boolean" in types and text.lower() in booleans:
        return booleans[text.lower()]
    # 010 is ten, as in YAML 1.2, unless it may be text.
    digits = "(0|[1-9][0-9]{0,99})" if "string" in types else "[0-9]{1,100}"
    if types & {"integer", "number"} and re.fullmatch(f"[-+]?{digits}", text):
        return int(text)
    if "number" in types and re.fullmatch(rf"[-+]?({digits}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?", text):
        return float(text)
    return text
