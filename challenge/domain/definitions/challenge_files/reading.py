"""Turn a challenge.yaml and the files that it names into a challenge's definition, reporting each problem
with its line.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from challenge.domain.blueprints import (
    MARKDOWN_FIELDS,
    MAX_PICTURES,
    ChallengeBlueprint,
    FileContent,
    Location,
    PhaseBlueprint,
)
from challenge.domain.definitions.challenge_files import json_schema, times
from challenge.domain.definitions.challenge_files.document import InvalidChallengeFiles, YamlDocument
from challenge.domain.definitions.challenge_files.sources import ChallengeSource
from challenge.domain.errors import Refused
from evaluation.intake import IntakeError
from evaluation.pipeline import kinds

_MAX_PARTS = 1_000  # The challenge is locked while its parts are applied, so their number is limited.
_LISTS = ("pages", "tasks", "phases", "attachments", "people", "sponsors")
_MESSAGE_BY_ERROR_TYPE = {
    "list_type": "give a list, with a dash before each item",
    "string_type": "give text. Put it in quotes if it begins with [ or {, or has a colon",
    "string_pattern_mismatch": "use 1 to 50 letters, digits, - and _",
    "string_too_short": "it must not be empty",
    **dict.fromkeys(("model_type", "dict_type"), "give keys with values, as `key: value`"),
    **dict.fromkeys(("int_parsing", "int_type"), "give a whole number"),
    **dict.fromkeys(("bool_parsing", "bool_type"), "give true or false"),
}


@dataclass
class ExistingFolder:
    """The slug, time zone and file paths of a challenge that is already in the folder to which it is being
    exported.
    """

    slug: str | None = None
    timezone: str | None = None
    # The keys are the slugs of a task and its phase.
    ground_truth_paths: dict[tuple[str, str], str] = field(default_factory=dict)
    inputs_paths: dict[tuple[str, str], str] = field(default_factory=dict)  # Algorithms' hidden inputs.
    paths: set[str] = field(default_factory=set)  # The paths of the challenge's texts and attachments.
    contents: dict[str, FileContent] = field(default_factory=dict)  # The ground truth, if it was read.
    picture_paths: set[str] = field(default_factory=set)
    # Each picture's path in the folder and on this disk, by the name and digest that it gets on a site.
    pictures: dict[tuple[str, str], tuple[str, Path]] = field(default_factory=dict)

    @property
    def secret_paths(self) -> set[str]:
        """Return the paths of all ground truth and hidden inputs."""
        return {*self.ground_truth_paths.values(), *self.inputs_paths.values()}


def read(source: ChallengeSource) -> tuple[ChallengeBlueprint, YamlDocument]:
    """Read a challenge's files into its definition, or refuse with every problem that they have.

    Afterwards, `source.contents` describes the file at each path that the definition names.
    """
    document, data = _parse(source)
    _require_format(document, data.pop("format", None))
    zone = _zone(document, data.pop("timezone", None))
    for count, (place, part) in enumerate(_parts(data)):
        if count == _MAX_PARTS:
            raise document.refusal_at(
                place,
                f"a challenge may have up to {_MAX_PARTS:,} pages, tasks, phases, attachments, people and "
                "sponsors in all.",
            )
        for key in list(part):
            with reporting_errors(document, (*place, key)):
                part[key] = _resolve(key, part[key], source, zone)
        for within, path in _picture_paths(part):
            with reporting_errors(document, (*place, *within)):
                source.add_picture(path)
        if inputs := _inputs_path(part):
            with reporting_errors(document, (*place, "algorithm", "inputs")):
                _add_secret_files(source, inputs, "inputs")
        if "kind" in part:
            _read_settings(document, place, part)
    try:
        blueprint = ChallengeBlueprint.model_validate(data)
    except ValidationError as error:
        report_validation_errors(document, (), error)
        raise document.refusal() from None
    document.require_no_problem()
    return blueprint, document


def describe_existing(source: ChallengeSource) -> ExistingFolder:
    """Describe the challenge that a folder holds, as far as that is possible if its challenge.yaml has
    errors.
    """
    try:
        _, data = _parse(source)
    except InvalidChallengeFiles:
        return ExistingFolder()
    slug, timezone = data.get("slug"), data.get("timezone")
    existing = ExistingFolder(
        slug=slug if isinstance(slug, str) else None, timezone=timezone if isinstance(timezone, str) else None
    )
    parts = dict(_parts(data))
    for place, part in parts.items():
        # An attachment names its file itself, and a Markdown field names one as {file: path}.
        for value in (part, *(part.get(key) for key in MARKDOWN_FIELDS)):
            if isinstance(value, dict) and value.get("file"):
                existing.paths.add(str(value["file"]))
        existing.picture_paths |= {path for _, path in _picture_paths(part)}
        slugs = str(parts[place[:2]].get("slug")), str(part.get("slug"))
        if isinstance(path := part.get("truth"), str):
            existing.ground_truth_paths[slugs] = path
        if inputs := _inputs_path(part):
            existing.inputs_paths[slugs] = inputs
    return existing


def _inputs_path(part: dict[str, object]) -> str | None:
    """Return the path of the hidden inputs that a phase's section of challenge.yaml names, if any."""
    algorithm = part.get("algorithm")
    path = algorithm.get("inputs") if isinstance(algorithm, dict) else None
    return path if isinstance(path, str) else None


