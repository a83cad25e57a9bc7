"""Read and write the times in challenge.yaml. A time that could mean two moments raises ValueError."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

_DATE = r"([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})"
_CLOCK = r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:\.([0-9]+))?)?"
_ZONE = r"([Zz]|UTC|GMT|([-+])([0-9]{1,2})(?::?([0-5][0-9]))?)"
PATTERN = rf"^{_DATE}(?:[Tt]| +){_CLOCK} *{_ZONE}?$"


def is_time(field: str) -> bool:
    """Return whether the field of challenge.yaml with this name holds a time."""
    return field.endswith("_at")


def zone_named(name: str) -> ZoneInfo:
    if name == "localtime" or name not in available_timezones():
        raise ValueError(f"there is no time zone named {name[:60]!r}. Give one such as UTC or Europe/Berlin")
    return ZoneInfo(name)


def read(text: str, zone: tzinfo | None) -> datetime:
    """Parse a time, and return it in UTC. `zone` applies if the text has no offset of its own."""
    if re.fullmatch(_DATE, text):
        raise ValueError(f"{text} could be that day's start or its end. Add a time: 00:00Z or 23:59:59Z")
    match = re.fullmatch(PATTERN, text)
    if match is None:
        examples = "2030-06-30 23:59:59Z or 2030-06-30 23:59 +02:00"
        raise ValueError(f"{text[:60]!r} cannot be read as a time. Write it as {examples}")
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    fraction, zone_text, sign, hours, minutes = match.groups("")[6:]
    if re.fullmatch("[-+][0-9]{3}", zone_text):
        raise ValueError(f"the offset {zone_text} could be read in two ways. Write it as {sign}HH:MM")
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    if not 2000 <= year <= 2200:
        raise ValueError("give a year from 2000 to 2200")
    try:
        clock = datetime(year, month, day, hour, minute, second, int(fraction.ljust(6, "0")[:6]), UTC)
        if zone_text:
            return clock.replace(tzinfo=timezone(-offset if sign == "-" else offset)).astimezone(UTC)
    except ValueError:
        raise ValueError(
            f"{text} is not a valid date and time. Write year-month-day, and 00:00 to 23:59"
        ) from None
    if zone is None:
        fix = "Add Z for UTC or an offset such as +02:00, or put `timezone: Europe/Berlin` at the top"
        raise ValueError(f"{text} has no time zone. {fix}")
    return _in_zone(clock, zone, text)


def write(time: datetime, zone: tzinfo | None) -> str:
    """Format a time for challenge.yaml, in whole seconds and with its offset from UTC."""
    return time.astimezone(zone or UTC).isoformat(" ", "seconds").replace("+00:00", "Z")


def _in_zone(clock: datetime, zone: tzinfo, text: str) -> datetime:
    """Interpret a clock time in a zone, refusing one that a change to or from summer time
    skips or repeats.
    """
    first, second = (clock.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if first.astimezone(UTC) > second.astimezone(UTC):
        raise ValueError(f"{text} does not exist in {zone}: the clocks skip it. Choose another time")
    if first.utcoffset() != second.utcoffset():
        raise ValueError(
            f"{text} occurs twice in {zone}, when the clocks go back. Write {write(first, zone)} or "
            f"{write(second, zone)}"
        )
    return first.astimezone(UTC)
