"""Find what the image browser can show of a submission, and hand a reader the images that they may see."""

from dataclasses import dataclass
from functools import lru_cache
from typing import IO

from challenge.domain.access import visibility
from challenge.domain.access.visibility import SubmissionView
from challenge.domain.common import audit, rubrics
from challenge.domain.errors import NotFound
from challenge.domain.participants.paperwork import download_records
from challenge.domain.submissions import team_actions
from challenge.domain.submissions.images import cache
from challenge.infrastructure.database import in_seconds
from challenge.models import AuditEvent, Download, Evaluation, Phase, Protocol, Submission, User
from challenge.models.images import CaseImage
from evaluation.contract import CaseResult, ImageGrid, ImageLegend
from evaluation.pipeline import case_images, kinds, scoring

_MAX_COMPARABLE = 200
_AUDIT_PAUSE_SECONDS = 3_600


@dataclass(frozen=True)
class Offer:
    """The cases that the image browser can show under one protocol, with their grids and their labels."""

    grids: dict[str, ImageGrid]
    legend: ImageLegend


def offer_of(phase: Phase, protocol: Protocol) -> Offer | None:
    """Return what the image browser can show under a protocol, or None if its scoring code has no images.

    Another version of that code might read a prediction differently than it was scored, so it shows nothing.
    """
    verifier = kinds.load_if_installed(phase.task.kind)
    if verifier is None or verifier.case_images is None or verifier.version != protocol.verifier_version:
        return None
    return _offer_under(protocol)


@lru_cache(maxsize=16)
def _offer_under(protocol: Protocol) -> Offer:
    """Find the grids of all of a protocol's cases. A protocol never changes, so each process does it once."""
    rubric = rubrics.of(protocol)
    verifier, settings = scoring.verifier_of(rubric)
    assert verifier.case_images is not None
    grids = {case.id: verifier.case_images.grid(case) for case in rubric.manifest.cases}
    return Offer(
        {case: grid for case, grid in grids.items() if case_images.fits_browser(grid)},
        verifier.case_images.legend(rubric.manifest, settings),
    )


def offer_for(reader: User, view: SubmissionView) -> Offer | None:
    """Return what the image browser can show under a submission's protocol, or None if the reader can browse
    none of its cases.
    """
    if view.result is None or not view.result.cases or visibility.hides_outputs(reader, view.evaluation):
        return None
    return offer_of(view.submission.phase, view.evaluation.protocol)


def cases_of(reader: User, view: SubmissionView) -> list[CaseResult]:
    """List the cases of a submission's result, as one reader sees it, that the image browser can show."""
    offer = offer_for(reader, view)
    return [case for case in view.require_result().cases if case.id in offer.grids] if offer else []


def comparable(reader: User, view: SubmissionView) -> list[Submission]:
    """List the latest other submissions that a reader can open, and that were scored by the same rules."""
    scored = view.evaluation.protocol.evaluations.filter(status=Evaluation.Status.SCORED)
    others = visibility.submissions(reader).filter(pk__in=scored.values("submission"))
    return list(others.exclude(pk=view.submission.pk).order_by("-received_at")[:_MAX_COMPARABLE])


def open_image(reader: User, submission: Submission, case: str, layer: str) -> IO[bytes] | cache.Waiting:
    """Open one image of a case as a .nii.gz file, or have it prepared and say what it waits for.

    Raise NotFound if the reader may not see the image, or if the case has none.
    """
    evaluation = submission.active_evaluation()
    offer = offer_of(submission.phase, evaluation.protocol)
    visible = visibility.visible_images(reader, submission.phase, evaluation) if offer else None
    if visible and layer in visible.after_agreement:
        visibility.require_agreement(reader, submission.phase.challenge)
    if not (offer and visible and case in offer.grids and case in visible.cases and layer in visible.layers):
        raise NotFound("not-found", "This submission has no such image that you can see.")
    image = cache.open_or_request(evaluation, case, layer, together_with=visible.layers, by=reader)
    if isinstance(image, cache.Waiting):
        return image
    if visibility.organizes(reader, submission.phase.challenge):
        if layer != CaseImage.Layer.PREDICTION:
            _audit(reader, "truth.downloaded", evaluation.protocol)
        elif not team_actions.owns(reader, submission):
            _audit(reader, "run.downloaded", submission)
    elif layer != CaseImage.Layer.PREDICTION:
        kind = Download.Kind.SCAN if layer == CaseImage.Layer.SCAN else Download.Kind.TRUTH
        download_records.record(reader, submission.phase, kind, case)
    return image


def _audit(organizer: User, action: str, subject: Protocol | Submission) -> None:
    """Record an organizer's look as a download, but only once an hour, since each case would add an event."""
    recent = AuditEvent.objects.filter(actor=organizer, at__gt=in_seconds(-_AUDIT_PAUSE_SECONDS))
    if not recent.filter(action=action, subject_id=str(subject.pk)).exists():
        audit.record(organizer, action, subject)
