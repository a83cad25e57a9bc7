"""Find what a challenge still asks of a person who has registered."""

from dataclasses import dataclass

from django.contrib.auth.models import AnonymousUser

from challenge.domain.participants.paperwork import agreements, answers
from challenge.models import Challenge, Registration, User


@dataclass(frozen=True)
class Reminders:
    is_registered: bool = False
    must_answer: bool = False  # The challenge has asked for more since they registered.
    agreement: agreements.AgreementNeeded | None = None


def for_reader(reader: User | AnonymousUser, challenge: Challenge) -> Reminders:
    registration = challenge.registrations.filter(user=reader).first() if isinstance(reader, User) else None
    if registration is None or not isinstance(reader, User):
        return Reminders()
    if registration.status == Registration.Status.DECLINED:
        return Reminders(is_registered=True)
    must_accept = registration.status == Registration.Status.APPROVED and agreements.is_awaited(
        reader, challenge
    )
    return Reminders(
        is_registered=True,
        must_answer=answers.lacks_affiliation(registration) or answers.unanswered(registration).exists(),
        agreement=agreements.refusal_for(reader, challenge) if must_accept else None,
    )
