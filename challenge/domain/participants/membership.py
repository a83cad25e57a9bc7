"""Let people join and leave teams in such a way that nobody gains quota or time, and no submission is lost.

Teams can merge, but a team that has submitted can be split only by an organizer who removes a member.
"""

from datetime import datetime

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from challenge.domain.common import audit, locks, phases
from challenge.domain.errors import Conflict, NotFound, Refused
from challenge.domain.jobs import mail
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.papers import team_changes
from challenge.domain.participants import prizes, quotas, teams
from challenge.models import Challenge, Membership, Phase, Sanction, Submission, Team, User
from evaluation import wording


def require_may_join(user: User, team: Team) -> None:
    """Refuse, with the reason, if a user cannot join a team now."""
    challenge, now = team.challenge, timezone.now()
    teams.require_registered(user, challenge)
    teams.require_not_disqualified(team)
    former = teams.team_of(user, challenge)
    if former == team:
        return
    require_free_place(team)
    if former is not None:
        teams.require_not_disqualified(former)
        _require_no_upload_under_way(user, former)
        if former.memberships.count() > 1:
            require_may_leave(user, former)
    for phase in Phase.objects.filter(task__challenge=challenge).select_related("task"):
        if phases.has_closed(phase, at=now):
            _require_no_extra_time(phase, team, former, at=now)
            continue
        _require_within_quota(phase, team, user, former, at=now)
        if former is not None and former.submissions.filter(phase=phase).exists():
            _require_not_hidden(former)
            _require_not_hidden(team)


def require_free_place(team: Team) -> None:
    members, size = team.memberships.count(), team.challenge.team_size
    if members == 0:
        raise Conflict("full", f"{team.name} has been dissolved.")
    if members >= size:
        raise Conflict(
            "full",
            f"{team.name} is full: a team here can have at most {wording.count(size, 'member')}.",
        )


@transaction.atomic
def join(user: User, team: Team) -> None:
    """Add a user to a team. If the user was the only member of another team, the two teams merge."""
    challenge = team.challenge
    locked = locks.lock_challenge(challenge)
    team.refresh_from_db()
    require_may_join(user, team)
    former = teams.team_of(user, challenge)
    if former == team:
        return
    Membership.objects.update_or_create(challenge=challenge, user=user, defaults={"team": team})
    audit.record(user, "member.joined", team, after={"user": user})
    # The notice leaves out the member's name, which it would otherwise keep after their account is deleted.
    mail.notify_team(
        team, "A new member has joined your team", "The new member can open all of your team's submissions."
    )
    prizes.follow_member(user, team)
    if former is not None and not former.memberships.exists():
        _merge(former, into=team, last_member=user, locked=locked)
    team.brought_runs.add(*Submission.objects.filter(borne_by=user, phase__in=locked).exclude(team=team))
    _charge_members(team)


def finish_merges(phase: Phase, only_into: Team | None = None) -> None:
    """When a closed phase reopens, move the submissions of teams that have merged since into the teams that
    they joined.

    Otherwise one person would compete in that phase in two teams. `only_into` limits this to one receiving
    team.
    """
    locks.require_challenge_lock(phase.challenge)
    merged = phase.challenge.teams.filter(last_member__isnull=False, sanction=Sanction.NONE)
    for former in merged.exclude(left_phases=phase):
        assert former.last_member is not None
        into = teams.team_of(former.last_member, phase.challenge)
        if into is None or only_into not in (None, into):
            continue
        _bring_qualification_and_paper(phase, former, into)
        if former.submissions.filter(phase=phase).exists():
            prizes.follow_merge(former, into=into)  # Organizers may have marked it since it was dissolved.
            _move_submissions(phase, former, into)
            _charge_members(into)
            audit.record(None, "team.merged", into, before={"team": former}, public=True)


