"""Preview what a re-score, or a change of ranking scheme, would change before the organizers confirm it."""

import copy
import hashlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import cast
from uuid import UUID

from challenge.domain.access import visibility
from challenge.domain.common import phases, rubrics
from challenge.domain.common.disclosures import Disclosure
from challenge.domain.errors import Refused
from challenge.domain.leaderboards import ranking_checks, ranking_schemes
from challenge.domain.protocols import case_changes, rank_previews
from challenge.domain.protocols.rank_previews import Scenario
from challenge.models import Evaluation, Phase, Protocol, Rescore, SplitResult, Submission
from evaluation import wording
from evaluation.contract import Problem, Values
from evaluation.pipeline.rubric import Rubric


@dataclass(frozen=True)
class Change:
    """One line in the preview of a change to a phase's scoring: a file, setting or score, with its old and
    new value.
    """

    name: str
    old: object
    new: object


@dataclass
class Outcome:
    """A submission's status and scores with one version of the ground truth and settings."""

    status: str
    metrics: dict[str, Values] = field(default_factory=dict)  # By split.


@dataclass(frozen=True)
class SubmissionChange:
    """How a re-score would change one submission's status or scores."""

    submission: Submission
    old_status: str
    new_status: str
    scores: list[Change]
    problem: str  # If the submission would become invalid, the reason.


def _digest(shown: object) -> str:
    """Return a digest of what a preview shows, so that a confirmation of an outdated
    preview can be refused.
    """
    return hashlib.sha256(repr(shown).encode()).hexdigest()


@dataclass(frozen=True)
class RankingPreview:
    """The ranks that would move on each leaderboard under another ranking scheme."""

    ranked_by: str
    part_columns: list[str]  # The labels of the metrics that would have a column for each part.
    ranks: dict[str, list[rank_previews.Move]]

    @property
    def digest(self) -> str:
        return _digest(self)


@dataclass(frozen=True)
class RankingChange:
    """How new settings, such as another preset, would change the way in which a phase is ranked."""

    old: str
    new: str
    # The ranking that comes with the new settings, if the organizers' own choices keep it from applying.
    overridden: str
    problem: str  # Why the teams could not be ranked with the new scores, if they could not.


@dataclass(frozen=True)
class Preview:
    """Everything that switching a phase to new ground truth or settings would change: files, settings, cases,
    scores and ranks.
    """

    files: list[Change]
    rules: list[Change]
    cases: case_changes.CaseChanges
    new_warnings: list[Problem]  # Warnings about the new ground truth that the present one does not have.
    kept_warnings: list[Problem]  # Warnings that both have.
    submissions: list[SubmissionChange]
    ranking: RankingChange
    ranks: dict[str, list[rank_previews.Move]]

    @property
    def digest(self) -> str:
        """Return a digest of a re-score's preview, leaving out the scores.

        In a busy phase, new submissions that move no rank must not keep the organizers from confirming the
        change.
        """
        changed_status = [change for change in self.submissions if change.old_status != change.new_status]
        return _digest(replace(self, submissions=changed_status))

    @property
    def disclosures(self) -> list[Disclosure]:
        if not self.cases.made_public:
            return []
        count = wording.count(len(self.cases.made_public), "private case")
        return [Disclosure("cases", f"Applying this re-score makes the scores on {count} public.")]

    @property
    def newly_invalid(self) -> list[SubmissionChange]:
        invalid = Evaluation.Status.INVALID
        return [
            each for each in self.submissions if each.new_status == invalid and each.old_status != invalid
        ]


def preview(rescore: Rescore) -> Preview:
    """Work out what applying a re-score's new scores would change, without changing anything."""
    phase = rescore.phase
    old = rubrics.of(rescore.old)
    new = rubrics.of(rescore.new)
    known = _warnings_seen_before(old, new, same_settings=rescore.old.settings == rescore.new.settings)
    before, after = Scenario(phase, rescore.old), Scenario(phase, rescore.new)
    return Preview(
        files=_changes(old.files, new.files),
        rules=_changes(_rules(rescore.old, old), _rules(rescore.new, new)),
        cases=case_changes.between(phase, old, new),
        new_warnings=[warning for warning in new.warnings if warning not in known],
        kept_warnings=[warning for warning in new.warnings if warning in known],
        submissions=_submission_changes(rescore),
        ranking=_ranking_change(before, after),
        ranks=rank_previews.moves(before, after),
    )


def _ranking_change(before: Scenario, after: Scenario) -> RankingChange:
    new = str(ranking_schemes.of(after.phase, after.protocol))
    supplied = str(ranking_schemes.default_of(after.protocol)) if after.protocol.ranking else new
    return RankingChange(
        old=str(ranking_schemes.of(before.phase, before.protocol)),
        new=new,
        overridden="" if supplied == new else supplied,
        problem=after.problem,
    )


def _warnings_seen_before(old: Rubric, new: Rubric, *, same_settings: bool) -> set[Problem]:
    """Return the warnings about a phase's new ground truth that its previous ground truth raised too.

    For unchanged files and settings, warnings are matched by their codes, since newer scoring code may word
    them differently. Otherwise the whole text must match, because it lists the affected cases.
    """
    if old.truth_sha256 != new.truth_sha256 or not same_settings:
        return set(old.warnings) & set(new.warnings)
    subjects = {(warning.code, warning.file, warning.case) for warning in old.warnings}
    return {warning for warning in new.warnings if (warning.code, warning.file, warning.case) in subjects}


