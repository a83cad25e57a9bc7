"""The one rule for who sees what. Pages, the API and files all ask here."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet
from django.utils import timezone

from challenge.domain.common import phases
from challenge.domain.errors import Forbidden, NotFound, Refused
from challenge.domain.leaderboards import leaderboard_entries, ranking_schemes, statistics
from challenge.domain.leaderboards.rows import Rows
from challenge.domain.leaderboards.subgroups import Screen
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
    """Find what the reader can open: their own submissions, and all in the challenges that they organize."""
    found = Submission.objects.select_related("phase__task__challenge", "phase__protocol", "team", "file")
    if reader.is_superuser:
        return found
    return found.filter(_own(reader) | Q(phase__task__challenge__in=reader.organized.all()))


def _own(reader: User) -> Q:
    """Select what the reader's teams have submitted, and whatever the reader uploaded for an earlier team."""
    acts_for = Q(team__in=reader.memberships.values("team")) | Q(team__last_member=reader)
    return acts_for | Q(uploaded_by=reader, role=Submission.Role.ENTRY)


def require_materials(reader: Reader, phase: Phase) -> None:
    """A phase's kit, sample, manifest and attachments are for its participants, from its release on."""
    if not organizes(reader, phase.challenge):
        teams.require_team(reader, phase.challenge)
        if timezone.now() < (release := phases.release(phase)):
            message = f"The kit and data of {phase.title} are released on {phases.moment(release)}."
            raise Forbidden("not-released", message)


def attachments(reader: Reader, phase: Phase) -> QuerySet[Attachment]:
    require_materials(reader, phase)
    return phase.attachments.select_related("file")


@dataclass(frozen=True)
class Sight:
    """What one reader sees of one phase's scores. The first split is shown unless another is asked for."""

    splits: tuple[str, ...]  # Of the runs that the reader can open.
    boards: dict[str, str]  # The stored board that is shown for each split.
    feedback: str
    rivals: bool  # Whether the per-case values that the feedback has are shown for other teams too.


def sight(reader: Reader, phase: Phase, protocol: Protocol) -> Sight:
    if organizes(reader, phase.challenge):
        return _unveiled(phase, protocol, Feedback.FULL, rivals=True)
    return public_sight(phase, protocol)


def public_sight(phase: Phase, protocol: Protocol) -> Sight:
    """Everyone's but the organizers', and that of all mail."""
    if phase.revealed_at is not None:
        feedback = Feedback.SUMMARY if phase.feedback == Feedback.NONE else phase.feedback
        return _unveiled(phase, protocol, feedback, rivals=phase.rivals_cases)
    public = phases.public_split(phase, protocol)
    if public is None or phase.feedback == Feedback.NONE:
        return Sight((), {}, phase.feedback, rivals=False)
    frozen = phase.frozen_at is not None and phase.frozen_at <= timezone.now()
    shown = {public: (leaderboard_entries.Board.FROZEN if frozen else leaderboard_entries.Board.PUBLIC).value}
    return Sight((public,), {} if phase.board_hidden else shown, phase.feedback, phase.rivals_cases)


def _unveiled(phase: Phase, protocol: Protocol, feedback: str, *, rivals: bool) -> Sight:
    pairs = [
        (phases.public_split(phase, protocol), leaderboard_entries.Board.PUBLIC.value),
        (phases.private_split(phase, protocol), leaderboard_entries.Board.PRIVATE.value),
    ]
    shown = {split: board for split, board in (pairs[::-1] if phase.revealed_at else pairs) if split}
    return Sight(tuple(shown), shown, feedback, rivals)


def _choose(splits: Collection[str], asked: str | None) -> str | None:
    return next((split for split in splits if not asked or split == asked), None)


@dataclass(frozen=True)
class Board:
    phase: Phase
    protocol: Protocol
    split: str | None  # None if the reader may not see it. It then has no rows.
    splits: tuple[str, ...]
    rows: Rows

    @property
    def name(self) -> str | None:
        return self.rows.board

    def require_shown(self) -> str:
        """Its split."""
        if self.split is None:
            raise NotFound("hidden", "This board is hidden until the phase is revealed.")
        return self.split


