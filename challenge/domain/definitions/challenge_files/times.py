"""Times as people write them. Whatever could mean two moments is refused with a ValueError."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

_DATE = r"([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})"
_CLOCK = r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:\.([0-9]+))?)?"
_ZONE = r"([Zz]|UTC|GMT|([-+])([0-9]{1,2})(?::?([0-5][0-9]))?)"
PATTERN = rf"^{_DATE}(?:[Tt]| +){_CLOCK} *{_ZONE}?$"


def is_time(field: str) -> bool:
    return field.endswith("_at")


def zone_named(name: str) -> ZoneInfo:
    if name == "localtime" or name not in available_timezones():
        raise ValueError(f"there is no zone named {name[:60]!r}. Give one such as UTC or Europe/Berlin")
    return ZoneInfo(name)


def read(text: str, zone: tzinfo | None) -> datetime:
    if re.fullmatch(_DATE, text):
        raise ValueError(f"{text} could be that day's start or its end. Add a time: 00:00Z or 23:59:59Z")
    match = re.fullmatch(PATTERN, text)
    if match is None:
        examples = "2030-06-30 23:59:59Z or 2030-06-30 23:59 +02:00"
        raise ValueError(f"{text[:60]!r} is not read as a time. Write it as {examples}")
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    fraction, named, sign, hours, minutes = match.groups("")[6:]
    if re.fullmatch("[-+][0-9]{3}", named):
        raise ValueError(f"the offset {named} could be read in two ways. Write it as {sign}HH:MM")
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    if not 2000 <= year <= 2200:
        raise ValueError("give a year from 2000 to 2200")
    try:
        clock = datetime(year, month, day, hour, minute, second, int(fraction.ljust(6, "0")[:6]), UTC)
        if named:
            return clock.replace(tzinfo=timezone(-offset if sign == "-" else offset)).astimezone(UTC)
    except ValueError:
        raise ValueError(f"{text} is not in the calendar. Write year-month-day, and 00:00 to 23:59") from None
    if zone is None:
        cure = "Add Z for UTC or an offset such as +02:00, or put `timezone: Europe/Berlin` at the top"
        raise ValueError(f"{text} has no time zone. {cure}")
    return _in_zone(clock, zone, text)


def write(time: datetime, zone: tzinfo | None) -> str:
    return time.astimezone(zone or UTC).isoformat(" ", "seconds").replace("+00:00", "Z")


def _in_zone(clock: datetime, zone: tzinfo, text: str) -> datetime:
    first, second = (clock.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if first.astimezone(UTC) > second.astimezone(UTC):
        raise ValueError(f"{text} does not exist in {zone}: the clocks skip it. Choose another time")
    if first.utcoffset() != second.utcoffset():
        raise ValueError(f"{text} comes twice in {zone}. Write {write(first, zone)} or {write(second, zone)}")
    return first.astimezone(UTC)
