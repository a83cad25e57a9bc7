"""How often one caller may ask for something costly. The count is in the database, so all hosts share it."""

import ipaddress
from enum import Enum

from django.db.models import Case, F, Q, When
from django.db.models.functions import Greatest
from django.utils.crypto import salted_hmac

from challenge.domain.errors import Refused
from challenge.infrastructure import database
from challenge.models import Tally, User

SHARING_AN_ADDRESS = 5  # An institute's readers come from one address, which gets this many users' share.


class Rate(Enum):
    """How much one user gets in a minute, and what it is called. Most count requests."""

    RUNS = 300, "uploads of runs"
    IMPORTS = 120, "organizers' uploads"
    RESULTS = 600, "results"
    DOWNLOADS = 600, "downloads"
    ANALYSES = 300, "analyses and charts"
    EXPORTS = 120, "exports"
    REPORTS = 30, "reports"
    CLIENT = 60, "downloads of the client or the API's description"
    ACCOUNTS = 60, "attempts"
    # One request may parse a few kilobytes of stored Results, or hundreds of megabytes.
    READ_KILOBYTES = 100_000, "large results"
    EXPORTED_KILOBYTES = 100_000, "exports of per-case scores"

    def __init__(self, most: int, words: str) -> None:
        self.most, self.words = most, words


class TooOften(Refused):
    status = 429

    def __init__(self, what: str, seconds: int) -> None:
        super().__init__("rate-limited", f"Too many {what} in one minute. Try again in {seconds} s.")
        self.seconds = seconds


def spend(rate: Rate, caller: User | str, amount: int = 1) -> Tally:
    """Count a request of a user or an address, or raise TooOften. A refused one is not counted.

    A request passes while any of the share is left, whatever its amount. If it takes several minutes'
    share, nothing more passes during those minutes.
    """
    minute, second = divmod(int(database.now().timestamp()), 60)
    tally = Tally(key=f"{rate.name} {_name(caller)}", minute=minute, count=0)
    most = rate.most * (1 if isinstance(caller, User) else SHARING_AN_ADDRESS)
    if not _add(tally, amount, most):
        stored, new = Tally.objects.get_or_create(pk=tally.key, defaults={"minute": minute, "count": 0})
        if new:
            Tally.objects.filter(minute__lt=minute - 1).delete()
        if not _add(tally, amount, most):
            raise TooOften(rate.words, 60 * (max(stored.minute - minute, 0) + 1) - second)
    return tally


def refund(tally: Tally) -> None:
    Tally.objects.filter(pk=tally.key, minute=tally.minute, count__gt=0).update(count=F("count") - 1)


def _add(tally: Tally, amount: int, most: int) -> bool:
    """Add in one statement, so that two processes cannot both take the last of a share."""
    past = Q(minute__lt=tally.minute)
    with_room = Tally.objects.filter(past | Q(count__lt=most), pk=tally.key)
    count = Case(When(past, then=amount), default=F("count") + amount)
    last_minute = tally.minute + (amount - 1) // most
    return bool(with_room.update(count=count, minute=Greatest("minute", last_minute)))


def _name(caller: User | str) -> str:
    """An address is kept only as a keyed digest. One subscriber has a whole /64 of IPv6."""
    if isinstance(caller, User):
        return f"user {caller.pk}"
    address = ipaddress.ip_address(caller)
    if isinstance(address, ipaddress.IPv6Address):
        address = address.ipv4_mapped or ipaddress.IPv6Address(int(address) >> 64 << 64)
    return salted_hmac("challenge.domain.rates", str(address), algorithm="sha256").hexdigest()
