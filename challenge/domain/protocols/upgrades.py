"""Move phases to a newly installed version of their scoring code, so that none is left unable to score.

The site validates the phase's own ground truth again and re-scores every submission. If no score changes, it
switches by itself. Otherwise it asks the organizers, and until they answer the leaderboard stays as it was,
while new uploads are scored by the new version and shown to their teams. A phase whose final results are
revealed is left alone.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from django.db import transaction
from pydantic_core import from_json

from challenge.domain.analysis import pooled_files
from challenge.domain.common import locks, phases
from challenge.domain.jobs import mail
from challenge.domain.protocols import ground_truth_uploads, rescoring
from challenge.domain.results import stored_results
from challenge.models import BoardEntry, Evaluation, Phase, Protocol, Rescore, SplitResult, TruthUpload
from evaluation.contract import Metric
from evaluation.pipeline import kinds
from evaluation.pipeline.pooled_values import pooled_metrics
from evaluation.ranking.pooled import draws

log = logging.getLogger(__name__)


def sweep() -> None:
    """Start or continue moving each phase to the newly installed version of its scoring code.

    Workers call this regularly.
    """
    for phase in _outdated_phases():
        try:
            _advance(phase)
        # An error in one phase must not keep the others on the old version.
        except Exception:
            log.exception(
                "Could not upgrade phase %s to the installed version of its scoring code.", phase.pk
            )


def _outdated_phases() -> Iterator[Phase]:
    candidates = Phase.objects.filter(
        revealed_at=None, protocol__isnull=False, task__kind__in=kinds.installed()
    )
    for kind in set(candidates.values_list("task__kind", flat=True)):
        try:
            version = kinds.load(kind).version
        except Exception:
            log.exception("Could not load the scoring code for %s tasks.", kind)
            continue
        yield from candidates.filter(task__kind=kind, protocol__verifier_version__lt=version)


def _advance(phase: Phase) -> None:
    version, rescore = kinds.load(phase.task.kind).version, rescoring.under_way(phase)
    if rescore and rescore.is_upgrade and rescore.new.verifier_version >= version:
        _conclude(rescore)
    elif _is_due(phase, version):
        _start(phase, version)


def _is_due(phase: Phase, version: int) -> bool:
    if phase.revealed_at or phases.active_protocol(phase).verifier_version >= version:
        return False
    if phase.truth_uploads.filter(status=TruthUpload.Status.VALIDATING).exists():
        return False
    if not phase.truth_uploads.filter(upgrades_to=version).exists():
        return True
    if rescoring.upgrade_was_refused(phase, version):
        return False  # The organizers have been told, and only they can fix the ground truth.
    # The organizers chose to keep the old scores of a closed phase. That holds until it gets another upload.
    return rescoring.has_unscored_team_submissions(phase) and not rescoring.under_way(phase)


def _start(phase: Phase, version: int) -> None:
    """Begin to move a phase to a new version of its scoring code, by validating its ground truth again."""
    protocol = phases.active_protocol(phase)
    upload, queue = ground_truth_uploads.prepare_revalidation(protocol)
    with transaction.atomic():
        phase = locks.lock_phase(phase)
        if phase.protocol != protocol or not _is_due(phase, version):  # Someone else came first.
            return
        _set_open_rescore_aside(phase, version)
        reason = f"The scoring was upgraded to version {version}."
        ground_truth_uploads.validate_again(
            protocol, upload, queue=queue, by=None, reason=reason, upgrades_to=version
        )


def _set_open_rescore_aside(phase: Phase, version: int) -> None:
    if other := rescoring.under_way(phase):
        # Teams must not be shown scores under a correction that the organizers have not approved.
        rescoring.set_aside(other)
        if not other.is_upgrade:
            text = (
                f"The phase's scoring code was upgraded to version {version} before you applied your "
                "correction of the ground truth or settings, so the correction was set aside. To apply it "
                f"once the upgrade is done, open the Ground truth page and go back to protocol {other.new}, "
                "under which the correction is saved."
            )
            mail.to_organizers(phase, "your correction was set aside", text)


def _conclude(rescore: Rescore) -> None:
    """Once a new version of the scoring code has re-scored a phase, apply its scores if none changes, and
    otherwise ask the organizers once.
    """
    if rescore.organizers_asked:
        return
    progress = rescoring.progress(rescore)
    if progress.done < progress.total:
        return
    # Reading the Results may take long, so it is done without the lock. The old scores can no longer change.
    keeps_ranking = rescore.old.ranking == rescore.new.ranking
    unchanged = keeps_ranking and not progress.failed and not _changes_a_score(rescore)
    with transaction.atomic():
        phase = locks.lock_phase(rescore.phase)
        current = rescoring.under_way(phase)
        if current != rescore or current.organizers_asked or phase.revealed_at:
            return
        if unchanged:
            rescoring.switch(rescore, by=None)
            return
        Rescore.objects.filter(pk=rescore.pk).update(organizers_asked=True)
        outcome = "some submissions failed" if progress.failed else "some results change"
        text = (
            f"Every submission was scored again by version {rescore.new.verifier_version} of the phase's "
            f"scoring code (verifier), and {outcome}. Review the new scores on the phase's Ground truth "
            "page, and switch to them. Until then the leaderboard stays as it was, and new uploads are "
            "scored and shown only to their teams."
        )
        mail.to_organizers(phase, "the upgraded scoring needs your decision", text)


def _changes_a_score(rescore: Rescore) -> bool:
    """Return whether new scoring code changes any evaluated submission's status, scores, or need for review.

    For submissions on a leaderboard the per-case scores and the pooled metrics' bootstrap values are compared
    too, since ranks and intervals rest on them.
    """
    metrics = rescore.old.metrics
    names = [metric.name for metric in metrics]
    old, new = _outcomes(rescore.old, names), _outcomes(rescore.new, names)
    if any(new.get(submission) != outcome for submission, outcome in old.items()):
        return True
    ranked = list(set(BoardEntry.objects.filter(protocol=rescore.old).values_list("submission", flat=True)))
    for split in rescore.old.split_sizes:
        before, after = (stored_results.documents(each, split, ranked) for each in (rescore.old, rescore.new))
        if any(
            _case_scores(a, metrics) != _case_scores(b, metrics) for a, b in zip(before, after, strict=True)
        ):
            return True
        if _changes_pooled_draws(rescore, split, ranked):
            return True
    return False


@dataclass
class _Outcome:
    status: str
    held_in: set[str]  # The splits whose Results hold the submission off the leaderboard.
    scores: dict[str, list[float | None]] = field(default_factory=dict)  # By split.


def _outcomes(protocol: Protocol, names: list[str]) -> dict[UUID, _Outcome]:
    ended = protocol.evaluations.exclude(status__in=(*Evaluation.UNFINISHED, Evaluation.Status.CANCELLED))
    outcomes = {
        submission: _Outcome(status, held_in={split for split in holds if holds[split]})
        for submission, status, holds in ended.values_list("submission", "status", "holds")
    }
    results = SplitResult.objects.filter(evaluation__in=ended)
    for submission, split, metrics in results.values_list("evaluation__submission", "split", "metrics"):
        if submission in outcomes:  # A submission may have been scored between the two queries.
            outcomes[submission].scores[split] = [metrics.get(name) for name in names]
    return outcomes


def _case_scores(document: str, metrics: Sequence[Metric]) -> dict[tuple[str, ...], float | None]:
    """Return the values in a Result, beyond its overall scores, on which a rank or an interval can rest."""
    result = from_json(document)
    names = {name for metric in metrics for name in (metric.name, metric.source)}
    values = {
        ("case", case["id"], part, name): own[name]
        for case in result["cases"]
        for part, own in (("", case["metrics"]), *case["parts"].items())
        for name in names & own.keys()
    }
    for metric in pooled_metrics(metrics):
        for grouping, groups in result["groups"].items():
            values |= {
                ("group", grouping, name, metric.name): groups[name].get(metric.name) for name in groups
            }
        for part, spreads in result["parts"].items():
            values["part", part, "", metric.name] = spreads.get(metric.name, {}).get("mean")
    return {key: value for key, value in values.items() if value is not None}


def _changes_pooled_draws(rescore: Rescore, split: str, submission_ids: Sequence[UUID]) -> bool:
    """Return whether a pooled metric has another value in any bootstrap draw.

    That shows every change of the records or of their function that matters, and none of their form alone.
    """
    before, after = (
        pooled_files.drawn_values(each, split, submission_ids, rescore.old.metrics)
        for each in (rescore.old, rescore.new)
    )
    return any(draws.differing(old, new) for old, new in zip(before, after, strict=True))
