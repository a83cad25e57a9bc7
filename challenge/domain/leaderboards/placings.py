"""Read where the teams stand on many leaderboards at once, in two queries and without their scores."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q

from challenge.domain.leaderboards.leaderboard_entries import competition_ranks
from challenge.domain.leaderboards.rows import Rows
from challenge.domain.leaderboards.statistics import EntryStatistics, LeaderboardStatistics
from challenge.models import BoardEntry, Protocol, Statistics


@dataclass(frozen=True)
class Placing:
    """Where one of a team's rows stands on a leaderboard. The fields are those of a `Row`."""

    team_id: UUID
    team_name: str
    place: int | None
    standing: EntryStatistics | None
    not_for_prize: bool
    lacks_paper: bool


def load(leaderboards: Mapping[Protocol, Rows]) -> dict[Protocol, list[Placing]]:
    """Return the teams' placings on main leaderboards, which are given by their protocols.

    This also loads each leaderboard's `standings` and `pending`, so that reading those takes no query.
    """
    by_type = defaultdict(list)
    for protocol, rows in leaderboards.items():
        assert rows.by is None
        assert not rows.subgroup
        if rows.leaderboard_type:
            by_type[rows.leaderboard_type].append(protocol)
        if rows.needs_papers:
            by_type[BoardEntry.Board.WITHOUT_PAPER].append(protocol)
    shown = Q(pk__in=[])
    for leaderboard_type, protocols in by_type.items():
        shown |= Q(board=leaderboard_type, protocol__in=protocols)

    entries = defaultdict(list)
    stored_entries = BoardEntry.objects.filter(shown, metric="").order_by("badness", "received_at", "team")
    for entry in stored_entries.values_list(
        "protocol", "board", "submission", "team", "team__name", "team__not_for_prize", "badness", named=True
    ):
        entries[entry.protocol].append(entry)
    up_to_date = Statistics.objects.filter(shown, metric="", cut="", wanted=None).exclude(standings="")
    texts = dict(up_to_date.values_list("protocol", "standings"))

    placings: dict[Protocol, list[Placing]] = {}
    for protocol, rows in leaderboards.items():
        standings = LeaderboardStatistics.from_json(texts[protocol.pk]) if protocol.pk in texts else None
        rows.standings, rows.pending = standings, standings is None and protocol.pk in entries
        of_teams = [entry for entry in entries.get(protocol.pk, ()) if entry.team]
        competing = (entry for entry in of_teams if entry.board != BoardEntry.Board.WITHOUT_PAPER)
        ranks = competition_ranks({entry.submission: entry.badness for entry in competing})
        placings[protocol] = []
        for entry in of_teams:
            standing, _ = (standings and standings.of(entry.submission)) or (None, {})
            place = rows.place_of(ranks.get(entry.submission), standing)
            lacks_paper = entry.submission not in ranks
            placings[protocol].append(
                Placing(entry.team, entry.team__name, place, standing, entry.team__not_for_prize, lacks_paper)
            )
    return placings