def require_may_leave(user: User, team: Team) -> None:
    """Refuse, with the reason, if a user cannot leave a team without an organizer's help."""
    challenge = team.challenge
    if teams.admins_with_access(challenge).filter(pk=user.pk).exists() or teams.has_organized(
        user, challenge
    ):
        return  # They can no longer compete, and must not keep the rest of the team from submitting.
    teams.require_not_disqualified(team)
    # Otherwise one person could fill a leaderboard with abandoned teams.
    if team.memberships.count() == 1:
        message = (
            "As its last member, you cannot leave the team. Rename it, or accept another team's invitation."
        )
        raise Conflict("last-member", message)
    if team.submissions.exists():
        message = (
            f"{team.name} has made submissions, so it cannot split. To leave it, ask an organizer to "
            "remove you."
        )
        raise Conflict("has-submitted", message)


@transaction.atomic
def leave(user: User, challenge: Challenge) -> None:
    locks.lock_challenge(challenge)
    team = teams.require_team(user, challenge)
    require_may_leave(user, team)
    _end_membership(user, team)
    audit.record(user, "member.left", team, before={"user": user})


@transaction.atomic
def remove(user: User, team: Team, *, reason: str, by: User) -> None:
    """Remove a member from a team on an organizer's decision. The team keeps its submissions."""
    locks.lock_challenge(team.challenge)
    if not reason.strip():
        raise Refused("no-reason", "Give a reason for removing this member. It is sent to the team.")
    if not team.memberships.filter(user=user).exists():
        raise NotFound("not-found", f"{user} is no longer a member of {team.name}.")
    if team.memberships.count() == 1:  # They could form another team, and be on the leaderboard twice.
        message = f"{user} is the last member of {team.name}. Hide or disqualify the team instead."
        raise Conflict("last-member", message)
    mail.notify_team(team, "The organizers removed a member from your team", reason)
    _end_membership(user, team)
    audit.record(by, "member.removed", team, before={"user": user}, reason=reason)


def _end_membership(user: User, team: Team) -> None:
    _charge_members(team)
    team.memberships.filter(user=user).delete()
    # An open invitation, such as a copied link, could let them back in.
    team.invitations.update(withdrawn=True)
    if not team.memberships.exists():
        _dissolve(team, last_member=None)


def _charge_members(team: Team) -> None:
    """Count all of a team's submissions against each member's submission limit, even those made before the
    member joined.
    """
    link = Submission.borne_by.through
    members = list(team.memberships.values_list("user", flat=True))
    submissions = team.submissions.values_list("pk", flat=True)
    link.objects.bulk_create(
        (link(submission_id=submission, user_id=user) for submission in submissions for user in members),
        ignore_conflicts=True,
    )


def _dissolve(team: Team, *, last_member: User | None) -> None:
    team.dissolved_at, team.last_member = timezone.now(), last_member
    team.save(update_fields=["dissolved_at", "last_member"])
    team.invitations.update(withdrawn=True)


def _merge(former: Team, *, into: Team, last_member: User, locked: list[Phase]) -> None:
    """Dissolve a team into another, moving its submissions in open phases.

    Those in closed phases stay ranked.
    """
    now = timezone.now()
    open_phases = [phase for phase in locked if not phases.has_closed(phase, at=now)]
    entered = [phase for phase in open_phases if former.submissions.filter(phase=phase).exists()]
    _dissolve(former, last_member=last_member)
    # An unused extension would otherwise delay the reveal.
    former.grants.filter(phase__in=open_phases).delete()
    for phase in open_phases:
        _bring_qualification_and_paper(phase, former, into)
    prizes.follow_merge(former, into=into)
    for phase in entered:
        _move_submissions(phase, former, into)
    audit.record(last_member, "team.merged", into, before={"team": former}, public=bool(entered))


def _bring_qualification_and_paper(phase: Phase, former: Team, into: Team) -> None:
    """Pass on a merging team's qualification and method paper, so that joining costs its member neither."""
    if qualification := former.qualifications.filter(phase=phase).first():
        qualification.delete()  # Otherwise a later reopening would undo its withdrawal from the new team.
        into.qualifications.get_or_create(phase=phase)
    team_changes.merge(phase, former, into=into)


