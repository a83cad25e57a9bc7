"""Every kind of mail arrives through a real SMTP server, and its links work.

The alarms about a stalled queue are in test_operating.py, and the doctor's trial mail in test_doctor.py.
"""

import re

import pytest
from django.test import Client

from challenge.domain.challenges import reveals
from challenge.domain.jobs import mail
from challenge.models import Challenge, Job, Mail, Registration
from tests.site.jobs.test_jobs import work_patiently
from tests.site.support.world import MANAGE, Person
from tests.support import mail_server as smtp

PHRASE = "a long and odd phrase"


@pytest.fixture
def server(settings):
    with smtp.mail_server() as server:
        smtp.use(server, settings)
        yield server


def link_in(message):
    return re.search(r"http://[^/]+(/\S*)", message.get_content())[1]


@pytest.mark.long
def test_every_mail_of_a_challenge_arrives_with_a_link_that_its_reader_can_open(world, server):
    phase = world.phase()
    Challenge.objects.update(title="Défi 清华", admission="approval")
    people = {"ann": Person("ann"), "bob": Person("bob"), "olga": world.organizer(phase)}
    ann, bob, olga = people.values()

    def arrived():
        world.work()
        messages, server.inbox = server.inbox, []
        for message in messages:
            reader = people.get(message["To"].partition("@")[0])
            assert message["Delivered-To"] == message["To"]
            assert (reader.browser if reader else Client()).get(link_in(message)).status_code == 200
        subjects = (
            each["Subject"].strip().removeprefix("[Medalist] ").removeprefix("Défi 清华: ")
            for each in messages
        )
        return [(each["To"].partition("@")[0], text) for each, text in zip(messages, subjects, strict=True)]

    for person, act in ((ann, "approve"), (bob, "decline")):
        person.do("/challenges/c/join/", accept="on")
        olga.do(f"{MANAGE}people/", act, id=Registration.objects.get(user=person.user).pk)
    ann.do("/challenges/c/join/", team_name="ann")
    ann.do("/challenges/c/team/", "invite", who="bob")
    olga.do(f"{MANAGE}people/", "invite", who="new@example.org")
    olga.do(f"{MANAGE}announcements/", "announce", title="More time", text="A week.\n.\nOr two.")
    world.work()
    assert "A week.\n.\nOr two." in server.inbox[-1].get_content().replace("\r", "")
    assert arrived() == [
        ("olga", "ann asks to take part"),
        ("ann", "your registration was approved"),
        ("olga", "bob asks to take part"),
        ("bob", "your registration was declined"),
        ("bob", "you are invited"),
        ("new", "you are invited"),
        ("ann", "More time"),
    ]

    sent, team = ann.submit(phase, 7), ann.user.memberships.get().team
    assert arrived() == [("ann", "your submission is scored")]
    ann.submit(phase, "invalid")
    assert arrived() == [("ann", "your submission is invalid")]
    olga.decide(sent, "verified")
    olga.decide_team(team, "verified")
    olga.do(f"{MANAGE}phases/{phase.pk}/", "grant", team=team.pk, extra_daily=1, reason="A power cut.")
    olga.correct(phase, {"references.csv": b"id,value\na,0\n"})
    world.work()
    assert olga.switch(phase) is None
    phase.refresh_from_db()
    mail.to_organizers(phase, "the upgraded scoring needs your decision", "See its page.")
    reveals.force(phase, reason="The end.", by=olga.user)
    assert arrived() == [
        ("ann", "Your submission run.txt was verified"),
        ("ann", "Your team was verified"),
        ("ann", "Your terms in The task, The phase, changed"),
        ("ann", "The task, The phase, was re-scored and your result changed"),
        ("olga", "The task, The phase: the upgraded scoring needs your decision"),
        ("ann", "final ranking"),
    ]


def test_signing_up_and_resetting_a_password_work_by_mail_even_if_it_is_postponed(world, server, settings):
    settings.ACCOUNT_EMAIL_VERIFICATION, server.refusals, browser = "mandatory", 1, Client()
    passwords = {"password1": PHRASE, "password2": PHRASE}
    browser.post("/accounts/signup/", {"username": "ann", "email": "ann@example.org"} | passwords)
    assert server.inbox == []
    work_patiently(world)
    browser.post(link_in(server.inbox[0]))
    assert browser.get("/account/").status_code == 200

    browser = Client()
    browser.post("/accounts/password/reset/", {"email": "ann@example.org"})
    form = browser.get(link_in(server.inbox[1])).url
    browser.post(form, dict.fromkeys(passwords, f"{PHRASE} too"))
    browser.post("/accounts/login/", {"login": "ann", "password": f"{PHRASE} too"})
    assert browser.get("/account/").status_code == 200


def test_mail_waits_out_a_wrong_login_and_an_unknown_address_holds_up_no_other(world, server, settings):
    server.unknown = {"gone@example.org"}
    smtp.use(server, settings, password="mistyped")
    for name in ("gone", "ann"):
        mail.to_address(f"{name}@example.org", "Hello", "", path="/")
    world.work()
    assert (server.inbox, Mail.objects.count()) == ([], 2)
    smtp.use(server, settings)
    work_patiently(world)
    assert [each["To"] for each in server.inbox] == ["ann@example.org"]
    assert (Mail.objects.count(), Job.objects.filter(finished_at=None).count()) == (0, 0)
