"""Decide which scans and label maps of a submission's cases the image browser may send to a reader."""

from dataclasses import dataclass

from challenge.domain.access.visibility.algorithms import hides_outputs
from challenge.domain.access.visibility.readers import awaits_agreement, has_materials, organizes
from challenge.domain.access.visibility.scores import visible_scores
from challenge.domain.common import rubrics
from challenge.models import Evaluation, Feedback, Phase, User
from challenge.models.images import CaseImage


@dataclass(frozen=True)
class VisibleImages:
    """The cases that a reader may browse, and the images that they may see of each."""

    cases: frozenset[str] = frozenset()
    layers: tuple[CaseImage.Layer, ...] = ()
    after_agreement: tuple[CaseImage.Layer, ...] = ()  # Those that accepting the agreement would add.


def visible_images(reader: User, phase: Phase, evaluation: Evaluation) -> VisibleImages:
    """Return the images that a reader may see of a submission that they can open.

    A case can be browsed wherever its scores show. The ground truth needs full feedback. A whole scan shows
    more than any score or picture does, so a team gets it only if the organizers have said so.
    """
    visible = visible_scores(reader, phase, evaluation.protocol)
    if evaluation.status != Evaluation.Status.SCORED or hides_outputs(reader, evaluation):
        return VisibleImages()
    if visible.feedback not in (Feedback.CASES, Feedback.FULL):
        return VisibleImages()
    data = []
    if has_materials(reader, phase):
        if visible.feedback == Feedback.FULL:
            data.append(CaseImage.Layer.TRUTH)
        if phase.scans_public or organizes(reader, phase.challenge):
            data.append(CaseImage.Layer.SCAN)
    splits = rubrics.of(evaluation.protocol).splits
    cases = frozenset(case for split in visible.splits for case in splits[split])
    if data and awaits_agreement(reader, phase.challenge):
        return VisibleImages(cases, (CaseImage.Layer.PREDICTION,), after_agreement=tuple(data))
    return VisibleImages(cases, (CaseImage.Layer.PREDICTION, *data))
