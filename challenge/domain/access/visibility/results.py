"""Limit a submission's status and result to what a reader may see."""

from collections.abc import Callable
from dataclasses import dataclass

from django.db.models import Q

from challenge.domain.access.visibility.algorithms import (
    failure_problems,
    hides_outputs,
    only_case_scores,
    only_scores,
)
from challenge.domain.access.visibility.readers import awaits_agreement, organizes, own_filter
from challenge.domain.access.visibility.scores import (
    VisibleScores,
    choose_split,
    filter_for_own_scores,
    revealing_metrics,
    visible_scores,
)
from challenge.domain.errors import NotFound
from challenge.domain.results.case_list import CaseList
from challenge.domain.results.stored_results import StoredResult
from challenge.models import (
    Evaluation,
    Feedback,
    Phase,
    SplitResult,
    Submission,
    Team,
    User,
)
from evaluation.contract import CaseResult, Problem, Result, Values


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
    case_list: CaseList | None = None  # Set by `submission_with_case_list`, if the reader sees any cases.
    awaits_agreement: bool = False  # Whether cases have only scores until the agreement is accepted.

    def require_result(self) -> Result:
        if self.result is None:
            raise NotFound("not-found", "This submission has no result that you can see.")
        return self.result


def problems_of(evaluation: Evaluation, visible: VisibleScores) -> list[Problem]:
    """List the problems of a submission that show whatever the level of feedback."""
    return [*failure_problems(evaluation, visible), *map(Problem.model_validate, evaluation.problems)]


def _evaluation_with_charge(submission: Submission) -> Evaluation:
    """Return a submission's evaluation, and read its charge again if a worker has just settled that."""
    evaluation = submission.active_evaluation()
    if evaluation.finished and submission.charge == Submission.Charge.RESERVED:
        submission.refresh_from_db(fields=["charge"])
    return evaluation


def submission_status(reader: User, submission: Submission, split: str | None = None) -> SubmissionView:
    """Return a submission's status and overall scores without loading its full result, which can be very
    large.
    """
    evaluation = _evaluation_with_charge(submission)
    visible = visible_scores(reader, submission.phase, evaluation.protocol)
    problems = problems_of(evaluation, visible)
    shown = choose_split(visible.splits, split)
    if evaluation.status != Evaluation.Status.SCORED or shown is None:
        return SubmissionView(submission, evaluation, None, problems)
    stored, case_problems = evaluation.results.values_list("metrics", "problems").get(split=shown)
    # PostgreSQL reorders the keys of JSON, so restore the order of the protocol's metrics.
    order = {metric.name: place for place, metric in enumerate(evaluation.protocol.metrics)}
    metrics = {name: stored[name] for name in sorted(stored, key=lambda name: order.get(name, len(order)))}
    if score_filter := filter_for_own_scores(visible, submission.phase, evaluation.protocol, shown):
        metrics = score_filter.values(metrics)
    if visible.feedback != Feedback.SUMMARY and not hides_outputs(reader, evaluation):
        problems += map(Problem.model_validate, case_problems)
    held = evaluation.is_held_in(visible.splits)
    return SubmissionView(
        submission, evaluation, metrics, list(dict.fromkeys(problems)), None, visible.splits, held
    )


def submission_with_result(reader: User, submission: Submission, split: str | None = None) -> SubmissionView:
    """Return a submission with its detailed scores, leaving out those that the organizers do not show to this
    user.
    """
    return _with_result(reader, submission, split, reads_all_cases=True)


def submission_with_case_list(
    reader: User, submission: Submission, split: str | None = None
) -> SubmissionView:
    """Return the same as `submission_with_result`, but read a case from the database only when it is used.

    The Result's `cases` are then a `CaseList`, which a template can use but which cannot be sent as JSON.
    """
    return _with_result(reader, submission, split, reads_all_cases=False)


