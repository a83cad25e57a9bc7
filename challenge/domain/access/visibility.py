"""Decide who may see which challenges, submissions, scores and files.

Pages, the API, emails, exports and downloads all use these rules, and have none of their own.
"""

from collections.abc import Collection
from dataclasses import dataclass

from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet
from django.utils import timezone

from challenge.domain.common import phases
from challenge.domain.errors import Forbidden, NotFound, Refused
from challenge.domain.leaderboards import leaderboard_entries, ranking_schemes, statistics
from challenge.domain.leaderboards.rows import Rows
from challenge.domain.leaderboards.statistics import ChartData
from challenge.domain.leaderboards.subgroups import ScoreFilter
from challenge.domain.participants import teams
from challenge.models import (
    Attachment,
    Challenge,
    Evaluation,
    Feedback,
    Phase,
    Protocol,
    Snapshot,
    SplitResult,
    Submission,
    Team,
    User,
)
from evaluation.contract import CaseResult, Metric, Problem, Result, Values

Reader = User | AnonymousUser


def organizes(reader: Reader, challenge: Challenge) -> bool:
    """Return whether a reader has an organizer's rights in a challenge.

    Admins have them in every challenge.
    """
    return isinstance(reader, User) and (
        reader.is_superuser or challenge.organizers.filter(pk=reader.pk).exists()
    )


def challenges(reader: Reader) -> QuerySet[Challenge]:
    """Return the challenges that a reader can open: the published ones, and the drafts that they organize."""
    if not isinstance(reader, User):
        return Challenge.objects.filter(published=True)
    if reader.is_superuser:
        return Challenge.objects.all()
    return Challenge.objects.filter(Q(published=True) | Q(pk__in=reader.organized.all()))


def submissions(reader: User) -> QuerySet[Submission]:
    """Return the submissions that a user can open: their own, and all in the challenges
    that they organize.
    """
    found = Submission.objects.select_related("phase__task__challenge", "phase__protocol", "team", "file")
    if reader.is_superuser:
        return found
    return found.filter(_own(reader) | Q(phase__task__challenge__in=reader.organized.all()))


def _own(reader: User) -> Q:
    """Build a query filter for a user's own submissions: those of their teams, and any they uploaded for a
    former team.
    """
    acts_for = Q(team__in=reader.memberships.values("team")) | Q(team__last_member=reader)
    return acts_for | Q(uploaded_by=reader, role=Submission.Role.ENTRY)


def require_materials(reader: Reader, phase: Phase) -> None:
    """Refuse a reader who may not download a phase's starter kit, sample submission, case list and
    attachments.

    Organizers always may, and members of a team may from the phase's release date.
    """
    if not organizes(reader, phase.challenge):
        teams.require_team(reader, phase.challenge)
        if timezone.now() < (release := phases.release_time(phase)):
            message = (
                f"The starter kit and data of {phase.title} are released on {phases.format_time(release)}."
            )
            raise Forbidden("not-released", message)


def attachments(reader: Reader, phase: Phase) -> QuerySet[Attachment]:
    require_materials(reader, phase)
    return phase.attachments.select_related("file")


@dataclass(frozen=True)
class VisibleScores:
    """What a user may see of one phase's scores: on which cases (public or private), on which leaderboards,
    and in how much detail.

    The first of `splits` is the set of cases that is shown by default.
    """

    splits: tuple[str, ...]  # Those whose scores show on the submissions that the reader can open.
    leaderboards: dict[str, str]  # For each split with a visible leaderboard: public, frozen or private.
    feedback: str
    rivals: bool  # Whether the per-case scores that the feedback allows are shown for other teams too.


def visible_scores(reader: Reader, phase: Phase, protocol: Protocol) -> VisibleScores:
    """Return what a reader may see of a phase's scores. Organizers see everything."""
    if organizes(reader, phase.challenge):
        return _all_splits(phase, protocol, Feedback.FULL, rivals=True)
    return publicly_visible_scores(phase, protocol)


