"""Let a team describe or cancel one of its submissions, or choose it as the final one."""

from collections.abc import Mapping
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.utils.text import capfirst

from challenge.domain.access import visibility
from challenge.domain.common import audit, locks, names, phases
from challenge.domain.errors import Conflict, Forbidden, Refused
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.participants import quotas, teams
from challenge.domain.submissions import evaluations, stages
from challenge.models import Evaluation, Job, Phase, Sanction, Submission, User

DETAILS = ("method", "description", "paper_url", "code_url")


def valid_details(details: Mapping[str, str]) -> dict[str, str]:
    """Validate a submission's method name, description and links, and return those that were filled in.

    Invisible characters are removed.
    """
    texts = {name: names.clean_line(details.get(name, "")) for name in DETAILS}
    texts["description"] = names.clean_paragraphs(details.get("description", ""))
    given = {name: text for name, text in texts.items() if text}
    try:
        Submission(**given).clean_fields(
            exclude=[f.name for f in Submission._meta.fields if f.name not in given]
        )
    except ValidationError as error:
        problems = (f"{label_of(name)}: {messages[0]}" for name, messages in error.message_dict.items())
        raise Refused("details", " ".join(problems)) from None
    return given


def label_of(detail: str) -> str:
    """Return the label that the upload form gives to one of a submission's details, such as "Method name"."""
    return next(str(capfirst(each.verbose_name)) for each in Submission._meta.fields if each.name == detail)


def missing_details(submission: Submission, details: Mapping[str, str]) -> dict[str, str]:
    """Return the details, such as the method name, that uploading the same file again may add to a
    submission.

    It never replaces earlier details.
    """
    if submission.verified:
        return {}
    missing = {name: text for name, text in details.items() if not getattr(submission, name)}
    # A method name would move the submission to another leaderboard row.
    if submission.phase.ranks_methods and submission.team_id:
        missing.pop("method", None)
    return missing


def audit_download(submission: Submission, what: str, *, by: User) -> None:
    """Record in the audit log that an organizer downloaded a team's submission, its result, or a file made
    while scoring it.
    """
    if visibility.organizes(by, submission.phase.challenge) and submission.team and not owns(by, submission):
        audit.record(by, f"{what}.downloaded", submission)


def owns(user: User, submission: Submission) -> bool:
    """Return whether a submission belongs to a user's team.

    Organizers' own test submissions and baselines belong to them all.
    """
    challenge = submission.phase.challenge
    if submission.team is None:
        return visibility.organizes(user, challenge)
    return submission.team.people().filter(pk=user.pk).exists()


def require_own(user: User, submission: Submission) -> None:
    if not owns(user, submission):
        raise Forbidden("not-yours", "Only the team that made this submission can change it.")


@transaction.atomic
def describe(
    submission: Submission, details: Mapping[str, str], *, by: User, keep_others: bool = False
) -> None:
    """Set a submission's method name, description and links.

    Those not given are cleared, unless `keep_others`.
    """
    _, submission = _lock(submission, by)
    values = dict.fromkeys(() if keep_others else DETAILS, "") | valid_details(details)
    if submission.verified:
        raise Conflict(
            "verified",
            "The organizers have verified this submission, so its description can no longer change.",
        )
    set_details(submission, values, by=by)


def set_details(submission: Submission, values: Mapping[str, str], *, by: User) -> None:
    """Save a submission's method name, description and links, and update the leaderboard if it has a row for
    each method.
    """
    locks.require_phase_lock(submission.phase)
    if submission.team is None:
        audit.save_changes(by, f"{submission.role}.changed", submission, values)
        return
    phase, stored = submission.phase, Submission.objects.filter(pk=submission.pk)
    method = values.get("method", submission.method)
    changes_row = phase.ranks_methods and method != submission.method
    if changes_row:
        # Otherwise a team could still pick its final submissions by renaming them.
        if not phases.may_choose(phase, submission.team):
            raise Forbidden(
                "choice-locked",
                "The time for choosing final submissions is over, so method names can no longer change.",
            )
        teams.require_may_compete(submission.team)
    chosen_for_method = phase.submissions.filter(team=submission.team, method=method, chosen=True)
    if submission.chosen and chosen_for_method.exclude(pk=submission.pk).exists():
        message = (
            f"This submission is chosen as final, and the method “{method}” already has a final "
            "submission. Undo one of the two choices on the task's page first."
        )
        raise Conflict("two-choices", message)
    stored.update(**values)
    if changes_row:
        leaderboard_entries.refresh(phase, submission.team)


