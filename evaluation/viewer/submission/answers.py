"""Read an answer that was typed in an editor or a spreadsheet.

A key that is left out is None. So is one whose value cannot be read, which `Answer.unreadable` then names.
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


def _in_unit(unit: units.Unit, value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    # The context of a validation is the pixel size, if that is known.
    return units.convert(value if isinstance(value, str) else "", unit, info.context)


def _converted(unit: units.Unit) -> BeforeValidator:
    return BeforeValidator(partial(_in_unit, unit))


_Bounded = Annotated[float, Field(ge=-1e6, le=1e6)]
Number = Annotated[_Bounded, _converted(units.Unit(""))]
Millimetres = Annotated[_Bounded, _converted(units.MILLIMETRES)]
Centimetres = Annotated[_Bounded, _converted(units.CENTIMETRES)]
Pixels = Annotated[_Bounded, _converted(units.PIXELS)]
PixelPosition = Annotated[_Bounded, _converted(units.PIXEL_POSITION)]
PatientPosition = Annotated[_Bounded, _converted(units.PATIENT_POSITION)]
Millilitres = Annotated[_Bounded, _converted(units.MILLILITRES)]
Hounsfield = Annotated[_Bounded, _converted(units.HOUNSFIELD)]
Percent = Annotated[_Bounded, _converted(units.PERCENT)]
Degrees = Annotated[_Bounded, _converted(units.DEGREES)]
Suv = Annotated[_Bounded, _converted(units.SUV)]
Whole = Annotated[int, Field(ge=-(10**9), le=10**9), _converted(units.COUNT)]
Text = Annotated[str, Field(max_length=200), BeforeValidator(cell_text)]


@dataclass(frozen=True)
class Unreadable:
    """A value that was given, but cannot be read."""

    key: str  # With the keys that enclose it, as in `liver.radius`. Empty for a whole object or row.
    given: str
    fault: str = ""  # The end of a sentence about it, with the fix.
    needs_pixel_size: bool = False

    @classmethod
    def of(cls, key: str, value: Any, fault: str = "", *, needs_pixel_size: bool = False) -> Self:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        if len(text) > _MAX_QUOTED:
            text = text[: _MAX_QUOTED - 1] + "…"
        return cls(key, printable(text), fault, needs_pixel_size)

    def within(self, key: str) -> Self:
        return replace(self, key=f"{key}.{self.key}" if self.key else key)

    def __str__(self) -> str:
        return f"{self.key} “{self.given}”".lstrip()


def also(*headings: str) -> Any:
    """The default of a table's column that people may head otherwise."""
    return Field(None, json_schema_extra={"also_headed": list(headings)})


def _key(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold()).replace("center", "centre")


def _is_absent(value: Any) -> bool:
    return value in (None, [], {}) or (isinstance(value, str) and value.strip().casefold() in _ABSENT)


