"""Build the organizers' tables of people, acceptances and downloads, and log each export."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain

from django.db.models import Max

from challenge.domain.common import audit
from challenge.domain.participants.paperwork import agreements, download_records, questions
from challenge.models import Acceptance, Answer, Challenge, Question, User

Row = list[object]

_PEOPLE_COLUMNS = (
    *("name", "affiliation", "email", "username", "team", "not_for_prize"),
    *("status", "registered_at", "agreement_version"),
)
_ACCEPTANCE_COLUMNS = ("name", "affiliation", "email", "username", "agreement_version", "agreement_sha256")


def people(challenge: Challenge, *, by: User) -> list[Row]:
    """Return a heading and a row for everyone who has registered, with a column for each question."""
    audit.record(by, "people.exported", challenge)
    all_questions = [*questions.asked(challenge), *questions.retired(challenge)]
    teams = {each.user_id: each.team for each in challenge.memberships.select_related("team")}
    accepted = agreements.acceptances(challenge).order_by().values_list("user")
    versions = dict(accepted.annotate(Max("agreement__number")))
    answers: dict[int, dict[int, str]] = defaultdict(dict)
    for answer in Answer.objects.filter(question__challenge=challenge).order_by():
        answers[answer.registration_id][answer.question_id] = answer.text

    rows: list[Row] = [[*_PEOPLE_COLUMNS, *_headings(all_questions)]]
    for each in challenge.registrations.select_related("user").order_by("pk"):
        team = teams.get(each.user_id)
        person = [each.full_name, each.affiliation, each.user.email, each.user.username]
        in_team = [team.name, "yes" if team.not_for_prize else "no"] if team else ["", ""]
        state = [each.status, _in_utc(each.created_at), versions.get(each.user_id, "")]
        answered = [answers[each.pk].get(question.pk, "") for question in all_questions]
        rows.append([*person, *in_team, *state, *answered])
    return rows


def acceptances(challenge: Challenge, *, by: User) -> Iterator[Row]:
    """Return a heading and a row for each acceptance of a version of the agreement, oldest first."""
    audit.record(by, "acceptances.exported", challenge)
    listed = agreements.acceptances(challenge).order_by("pk")
    heading: Row = ["accepted_at", *_ACCEPTANCE_COLUMNS]
    return iter([heading, *([_in_utc(each.accepted_at), *_cells(each)] for each in listed)])


def downloads(challenge: Challenge, *, by: User) -> Iterator[Row]:
    """Return a heading and a row for each recorded download, oldest first. The rows are read as needed."""
    audit.record(by, "downloads.exported", challenge)
    heading: Row = ["downloaded_at", *_ACCEPTANCE_COLUMNS, "phase", "type", "item", "item_sha256"]
    return chain([heading], _download_rows(challenge))


def _download_rows(challenge: Challenge) -> Iterator[Row]:
    # Each block is a query of its own, so that no cursor stays open while a slow client reads.
    oldest_first = download_records.of_challenge(challenge).order_by("pk")
    last = 0
    while block := list(oldest_first.filter(pk__gt=last)[:1_000]):
        for each in block:
            yield [
                _in_utc(each.at),
                *_cells(each.acceptance),
                each.phase_name,
                each.kind,
                each.name,
                each.sha256,
            ]
        last = block[-1].pk


def _cells(acceptance: Acceptance) -> Row:
    person = [acceptance.full_name, acceptance.affiliation, acceptance.email, acceptance.user.username]
    return [*person, acceptance.agreement.number, acceptance.agreement.sha256]


def _headings(all_questions: list[Question]) -> list[str]:
    """Head each question's column with its wording, and number the headings that would be the same."""
    headings: list[str] = []
    for question in all_questions:
        wording = f"{question.label} ({question.help})" if question.help else question.label
        if question.retired_at:
            wording += f" [asked until {question.retired_at.astimezone(UTC):%Y-%m-%d}]"
        heading, number = wording, 1
        while heading in headings or heading in _PEOPLE_COLUMNS:
            number += 1
            heading = f"{wording} [{number}]"
        headings.append(heading)
    return headings


def _in_utc(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="seconds")
