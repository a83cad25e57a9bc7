"""Add, change, reorder and remove the questions that a challenge asks on registration.

No edit loses an answer or changes what it means. A question that is reworded or removed is retired, and
keeps its answers.
"""

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone
from django.utils.text import slugify

from challenge.domain.blueprints import MAX_QUESTIONS, QuestionBlueprint
from challenge.domain.common import audit, locks
from challenge.domain.errors import Conflict, NotFound
from challenge.models import Challenge, Question, User

_MEANING = ("label", "help", "type", "not_for_prize")


def asked(challenge: Challenge) -> QuerySet[Question]:
    """Return the questions that a challenge asks now, in their order."""
    return challenge.questions.filter(retired_at=None)


def retired(challenge: Challenge) -> QuerySet[Question]:
    """Return the removed questions and earlier wordings that still have answers, oldest first."""
    return (
        challenge.questions.filter(retired_at__isnull=False, answers__isnull=False).distinct().order_by("pk")
    )


def find(challenge: Challenge, slug: str) -> Question:
    question = asked(challenge).filter(slug=slug).first()
    if question is None:
        raise NotFound("not-found", "This challenge has no such question. It may have just been removed.")
    return question


def changes_meaning(question: Question, planned: QuestionBlueprint) -> bool:
    """Return whether an answer to a question could mean something else after an edit.

    Adding or reordering choices, and making a question required or optional, leave the answers as they are.
    """
    is_reworded = any(getattr(question, name) != getattr(planned, name) for name in _MEANING)
    return is_reworded or not set(question.choices) <= set(planned.choices)


@transaction.atomic
def add(challenge: Challenge, planned: QuestionBlueprint, *, by: User | None) -> Question:
    """Add a question at the end, with a slug that is made from its label."""
    locks.lock_challenge(challenge)
    taken = set(challenge.questions.values_list("slug", flat=True))
    slug = stem = slugify(planned.label)[:40].strip("-") or "question"
    number = 1
    while slug in taken:
        number += 1
        slug = f"{stem}-{number}"
    return save(challenge, planned.model_copy(update={"slug": slug}), by=by)


@transaction.atomic
def save(challenge: Challenge, planned: QuestionBlueprint, *, by: User | None) -> Question:
    """Change the question that has the planned slug, or add it at the end, and return it as it is now."""
    locks.lock_challenge(challenge)
    values = planned.model_dump()
    old = asked(challenge).filter(slug=planned.slug).first()
    if old is None:
        if asked(challenge).count() >= MAX_QUESTIONS:
            raise Conflict("too-many", f"A challenge can ask {MAX_QUESTIONS} questions. Remove one first.")
        last = challenge.questions.aggregate(last=Max("position", default=0))["last"]
        question = challenge.questions.create(position=last + 1, **values)
        audit.record(by, "question.added", question, after=values)
        return question
    if not changes_meaning(old, planned):
        audit.save_changes(by, "question.changed", old, values)
        return old
    # Even without answers this makes a new row, because someone may have the old wording open in a form.
    before = {name: getattr(old, name) for name, value in values.items() if getattr(old, name) != value}
    _retire(old)
    question = challenge.questions.create(position=old.position, **values)
    audit.record(
        by, "question.changed", question, before=before, after={name: values[name] for name in before}
    )
    return question


@transaction.atomic
def remove(challenge: Challenge, slug: str, *, by: User | None) -> None:
    """Stop asking a question. The answers that it has are kept."""
    locks.lock_challenge(challenge)
    question = find(challenge, slug)
    audit.record(by, "question.removed", question, before={"label": question.label})
    _retire(question)


@transaction.atomic
def move(challenge: Challenge, slug: str, place: int, *, by: User | None) -> None:
    """Move a question to a place in the form, where 1 is the first."""
    locks.lock_challenge(challenge)
    question, listed = find(challenge, slug), list(asked(challenge))
    old_place, place = listed.index(question) + 1, min(max(place, 1), len(listed))
    if place == old_place:
        return
    listed.insert(place - 1, listed.pop(old_place - 1))
    for position, each in enumerate(listed, start=1):
        each.position = position
    Question.objects.bulk_update(listed, ["position"])
    audit.record(by, "question.moved", question, before={"place": old_place}, after={"place": place})


def _retire(question: Question) -> None:
    if question.answers.exists():
        question.retired_at = timezone.now()
        question.save(update_fields=["retired_at"])
    else:
        question.delete()
