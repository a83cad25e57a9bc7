"""Joining and leaving teams: no submission is lost, and nobody gains quota or time."""

import re
from datetime import timedelta
from urllib.parse import unquote

import pytest
from django.test import Client
from django.utils import timezone

from challenge.domain.challenges import reveals
from challenge.models import AuditEvent, Grant, Invitation, Phase, Submission, Team, User
from tests.site.support.tus import Sending
from tests.site.support.world import MANAGE, Person, api, close, references

FRONT, JOIN, TEAM = "/challenges/c/", "/challenges/c/join/", "/challenges/c/team/"


def listed(person, phase):
    answer = person.api.get(f"{api(phase)}/submissions?phase={phase.slug}").json()
    return {each["id"] for each in answer["submissions"]}


def remove(organizer, person, team):
    organizer.do(f"{MANAGE}people/{team.pk}/", "remove-member", member=person.user.pk, reason="They asked.")


def tomorrow():
    return timezone.now() + timedelta(days=1)


@pytest.mark.slow
def test_submissions_come_along_in_an_open_phase_and_are_charged_once(world):
    phase = world.phase(total_quota=4)
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    anns, bobs = ann.submit(phase, 6), bob.submit(phase, 9)
    world.work()
    queued, unfinished = bob.submit(phase, 5), Sending(bob, phase, 2)
    assert "is not finished" in bob.join_team_of(ann)
    bob.do("/challenges/c/tasks/gap/upload/", "discard", id=unfinished.id)
    assert bob.join_team_of(ann) is None

    assert world.board(phase) == [(1, "ann", 1)]  # The mean is 10, and bob sent 9.
    assert listed(ann, phase) == listed(bob, phase) == {anns, bobs, queued}
    for person in (ann, bob):
        assert "1.0000" in person.page(f"/submissions/{bobs}/")
    assert (bob.post(phase, 9).json(), bob.remaining(phase)) == (
        {"id": bobs, "status": "scored", "repeat": True},
        1,
    )
    bob.submit(phase, 10)
    world.work()
    assert (world.board(phase), ann.remaining(phase)) == ([(1, "ann", 0)], 0)


def test_closed_leaderboard_and_its_snapshot_stay_and_the_uploader_can_open_the_submission(world):
    phase = world.phase()
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    ann.submit(phase, 6)
    bobs = bob.submit(phase, 9)
    world.work()
    reveals.force(phase, reason="The end.", by=olga.user)
    world.work()
    snapshot = phase.snapshots.get()
    cited = Client().get(f"/snapshots/{snapshot.pk}.json").content
    assert bob.join_team_of(ann) is None
    world.work()

    assert world.board(phase) == [(1, "bob", 1), (2, "ann", 4)]
    assert (phase.snapshots.count(), Client().get(f"/snapshots/{snapshot.pk}.json").content) == (1, cited)
    assert (bob.run(bobs)["metrics"], bobs in listed(bob, phase)) == ({"gap": 1}, True)
    assert "for bob" in bob.page(phase.get_absolute_url())
    assert ann.browser.get(f"/submissions/{bobs}/").status_code == 404
    olga.decide_team(bob.team, "verified", "The code was checked.")
    assert "The code was checked." in bob.page(TEAM)
    assert "The code was checked." not in ann.page(TEAM)


@pytest.mark.long
def test_after_the_deadline_the_last_member_still_chooses_for_the_merged_team(world):
    phase = world.phase(references(3, 6))
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    _, second = bob.submit(phase, 3), bob.submit(phase, 6)
    world.work()
    Phase.objects.update(closes_at=timezone.now(), choice_closes_at=tomorrow())
    assert bob.join_team_of(ann) is None
    assert f"/submissions/{second}/choose/" in bob.page(phase.get_absolute_url())
    assert bob.act_on(second, "choose") is None
    assert world.board(phase, client=olga.api, split="private") == [(1, "bob", 0)]
    User.objects.filter(pk=bob.user.pk).update(is_superuser=True)
    assert "bob is or was an admin" in bob.act_on(second, "unchoose")