def board(
    reader: Reader, phase: Phase, split: str | None = None, by: str | None = None, only: str | None = None
) -> Board:
    """`by` names a metric with its own board, and `only` a group or part of the cases."""
    protocol = phases.active_protocol(phase)
    seen = sight(reader, phase, protocol)
    shown = _choose(seen.boards, split)
    further = ranking_schemes.further_metric(protocol, by)
    if by and by != ranking_schemes.primary_metric(phase, protocol).name and not further:
        raise NotFound("no-board", "No board is ranked by that metric.")
    screen = None
    if shown and not (
        seen.rivals and _sees_every_case_value(seen, protocol) and _has_materials(reader, phase)
    ):
        screen = Screen(phase, protocol, shown)
    rows = Rows(phase, protocol, seen.boards[shown] if shown else None, further, only or "", screen)
    return Board(phase, protocol, shown, tuple(seen.boards), rows)


def case_metrics(reader: Reader, board: Board) -> list[Metric]:
    """List the metrics whose per-case values the reader sees for every submission on the leaderboard."""
    return own_case_metrics(reader, board) if sight(reader, board.phase, board.protocol).rivals else []


def own_case_metrics(reader: Reader, board: Board) -> list[Metric]:
    """List the metrics whose per-case values the reader sees for their own team's submissions."""
    feedback = sight(reader, board.phase, board.protocol).feedback
    if board.split is None or feedback not in (Feedback.CASES, Feedback.FULL):
        return []
    if not _has_materials(reader, board.phase):  # The cases' names are among them.
        return []
    metrics = board.protocol.metrics
    secret = set() if feedback == Feedback.FULL else _secret(metrics)
    return [m for m in metrics if m.aggregation != "set" and (m.of or m.name) not in secret]


def analysis(reader: Reader, board: Board) -> Any:
    """What the board's charts are drawn from, or None if it is hidden or pending."""
    by = board.rows.by.name if board.rows.by else ""
    found = statistics.analysis(board.protocol, board.name, by) if board.name else None
    if found:
        found["cuts"] = {cut: scores for cut, scores in found["cuts"].items() if cut in board.rows.cuts}
        if board.rows.method.primary not in case_metrics(reader, board):
            found |= {"cases": [], "hardest": []}
    return found


def snapshots(reader: Reader) -> QuerySet[Snapshot]:
    """They are taken of revealed boards alone. One that has been public stays so."""
    return Snapshot.objects.filter(Q(was_published=True) | Q(phase__task__challenge__in=challenges(reader)))


@dataclass(frozen=True)
class Run:
    """A submission as one reader sees it."""

    submission: Submission
    evaluation: Evaluation
    metrics: Values | None
    problems: list[Problem]
    result: Result | None = None
    splits: tuple[str, ...] = ()
    held: bool = False  # A hold that comes from a split which the reader cannot see does not show.
    withholds: bool = False  # Whether any subgroup or metric was left out, to hide single cases.

    def require_result(self) -> Result:
        if self.result is None:
            raise NotFound("not-found", "This run has no result to show.")
        return self.result


def status(reader: User, submission: Submission, split: str | None = None) -> Run:
    """Return what `run` does, but without the Result, which can have tens of thousands of cases."""
    evaluation = submission.active_evaluation()
    seen = sight(reader, submission.phase, evaluation.protocol)
    problems = [Problem.model_validate(problem) for problem in evaluation.problems]
    shown = _choose(seen.splits, split)
    if evaluation.status != Evaluation.Status.SCORED or shown is None:
        return Run(submission, evaluation, None, problems)
    stored, of_cases = evaluation.results.values_list("metrics", "problems").get(split=shown)
    # PostgreSQL reorders the keys of JSON, so restore the order of the protocol's metrics.
    order = {metric.name: place for place, metric in enumerate(evaluation.protocol.metrics)}
    metrics = {name: stored[name] for name in sorted(stored, key=lambda name: order.get(name, len(order)))}
    if screen := own_screen(seen, submission.phase, evaluation.protocol, shown):
        metrics = screen.values(metrics)
    if seen.feedback != Feedback.SUMMARY:
        problems += map(Problem.model_validate, of_cases)
    held = evaluation.is_held_in(seen.splits)
    return Run(submission, evaluation, metrics, list(dict.fromkeys(problems)), None, seen.splits, held)