class Answer(BaseModel):
    """Give every field the default None. Keys match whatever their case and separators."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)
    ONE_OF: ClassVar[tuple[tuple[str, ...], ...]] = ()  # Sets of keys, of which any one will do.
    _unreadable: dict[str, Unreadable] = PrivateAttr({})
    _given: Any = PrivateAttr(None)  # Kept only if it has to be read again with a pixel size.

    @model_validator(mode="wrap")
    @classmethod
    def _read_each_value(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if isinstance(given, cls):
            return given
        values, unreadable = cls._known_values(given)
        try:
            answer = validate(values)
        except ValidationError as error:
            for details in error.errors():
                key = str(details["loc"][0])
                unreadable.setdefault(key, _unreadable(key, values[key], details))
            answer = validate({key: value for key, value in values.items() if key not in unreadable})
        answer._unreadable = unreadable
        if any(each.needs_pixel_size for each in answer.unreadable()):
            answer._given = given
        return answer

    @classmethod
    def _known_values(cls, given: Any) -> tuple[dict[str, Any], dict[str, Unreadable]]:
        if not isinstance(given, dict):
            fault = f"must be an object with the keys {', '.join(cls.model_fields)}"
            return {}, {"": Unreadable.of("", given, fault)}
        names = {_key(name): name for name in cls.model_fields}
        values: dict[str, Any] = {}
        unreadable = {}
        for key, value in given.items():
            name = names.get(_key(key))
            if name and not _is_absent(value) and values.setdefault(name, value) != value:
                unreadable[name] = Unreadable.of(
                    name, [values[name], value], "is given twice. Keep one value"
                )
        return {name: value for name, value in values.items() if name not in unreadable}, unreadable

    def with_pixel_size(self, millimetres: float) -> Self:
        """Return the answer with its lengths converted between pixels and millimetres."""
        return self if self._given is None else self.model_validate(self._given, context=millimetres)

    def unreadable(self, *keys: str) -> list[Unreadable]:
        """Return the values that cannot be read: all, or those at `keys`, such as `liver.radius`."""
        found = list(self._unreadable.values())
        for name, value in self:
            for inner in value if isinstance(value, list) else [value]:
                if isinstance(inner, Answer):
                    found += [each.within(name) for each in inner.unreadable()]
        if not keys:
            return found
        return [each for each in found if not each.key or any(_encloses(each.key, key) for key in keys)]

    def lacking(self) -> Iterator[str]:
        """Yield the keys that are left out."""
        given = {name for name, value in self if value is not None or self.unreadable(name)}
        has_a_set = any(given.issuperset(keys) for keys in self.ONE_OF)
        spare = {key for keys in self.ONE_OF[0 if has_a_set else 1 :] for key in keys}
        for name, value in self:
            if name not in given and name not in spare:
                yield name
            elif isinstance(value, Answer):
                yield from (f"{name}.{inner}" for inner in value.lacking())


def _encloses(outer: str, key: str) -> bool:
    return key == outer or key.startswith(f"{outer}.")


def _unreadable(key: str, value: Any, details: ErrorDetails) -> Unreadable:
    cause = details.get("ctx", {}).get("error")
    if details["type"] == "value_error":
        fault = str(cause) if len(details["loc"]) == 1 else f"has a value that {cause}"
    else:
        fault = f"does not have the form that the instruction shows: {details['msg'].lower()}"
    return Unreadable.of(key, value, fault, needs_pixel_size=isinstance(cause, units.NeedsPixelSize))


class Place(BaseModel):
    """A point, as {"x": 1, "y": 2} or [1, 2]."""

    model_config = Answer.model_config
    x: PixelPosition
    y: PixelPosition

    @model_validator(mode="before")
    @classmethod
    def _a_pair_will_do(cls, given: Any) -> Any:
        if isinstance(given, list | tuple) and len(given) == 2:
            return dict(zip("xy", given, strict=True))
        if isinstance(given, dict):
            pairs = [(_key(key), value) for key, value in given.items() if _key(key) in ("x", "y")]
            if sorted(key for key, _ in pairs) == ["x", "y"]:
                return dict(pairs)
        raise ValueError("is not a point. Write it as [x, y]")

    @property
    def point(self) -> tuple[float, float]:
        return self.x, self.y


A = TypeVar("A", bound=Answer)


def read_answer(files: Bundle, name: str, model: type[A]) -> A:
    """Read a JSON object. Raises IntakeError only if the file as a whole cannot be read."""
    text = _plain_text(files, name)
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
        raise IntakeError("answer", f"{name} must be an object with the keys {keys}.", name)
    return model.model_validate(document)


def read_rows(files: Bundle, name: str, model: type[A], *, key: str) -> list[A]:
    """A table whose columns are the model's fields. Only `key` must be there."""
    if not name.casefold().endswith(".xlsx"):
        _plain_text(files, name)
    columns = {field: "|".join([field, *_headings(model, field)]) for field in model.model_fields}
    others = [column for field, column in columns.items() if field != key]
    rows = read_table(files, name, columns=[columns[key]], optional=others, headless=list(columns))
    if len(rows) > _MAX_ROWS:
        raise IntakeError("too-large", f"{name} has more than {_MAX_ROWS:,} rows.", name)
    return [model.model_validate(cells) for _, cells in rows]


def _headings(model: type[Answer], field: str) -> list[str]:
    extra: Any = model.model_fields[field].json_schema_extra or {}
    named = [field, *extra.get("also_headed", ())]
    return [*named[1:], *(each.replace("_", "") for each in named if "_" in each)]


def _plain_text(files: Bundle, name: str) -> str:
    text = read_text(files, name)
    if text.lstrip().startswith("{\\rtf"):
        message = (
            f"{name} is rich text (RTF). In TextEdit, choose Format > Make Plain Text, and save it again."
        )
        raise IntakeError("rtf", message, name)
    return text
