"""Select the tables of per-case scores on which a phase's ranking scheme ranks a leaderboard."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from challenge.domain.leaderboards.ranking_schemes import RankingScheme
from evaluation.contract import Metric
from evaluation.ranking import Table, combining
from evaluation.ranking.result_tables import PART, ResultTables


@dataclass(frozen=True)
class RankingTables:
    """The tables that rank one leaderboard. Baselines have no score in them."""

    scheme: RankingScheme
    subgroup: str
    overall: list[Table]  # One for each ranking metric.
    ranked: list[Table]  # The same, or one for each metric and each of its parts or subgroups.
    weights: list[float] | None = None  # For each of `ranked`. None if the score is not a mean rank.
    tie_breaks: dict[str, Table] = field(default_factory=dict)  # By name, in order.
    # The parts or subgroups that some team has no value in.
    left_out: list[str] = field(default_factory=list)
    problem: str = ""  # Why the scheme cannot be applied. No team then has a score in `ranked`.


def parts_of(sheet: ResultTables, metric: Metric) -> list[str]:
    """List the parts on which any submission has a value of a metric, in the metric's own order."""
    found = sheet.parts(metric)
    return list(dict.fromkeys([*(part for part in metric.parts or () if part in found), *found]))


def build(
    sheet: ResultTables, scheme: RankingScheme, competes: Sequence[bool], subgroup: str = ""
) -> RankingTables:
    """Build the tables on which a scheme ranks the competing submissions, on all cases or on a subgroup."""

    def table_of(metric: Metric, name: str) -> Table:
        table = sheet.table(metric, name)
        return replace(table, means=np.where(competes, table.means, math.nan))

    overall = [table_of(metric, subgroup) for metric in scheme.metrics]
    if not any(competes):
        return RankingTables(scheme, subgroup, overall, overall)
    ranked: list[Table] = []
    weights: list[float] = []
    left_out: list[str] = []
    for metric, whole in zip(scheme.metrics, overall, strict=True):
        kept = {subgroup: whole}
        if scheme.rank_within:
            tables = {name: table_of(metric, name) for name in _subgroups(sheet, metric, scheme.rank_within)}
            with_values = {name: table for name, table in tables.items() if not np.isnan(table.means).all()}
            kept = combining.shared_by_all(with_values, ~np.isnan(whole.means))
            left_out += [name for name in tables if name not in kept]
        if not kept:
            unranked = replace(whole, means=np.full(len(competes), math.nan))
            problem = (
                f"Teams are to be ranked on each {scheme.rank_within}, but there is no {scheme.rank_within} "
                f"on which every team has a value of {metric.label}. The organizers must change the ranking."
            )
            return RankingTables(scheme, subgroup, overall, [unranked], problem=problem)
        ranked += kept.values()
        # A metric keeps its weight, however many parts or subgroups it has.
        weights += [scheme.weight_of(metric) / len(kept)] * len(kept)

    tie_breaks = {}
    for tie_break in scheme.tie_breaks:
        name = f"{PART}:{tie_break.part}" if tie_break.part else subgroup
        table = table_of(tie_break.metric, name)
        if tie_break.part and not combining.shared_by_all({name: table}, np.array(competes)):
            left_out.append(name)
        else:
            tie_breaks[tie_break.name] = table
    return RankingTables(
        scheme,
        subgroup,
        overall,
        ranked,
        weights=weights if scheme.averages_ranks else None,
        tie_breaks=tie_breaks,
        left_out=list(dict.fromkeys(left_out)),
    )


def _subgroups(sheet: ResultTables, metric: Metric, grouping: str) -> list[str]:
    """List a metric's parts, as in "part:liver", or the subgroups of a grouping, as in "modality:CT"."""
    if grouping == PART:
        names = list(dict.fromkeys([*(metric.parts or ()), *sheet.parts(metric)]))
    else:
        names = sheet.groups(metric).get(grouping, [])
    return [f"{grouping}:{name}" for name in names]
