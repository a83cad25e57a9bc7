"""Describe how a phase is ranked: by which metrics, under which ranking scheme, and with which tie-breaks.

A phase's ranking comes from its protocol, where a preset put it, and from the organizers' own choices. If
they name a primary metric, only their choices count. Otherwise each choice that differs from its default
replaces that part of the protocol's ranking.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from challenge.models import Phase, Protocol, Scheme
from evaluation.contract import Metric, RankingRules
from evaluation.ranking.result_tables import PART

# The fields of a phase that decide its ranking scheme.
FIELDS = frozenset(
    {
        "primary_metric",
        "combined_metrics",
        "scheme",
        "holm",
        "metric_weights",
        "rank_within",
        "combine_per_case",
        "tie_breaks",
    }
)
SETTINGS = FIELDS | {"part_columns"}  # All the fields that the Ranking page sets.
SCHEMES_WITH_CASE_RANKS = (Scheme.MEAN_RANK, Scheme.MEDIAN_RANK)


@dataclass(frozen=True)
class MetricOnPart:
    """A metric on one part of the cases, such as the tumour's Dice, or on whole cases if `part` is empty."""

    metric: Metric
    part: str = ""

    @property
    def name(self) -> str:
        return f"{self.metric.name}:{self.part}" if self.part else self.metric.name

    @property
    def part_label(self) -> str:
        return self.part.replace("_", " ")

    @property
    def label(self) -> str:
        return f"{self.metric.label} on {self.part_label}" if self.part else self.metric.label

    @classmethod
    def named(cls, name: str, metrics: Sequence[Metric]) -> "MetricOnPart | None":
        """Parse a name such as `dice` or `dice:tumour`. Return None if it names none of the metrics."""
        # A metric's own name may hold a colon, so the longest name that fits is meant.
        for metric in sorted(metrics, key=lambda metric: -len(metric.name)):
            if name == metric.name or name.startswith(f"{metric.name}:"):
                return cls(metric, name[len(metric.name) + 1 :])
        return None


@dataclass(frozen=True)
class RankingScheme:
    """The metrics that rank a leaderboard, and the way in which their per-case values become ranks."""

    metrics: tuple[Metric, ...]  # The first picks each team's counting submission, and orders stored entries.
    name: str  # One of the values of `Scheme`, such as "mean-then-rank".
    holm: bool
    weights: tuple[float, ...] = ()  # One for each metric, or none if all are equal.
    rank_within: str = ""  # "part", or the grouping in whose subgroups the teams are ranked separately.
    combine_per_case: bool = False
    tie_breaks: tuple[MetricOnPart, ...] = ()
    part_columns: tuple[Metric, ...] = ()  # The metrics that have a column for each part. They rank nothing.

    @property
    def primary(self) -> Metric:
        return self.metrics[0]

    def weight_of(self, metric: Metric) -> float:
        return self.weights[self.metrics.index(metric)] if self.weights else 1

    def ranks_like(self, other: "RankingScheme") -> bool:
        """Return whether two schemes differ at most in the columns that a leaderboard shows."""
        return replace(self, part_columns=other.part_columns) == other

    def on_subgroup(self) -> "RankingScheme":
        """Return the scheme that ranks a leaderboard for one subgroup or part, which is not divided any
        further.
        """
        tie_breaks = tuple(tie_break for tie_break in self.tie_breaks if not tie_break.part)
        return replace(self, rank_within="", tie_breaks=tie_breaks, part_columns=())

    @property
    def averages_ranks(self) -> bool:
        """Return whether a team's score is a mean of its ranks in several metrics, parts or subgroups."""
        return len(self.metrics) > 1 or bool(self.rank_within)

    @property
    def has_own_score(self) -> bool:
        """Return whether teams are ranked by another score than the mean of the primary metric."""
        return self.name != Scheme.MEAN or self.averages_ranks

    @property
    def is_plain(self) -> bool:
        """Return whether teams are ranked simply by the mean of one metric, so that sorting their scores
        gives the ranks.
        """
        return not self.has_own_score and not self.tie_breaks

    @property
    def higher_is_better(self) -> bool:
        """Return whether a higher value is better for the score that ranks a leaderboard.

        For a mean rank, it is not.
        """
        if self.averages_ranks or self.name in SCHEMES_WITH_CASE_RANKS:
            return False
        return self.name == Scheme.TEST or self.primary.higher_is_better

    @property
    def score_label(self) -> str:
        """Return the heading of the leaderboard column that holds the ranked score."""
        if self.averages_ranks and not self.combine_per_case:
            return "Weighted mean rank" if self.weights else "Mean rank"
        labels: dict[str, str] = {
            Scheme.MEDIAN: f"Median {self.primary.label}",
            Scheme.MEAN_RANK: "Mean case rank",
            Scheme.MEDIAN_RANK: "Median case rank",
            Scheme.TEST: "Share beaten",
        }
        return labels.get(self.name, self.primary.label)

    @property
    def tie_break_labels(self) -> dict[str, str]:
        return {tie_break.name: tie_break.label for tie_break in self.tie_breaks}

    def __str__(self) -> str:
        description = self._score_in_words()
        if self.tie_breaks:
            description += f"; ties are broken by {', then by '.join(self.tie_break_labels.values())}"
        return description

    def _score_in_words(self) -> str:
        labels = [metric.label for metric in self.metrics]
        if self.weights:
            labels = [
                f"{label} (weight {weight:g})" for label, weight in zip(labels, self.weights, strict=True)
            ]
        names = " and ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))
        if not self.has_own_score:
            return f"{names}; {'higher' if self.primary.higher_is_better else 'lower'} is better"
        if self.rank_within == PART:
            names += " on each part"
        elif self.rank_within:
            names += f" in each subgroup by {self.rank_within}"
        if self.averages_ranks and self.combine_per_case:
            average = "mean" if self.name == Scheme.MEAN_RANK else "median"
            return f"the {average} over the cases of each case's mean rank in {names}"
        if self.averages_ranks:
            names = f"the mean rank in {names}"
        description = f"{names}, under {self.name}"
        if self.holm and self.name == Scheme.TEST:
            description += ", adjusted by Holm's method"
        return description


