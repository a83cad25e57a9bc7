"""Write a challenge's definition as a commented challenge.yaml and its files.

Equal definitions give identical bytes.
"""

import io
import json
import math
import posixpath
import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import product
from typing import IO

import yaml
from pydantic import JsonValue

from challenge.domain.blueprints import (
    MARKDOWN_FIELDS,
    AlgorithmBlueprint,
    Blueprint,
    ChallengeBlueprint,
    PhaseBlueprint,
    settings_with_defaults,
)
from challenge.domain.definitions.challenge_files import json_schema, times
from evaluation.pipeline import kinds

GROUND_TRUTH_FOLDER = "truth"
GITIGNORE = f"{GROUND_TRUTH_FOLDER}/.gitignore"

Files = dict[str, Callable[[], IO[bytes]]]

_YAML_HEADER = f"""\
# yaml-language-server: $schema={json_schema.SCHEMA_NAME}
# A Medalist challenge. `medalist challenge import .` shows what it would change on a site.
# Paths are relative to this file. Write times as 2030-06-30 23:59:59Z, or with an offset such as +02:00.
"""
_WIDTH = 110
# Where one of these keys is empty, a comment shows how to fill it.
_EXAMPLES = {
    "agreement": "{file: agreement.md}",
    "questions": "[{slug: country, label: Your country, required: true}]",
    "banner": "pictures/banner.jpg",
    "pictures": "[pictures/figure-1.png]",
    "people": "[{name: A. Example, affiliation: Example University, picture: pictures/portrait.jpg}]",
    "sponsors": '[{name: Example Foundation, url: "https://example.org", picture: pictures/logo.svg}]',
    "prizes": '[{name: First place, award: "€2,000"}]',
    "contact_email": "organizers@example.org",
    "citation": "The title of the challenge's paper, and where it appeared.",
}


class FolderLayout:
    """The files of a challenge's folder, by path.

    No two paths differ only in case, which some systems ignore.
    """

    def __init__(self) -> None:
        self.files: Files = {}
        self._taken: set[str] = set()
        self.add_text(GITIGNORE, "# Ground truth stays out of git, in every clone.\n*\n!/.gitignore\n")

    def add(self, path: str, content: Callable[[], IO[bytes]]) -> str:
        """Add a file to a challenge's export, and return its path.

        If the path is taken, its folder's name gets a number.
        """
        folder, name = posixpath.split(path)
        number = 1
        while path.casefold() in self._taken:
            number += 1
            path = f"{folder}.{number}/{name}"
        self._taken.add(path.casefold())
        self.files[path] = content
        return path

    def add_text(self, path: str, text: str) -> str:
        return self.add(path, partial(io.BytesIO, text.encode()))


def inputs_folder(slugs: tuple[str, ...]) -> str:
    """Return the folder for a phase's hidden inputs. Like its ground truth, it stays out of git."""
    return f"{'/'.join((GROUND_TRUTH_FOLDER, *slugs))}.inputs"


def with_starters(blueprint: ChallengeBlueprint) -> FolderLayout:
    """Return the files of a new challenge folder that holds example ground truth for each phase."""
    layout = FolderLayout()
    for task in blueprint.tasks:
        for phase, path in product(task.phases, kinds.load(task.kind).truth_starters):
            layout.add_text(
                f"{GROUND_TRUTH_FOLDER}/{task.slug}/{phase.slug}/{path.name}", path.read_text("utf-8")
            )
    return layout


def write(blueprint: ChallengeBlueprint, layout: FolderLayout, *, timezone: str | None = None) -> Files:
    """Add challenge.yaml, its Markdown files and its schema to a challenge folder's files, and return them
    all.

    `layout` must already hold the ground truth, attachments and pictures that the definition names.
    """
    schema = json_schema.of_file(task.kind for task in blueprint.tasks)
    lines = _Writer(layout, timezone).challenge(blueprint, schema["properties"])
    layout.add_text(json_schema.SCHEMA_NAME, json.dumps(schema, indent=2, ensure_ascii=False) + "\n")
    layout.add_text(json_schema.YAML_NAME, _YAML_HEADER + "".join(f"{line}\n" for line in lines))
    return layout.files


