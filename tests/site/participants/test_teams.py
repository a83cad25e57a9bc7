"""Registration, teams, and the quota that follows a person from team to team."""

from datetime import timedelta

import pytest
from allauth.account.models import EmailAddress
from django.utils import timezone

from challenge.domain.challenges import setup
from challenge.domain.jobs import job_queue
from challenge.domain.participants import invitations, quotas
from challenge.models import Challenge, Invitation, Membership, Registration, Submission
from tests.site.submissions.test_submitting import at_once
from tests.site.support.world import MANAGE, Person, api, close

JOIN, TEAM, PEOPLE = "/challenges/c/join/", "/challenges/c/team/", f"{MANAGE}people/"


def test_approval_admits_one_and_declines_another(world, mailoutbox):
    olga, ann, eve = world.organizer(phase := world.phase()), Person("ann"), Person("eve")
    Challenge.objects.update(admission="approval")
    for person in (ann, eve):
        person.do(JOIN, accept="on", message="From a hospital.", team_name="Too early")
        assert person.post(phase, 7).status_code == 403
    assert "From a hospital." in olga.page(PEOPLE)
    for person, act in ((ann, "approve"), (eve, "decline")):
        olga.do(PEOPLE, act, id=Registration.objects.get(user=person.user).pk)
        person.do(JOIN, team_name=person.user.username)
    assert [person.post(phase, 7).status_code for person in (ann, eve)] == [201, 403]
    world.work()
    assert ("eve@example.org", "[Medalist] The challenge: your registration was declined") in [
        (mail.to[0], mail.subject) for mail in mailoutbox
    ]


def test_invitation_goes_by_username_or_verified_address_and_a_teams_does_not_admit(world, mailoutbox):
    olga, host = world.organizer(phase := world.phase()), world.participant(phase, "host")
    Challenge.objects.update(admission="invitation")
    ann, eve = Person("ann"), Person("eve")
    olga.do(PEOPLE, "invite", who="ANN")
    olga.do(PEOPLE, "invite", who="New@Example.org")
    assert "neither a username" in olga.attempt(PEOPLE, "invite", who="nobody")
    world.work()
    assert {mail.to[0] for mail in mailoutbox} == {"ann@example.org", "new@example.org"}
    ann.do(JOIN, accept="on", team_name="ann")

    claimed = EmailAddress.objects.create(user=eve.user, email="new@example.org")
    assert "Register for" in eve.join_team_of(host)
    assert "by invitation only" in eve.attempt(JOIN, accept="on")
    EmailAddress.objects.filter(pk=claimed.pk).update(verified=True)
    eve.do(JOIN, accept="on")
    assert eve.join_team_of(host) is None


def test_organizers_do_not_compete_and_competitors_do_not_organize(world):
    olga, _ = world.organizer(phase := world.phase()), world.participant(phase)
    assert "cannot compete" in olga.attempt(JOIN, accept="on", team_name="olga")
    assert "is on a team" in olga.attempt(PEOPLE, "add-organizer", username="ann")
    world.organizer(phase, "otto").do(PEOPLE, "remove-organizer", id=olga.user.pk)
    assert "cannot compete" in olga.attempt(JOIN, accept="on", team_name="olga")


@pytest.mark.slow
@pytest.mark.commits
def test_size_limit_holds_when_many_accept_at_once(world):
    host = world.participant(phase := world.phase(), "host")
    Challenge.objects.update(team_size=3)
    guests = [world.participant(phase, f"guest{n}") for n in range(6)]
    for guest in guests:
        host.do(TEAM, "invite", who=guest.user.username)

    def accept(guest):
        return guest.attempt(
            "/challenges/c/invitation/", "accept", id=Invitation.objects.get(user=guest.user).pk
        )

    assert at_once(accept, guests).count(None) == 2
    assert (host.team.memberships.count(), Membership.objects.count()) == (3, 7)


def test_invitation_is_for_its_addressee_only_and_a_team_cannot_flood(world, monkeypatch):
    monkeypatch.setattr(invitations, "MAX_PER_TEAM_AND_DAY", 1)
    host, eve = world.participant(phase := world.phase()), world.participant(phase, "eve")
    host.do(TEAM, "invite", who="friend@example.org")
    invitation = Invitation.objects.get().pk
    assert "no longer exists" in eve.attempt("/challenges/c/invitation/", "accept", id=invitation)
    host.do(TEAM, "withdraw-invitation", id=invitation)
    assert "1 invitations a day" in host.attempt(TEAM, "invite", who="friend@example.org")


def test_leaving_joining_and_forming_anew_never_yield_fresh_quota(world):
    phase = world.phase(daily_quota=None, total_quota=5)
    ann, bob, cy = (world.participant(phase, name) for name in ("ann", "bob", "cy"))
    ann.submit(phase, 1)
    bob.submit(phase, 2)
    assert bob.join_team_of(ann) is None
    assert ann.remaining(phase) == 3  # Both bring their runs.
    ann.submit(phase, 3)

    olga = world.organizer(phase)
    olga.do(f"{PEOPLE}{ann.team.pk}/", "remove-member", member=bob.user.pk, reason="He asked.")
    bob.do(JOIN, team_name="bob anew")
    assert bob.remaining(phase) == 2  # All three of his former team count.
    assert "last member" in bob.attempt(TEAM, "leave")

    assert cy.join_team_of(ann) is None
    olga.do(f"{PEOPLE}{ann.team.pk}/", "remove-member", member=ann.user.pk, reason="She asked.")
    assert cy.remaining(phase) == 2  # The team keeps its three, though all who sent them are gone.


