"""What a team can do with a run that it has sent: describe, cancel or choose it."""

from collections.abc import Mapping
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.utils.text import capfirst

from challenge.domain.access import visibility
from challenge.domain.common import audit, names, phases
from challenge.domain.errors import Conflict, Forbidden, Refused
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.participants import quotas, teams
from challenge.domain.submissions import evaluations
from challenge.models import Evaluation, Job, Phase, Sanction, Submission, User

DETAILS = ("method", "description", "paper_url", "code_url")


def valid_details(details: Mapping[str, str]) -> dict[str, str]:
    """Return the details that were filled in, without the characters that readers cannot see."""
    texts = {name: names.clean_line(details.get(name, "")) for name in DETAILS}
    texts["description"] = names.clean_paragraphs(details.get("description", ""))
    given = {name: text for name, text in texts.items() if text}
    try:
        Submission(**given).clean_fields(
            exclude=[f.name for f in Submission._meta.fields if f.name not in given]
        )
    except ValidationError as error:
        faults = (f"{label_of(name)}: {messages[0]}" for name, messages in error.message_dict.items())
        raise Refused("details", " ".join(faults)) from None
    return given


def label_of(detail: str) -> str:
    """Return the words that the form has for one of the details."""
    return next(str(capfirst(each.verbose_name)) for each in Submission._meta.fields if each.name == detail)


def missing_details(submission: Submission, details: Mapping[str, str]) -> dict[str, str]:
    """Keep the details that a file which is sent again may add: it never changes what was said before."""
    if submission.verified:
        return {}
    missing = {name: text for name, text in details.items() if not getattr(submission, name)}
    if submission.phase.ranks_methods and submission.team_id:  # A name would move it to another row.
        missing.pop("method", None)
    return missing


def note_download(submission: Submission, what: str, *, by: User) -> None:
    """An organizer's download of a team's run, its Result or an artifact is audited."""
    if visibility.organizes(by, submission.phase.challenge) and submission.team and not owns(by, submission):
        audit.record(by, f"{what}.downloaded", submission)


def owns(user: User, submission: Submission) -> bool:
    challenge = submission.phase.challenge
    if submission.team is None:
        return visibility.organizes(user, challenge)
    return submission.team.people().filter(pk=user.pk).exists()


def require_own(user: User, submission: Submission) -> None:
    if not owns(user, submission):
        raise Forbidden("not-yours", "Only its own team can do that to a run.")


@transaction.atomic
def describe(
    submission: Submission, details: Mapping[str, str], *, by: User, keep_others: bool = False
) -> None:
    _, submission = _lock(submission, by)
    values = dict.fromkeys(() if keep_others else DETAILS, "") | valid_details(details)
    if submission.verified:
        raise Conflict("verified", "This run was verified as it is described, so that cannot change.")
    set_details(submission, values, by=by)


def set_details(submission: Submission, values: Mapping[str, str], *, by: User) -> None:
    """The caller holds the phase's lock."""
    if submission.team is None:
        audit.change(by, f"{submission.role}.changed", submission, values)
        return
    phase, stored = submission.phase, Submission.objects.filter(pk=submission.pk)
    method = values.get("method", submission.method)
    moves = phase.ranks_methods and method != submission.method
    if moves:
        # Afterwards, a team could pick its final runs by renaming them.
        if not phases.may_choose(phase, submission.team):
            raise Forbidden("choice-locked", "The time for choosing is over, so a run keeps its method name.")
        teams.require_may_compete(submission.team)
    rivals = phase.submissions.filter(team=submission.team, method=method, chosen=True)
    if submission.chosen and rivals.exclude(pk=submission.pk).exists():
        message = (
            f"This is a final submission, and the method “{method}” has one already. Undo one of the two "
            "choices on the task's page first."
        )
        raise Conflict("two-choices", message)
    stored.update(**values)
    if moves:
        leaderboard_entries.refresh(phase, submission.team)


def may_cancel(submission: Submission) -> bool:
    """Until a worker takes it for scoring. After that, a run may cost hours of a GPU."""
    started = Job.objects.filter(evaluation__submission=submission, type=Job.Type.SCORE, attempts__gt=0)
    return not (submission.active_evaluation().finished or started.exists())


@transaction.atomic
def cancel(submission: Submission, *, by: User) -> None:
    _, submission = _lock(submission, by)
    list(
        Job.objects.select_for_update().filter(evaluation__in=submission.evaluations.all(), finished_at=None)
    )
    if not may_cancel(submission):
        raise Conflict("too-late", "This run has been started, so it cannot be cancelled.")
    evaluations.abandon(submission.evaluations.all())
    submission.evaluations.update(status=Evaluation.Status.CANCELLED)
    Submission.objects.filter(pk=submission.pk).update(cancelled=True, chosen=False)
    quotas.settle(submission, scored=False)
    if submission.team is None:
        audit.record(by, f"{submission.role}.cancelled", submission)


@transaction.atomic
def choose(submission: Submission, *, by: User, chosen: bool = True) -> None:
    """Make it its entry's run on the private board, or take that back."""
    phase, submission = _lock(submission, by)
    if submission.team is None or not phases.may_choose(phase, submission.team):
        raise Forbidden("choice-locked", "The time for choosing a final run is over.")
    teams.require_may_compete(submission.team)
    if chosen:
        if not may_count(submission):
            raise Conflict("cannot-count", "Only a run that is scored, or on its way, can be chosen.")
        rivals = phase.submissions.filter(team=submission.team)
        (rivals.filter(method=submission.method) if phase.ranks_methods else rivals).update(chosen=False)
    Submission.objects.filter(pk=submission.pk).update(chosen=chosen)
    leaderboard_entries.refresh(phase, submission.team)


def teams_to_choose_for(user: User, phase: Phase) -> list[UUID]:
    """List the user's teams, present or merged, whose final submission they can still choose."""
    theirs = phase.challenge.teams.filter(Q(memberships__user=user) | Q(last_member=user))
    competing = theirs.exclude(left_phases=phase).exclude(sanction=Sanction.DISQUALIFIED)
    return [team.pk for team in competing.distinct() if phases.may_choose(phase, team)]


def may_count(submission: Submission) -> bool:
    """A queued run may: on deadline night, it can be scored after choosing has ended."""
    status = submission.active_evaluation().status
    return submission.sanction == Sanction.NONE and status in Evaluation.SCORED_OR_UNFINISHED


def _lock(submission: Submission, by: User) -> tuple[Phase, Submission]:
    phase = phases.lock(submission.phase)
    submission = phase.submissions.get(pk=submission.pk)
    require_own(by, submission)
    if submission.team is not None:
        teams.require_not_disqualified(submission.team)
    return phase, submission
