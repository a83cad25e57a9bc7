"""Find out what a phase can be ranked on, and refuse a ranking that cannot be applied to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from challenge.domain.common import rubrics
from challenge.domain.errors import Refused
from challenge.domain.leaderboards import ranking_schemes
from challenge.domain.leaderboards.ranking_schemes import MetricOnPart
from challenge.models import Evaluation, Phase, Protocol, Scheme, SplitResult
from evaluation import wording
from evaluation.contract import Metric, RankingRules, Result
from evaluation.pipeline.rubric import Rubric
from evaluation.ranking.result_tables import PART


@dataclass(frozen=True)
class Breakdowns:
    """The parts (such as regions) and the groupings (such as modality) by which a phase's scores are divided.

    They are those that the scoring code declares, and those in the Results of one scored submission.
    """

    source: Protocol | Rubric  # A rubric that is no protocol yet has no Results.

    def parts_of(self, metric: Metric) -> list[str] | None:
        """List the parts on which a metric has values, or return None if that is not known yet."""
        if metric.aggregation == "set":
            return []
        if metric.parts is not None:
            return list(metric.parts)
        if not self._results:
            return None
        found = (
            part
            for result in self._results
            for part, values in result.parts.items()
            if metric.name in values or metric.source in values
        )
        return list(dict.fromkeys(found))

    @cached_property
    def groupings(self) -> list[str]:
        rubric = self.source if isinstance(self.source, Rubric) else rubrics.of(self.source)
        declared = {grouping for case in rubric.manifest.cases for grouping in case.groups}
        declared |= rubric.manifest.groupings.keys()
        return sorted(declared.union(*(result.groups for result in self._results)) - {PART})

    @cached_property
    def _results(self) -> list[Result]:
        if isinstance(self.source, Rubric):
            return []
        scored = self.source.evaluations.filter(status=Evaluation.Status.SCORED).order_by("pk")
        # An algorithm that has failed on a split may have no cases there.
        first = scored.filter(failures={}).first() or scored.first()
        documents = SplitResult.objects.filter(evaluation=first).values_list("document", flat=True)
        return [Result.model_validate_json(document) for document in documents] if first else []


def require_rankable(phase: Phase, source: Protocol | Rubric) -> None:
    """Refuse a phase's ranking settings if they cannot be applied to the scores of a protocol or a new
    rubric.
    """
    metrics, breakdowns = source.metrics, Breakdowns(source)
    rules = ranking_schemes.rules_of(phase, metrics, source.ranking)
    known = {metric.name: metric for metric in metrics}
    for name in rules.metrics:
        if name not in known:
            message = f"The phase is to be ranked by {name!r}, but its metrics are {wording.listing(known)}."
            raise Refused("primary-metric", message)
        if not known[name].has_case_values and Scheme(rules.scheme) != Scheme.MEAN:
            message = (
                f"{known[name].label} is computed over all cases together, so it can be ranked only by "
                f"the scheme {Scheme.MEAN}."
            )
            raise Refused("scheme", message)
    problems = [
        *_problems_of_combining(rules),
        *_problems_of_rank_within(rules, [known[name] for name in rules.metrics], breakdowns),
        *_problems_of_tie_breaks(rules, metrics, breakdowns),
        *_problems_of_columns(rules, known, breakdowns),
    ]
    if problems:
        raise Refused("ranking", " ".join(problems))


def _problems_of_combining(rules: RankingRules) -> Iterator[str]:
    for name in rules.weights:
        if name not in rules.metrics:
            yield (
                f"{name!r} has a weight, but the phase is ranked by {wording.listing(rules.metrics)}. Rank "
                "by it too, or remove its weight."
            )
    if rules.combine_per_case and rules.scheme not in ranking_schemes.SCHEMES_WITH_CASE_RANKS:
        yield (
            f"The ranks are to be averaged within each case, but the scheme {rules.scheme} has no ranks "
            f"within a case. Choose {Scheme.MEAN_RANK} or {Scheme.MEDIAN_RANK}."
        )
    if rules.combine_per_case and rules.rank_within not in ("", PART):
        yield (
            "The ranks cannot be averaged both within each case and over subgroups, because a case is in "
            "only one subgroup. Choose one of the two."
        )


def _problems_of_rank_within(
    rules: RankingRules, ranking: Sequence[Metric], breakdowns: Breakdowns
) -> Iterator[str]:
    grouping = rules.rank_within
    if not grouping:
        return
    if grouping != PART and grouping not in breakdowns.groupings:
        yield (
            f"Teams are to be ranked within each {grouping!r}, but the cases have no such grouping. Choose "
            f"from {wording.listing([PART, *breakdowns.groupings])}."
        )
    for metric in ranking:
        if metric.aggregation == "set" or (grouping == PART and breakdowns.parts_of(metric) == []):
            yield (
                f"Teams are to be ranked on each {grouping}, but {metric.label} has no values per "
                f"{grouping}. Rank by other metrics, or on all cases together."
            )


def _problems_of_tie_breaks(
    rules: RankingRules, metrics: Sequence[Metric], breakdowns: Breakdowns
) -> Iterator[str]:
    for name in rules.tie_breaks:
        tie_break = MetricOnPart.named(name, metrics)
        if tie_break is None or tie_break.name != name:
            names = wording.listing(metric.name for metric in metrics)
            yield f"Ties are to be broken by {name!r}, but the phase's metrics are {names}."
        elif tie_break.part:
            parts = breakdowns.parts_of(tie_break.metric)
            if parts is not None and tie_break.part not in parts:
                has = f"has values only on {wording.listing(parts)}" if parts else "has no values per part"
                yield f"Ties are to be broken by {name!r}, but {tie_break.metric.label} {has}."


def _problems_of_columns(
    rules: RankingRules, known: dict[str, Metric], breakdowns: Breakdowns
) -> Iterator[str]:
    for name in rules.part_columns:
        if name not in known:
            yield f"{name!r} is to have a column for each part, but the metrics are {wording.listing(known)}."
        elif breakdowns.parts_of(known[name]) == []:
            yield f"{known[name].label} is to have a column for each part, but it has no values per part."