@pytest.mark.parametrize(
    ("ranks_methods", "anns_method", "final", "told"),
    [
        (False, None, ["bob"], "is now your final submission"),
        (False, "B", ["ann"], "had both chosen"),
        (True, "B", ["ann", "bob"], "is now your final submission"),
        (True, "A", ["ann"], "had both chosen"),
    ],
)
@pytest.mark.long
def test_final_choice_comes_along_unless_the_inviting_team_has_made_one(
    world, ranks_methods, anns_method, final, told
):
    phase = world.phase(references(3, 6), ranks_methods=ranks_methods)
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    bob.act_on(bob.submit(phase, 5, method="A"), "choose")
    if anns_method:
        ann.act_on(ann.submit(phase, 4, method=anns_method), "choose")
    assert bob.join_team_of(ann) is None
    chosen = ann.team.submissions.filter(chosen=True).values_list("uploaded_by__username", flat=True)
    assert (sorted(chosen), told in bob.page(TEAM)) == (final, True)


@pytest.mark.long
def test_file_that_both_teams_sent_is_charged_once(world):
    phase = world.phase(total_quota=2)
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    anns, bobs = ann.submit(phase, 7), bob.submit(phase, 7)
    ann.act_on(anns, "choose")
    assert bob.join_team_of(ann) is None
    assert (listed(ann, phase), ann.remaining(phase)) == ({anns, bobs}, 1)
    assert (bob.post(phase, 7).json()["id"], ann.remaining(phase)) == (anns, 1)


@pytest.mark.long
def test_frozen_leaderboard_shows_nothing_later_after_a_merge(world):
    phase = world.phase()
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    ann.submit(phase, 5)
    bob.submit(phase, 7)
    Phase.objects.update(frozen_at=timezone.now())
    bob.submit(phase, 10)
    world.work()
    assert bob.join_team_of(ann) is None
    assert world.board(phase) == [(1, "ann", 3)]


@pytest.mark.long
def test_merge_neither_lifts_a_sanction_nor_spreads_it(world):
    phase = world.phase()
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    struck, _ = bob.submit(phase, 10), bob.submit(phase, 7)
    world.work()
    olga.decide(struck, "disqualified", "It used the test scans.")
    ann.do(TEAM, "invite", who="bob")

    def accept():
        return bob.attempt(f"{FRONT}invitation/", "accept", id=Invitation.objects.get().pk)

    for team in (ann.team, bob.team):
        olga.decide_team(team, "hidden")
        assert f"{team.name} is hidden from the leaderboards" in accept()
        olga.decide_team(team, "restored")
    assert accept() is None
    assert world.board(phase) == [(1, "ann", 3)]
    assert "It used the test scans." in ann.page(TEAM)


@pytest.mark.parametrize(
    ("limits", "days_open"),
    [
        ({"total_quota": 4}, 1),
        pytest.param({"daily_quota": 4}, 1, marks=pytest.mark.long),
        pytest.param({"daily_quota": 2}, 2, marks=pytest.mark.long),
    ],
)
def test_teams_do_not_merge_into_one_that_has_had_more_scores_than_the_limit(world, limits, days_open):
    phase = world.phase()
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    for person, number in ((ann, 1), (ann, 2), (ann, 3), (bob, 4), (bob, 5)):
        person.submit(phase, number)
    Phase.objects.update(opens_at=timezone.now() - timedelta(days=days_open - 1), **limits)
    refusal = "have made 5 submissions in The task, The phase, where one team could have made 4"
    assert refusal in bob.join_team_of(ann)
    assert (refusal in bob.page(FRONT), "/invitation/accept/" in bob.page(FRONT)) == (True, False)
    extra = {"extra_total" if "total_quota" in limits else "extra_daily": 1}
    olga.do(f"{MANAGE}phases/{phase.pk}/", "grant", team=ann.team.pk, reason="To merge.", **extra)
    bob.do(f"{FRONT}invitation/", "accept", id=Invitation.objects.get().pk)
    assert ann.remaining(phase) == 0