def _move_submissions(phase: Phase, former: Team, into: Team) -> None:
    _keep_one_final_choice(phase, former, into)
    former.submissions.filter(phase=phase).update(team=into)
    former.notices.filter(submission__team=into).update(team=into)
    leaderboard_entries.refresh(phase, former)
    leaderboard_entries.refresh(phase, into)


def _keep_one_final_choice(phase: Phase, former: Team, into: Team) -> None:
    """When two teams merge and both have chosen a final submission, keep the inviting team's choice.

    The merged team is notified whenever a choice is affected.
    """
    kept = into.submissions.filter(phase=phase, chosen=True)
    dropped = former.submissions.filter(phase=phase, chosen=True)
    if phase.ranks_methods:
        dropped = dropped.filter(method__in=kept.values("method"))
    title = f"Check your final choice in {phase.task.title}, {phase.title}"
    if kept.exists() and dropped.update(chosen=False):
        text = (
            "Your team and the one that joined it had both chosen a final submission. Your team's choice "
            "stands. You can change it on the task's page."
        )
        mail.notify_team(into, title, text)
    elif brought := former.submissions.filter(phase=phase, chosen=True).first():
        text = (
            f"The team that joined yours had chosen {brought.method or brought.filename}, which is now your "
            "final submission. You can change that on the task's page."
        )
        mail.notify_team(into, title, text)


def _require_no_upload_under_way(user: User, team: Team) -> None:
    """Refuse to let a user change teams during an upload, which the new team's quota or deadline might
    refuse.
    """
    own_uploads = team.uploads.filter(user=user, phase__isnull=False)
    under_way = Q(completed_at=None, expires_at__gt=timezone.now()) | Q(settling_until__isnull=False)
    if upload := own_uploads.filter(under_way).first():
        message = (
            f"Your upload of {upload.filename} is not finished. Finish it, or discard it on the task's page."
        )
        raise Conflict("uploading", message)


def _require_no_extra_time(phase: Phase, team: Team, former: Team | None, *, at: datetime) -> None:
    if not phases.has_closed(phase, at=at, team=team):
        raise Conflict(
            "extension",
            f"{team.name} has an extended deadline, and cannot take new members until it has passed.",
        )
    if former and former.memberships.count() == 1 and not phases.has_closed(phase, at=at, team=former):
        message = (
            f"{former.name} has an extended deadline, and cannot merge with another team until it has passed."
        )
        raise Conflict("extension", message)


def _require_not_hidden(team: Team) -> None:
    """Refuse to merge with a team that organizers have hidden from the leaderboards, which would bring hidden
    submissions back or hide the other team's.
    """
    if team.sanction == Sanction.HIDDEN:
        message = f"{team.name} is hidden from the leaderboards. Ask the organizers to restore it first."
        raise Conflict("hidden", message)


def _require_within_quota(phase: Phase, team: Team, user: User, former: Team | None, *, at: datetime) -> None:
    """Refuse a merge if the joined team would have had more submissions scored than one
    team's quota allows.
    """
    ours = quotas.counting_against(team)
    theirs = Q(pk__in=Submission.objects.filter(borne_by=user).values("pk"))
    if former is not None and former.memberships.count() == 1:
        theirs |= quotas.counting_against(former)
    together, allowed = quotas.used(phase, ours | theirs), quotas.allowed_so_far(phase, team, at=at)
    if allowed is not None and together > max(allowed, quotas.used(phase, ours)):
        message = (
            f"Together, you and {team.name} have made {together} submissions in {phase.task.title}, "
            f"{phase.title}, where one team could have made {allowed} by now. To join the team, ask the "
            f"organizers to grant it {together - allowed} more, or wait until the phase has closed."
        )
        raise Conflict("over-quota", message)