def publicly_visible_scores(phase: Phase, protocol: Protocol) -> VisibleScores:
    """Return what everyone except the organizers may see of a phase's scores. Emails follow this too."""
    if phase.revealed_at is not None:
        feedback = Feedback.SUMMARY if phase.feedback == Feedback.NONE else phase.feedback
        return _all_splits(phase, protocol, feedback, rivals=phase.rivals_cases)
    public = phases.public_split(phase, protocol)
    if public is None or phase.feedback == Feedback.NONE:
        return VisibleScores((), {}, phase.feedback, rivals=False)
    frozen = phase.frozen_at is not None and phase.frozen_at <= timezone.now()
    leaderboard_type = (
        leaderboard_entries.LeaderboardType.FROZEN if frozen else leaderboard_entries.LeaderboardType.PUBLIC
    )
    leaderboards = {} if phase.board_hidden else {public: leaderboard_type.value}
    return VisibleScores((public,), leaderboards, phase.feedback, phase.rivals_cases)


def _all_splits(phase: Phase, protocol: Protocol, feedback: str, *, rivals: bool) -> VisibleScores:
    """Return permissions that show a phase's scores on both its public and its private test cases.

    The private scores are the default once the final results are published.
    """
    pairs = [
        (phases.public_split(phase, protocol), leaderboard_entries.LeaderboardType.PUBLIC.value),
        (phases.private_split(phase, protocol), leaderboard_entries.LeaderboardType.PRIVATE.value),
    ]
    if phase.revealed_at:
        pairs.reverse()
    shown = {split: leaderboard_type for split, leaderboard_type in pairs if split}
    return VisibleScores(tuple(shown), shown, feedback, rivals)


def _choose_split(splits: Collection[str], asked: str | None) -> str | None:
    """Choose which set of test cases ("public" or "private") to show: the one asked for, or by default the
    first.

    Return None if the one asked for is not among `splits`.
    """
    return next((split for split in splits if not asked or split == asked), None)


@dataclass(frozen=True)
class Leaderboard:
    """A phase's leaderboard, limited to what one user or anonymous visitor is allowed to see."""

    phase: Phase
    protocol: Protocol
    split: str | None  # None if the leaderboard is hidden from the reader. It then has no rows.
    splits: tuple[str, ...]  # All the splits whose leaderboards the reader may see.
    rows: Rows

    @property
    def type(self) -> str | None:
        """Return which leaderboard this is, or None if the user may not see it.

        It is "public" or "private", after the test cases that it is scored on, or "frozen": the public one
        without the submissions after a set time.
        """
        return self.rows.leaderboard_type

    def require_shown(self) -> str:
        """Return which split of the cases the leaderboard shows, or refuse if it is
        hidden from the reader.
        """
        if self.split is None:
            raise NotFound(
                "hidden", "This leaderboard is hidden until the phase's final results are revealed."
            )
        return self.split


def leaderboard_for(
    reader: Reader, phase: Phase, split: str | None = None, by: str | None = None, only: str | None = None
) -> Leaderboard:
    """Return a phase's leaderboard as a reader may see it.

    `by` names a metric that has a leaderboard of its own, and `only` names a subgroup of the cases.
    """
    protocol = phases.active_protocol(phase)
    visible = visible_scores(reader, phase, protocol)
    shown_split = _choose_split(visible.leaderboards, split)
    own_metric = ranking_schemes.metric_with_own_leaderboard(protocol, by)
    if by and by != ranking_schemes.primary_metric(phase, protocol).name and not own_metric:
        raise NotFound(
            "no-board", "This phase has no leaderboard that is ranked by the metric that you asked for."
        )
    if shown_split is None:
        rows = Rows(phase, protocol, None, own_metric, only or "")
    else:
        sees_all = (
            visible.rivals and _sees_every_case_value(visible, protocol) and _has_materials(reader, phase)
        )
        score_filter = None if sees_all else ScoreFilter(phase, protocol, shown_split)
        rows = Rows(phase, protocol, visible.leaderboards[shown_split], own_metric, only or "", score_filter)
    return Leaderboard(phase, protocol, shown_split, tuple(visible.leaderboards), rows)


def case_metrics(reader: Reader, leaderboard: Leaderboard) -> list[Metric]:
    """List the metrics whose per-case values the reader sees for every submission on the leaderboard."""
    return (
        own_case_metrics(reader, leaderboard)
        if visible_scores(reader, leaderboard.phase, leaderboard.protocol).rivals
        else []
    )


def own_case_metrics(reader: Reader, leaderboard: Leaderboard) -> list[Metric]:
    """List the metrics for which a user may see their own team's score on each single test case."""
    return [metric for metric in comparable_metrics(reader, leaderboard) if metric.has_case_values]