def may_cancel(submission: Submission) -> bool:
    """Return whether a submission can still be cancelled, which is so until a worker starts to score it.

    An algorithm can be cancelled until it has passed the examples.
    """
    if submission.phase.takes_algorithms and stages.has_passed_examples(submission):
        return False
    started = Job.objects.filter(evaluation__submission=submission, type=Job.Type.SCORE, attempts__gt=0)
    return not (submission.active_evaluation().finished or started.exists())


@transaction.atomic
def cancel(submission: Submission, *, by: User) -> None:
    """Cancel a submission that no worker has started to score, and refund its quota."""
    _, submission = _lock(submission, by)
    open_jobs = Job.objects.filter(evaluation__in=submission.evaluations.all(), finished_at=None)
    list(open_jobs.select_for_update())  # Lock them, so that no worker claims one while we decide.
    if not may_cancel(submission):
        raise Conflict("too-late", "Scoring of this submission has started, so it cannot be cancelled.")
    evaluations.cancel_unfinished(submission.evaluations.all())
    submission.evaluations.update(status=Evaluation.Status.CANCELLED)
    Submission.objects.filter(pk=submission.pk).update(cancelled=True, chosen=False)
    quotas.charge_or_refund(submission, scored=False)
    if submission.team is None:
        audit.record(by, f"{submission.role}.cancelled", submission)


@transaction.atomic
def choose(submission: Submission, *, by: User, chosen: bool = True) -> None:
    """Choose a submission as the one that counts on the private leaderboard, or undo that choice."""
    phase, submission = _lock(submission, by)
    if submission.team is None or not phases.may_choose(phase, submission.team):
        raise Forbidden("choice-locked", "The time for choosing a final submission is over.")
    teams.require_may_compete(submission.team)
    if chosen:
        if not may_be_chosen(submission):
            raise Conflict(
                "cannot-count",
                "Only a submission that is scored, or waiting to be scored, can be chosen as your "
                "team's final submission.",
            )
        others = phase.submissions.filter(team=submission.team)
        if phase.ranks_methods:
            others = others.filter(method=submission.method)
        others.update(chosen=False)
    Submission.objects.filter(pk=submission.pk).update(chosen=chosen)
    leaderboard_entries.refresh(phase, submission.team)


def teams_to_choose_for(user: User, phase: Phase) -> list[UUID]:
    """List the ids of a user's present and former teams for which they can still choose a phase's final
    submission.

    A former team counts only if it merged into another when this user was its last member.
    """
    theirs = phase.challenge.teams.filter(Q(memberships__user=user) | Q(last_member=user))
    competing = theirs.exclude(left_phases=phase).exclude(sanction=Sanction.DISQUALIFIED)
    return [team.pk for team in competing.distinct() if phases.may_choose(phase, team)]


def may_be_chosen(submission: Submission) -> bool:
    """Return whether a submission can be chosen as final.

    One that is still queued can, because on deadline night it may be scored after the time for choosing has
    ended.
    """
    status = submission.active_evaluation().status
    return submission.sanction == Sanction.NONE and status in Evaluation.SCORED_OR_UNFINISHED


def _lock(submission: Submission, by: User) -> tuple[Phase, Submission]:
    phase = locks.lock_phase(submission.phase)
    submission = phase.submissions.get(pk=submission.pk)
    require_own(by, submission)
    if submission.team is not None:
        teams.require_not_disqualified(submission.team)
    return phase, submission
