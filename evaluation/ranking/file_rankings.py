"""Rank the teams in a file of scores as the options of `medalist rank` say, or refuse options that do not fit
it.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from evaluation import wording
from evaluation.contract.presets import MAX_WEIGHT, MIN_WEIGHT
from evaluation.intake import Bundle, IntakeError
from evaluation.intake.tables import heading
from evaluation.ranking import combining, schemes
from evaluation.ranking.combining import TieBreak
from evaluation.ranking.file_metrics import FileMetric, check_absent_values
from evaluation.ranking.schemes import Scheme
from evaluation.ranking.score_files import REGION_COLUMNS, MetricScores, ScoreFile, read_scores
from evaluation.ranking.standings import Ranking, rank
from evaluation.ranking.table import Table

T = TypeVar("T")
# A metric with such a name is probably better when lower, so its direction must be stated.
_SOUNDS_LIKE_AN_ERROR = re.compile(
    r"hausdorff|dist|diff|error|loss|time|false_|"
    r"(?<![a-z])(hd|a?ssd|asd|msd|f[pn]v(ol)?|[ar]?vd|mae|r?mse|mre|fid)(?![a-z])"
)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `medalist rank`. A name in them is that of a metric or a task, or `task/metric`."""

    scheme: Scheme
    holm: bool
    bootstrap: int
    tasks: Sequence[str]
    metrics: Sequence[str]
    lower_is_better: bool  # For all that `lower` and `higher` do not name.
    lower: Sequence[str]
    higher: Sequence[str]
    worst: Mapping[str, float]  # The empty name stands for all.
    empty_is_missing: bool
    weights: Mapping[str, float]
    tie_breaks: Sequence[str]
    rank_within: str
    combine_per_case: bool
    cases_first: bool

    @property
    def by_region(self) -> bool:
        return heading(self.rank_within) in REGION_COLUMNS


@dataclass(frozen=True)
class Outcome:
    """The rankings of a file's teams, and what the user should know about them."""

    overall: Ranking
    by_task: dict[str, Ranking]  # Empty if there is only one task. These rankings break no ties.
    description: str  # A sentence on what was ranked, or "" if that is just the column `value`.
    notes: list[str]
    fewest_cases: int


def read(files: Bundle, options: Options) -> ScoreFile:
    """Read those of a file's scores that the options need."""
    # A tie-break is a metric's name, perhaps with a task before it and a region after it.
    without_task = [name for text in options.tie_breaks for name in (text, text.partition("/")[2])]
    further = {name for text in without_task for name in (text, text.partition(":")[0])} - {""}
    return read_scores(
        files,
        metrics=options.metrics,
        further_metrics=further,
        grouping=options.rank_within,
        empty_is_missing=options.empty_is_missing,
    )


def rank_file(file: ScoreFile, options: Options) -> Outcome:
    """Rank a file's teams over all its tasks, and in each. Raise IntakeError if an option does not fit."""
    _require_fitting_options(file, options)
    tasks = [
        task for task in dict.fromkeys(each.task for each in file.scores) if task in (options.tasks or [task])
    ]
    ranked = [
        _metric(each, file, options)
        for each in file.scores
        if each.task in tasks and each.metric in file.metrics
    ]
    # In a wide table, each task may have metrics of its own.
    ranked = [metric for metric in ranked if not file.is_wide or not np.isnan(metric.scores.values).all()]
    _require_values(file, ranked, tasks)
    _require_known(options.weights, [metric.scores for metric in ranked], "--weight", file)
    deciders = [_tie_break(text, file, options, tasks) for text in options.tie_breaks]
    in_use = {metric.scores: metric for metric in (*ranked, *(metric for metric, _ in deciders))}
    notes = list(check_absent_values(list(in_use.values()), file))

    tables: dict[str, list[Table]] = {task: [] for task in tasks}
    weights: dict[str, list[float]] = {task: [] for task in tasks}
    for task in tasks:
        own = {
            metric: _metric_weight(metric.scores, options) for metric in ranked if metric.scores.task == task
        }
        for metric, weight in own.items():
            parts = _tables_of(metric, file, options, notes)
            tables[task] += parts
            # A task keeps its weight however many metrics it has, and a metric however many regions.
            share = weight / math.fsum(own.values()) / len(parts)
            weights[task] += [_named(options.weights, [task], 1.0) * share] * len(parts)

    def rank_tasks(names: Sequence[str], tie_breaks: Sequence[TieBreak] = ()) -> Ranking:
        all_weights = [weight for name in names for weight in weights[name]]
        return rank(
            [tables[name] for name in names],
            options.scheme,
            holm=options.holm,
            bootstrap=options.bootstrap,
            weights=all_weights if len(all_weights) > 1 or options.rank_within else None,
            combine_per_case=options.combine_per_case,
            tie_breaks=tie_breaks,
        )

    task_order = list(dict.fromkeys([*tasks, *(metric.scores.task for metric, _ in deciders)]))
    tie_breaks = [TieBreak(table, task_order.index(metric.scores.task)) for metric, table in deciders]
    return Outcome(
        overall=rank_tasks(tasks, tie_breaks),
        by_task={task: rank_tasks([task]) for task in tasks} if len(tasks) > 1 else {},
        description=_describe(ranked, options),
        notes=notes,
        fewest_cases=min(len(metric.scores.cases) for metric in ranked),
    )


