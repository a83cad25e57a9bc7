"""Decide which subgroup scores can be shown without revealing the scores of single cases.

Each mean that a reader sees is a weighted sum of per-case values, and so is any difference of such means. A
case's *leverage* is the largest share that it can have in one of those sums. If no leverage is above 1/10,
every sum that can be formed covers at least ten cases. That withholds small subgroups, and also those from
which a small one would follow by subtraction, across any number of groupings.

A metric that gives each part or each true class the same weight must also meet that rule for the values of
single parts, or of the cases of one class. In a large subgroup with one positive case, AUROC points at it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from challenge.domain.leaderboards import case_classes, ranking_schemes
from challenge.domain.leaderboards.case_classes import CaseClass, source_of
from challenge.models import Phase, Protocol, SplitResult
from evaluation.contract import CaseResult, Metric, Values
from evaluation.pipeline.aggregate import CaseLayout
from evaluation.ranking.result_tables import PART

MIN_CASES = 10
# The work grows with the square of the number of subgroups, so only the largest are considered.
MAX_SHOWN = 300
_TOLERANCE = 1e-9

Floats = NDArray[np.float64]
Subgroup = tuple[str, str]  # A grouping, and the name of one of its groups.


@dataclass(frozen=True)
class Withheld:
    """The metrics and subgroups whose scores are hidden from readers who may not see per-case values."""

    metrics: frozenset[str] = frozenset()
    subgroups: frozenset[Subgroup] = frozenset()


@dataclass(frozen=True)
class ScoreFilter:
    """A filter that removes the subgroup scores and metrics from which single cases' scores could be worked
    out.
    """

    phase: Phase
    protocol: Protocol
    split: str

    @cached_property
    def withheld_metrics(self) -> frozenset[str]:
        """Return the names of the metrics to hide because they would let teams work out their scores on a few
        test cases.

        That happens if a metric gives a small subgroup much weight. Once the final results are published, no
        metric is hidden, since papers cite them all.
        """
        sources = Counter(source_of(metric) for metric in _per_case(self.protocol.metrics))
        if self.phase.revealed_at or max(sources.values(), default=0) < 2:
            return frozenset()
        return self._withheld.metrics

    def values(self, values: Values) -> Values:
        """Return a submission's scores with None in place of each metric that is hidden to protect single
        cases' scores.
        """
        return {name: None if name in self.withheld_metrics else value for name, value in values.items()}

    def groups(self, groups: Mapping[str, Mapping[str, Values]]) -> dict[str, dict[str, Values]]:
        """Return a submission's scores by subgroup, without the subgroups and metrics that would give single
        cases away.
        """
        shown: dict[str, dict[str, Values]] = defaultdict(dict)
        for grouping, named in groups.items():
            for name, values in named.items():
                if (grouping, name) not in self._withheld.subgroups:
                    shown[grouping][name] = self.values(values)
        return dict(shown)

    def shows_subgroup(self, subgroup: str) -> bool:
        """Return whether a subgroup, written like "modality:CT", may have a leaderboard for this reader."""
        grouping, _, name = subgroup.partition(":")
        return grouping == PART or (grouping, name) not in self._withheld.subgroups

    @cached_property
    def _withheld(self) -> Withheld:
        ranking = tuple(metric.name for metric in ranking_schemes.of(self.phase, self.protocol).metrics)
        try:
            return _withheld_in(self.protocol, self.split, ranking)
        except SplitResult.DoesNotExist:  # No submission has scores on this split, so none can be shown.
            return _withheld_of([], self.protocol.metrics, ranking)


@lru_cache(maxsize=256)
def _withheld_in(protocol: Protocol, split: str, ranking: tuple[str, ...]) -> Withheld:
    """Work out which subgroup means and metrics to hide, so that teams cannot derive their scores on single
    test cases.

    The first Result that has scores on `split` is used, since all have the same cases, subgroups and weights.
    If there is none yet, this raises DoesNotExist, so that no answer is cached.
    """
    scored = SplitResult.objects.filter(
        evaluation__protocol=protocol, evaluation__status="scored", split=split
    )
    scored = scored.exclude(case_classes="")  # A database migration marked these Results as damaged.
    # An algorithm, or the organizers' scoring program, may have failed on this split alone.
    if protocol.algorithm is not None or any(metric.has_case_values for metric in protocol.metrics):
        scored = scored.exclude(case_classes="[]")
    classes = case_classes.from_json(scored.values_list("case_classes", flat=True).earliest("pk"))
    return _withheld_of(classes, protocol.metrics, ranking)


def choose_withheld(
    cases: Sequence[CaseResult], metrics: Sequence[Metric], ranking: Sequence[str]
) -> Withheld:
    """Choose the metrics and subgroups to hide so that no single case's score can be worked out.

    A metric that ranks the leaderboard is never hidden, and smaller subgroups are hidden before larger ones.
    """
    return _withheld_of(case_classes.count(cases, metrics), metrics, ranking)


def _withheld_of(classes: Sequence[CaseClass], metrics: Sequence[Metric], ranking: Sequence[str]) -> Withheld:
    spans: dict[str, _Span] = defaultdict(lambda: _Span(np.array([each.size for each in classes])))
    all_classes = range(len(classes))
    shown_metrics, withheld_metrics = [], set()
    for metric in sorted(_per_case(metrics), key=lambda metric: metric.name not in ranking):
        span = spans[source_of(metric)]
        wider = span.with_all([_coefficients(metric, classes, all_classes)])
        if metric.name in ranking or metric.own_board or span.is_empty or wider.is_as_safe_as(span):
            spans[source_of(metric)] = wider
            shown_metrics.append(metric)
        else:
            withheld_metrics.add(metric.name)

    members: dict[Subgroup, list[int]] = defaultdict(list)
    sizes: Counter[Subgroup] = Counter()
    for index, each in enumerate(classes):
        for subgroup in each.groups.items():
            members[subgroup].append(index)
            sizes[subgroup] += each.size
    stratified = [_Strata(classes, source) for source in {name for each in classes for name in each.strata}]
    spans_of_strata = [strata.span_of_means() for strata in stratified]
    shown_subgroups = set()
    for subgroup in sorted(members, key=lambda subgroup: (-sizes[subgroup], subgroup))[:MAX_SHOWN]:
        widened = {
            source: span.with_all(
                _coefficients(metric, classes, members[subgroup])
                for metric in shown_metrics
                if source_of(metric) == source
            )
            for source, span in spans.items()
        }
        widened_strata = [
            span.with_all([strata.coefficients(members[subgroup])])
            for strata, span in zip(stratified, spans_of_strata, strict=True)
        ]
        if (
            all(widened[source].is_as_safe_as(span) for source, span in spans.items())
            and all(map(_Span.is_as_safe_as, widened_strata, spans_of_strata))
            and all(strata.has_every_true_class(members[subgroup]) for strata in stratified)
        ):
            spans.update(widened)
            spans_of_strata = widened_strata
            shown_subgroups.add(subgroup)
    return Withheld(frozenset(withheld_metrics), frozenset(members.keys() - shown_subgroups))


class _Strata:
    """The cases' values in each stratum of a metric, such as each organ or each true class.

    The vectors have one weight for each *cell*, which is one stratum of one class of cases.
    """

    def __init__(self, classes: Sequence[CaseClass], source: str) -> None:
        cells = [
            (index, stratum, size)
            for index, each in enumerate(classes)
            if each.weight
            for stratum, size in each.strata.get(source, {}).items()
        ]
        self._classes = np.array([index for index, _, _ in cells], np.intp)
        names, self._strata = np.unique(
            np.array([stratum for _, stratum, _ in cells], str), return_inverse=True
        )
        self._is_true_class = np.char.startswith(names, case_classes.CLASS)
        self._sizes = np.array([size for _, _, size in cells], np.intp)
        self._weights = np.array([classes[index].weight for index, _, _ in cells], np.float64)

    def span_of_means(self) -> "_Span":
        """Return the span of each stratum's mean over all cases, which a Result shows for every part."""
        strata = range(len(self._is_true_class))
        return _Span(self._sizes).with_all(self._weights * (self._strata == stratum) for stratum in strata)

    def coefficients(self, members: Sequence[int]) -> Floats:
        """Express the sum of the strata's means in a subgroup as a vector with a weight for each cell."""
        weights = self._weights * np.isin(self._classes, members)
        totals = np.bincount(self._strata, weights * self._sizes)[self._strata]
        return np.asarray(weights / np.where(totals > 0, totals, 1))

    def has_every_true_class(self, members: Sequence[int]) -> bool:
        """Return whether a subgroup has any part, and each true class. Else its lack of a score would reveal
        that.
        """
        present = self._strata[np.isin(self._classes, members)]
        return len(present) > 0 and bool(np.isin(np.flatnonzero(self._is_true_class), present).all())