@pytest.mark.long
def test_grants_do_not_come_along_and_no_merge_carries_late_submissions_to_a_closed_leaderboard(world):
    past, present = world.phase(slug="past"), world.phase(total_quota=2)
    ann, bob = world.participant(past), world.participant(past, "bob")
    Grant.objects.create(phase=present, team=bob.team, extra_total=3)
    extension = Grant.objects.create(phase=past, team=bob.team, closes_at=tomorrow())
    close(past)
    bob.submit(past, 7)
    assert "cannot merge with another team until it has passed" in bob.join_team_of(ann)
    extension.delete()
    bob.do(f"{FRONT}invitation/", "accept", id=Invitation.objects.get().pk)
    assert (bob.remaining(present), present.grants.count()) == (2, 0)


@pytest.mark.slow
def test_team_that_has_submitted_splits_only_by_an_organizer_and_a_later_member_gains_nothing(world):
    phase = world.phase(total_quota=4)
    ann, bob, cy = (world.participant(phase, name) for name in ("ann", "bob", "cy"))
    for number in range(4):
        ann.submit(phase, number)
    assert bob.join_team_of(ann) is None
    assert "ann has made submissions, so it cannot split" in (bob.attempt(TEAM, "leave") or "left")
    assert "ann has made submissions, so it cannot split" in bob.join_team_of(cy)
    assert ("/team/leave/" in bob.page(TEAM), "ask an organizer" in bob.page(TEAM)) == (False, True)

    olga = world.organizer(phase)
    remove(olga, bob, ann.team)
    bob.do(f"{FRONT}invitation/", "accept", id=Invitation.objects.get(team=cy.team).pk)
    assert [person.remaining(phase) for person in (ann, bob, cy)] == [0, 0, 0]
    event = AuditEvent.objects.get(action="member.removed")
    assert (event.actor, event.team, event.before) == (olga.user, ann.team, {"user": bob.user.pk})
    assert "They asked." in ann.page(TEAM)


@pytest.mark.long
def test_team_splits_freely_before_its_first_submission(world):
    phase = world.phase(total_quota=4)
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    bob.join_team_of(ann)
    assert "/team/leave/" in bob.page(TEAM)
    bob.do(TEAM, "leave")
    bob.do(JOIN, team_name="bob anew")
    assert (ann.team.memberships.count(), bob.remaining(phase)) == (1, 4)


@pytest.mark.long
def test_removed_member_can_open_what_they_uploaded_but_not_change_it_or_see_the_rest(world):
    phase = world.phase()
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    bob.join_team_of(ann)
    anns, bobs = ann.submit(phase, 6), bob.submit(phase, 9)
    world.work()
    remove(world.organizer(phase), bob, ann.team)
    page = bob.page(phase.get_absolute_url())
    assert (f"/submissions/{bobs}/" in page, f"/submissions/{anns}/" in page) == (True, False)
    assert bob.browser.get(f"/submissions/{bobs}/file").getvalue() == b"9"
    assert bob.browser.get(f"/submissions/{anns}/").status_code == 404
    assert "Only the team that made this submission" in bob.attempt(
        f"/submissions/{bobs}/", "describe", method="Mine"
    )
    assert not AuditEvent.objects.filter(action="run.downloaded").exists()


@pytest.mark.long
def test_later_member_gains_no_quota_by_deleting_the_account_and_returning(world):
    phase = world.phase(total_quota=4)
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    ann.submit(phase, 1)
    bob.join_team_of(ann)
    bob.do("/account/delete/", password="secret")
    again = Person("bob")
    again.do(JOIN, accept="on", team_name="bob anew")
    olga.do(f"{MANAGE}people/", "approve", id=again.user.registrations.get().pk)
    again.do(JOIN, team_name="bob anew")
    assert again.remaining(phase) == 3


@pytest.mark.parametrize("role", ["admin", "organizer"])
@pytest.mark.long
def test_even_a_last_member_can_leave_after_becoming_an_admin_or_organizer(world, role):
    ann = world.participant(phase := world.phase())
    ann.submit(phase, 7)
    world.work()
    if role == "admin":
        User.objects.filter(pk=ann.user.pk).update(is_superuser=True)
    else:
        phase.challenge.organizers.add(ann.user)
    assert "/team/leave/" in ann.page(TEAM)
    ann.do(TEAM, "leave")
    assert (ann.team.memberships.count(), world.board(phase)) == (0, [(1, "ann", 3)])
    assert "cannot compete" in ann.attempt(JOIN, team_name="anew")


