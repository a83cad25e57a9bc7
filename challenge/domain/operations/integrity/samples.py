"""Scores a sample of runs again in this process, from the stored files, and stores nothing."""

import math
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db.models import F

from challenge.domain.common import files, outages, rubrics
from challenge.domain.operations.integrity.findings import Report
from challenge.models import Evaluation, Protocol
from evaluation import wording
from evaluation.contract import Context, Result, Unavailable
from evaluation.intake import open_bundle
from evaluation.pipeline import kinds, scoring
from evaluation.runtime.local_context import FolderCache, available_threads, verifier_config

# Relative, or absolute below 1. A model's arithmetic differs between a GPU and a CPU.
TOLERANCE, TOLERANCE_WITH_MODELS = 1e-9, 1e-3
# Not the wording of problems and details, which may change without a new version of the verifier.
_COMPARED: Any = dict.fromkeys(("valid", "metrics", "groups", "parts", "provenance"), True) | {
    "cases": {"__all__": {"id", "unit", "groups", "weight", "metrics", "parts"}}
}


class _Overlay:
    """Reads the site's cache, so that a judge's verdicts are the same, and writes into a folder."""

    def __init__(self, kind: str, folder: Path) -> None:
        self._site, self._own = files.SharedCache(kind), FolderCache(folder)

    def get(self, key: str) -> bytes | None:
        found = self._site.get(key)
        return self._own.get(key) if found is None else found

    def put_if_absent(self, key: str, value: bytes) -> bytes:
        found = self._site.get(key)
        return self._own.put_if_absent(key, value) if found is None else found


def score_again(count: int, report: Report) -> None:
    """Of the runs that are scored under their phase's active protocol."""
    scored = Evaluation.objects.filter(
        status=Evaluation.Status.SCORED, protocol=F("submission__phase__protocol")
    )
    chosen = list(scored.order_by("?").select_related("submission__file", "protocol__truth")[:count])
    for protocol in {evaluation.protocol for evaluation in chosen}:
        _score_under(protocol, [each for each in chosen if each.protocol == protocol], report)


def _score_under(protocol: Protocol, chosen: list[Evaluation], report: Report) -> None:
    with tempfile.TemporaryDirectory(prefix="medalist-verify-") as folder:

        @cache
        def truth() -> Path:
            files.copy_to(protocol.truth, path := Path(folder, "truth"))
            return path

        for evaluation in chosen:
            run = evaluation.submission_id
            try:
                scoring.verifier_of(rubrics.of(protocol))  # Before a large truth is fetched in vain.
                differences = _differences(evaluation, _score(evaluation, truth()))
            except Exception as error:
                if (outage := outages.as_refusal(error)) and outage.code != "disk-full":
                    raise
                why = (
                    str(error)
                    if isinstance(error, Unavailable | kinds.UnknownKind | OSError)
                    else repr(error)
                )
                report.skip("rescore", run, f"Run {run} was not scored again: {why}")
                continue
            report.checked["rescored"] += 1
            if differences:
                report.fault(
                    "rescore", run, f"Run {run} scores otherwise now: {wording.listing(differences, 3)}."
                )


def _score(evaluation: Evaluation, truth: Path) -> dict[str, Result]:
    protocol, run = evaluation.protocol, evaluation.submission
    rubric = rubrics.of(protocol)
    with tempfile.TemporaryDirectory(dir=truth.parent) as folder:
        files.copy_to(run.file, sent := Path(folder, "run"))
        (artifacts := Path(folder, "artifacts")).mkdir()
        context = Context(
            cache=_Overlay(rubric.kind, truth.parent / "cache"),
            artifacts=artifacts,
            threads=settings.THREADS or available_threads(),
            config=verifier_config(),
        )
        with open_bundle(truth, name=protocol.truth_name) as truth_files:
            return scoring.score(rubric, sent, truth_files, context, name=run.filename)


def _differences(evaluation: Evaluation, fresh: dict[str, Result]) -> list[str]:
    stored = {each.split: Result.model_validate_json(each.document) for each in evaluation.results.all()}
    was, now = (
        {split: r.model_dump(include=_COMPARED) for split, r in each.items()} for each in (stored, fresh)
    )
    tolerance = TOLERANCE_WITH_MODELS if rubrics.of(evaluation.protocol).models else TOLERANCE
    return list(_differing(was, now, tolerance, ()))


def _differing(was: Any, now: Any, tolerance: float, place: tuple[Any, ...]) -> Iterator[str]:
    if isinstance(was, list) and isinstance(now, list):
        was, now = dict(enumerate(was)), dict(enumerate(now))
    name = ".".join(map(str, place))
    if isinstance(was, dict) and isinstance(now, dict):
        for key in was | now:
            yield from _differing(was.get(key), now.get(key), tolerance, (*place, key))
    elif isinstance(was, float) and isinstance(now, float):
        if not math.isclose(was, now, rel_tol=tolerance, abs_tol=tolerance):
            yield f"{name} is {now!r} instead of {was!r}"
    elif was != now:
        yield f"{name} differs"
