"""Describe how a phase is ranked: by which metrics, and under which ranking scheme."""

from collections.abc import Sequence
from dataclasses import dataclass

from challenge.domain.errors import Refused
from challenge.models import Phase, Protocol, Scheme
from evaluation import wording
from evaluation.contract import Metric

# The fields of a phase that decide its ranking scheme.
FIELDS = frozenset({"primary_metric", "combined_metrics", "scheme", "holm"})


@dataclass(frozen=True)
class RankingScheme:
    """The metrics that rank a leaderboard, and the way in which their per-case values become ranks."""

    metrics: tuple[Metric, ...]  # The first picks each team's counting submission, and orders stored entries.
    name: str  # One of the values of `Scheme`, such as "mean-then-rank".
    holm: bool

    @property
    def primary(self) -> Metric:
        return self.metrics[0]

    @property
    def is_plain(self) -> bool:
        """Return whether teams are ranked simply by the mean of one metric, so that sorting their scores
        gives the ranks.
        """
        return self.name == Scheme.MEAN and len(self.metrics) == 1

    @property
    def higher_is_better(self) -> bool:
        """Return whether a higher value is better for the score that ranks a leaderboard.

        For a mean rank, it is not.
        """
        if len(self.metrics) > 1 or self.name in (Scheme.MEAN_RANK, Scheme.MEDIAN_RANK):
            return False
        return self.name == Scheme.TEST or self.primary.higher_is_better

    @property
    def score_label(self) -> str:
        """Return the heading of the leaderboard column that holds the ranked score."""
        if len(self.metrics) > 1:
            return "Mean rank"
        labels: dict[str, str] = {
            Scheme.MEDIAN: f"Median {self.primary.label}",
            Scheme.MEAN_RANK: "Mean case rank",
            Scheme.MEDIAN_RANK: "Median case rank",
            Scheme.TEST: "Share beaten",
        }
        return labels.get(self.name, self.primary.label)

    def __str__(self) -> str:
        names = " and ".join(metric.label for metric in self.metrics)
        if self.is_plain:
            return f"{names}; {'higher' if self.primary.higher_is_better else 'lower'} is better"
        if len(self.metrics) > 1:
            names = f"the mean rank in {names}"
        description = f"{names}, under {self.name}"
        if self.holm and self.name == Scheme.TEST:
            description += ", adjusted by Holm's method"
        return description


def primary_metric(phase: Phase, protocol: Protocol) -> Metric:
    """Return the metric that the organizers chose to rank by, or else the task's first metric."""
    metrics = protocol.metrics
    return next((metric for metric in metrics if metric.name == phase.primary_metric), metrics[0])


def metric_with_own_leaderboard(protocol: Protocol, name: str | None) -> Metric | None:
    """Return the metric with this name if the task ranks teams by it on a separate leaderboard, and otherwise
    None.
    """
    return next((metric for metric in protocol.metrics if metric.own_board and metric.name == name), None)


def of(phase: Phase, protocol: Protocol, by: Metric | None = None) -> RankingScheme:
    """Return a phase's ranking scheme.

    With `by`, return that of the leaderboard ranked by that one metric.
    """
    if by:
        return RankingScheme((by,), Scheme.MEAN if by.aggregation == "set" else phase.scheme, phase.holm)
    primary = primary_metric(phase, protocol)
    others = (m for m in protocol.metrics if m.name in phase.combined_metrics and m != primary)
    return RankingScheme((primary, *others), phase.scheme, phase.holm)


def require_rankable(phase: Phase, metrics: Sequence[Metric]) -> None:
    """Refuse a phase's ranking settings if they name a metric that is missing or that the
    scheme cannot use.
    """
    known = {metric.name: metric for metric in metrics}
    for name in (phase.primary_metric or metrics[0].name, *phase.combined_metrics):
        if name not in known:
            message = f"The phase is to be ranked by {name!r}, but its metrics are {wording.listing(known)}."
            raise Refused("primary-metric", message)
        if known[name].aggregation == "set" and phase.scheme != Scheme.MEAN:
            message = (
                f"{known[name].label} is computed over all cases together, so it can be ranked only by "
                f"the scheme {Scheme.MEAN}."
            )
            raise Refused("scheme", message)
