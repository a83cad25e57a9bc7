"""How a phase is ranked: by which metrics, and by which scheme."""

from collections.abc import Sequence
from dataclasses import dataclass

from challenge.domain.errors import Refused
from challenge.models import Phase, Protocol, Scheme
from evaluation import wording
from evaluation.contract import Metric

FIELDS = frozenset({"primary_metric", "combined_metrics", "scheme", "holm"})


@dataclass(frozen=True)
class Method:
    metrics: tuple[Metric, ...]  # The first picks each entry's run, and orders the stored board.
    scheme: str
    holm: bool

    @property
    def primary(self) -> Metric:
        return self.metrics[0]

    @property
    def is_plain(self) -> bool:
        """Whether its ranks are those of the stored board."""
        return self.scheme == Scheme.MEAN and len(self.metrics) == 1

    @property
    def higher_is_better(self) -> bool:
        """Of its scores, which may be ranks or a share."""
        if len(self.metrics) > 1 or self.scheme in (Scheme.MEAN_RANK, Scheme.MEDIAN_RANK):
            return False
        return self.scheme == Scheme.TEST or self.primary.higher_is_better

    @property
    def score_label(self) -> str:
        """What its scores are."""
        if len(self.metrics) > 1:
            return "Mean rank"
        labels: dict[str, str] = {
            Scheme.MEDIAN: f"Median {self.primary.label}",
            Scheme.MEAN_RANK: "Mean case rank",
            Scheme.MEDIAN_RANK: "Median case rank",
            Scheme.TEST: "Share beaten",
        }
        return labels.get(self.scheme, self.primary.label)

    def __str__(self) -> str:
        names = " and ".join(metric.label for metric in self.metrics)
        if self.is_plain:
            return f"{names}; {'higher' if self.primary.higher_is_better else 'lower'} is better"
        adjusted = ", adjusted by Holm's method" * (self.holm and self.scheme == Scheme.TEST)
        return f"{'the mean rank in ' * (len(self.metrics) > 1)}{names}, under {self.scheme}{adjusted}"


def primary_metric(phase: Phase, protocol: Protocol) -> Metric:
    metrics = protocol.metrics
    return next((metric for metric in metrics if metric.name == phase.primary_metric), metrics[0])


def further_metric(protocol: Protocol, name: str | None) -> Metric | None:
    """The one of that name that has a board of its own."""
    return next((metric for metric in protocol.metrics if metric.own_board and metric.name == name), None)


def of(phase: Phase, protocol: Protocol, by: Metric | None = None) -> Method:
    """`by` is a further metric, whose board goes by it alone."""
    if by:
        return Method((by,), Scheme.MEAN if by.aggregation == "set" else phase.scheme, phase.holm)
    primary = primary_metric(phase, protocol)
    others = (m for m in protocol.metrics if m.name in phase.combined_metrics and m != primary)
    return Method((primary, *others), phase.scheme, phase.holm)


def require_rankable(phase: Phase, metrics: Sequence[Metric]) -> None:
    known = {metric.name: metric for metric in metrics}
    for name in (phase.primary_metric or metrics[0].name, *phase.combined_metrics):
        if name not in known:
            message = f"The phase is to be ranked by {name!r}, but its metrics are {wording.listing(known)}."
            raise Refused("primary-metric", message)
        if known[name].aggregation == "set" and phase.scheme != Scheme.MEAN:
            message = f"{known[name].label} has no value for a case, so only {Scheme.MEAN} can rank by it."
            raise Refused("scheme", message)
