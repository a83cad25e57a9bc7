"""Build the JSON Schema of challenge.yaml, which editors use for completion and the parser uses for types."""

from collections.abc import Iterable
from typing import Any

from challenge.domain.blueprints import MARKDOWN_FIELDS, ChallengeBlueprint
from challenge.domain.definitions.challenge_files import times
from evaluation.pipeline import kinds

FORMAT = 1
YAML_NAME = "challenge.yaml"
SCHEMA_NAME = "challenge.schema.json"

Schema = dict[str, Any]  # This is the type in which pydantic returns a schema.

_HEADER = {
    "format": {
        "type": "integer",
        "const": FORMAT,
        "description": "The version of the challenge.yaml format that this file uses.",
    },
    "timezone": {
        "type": ["string", "null"],
        "description": (
            "The time zone, such as Europe/Berlin, for the times in this file that have no offset."
        ),
    },
}
_TEXT_FILE = {
    "type": "object",
    "properties": {
        "file": {"type": "string", "description": "The path of a Markdown file that holds the text."}
    },
    "required": ["file"],
    "additionalProperties": False,
}


def of_file(kind_names: Iterable[str] = ()) -> Schema:
    """Return the JSON Schema of challenge.yaml, including the scoring settings of the task types in
    `kind_names`.
    """
    schema = ChallengeBlueprint.model_json_schema()
    del schema["properties"]["published"]
    for part in (schema, *schema["$defs"].values()):
        for name, field in part.get("properties", {}).items():
            _allow_file_syntax(name, field)
    for kind in sorted(set(kind_names) & set(kinds.installed())):
        _add_settings(schema, kind)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema} | {
        "title": f"A Medalist challenge, format {FORMAT}",
        "properties": _HEADER | schema["properties"],
        "required": ["format", *schema["required"]],
    }


def of_settings(kind: str) -> Schema:
    """Return the JSON Schema of the scoring settings for one type of task, such as segmentation."""
    schema: Schema = kinds.load(kind).settings_model.model_json_schema()
    return schema


def _allow_file_syntax(name: str, field: Schema) -> None:
    """Adapt a field's JSON Schema to how challenge.yaml is written: Markdown may name a file, and a time is a
    string.
    """
    if name in MARKDOWN_FIELDS:
        as_text = field.get("anyOf") or [
            {"type": field.pop("type")}
        ]  # It has several types if it may be null.
        field["anyOf"] = [*as_text, _TEXT_FILE]
    elif times.is_time(name):
        field["anyOf"] = [{"type": "string", "pattern": times.PATTERN}, {"type": "null"}]


def _add_settings(schema: Schema, kind: str) -> None:
    model = kinds.load(kind).settings_model
    settings = model.model_json_schema(ref_template=f"#/$defs/{kind}.{{model}}")
    schema["$defs"] |= {f"{kind}.{name}": part for name, part in settings.pop("$defs", {}).items()}
    rule = {
        "if": {"properties": {"kind": {"const": kind}}},
        "then": {"properties": {"phases": {"items": {"properties": {"settings": settings}}}}},
    }
    schema["$defs"]["TaskBlueprint"].setdefault("allOf", []).append(rule)
