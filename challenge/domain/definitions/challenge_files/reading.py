"""From a challenge.yaml and the files that it names to a blueprint, with every fault on its line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from challenge.domain.blueprints import MARKDOWN_FIELDS, ChallengeBlueprint, FileContent, Location
from challenge.domain.definitions.challenge_files import json_schema, times
from challenge.domain.definitions.challenge_files.document import Document, Unreadable
from challenge.domain.definitions.challenge_files.sources import Source
from evaluation.intake import IntakeError
from evaluation.pipeline import kinds

_MOST_PARTS = 1_000  # Applying them holds the challenge's lock.
_LISTS = ("pages", "tasks", "phases", "attachments")
_SHAPES = {
    "list_type": "give a list, with a dash before each item",
    "string_type": "give text. Put it in quotes if it begins with [ or {, or has a colon",
    "string_pattern_mismatch": "use 1 to 50 letters, digits, - and _",
    "string_too_short": "it must not be empty",
    **dict.fromkeys(("model_type", "dict_type"), "give keys with values, as `key: value`"),
    **dict.fromkeys(("int_parsing", "int_type"), "give a whole number"),
    **dict.fromkeys(("bool_parsing", "bool_type"), "give true or false"),
}


@dataclass
class Earlier:
    """What an export keeps of, and may replace in, a folder that holds a challenge already."""

    slug: str | None = None
    timezone: str | None = None
    truths: dict[tuple[str, str], str] = field(default_factory=dict)  # By task and phase.
    paths: set[str] = field(default_factory=set)  # Of its texts and attachments.
    contents: dict[str, FileContent] = field(default_factory=dict)  # Of its truths, if they were read.


def read(source: Source) -> tuple[ChallengeBlueprint, Document]:
    """Raises Unreadable. Afterwards `source.contents` has what the blueprint's paths stand for."""
    document, data = _parse(source)
    _require_format(document, data.pop("format", None))
    zone = _zone(document, data.pop("timezone", None))
    for count, (place, part) in enumerate(_parts(data)):
        if count == _MOST_PARTS:
            raise document.refusal_at(place, f"a challenge may have up to {_MOST_PARTS:,} parts.")
        for key in list(part):
            with _noting(document, (*place, key)):
                part[key] = _resolved(key, part[key], source, zone)
        if "kind" in part:
            _read_settings(document, place, part)
    try:
        blueprint = ChallengeBlueprint.model_validate(data)
    except ValidationError as error:
        _note_errors(document, (), error)
        raise document.refusal() from None
    document.require_no_fault()
    return blueprint, document


def earlier(source: Source) -> Earlier:
    """As much as can be told, even of a file that has faults."""
    try:
        _, data = _parse(source)
    except Unreadable:
        return Earlier()
    found, parts = Earlier(data.get("slug"), data.get("timezone")), dict(_parts(data))
    for place, part in parts.items():
        holders = [part, *(part.get(key) for key in MARKDOWN_FIELDS)]
        found.paths |= {str(each["file"]) for each in holders if isinstance(each, dict) and each.get("file")}
        if isinstance(truth := part.get("truth"), str):
            found.truths[str(parts[place[:2]].get("slug")), str(part.get("slug"))] = truth
    return found


def _parse(source: Source) -> tuple[Document, dict[str, Any]]:
    try:
        document = Document(source.yaml_name, source.yaml())
    except IntakeError as error:
        raise Unreadable([error.message]) from None
    return document, document.read((), json_schema.of_file())


def _require_format(document: Document, given: Any) -> None:
    if isinstance(given, int) and given > json_schema.FORMAT:  # Its other faults may be none in that format.
        message = f"the file is in format {given}, but this Medalist reads format {json_schema.FORMAT}."
        raise document.refusal_at(("format",), f"{message} Upgrade Medalist.")
    if given != json_schema.FORMAT:
        document.fault(("format",), f"the file must say `format: {json_schema.FORMAT}`.")


def _zone(document: Document, name: Any) -> tzinfo | None:
    with _noting(document, ("timezone",)):
        return None if name is None else times.zone_named(str(name))
    return UTC  # So that each time is not refused as well.


def _parts(part: dict[str, Any], place: Location = ()) -> Iterator[tuple[Location, dict[str, Any]]]:
    yield place, part
    for key in _LISTS:
        for index, child in enumerate(part[key] if isinstance(part.get(key), list) else []):
            if isinstance(child, dict):
                yield from _parts(child, (*place, key, index))


def _resolved(key: str, value: Any, source: Source, zone: tzinfo | None) -> Any:
    if key in MARKDOWN_FIELDS and isinstance(value, dict):
        if not isinstance(value.get("file"), str):
            raise ValueError("give the text itself, or `file:` with the path of a Markdown file")
        return source.text(value["file"])
    if times.is_time(key) and value is not None:
        return times.read(str(value).strip(), zone)
    if key == "file" and value and isinstance(value, str):
        source.add_file(value)
    if key == "truth" and value and isinstance(value, str):
        _add_truth(source, value)
    return value


def _add_truth(source: Source, path: str) -> None:
    try:
        source.add_truth(path)
    except IntakeError as error:
        cure = " To keep the site's truth, remove this line." * (error.code == "missing")
        raise ValueError(error.message + cure) from None


def _read_settings(document: Document, place: Location, task: dict[str, Any]) -> None:
    try:
        model = kinds.load(str(task["kind"])).settings_model
    except kinds.UnknownKind as error:
        document.fault((*place, "kind"), str(error))
        return
    for at, phase in _parts(task, place):
        if at[-2] == "phases":
            if "settings" in phase:
                phase["settings"] = document.read((*at, "settings"), json_schema.of_settings(task["kind"]))
            try:
                model.model_validate(phase.get("settings", {}))
            except ValidationError as error:
                _note_errors(document, (*at, "settings"), error)


@contextmanager
def _noting(document: Document, place: Location) -> Iterator[None]:
    try:
        yield
    except (ValueError, IntakeError) as error:
        document.fault(place, f"{place[-1]}: {str(error).removesuffix('.')}.")
    except OSError as error:
        if error.filename is None:  # A full disk is no fault of the file's.
            raise
        document.fault(place, f"{place[-1]}: it cannot be read: {error.strerror}.")


def _note_errors(document: Document, base: Location, error: ValidationError) -> None:
    for details in error.errors():
        place = (*base, *details["loc"], *details.get("ctx", {}).get("within", ()))
        if details["type"] == "missing":
            document.fault(place, f"{place[-1]} is missing. Add it.")
        elif not document.has_fault(place := document.nearest(place)):  # One fault a value is enough.
            name = next((key for key in reversed(place) if isinstance(key, str)), "the challenge")
            document.fault(place, f"{name[:60]}: {_words(details)}.")


def _words(details: ErrorDetails) -> str:
    message = _SHAPES.get(details["type"], details["msg"].removeprefix("Value error, "))
    return re.sub(r"^(Input|String) should", "it should", message).removesuffix(".")
