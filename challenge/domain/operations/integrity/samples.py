"""Score a random sample of submissions again, and compare with the stored scores. Nothing is written."""

import math
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from django.conf import settings
from django.db.models import F
from pydantic.main import IncEx

from challenge.domain.analysis import pooled_files
from challenge.domain.common import files, outages, rubrics
from challenge.domain.operations.integrity.findings import IntegrityReport
from challenge.models import Evaluation, Protocol
from evaluation import wording
from evaluation.algorithms import collecting
from evaluation.contract import Context, Result, Unavailable
from evaluation.intake import open_bundle
from evaluation.pipeline import kinds, scoring
from evaluation.ranking.pooled import draws
from evaluation.runtime.local_context import FolderCache, available_threads, verifier_config

# The tolerances are relative, or absolute for values below 1.
TOLERANCE = 1e-9
TOLERANCE_WITH_MODELS = 1e-3  # A model's arithmetic differs between a GPU and a CPU.
_COMPARED_CASE_FIELDS = {"id", "unit", "groups", "weight", "metrics", "parts"}
# Problems and details are left out, because their wording may change without a new version of the verifier.
_COMPARED_FIELDS: dict[str, IncEx | bool] = {
    "valid": True,
    "metrics": True,
    "groups": True,
    "parts": True,
    "provenance": True,
    "cases": {"__all__": _COMPARED_CASE_FIELDS},
}


class _ReadOnlySiteCache:
    """A cache for scoring submissions again as a check.

    It reads the site's shared cache but writes only into a folder.

    The shared cache holds a language model's earlier grades of submitted reports, so those grades come out
    the same.
    """

    def __init__(self, kind: str, folder: Path) -> None:
        self._site = files.SharedCache(kind)
        self._local = FolderCache(folder)

    def get(self, key: str) -> bytes | None:
        cached = self._site.get(key)
        return self._local.get(key) if cached is None else cached

    def put_if_absent(self, key: str, value: bytes) -> bytes:
        cached = self._site.get(key)
        return self._local.put_if_absent(key, value) if cached is None else cached


def score_again(count: int, report: IntegrityReport) -> None:
    """Score `count` random submissions again with their phases' current ground truth, and report any
    difference.
    """
    scored = Evaluation.objects.filter(
        status=Evaluation.Status.SCORED, protocol=F("submission__phase__protocol")
    )
    sample = list(scored.order_by("?").select_related("submission__file", "protocol__truth")[:count])
    for protocol in {evaluation.protocol for evaluation in sample}:
        _score_under(protocol, [each for each in sample if each.protocol == protocol], report)


def _score_under(protocol: Protocol, sample: list[Evaluation], report: IntegrityReport) -> None:
    with tempfile.TemporaryDirectory(prefix="medalist-verify-") as folder:

        @cache
        def ground_truth() -> Path:
            path = Path(folder, "truth")
            files.copy_to(protocol.truth, path)
            return path

        for evaluation in sample:
            submission_id = evaluation.submission_id
            try:
                # Make sure that the verifier is installed before fetching ground truth that may be large.
                scoring.verifier_of(rubrics.of(protocol))
                differences = _differences(evaluation, _score(evaluation, ground_truth()))
            except Exception as error:
                outage = outages.as_refusal(error)
                if outage and outage.code != "disk-full":
                    raise
                is_expected = isinstance(error, Unavailable | kinds.UnknownKind | OSError)
                reason = str(error) if is_expected else repr(error)
                message = f"Submission {submission_id} was not scored again: {reason}"
                report.add_skipped("rescore", submission_id, message)
                continue
            report.checked["rescored"] += 1
            if differences:
                message = (
                    f"Submission {submission_id} was scored again as a check, and its scores differ "
                    f"from the stored ones: {wording.listing(differences, 3)}."
                )
                report.add_problem("rescore", submission_id, message)


def _score(evaluation: Evaluation, ground_truth: Path) -> dict[str, scoring.ScoredSplit]:
    protocol, (file, name) = evaluation.protocol, evaluation.scored_file
    rubric = rubrics.of(protocol)
    score = scoring.score_with_records if protocol.algorithm is None else collecting.score
    with tempfile.TemporaryDirectory(dir=ground_truth.parent) as folder:
        path = Path(folder, "submission")
        files.copy_to(file, path)
        artifacts = Path(folder, "artifacts")
        artifacts.mkdir()
        context = Context(
            cache=_ReadOnlySiteCache(rubric.kind, ground_truth.parent / "cache"),
            artifacts=artifacts,
            threads=settings.THREADS or available_threads(),
            config=verifier_config(),
        )
        with open_bundle(ground_truth, name=protocol.truth_name) as ground_truth_files:
            return score(rubric, path, ground_truth_files, context, name=name)


def _differences(evaluation: Evaluation, fresh: dict[str, scoring.ScoredSplit]) -> list[str]:
    stored = {each.split: Result.model_validate_json(each.document) for each in evaluation.results.all()}
    before = {split: result.model_dump(include=_COMPARED_FIELDS) for split, result in stored.items()}
    after = {split: each.result.model_dump(include=_COMPARED_FIELDS) for split, each in fresh.items()}
    rubric = rubrics.of(evaluation.protocol)
    tolerance = TOLERANCE_WITH_MODELS if rubric.models else TOLERANCE
    differences = list(_differing(before, after, tolerance, ()))
    for split, each in fresh.items():
        if each.records:
            pooler, ids = scoring.pooler_of(rubric), [evaluation.submission_id]
            [kept] = pooled_files.drawn_values(evaluation.protocol, split, ids, rubric.metrics)
            names = draws.differing(kept, draws.compute(pooler, each.records), tolerance)
            differences += [f"the {split} split's bootstrap values of {name} differ" for name in names]
    return differences


def _differing(before: object, after: object, tolerance: float, place: tuple[object, ...]) -> Iterator[str]:
    """Describe each difference between two nested values. `place` is the path of keys that leads to them."""
    if isinstance(before, list) and isinstance(after, list):
        before, after = dict(enumerate(before)), dict(enumerate(after))
    name = ".".join(map(str, place))
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differing(before.get(key), after.get(key), tolerance, (*place, key))
    elif isinstance(before, float) and isinstance(after, float):
        if not math.isclose(before, after, rel_tol=tolerance, abs_tol=tolerance):
            yield f"{name} is {after!r} instead of {before!r}"
    elif before != after:
        yield f"{name} differs"
