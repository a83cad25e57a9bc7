"""Read the answer files that participants write in a text editor or a spreadsheet.

A missing key becomes None. So does a key whose value cannot be read, which `Answer.unreadable` then reports.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails

from evaluation.intake import Bundle, IntakeError, read_json, read_table, read_text
from evaluation.intake.errors import printable
from evaluation.intake.tables import cell_text
from evaluation.viewer.submission import units

_CURLY = "“”„‘’"  # noqa: RUF001
_ABSENT = ("", "n/a", "null")
_MAX_ROWS = 1_000
_MAX_QUOTED = 60  # Characters.


def _convert_value(unit: units.Unit, value: object, info: ValidationInfo) -> float:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    # The context of a validation is the pixel size, if that is known.
    return units.convert(value if isinstance(value, str) else "", unit, info.context)


def _unit_validator(unit: units.Unit) -> BeforeValidator:
    return BeforeValidator(partial(_convert_value, unit))


_Bounded = Annotated[float, Field(ge=-1e6, le=1e6)]
Number = Annotated[_Bounded, _unit_validator(units.Unit(""))]
Millimetres = Annotated[_Bounded, _unit_validator(units.MILLIMETRES)]
Centimetres = Annotated[_Bounded, _unit_validator(units.CENTIMETRES)]
Pixels = Annotated[_Bounded, _unit_validator(units.PIXELS)]
PixelPosition = Annotated[_Bounded, _unit_validator(units.PIXEL_POSITION)]
PatientPosition = Annotated[_Bounded, _unit_validator(units.PATIENT_POSITION)]
Millilitres = Annotated[_Bounded, _unit_validator(units.MILLILITRES)]
Hounsfield = Annotated[_Bounded, _unit_validator(units.HOUNSFIELD)]
Percent = Annotated[_Bounded, _unit_validator(units.PERCENT)]
Degrees = Annotated[_Bounded, _unit_validator(units.DEGREES)]
Suv = Annotated[_Bounded, _unit_validator(units.SUV)]
Whole = Annotated[int, Field(ge=-(10**9), le=10**9), _unit_validator(units.COUNT)]
Text = Annotated[str, Field(max_length=200), BeforeValidator(cell_text)]


@dataclass(frozen=True)
class UnreadableValue:
    """A value that an answer file contains, but that cannot be understood."""

    key: str  # A dotted path such as `liver.radius`. Empty for a whole object or row.
    given: str
    reason: str = ""  # The end of a sentence about the value: what is wrong, and how to fix it.
    needs_pixel_size: bool = False

    @classmethod
    def of(cls, key: str, value: object, reason: str = "", *, needs_pixel_size: bool = False) -> Self:
        """Describe an unreadable value, shortening it so that it can be quoted in a message."""
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        if len(text) > _MAX_QUOTED:
            text = text[: _MAX_QUOTED - 1] + "…"
        return cls(key, printable(text), reason, needs_pixel_size)

    def within(self, key: str) -> Self:
        """Return a copy of this record of an unparsable JSON value, with its parent's `key` put in front of
        its path: `radius` becomes `liver.radius`.
        """
        return replace(self, key=f"{key}.{self.key}" if self.key else key)

    def __str__(self) -> str:
        return f"{self.key} “{self.given}”".lstrip()


def column_aliases(*headings: str) -> Any:
    """Return an optional pydantic field for a table column that may also have these other headings."""
    return Field(None, json_schema_extra={"also_headed": list(headings)})


def _normalize_key(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold()).replace("center", "centre")


def _is_absent(value: object) -> bool:
    return value in (None, [], {}) or (isinstance(value, str) and value.strip().casefold() in _ABSENT)


class Answer(BaseModel):
    """Base class for a task's answer file, in which one bad value does not invalidate the others.

    Give every field the default None. Keys match regardless of letter case and separators.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)
    # Alternative sets of keys. The answer needs any one set.
    ONE_OF: ClassVar[tuple[tuple[str, ...], ...]] = ()
    _unreadable: dict[str, UnreadableValue] = PrivateAttr({})
    _given: object = PrivateAttr(None)  # The raw input, kept only if it must be read again with a pixel size.

    @model_validator(mode="wrap")
    @classmethod
    def _read_each_value(cls, given: object, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if isinstance(given, cls):
            return given
        values, unreadable = cls._known_values(given)
        try:
            answer = validate(values)
        except ValidationError as error:
            for details in error.errors():
                key = str(details["loc"][0])
                unreadable.setdefault(key, _explain_error(key, values[key], details))
            answer = validate({key: value for key, value in values.items() if key not in unreadable})
        answer._unreadable = unreadable
        if any(each.needs_pixel_size for each in answer.unreadable()):
            answer._given = given
        return answer

    @classmethod
    def _known_values(cls, given: object) -> tuple[dict[str, object], dict[str, UnreadableValue]]:
        if not isinstance(given, dict):
            reason = f"must be an object with the keys {', '.join(cls.model_fields)}"
            return {}, {"": UnreadableValue.of("", given, reason)}
        names = {_normalize_key(name): name for name in cls.model_fields}
        values: dict[str, object] = {}
        unreadable = {}
        for key, value in given.items():
            name = names.get(_normalize_key(key))
            if name and not _is_absent(value) and values.setdefault(name, value) != value:
                unreadable[name] = UnreadableValue.of(
                    name, [values[name], value], "is given twice. Keep one value"
                )
        return {name: value for name, value in values.items() if name not in unreadable}, unreadable

    def with_pixel_size(self, millimetres: float) -> Self:
        """Parse this answer again with a known pixel size, so that lengths given in pixels can be converted
        to millimetres, and the reverse.
        """
        return self if self._given is None else self.model_validate(self._given, context=millimetres)

    def unreadable(self, *keys: str) -> list[UnreadableValue]:
        """Return the values in a participant's answer file that could not be parsed: all of them, or those at
        `keys`, such as `liver.radius`.
        """
        values = list(self._unreadable.values())
        for name, value in self:
            for inner in value if isinstance(value, list) else [value]:
                if isinstance(inner, Answer):
                    values += [each.within(name) for each in inner.unreadable()]
        if not keys:
            return values
        return [each for each in values if not each.key or any(_encloses(each.key, key) for key in keys)]

    def missing_keys(self) -> Iterator[str]:
        """Yield the names of the required keys that the answer file leaves out."""
        given = {name for name, value in self if value is not None or self.unreadable(name)}
        has_a_set = any(given.issuperset(keys) for keys in self.ONE_OF)
        alternatives = self.ONE_OF if has_a_set else self.ONE_OF[1:]
        spare = {key for keys in alternatives for key in keys}
        for name, value in self:
            if name not in given and name not in spare:
                yield name
            elif isinstance(value, Answer):
                yield from (f"{name}.{inner}" for inner in value.missing_keys())


def _encloses(outer: str, key: str) -> bool:
    return key == outer or key.startswith(f"{outer}.")


def _explain_error(key: str, value: object, details: ErrorDetails) -> UnreadableValue:
    cause = details.get("ctx", {}).get("error")
    if details["type"] == "value_error":
        reason = str(cause) if len(details["loc"]) == 1 else f"has a value that {cause}"
    else:
        reason = f"does not have the form that the instruction shows: {details['msg'].lower()}"
    return UnreadableValue.of(key, value, reason, needs_pixel_size=isinstance(cause, units.NeedsPixelSize))


class Place(BaseModel):
    """A point, as {"x": 1, "y": 2} or [1, 2]."""

    model_config = Answer.model_config
    x: PixelPosition
    y: PixelPosition

    @model_validator(mode="before")
    @classmethod
    def _accept_pair(cls, given: object) -> dict[str, object]:
        if isinstance(given, list | tuple) and len(given) == 2:
            return dict(zip("xy", given, strict=True))
        if isinstance(given, dict):
            pairs = [
                (_normalize_key(key), value)
                for key, value in given.items()
                if _normalize_key(key) in ("x", "y")
            ]
            if sorted(key for key, _ in pairs) == ["x", "y"]:
                return dict(pairs)
        raise ValueError("is not a point. Write it as [x, y]")

    @property
    def point(self) -> tuple[float, float]:
        return self.x, self.y


A = TypeVar("A", bound=Answer)


def read_answer(files: Bundle, name: str, model: type[A]) -> A:
    """Read a JSON answer file into `model`. Raise IntakeError only if the whole file is unreadable."""
    text = _read_plain_text(files, name)
    try:
        document = read_json(files, name)
    except IntakeError as error:
        if error.code == "json" and (curly := re.search(f"[{_CURLY}]", text)):
            line = text.count("\n", 0, curly.start()) + 1
            message = f"{name} line {line} has curly quotes. Turn smart quotes off, and type straight ones."
            raise IntakeError("curly-quotes", message, name) from None
        raise
    if not isinstance(document, dict):
        keys = ", ".join(model.model_fields)
        raise IntakeError("answer", f"{name} must be a JSON object with the keys {keys}.", name)
    return model.model_validate(document)


def read_rows(files: Bundle, name: str, model: type[A], *, key: str) -> list[A]:
    """Read a table into one `model` object for each row. Only the column `key` is required."""
    if not name.casefold().endswith(".xlsx"):
        _read_plain_text(files, name)
    columns = {field: "|".join([field, *_headings(model, field)]) for field in model.model_fields}
    others = [column for field, column in columns.items() if field != key]
    rows = read_table(files, name, columns=[columns[key]], optional=others, headless=list(columns))
    if len(rows) > _MAX_ROWS:
        raise IntakeError(
            "too-large",
            f"{name} has more than {_MAX_ROWS:,} rows. Keep only the rows that the task asks for.",
            name,
        )
    return [model.model_validate(cells) for _, cells in rows]


def _headings(model: type[Answer], field: str) -> list[str]:
    extra = model.model_fields[field].json_schema_extra
    aliases = extra.get("also_headed") if isinstance(extra, dict) else None
    named = [field, *map(str, aliases)] if isinstance(aliases, list) else [field]
    return [*named[1:], *(each.replace("_", "") for each in named if "_" in each)]


def _read_plain_text(files: Bundle, name: str) -> str:
    text = read_text(files, name)
    if text.lstrip().startswith("{\\rtf"):
        message = (
            f"{name} is rich text (RTF). In TextEdit, choose Format > Make Plain Text, and save it again."
        )
        raise IntakeError("rtf", message, name)
    return text