class _Writer:
    """Produces the lines of a challenge.yaml, with a comment that explains each key where
    it first appears.
    """

    def __init__(self, layout: FolderLayout, timezone: str | None) -> None:
        self._layout = layout
        self._timezone = timezone
        self._kind = ""
        self._zone = times.zone_named(timezone) if timezone else None
        self._comments_written: set[str] = set()

    def challenge(self, blueprint: ChallengeBlueprint, header: json_schema.Schema) -> Iterator[str]:
        yield ""
        yield from self._comment(header["format"]["description"])
        yield f"format: {json_schema.FORMAT}"
        yield from self._comment(header["timezone"]["description"])
        yield f"timezone: {_scalar(self._timezone)}"
        yield from self._part(blueprint, ())

    def _part(self, part: Blueprint, slugs: tuple[str, ...]) -> Iterator[str]:
        self._kind = getattr(part, "kind", self._kind)
        for name, field in type(part).model_fields.items():
            value = getattr(part, name)
            if name == "published" or (name in ("url", "file", "picture", "help", "choices") and not value):
                continue
            if name in ("slug", "banner", "pages", "tasks") and not slugs:
                yield ""
            yield from self._comment(field.description)
            if name == "scheme" and value == field.default and _is_ranked_by_preset(part):
                yield "# scheme: as in the preset"
            else:
                yield from self._field(name, value, slugs)

    def _field(self, name: str, value: object, slugs: tuple[str, ...]) -> Iterator[str]:
        if name in MARKDOWN_FIELDS and value:
            if slugs:
                folder = "pages" if name == "text" else "tasks"
                path = f"{folder}/{slugs[0]}.md"
            else:
                path = f"{name}.md"
            path = self._layout.add_text(path, f"{value}\n")
            yield f"{name}: {{file: {path}}}"
        elif name == "truth" and not value:
            yield f"# truth: {'/'.join((GROUND_TRUTH_FOLDER, *slugs))}"
        elif isinstance(value, AlgorithmBlueprint):
            yield from _nested(name, list(self._algorithm(value, slugs)))
        elif name == "algorithm":
            yield f"# algorithm: {{inputs: {inputs_folder(slugs)}, examples: [case_001]}}"
        elif name in _EXAMPLES and not value:
            yield f"# For example: {_EXAMPLES[name]}"
            yield f"{name}: {_scalar([] if _EXAMPLES[name].startswith('[') else '')}"
        elif name == "citation" and isinstance(value, str):
            yield from _text_block(name, value)
        elif name == "settings" and isinstance(value, dict):
            yield from _nested(name, list(self._settings(value)))
        elif isinstance(value, list) and value and isinstance(value[0], Blueprint):
            items = [self._part(each, (*slugs, getattr(each, "slug", ""))) for each in value]
            yield from _nested(name, [line for item in items for line in _item(list(item))])
        elif isinstance(value, list) and value:
            yield from _nested(name, [f"- {_scalar(each)}" for each in value])
        elif isinstance(value, dict) and value:
            yield from _entry(name, dict(sorted(value.items())))
        elif isinstance(value, datetime):
            yield f"{name}: {times.write(value, self._zone)}"
        else:
            yield f"{name}: {_scalar(value)}"

    def _settings(self, values: dict[str, JsonValue]) -> Iterator[str]:
        """Yield a phase's settings with every default written out, so that a new default changes no
        challenge.
        """
        fields = kinds.load(self._kind).settings_model.model_fields if self._kind in kinds.installed() else {}
        for name, value in settings_with_defaults(self._kind, values).items():
            yield from self._comment(fields[name].description if name in fields else None)
            yield from _entry(name, value)

    def _algorithm(self, algorithm: AlgorithmBlueprint, slugs: tuple[str, ...]) -> Iterator[str]:
        fields = AlgorithmBlueprint.model_fields
        yield from self._comment(fields["inputs"].description)
        yield (
            f"inputs: {_scalar(algorithm.inputs)}"
            if algorithm.inputs
            else f"# inputs: {inputs_folder(slugs)}"
        )
        for name, value in algorithm.settings.items():
            yield from self._comment(fields[name].description)
            yield from _entry(name, value)

    def _comment(self, text: str | None) -> Iterator[str]:
        if text and text not in self._comments_written:
            self._comments_written.add(text)
            yield from (f"# {line}" for line in textwrap.wrap(text, _WIDTH - 10))


def _is_ranked_by_preset(part: Blueprint) -> bool:
    """Return whether a phase leaves its ranking to a preset, whose scheme need not be the default one."""
    return isinstance(part, PhaseBlueprint) and not part.primary_metric and bool(part.settings.get("preset"))


def _entry(key: str, value: object) -> list[str]:
    if isinstance(value, dict | list) and value:
        return _nested(_scalar(key), _block(value))
    return [f"{_scalar(key)}: {_scalar(value)}"]


def _text_block(key: str, text: str) -> list[str]:
    """Write a text of several lines line by line, unless YAML would not read it back as it is."""
    lines = [f"{key}: |-", *(f"  {line}" if line else "" for line in text.split("\n"))]
    with suppress(yaml.YAMLError):
        if "\n" in text and yaml.safe_load("\n".join(lines)) == {key: text}:
            return lines
    return _entry(key, text)


def _block(value: object) -> list[str]:
    if isinstance(value, dict) and value:
        return [line for key, each in value.items() for line in _entry(key, each)]
    if isinstance(value, list) and value:
        return [line for each in value for line in _item(_block(each))]
    return [_scalar(value)]


def _nested(key: str, lines: list[str]) -> list[str]:
    return [f"{key}:", *(f"  {line}" for line in lines)]


def _item(lines: list[str]) -> list[str]:
    """Turn lines into one item of a YAML list, with the dash on the first line that is not a comment."""
    first = next(index for index, line in enumerate(lines) if not line.startswith("#"))
    return [*lines[:first], f"- {lines[first]}", *(f"  {line}" for line in lines[first + 1 :])]


def _scalar(value: object) -> str:
    """Format one YAML value. Text is quoted unless every version of YAML would read it as the same text."""
    if not isinstance(value, str):
        return yaml.safe_dump(value).splitlines()[0]
    if re.fullmatch(r"[^\W\d][\w ,./()'-]*(?<! )", value) and yaml.safe_load(value) == value:
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=math.inf).strip("\n")
