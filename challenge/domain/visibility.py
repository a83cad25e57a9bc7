"""The one rule for who sees what. Pages, the API and files all ask here."""

from dataclasses import dataclass

from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet
from django.utils import timezone

from challenge.domain import boards, evaluations, phases, teams
from challenge.models import Challenge, Evaluation, Feedback, Phase, Protocol, SplitResult, Submission, User
from evaluation.contract import CaseResult, Metric, Problem, Result, Values

Reader = User | AnonymousUser


def organizes(reader: Reader, challenge: Challenge) -> bool:
    return isinstance(reader, User) and (
        reader.is_superuser or challenge.organizers.filter(pk=reader.pk).exists()
    )


def challenges(reader: Reader) -> QuerySet[Challenge]:
    if not isinstance(reader, User):
        return Challenge.objects.filter(published=True)
    if reader.is_superuser:
        return Challenge.objects.all()
    return Challenge.objects.filter(Q(published=True) | Q(pk__in=reader.organized.all()))


def submissions(reader: User) -> QuerySet[Submission]:
    """A run is its team's and the organizers' to read."""
    found = Submission.objects.select_related("phase__task__challenge", "phase__protocol", "team", "file")
    if reader.is_superuser:
        return found
    own = Q(team__in=reader.memberships.values("team"))
    return found.filter(own | Q(phase__task__challenge__in=reader.organized.all()))


def require_materials(reader: User, phase: Phase) -> None:
    """A phase's sample is for its participants, from its opening on."""
    if not organizes(reader, phase.challenge):
        teams.require_team(reader, phase.challenge)
        phases.require_open(phase, at=min(timezone.now(), phase.opens_at))


@dataclass(frozen=True)
class Sight:
    """What one reader sees of one phase's scores."""

    splits: tuple[str, ...]  # The first is shown unless another is asked for.
    feedback: str

    def choose(self, split: str | None) -> str | None:
        if split:
            return split if split in self.splits else None
        return self.splits[0] if self.splits else None


def sight(reader: Reader, phase: Phase, protocol: Protocol) -> Sight:
    public = boards.public_split(protocol)
    if organizes(reader, phase.challenge):
        return Sight(tuple(sorted(protocol.split_sizes, key=lambda split: split != public)), Feedback.FULL)
    return Sight((public,) if public and phase.feedback != Feedback.NONE else (), phase.feedback)


@dataclass(frozen=True)
class Board:
    protocol: Protocol
    split: str | None  # None if the reader may not see it.
    rows: list[boards.Row]


def board(reader: Reader, phase: Phase, split: str | None = None) -> Board:
    protocol = phases.active_protocol(phase)
    shown = sight(reader, phase, protocol).choose(split)
    return Board(protocol, shown, boards.rows(phase, protocol, shown) if shown else [])


@dataclass(frozen=True)
class Run:
    """A submission as one reader sees it."""

    submission: Submission
    evaluation: Evaluation
    metrics: Values | None
    problems: list[Problem]
    result: Result | None = None
    splits: tuple[str, ...] = ()


def run(reader: User, submission: Submission, split: str | None = None) -> Run:
    evaluation = evaluations.current(submission)
    seen = sight(reader, submission.phase, evaluation.protocol)
    problems = [Problem.model_validate(problem) for problem in evaluation.problems]
    shown = seen.choose(split)
    if evaluation.status != Evaluation.Status.SCORED or shown is None:
        return Run(submission, evaluation, None, problems)
    stored = Result.model_validate_json(evaluation.results.get(split=shown).document)
    result = _cut(stored, seen.feedback, evaluation.protocol.metrics)
    if not organizes(reader, submission.phase.challenge):
        result = result.model_copy(update={"flags": []})
    problems = list(dict.fromkeys([*problems, *result.problems]))
    return Run(submission, evaluation, result.metrics, problems, result, seen.splits)


def own_runs(reader: User, phase: Phase) -> list[Run]:
    """The runs of the reader's team, newest first, without their Results."""
    if phase.protocol is None:
        return []
    found = Evaluation.objects.filter(protocol=phase.protocol, submission__team__memberships__user=reader)
    shown = SplitResult.objects.filter(
        evaluation__in=found.filter(status=Evaluation.Status.SCORED),
        split__in=sight(reader, phase, phase.protocol).splits[:1],
    )
    metrics = dict(shown.values_list("evaluation", "metrics"))
    return [
        Run(evaluation.submission, evaluation, metrics.get(evaluation.pk), [])
        for evaluation in found.select_related("submission").order_by("-submission__received_at")
    ]


def _cut(result: Result, feedback: str, metrics: list[Metric]) -> Result:
    if feedback == Feedback.FULL:
        return result
    if feedback == Feedback.SUMMARY:
        return result.model_copy(update={"cases": [], "problems": [], "artifacts": []})
    secret = {metric.of or metric.name for metric in metrics if metric.revealing}

    def without_secrets(values: Values) -> Values:
        return {name: value for name, value in values.items() if name not in secret}

    def cut(case: CaseResult) -> CaseResult:
        parts = {name: without_secrets(values) for name, values in case.parts.items()}
        return case.model_copy(
            update={"metrics": without_secrets(case.metrics), "parts": parts, "revealing": {}}
        )

    artifacts = [artifact for artifact in result.artifacts if not artifact.revealing]
    return result.model_copy(update={"cases": [cut(case) for case in result.cases], "artifacts": artifacts})