def comparable_metrics(reader: Reader, leaderboard: Leaderboard) -> list[Metric]:
    """List the metrics by which a user may compare two submissions.

    These are the metrics whose per-case values the user sees, and the pooled metrics, which show no case.
    """
    feedback = visible_scores(reader, leaderboard.phase, leaderboard.protocol).feedback
    if leaderboard.split is None or feedback not in (Feedback.CASES, Feedback.FULL):
        return []
    # The names of the cases are released with the starter kit.
    if not _has_materials(reader, leaderboard.phase):
        return []
    metrics = leaderboard.protocol.metrics
    secret = set() if feedback == Feedback.FULL else _revealing_metrics(metrics)
    return [
        metric
        for metric in metrics
        if metric.aggregation == "pooled" or (metric.has_case_values and metric.source not in secret)
    ]


def chart_data(reader: Reader, leaderboard: Leaderboard) -> ChartData | None:
    """Return the numbers behind a leaderboard's charts, without any that the reader may not see.

    Return None if the leaderboard is hidden, or its statistics are still being computed.
    """
    rows = leaderboard.rows
    if leaderboard.type is None:
        return None
    data = statistics.load_chart_data(leaderboard.protocol, leaderboard.type, rows.by.name if rows.by else "")
    if data is None:
        return None
    data["cuts"] = {subgroup: means for subgroup, means in data["cuts"].items() if subgroup in rows.subgroups}
    if rows.scheme.primary not in case_metrics(reader, leaderboard):
        data["cases"] = []
        data["hardest"] = []
    return data


def snapshots(reader: Reader) -> QuerySet[Snapshot]:
    """Return the permanent, citable copies (snapshots) of final leaderboards that a user may open.

    A copy that was ever public stays public.
    """
    return Snapshot.objects.filter(Q(was_published=True) | Q(phase__task__challenge__in=challenges(reader)))


@dataclass(frozen=True)
class SubmissionView:
    """A submission with its status and scores, as far as one reader may see them."""

    submission: Submission
    evaluation: Evaluation
    metrics: Values | None
    problems: list[Problem]
    result: Result | None = None
    splits: tuple[str, ...] = ()
    held: bool = False  # This is False if the hold comes from a split that the reader cannot see.
    withholds: bool = False  # Whether any subgroup or metric was left out so as not to reveal single cases.

    def require_result(self) -> Result:
        if self.result is None:
            raise NotFound("not-found", "This submission has no result that you can see.")
        return self.result


def submission_status(reader: User, submission: Submission, split: str | None = None) -> SubmissionView:
    """Return a submission's status and overall scores without loading its full result, which can be very
    large.
    """
    evaluation = submission.active_evaluation()
    visible = visible_scores(reader, submission.phase, evaluation.protocol)
    problems = [Problem.model_validate(problem) for problem in evaluation.problems]
    shown = _choose_split(visible.splits, split)
    if evaluation.status != Evaluation.Status.SCORED or shown is None:
        return SubmissionView(submission, evaluation, None, problems)
    stored, case_problems = evaluation.results.values_list("metrics", "problems").get(split=shown)
    # PostgreSQL reorders the keys of JSON, so restore the order of the protocol's metrics.
    order = {metric.name: place for place, metric in enumerate(evaluation.protocol.metrics)}
    metrics = {name: stored[name] for name in sorted(stored, key=lambda name: order.get(name, len(order)))}
    if score_filter := filter_for_own_scores(visible, submission.phase, evaluation.protocol, shown):
        metrics = score_filter.values(metrics)
    if visible.feedback != Feedback.SUMMARY:
        problems += map(Problem.model_validate, case_problems)
    held = evaluation.is_held_in(visible.splits)
    return SubmissionView(
        submission, evaluation, metrics, list(dict.fromkeys(problems)), None, visible.splits, held
    )