def _with_result(
    reader: User, submission: Submission, split: str | None, *, reads_all_cases: bool
) -> SubmissionView:
    evaluation = _evaluation_with_charge(submission)
    visible = visible_scores(reader, submission.phase, evaluation.protocol)
    problems = problems_of(evaluation, visible)
    shown = choose_split(visible.splits, split)
    if evaluation.status != Evaluation.Status.SCORED or shown is None:
        return SubmissionView(submission, evaluation, None, problems)
    if reads_all_cases:
        stored = Result.model_validate_json(evaluation.results.get(split=shown).document)
    else:
        in_sections = StoredResult(evaluation.results.values_list("pk", flat=True).get(split=shown))
        stored = in_sections.outline()
    result = _limit_to_feedback(stored.model_copy(update={"cases": []}), visible.feedback)
    if score_filter := filter_for_own_scores(visible, submission.phase, evaluation.protocol, shown):
        filtered = {
            "metrics": score_filter.values(result.metrics),
            "groups": score_filter.groups(result.groups),
        }
        result = result.model_copy(update=filtered)
    if hides_outputs(reader, evaluation):
        result = only_scores(result)
    if not organizes(reader, submission.phase.challenge):
        artifacts = [artifact for artifact in result.artifacts if not artifact.for_moderators]
        result = result.model_copy(update={"flags": [], "artifacts": artifacts})
    case_list = None
    lacks_agreement = False
    if visible.feedback != Feedback.SUMMARY:
        if lacks_agreement := awaits_agreement(reader, submission.phase.challenge):
            result = result.model_copy(update={"artifacts": []})  # Their pictures may show scans.
        limit = _case_limit(reader, evaluation, visible.feedback, lacks_agreement=lacks_agreement)
        case_list = None if reads_all_cases else CaseList(in_sections, limit)
        result = result.model_copy(update={"cases": case_list or [limit(case) for case in stored.cases]})
    problems = list(dict.fromkeys([*problems, *result.problems]))
    withholds = (result.metrics, result.groups) != (stored.metrics, stored.groups)
    held = evaluation.is_held_in(visible.splits)
    return SubmissionView(
        submission,
        evaluation,
        result.metrics,
        problems,
        result,
        visible.splits,
        held,
        withholds,
        case_list,
        lacks_agreement,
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
    whose = Q(team=None) if team is None and organizes(reader, phase.challenge) else own_filter(reader)
    evaluations = Evaluation.objects.shown_in(phase).filter(submission__in=phase.submissions.filter(whose))
    visible = visible_scores(reader, phase, phase.protocol)
    shown = choose_split(visible.splits, split) or ""
    scored = SplitResult.objects.filter(
        evaluation__in=evaluations.filter(status=Evaluation.Status.SCORED), split=shown
    )
    metrics = dict(scored.values_list("evaluation", "metrics"))
    views = []
    evaluations = evaluations.select_related("submission__team", "submission__uploaded_by", "protocol")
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


def _limit_to_feedback(result: Result, feedback: str) -> Result:
    """Remove from a submission's result the charts, problems and files that the feedback setting hides from
    teams.
    """
    if feedback == Feedback.FULL:
        return result
    result = result.model_copy(update={"charts": [chart for chart in result.charts if not chart.revealing]})
    if feedback == Feedback.SUMMARY:
        return result.model_copy(update={"problems": [], "artifacts": []})
    artifacts = [artifact for artifact in result.artifacts if not artifact.revealing]
    return result.model_copy(update={"artifacts": artifacts})


def _case_limit(
    reader: User, evaluation: Evaluation, feedback: str, *, lacks_agreement: bool
) -> Callable[[CaseResult], CaseResult]:
    """Return the function that copies a case without what is hidden from a reader who sees the cases.

    What it hides must depend on the names of a case's values alone, because a `CaseList` asks it about a
    whole column with one example.
    """
    secret = revealing_metrics(evaluation.protocol.metrics)
    # A case's details can quote its inputs and its ground truth, which an agreement covers.
    shows_only_scores = lacks_agreement or hides_outputs(reader, evaluation)

    def without_secrets(values: Values) -> Values:
        return {name: value for name, value in values.items() if name not in secret}

    def limit(case: CaseResult) -> CaseResult:
        if feedback != Feedback.FULL:
            parts = {name: without_secrets(values) for name, values in case.parts.items()}
            case = case.model_copy(
                update={"metrics": without_secrets(case.metrics), "parts": parts, "revealing": {}}
            )
        return only_case_scores(case) if shows_only_scores else case

    return limit