def _rules(protocol: Protocol, rubric: Rubric) -> dict[str, object]:
    """Return by name what a phase's scores depend on besides the ground truth: code version, ratings,
    settings and models.
    """
    return {
        "verifier version": rubric.verifier_version,
        "ratings": rubric.ratings_sha256 and rubric.ratings_sha256[:8],
        **protocol.settings,
        **{f"model {name}": version for name, version in rubric.models.items()},
        **_algorithm_rules(protocol),
    }


def _algorithm_rules(protocol: Protocol) -> dict[str, object]:
    if protocol.algorithm is None:
        return {}
    settings = dict(protocol.algorithm)
    limits = settings.pop("limits")
    return {
        "hidden inputs": f"{protocol.inputs_name} ({str(protocol.inputs_id)[:8]})",
        **{f"algorithm {name}": value for name, value in settings.items()},
        **{f"algorithm limit {name}": value for name, value in limits.items()},
    }


def cases_to_run_again(rescore: Rescore) -> int:
    """Count the cases, including examples, on which a re-score cannot reuse the algorithms' outputs."""
    if rescore.new.algorithm is None:
        return 0
    changed = rescore.new.batches.exclude(key__in=rescore.old.batches.values("key"))
    return sum(map(len, changed.values_list("cases", flat=True)))


def preview_ranking(phase: Phase, values: Mapping[str, object]) -> RankingPreview:
    """Work out which teams' ranks would move if a phase's ranking settings were changed to `values`, without
    saving them.
    """
    protocol, changed = phases.active_protocol(phase), copy.copy(phase)
    vars(changed).update(values)
    ranking_checks.require_rankable(changed, protocol)
    after = Scenario(changed, protocol)
    if after.problem:
        raise Refused("ranking", after.problem)
    scheme = ranking_schemes.of(changed, protocol)
    moves = rank_previews.moves(Scenario(phase, protocol), after)
    return RankingPreview(str(scheme), [metric.label for metric in scheme.part_columns], moves)


def teams_that_would_notice(rescore: Rescore) -> set[UUID]:
    """Return the ids of the teams whose visible status, score or rank a re-score would change.

    Private scores are ignored, because being notified, or not, must not reveal anything about them.
    """

    def seen_under(protocol: Protocol) -> dict[UUID, dict[object, object]]:
        visible = visibility.publicly_visible_scores(rescore.phase, protocol)
        outcomes = _outcomes(protocol)
        ranks = Scenario(rescore.phase, protocol).ranks
        by_team: dict[UUID, dict[object, object]] = defaultdict(dict)
        for id_, team_id in rescore.phase.submissions.exclude(team=None).values_list("pk", "team"):
            outcome = outcomes[id_]
            by_team[team_id][id_] = (outcome.status, [outcome.metrics.get(split) for split in visible.splits])
        for leaderboard_type in visible.leaderboards.values():
            for (entrant, method), rank in ranks[leaderboard_type].items():
                by_team[cast(UUID, entrant)][leaderboard_type, method] = rank
        return by_team

    old = seen_under(rescore.old)
    new = seen_under(rescore.new)
    return {team_id for team_id in old if old[team_id] != new[team_id]}


def _submission_changes(rescore: Rescore) -> list[SubmissionChange]:
    old, new = _outcomes(rescore.old), _outcomes(rescore.new)
    labels = {metric.name: metric.label for metric in (*rescore.old.metrics, *rescore.new.metrics)}
    problems = dict(rescore.new.evaluations.filter(status="invalid").values_list("submission", "problems"))

    def scores(outcome: Outcome) -> dict[str, float | None]:
        return {
            labels[name] if split == "all" else f"{labels[name]}, {split}": value
            for split, values in outcome.metrics.items()
            for name, value in values.items()
        }

    changes = []
    for submission in rescore.phase.submissions.select_related("team").order_by("-received_at", "pk"):
        before = old.get(submission.pk)
        after = new.get(submission.pk)
        if before is None or after is None or after.status in Evaluation.UNFINISHED or before == after:
            continue
        problem = ""
        if submission.pk in problems:
            errors = (each["message"] for each in problems[submission.pk] if each["severity"] == "error")
            problem = next(errors, "The algorithm has no score on the hidden cases. Its runs say why.")
        changed_scores = _changes(scores(before), scores(after))
        changes.append(SubmissionChange(submission, before.status, after.status, changed_scores, problem))
    return changes


def _outcomes(protocol: Protocol) -> dict[UUID, Outcome]:
    outcomes = {
        id_: Outcome(status) for id_, status in protocol.evaluations.values_list("submission", "status")
    }
    scored = SplitResult.objects.filter(
        evaluation__protocol=protocol, evaluation__status=Evaluation.Status.SCORED
    )
    for id_, split, metrics in scored.values_list("evaluation__submission", "split", "metrics"):
        # A submission may have arrived between the two queries.
        if id_ in outcomes:
            outcomes[id_].metrics[split] = metrics
    return outcomes


def _changes(old: Mapping[str, object], new: Mapping[str, object]) -> list[Change]:
    pairs = (Change(key, old.get(key), new.get(key)) for key in {**old, **new})
    return sorted((change for change in pairs if change.old != change.new), key=lambda change: change.name)
