"""Check that a phase's stored scoring rules are intact, and that submissions' stored scores are intact and
follow them.
"""

import hashlib
import math
import zlib
from collections.abc import Iterator

from django.db.models import Count, Q
from pydantic import ValidationError

from challenge.domain.analysis import pooled_files
from challenge.domain.common import rubrics
from challenge.domain.operations.integrity.findings import IntegrityReport
from challenge.domain.results import sections
from challenge.infrastructure.storage import StorageUnavailable
from challenge.models import Evaluation, Protocol, SplitResult
from evaluation import wording
from evaluation.contract import Metric, Result, Unavailable
from evaluation.pipeline import aggregate, kinds, scoring, splits
from evaluation.pipeline.pooled_values import pooled_metrics
from evaluation.pipeline.rubric import Rubric

Status = Evaluation.Status


def check(protocol: Protocol, report: IntegrityReport) -> None:
    """Check a version of a phase's scoring rules (a protocol), and all scores computed with it, for corrupt
    data.

    Any problems are added to `report`.
    """
    try:
        rubric = rubrics.of(protocol)
    except StorageUnavailable:
        raise
    except OSError:
        message = (
            f"The results under scoring protocol {protocol.pk} (a version of a phase's ground truth and "
            "settings) are not checked, because the file that describes its cases and metrics is damaged."
        )
        report.add_skipped("result", protocol.pk, message)
        return
    if names := _differences_from_rubric(protocol, rubric):
        message = (
            f"The database's record of scoring protocol {protocol.pk} (a version of a phase's ground truth "
            f"and settings) differs from its stored file in {wording.listing(names)}. One of them is "
            "damaged."
        )
        report.add_problem("protocol", protocol.pk, message)

    result_count = Count("results", filter=Q(results__split__in=list(rubric.splits)))
    concluded = protocol.evaluations.filter(status__in=[Status.SCORED, Status.INVALID])
    incomplete = concluded.annotate(result_count=result_count).exclude(result_count=len(rubric.splits))
    for submission_id in incomplete.values_list("submission", flat=True):
        message = (
            f"Submission {submission_id} is marked as evaluated under scoring protocol {protocol.pk} (a "
            "version of its phase's ground truth and settings), but a result is missing from the database."
        )
        report.add_problem("result", submission_id, message)

    stored_results = SplitResult.objects.filter(evaluation__protocol=protocol).select_related("evaluation")
    for stored in stored_results.iterator(20):
        report.checked["results"] += 1
        submission_id = stored.evaluation.submission_id
        if problem := next(_describe_problems(stored, rubric), None):
            message = (
                f"The stored result of submission {submission_id} (split {stored.split}, scoring "
                f"protocol {protocol.pk}) {problem}."
            )
            report.add_problem("result", submission_id, message)


def json_equal(one: object, other: object) -> bool:
    """Return whether two JSON values are equal, although PostgreSQL returns a float like 1.5e30 as an
    integer.
    """
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(json_equal(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(json_equal, one, other))
    if {type(one), type(other)} == {int, float}:
        assert isinstance(one, int | float)
        assert isinstance(other, int | float)
        return float(one) == float(other)
    return bool(one == other)


def _differences_from_rubric(protocol: Protocol, rubric: Rubric) -> list[str]:
    try:
        metrics: list[Metric] | None = protocol.metrics
    except ValidationError:
        metrics = None
    # A migration may spell out, in the protocol alone, a default that the rubric leaves absent or null.
    stated = {name: value for name, value in rubric.settings.items() if value is not None}
    pairs = {
        "kind": (protocol.phase.task.kind, rubric.kind),
        "ground truth": (protocol.truth_sha256, rubric.truth_sha256),
        "verifier version": (protocol.verifier_version, rubric.verifier_version),
        "settings": ({name: protocol.settings.get(name) for name in stated}, stated),
        "metrics": (metrics, rubric.metrics),
        "ranking": (protocol.ranking_rules, rubric.ranking.model_dump() if rubric.ranking else None),
        "splits": (protocol.split_sizes, {split: len(ids) for split, ids in rubric.splits.items()}),
    }
    return [name for name, pair in pairs.items() if not json_equal(*pair)]


def _describe_problems(stored: SplitResult, rubric: Rubric) -> Iterator[str]:
    """Yield each inconsistency in a submission's stored scores, as a phrase such as "cannot be read"."""
    if hashlib.sha256(stored.document.encode()).hexdigest() != stored.sha256:
        yield "has other bytes than were stored"
    try:
        result = Result.model_validate_json(stored.document)
    except ValidationError:
        yield "cannot be read"
        return
    if not json_equal(stored.metrics, result.metrics):
        yield "has other scores than the leaderboards take from it"
    # A submission can be cancelled after a re-score has reached it.
    statuses = {Status.SCORED if result.valid else Status.INVALID, Status.CANCELLED}
    # An algorithm's status follows its public split alone, and so does that from a scoring program.
    if stored.evaluation.outputs_id or (stored.split == splits.PRIVATE and _runs_program(rubric)):
        statuses |= {Status.SCORED, Status.INVALID}
    if stored.evaluation.status not in statuses:
        yield f"is {'valid' if result.valid else 'invalid'}, but the submission is {stored.evaluation.status}"
    if result.valid:
        for metric in rubric.metrics:
            if not metric.has_case_values:
                continue  # Such a metric is not computed from the cases' scores.
            if result.metrics.get(metric.name) != aggregate.aggregate(metric, result.cases):
                yield f"has an overall {metric.name} that does not match its cases' scores"
        yield from _pooled_problems(stored, result, rubric)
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
    if not _has_right_sections(stored):
        yield "differs from the copy in sections from which pages and statistics read it"


def _has_right_sections(stored: SplitResult) -> bool:
    """Return whether a Result's sections are those of its document. Without any, the document is read."""
    found = dict(stored.sections.values_list("name", "content"))
    if not found:
        return True
    try:
        for name, content in sections.contents_of(stored.document):
            if sections.inflate(found.pop(name)) != content:
                return False
    except (KeyError, zlib.error):
        return False
    return not found


def _runs_program(rubric: Rubric) -> bool:
    verifier = kinds.load_if_installed(rubric.kind)
    return verifier is not None and verifier.runs_program


def _pooled_problems(stored: SplitResult, result: Result, rubric: Rubric) -> Iterator[str]:
    """Yield each inconsistency between a submission's pooled metrics and its stored records."""
    if not pooled_metrics(rubric.metrics):
        return
    if stored.draws_id is None:
        yield "has no bootstrap values of its pooled metrics"
    try:
        records = pooled_files.read_records(stored.records_id)
    except pooled_files.Unreadable:
        yield "has no readable records of its pooled metrics"
        return
    if not set(records.ids) <= set(rubric.splits.get(stored.split, ())):
        yield "has records of cases that are not in its split"
    try:
        pooler = scoring.pooler_of(rubric)
    except (Unavailable, kinds.UnknownKind):
        return  # Only the version of the scoring code that made the records can compute a metric from them.
    for name, value in pooler.overall(records).items():
        shown = result.metrics.get(name)
        if value != shown and (
            value is None or shown is None or not math.isclose(value, shown, abs_tol=1e-9)
        ):
            yield f"has an overall {name} that does not match its records"
