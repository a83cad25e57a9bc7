"""Work out which ranks would move if a phase were scored with other ground truth or settings, or ranked by
another scheme.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from django.utils import timezone

from challenge.domain.access import visibility
from challenge.domain.analysis import overall, statistics_job
from challenge.domain.analysis.case_statistics import CaseScores
from challenge.domain.common import phases
from challenge.domain.leaderboards import leaderboard_entries, ranking_schemes
from challenge.domain.leaderboards.leaderboard_entries import Entrant, LeaderboardType
from challenge.domain.leaderboards.rounds import Rounds
from challenge.domain.leaderboards.rows import Rows
from challenge.models import BoardEntry, Phase, Protocol

Ranks = dict[str, dict[Entrant, int]]  # By type of leaderboard: public, frozen or private.


@dataclass(frozen=True)
class Move:
    """A change in one team's rank."""

    name: str
    old: int | None  # None means that the team is not on the leaderboard.
    new: int | None


@dataclass(frozen=True)
class Scenario:
    """A real or hypothetical version of a phase, with its ranking settings and ground truth, for comparing
    ranks.
    """

    phase: Phase
    protocol: Protocol

    @cached_property
    def ranks(self) -> Ranks:
        """Compute the teams' ranks on each of the phase's leaderboards, without storing anything."""
        return {leaderboard_type: self._ranks_on(leaderboard_type) for leaderboard_type in self._entries}

    @property
    def problem(self) -> str:
        """Return why the ranking cannot be applied to the scores on some leaderboard, or "" if it can."""
        return next((scores.problem for scores in self._case_scores.values() if scores.problem), "")

    @cached_property
    def _entries(self) -> dict[str, list[BoardEntry]]:
        ranked_types = (LeaderboardType.PUBLIC, LeaderboardType.FROZEN, LeaderboardType.PRIVATE)
        entries: dict[str, list[BoardEntry]] = {each.value: [] for each in ranked_types}
        for entry in leaderboard_entries.compute(self.phase, self.protocol):
            if entry.team_id and not entry.metric and entry.board in entries:
                entries[entry.board].append(entry)
        return entries

    @cached_property
    def _case_scores(self) -> dict[str, CaseScores]:
        """Load each leaderboard's per-case scores, unless sorting the stored scores gives the ranks."""
        if ranking_schemes.of(self.phase, self.protocol).is_plain:
            return {}
        return {
            leaderboard_type: statistics_job.load_case_scores(self.phase, self.protocol, entries)
            for leaderboard_type, entries in self._entries.items()
        }

    def _ranks_on(self, leaderboard_type: str) -> dict[Entrant, int]:
        entries = self._entries[leaderboard_type]
        scores = self._case_scores.get(leaderboard_type)
        if scores is None:
            sort_keys = {(entry.team_id, entry.method): entry.badness for entry in entries}
            return leaderboard_entries.competition_ranks(sort_keys)
        standings = dict(zip(scores.submission_ids, scores.ranking().standings, strict=True))
        return {
            (entry.team_id, entry.method): rank
            for entry in entries
            if (rank := standings[entry.submission_id].rank)
        }

    @property
    def final_leaderboard(self) -> str:
        return leaderboard_entries.final_leaderboard(self.phase, self.protocol)

    @property
    def shown_leaderboard(self) -> str:
        """Return which of a phase's leaderboards, such as "public" or "private", visitors see by default, or
        "" if none.
        """
        return next(
            iter(visibility.publicly_visible_scores(self.phase, self.protocol).leaderboards.values()), ""
        )


def moves(before: Scenario, after: Scenario) -> dict[str, list[Move]]:
    """List the ranks that differ between two versions of a phase, under the title of each leaderboard that
    has any.
    """
    phase = before.phase
    tables = [
        (title, before.ranks[leaderboard_type], after.ranks[leaderboard_type])
        for leaderboard_type, title in _titles(phase).items()
    ]
    tables += _overall_tables(before, after)
    names: dict[UUID | None, str] = dict(phase.challenge.teams.values_list("pk", "name"))
    by_title: dict[str, list[Move]] = {}
    for title, old, new in tables:
        moved = [
            Move(
                ", ".join(filter(None, (names[team], method))),
                old.get((team, method)),
                new.get((team, method)),
            )
            for team, method in {**old, **new}
            if old.get((team, method)) != new.get((team, method))
        ]
        if moved:
            by_title[title] = sorted(moved, key=lambda move: (move.new is None, move.new or 0, move.name))
    return by_title


def _titles(phase: Phase) -> dict[str, str]:
    titles = {
        LeaderboardType.PUBLIC.value: "public leaderboard",
        LeaderboardType.PRIVATE.value: "private leaderboard",
    }
    if phase.revealed_at is None and phase.frozen_at and phase.frozen_at <= timezone.now():
        titles[LeaderboardType.PUBLIC.value] = "public leaderboard, as teams will see it after the reveal"
        return {LeaderboardType.FROZEN.value: "frozen leaderboard, which teams see now", **titles}
    return titles


def _overall_tables(
    before: Scenario, after: Scenario
) -> Iterator[tuple[str, dict[Entrant, int], dict[Entrant, int]]]:
    """Yield the title, old ranks and new ranks of each overall ranking that the phase is part of."""
    phase = before.phase
    for round_ in Rounds(phase.challenge).all() if phase.challenge.overall_board else []:
        if phase not in round_.phases:
            continue
        others = [Scenario(each, phases.active_protocol(each)) for each in round_.phases if each != phase]
        every, title = [before, after, *others], f"overall ranking of {round_.title}"
        final, shown = [each.final_leaderboard for each in every], [each.shown_leaderboard for each in every]
        versions = {title: final} if shown == final else {f"final {title}": final}
        if shown != final and all(shown):
            versions = {f"{title}, which teams see now": shown, **versions}
        for name, (old, new, *theirs) in versions.items():
            unchanged = list(map(_stored_ranks, others, theirs))
            yield (
                name,
                _overall_ranks([*unchanged, before.ranks[old]]),
                _overall_ranks([*unchanged, after.ranks[new]]),
            )


def _stored_ranks(other: Scenario, leaderboard_type: str) -> dict[Entrant, int]:
    rows = Rows(other.phase, other.protocol, leaderboard_type)
    if rows.pending and not rows.scheme.is_plain:
        return other.ranks[leaderboard_type]
    return {(row.team_id, row.method): row.place for row in rows if row.team_id and row.place}


def _overall_ranks(tasks: Iterable[Mapping[Entrant, int]]) -> dict[Entrant, int]:
    by_task = [
        overall.team_ranks((team, rank) for (team, _), rank in own.items() if team and rank) for own in tasks
    ]
    return {
        (team, ""): rank
        for team, rank in leaderboard_entries.competition_ranks(overall.rank_sums(by_task)).items()
    }