def submission_with_result(reader: User, submission: Submission, split: str | None = None) -> SubmissionView:
    """Return a submission with its detailed scores, leaving out those that the organizers do not show to this
    user.
    """
    evaluation = submission.active_evaluation()
    visible = visible_scores(reader, submission.phase, evaluation.protocol)
    problems = [Problem.model_validate(problem) for problem in evaluation.problems]
    shown = _choose_split(visible.splits, split)
    if evaluation.status != Evaluation.Status.SCORED or shown is None:
        return SubmissionView(submission, evaluation, None, problems)
    stored = Result.model_validate_json(evaluation.results.get(split=shown).document)
    result = _limit_to_feedback(stored, visible.feedback, evaluation.protocol.metrics)
    if score_filter := filter_for_own_scores(visible, submission.phase, evaluation.protocol, shown):
        filtered = {
            "metrics": score_filter.values(result.metrics),
            "groups": score_filter.groups(result.groups),
        }
        result = result.model_copy(update=filtered)
    if not organizes(reader, submission.phase.challenge):
        artifacts = [artifact for artifact in result.artifacts if not artifact.for_moderators]
        result = result.model_copy(update={"flags": [], "artifacts": artifacts})
    problems = list(dict.fromkeys([*problems, *result.problems]))
    withholds = (result.metrics, result.groups) != (stored.metrics, stored.groups)
    held = evaluation.is_held_in(visible.splits)
    return SubmissionView(
        submission, evaluation, result.metrics, problems, result, visible.splits, held, withholds
    )


def own_submissions(
    reader: User, phase: Phase, team: Team | None, split: str | None = None
) -> list[SubmissionView]:
    """List a reader's own submissions in a phase, latest first and without their full results.

    Submissions made in earlier teams are included. An organizer who has no `team` gets the organizers' test
    and baseline submissions.
    """
    if phase.protocol is None:
        return []
    whose = Q(team=None) if team is None and organizes(reader, phase.challenge) else _own(reader)
    evaluations = Evaluation.objects.shown_in(phase).filter(submission__in=phase.submissions.filter(whose))
    visible = visible_scores(reader, phase, phase.protocol)
    shown = _choose_split(visible.splits, split) or ""
    scored = SplitResult.objects.filter(
        evaluation__in=evaluations.filter(status=Evaluation.Status.SCORED), split=shown
    )
    metrics = dict(scored.values_list("evaluation", "metrics"))
    views = []
    evaluations = evaluations.select_related("submission__team", "protocol")
    for evaluation in evaluations.order_by("-submission__last_sent_at"):
        values = metrics.get(evaluation.pk)
        if values and (score_filter := filter_for_own_scores(visible, phase, evaluation.protocol, shown)):
            values = score_filter.values(values)
        views.append(
            SubmissionView(
                evaluation.submission, evaluation, values, [], held=evaluation.is_held_in(visible.splits)
            )
        )
    return views


def filter_for_own_scores(
    visible: VisibleScores, phase: Phase, protocol: Protocol, split: str
) -> ScoreFilter | None:
    """Return a filter that hides a team's subgroup means and metrics if they would reveal its scores on
    single cases.

    Return None if the team may see every per-case score anyway.
    """
    return None if _sees_every_case_value(visible, protocol) else ScoreFilter(phase, protocol, split)


def _sees_every_case_value(visible: VisibleScores, protocol: Protocol) -> bool:
    # The records behind a pooled metric are as secret as the per-case values of a revealing one.
    has_secrets = any(metric.revealing or metric.aggregation == "pooled" for metric in protocol.metrics)
    return visible.feedback == Feedback.FULL or (visible.feedback == Feedback.CASES and not has_secrets)


def _has_materials(reader: Reader, phase: Phase) -> bool:
    try:
        require_materials(reader, phase)
    except Refused:
        return False
    return True


def _revealing_metrics(metrics: list[Metric]) -> set[str]:
    """Return the names of the metrics whose values on single cases would let a team work out the ground
    truth.
    """
    return {metric.source for metric in metrics if metric.revealing}


def _limit_to_feedback(result: Result, feedback: str, metrics: list[Metric]) -> Result:
    """Remove from a submission's result the cases, details and files that the feedback setting hides from
    teams.
    """
    if feedback == Feedback.FULL:
        return result
    result = result.model_copy(update={"charts": [chart for chart in result.charts if not chart.revealing]})
    if feedback == Feedback.SUMMARY:
        return result.model_copy(update={"cases": [], "problems": [], "artifacts": []})
    secret = _revealing_metrics(metrics)

    def without_secrets(values: Values) -> Values:
        return {name: value for name, value in values.items() if name not in secret}

    def without_secrets_of(case: CaseResult) -> CaseResult:
        parts = {name: without_secrets(values) for name, values in case.parts.items()}
        return case.model_copy(
            update={"metrics": without_secrets(case.metrics), "parts": parts, "revealing": {}}
        )

    artifacts = [artifact for artifact in result.artifacts if not artifact.revealing]
    return result.model_copy(
        update={"cases": [without_secrets_of(case) for case in result.cases], "artifacts": artifacts}
    )
