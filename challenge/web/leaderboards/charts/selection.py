"""Choose and draw the charts of a leaderboard that a reader may see."""

from collections.abc import Iterator
from datetime import datetime
from uuid import UUID

from challenge.domain.access import visibility
from challenge.domain.analysis.case_statistics import MAX_CHARTED
from challenge.web.common.canvas import Figure
from challenge.web.leaderboards.charts import ranks, scores
from challenge.web.leaderboards.tables import subgroup_name


def figures(reader: visibility.Reader, leaderboard: visibility.Leaderboard) -> Iterator[Figure]:
    """Yield a leaderboard's charts, or none while a background job is still computing their data.

    A leaderboard for one subgroup of the cases has only the chart of its scores.
    """
    scheme = leaderboard.rows.scheme
    metric = scheme.primary
    if leaderboard.rows.subgroup:
        if best := leaderboard.rows.competing()[:MAX_CHARTED]:
            yield scores.intervals(best, metric, subgroup_name(leaderboard))
        return
    data = visibility.chart_data(reader, leaderboard)
    standings = leaderboard.rows.standings
    if data is None or standings is None:
        return
    rows = leaderboard.rows.of_submissions([UUID(id_) for id_ in data["runs"]])
    if not rows or len(rows) != len(data["runs"]):
        return
    names = [row.name for row in rows]
    yield scores.intervals(rows, metric)
    if data["cases"]:
        yield scores.by_case(names, data["cases"], metric)
    if data["cuts"]:
        yield scores.heat_map(names, data["cuts"], metric)
    if len(rows) > 1:
        if data["rank_counts"]:
            yield ranks.stability(names, data["rank_counts"], standings.tau_median)
        if data["beats"]:
            yield ranks.significance(names, data["beats"], metric)
        if data["schemes"]:
            yield ranks.schemes(names, data["schemes"], scheme.name)
    if data["hardest"]:
        yield scores.hardest(data["hardest"], metric)
    if records := data["records"]:
        teams = leaderboard.phase.challenge.teams.filter(pk__in={team_id for *_, team_id in records})
        team_names = dict(teams.values_list("pk", "name"))
        points = [
            (datetime.fromisoformat(time), score, team_names[UUID(id_)]) for time, score, id_ in records
        ]
        yield scores.over_time(points, metric)
