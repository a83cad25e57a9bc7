"""Limit how often one caller may make costly requests.

The counts are in the database, so all hosts share them.
"""

import ipaddress
from enum import Enum

from django.db.models import Case, F, Q, When
from django.db.models.functions import Greatest
from django.utils.crypto import salted_hmac

from challenge.domain.errors import Refused
from challenge.infrastructure import database
from challenge.models import Tally, User

USERS_PER_IP_ADDRESS = (
    5  # An institute's readers share one IP address, which gets as much as this many users.
)


class Rate(Enum):
    """A kind of costly request, with how many one user may make in a minute and its name
    in error messages.
    """

    SUBMISSIONS = 300, "submissions"
    IMPORTS = 120, "organizers' uploads"
    PAPERS = 10, "method papers"
    RESULTS = 600, "results"
    DOWNLOADS = 600, "downloads"
    PICTURES = 3_000, "pictures"
    ANALYSES = 300, "analyses and charts"
    EXPORTS = 120, "exports"
    REPORTS = 30, "reports"
    IMAGES = 30, "cases prepared for the image browser"
    CLIENT = 60, "downloads of the client or the API's description"
    ACCOUNTS = 60, "attempts"
    POSTS = 10, "posts"
    FORUM_TOPICS = 300, "pages of the forum"
    FORUM_SEARCHES = 60, "searches"
    FORUM_PREVIEWS = 60, "previews"
    # One request may parse a few kilobytes of stored Results, or hundreds of megabytes.
    READ_KILOBYTES = 100_000, "large results"
    EXPORTED_KILOBYTES = 100_000, "exports of per-case scores"

    def __init__(self, limit: int, description: str) -> None:
        self.limit = limit
        self.description = description


class TooOften(Refused):
    """The caller has exceeded a rate limit, and may try again after `seconds`."""

    def __init__(self, what: str, seconds: int) -> None:
        super().__init__("rate-limited", f"Too many {what} in one minute. Try again in {seconds} s.")
        self.seconds = seconds


def spend(rate: Rate, caller: User | str, amount: int = 1) -> Tally:
    """Count a request against the rate limit of a user or an IP address, or raise TooOften.

    A refused request is not counted. A request passes while any of the minute's allowance is left, whatever
    its amount. If it uses several minutes' allowance, no further request passes during those minutes.
    """
    minute, second = divmod(int(database.now().timestamp()), 60)
    tally = Tally(key=f"{rate.name} {_caller_key(caller)}", minute=minute, count=0)
    limit = rate.limit * (1 if isinstance(caller, User) else USERS_PER_IP_ADDRESS)
    if not _add(tally, amount, limit):
        stored, is_new = Tally.objects.get_or_create(pk=tally.key, defaults={"minute": minute, "count": 0})
        if is_new:
            Tally.objects.filter(minute__lt=minute - 1).delete()
        if not _add(tally, amount, limit):
            raise TooOften(rate.description, 60 * (max(stored.minute - minute, 0) + 1) - second)
    return tally


def refund(tally: Tally) -> None:
    """Take one request off a caller's count, when the site could not answer it and asked
    the caller to retry.
    """
    Tally.objects.filter(pk=tally.key, minute=tally.minute, count__gt=0).update(count=F("count") - 1)


def _add(tally: Tally, amount: int, limit: int) -> bool:
    """Add to a caller's count if it is below the limit, and return whether it was.

    This is one SQL statement, so that two processes cannot both take the last of an allowance.
    """
    past = Q(minute__lt=tally.minute)
    with_room = Tally.objects.filter(past | Q(count__lt=limit), pk=tally.key)
    count = Case(When(past, then=amount), default=F("count") + amount)
    last_minute = tally.minute + (amount - 1) // limit
    return bool(with_room.update(count=count, minute=Greatest("minute", last_minute)))


def _caller_key(caller: User | str) -> str:
    """Return the key under which a user's or an IP address's requests are counted.

    An IP address is stored only as a keyed digest. In IPv6, one subscriber has a whole /64 network.
    """
    if isinstance(caller, User):
        return f"user {caller.pk}"
    address = ipaddress.ip_address(caller)
    if isinstance(address, ipaddress.IPv6Address):
        address = address.ipv4_mapped or ipaddress.IPv6Address(int(address) >> 64 << 64)
    return salted_hmac("challenge.domain.rates", str(address), algorithm="sha256").hexdigest()
