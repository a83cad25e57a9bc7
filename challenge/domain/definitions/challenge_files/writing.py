"""From a blueprint to the files of its folder. The same blueprint always gives the same bytes."""

import io
import json
import math
import posixpath
import re
import textwrap
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from itertools import product
from typing import IO, Any

import yaml

from challenge.domain.blueprints import MARKDOWN_FIELDS, Blueprint, ChallengeBlueprint, settings_with_defaults
from challenge.domain.definitions.challenge_files import json_schema, times
from evaluation.pipeline import kinds

TRUTH = "truth"
IGNORE = f"{TRUTH}/.gitignore"

Files = dict[str, Callable[[], IO[bytes]]]

_TOP = f"""\
# yaml-language-server: $schema={json_schema.SCHEMA_NAME}
# A Medalist challenge. `medalist challenge import .` shows what it would change on a site.
# Paths are relative to this file. Write times as 2030-06-30 23:59:59Z, or with an offset such as +02:00.
"""
_WIDTH = 110


class Layout:
    """Files by path. No two paths differ only in case, which some file systems ignore."""

    def __init__(self) -> None:
        self.files: Files = {}
        self._taken: set[str] = set()
        self.add_text(IGNORE, "# Truth stays out of git, in every clone.\n*\n!/.gitignore\n")

    def add(self, path: str, content: Callable[[], IO[bytes]]) -> str:
        """Returns the path that it got. The file's own name is never changed."""
        (folder, name), number = posixpath.split(path), 1
        while path.casefold() in self._taken:
            number += 1
            path = f"{folder}.{number}/{name}"
        self._taken.add(path.casefold())
        self.files[path] = content
        return path

    def add_text(self, path: str, text: str) -> str:
        return self.add(path, partial(io.BytesIO, text.encode()))


def with_starters(blueprint: ChallengeBlueprint) -> Layout:
    """With the files that each phase's truth can start from."""
    layout = Layout()
    for task in blueprint.tasks:
        for phase, path in product(task.phases, kinds.load(task.kind).truth_starters):
            layout.add_text(f"{TRUTH}/{task.slug}/{phase.slug}/{path.name}", path.read_text("utf-8"))
    return layout


def write(blueprint: ChallengeBlueprint, layout: Layout, *, timezone: str | None = None) -> Files:
    """Add the YAML, its texts and its schema to `layout`, which has the files that the blueprint names."""
    described = json_schema.of_file(task.kind for task in blueprint.tasks)
    lines = _Writer(layout, timezone).challenge(blueprint, described["properties"])
    layout.add_text(json_schema.SCHEMA_NAME, json.dumps(described, indent=2, ensure_ascii=False) + "\n")
    layout.add_text(json_schema.YAML_NAME, _TOP + "".join(f"{line}\n" for line in lines))
    return layout.files


class _Writer:
    """A key is explained where it first appears."""

    def __init__(self, layout: Layout, timezone: str | None) -> None:
        self._layout, self._timezone, self._kind = layout, timezone, ""
        self._zone = times.zone_named(timezone) if timezone else None
        self._explained: set[str] = set()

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
            if name != "published" and (value or name not in ("url", "file")):
                yield from [""] * (name in ("slug", "pages", "tasks") and not slugs)
                yield from self._comment(field.description)
                yield from self._field(name, value, slugs)

    def _field(self, name: str, value: Any, slugs: tuple[str, ...]) -> Iterator[str]:
        if name in MARKDOWN_FIELDS and value:
            path = f"{'pages' if name == 'text' else 'tasks'}/{slugs[0]}.md" if slugs else f"{name}.md"
            written = self._layout.add_text(path, value + "\n")
            yield f"{name}: {{file: {written}}}"
        elif name == "truth" and not value:
            yield f"# truth: {'/'.join((TRUTH, *slugs))}"
        elif name == "settings":
            yield from _nested(name, list(self._settings(value)))
        elif isinstance(value, list) and value and isinstance(value[0], Blueprint):
            items = [self._part(each, (*slugs, getattr(each, "slug", ""))) for each in value]
            yield from _nested(name, [line for item in items for line in _item(list(item))])
        elif isinstance(value, list) and value:
            yield from _nested(name, [f"- {_scalar(each)}" for each in value])
        elif isinstance(value, datetime):
            yield f"{name}: {times.write(value, self._zone)}"
        else:
            yield f"{name}: {_scalar(value)}"

    def _settings(self, values: dict[str, Any]) -> Iterator[str]:
        """With the defaults written out, so that a verifier's new defaults change no challenge."""
        fields = kinds.load(self._kind).settings_model.model_fields if self._kind in kinds.installed() else {}
        for name, value in settings_with_defaults(self._kind, values).items():
            yield from self._comment(fields[name].description if name in fields else None)
            yield from _entry(name, value)

    def _comment(self, text: str | None) -> Iterator[str]:
        if text and text not in self._explained:
            self._explained.add(text)
            yield from (f"# {line}" for line in textwrap.wrap(text, _WIDTH - 10))


def _entry(key: str, value: Any) -> list[str]:
    if isinstance(value, dict | list) and value:
        return _nested(_scalar(key), _block(value))
    return [f"{_scalar(key)}: {_scalar(value)}"]


def _block(value: Any) -> list[str]:
    if isinstance(value, dict) and value:
        return [line for key, each in value.items() for line in _entry(key, each)]
    if isinstance(value, list) and value:
        return [line for each in value for line in _item(_block(each))]
    return [_scalar(value)]


def _nested(key: str, lines: list[str]) -> list[str]:
    return [f"{key}:", *(f"  {line}" for line in lines)]


def _item(lines: list[str]) -> list[str]:
    first = next(at for at, line in enumerate(lines) if not line.startswith("#"))
    return [*lines[:first], f"- {lines[first]}", *(f"  {line}" for line in lines[first + 1 :])]


def _scalar(value: Any) -> str:
    """Text is quoted unless every version of YAML reads it as itself."""
    if not isinstance(value, str):
        return yaml.safe_dump(value).splitlines()[0]
    if re.fullmatch(r"[^\W\d][\w ,./()'-]*(?<! )", value) and yaml.safe_load(value) == value:
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=math.inf).strip("\n")