@pytest.mark.long
def test_submission_that_an_earlier_release_left_behind_is_marked_and_can_be_sent_again_for_free(world):
    phase = world.phase(total_quota=1)
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    stranded = bob.submit(phase, 9)
    Team.objects.filter(pk=bob.team.pk).update(dissolved_at=timezone.now())
    bob.team.left_phases.add(phase)
    bob.user.memberships.update(team=ann.team)
    Submission.objects.update(received_at=timezone.now() - timedelta(days=1))
    world.work()
    assert (world.board(phase), "team dissolved" in bob.page(f"/submissions/{stranded}/")) == ([], True)
    assert (bob.post(phase, 8).status_code, bob.post(phase, 9).status_code) == (429, 201)
    world.work()
    assert world.board(phase) == [(1, "ann", 1)]
    Phase.objects.update(total_quota=None)
    assert bob.remaining(phase) == 5  # It was paid for yesterday.


def test_deleting_an_account_erases_the_name_of_its_merged_team(world):
    ann = world.participant(phase := world.phase())
    bob = world.participant(phase, "bob", team="Robert Smith")
    bob.submit(phase, 7)
    bob.join_team_of(ann)
    assert "Another team was merged into the team ann" in ann.page("/challenges/c/tasks/gap/history/")
    bob.do("/account/delete/", password="secret")
    assert "Robert Smith" not in world.organizer(phase).page(f"{MANAGE}people/")


@pytest.mark.parametrize("for_one_team", [False, True])
def test_a_phase_that_opens_again_finishes_the_merges_made_meanwhile(world, for_one_team):
    ann, olga = world.participant(phase := world.phase()), world.organizer(phase)
    bob = world.participant(phase, "bob")
    ann.submit(phase, 6)
    bob.submit(phase, 9)
    world.work()
    close(phase)
    bob.join_team_of(ann)
    assert world.board(phase) == [(1, "bob", 1), (2, "ann", 4)]
    url, later = f"{MANAGE}phases/{phase.pk}/", "2100-01-01T00:00"
    if for_one_team:
        olga.press(url, "Grant", team=ann.team.pk, closes_at=later, reason="An outage.")
    else:
        olga.press(f"{url}edit/", "Save", closes_at=later)
    assert world.board(phase) == [(1, "ann", 1)]


def test_removal_gives_no_second_entry_and_no_way_back_in(world, settings):
    settings.MAIL_TO_CONSOLE = True
    ann, olga = world.participant(phase := world.phase(total_quota=1)), world.organizer(phase)
    bob = world.participant(phase, "bob")
    bob.join_team_of(ann)
    assert "A new member has joined your team" in ann.page(TEAM)
    bob.submit(phase, 10)
    ann.do(TEAM, "invite", who="friend@example.org")
    code = re.search(r"\?invitation=([^\"]+)", bob.page(TEAM))[1]
    remove(olga, bob, ann.team)
    assert "used or withdrawn" in bob.attempt(f"{FRONT}invitation/", "claim", id=unquote(code))
    bob.do(JOIN, team_name="bob again")
    assert bob.post(phase, 10).json()["code"] == "over-quota"
    refused = olga.attempt(
        f"{MANAGE}people/{ann.team.pk}/", "remove-member", member=ann.user.pk, reason="Asked."
    )
    assert "ann is the last member" in refused


def test_a_team_is_told_when_a_newcomers_choice_becomes_its_final_submission(world):
    ann = world.participant(phase := world.phase(references(3, 6)))
    bob = world.participant(phase, "bob")
    bob.act_on(bob.submit(phase, 20, method="Guess"), "choose")
    bob.join_team_of(ann)
    assert "had chosen Guess, which is now your final submission" in ann.page(TEAM)


def test_a_team_gains_no_quota_when_its_founder_is_removed(world):
    ann, olga = world.participant(phase := world.phase(total_quota=4)), world.organizer(phase)
    bob, cy = world.participant(phase, "bob"), world.participant(phase, "cy")
    bob.join_team_of(ann)
    bob.submit(phase, 7)
    remove(olga, bob, ann.team)
    bob.do(JOIN, team_name="second")
    cy.join_team_of(bob)
    cy.submit(phase, 8)
    remove(olga, bob, Team.objects.get(name="second"))
    assert cy.remaining(phase) == 2
