"""Save what a person says on registering: their name, their affiliation and their answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import Prefetch, Q, QuerySet

from challenge.domain.common import locks, names
from challenge.domain.errors import Conflict, Refused
from challenge.domain.participants import prizes
from challenge.domain.participants.paperwork import questions
from challenge.models import Answer, Question, Registration

MAX_SHORT_CHARACTERS = 300
MAX_LONG_CHARACTERS = 5_000
QUESTIONS_CHANGED = "The organizers have just changed the questions. Check your answers, and send them again."


@dataclass(frozen=True)
class Details:
    """What a person has typed into the registration form."""

    full_name: str = ""
    affiliation: str = ""
    # By the question's id. A tick box has `Answer.TICKED` or `Answer.NOT_TICKED`.
    answers: Mapping[int, str] = field(default_factory=dict)


@transaction.atomic
def save(registration: Registration, details: Details) -> None:
    """Replace a person's name, affiliation and answers to the present questions.

    If they have newly ticked a box that rules out prizes, their team is marked.
    """
    challenge, user = registration.challenge, registration.user
    locks.lock_challenge(challenge)
    registration.full_name = names.clean_line(details.full_name)
    registration.affiliation = names.clean_line(details.affiliation)
    if lacks_affiliation(registration):
        raise Refused("no-name", "Give your full name and your affiliation.")
    asked = {question.pk: question for question in questions.asked(challenge)}
    if not details.answers.keys() <= asked.keys():
        raise Conflict("questions-changed", QUESTIONS_CHANGED)
    texts = {id_: _clean(question, details.answers.get(id_, "")) for id_, question in asked.items()}

    ticked_before = prizes.ticked_boxes(user, challenge)
    registration.save(update_fields=["full_name", "affiliation"])
    registration.answers.filter(question__in=asked).delete()
    Answer.objects.bulk_create(
        Answer(registration=registration, question_id=id_, text=text) for id_, text in texts.items() if text
    )
    if prizes.ticked_boxes(user, challenge) - ticked_before:
        for team in challenge.teams.filter(Q(memberships__user=user) | Q(last_member=user)).distinct():
            prizes.follow_member(user, team)


def with_answers(registrations: QuerySet[Registration]) -> QuerySet[Registration]:
    """Load some registrations with their users, answers and questions. This is only for organizers' pages."""
    answers = Prefetch("answers", Answer.objects.select_related("question"))
    return registrations.select_related("user").prefetch_related(answers)


def lacks_affiliation(registration: Registration) -> bool:
    """Return whether a registration lacks a name or an affiliation that its challenge requires."""
    is_complete = registration.full_name and registration.affiliation
    return registration.challenge.requires_affiliation and not is_complete


def unanswered(registration: Registration) -> QuerySet[Question]:
    """Return the questions that still need a person's answer: those that are required, or concern prizes."""
    # A box that was left empty while it was optional must be ticked once it is required.
    unticked = Q(question__type=Question.Type.TICK_BOX, question__required=True, text=Answer.NOT_TICKED)
    answered = registration.answers.exclude(unticked).values("question")
    needed = questions.asked(registration.challenge).filter(Q(required=True) | Q(not_for_prize=True))
    return needed.exclude(pk__in=answered)


def _clean(question: Question, text: str) -> str:
    """Return an answer as it is stored, or refuse it if it does not fit its question."""
    if question.type == Question.Type.LONG_TEXT:
        text, limit = names.clean_paragraphs(text), MAX_LONG_CHARACTERS
    elif question.type == Question.Type.SHORT_TEXT:
        text, limit = names.clean_line(text), MAX_SHORT_CHARACTERS
    else:
        options = question.choices or [Answer.TICKED, Answer.NOT_TICKED]
        if text and text not in options:
            raise Refused("answer", f"Choose one of the answers that “{question.label}” offers.")
        limit = len(text)
    if len(text) > limit:
        raise Refused("answer", f"Shorten your answer to “{question.label}” to {limit:,} characters.")
    is_unticked = question.type == Question.Type.TICK_BOX and text != Answer.TICKED
    if question.required and (is_unticked or not text):
        raise Refused("answer", f"“{question.label}” is required.")
    return text
