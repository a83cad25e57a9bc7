"""Copy a challenge as a new draft with new dates, for instance to run it again next year."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction

from challenge.domain.blueprints import (
    AttachmentBlueprint,
    ChallengeBlueprint,
    FileContent,
    PageBlueprint,
    PhaseBlueprint,
    TaskBlueprint,
    from_row,
    picture_key,
)
from challenge.domain.common import audit, locks
from challenge.domain.definitions import applying, front_page, paperwork
from challenge.domain.protocols import scoring_inputs
from challenge.models import Challenge, Phase, Picture, StoredFile, User


@dataclass(frozen=True)
class Window:
    """The opening time and the deadline of a copied phase."""

    opens_at: datetime
    closes_at: datetime | None


def groups(challenge: Challenge) -> list[list[Phase]]:
    """Group a challenge's phases that share a title and dates, so that a form asks for
    their new dates once.
    """
    by_title_and_days: dict[object, list[Phase]] = {}
    for phase in Phase.objects.filter(task__challenge=challenge).select_related("task"):
        days = (phase.opens_at.date(), phase.closes_at and phase.closes_at.date())
        by_title_and_days.setdefault((phase.title, days), []).append(phase)
    return list(by_title_and_days.values())


def copy(
    source: Challenge, *, slug: str, title: str, windows: Mapping[int, Window], with_truth: bool, by: User
) -> Challenge:
    """Copy a challenge's front page, agreement, questions, pages, tasks, phases and attachments into a new
    draft, and return that.

    `windows` gives each phase's new dates, by the phase's id. `with_truth` copies the ground truth and
    any hidden inputs too.
    """
    copied_ground_truth: list[tuple[Phase, StoredFile]] = []
    contents: dict[str, FileContent] = {}

    def include(file: StoredFile, name: str) -> str:
        path = f"{len(contents)}/{name}"
        contents[path] = FileContent(name, file.sha256, file.size)
        return path

    def include_picture(picture: Picture) -> str:
        content = FileContent(picture.name, picture.file_id, picture.file.size, media_type=picture.media_type)
        contents[picture_key(picture.name)] = content
        return picture.name

    def copy_phase(phase: Phase) -> PhaseBlueprint:
        inputs = scoring_inputs.present(phase)
        ground_truth_path = None
        algorithm = inputs.algorithm_section()
        settings = inputs.settings
        if with_truth and inputs.file:
            ground_truth_path = include(inputs.file, inputs.name)
            copied_ground_truth.append((phase, inputs.file))
            if inputs.inputs:
                algorithm = inputs.algorithm_section(include(inputs.inputs, inputs.inputs_name))
                copied_ground_truth.append((phase, inputs.inputs))
        else:
            algorithm = algorithm.model_copy(
                update={"examples": []}
            )  # They are cases of the old ground truth.
            settings = settings | {"exclude": []}  # The excluded ids refer to the old ground truth.
        attachments = [
            AttachmentBlueprint(title=attachment.title, file=include(attachment.file, attachment.filename))
            if attachment.file
            else AttachmentBlueprint(title=attachment.title, url=attachment.url)
            for attachment in phase.attachments.all()
        ]
        dates = _moved_dates(phase, windows[phase.pk])
        return from_row(
            PhaseBlueprint,
            phase,
            truth=ground_truth_path,
            settings=settings,
            algorithm=algorithm if phase.takes_algorithms else None,
            attachments=attachments,
            **dates,
        )

    # The lock gives a consistent view of the source. It ends before the copy is made, which runs verifiers.
    with transaction.atomic():
        locks.lock_challenge(source)
        source.refresh_from_db()
        shown = front_page.describe(source, include_picture) | paperwork.describe(source)
        pages = [from_row(PageBlueprint, page) for page in source.pages.all()]
        tasks = [
            from_row(TaskBlueprint, task, phases=[copy_phase(phase) for phase in task.phases.all()])
            for task in source.tasks.all()
        ]
    blueprint = from_row(
        ChallengeBlueprint, source, slug=slug, title=title, published=False, pages=pages, tasks=tasks, **shown
    )
    with transaction.atomic():
        for phase, file in copied_ground_truth:
            audit.record(by, "truth.downloaded", phase, after={"file": file})
        audit.record(by, "challenge.copied", source, after={"copy": slug, "with_truth": with_truth})
        return applying.create(blueprint, organizer=by, contents=contents)


def _moved_dates(phase: Phase, window: Window) -> dict[str, datetime | None]:
    """Compute all of a copied phase's dates from its new opening time and deadline.

    The data's release date keeps its distance from the opening, and the other times keep theirs from the
    deadline.
    """

    def moved(time: datetime | None, old: datetime | None, new: datetime | None) -> datetime | None:
        return new + (time - old) if time and old and new else None

    return {
        "opens_at": window.opens_at,
        "closes_at": window.closes_at,
        "release_at": moved(phase.release_at, phase.opens_at, window.opens_at),
        **{
            name: moved(getattr(phase, name), phase.closes_at, window.closes_at)
            for name in ("frozen_at", "choice_closes_at", "reveal_at", "paper_closes_at")
        },
    }
