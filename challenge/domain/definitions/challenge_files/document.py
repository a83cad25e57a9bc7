"""Parse YAML with the help of a JSON Schema, and remember each value's line for error messages.

The schema decides each value's type, not YAML's own rules. So where text is expected, `no`, `1.10` and
`12:30` stay as they were typed.
"""

import difflib
import re
from collections.abc import Iterator

import yaml
from pydantic import JsonValue

from challenge.domain.blueprints import Location
from challenge.domain.definitions.challenge_files.json_schema import Schema
from challenge.domain.errors import Refused
from evaluation import wording
from evaluation.intake.errors import printable

_MAX_DEPTH = 20
_MAX_VALUES = 100_000
_MAX_CHARACTERS = 5_000_000
_MAX_PROBLEMS_SHOWN = 100
_PLAIN_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map")}
_NULL_SPELLINGS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {"true": True, "false": False}
_LOOSE_BOOLEANS = _BOOLEANS | {"yes": True, "on": True, "no": False, "off": False}
_ANY_TYPE = {"null", "boolean", "integer", "number", "string"}


class InvalidChallengeFiles(Refused):
    """A challenge's files have errors. Each message names a file and, if possible, a line."""

    def __init__(self, problems: list[str]) -> None:
        self.problems = [printable(problem) for problem in problems[:_MAX_PROBLEMS_SHOWN]]
        if len(problems) > _MAX_PROBLEMS_SHOWN:
            self.problems.append(f"And {wording.count(len(problems) - _MAX_PROBLEMS_SHOWN, 'more problem')}.")
        super().__init__("unreadable", "\n".join(self.problems))