def _refusal(file: ScoreFile, message: str) -> IntakeError:
    return IntakeError("options", message, file.name)


def _require_fitting_options(file: ScoreFile, options: Options) -> None:
    refusal = partial(_refusal, file)
    tasks = dict.fromkeys(each.task for each in file.scores)
    if unknown := [name for name in options.tasks if name not in tasks]:
        known = wording.listing(filter(None, tasks)) or "none"
        raise refusal(f"There is no task {unknown[0]} for --task. {file.name} has {known}.")
    _require_known(options.lower, file.scores, "--lower", file)
    _require_known(options.higher, file.scores, "--higher", file)
    _require_known(filter(None, options.worst), file.scores, "--worst", file)
    if both := set(map(heading, options.lower)) & set(map(heading, options.higher)):
        raise refusal(f"Both --lower and --higher name {min(both)}. Keep one.")
    for name, weight in options.weights.items():
        if not name or not MIN_WEIGHT <= weight <= MAX_WEIGHT:
            raise refusal(
                f"Give a weight as in --weight dice=2, with a value from {MIN_WEIGHT} to {MAX_WEIGHT}."
            )
    if options.scheme != schemes.DEFAULT and not file.has_cases:
        raise refusal(
            f"The scheme {options.scheme} needs a value for each case, but {file.name} has no column `case`. "
            f"Add that column, or use {schemes.DEFAULT}."
        )
    if options.combine_per_case and not options.scheme.startswith("rank"):
        raise refusal("--combine-per-case needs ranks within each case. Add --scheme rank-then-mean.")
    if options.combine_per_case and options.rank_within and not options.by_region:
        raise refusal(
            f"A case has only one {options.rank_within}, so --combine-per-case cannot average over them. "
            "Leave out either that option or --rank-within."
        )


def _require_values(file: ScoreFile, ranked: Sequence[FileMetric], tasks: Sequence[str]) -> None:
    """Refuse to rank on a metric or a task that has no values, since it would count for nothing."""
    with_values = {name for metric in ranked for name in (metric.scores.task, metric.scores.metric)}
    asked = [*(file.metrics if file.is_wide else ()), *tasks]
    if empty := [name for name in asked if name not in with_values]:
        raise _refusal(file, f"{file.name} has no value to rank on for {empty[0]}. Leave it out.")


def _names_of(scores: MetricScores) -> list[str]:
    """List the names by which an option may refer to some scores, the most specific first."""
    return list(filter(None, (scores.name, scores.metric, scores.task)))


def _require_known(names: Iterable[str], among: Sequence[MetricScores], option: str, file: ScoreFile) -> None:
    known = {heading(name) for scores in among for name in _names_of(scores)}
    if unknown := [name for name in names if heading(name) not in known]:
        listed = wording.listing(
            dict.fromkeys(name for each in among for name in (each.metric, each.task) if name)
        )
        raise _refusal(
            file,
            f"{option} names {unknown[0]}, but the metrics and tasks in use are: {listed or 'none'}.",
        )


