"""The charts of a board that a reader may see."""

from collections.abc import Iterator
from datetime import datetime
from uuid import UUID

from challenge.domain.access import visibility
from challenge.domain.analysis.case_statistics import CHARTED
from challenge.web.common.tables import subgroup_name
from challenge.web.leaderboards.charts import ranks, scores
from challenge.web.leaderboards.charts.canvas import Figure


def figures(reader: visibility.Reader, board: visibility.Board) -> Iterator[Figure]:
    """Yield none while its statistics are pending. A subgroup has only the chart of its scores."""
    if board.rows.cut:
        if best := board.rows.ranked()[:CHARTED]:
            yield scores.intervals(best, board.rows.method.primary, subgroup_name(board))
        return
    found, standings, method = visibility.analysis(reader, board), board.rows.standings, board.rows.method
    rows = board.rows.of_runs([UUID(run) for run in found["runs"]]) if found else []
    if not rows or not standings or len(rows) != len(found["runs"]):
        return
    names, metric = [row.name for row in rows], method.primary
    yield scores.intervals(rows, metric)
    if found["cases"]:
        yield scores.by_case(names, found["cases"], metric)
    if found["cuts"]:
        yield scores.heat_map(names, found["cuts"], metric)
    if len(rows) > 1:
        if found["rank_counts"]:
            yield ranks.stability(names, found["rank_counts"], standings.tau_median)
        if found["beats"]:
            yield ranks.significance(names, found["beats"], metric)
        if found["schemes"]:
            yield ranks.schemes(names, found["schemes"], method.scheme)
    if found["hardest"]:
        yield scores.hardest(found["hardest"], metric)
    if records := found["records"]:
        teams = board.phase.challenge.teams.filter(pk__in={team for *_, team in records})
        named = dict(teams.values_list("pk", "name"))
        yield scores.over_time(
            [(datetime.fromisoformat(t), v, named[UUID(team)]) for t, v, team in records], metric
        )