def test_merged_team_stays_on_a_closed_leaderboard_until_that_opens_again(world):
    past, present = world.phase(slug="past"), world.phase()
    ann, bob = world.participant(past), world.participant(past, "bob")
    for phase in (past, present):
        bob.submit(phase, 7)
    world.work()
    close(past)
    assert bob.join_team_of(ann) is None
    assert (world.board(past), world.board(present)) == ([(1, "bob", 3)], [(1, "ann", 3)])
    setup.save(past, {"closes_at": None}, by=None)
    assert world.board(past) == [(1, "ann", 3)]  # Or Bob would compete there in two teams.


def test_new_account_with_a_deleted_ones_address_needs_approval_and_keeps_its_quota(world):
    ann, olga = world.participant(phase := world.phase()), world.organizer(phase)
    ann.submit(phase, 7)
    ann.do("/account/delete/", password="secret")
    again = Person("ann")
    again.do(JOIN, accept="on")
    assert "A deleted account with this address took part as Former participant" in olga.page(PEOPLE)
    olga.do(PEOPLE, "approve", id=Registration.objects.get().pk)
    again.do(JOIN, team_name="ann")
    assert again.remaining(phase) == 4
    assert "with no organizer" in olga.attempt("/account/delete/", password="secret")


def test_daily_and_total_quota_and_when_they_reset(world):
    ann = world.participant(phase := world.phase(daily_quota=2, total_quota=3))
    ann.submit(phase, 1)
    ann.submit(phase, 2)
    assert "0 of 2</strong> submissions left today; resets" in ann.page(phase.get_absolute_url())
    Submission.objects.update(received_at=timezone.now() - timedelta(days=1))
    assert ann.api.get(f"{api(phase)}/quota").json() == {"remaining": 1, "resets_at": None}
    ann.submit(phase, 3)
    assert "no submissions left in this phase" in ann.post(phase, 4).json()["message"]


@pytest.mark.slow
def test_flood_of_free_uploads_is_stopped(world, monkeypatch):
    monkeypatch.setattr(quotas, "MAX_UNSCORED_PER_DAY", 3)
    ann = world.participant(phase := world.phase())
    ann.submit(phase, "invalid")
    ann.submit(phase, "7\nraise")
    ann.act_on(ann.submit(phase, 7), "cancel")
    world.work()
    assert (ann.remaining(phase), ann.post(phase, 8).json()["code"]) == (5, "too-many-uploads")


@pytest.mark.slow
def test_submission_can_be_cancelled_until_scoring_starts_and_then_sent_again(world):
    ann, bob = world.participant(phase := world.phase()), world.participant(phase, "bob")
    first = ann.submit(phase, 7)
    assert "no such submission" in bob.act_on(first, "cancel")
    assert ann.act_on(first, "cancel") is None
    assert (ann.run(first)["status"], ann.remaining(phase)) == ("cancelled", 5)
    second = ann.submit(phase, 7)
    world.runner.run_next()
    assert job_queue.claim(["cpu"], worker="w").type == "score"
    assert "Scoring of this submission has started" in ann.act_on(second, "cancel")
    assert ann.remaining(phase) == 4


@pytest.mark.slow
def test_deadline_goes_by_receipt_and_a_grant_is_one_teams_alone(world, mailoutbox):
    phase = world.phase(daily_quota=1)
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    ann.submit(phase, 7)
    close(phase)
    world.work()
    assert world.board(phase) == [(1, "ann", 3)]
    terms = {"closes_at": "2100-01-01T09:00", "zone": "Asia/Tokyo", "extra_daily": 1, "extra_total": 0}
    olga.do(f"{MANAGE}phases/{phase.pk}/", "grant", team=ann.team.pk, reason="A power cut.", **terms)
    assert [ann.post(phase, 8).status_code, ann.post(phase, 9).status_code] == [201, 429]
    assert bob.post(phase, 8).json()["code"] == "closed"
    assert "cannot take new members until it has passed" in bob.join_team_of(ann)
    assert "until 1 Jan 2100, 00:00 UTC" in ann.page(TEAM)
    ann.browser.cookies["zone"] = "Asia/Tokyo"
    assert "1 Jan 2100, 09:00 JST" in ann.page(phase.get_absolute_url())


def test_submission_carries_its_method_and_only_web_links(world):
    ann = world.participant(phase := world.phase())
    assert ann.post(phase, 7, details={"code_url": "javascript:alert(1)"}).json()["code"] == "details"
    run = ann.submit(phase, 7, method="U-Net", paper_url="https://example.org/paper")
    world.work()
    assert 'U-Net <a href="https://example.org/paper"' in ann.page(phase.get_absolute_url())
    ann.do(f"/submissions/{run}/", "describe", method="V-Net", description="Deeper.")
    assert Submission.objects.values_list("method", "description", "paper_url").get() == (
        "V-Net",
        "Deeper.",
        "",
    )