def _named(values: Mapping[str, T], names: Sequence[str], default: T) -> T:
    """Return an option's value for the first of `names` that it has, ignoring letter case and separators."""
    by_heading = {heading(name): value for name, value in values.items()}
    return next((by_heading[heading(name)] for name in names if heading(name) in by_heading), default)


def _metric_weight(scores: MetricScores, options: Options) -> float:
    return _named(options.weights, [scores.name, scores.metric], 1.0) if scores.metric else 1


def _metric(scores: MetricScores, file: ScoreFile, options: Options) -> FileMetric:
    directions: dict[str, bool | None] = dict.fromkeys(options.lower, False)
    directions |= dict.fromkeys(options.higher, True)
    higher_is_better = _named(directions, _names_of(scores), False if options.lower_is_better else None)
    if higher_is_better is None and _SOUNDS_LIKE_AN_ERROR.search(heading(scores.metric)):
        name = scores.metric
        raise _refusal(
            file,
            f"Say which way {name} is ranked: give --lower {name} if lower is better, or --higher {name}.",
        )
    worst: Mapping[str, float | None] = options.worst
    return FileMetric(
        scores,
        higher_is_better=higher_is_better is not False,
        worst=_named(worst, [*_names_of(scores), ""], None),
        has_cases=file.has_cases,
        cases_first=options.cases_first,
    )


def _tables_of(metric: FileMetric, file: ScoreFile, options: Options, notes: list[str]) -> list[Table]:
    """Build the tables on which a metric is ranked. Add a note if a region or subgroup is left out."""
    whole = metric.table()
    if not options.rank_within:
        return [whole]
    if options.by_region:
        tables = {region: metric.table(region=region) for region in metric.scores.regions if region}
    else:
        tables = {name: metric.table(subgroup=name) for name in sorted(set(metric.scores.subgroups.values()))}
    kept = combining.shared_by_all(tables, ~np.isnan(whole.means))
    name, grouping = metric.scores.name or "the score", options.rank_within
    if not kept:
        raise _refusal(
            file,
            f"{file.name} has no {grouping} on which every team has a value of {name}. Leave out that "
            "metric, or "
            "--rank-within.",
        )
    if left_out := [each for each in tables if each not in kept]:
        notes.append(
            f"Not every team has a value of {name} on {wording.listing(left_out)}, so it is not ranked there."
        )
    return list(kept.values())


def _tie_break(
    text: str, file: ScoreFile, options: Options, tasks: Sequence[str]
) -> tuple[FileMetric, Table]:
    """Find the scores that a tie-break such as `dice:tumour` names, and build their table."""
    found = [
        (scores, region)
        for scores in file.scores
        for region in dict.fromkeys(["", *scores.regions])
        if heading(text)
        in (heading(f"{name}:{region}" if region else name) for name in _names_of(scores) or ["value"])
    ]
    found = [(scores, region) for scores, region in found if scores.task in tasks] or found
    if len(found) > 1:
        names = wording.listing(scores.name for scores, _ in found)
        raise _refusal(file, f"--tie-break {text} could mean any of {names}. Name one of those.")
    if not found:
        regions = wording.listing(sorted({name for each in file.scores for name in each.regions if name}))
        raise _refusal(
            file,
            f"--tie-break {text} names no score in {file.name}. Name a metric, as in dice, or a metric on "
            "one region, "
            f"as in dice:tumour. The file's regions are: {regions or 'none'}.",
        )
    scores, region = found[0]
    metric = _metric(scores, file, options)
    table = metric.table(region=region)
    with_values = ~np.isnan(metric.table().means)
    if not with_values.any() or not combining.shared_by_all({text: table}, with_values):
        raise _refusal(file, f"Not every team has a value of {text} in {file.name}, so it cannot break ties.")
    return metric, table


def _describe(ranked: Sequence[FileMetric], options: Options) -> str:
    def words(metric: FileMetric) -> str:
        scores = metric.scores
        direction = "higher" if metric.higher_is_better else "lower"
        weight = _named(options.weights, [scores.task], 1.0) * _metric_weight(scores, options)
        return f"{scores.name} ({direction} is better" + (f", weight {weight:g})" if options.weights else ")")

    if not any(metric.scores.name for metric in ranked):
        return ""
    within = f", separately on each {options.rank_within}" if options.rank_within else ""
    return f"Ranked on {wording.listing(map(words, ranked))}{within}."
