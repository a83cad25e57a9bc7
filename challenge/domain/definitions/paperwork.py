"""Make a challenge's data-use agreement and registration questions match its definition, and the reverse.

A key that the definition leaves out keeps what the site has.
"""

from challenge.domain.blueprints import ChallengeBlueprint, QuestionBlueprint, from_row
from challenge.domain.definitions import plans
from challenge.domain.definitions.edit_session import EditSession, differing_fields
from challenge.domain.participants.paperwork import agreements, questions
from challenge.models import Challenge, Question
from evaluation import wording

KEYS = {"agreement", "questions"}


def describe(challenge: Challenge) -> dict[str, object]:
    """Return the values of `KEYS` for a challenge's definition."""
    agreement = agreements.in_force(challenge)
    return {
        "agreement": agreement.text if agreement else "",
        "questions": [from_row(QuestionBlueprint, each) for each in questions.asked(challenge)],
    }


def update(session: EditSession, challenge: Challenge, blueprint: ChallengeBlueprint) -> None:
    if blueprint.agreement is not None:
        with session.catching_refusal("the data-use agreement", ("agreement",)):
            _update_agreement(session, challenge, agreements.clean_text(blueprint.agreement))
    if blueprint.questions is not None:
        _update_questions(session, challenge, blueprint.questions)


def _update_agreement(session: EditSession, challenge: Challenge, text: str) -> None:
    old = agreements.in_force(challenge)
    if text == (old.text if old else ""):
        return
    if not text:
        agreements.withdraw(challenge, by=session.by)
        session.record("delete", "data-use agreement")
        session.plan.notes.append(
            "This import withdraws the data-use agreement. Participants then get the data without accepting "
            "anything, and downloads are no longer recorded. The record so far is kept."
        )
        return
    new = agreements.publish(challenge, text, by=session.by)
    subject = f"data-use agreement, as version {new.number}"
    if old:
        session.record("change", subject, plans.differences({"text": old.text}, {"text": text}))
        session.plan.notes.append(
            "The data-use agreement changes, so everyone must accept it again before their next download. "
            f"Version {old.number} has {wording.count(old.acceptances.count(), 'acceptance')}."
        )
    else:
        session.record("add", subject, plans.outline({"text": text}))
        if challenge.registrations.exists():
            session.plan.notes.append(
                "Everyone must accept the data-use agreement before their next download."
            )


def _update_questions(
    session: EditSession, challenge: Challenge, blueprints: list[QuestionBlueprint]
) -> None:
    """Add, change, remove and reorder the questions, which are matched by their slugs."""
    slugs = [planned.slug for planned in blueprints]
    existing = {question.slug: question for question in questions.asked(challenge)}
    for slug, question in existing.items():
        if slug not in slugs:
            _note_kept_answers(session, question, "it is no longer asked.")
            questions.remove(challenge, slug, by=session.by)
            session.record("delete", f"question {slug}")
    for planned in blueprints:
        _update_question(session, challenge, existing.get(planned.slug), planned)
    if slugs != [question.slug for question in questions.asked(challenge)]:
        for place, slug in enumerate(slugs, start=1):
            questions.move(challenge, slug, place, by=session.by)
        session.record("change", "order of the questions", [wording.listing(slugs)])


def _update_question(
    session: EditSession, challenge: Challenge, old: Question | None, planned: QuestionBlueprint
) -> None:
    values, name = planned.model_dump(), f"question {planned.slug}"
    if old is None:
        session.record("add", name, plans.outline(values))
    elif changed := differing_fields(old, values):
        session.record(
            "change", name, plans.differences({key: getattr(old, key) for key in changed}, changed)
        )
        if questions.changes_meaning(old, planned):
            _note_kept_answers(session, old, "people are asked again, because it changes.")
    else:
        return
    questions.save(challenge, planned, by=session.by)


def _note_kept_answers(session: EditSession, question: Question, what_happens: str) -> None:
    if count := question.answers.count():
        kept = f"The export of people keeps its {wording.count(count, 'answer')}, under the old wording."
        session.note(f"question {question.slug}", f"{what_happens} {kept}")
