"""Invitations, announcements and the list of people say only what is so."""

import html
import re

import pytest
from allauth.account.models import EmailAddress
from django.test import Client

from challenge.models import AuditEvent, Challenge, Invitation, Registration, User
from tests.site.support.world import MANAGE, Person

FRONT, PEOPLE = "/challenges/c/", f"{MANAGE}people/"
JOIN, TEAM, ANSWER = (f"{FRONT}{rest}/" for rest in ("join", "team", "invitation"))


@pytest.fixture
def phase(world):
    return world.phase(None)


def link_on(page):
    [link] = re.findall(r'value="http://testserver(/challenges/c/\?invitation=[^"]+)"', page)
    return html.unescape(link)


def follow(person, link):
    [code] = re.findall(
        r'/claim/"><input[^>]*><input type="hidden" name="id" value="([^"]+)"', person.page(link)
    )
    person.do(ANSWER, "claim", id=code)
    return code


def test_invitations_that_nobody_could_accept_are_refused(world, phase):
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    bob.join_team_of(ann)
    world.admin(), Person("cy")
    Registration.objects.create(challenge=phase.challenge, user=Person("di").user, status="pending")
    for inviter, page, who, refusal in [
        (ann, TEAM, "ANN", "cannot invite yourself"),
        (ann, TEAM, "Ann@example.org", "cannot invite yourself"),
        (ann, TEAM, "olga", "olga is or was an organizer"),
        (ann, TEAM, "olga@example.org", "olga@example.org is or was an organizer"),
        (ann, TEAM, "root", "cannot compete"),
        (ann, TEAM, "bob", "bob is already a member of ann"),
        (olga, PEOPLE, "olga", "cannot invite yourself"),
        (olga, PEOPLE, "ann", "ann already takes part"),
        (olga, PEOPLE, "di@example.org", "has already asked to take part"),
    ]:
        answer = inviter.attempt(page, "invite", who=who) or "invited"
        assert (refusal in answer, f'value="{who}"' in answer) == (True, True), who
    Challenge.objects.update(team_size=2)
    assert "ann is full" in ann.attempt(TEAM, "invite", who="cy")
    assert not Invitation.objects.filter(withdrawn=False).exists()


def test_without_mail_an_invitation_by_address_is_a_link_that_works_once(world, phase):
    Challenge.objects.update(admission="invitation")
    olga, new, eve = world.organizer(phase), Person("new"), Person("eve")
    EmailAddress.objects.update(verified=False)
    olga.do(PEOPLE, "invite", who="new@example.org")
    page = olga.page(PEOPLE)
    assert "This site sends no mail. Copy the invitation link" in page
    link = link_on(page)
    assert "next=/challenges/c/%3Finvitation%3D" in Client().get(link).text  # It outlasts signing up.
    assert "used or withdrawn" in eve.page(link + "x")

    code = follow(new, link)
    new.do(JOIN, accept="on", team_name="new")
    assert "used or withdrawn" in eve.attempt(ANSWER, "claim", id=code)
    assert "by invitation only" in eve.attempt(JOIN, accept="on")
    assert "is invited" not in olga.page(PEOPLE)

    new.do(TEAM, "invite", who="friend@example.org")
    Challenge.objects.update(admission="open")
    follow(eve, link_on(new.page(TEAM)))
    eve.do(JOIN, accept="on")
    eve.do(ANSWER, "accept", id=Invitation.objects.get(user=eve.user).pk)
    assert "Members, 2 of up to 5" in new.page(TEAM)


def test_inviter_is_told_whether_mail_goes_out(world, phase, settings):
    settings.MAIL_TO_CONSOLE = False
    ann, _, quiet = world.participant(phase), Person("bob"), Person("cy")
    quiet.do("/account/mail/")
    for who, told in [
        ("bob", "bob is invited, by mail"),
        ("cy", "cy is invited, but gets no email from this site"),
        ("di@example.org", "is being mailed to di@example.org"),
        ("bob", "bob is already invited, so nothing was sent"),
    ]:
        ann.do(TEAM, "invite", who=who)
        page = ann.page(TEAM)
        assert (told in page, "?invitation=" in page) == (True, False)


def test_announcements_page_says_how_many_get_the_mail(world, phase, settings, mailoutbox):
    olga, page = world.organizer(phase), f"{MANAGE}announcements/"
    for name in ("ann", "bob", "cy", "di"):
        world.participant(phase, name)
    assert "This site has no mail server, so nobody gets them by email." in olga.page(page)
    settings.MAIL_TO_CONSOLE = False
    EmailAddress.objects.filter(user__username__in=["bob", "cy"]).update(verified=False)
    User.objects.filter(username="di").update(wants_mail=False)
    assert (
        "to 1 of its 4 participants. 2 have no verified email address. 1 has turned emails off."
        in olga.page(page)
    )
    olga.do(page, "announce", title="More time", text="A week.")
    world.work()
    assert [mail.to for mail in mailoutbox] == [["ann@example.org"]]


def test_approved_person_without_a_team_is_listed_and_events_name_their_person(world, phase):
    Challenge.objects.update(admission="approval")
    olga, ann, bob = world.organizer(phase), Person("ann"), Person("bob")
    ann.do(JOIN, accept="on")
    for act in ("decline", "approve"):
        olga.do(PEOPLE, act, id=Registration.objects.get().pk)
    assert "ann@example.org" in olga.page(PEOPLE).partition("Admitted, without a team")[2]
    ann.do(JOIN, team_name="A")
    assert "without a team" not in olga.page(PEOPLE)
    olga.do(PEOPLE, "invite", who="bob")
    olga.do(PEOPLE, "withdraw-invitation", id=Invitation.objects.get().pk)
    olga.do(PEOPLE, "add-organizer", username="bob")
    olga.do(PEOPLE, "remove-organizer", id=bob.user.pk)
    events = AuditEvent.objects.order_by("pk")
    assert [(event.action, (event.before | event.after).get("user")) for event in events] == [
        *((f"registration.{status}", ann.user.pk) for status in ("declined", "approved")),
        *((f"invitation.{act}", bob.user.pk) for act in ("sent", "withdrawn")),
        *((f"organizer.{act}", bob.user.pk) for act in ("added", "removed")),
    ]


def test_signing_up_on_a_site_without_mail_claims_no_confirmation_mail():
    passwords = dict.fromkeys(("password1", "password2"), "a long and odd phrase")
    fields = {"username": "ann", "email": "ann@example.org"} | passwords
    page = Client().post("/accounts/signup/", fields, follow=True).text
    assert ("nothing was sent to ann@example.org" in page, "email sent" in page) == (True, False)


def test_decision_about_the_organizers_own_submission_promises_to_tell_no_team(world):
    olga = world.organizer(phase := world.phase())
    assert "The reason is sent to the team" not in olga.page(f"/submissions/{olga.submit(phase, 7)}/")