def _parse(source: ChallengeSource) -> tuple[YamlDocument, dict[str, object]]:
    try:
        document = YamlDocument(source.yaml_name, source.yaml())
    except IntakeError as error:
        raise InvalidChallengeFiles([error.message]) from None
    data = document.read((), json_schema.of_file())
    assert isinstance(data, dict)  # A Document refuses any other top level.
    return document, dict(data)


def _require_format(document: YamlDocument, number: object) -> None:
    # What looks like an error here may be valid in that format, so only this is reported.
    if isinstance(number, int) and number > json_schema.FORMAT:
        message = f"the file is in format {number}, but this Medalist reads format {json_schema.FORMAT}."
        raise document.refusal_at(("format",), f"{message} Upgrade Medalist.")
    if number != json_schema.FORMAT:
        document.add_problem(("format",), f"the file must say `format: {json_schema.FORMAT}`.")


def _zone(document: YamlDocument, name: object) -> tzinfo | None:
    with reporting_errors(document, ("timezone",)):
        return None if name is None else times.zone_named(str(name))
    return UTC  # This keeps every time in the file from being reported as well.


def _parts(part: dict[str, object], place: Location = ()) -> Iterator[tuple[Location, dict[str, object]]]:
    """Yield a section of challenge.yaml, and each page, task, phase or other list item in it, with its path
    of keys.
    """
    yield place, part
    for key in _LISTS:
        children = part.get(key)
        if not isinstance(children, list):
            continue
        for index, child in enumerate(children):
            if isinstance(child, dict):
                yield from _parts(child, (*place, key, index))


def _picture_paths(part: dict[str, object]) -> Iterator[tuple[Location, str]]:
    """Yield the pictures that one section of challenge.yaml names, each with its place in the section."""
    listed = part.get("pictures")
    named: dict[Location, object] = {(key,): part.get(key) for key in ("banner", "picture")}
    if isinstance(listed, list):  # A longer list is refused, so its further pictures need not be read.
        named |= {("pictures", index): path for index, path in enumerate(listed[:MAX_PICTURES])}
    for place, path in named.items():
        if path and isinstance(path, str):
            yield place, path


def _resolve(key: str, value: object, source: ChallengeSource, zone: tzinfo | None) -> object:
    """Convert a value as written in challenge.yaml into its final form, reading any file that the value
    names.
    """
    if key in MARKDOWN_FIELDS and isinstance(value, dict):
        if not isinstance(value.get("file"), str):
            raise ValueError("give the text itself, or `file:` with the path of a Markdown file")
        return source.text(value["file"])
    if times.is_time(key) and value is not None:
        return times.read(str(value).strip(), zone)
    if key == "file" and value and isinstance(value, str):
        source.add_file(value)
    if key == "truth" and value and isinstance(value, str):
        _add_secret_files(source, value, key)
    return value


