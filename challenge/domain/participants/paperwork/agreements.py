"""Publish the versions of a challenge's data-use agreement, and record who accepts them."""

import hashlib

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from markdown_it import MarkdownIt

from challenge.domain.blueprints import MAX_AGREEMENT_CHARACTERS, normalize_markdown
from challenge.domain.common import audit, locks, names
from challenge.domain.errors import Conflict, Forbidden, Refused
from challenge.domain.jobs import mail
from challenge.models import Acceptance, Agreement, Challenge, Registration, User

CHANGED_SINCE_SHOWN = (
    "The agreement has changed since you opened it, so you have not accepted anything. Read the new version, "
    "and accept that."
)
_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table")


class AgreementNeeded(Forbidden):
    """The user must accept the challenge's present agreement before they get its data."""

    def __init__(self, challenge: Challenge, *, has_changed: bool) -> None:
        self.path = page_of(challenge)
        self.reason = (
            f"The data-use agreement of {challenge.title} has changed since you accepted it."
            if has_changed
            else f"{challenge.title} has a data-use agreement, which you have not accepted yet."
        )
        fix = f"To get the data, read and accept it in a browser: {settings.PUBLIC_URL}{self.path}"
        super().__init__("agreement-needed", f"{self.reason} {fix}")


def page_of(challenge: Challenge) -> str:
    return reverse("agreement", args=[challenge.slug])


def in_force(challenge: Challenge) -> Agreement | None:
    """Return the version that participants must have accepted, or None if the challenge has no agreement."""
    return challenge.agreements.filter(ended_at=None).first()


def acceptances(challenge: Challenge) -> QuerySet[Acceptance]:
    """Return the acceptances of all versions of a challenge's agreement, latest first."""
    found = Acceptance.objects.filter(agreement__challenge=challenge)
    return found.select_related("agreement", "user").defer("agreement__text")


def is_awaited(user: User, challenge: Challenge) -> bool:
    """Return whether a challenge has an agreement whose present version the user has not accepted."""
    return challenge.agreements.filter(ended_at=None).exclude(acceptances__user=user).exists()


def refusal_for(user: User, challenge: Challenge) -> AgreementNeeded:
    """Return the error that sends a user to the agreement, which they have yet to accept."""
    return AgreementNeeded(challenge, has_changed=acceptances(challenge).filter(user=user).exists())


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def clean_text(text: str) -> str:
    """Return an agreement's text as it is stored, which is the same whichever browser or editor saved it."""
    return names.clean_paragraphs(normalize_markdown(text))


@transaction.atomic
def publish(challenge: Challenge, text: str, *, by: User | None) -> Agreement:
    """Make a text the challenge's agreement, and return its version.

    A text that differs from the present one becomes a new version, which everyone must accept again.
    """
    text = clean_text(text)
    _require_valid(text)
    locks.lock_challenge(challenge)
    present = in_force(challenge)
    if present and present.text == text:
        return present
    challenge.agreements.filter(ended_at=None).update(ended_at=timezone.now())
    number = challenge.agreements.count() + 1
    sha256 = digest(text)
    agreement = challenge.agreements.create(number=number, text=text, sha256=sha256)
    audit.record(by, "agreement.published", agreement, after={"version": number, "text_sha256": sha256})
    if present and challenge.published:
        mail.to_users(
            User.objects.filter(acceptances__agreement=present),
            f"{challenge}: the data-use agreement has changed",
            "Read and accept the new version before your next download. You can still upload submissions.",
            path=page_of(challenge),
        )
    return agreement


@transaction.atomic
def publish_edit(challenge: Challenge, text: str, *, edited_version: int, by: User) -> Agreement:
    """Publish a text that was edited from a version (0 for none), unless another has been published since."""
    locks.lock_challenge(challenge)
    present = in_force(challenge)
    if present and present.number != edited_version and present.text != clean_text(text):
        raise Conflict(
            "stale",
            f"Version {present.number} was published while you were editing, so your text was not. Read that "
            "version first. To replace it, publish your text again.",
        )
    return publish(challenge, text, by=by)


@transaction.atomic
def withdraw(challenge: Challenge, *, by: User | None) -> None:
    """Stop asking for an agreement. Its versions, acceptances and recorded downloads are kept."""
    locks.lock_challenge(challenge)
    if present := in_force(challenge):
        challenge.agreements.filter(pk=present.pk).update(ended_at=timezone.now())
        audit.record(by, "agreement.withdrawn", present, before={"version": present.number})


@transaction.atomic
def accept(challenge: Challenge, user: User, *, sha256: str, full_name: str, affiliation: str) -> Acceptance:
    """Record that a participant accepts the text that they were shown, which `sha256` identifies.

    Accepting a version a second time changes nothing.
    """
    locks.lock_challenge(challenge)
    registration = challenge.registrations.filter(user=user, status=Registration.Status.APPROVED).first()
    if registration is None:
        raise Forbidden("not-registered", f"You can accept once you are admitted to {challenge.title}.")
    agreement = in_force(challenge)
    if agreement is None:
        raise Conflict("no-agreement", "The organizers have withdrawn the agreement. You need not accept it.")
    if agreement.sha256 != sha256:
        raise Conflict("agreement-changed", CHANGED_SINCE_SHOWN)
    full_name, affiliation = names.clean_line(full_name), names.clean_line(affiliation)
    if not (full_name and affiliation):
        raise Refused("no-name", "Give your full name and your affiliation.")
    acceptance, is_new = agreement.acceptances.get_or_create(
        user=user, defaults={"full_name": full_name, "affiliation": affiliation, "email": user.email}
    )
    if is_new:
        audit.record(user, "agreement.accepted", acceptance, after={"version": agreement.number})
        registration.full_name = registration.full_name or full_name
        registration.affiliation = registration.affiliation or affiliation
        registration.save(update_fields=["full_name", "affiliation"])
    return acceptance


def _require_valid(text: str) -> None:
    if not text:
        raise Refused("no-text", "Give the text of the agreement.")
    if len(text) > MAX_AGREEMENT_CHARACTERS:
        message = (
            f"An agreement can have {MAX_AGREEMENT_CHARACTERS:,} characters, but this has {len(text):,}."
        )
        raise Refused("too-long", message)
    inline_tokens = (child for token in _PARSER.parse(text) for child in token.children or ())
    if "![" in text and any(token.type == "image" for token in inline_tokens):
        raise Refused(
            "picture",
            "An agreement cannot show a picture, which could be replaced after people have accepted it. "
            "Remove the picture.",
        )
