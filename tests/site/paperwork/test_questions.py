"""The questions of registration, people's answers, and the export of people."""

import pytest

from challenge.domain.participants import accounts
from challenge.domain.participants.paperwork import agreements
from challenge.models import Answer, AuditEvent, AuditText, Challenge, Mail, Question, Registration
from tests.site.support.contest import table
from tests.site.support.forms import errors, words
from tests.site.support.paperwork import REGISTRATION, accept, answer, ask, edit
from tests.site.support.world import MANAGE, Person

FRONT = "/challenges/c/"
REMINDER = "Complete your registration"


@pytest.fixture
def phase(world):
    return world.phase(None)


@pytest.fixture
def olga(world, phase):
    return world.organizer(phase)


def exported(olga):
    return table(olga.browser.get(f"{MANAGE}people.csv"))


def answers_in_export(olga):
    """Each row's cells after the nine fixed ones, with the date in a heading left out."""
    return [
        [(key.partition(" until")[0], text) for key, text in [*row.items()][9:]] for row in exported(olga)
    ]


def test_applicant_answers_each_type_and_organizers_read_it_as_text(phase, olga):
    Challenge.objects.update(admission="approval", requires_affiliation=True)
    ask(olga, "=Lab", help="<i>Not</i> markup", required="on")
    ask(olga, "Plan", "long-text")
    ask(olga, "Size", "choice", choices="Small\r\n\r\n  Large ")
    ask(olga, "Adult", "tick-box", required="on")
    olga.do(f"{MANAGE}questions/size/", "move", place=1)
    ann = Person("ann")
    assert f'href="{REGISTRATION}">Register' in ann.page(FRONT)
    assert "&lt;i&gt;Not&lt;/i&gt; markup" in ann.page(REGISTRATION)
    refused = ann.press(REGISTRATION, "Ask to join", answer_plan="@SUM(A1)\r\n<b>two</b>", accept="on")
    assert (errors(refused), Registration.objects.count()) == (["This field is required."] * 4, 0)
    typed = {"full_name": "Ann Ames", "affiliation": "+Ames", "answer_lab": "-1", "answer_adult": "on"}
    assert (
        "Select a valid choice" in errors(ann.press(refused, "Ask to join", answer_size="Huge", **typed))[0]
    )
    ann.press(refused, "Ask to join", answer_size="Large", **typed)

    listed = olga.browser.get(f"{MANAGE}people/")
    assert "Ann Ames, +Ames Size Large =Lab -1 Plan @SUM(A1) <b>two</b> Adult yes Approve" in words(listed)
    olga.press(listed, "Approve")
    ann.press(FRONT, "Join", team_name="=Team")
    agreements.publish(phase.challenge, "Terms.", by=None)
    accept(ann)
    [row] = exported(olga)
    assert row.pop("registered_at").endswith("+00:00")
    assert row == {
        **{"name": "Ann Ames", "affiliation": "'+Ames", "email": "ann@example.org", "username": "ann"},
        **{"team": "'=Team", "not_for_prize": "no", "status": "approved", "agreement_version": "1"},
        **{
            "Size": "Large",
            "'=Lab (<i>Not</i> markup)": "'-1",
            "Plan": "'@SUM(A1)\n<b>two</b>",
            "Adult": "yes",
        },
    }
    assert AuditEvent.objects.get(action="people.exported").actor == olga.user


def test_answers_reach_no_teammate_mail_or_log_and_are_erased_with_the_account(world, phase, olga):
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    bob.join_team_of(ann)
    ask(olga, "Lab")
    ann.press(REGISTRATION, "Save", answer_lab="MARKER-1", full_name="MARKER-NAME")
    edit(olga, "lab", label="Your lab")
    answer(ann, lab="MARKER-2")
    for page in (ann.page(REGISTRATION), olga.page(f"{MANAGE}people/{ann.team.pk}/")):
        assert page.count("MARKER") == 3
    assert not any("MARKER" in bob.page(url) for url in (FRONT, f"{FRONT}team/", REGISTRATION))
    assert bob.browser.get(f"{MANAGE}people.csv").status_code == 403
    assert "MARKER" not in str([list(model.objects.values()) for model in (Mail, AuditEvent, AuditText)])
    accounts.delete(ann.user, by=ann.user)
    assert (Answer.objects.count(), [row["username"] for row in exported(olga)]) == (0, ["bob"])


def test_people_are_asked_for_what_is_required_later(world, phase, olga):
    ann = world.participant(phase)
    ask(olga, "Ethics", "tick-box")
    answer(ann, ethics=None)
    assert REMINDER not in ann.page(FRONT)
    edit(olga, "ethics", required="on")
    assert REMINDER in ann.page(f"{FRONT}tasks/gap/")
    assert "Still to answer: “Ethics”" in ann.page(REGISTRATION)
    answer(ann, ethics="on")
    assert REMINDER not in ann.page(FRONT)
    Challenge.objects.update(requires_affiliation=True)
    assert REMINDER in ann.page(FRONT)
    ann.press(REGISTRATION, "Save", full_name="Ann Ames", affiliation="Ames Lab")
    assert REMINDER not in ann.page(FRONT)


def test_no_edit_loses_an_answer_or_moves_it_to_other_words(world, phase, olga):
    ann = world.participant(phase)
    ask(olga, "Data", "choice", choices="Public\nPrivate", required="on")
    answer(ann, data="Private")
    edit(olga, "data", choices="None\nPrivate\nPublic")
    assert (answers_in_export(olga), REMINDER in ann.page(FRONT)) == ([[("Data", "Private")]], False)

    opened = ann.browser.get(REGISTRATION)
    assert "stay with the old wording" in words(edit(olga, "data", label="Code"))
    stale = answer(ann, opened, data="Public")
    assert "have just changed the questions" in errors(stale)[0]
    assert answers_in_export(olga) == [[("Code", ""), ("Data [asked", "Private")]]
    assert REMINDER in ann.page(FRONT)
    answer(ann, stale)
    olga.press(f"{MANAGE}questions/data/edit/", "Remove this question")
    assert answers_in_export(olga) == [[("Data [asked", "Private"), ("Code [asked", "Public")]]
    assert "answer_data" not in ann.page(REGISTRATION)

    ask(olga, "Data")
    assert Question.objects.get(retired_at=None).slug == "data-2"


def test_question_that_makes_no_sense_is_refused_with_its_fix(olga):
    for typed, problem in (
        ({"type": "choice", "choices": "One"}, "Give from 2 to 300 choices."),
        ({"type": "choice", "choices": "A\nA "}, "A choice is listed twice. Remove one."),
        (
            {"choices": "A\nB"},
            "Only a question with one choice has choices. Remove them, or change the type.",
        ),
        ({"not_for_prize": "on"}, "Only a tick box can rule out prizes."),
    ):
        assert errors(ask(olga, "Question", **typed)) == [problem]
    assert "no team could win" in errors(ask(olga, "Q", "tick-box", not_for_prize="on", required="on"))[0]
    assert not Question.objects.exists()