def _add_secret_files(source: ChallengeSource, path: str, key: str) -> None:
    """Read the ground truth or the hidden inputs that a phase names under `key`."""
    try:
        source.add_ground_truth(path)
    except IntakeError as error:
        message = error.message
        if error.code == "missing":
            kept = "ground truth that is" if key == "truth" else "inputs that are"
            message += (
                f" To keep the {kept} already on the site, remove the phase's `{key}` line from "
                "challenge.yaml."
            )
        raise ValueError(message) from None


def _read_settings(document: YamlDocument, place: Location, task: dict[str, object]) -> None:
    """Parse and validate each phase's scoring settings in challenge.yaml, using the schema for its type of
    task.
    """
    kind = str(task["kind"])
    try:
        model = kinds.load(kind).settings_model
    except kinds.UnknownKind as error:
        document.add_problem((*place, "kind"), str(error))
        return
    for phase_place, phase in _parts(task, place):
        if phase_place[-2] == "phases":
            if "settings" in phase:
                phase["settings"] = document.read((*phase_place, "settings"), json_schema.of_settings(kind))
            try:
                model.model_validate(phase.get("settings", {}))
            except ValidationError as error:
                report_validation_errors(document, (*phase_place, "settings"), error)
            else:
                _report_ignored_scheme(document, phase_place, phase, kind)


def _report_ignored_scheme(
    document: YamlDocument, place: Location, phase: dict[str, object], kind: str
) -> None:
    """Report a `scheme` that would have no effect, because it is the default and the phase's preset has
    another.
    """
    settings = phase.get("settings")
    name = str(settings.get("preset")) if isinstance(settings, dict) else ""
    preset = kinds.load(kind).presets.get(name)
    default = PhaseBlueprint.model_fields["scheme"].default
    if preset is None or preset.ranking is None or phase.get("primary_metric"):
        return
    if phase.get("scheme") == default != preset.ranking.scheme:
        document.add_problem(
            (*place, "scheme"),
            f"the preset {name} ranks by {preset.ranking.scheme}. To follow it, remove `scheme`. To rank by "
            f"{default} instead, also name the `primary_metric` and any `combined_metrics`.",
        )


@contextmanager
def reporting_errors(document: YamlDocument, place: Location) -> Iterator[None]:
    """Turn an error in reading a value into a problem at its line, and carry on."""
    key = next(key for key in reversed(place) if isinstance(key, str))
    try:
        yield
    except (ValueError, IntakeError, Refused) as error:
        document.add_problem(place, f"{key}: {str(error).removesuffix('.')}.")
    except OSError as error:
        # An error without a file name, such as a full disk, is not the challenge's.
        if error.filename is None:
            raise
        document.add_problem(place, f"{key}: the file cannot be read: {error.strerror}.")


def report_validation_errors(document: YamlDocument, base: Location, error: ValidationError) -> None:
    for details in error.errors():
        place = (*base, *details["loc"], *details.get("ctx", {}).get("within", ()))
        if details["type"] == "missing":
            document.add_problem(place, f"{place[-1]} is missing. Add it.")
            continue
        place = document.nearest(place)
        if not document.has_problem(place):  # One problem for each value is enough.
            name = next((key for key in reversed(place) if isinstance(key, str)), "the challenge")
            document.add_problem(place, f"{name[:60]}: {_describe_error(details)}.")


def _describe_error(details: ErrorDetails) -> str:
    message = _MESSAGE_BY_ERROR_TYPE.get(details["type"], details["msg"].removeprefix("Value error, "))
    return re.sub(r"^(Input|String) should", "it should", message).removesuffix(".")