class _Composer(yaml.BaseLoader):
    depth = 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        self.depth += 1
        if self.depth > _MAX_DEPTH:
            raise yaml.MarkedYAMLError(problem="it is nested too deeply", problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class YamlDocument:
    """A parsed YAML file, which collects the problems that are found in it together with
    their line numbers.
    """

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self._problems: set[tuple[int, str]] = set()
        self._places_with_problems: set[Location] = set()
        self._nodes: dict[Location, yaml.Node] = {(): self._compose(text)}
        self._lines: dict[Location, int] = {(): self._nodes[()].start_mark.line + 1}
        self._values = self._characters = 0

    def read(self, place: Location, schema: Schema) -> JsonValue:
        """Return the value at a place in the file, with the types that the schema asks for.

        `()` is the whole file.
        """
        return self._value(self._nodes[place], place, [schema], schema.get("$defs", {}))

    def add_problem(self, place: Location, message: str, *, line: int | None = None) -> None:
        self._problems.add((line or self._lines[self.nearest(place)], message))
        self._places_with_problems.add(place)

    def has_problem(self, place: Location) -> bool:
        return place in self._places_with_problems

    def nearest(self, place: Location) -> Location:
        """Shorten a path of YAML keys, such as ("tasks", 0, "slug"), until it names something that the file
        contains.
        """
        while place not in self._lines:
            place = place[:-1]
        return place

    def refusal(self) -> InvalidChallengeFiles:
        """Return the error that lists all the problems found so far, in the order of their lines."""
        return InvalidChallengeFiles(
            [f"{self.name} line {line}: {message}" for line, message in sorted(self._problems)]
        )

    def refusal_at(self, place: Location, message: str) -> InvalidChallengeFiles:
        """Return an exception that reports just one error in a YAML file, at the line of the given path of
        keys.
        """
        return self._fatal(self._lines[self.nearest(place)], message)

    def require_no_problem(self) -> None:
        if self._problems:
            raise self.refusal()

    def _compose(self, text: str) -> yaml.Node:
        try:
            root = yaml.compose(text, _Composer)
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise self._fatal(line, f"remove the control character U+{error.character:04X}.") from None
        except yaml.MarkedYAMLError as error:
            raise self._fatal(*_explain_yaml_error(error, text)) from None
        except (ValueError, OverflowError):  # PyYAML passes any \U escape to chr().
            line = text.count("\n", 0, max(0, text.find("\\U"))) + 1
            raise self._fatal(
                line, "a backslash escape here names no character. Use single quotes."
            ) from None
        if not isinstance(root, yaml.MappingNode):
            raise self._fatal(
                1,
                "this file does not describe a challenge. `medalist challenge init` writes one to start "
                "from.",
            )
        return root

    def _fatal(self, line: int, message: str) -> InvalidChallengeFiles:
        return InvalidChallengeFiles([f"{self.name} line {line}: {message}"])

    def _count_against_limits(self, node: yaml.Node, depth: int) -> None:
        """Count a YAML node against the limits on a file's size and depth, which its aliases could exceed
        when expanded.
        """
        self._values += 1
        self._characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if depth > _MAX_DEPTH or self._values > _MAX_VALUES or self._characters > _MAX_CHARACTERS:
            message = (
                "the file is too large or too deep once its YAML aliases are expanded. Use fewer aliases."
            )
            raise self._fatal(node.start_mark.line + 1, message)

    def _value(self, node: yaml.Node, place: Location, schemas: list[object], defs: Schema) -> JsonValue:
        self._count_against_limits(node, len(place))
        self._nodes[place] = node
        options = [option for schema in schemas for option in _options(schema, defs)]
        if node.tag not in _PLAIN_TAGS:
            self.add_problem(
                place,
                f"YAML tags such as {node.tag[:60]} are not supported. Remove the tag, or quote the text.",
            )
        if isinstance(node, yaml.MappingNode):
            return self._mapping(
                node, place, [option for option in options if "object" in _types(option)], defs
            )
        if isinstance(node, yaml.SequenceNode):
            items = [option.get("items", {}) for option in options if "array" in _types(option)]
            self._lines |= {
                (*place, index): item.start_mark.line + 1 for index, item in enumerate(node.value)
            }
            return [self._value(item, (*place, index), items, defs) for index, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        self._require_text(node.value, place)
        types = {name for option in options for name in _types(option) or _ANY_TYPE} or _ANY_TYPE
        return _scalar(node.value, types, plain=node.style is None)

    def _mapping(self, node: yaml.Node, place: Location, options: list[Schema], defs: Schema) -> JsonValue:
        known = [name for option in options for name in option.get("properties", {})]
        closed = options and all(option.get("additionalProperties") is False for option in options)
        values = {}
        for key, (line, value) in self._entries(node, place, len(place)).items():
            self._lines[*place, key] = line
            self._require_text(key, (*place, key))
            if closed and key not in known:
                self.add_problem((*place, key), _describe_unknown_key(key, known, place))
            else:
                schemas = [
                    option.get("properties", {}).get(key, option.get("additionalProperties"))
                    for option in options
                ]
                allowed = [schema for schema in schemas if schema is not False]
                values[key] = self._value(value, (*place, key), allowed, defs)
        return values

    def _entries(self, node: yaml.Node, place: Location, depth: int) -> dict[str, tuple[int, yaml.Node]]:
        """Return the line and value of each key of a mapping.

        Its own keys win over those that `<<` merges in.
        """
        own: dict[str, tuple[int, yaml.Node]] = {}
        merged: dict[str, tuple[int, yaml.Node]] = {}
        for key, value in node.value:
            self._count_against_limits(key, depth)
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                self.add_problem(
                    place, "a key must be plain text. Put text with { or [ in quotes.", line=line
                )
            elif key.value == "<<" and key.style is None:
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    self._count_against_limits(source, depth)
                    if isinstance(source, yaml.MappingNode):
                        merged = self._entries(source, place, depth + 1) | merged
                    else:
                        self.add_problem(
                            place, "the merge key << must be followed by the alias of a mapping.", line=line
                        )
            elif key.value in own:
                message = f"{key.value[:60]} is already given on line {own[key.value][0]}. Keep one."
                self.add_problem(place, message, line=line)
            else:
                own[key.value] = line, value
        return merged | own

    def _require_text(self, text: str, place: Location) -> None:
        if re.search("[\0\ud800-\udfff]", text):
            self.add_problem(
                place,
                "this text has an escape that names no character. Type the character itself "
                "instead of the backslash escape.",
            )


def _explain_yaml_error(error: yaml.MarkedYAMLError, text: str) -> tuple[int, str]:
    """Return the line of a YAML syntax error, and a message that says how to fix it."""
    mark = error.problem_mark or error.context_mark
    assert mark is not None
    if text[mark.index : mark.index + 1] == "\t":
        return mark.line + 1, "YAML does not allow a tab here. Use spaces."
    if "single document" in (error.context or ""):
        return mark.line + 1, "a second document begins here, but a file can hold only one challenge."
    start = error.context_mark.line if error.context_mark else mark.line
    since = f", in the part that begins on line {start + 1}" if start != mark.line else ""
    fix = "Check the indentation, and put text in quotes if it has a colon or begins with a symbol."
    return mark.line + 1, f"this is not valid YAML: {(error.problem or '')[:200]}{since}. {fix}"


def _describe_unknown_key(key: str, known: list[str], place: Location) -> str:
    if (*place, key) == ("published",):
        return (
            "importing a file cannot publish a challenge. Remove `published`, and publish the "
            "challenge on its overview page."
        )
    near = difflib.get_close_matches(key[:60].lower(), known, 1)
    fix = (
        f"Did you mean {near[0]}?"
        if near
        else f"The keys allowed at this place in the file are {wording.listing(known)}."
    )
    return f"there is no key {key[:60]!r}. {fix}"


def _options(schema: object, defs: Schema) -> Iterator[Schema]:
    """Yield the alternative schemas that a value may match. An empty schema allows any value."""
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


def _scalar(text: str, types: set[str], *, plain: bool) -> JsonValue:
    """Convert a YAML scalar to one of the JSON Schema `types`. `plain` says that it had no quotes.

    Text that fits none of the types stays text, so that validation reports it later.
    """
    if plain and text in _NULL_SPELLINGS:
        empty: dict[str, JsonValue] = {"null": None, "string": "", "array": [], "object": {}}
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
