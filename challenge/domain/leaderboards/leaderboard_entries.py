"""Decide which submission counts for each entrant of a leaderboard, and store those entries.

An entrant is a team or, in a phase that ranks methods, one of a team's methods.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, TypeVar
from uuid import UUID

from django.db.models import Q

from challenge.domain.common import locks, phases
from challenge.domain.leaderboards import ranking_schemes, statistics
from challenge.models import BoardEntry, Evaluation, Phase, Protocol, Sanction, SplitResult, Submission, Team
from evaluation.contract import Metric, Values

K = TypeVar("K")
LeaderboardType = BoardEntry.Board
Entrant = tuple[UUID | None, str]  # A team's id and a method's name. A baseline has no team.


class BestSoFar(NamedTuple):
    """A submission that was the best on its leaderboard at the time when it arrived."""

    received_at: datetime
    score: float
    team_id: UUID


@dataclass(frozen=True)
class _Candidate:
    """A scored submission that could be picked to represent its team on a leaderboard."""

    id: UUID
    received_at: datetime
    last_sent_at: datetime
    chosen: bool
    held: bool  # It is held for a reason that only the private split shows, so it counts only in public.
    metrics: dict[str | None, Values]  # By split.

    def score(self, metric: Metric, split: str | None) -> float | None:
        return self.metrics.get(split, {}).get(metric.name)


def split_of(phase: Phase, protocol: Protocol, leaderboard_type: str) -> str | None:
    """Return the name of the set of test cases that a type of leaderboard is scored on, or None if the phase
    lacks it.
    """
    if listed_on(phase, protocol, leaderboard_type) == LeaderboardType.PRIVATE:
        return phases.private_split(phase, protocol)
    return phases.public_split(phase, protocol)


def final_leaderboard(phase: Phase, protocol: Protocol) -> str:
    """Return which leaderboard gives a phase's final ranking: "private" if it has private test cases, else
    "public".
    """
    return (
        LeaderboardType.PRIVATE if phases.private_split(phase, protocol) else LeaderboardType.PUBLIC
    ).value


def listed_on(phase: Phase, protocol: Protocol, entry_type: str) -> str:
    """Return the type of the leaderboard that shows the entries that are stored under `entry_type`."""
    return final_leaderboard(phase, protocol) if entry_type == LeaderboardType.WITHOUT_PAPER else entry_type


def needs_papers(phase: Phase, protocol: Protocol, leaderboard_type: str | None) -> bool:
    """Return whether a leaderboard ranks only the teams that have sent a method paper.

    That is so for the final leaderboard of a phase that requires papers, from the reveal on.
    """
    is_in_force = phase.paper == Phase.PaperRule.REQUIRED and phase.revealed_at is not None
    return is_in_force and leaderboard_type == final_leaderboard(phase, protocol)


def _ranks_team(phase: Phase, protocol: Protocol) -> Callable[[str, UUID | None], bool]:
    """Return a function that tells whether a type of leaderboard takes a team, or a baseline for None."""
    final = final_leaderboard(phase, protocol)
    if not needs_papers(phase, protocol, final):
        return lambda leaderboard_type, team_id: True
    admitted = {None, *phase.papers.counting().values_list("team", flat=True)}
    return lambda leaderboard_type, team_id: leaderboard_type != final or team_id in admitted


def sort_key_of(metric: Metric, values: Mapping[str, float | None]) -> float:
    """Return a key that sorts scores by one metric, with the best first and a missing value last."""
    value = values.get(metric.name)
    if value is None:
        return math.inf
    return -value if metric.higher_is_better else value


def compute(phase: Phase, protocol: Protocol, team: Team | None = None) -> Iterator[BoardEntry]:
    """Yield the unsaved rows of all a phase's leaderboards, for one team or for all.

    The scores are those computed with `protocol`, which is one version of the ground truth and settings.
    """
    metrics = protocol.metrics
    ranking_metrics = {"": ranking_schemes.primary_metric(phase, protocol)}
    ranking_metrics |= {metric.name: metric for metric in metrics if metric.own_board}
    selector = _Selector(
        public_split=phases.public_split(phase, protocol),
        private_split=phases.private_split(phase, protocol),
        frozen_at=phase.frozen_at,
        caveats=[metric.name for metric in metrics if metric.caveat],
    )
    takes = _ranks_team(phase, protocol)
    for (team_id, method), candidates in _candidates_by_entrant(phase, protocol, team):
        for name, metric in ranking_metrics.items():
            for leaderboard_type, split, counting in selector.select(candidates, metric, is_primary=not name):
                if counting is None or counting.score(metric, split) is None:
                    continue
                yield BoardEntry(
                    protocol=protocol,
                    board=leaderboard_type
                    if takes(leaderboard_type, team_id)
                    else LeaderboardType.WITHOUT_PAPER,
                    metric=name,
                    team_id=team_id,
                    method=method,
                    submission_id=counting.id,
                    metrics=counting.metrics[split],
                    badness=sort_key_of(metric, counting.metrics[split]),
                    received_at=counting.received_at,
                )


@dataclass(frozen=True)
class _Selector:
    """The rules by which one submission of a team (or of a team's method) is picked for each leaderboard of a
    phase.
    """

    public_split: str | None
    private_split: str | None
    frozen_at: datetime | None
    caveats: list[str]  # The metrics that measure how much of a score is still provisional.

    def select(
        self, candidates: Sequence[_Candidate], metric: Metric, *, is_primary: bool
    ) -> Iterator[tuple[str, str | None, _Candidate | None]]:
        """Pick the submission that represents a team on each of a phase's leaderboards.

        Yield the leaderboard's type, the name of its set of test cases, and the submission or None.
        """
        yield LeaderboardType.PUBLIC, self.public_split, self._best_in_public(candidates, metric)
        eligible = [candidate for candidate in candidates if not candidate.held]
        if not is_primary:  # A further leaderboard skips the submissions that have no value of its metric.
            eligible = [each for each in eligible if each.score(metric, self.private_split) is not None]
        yield LeaderboardType.PRIVATE, self.private_split, self._final(eligible, metric)
        if self.frozen_at:
            before_freeze = [each for each in candidates if each.received_at <= self.frozen_at]
            yield LeaderboardType.FROZEN, self.public_split, self._best_in_public(before_freeze, metric)

    def _best_in_public(self, candidates: Iterable[_Candidate], metric: Metric) -> _Candidate | None:
        def sort_key(candidate: _Candidate) -> tuple[float, float, datetime]:
            # Rated submissions come first, so that a provisional score cannot replace a lower, rated one.
            values = candidate.metrics[self.public_split]
            provisional = round(sum(values[name] or 0 for name in self.caveats), 9)
            return provisional, sort_key_of(metric, values), candidate.received_at

        scored = (each for each in candidates if each.score(metric, self.public_split) is not None)
        return min(scored, key=sort_key, default=None)

    def _final(self, candidates: Sequence[_Candidate], metric: Metric) -> _Candidate | None:
        """Return the submission that a team chose as final, else its best on the public cases, else its
        latest.
        """
        if not candidates:
            return None
        preferred = _chosen_or_latest(candidates)
        if preferred.chosen:
            return preferred
        return self._best_in_public(candidates, metric) or preferred


def chosen_or_latest(phase: Phase, protocol: Protocol) -> list[UUID]:
    """Return the ids of a phase's baselines, and of the submission that each team chose as final, or else its
    latest.

    If the phase ranks a team's methods separately, there is one submission for each method.
    """
    submission_ids = []
    for _, candidates in _candidates_by_entrant(phase, protocol, None):
        if eligible := [candidate for candidate in candidates if not candidate.held]:
            submission_ids.append(_chosen_or_latest(eligible).id)
    return submission_ids


def _chosen_or_latest(candidates: Sequence[_Candidate]) -> _Candidate:
    return max(candidates, key=lambda candidate: (candidate.chosen, candidate.last_sent_at))


def _candidates_by_entrant(
    phase: Phase, protocol: Protocol, team: Team | None
) -> list[tuple[Entrant, Sequence[_Candidate]]]:
    """Group a phase's scored submissions by the leaderboard row they compete for: a team, a team's method or
    a baseline.

    A submission that awaits review only because of its private test cases is kept until the final results are
    published, so that the public leaderboard gives nothing away.
    """
    competing = Q(team__sanction=Sanction.NONE) & ~Q(team__in=phase.departed.all())
    submissions = phase.submissions.filter(
        competing | Q(role=Submission.Role.BASELINE), sanction=Sanction.NONE
    )
    results = SplitResult.objects.filter(
        evaluation__protocol=protocol,
        evaluation__status=Evaluation.Status.SCORED,
        evaluation__submission__in=submissions if team is None else submissions.filter(team=team),
    )
    names = ("team", "method", "id", "received_at", "last_sent_at", "chosen")
    fields = (f"evaluation__submission__{name}" for name in names)
    rows = results.values_list("split", "metrics", "evaluation__held", "evaluation__holds", *fields)
    public_split = phases.public_split(phase, protocol)
    by_entrant: dict[Entrant, dict[UUID, _Candidate]] = defaultdict(dict)
    for split, metrics, held, holds, team_id, method, id_, received_at, last_sent_at, chosen in rows:
        if held and (phase.revealed_at or holds.get(public_split)):
            continue
        candidates = by_entrant[team_id, method if team_id and phase.ranks_methods else ""]
        if id_ not in candidates:
            candidates[id_] = _Candidate(id_, received_at, last_sent_at, chosen, held, metrics={})
        candidates[id_].metrics[split] = metrics
    baselines = by_entrant.pop((None, ""), {}).values()
    return [
        *((entrant, list(candidates.values())) for entrant, candidates in by_entrant.items()),
        *(((None, ""), [baseline]) for baseline in baselines),
    ]


def refresh(phase: Phase, team: Team | None = None) -> None:
    """Recompute and store a phase's leaderboard entries from its current scores, for one team or all."""
    locks.require_phase_lock(phase)
    if phase.protocol is None:
        return
    stored = BoardEntry.objects.filter(protocol=phase.protocol)
    stale = stored if team is None else stored.filter(team=team)
    before = set(stale.values_list("board", "metric", "submission"))
    stale.delete()
    entries = BoardEntry.objects.bulk_create(compute(phase, phase.protocol, team))
    after = {(entry.board, entry.metric, entry.submission_id) for entry in entries}
    # An unchanged leaderboard must keep its statistics. If they turned pending, a reader could tell that a
    # hidden leaderboard has changed.
    changed = before | after if team is None else before ^ after
    statistics.mark_outdated(
        phase, {(listed_on(phase, phase.protocol, entry_type), metric) for entry_type, metric, _ in changed}
    )


def best_over_time(
    phase: Phase, protocol: Protocol, leaderboard_type: str, metric: Metric
) -> list[BestSoFar]:
    """List each submission that set a new best score on a leaderboard, earliest first.

    The private leaderboard considers only final submissions, since no other's private score is shown.
    """
    split = split_of(phase, protocol, leaderboard_type)
    entries = BoardEntry.objects.filter(protocol=protocol, board=leaderboard_type)
    final_ids = (
        set(entries.values_list("submission", flat=True))
        if leaderboard_type == LeaderboardType.PRIVATE
        else None
    )
    until = phase.frozen_at if leaderboard_type == LeaderboardType.FROZEN else None
    takes = _ranks_team(phase, protocol)
    scored = []
    for (team_id, _), candidates in _candidates_by_entrant(phase, protocol, None):
        if not takes(leaderboard_type, team_id):
            continue
        for candidate in candidates:
            score = candidate.score(metric, split)
            is_shown = final_ids is None or candidate.id in final_ids
            is_in_time = until is None or candidate.received_at <= until
            if team_id and score is not None and is_shown and is_in_time:
                scored.append(BestSoFar(candidate.received_at, score, team_id))
    sign = 1 if metric.higher_is_better else -1
    best: list[BestSoFar] = []
    for submission in sorted(scored):
        if not best or sign * submission.score > sign * best[-1].score:
            best.append(submission)
    return best


def competition_ranks(sort_keys: Mapping[K, float]) -> dict[K, int]:
    """Rank items by their sort keys, lowest first. Tied items share the better rank, as in 1, 2, 2, 4."""
    ordered = sorted(sort_keys.values())
    return {item: bisect_left(ordered, key) + 1 for item, key in sort_keys.items()}
