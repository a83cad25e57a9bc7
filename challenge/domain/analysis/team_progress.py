"""Follow one team's scores in a phase, from its first submission to its latest."""

from dataclasses import dataclass

from django.db.models import Count, Max, QuerySet

from challenge.domain.access import visibility
from challenge.domain.access.visibility import SubmissionView
from challenge.domain.leaderboards import ranking_schemes
from challenge.models import Phase, Team, User
from evaluation.contract import Metric


@dataclass(frozen=True)
class Step:
    """One submission of a team, with the member who sent it."""

    number: int  # From 1, in the order in which the team's submissions were received.
    view: SubmissionView
    sender: str
    score: float | None  # None if it has no score that the reader may see and compare with the others.
    best_so_far: float | None  # Submissions that are kept off the leaderboard do not count for this.


@dataclass(frozen=True)
class Progress:
    phase: Phase
    metric: Metric
    split: str | None  # The cases that the scores are from, or None if the scores are hidden.
    steps: list[Step]


def phases_with_submissions(team: Team) -> QuerySet[Phase]:
    """Return the phases to which a team has submitted, with that of its latest submission first."""
    submitted_to = Phase.objects.filter(submissions__team=team).select_related("task__challenge", "protocol")
    return submitted_to.annotate(latest=Max("submissions__received_at")).order_by("-latest")


def submissions_by_member(team: Team) -> dict[int, int]:
    """Count a team's submissions in all phases, by the id of the user who sent them."""
    return dict(team.submissions.order_by().values_list("uploaded_by").annotate(Count("pk")))


def of(reader: User, team: Team, phase: Phase) -> Progress:
    """Return the progress of a reader's own team in a phase that has ground truth."""
    protocol = phase.protocol
    assert protocol is not None
    metric = ranking_schemes.primary_metric(phase, protocol)
    better = max if metric.higher_is_better else min
    senders = dict(phase.submissions.filter(team=team).values_list("pk", "uploaded_by__username"))
    views = [
        view for view in visibility.own_submissions(reader, phase, team) if view.submission.pk in senders
    ]
    steps, best = [], None
    for number, view in enumerate(sorted(views, key=lambda view: view.submission.received_at), 1):
        # During an upgrade of the verifier, a new submission has scores under other rules than the rest.
        is_comparable = view.evaluation.protocol_id == protocol.pk
        score = (view.metrics or {}).get(metric.name) if is_comparable else None
        if score is not None and not view.held and not view.submission.sanction:
            best = score if best is None else better(best, score)
        steps.append(Step(number, view, senders[view.submission.pk], score, best))
    splits = visibility.visible_scores(reader, phase, protocol).splits
    return Progress(phase, metric, splits[0] if splits else None, steps)
