"""Checks a protocol against its rubric, and each stored Result against its digest, cases and protocol."""

import hashlib
from collections.abc import Iterator
from typing import Any

from django.db.models import Count, Q
from pydantic import ValidationError

from challenge.domain.common import rubrics
from challenge.domain.operations.integrity.findings import Report
from challenge.infrastructure.storage import StorageAway
from challenge.models import Evaluation, Protocol, SplitResult
from evaluation import wording
from evaluation.contract import Metric, Result
from evaluation.pipeline import aggregate
from evaluation.pipeline.rubric import Rubric

Status = Evaluation.Status


def check(protocol: Protocol, report: Report) -> None:
    try:
        rubric = rubrics.of(protocol)
    except StorageAway:
        raise
    except OSError:
        message = f"The results under protocol {protocol.pk} are not checked, because its rubric is damaged."
        report.skip("result", protocol.pk, message)
        return
    if names := _departures(protocol, rubric):
        message = f"Protocol {protocol.pk} differs from its rubric in {wording.listing(names)}."
        report.fault("protocol", protocol.pk, message)

    own = Count("results", filter=Q(results__split__in=list(rubric.splits)))
    concluded = protocol.evaluations.filter(status__in=[Status.SCORED, Status.INVALID]).annotate(own=own)
    for run in concluded.exclude(own=len(rubric.splits)).values_list("submission", flat=True):
        report.fault("result", run, f"Run {run} lacks a result under protocol {protocol.pk}.")

    for stored in (
        SplitResult.objects.filter(evaluation__protocol=protocol).select_related("evaluation").iterator(20)
    ):
        report.checked["results"] += 1
        run = stored.evaluation.submission_id
        if fault := next(_faults(stored, rubric), None):
            message = f"The result of run {run}, split {stored.split}, under protocol {protocol.pk} {fault}."
            report.fault("result", run, message)


def same(one: Any, other: Any) -> bool:
    """Of JSON values. PostgreSQL gives a float such as 1.5e30 back as a whole number."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    if {type(one), type(other)} == {int, float}:
        return float(one) == float(other)
    return bool(one == other)


def _departures(protocol: Protocol, rubric: Rubric) -> list[str]:
    try:
        metrics: list[Metric] | None = protocol.metrics
    except ValidationError:
        metrics = None
    pairs = {
        "kind": (protocol.phase.task.kind, rubric.kind),
        "truth": (protocol.truth_sha256, rubric.truth_sha256),
        "verifier version": (protocol.verifier_version, rubric.verifier_version),
        "settings": (protocol.settings, rubric.settings),
        "metrics": (metrics, rubric.metrics),
        "splits": (protocol.split_sizes, {split: len(ids) for split, ids in rubric.splits.items()}),
    }
    return [name for name, pair in pairs.items() if not same(*pair)]


def _faults(stored: SplitResult, rubric: Rubric) -> Iterator[str]:
    if hashlib.sha256(stored.document.encode()).hexdigest() != stored.sha256:
        yield "has other bytes than were stored"
    try:
        result = Result.model_validate_json(stored.document)
    except ValidationError:
        yield "cannot be read"
        return
    if not same(stored.metrics, result.metrics):
        yield "has other scores than the boards take from it"
    # A run can be cancelled after a re-score has reached it.
    if stored.evaluation.status not in (Status.SCORED if result.valid else Status.INVALID, Status.CANCELLED):
        yield f"is {'valid' if result.valid else 'invalid'}, but the run is {stored.evaluation.status}"
    for metric in rubric.metrics if result.valid else ():
        if metric.aggregation != "set" and result.metrics.get(metric.name) != aggregate.aggregate(
            metric, result.cases
        ):
            yield f"has a {metric.name} that its cases do not give"
    expected = {
        "verifier_version": rubric.verifier_version,
        "settings": rubric.public_settings,
        "models": rubric.models,
        "split": stored.split,
        "truth_sha256": rubric.truth_sha256,
        "ratings_sha256": rubric.ratings_sha256,
    }
    for name, value in expected.items():
        if getattr(result.provenance, name) != value:
            yield f"has another {name} than the protocol"