class _Span:
    """The linear span of the mean scores that a user is shown: all the weighted sums of per-case scores they
    could derive.

    Cases with equal weights form a class. A vector has one weight for each class, and `sizes` has the number
    of cases in each.
    """

    def __init__(self, sizes: NDArray[np.intp], basis: Floats | None = None) -> None:
        self._sizes = sizes
        self._basis = np.zeros((0, len(sizes))) if basis is None else basis  # Orthonormal over all cases.

    @property
    def is_empty(self) -> bool:
        return not len(self._basis)

    @cached_property
    def _leverage(self) -> Floats:
        return np.asarray((self._basis**2).sum(axis=0))

    def with_all(self, means: Iterable[Floats]) -> "_Span":
        """Return the weighted sums of per-case scores that a user could derive if they were also shown the
        given means.

        This extends an orthonormal basis by Gram-Schmidt.
        """
        basis = self._basis
        for coefficients in means:
            rest = coefficients - basis @ (coefficients * self._sizes) @ basis
            length = np.sqrt(self._sizes @ rest**2)
            if length > _TOLERANCE * np.sqrt(self._sizes @ coefficients**2):
                basis = np.vstack([basis, rest / length])
        return _Span(self._sizes, basis)

    def is_as_safe_as(self, before: "_Span") -> bool:
        """Return whether showing these mean scores keeps the score of every single test case hidden well
        enough.

        No case may make up more than 1/MIN_CASES of any sum that can be derived from the means, unless it
        made up as much with the means in `before`, as it may in a tiny test set.
        """
        return bool(np.all(self._leverage <= np.maximum(before._leverage, 1 / MIN_CASES) + _TOLERANCE))


def _coefficients(metric: Metric, classes: Sequence[CaseClass], members: Sequence[int]) -> Floats:
    """Express a subgroup's mean score as a vector of weights on the test cases, up to a common factor.

    Cases that always have equal weights form a class, and the vector has one weight for each class.
    """
    layout = CaseLayout.of(metric, [classes[index].example for index in members])
    rows = list(zip(members, layout.weights, layout.strata, strict=True))
    totals: dict[str | None, float] = defaultdict(float)
    for index, weight, stratum in rows:
        totals[stratum] += weight * classes[index].size
    coefficients = np.zeros(len(classes))
    for index, weight, stratum in rows:
        if weight and stratum is not None:
            coefficients[index] = weight / totals[stratum]
    return coefficients


def _per_case(metrics: Iterable[Metric]) -> list[Metric]:
    return [metric for metric in metrics if metric.aggregation != "set"]