def run(reader: User, submission: Submission, split: str | None = None) -> Run:
    evaluation = submission.active_evaluation()
    seen = sight(reader, submission.phase, evaluation.protocol)
    problems = [Problem.model_validate(problem) for problem in evaluation.problems]
    shown = _choose(seen.splits, split)
    if evaluation.status != Evaluation.Status.SCORED or shown is None:
        return Run(submission, evaluation, None, problems)
    stored = Result.model_validate_json(evaluation.results.get(split=shown).document)
    result = _cut(stored, seen.feedback, evaluation.protocol.metrics)
    if screen := own_screen(seen, submission.phase, evaluation.protocol, shown):
        screened = {"metrics": screen.values(result.metrics), "groups": screen.groups(result.groups)}
        result = result.model_copy(update=screened)
    if not organizes(reader, submission.phase.challenge):
        artifacts = [artifact for artifact in result.artifacts if not artifact.for_moderators]
        result = result.model_copy(update={"flags": [], "artifacts": artifacts})
    problems = list(dict.fromkeys([*problems, *result.problems]))
    withholds = (result.metrics, result.groups) != (stored.metrics, stored.groups)
    held = evaluation.is_held_in(seen.splits)
    return Run(submission, evaluation, result.metrics, problems, result, seen.splits, held, withholds)


def listed_runs(reader: User, phase: Phase, team: Team | None, split: str | None = None) -> list[Run]:
    """List the reader's own submissions, latest first and without their Results.

    Those of earlier teams are among them. An organizer who has no `team` gets the tests and baselines.
    """
    if phase.protocol is None:
        return []
    whose = Q(team=None) if team is None and organizes(reader, phase.challenge) else _own(reader)
    found = Evaluation.objects.shown_in(phase).filter(submission__in=phase.submissions.filter(whose))
    seen = sight(reader, phase, phase.protocol)
    shown = _choose(seen.splits, split) or ""
    scored = SplitResult.objects.filter(
        evaluation__in=found.filter(status=Evaluation.Status.SCORED), split=shown
    )
    metrics = dict(scored.values_list("evaluation", "metrics"))
    runs = []
    found = found.select_related("submission__team", "protocol")
    for evaluation in found.order_by("-submission__last_sent_at"):
        values = metrics.get(evaluation.pk)
        if values and (screen := own_screen(seen, phase, evaluation.protocol, shown)):
            values = screen.values(values)
        runs.append(
            Run(evaluation.submission, evaluation, values, [], held=evaluation.is_held_in(seen.splits))
        )
    return runs


def own_screen(seen: Sight, phase: Phase, protocol: Protocol, split: str) -> Screen | None:
    """Return what a team's own scores must pass through, unless it sees every per-case value anyway."""
    return None if _sees_every_case_value(seen, protocol) else Screen(phase, protocol, split)


def _sees_every_case_value(seen: Sight, protocol: Protocol) -> bool:
    return seen.feedback == Feedback.FULL or (
        seen.feedback == Feedback.CASES and not _secret(protocol.metrics)
    )


def _has_materials(reader: Reader, phase: Phase) -> bool:
    try:
        require_materials(reader, phase)
    except Refused:
        return False
    return True


def _secret(metrics: list[Metric]) -> set[str]:
    return {metric.of or metric.name for metric in metrics if metric.revealing}


def _cut(result: Result, feedback: str, metrics: list[Metric]) -> Result:
    if feedback == Feedback.FULL:
        return result
    if feedback == Feedback.SUMMARY:
        return result.model_copy(update={"cases": [], "problems": [], "artifacts": []})
    secret = _secret(metrics)

    def without_secrets(values: Values) -> Values:
        return {name: value for name, value in values.items() if name not in secret}

    def cut(case: CaseResult) -> CaseResult:
        parts = {name: without_secrets(values) for name, values in case.parts.items()}
        return case.model_copy(
            update={"metrics": without_secrets(case.metrics), "parts": parts, "revealing": {}}
        )

    artifacts = [artifact for artifact in result.artifacts if not artifact.revealing]
    return result.model_copy(update={"cases": [cut(case) for case in result.cases], "artifacts": artifacts})
