"""Turn one metric's scores from a file into tables for ranking, given its direction and its worst value."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evaluation import wording
from evaluation.intake import IntakeError
from evaluation.pipeline.aggregate import CaseLayout
from evaluation.ranking.score_files import MetricScores, ScoreFile
from evaluation.ranking.table import Floats, PartMeanTable, Table


@dataclass(frozen=True, eq=False)
class FileMetric:
    """One metric of one task in a file of scores, with the options that apply to it."""

    scores: MetricScores
    higher_is_better: bool
    worst: float | None  # The value of a missing case, if the user gave one. Otherwise that is 0.
    has_cases: bool
    cases_first: bool  # Whether the cases of each region are averaged before the regions are.

    @cached_property
    def regions(self) -> list[str]:
        """List the regions on which any team has a value."""
        layers = zip(self.scores.regions, self.scores.values.swapaxes(0, 1), strict=True)
        return [name for name, values in layers if name and not np.isnan(values).all()]

    def table(self, *, region: str = "", subgroup: str = "") -> Table:
        """Build the table of teams × cases, on one region or on whole cases, in one subgroup or in all."""
        scores = self.scores
        layers = [scores.regions.index(name) for name in ([region] if region else self._regions_of_a_case)]
        values = np.where(scores.missing, self.worst or 0, scores.values)[:, layers]
        if len(layers) > 1 and scores.regions[layers[0]] == "":
            values[:, 1:] = np.where(np.isnan(values[:, :1]), values[:, 1:], math.nan)
        in_subgroup = np.array([subgroup in ("", scores.subgroups[case]) for case in scores.cases])
        has_value = ~np.isnan(values).all(axis=(0, 1))
        used = np.flatnonzero(in_subgroup & (has_value | ~has_value.any()))
        values, missing = values[:, :, used], scores.missing[:, layers][:, :, used]
        cases = [scores.cases[at] for at in used.tolist()]
        table: Table
        if self.cases_first and len(layers) > 1:
            layout = CaseLayout([1] * len(cases), [""] * len(cases), cases)
            table = PartMeanTable.of_parts(
                layout, list(values.swapaxes(0, 1)), higher_is_better=self.higher_is_better
            )
        else:
            table = Table.of_values(_means_over_regions(values), higher_is_better=self.higher_is_better)
        if not self.has_cases:
            return Table.of_sets(table.means, higher_is_better=self.higher_is_better)
        # A case ranks last only if all of it is missing. A single missing region just gets the worst value.
        is_missing = np.asarray(missing.any(axis=1) & (missing | np.isnan(values)).all(axis=1))
        return replace(table, missing=is_missing, names=cases)

    @property
    def _regions_of_a_case(self) -> list[str]:
        """List the regions whose mean is a case's value. A row without a region gives that value directly."""
        scores = self.scores
        has_own_value = "" in scores.regions and not np.isnan(scores.values[:, 0]).all()
        if has_own_value and not (self.cases_first and self.regions):
            return ["", *self.regions]
        return self.regions or scores.regions


def _means_over_regions(values: Floats) -> Floats:
    """Average teams × regions × cases over the regions, with exactly rounded sums, as a site does."""
    if values.shape[1] == 1:
        return values[:, 0]
    by_case = np.nan_to_num(values).swapaxes(1, 2)
    sums = np.array([[math.fsum(case) for case in team] for team in by_case.tolist()])
    with np.errstate(invalid="ignore"):
        return np.asarray(sums / (~np.isnan(values)).sum(axis=1))


def check_absent_values(metrics: Sequence[FileMetric], file: ScoreFile) -> Iterator[str]:
    """Yield notes on how absent scores count. Raise IntakeError if leaving a case out could pay."""
    alike = defaultdict(list)
    for metric in metrics:
        alike[metric.scores.metric, metric.higher_is_better, metric.worst].append(metric)
    for group in alike.values():
        # Where the same options hold for the whole file, the messages need no name.
        name = "" if len(alike) == 1 else group[0].scores.metric or group[0].scores.task
        yield from _check_missing_values(group, name, file)
    for metric in metrics:
        has_value = ~np.isnan(metric.scores.values)
        takes_part = has_value.any(axis=(1, 2), keepdims=True)
        if file.is_wide and not takes_part.all():
            absent = wording.listing(file.teams[team] for team in np.flatnonzero(~takes_part).tolist())
            yield f"{metric.scores.name} has no value for {absent}. A team without one is last in it."
        if count := int((~has_value & ~metric.scores.missing & has_value.any(axis=0) & takes_part).sum()):
            yield (
                f"{metric.scores.name} has {wording.count(count, 'empty cell')} where another team has a "
                "value. An empty cell is left out, as a value that does not apply. If the team failed there, "
                "give --empty-is-missing."
            )


def _check_missing_values(group: Sequence[FileMetric], name: str, file: ScoreFile) -> Iterator[str]:
    missing = sum(int(metric.scores.missing.any(axis=1).sum()) for metric in group)
    if not missing:
        return
    values = np.concatenate([metric.scores.values[~np.isnan(metric.scores.values)] for metric in group])
    worst, higher_is_better = group[0].worst, group[0].higher_is_better
    option = f"--worst {name}=" if name else "--worst "
    if worst is None:
        cases = f"{wording.count(missing, 'case')} with no value" + (f" of {name}" if name else "")
        cases += f" (the first is {_first_missing(group, file)})"
        if not higher_is_better or (values < 0).any():
            message = (
                f"{file.name} has {cases}, and the default of 0 is not this metric's worst value. Give "
                f"{option}VALUE for missing cases."
            )
            raise IntakeError("worst", message, file.name)
        yield (
            f"The file has {cases}. A missing value counts as 0, or as the last rank if the ranking scheme "
            "ranks the algorithms case by case."
        )
        return
    still_worse = int((values < worst if higher_is_better else values > worst).sum())
    if still_worse == len(values):
        message = (
            f"{option}{worst:g}, the score for a missing case, is better than every value in the file, so "
            "leaving a case out would improve a score. Give the metric's worst value."
        )
        raise IntakeError("worst", message, file.name)
    if still_worse:
        yield (
            f"{option}{worst:g}, the score for a missing case, is better than "
            f"{wording.count(still_worse, 'value')} in the file, so leaving a case out could improve a score."
        )


def _first_missing(group: Sequence[FileMetric], file: ScoreFile) -> str:
    """Name the team, case and region of the first missing value, so that a misspelt name can be found."""
    scores = next(metric.scores for metric in group if metric.scores.missing.any())
    team, region, case = np.argwhere(scores.missing)[0].tolist()
    return wording.listing(filter(None, (file.teams[team], scores.cases[case], scores.regions[region])))
