"""What switching a re-score, or ranking in another way, would change."""

import copy
import hashlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast
from uuid import UUID

from challenge.domain.access import visibility
from challenge.domain.common import phases, rubrics
from challenge.domain.common.disclosures import Disclosure
from challenge.domain.leaderboards import ranking_schemes
from challenge.domain.protocols import case_changes, rank_previews
from challenge.domain.protocols.rank_previews import Scenario
from challenge.models import Evaluation, Phase, Protocol, Rescore, SplitResult, Submission
from evaluation import wording
from evaluation.contract import Problem, Values


@dataclass(frozen=True)
class Change:
    name: str
    old: Any
    new: Any


@dataclass
class Outcome:
    status: str
    metrics: dict[str, Values] = field(default_factory=dict)  # By split.


@dataclass(frozen=True)
class RunChange:
    submission: Submission
    old_status: str
    new_status: str
    scores: list[Change]
    problem: str  # Why it would be invalid.


def _digest(shown: object) -> str:
    """Identify what a preview shows, so that its confirmation can be refused once that is out of date."""
    return hashlib.sha256(repr(shown).encode()).hexdigest()


@dataclass(frozen=True)
class RankingPreview:
    ranked_by: str
    ranks: dict[str, list[rank_previews.Move]]

    @property
    def digest(self) -> str:
        return _digest(self)


@dataclass(frozen=True)
class Preview:
    files: list[Change]
    rules: list[Change]
    cases: case_changes.CaseChanges
    new_warnings: list[Problem]  # About the ground truth to come, and not about the one in use.
    kept_warnings: list[Problem]  # About both.
    runs: list[RunChange]
    ranks: dict[str, list[rank_previews.Move]]

    @property
    def digest(self) -> str:
        """Leave out the scores: an upload that moves no rank must not keep a busy phase from switching."""
        changed_status = [run for run in self.runs if run.old_status != run.new_status]
        return _digest(replace(self, runs=changed_status))

    @property
    def disclosures(self) -> list[Disclosure]:
        if not self.cases.made_public:
            return []
        count = wording.count(len(self.cases.made_public), "private case")
        return [Disclosure("cases", f"The scores on {count} become public.")]

    @property
    def newly_invalid(self) -> list[RunChange]:
        return [run for run in self.runs if run.new_status == Evaluation.Status.INVALID != run.old_status]


def preview(rescore: Rescore) -> Preview:
    phase, old, new = rescore.phase, rubrics.of(rescore.old), rubrics.of(rescore.new)
    rules = [
        {"verifier version": r.verifier_version, "ratings": r.ratings_sha256 and r.ratings_sha256[:8]}
        | r.settings
        | {f"model {k}": v for k, v in r.models.items()}
        for r in (old, new)
    ]
    known = set(old.warnings)
    return Preview(
        files=_changes(old.files, new.files),
        rules=_changes(rules[0], rules[1]),
        cases=case_changes.between(phase, old, new),
        new_warnings=[warning for warning in new.warnings if warning not in known],
        kept_warnings=[warning for warning in new.warnings if warning in known],
        runs=_run_changes(rescore),
        ranks=rank_previews.moves(Scenario(phase, rescore.old), Scenario(phase, rescore.new)),
    )


def of_method(phase: Phase, values: Mapping[str, Any]) -> RankingPreview:
    """Show which ranks would change if the phase had these values."""
    protocol, changed = phases.active_protocol(phase), copy.copy(phase)
    vars(changed).update(values)
    ranking_schemes.require_rankable(changed, protocol.metrics)
    moves = rank_previews.moves(Scenario(phase, protocol), Scenario(changed, protocol))
    return RankingPreview(str(ranking_schemes.of(changed, protocol)), moves)


def teams_that_would_notice(rescore: Rescore) -> set[UUID]:
    """Only by what teams can see: to be told, or not, must give nothing private away."""

    def seen_under(protocol: Protocol) -> dict[UUID, dict[Any, Any]]:
        sight, seen = (
            visibility.public_sight(rescore.phase, protocol),
            defaultdict[UUID, dict[Any, Any]](dict),
        )
        outcomes, ranks = _outcomes(protocol), rank_previews.ranks(rescore.phase, protocol)
        for id_, team in rescore.phase.submissions.exclude(team=None).values_list("pk", "team"):
            seen[team][id_] = outcomes[id_].status, [outcomes[id_].metrics.get(s) for s in sight.splits]
        for board in sight.boards.values():
            for (entrant, method), rank in ranks[board].items():
                seen[cast(UUID, entrant)][board, method] = rank
        return seen

    old, new = seen_under(rescore.old), seen_under(rescore.new)
    return {team for team in old if old[team] != new[team]}


def _run_changes(rescore: Rescore) -> list[RunChange]:
    old, new = _outcomes(rescore.old), _outcomes(rescore.new)
    labels = {metric.name: metric.label for metric in (*rescore.old.metrics, *rescore.new.metrics)}
    problems = dict(rescore.new.evaluations.filter(status="invalid").values_list("submission", "problems"))

    def scores(outcome: Outcome) -> dict[str, float | None]:
        return {
            labels[name] if split == "all" else f"{labels[name]}, {split}": value
            for split, values in outcome.metrics.items()
            for name, value in values.items()
        }

    return [
        RunChange(
            submission,
            old[id_].status,
            new[id_].status,
            _changes(scores(old[id_]), scores(new[id_])),
            problems[id_][0]["message"] if id_ in problems else "",
        )
        for submission in rescore.phase.submissions.select_related("team").order_by("-received_at", "pk")
        if (id_ := submission.pk) in old and id_ in new
        if new[id_].status not in Evaluation.UNFINISHED and old[id_] != new[id_]
    ]


def _outcomes(protocol: Protocol) -> dict[UUID, Outcome]:
    outcomes = {
        id_: Outcome(status) for id_, status in protocol.evaluations.values_list("submission", "status")
    }
    scored = SplitResult.objects.filter(
        evaluation__protocol=protocol, evaluation__status=Evaluation.Status.SCORED
    )
    for id_, split, metrics in scored.values_list("evaluation__submission", "split", "metrics"):
        if id_ in outcomes:  # It may have arrived between the two queries.
            outcomes[id_].metrics[split] = metrics
    return outcomes


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[Change]:
    found = (Change(key, old.get(key), new.get(key)) for key in {**old, **new})
    return sorted((change for change in found if change.old != change.new), key=lambda change: change.name)
