"""List the images that the site already has from a team, which it can submit again without sending them."""

from challenge.domain.access import visibility
from challenge.domain.participants import teams
from challenge.domain.submissions import stages
from challenge.models import Evaluation, Phase, Submission, User

MAX_LISTED = 100


def earlier(phase: Phase, user: User) -> list[Submission]:
    """Return the latest submission of each image that a user's team has sent to a phase's challenge.

    An organizer without a team gets those of the tests and baselines. Refused archives are left out.
    """
    find_team = teams.team_of if visibility.organizes(user, phase.challenge) else teams.require_team
    sent = Submission.objects.filter(
        phase__task__challenge=phase.challenge,
        phase__takes_algorithms=True,
        team=find_team(user, phase.challenge),
    )
    refused = Evaluation.objects.filter(
        submission__in=sent,
        status=Evaluation.Status.INVALID,
        stage__in=(stages.INSPECT.name, stages.INSPECT_CODE.name),
    )
    by_image: dict[str, Submission] = {}
    for submission in sent.exclude(pk__in=refused.values("submission")).select_related("file", "phase__task"):
        by_image.setdefault(submission.file_id, submission)
    return list(by_image.values())[:MAX_LISTED]
