"""Work out which ranks would move if a phase were scored or ranked in another way."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from django.utils import timezone

from challenge.domain.access import visibility
from challenge.domain.analysis import overall, statistics_job
from challenge.domain.common import phases
from challenge.domain.leaderboards import leaderboard_entries, ranking_schemes
from challenge.domain.leaderboards.leaderboard_entries import Board, Entry
from challenge.domain.leaderboards.rounds import Rounds
from challenge.domain.leaderboards.rows import Rows
from challenge.models import BoardEntry, Phase, Protocol

Ranks = dict[str, dict[Entry, int]]  # By stored leaderboard.


@dataclass(frozen=True)
class Move:
    name: str
    old: int | None  # None is off the leaderboard.
    new: int | None


@dataclass(frozen=True)
class Scenario:
    """A phase with settings and a protocol, neither of which need be the stored ones."""

    phase: Phase
    protocol: Protocol

    @cached_property
    def ranks(self) -> Ranks:
        return ranks(self.phase, self.protocol)

    @property
    def final_board(self) -> str:
        return leaderboard_entries.final_board(self.phase, self.protocol)

    @property
    def shown_board(self) -> str:
        """Return the stored leaderboard that the public sees first, or "" if it sees none."""
        return next(iter(visibility.public_sight(self.phase, self.protocol).boards.values()), "")


def moves(before: Scenario, after: Scenario) -> dict[str, list[Move]]:
    """List the ranks that differ, by the title of each leaderboard and overall ranking that has any."""
    phase = before.phase
    tables = [(title, before.ranks[board], after.ranks[board]) for board, title in _titles(phase).items()]
    tables += _overall_tables(before, after)
    names: dict[UUID | None, str] = dict(phase.challenge.teams.values_list("pk", "name"))
    found: dict[str, list[Move]] = {}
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
            found[title] = sorted(moved, key=lambda move: (move.new is None, move.new or 0, move.name))
    return found


def ranks(phase: Phase, protocol: Protocol) -> Ranks:
    """Rank every leaderboard of the phase under its ranking scheme, without storing anything."""
    entries = [
        entry for entry in leaderboard_entries.derive(phase, protocol) if entry.team_id and not entry.metric
    ]

    def of(own: list[BoardEntry]) -> dict[Entry, int]:
        if ranking_schemes.of(phase, protocol).is_plain:
            return leaderboard_entries.ranked({(entry.team_id, entry.method): entry.badness for entry in own})
        field = statistics_job.field_of(phase, protocol, own)
        by_run = {run: each.rank for run, each in zip(field.runs, field.ranking().standings, strict=True)}
        return {(entry.team_id, entry.method): by_run[entry.submission_id] or 0 for entry in own}

    return {board: of([entry for entry in entries if entry.board == board]) for board in Board.values}


def _titles(phase: Phase) -> dict[str, str]:
    titles = {Board.PUBLIC.value: "public board", Board.PRIVATE.value: "private board"}
    if phase.revealed_at is None and phase.frozen_at and phase.frozen_at <= timezone.now():
        titles[Board.PUBLIC.value] = "public board, as teams will see it after the reveal"
        return {Board.FROZEN.value: "frozen board, which teams see now", **titles}
    return titles


def _overall_tables(
    before: Scenario, after: Scenario
) -> Iterator[tuple[str, dict[Entry, int], dict[Entry, int]]]:
    phase = before.phase
    for round_ in Rounds(phase.challenge).all() if phase.challenge.overall_board else []:
        if phase not in round_.phases:
            continue
        others = [Scenario(each, phases.active_protocol(each)) for each in round_.phases if each != phase]
        every, title = [before, after, *others], f"overall ranking of {round_.title}"
        final, shown = [each.final_board for each in every], [each.shown_board for each in every]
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


def _stored_ranks(other: Scenario, board: str) -> dict[Entry, int]:
    rows = Rows(other.phase, other.protocol, board)
    if rows.pending and not rows.method.is_plain:
        return other.ranks[board]
    return {(row.team_id, row.method): row.place for row in rows if row.team_id and row.place}


def _overall_ranks(tasks: Iterable[Mapping[Entry, int]]) -> dict[Entry, int]:
    by_task = [
        overall.team_ranks((team, rank) for (team, _), rank in own.items() if team and rank) for own in tasks
    ]
    return {(team, ""): rank for team, rank in leaderboard_entries.ranked(overall.rank_sums(by_task)).items()}