def is_chosen(phase: Phase) -> bool:
    """Return whether a phase's organizers have chosen anything about how it is ranked."""
    return any(getattr(phase, name) != default for name, default in defaults().items() if name in FIELDS)


def defaults() -> dict[str, object]:
    """Return the values of a phase's fields with which it is ranked as its protocol says."""
    return {field.name: field.get_default() for field in Phase._meta.fields if field.name in SETTINGS}


def rules_of(phase: Phase, metrics: Sequence[Metric], supplied: RankingRules | None) -> RankingRules:
    """Merge the organizers' choices with the ranking that a protocol supplies. Nothing is checked."""
    base = supplied if supplied and not phase.primary_metric else RankingRules(metrics=[metrics[0].name])
    names = [phase.primary_metric or base.metrics[0], *(phase.combined_metrics or base.metrics[1:])]
    scheme = base.scheme if phase.scheme == Scheme.MEAN else phase.scheme
    rank_within = phase.rank_within or base.rank_within
    # A part of the supplied ranking that has no meaning after the organizers' changes is dropped.
    base_weights = {name: weight for name, weight in base.weights.items() if name in names}
    base_per_case = base.combine_per_case and scheme in SCHEMES_WITH_CASE_RANKS and rank_within in ("", PART)
    supplied_columns = supplied.part_columns if supplied else []
    return base.model_copy(
        update={
            "metrics": list(dict.fromkeys(names)),
            "scheme": scheme,
            "weights": phase.metric_weights or base_weights,
            "rank_within": rank_within,
            "combine_per_case": phase.combine_per_case or base_per_case,
            "tie_breaks": phase.tie_breaks or base.tie_breaks,
            "part_columns": supplied_columns if phase.part_columns is None else phase.part_columns,
        }
    )


def primary_metric(phase: Phase, protocol: Protocol) -> Metric:
    """Return the metric that the organizers chose to rank by, else the preset's, else the task's first."""
    return of(phase, protocol).primary


def metric_with_own_leaderboard(protocol: Protocol, name: str | None) -> Metric | None:
    """Return the metric with this name if the task ranks teams by it on a separate leaderboard, and otherwise
    None.
    """
    return next((metric for metric in protocol.metrics if metric.own_board and metric.name == name), None)


def of(phase: Phase, protocol: Protocol, by: Metric | None = None) -> RankingScheme:
    """Return a phase's ranking scheme.

    With `by`, return that of the leaderboard ranked by that one metric.
    """
    metrics = protocol.metrics
    rules = rules_of(phase, metrics, protocol.ranking)
    if by:
        return RankingScheme((by,), rules.scheme if by.has_case_values else Scheme.MEAN, phase.holm)
    primary = next((metric for metric in metrics if metric.name == rules.metrics[0]), metrics[0])
    ranking = (primary, *(metric for metric in metrics if metric.name in rules.metrics and metric != primary))
    weights = tuple(float(rules.weights.get(metric.name, 1)) for metric in ranking)
    tie_breaks = (MetricOnPart.named(name, metrics) for name in rules.tie_breaks)
    return RankingScheme(
        metrics=ranking,
        name=rules.scheme,
        holm=phase.holm,
        weights=weights if len(set(weights)) > 1 else (),
        rank_within=rules.rank_within,
        combine_per_case=rules.combine_per_case,
        tie_breaks=tuple(dict.fromkeys(filter(None, tie_breaks))),
        part_columns=tuple(metric for metric in metrics if metric.name in rules.part_columns),
    )


def default_of(protocol: Protocol) -> RankingScheme:
    """Return the scheme by which a protocol ranks a phase whose organizers have chosen nothing."""
    return of(Phase(), protocol)
