"""Parse a number with an optional unit, such as "1.2 cm", and convert it to the unit that an answer needs."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import pi

# A comma after 0, or before one or two digits, is a decimal point. "1,234" is ambiguous.
_NUMBER = r"[-+]?(?:0,\d+|\d+(?:\.\d*|,\d{1,2})?|\.\d+)(?:e[-+]?\d+)?"
_DASHES = "[−–]"  # noqa: RUF001
_PIXELS = "px|pix|pixels?"
_SUV = r"suv[ _-]?(?:max)?[ _-]?(?:bw|\(bw\))?"
_IN_MILLIMETRES = {
    "mm|millimet(?:re|er)s?": 1.0,
    "cm|centimet(?:re|er)s?": 10.0,
    "m|met(?:re|er)s?": 1_000.0,
    "μm|um": 0.001,
}


class NeedsPixelSize(ValueError):
    """Raised when a value must be converted between pixels and millimetres, but no pixel size is known."""


@dataclass(frozen=True)
class Unit:
    """A unit of measurement, with the factors that convert other units to it.

    Each factor's key is a lower-case regular expression for the other unit's spellings.
    """

    name: str  # The name to use in messages. Empty for a count.
    factors: Mapping[str, float] = field(default_factory=dict)
    per_pixel_size: Mapping[str, float] = field(default_factory=dict)  # These are divided by the pixel size.
    # These are multiplied by the pixel size.
    times_pixel_size: Mapping[str, float] = field(default_factory=dict)
    label: str = ""  # A word that may come before the number, as in "SUVmax 14.3".


MILLIMETRES = Unit("millimetres", _IN_MILLIMETRES, times_pixel_size={_PIXELS: 1})
CENTIMETRES = Unit(
    "centimetres",
    {spelling: factor / 10 for spelling, factor in _IN_MILLIMETRES.items()},
    times_pixel_size={_PIXELS: 0.1},
)
PIXELS = Unit("pixels", {_PIXELS: 1}, per_pixel_size=_IN_MILLIMETRES)
# A position cannot be converted by a pixel size alone, since the two systems have different origins.
PIXEL_POSITION = replace(PIXELS, per_pixel_size={})
PATIENT_POSITION = replace(MILLIMETRES, times_pixel_size={})
MILLILITRES = Unit(
    "millilitres",
    {
        r"ml|millilit(?:re|er)s?|cc|ccm|cm\^?3|cubic centimet(?:re|er)s?": 1,
        r"mm\^?3|cubic millimet(?:re|er)s?|μl|ul": 0.001,
        "l|lit(?:re|er)s?": 1_000,
    },
)
HOUNSFIELD = Unit("HU", {"hu|hounsfield(?: units?)?": 1}, label="hu")
PERCENT = Unit("percent", {"%|per ?cent|pct": 1})
DEGREES = Unit("degrees", {"°|deg|degrees?": 1, "rad|radians?": 180 / pi})
SUV = Unit("SUV", {rf"{_SUV}|g/ml|g/cm\^?3|{_SUV} \(?g/ml\)?": 1}, label=_SUV)
KILOVOLTS = Unit("kilovolts", {"kvp?|kilovolts?": 1})
COUNT = Unit("", label="#|slice|frame|series|nodule|instance ?number")


def convert(text: str, unit: Unit, pixel_size: float | None = None) -> float:
    """Parse the number in `text`, and convert it to `unit`. A number without a unit is returned as it is.

    `pixel_size` is in millimetres. For invalid text, raise ValueError with a phrase for the participant, such
    as "is not a number. Write it as 12".
    """
    # People type these two for the degree sign, and normalizing would turn them into other letters.
    plain = unicodedata.normalize("NFKC", re.sub("[º˚]", "°", text)).casefold()
    plain = " ".join(re.sub(_DASHES, "-", plain).split())
    label = f"(?:(?:{unit.label}) ?[:=#]? ?)?" if unit.label else ""
    match = re.fullmatch(rf"{label}({_NUMBER}) ?((?:[^\W\d]|[%°]).*)?", plain)
    # Normalizing makes ordinary digits of an exponent, so that `10³` would be read as 103.
    if not match or re.search(r"\d[⁰¹²³⁴-⁹]", text):
        raise ValueError(f"is not a number. Write it as {'12.5' if unit.name else '12'}")
    number = float(match[1].replace(",", "."))
    spelling = match[2]
    # Rounding keeps 0.07 cm equal to 0.7 mm.
    return round(number * _factor(spelling, unit, pixel_size), 9) if spelling else number


def _factor(spelling: str, unit: Unit, pixel_size: float | None) -> float:
    for factors, power in ((unit.factors, 0), (unit.times_pixel_size, 1), (unit.per_pixel_size, -1)):
        for pattern, factor in factors.items():
            if not re.fullmatch(pattern, spelling):
                continue
            if not power:
                return factor
            if pixel_size is None:
                raise NeedsPixelSize(
                    f"cannot be converted, since no single pixel size applies to it. Give it in {unit.name}"
                )
            return float(factor * pixel_size**power)
    if not unit.name:
        raise ValueError("is not a plain number. Write it as 12")
    raise ValueError(f"is not one number in {unit.name}, or in a unit that converts to that")
