"""Export a challenge from the site as a challenge.yaml and the files that go with it."""

import io
from functools import partial

from django.db import transaction

from challenge.domain.blueprints import (
    AlgorithmBlueprint,
    AttachmentBlueprint,
    ChallengeBlueprint,
    PageBlueprint,
    PhaseBlueprint,
    TaskBlueprint,
    from_row,
    portable_name,
)
from challenge.domain.common import audit, files, locks
from challenge.domain.definitions import front_page, paperwork
from challenge.domain.definitions.challenge_files import writing
from challenge.domain.definitions.challenge_files.reading import ExistingFolder
from challenge.domain.protocols import scoring_inputs
from challenge.models import Attachment, Challenge, Phase, Picture, StoredFile, Task, User


def export(
    challenge: Challenge, *, by: User | None, with_truth: bool, existing: ExistingFolder | None = None
) -> writing.Files:
    """Return a challenge's files by path, each as a function that opens it, and log the export.

    `existing` describes the folder that the files will go into, if that folder already holds this challenge.
    """
    exporter = _Exporter(by, with_truth, existing or ExistingFolder())
    # The lock gives a consistent view. It ends before the files are written, which runs verifiers.
    with transaction.atomic():
        locks.lock_challenge(challenge)
        challenge.refresh_from_db()
        audit.record(by, "challenge.exported", challenge, after={"with_truth": with_truth})
        pages = [from_row(PageBlueprint, page) for page in challenge.pages.all()]
        tasks = [exporter.task(task) for task in challenge.tasks.all()]
        shown = front_page.describe(challenge, exporter.picture) | paperwork.describe(challenge)
    blueprint = from_row(ChallengeBlueprint, challenge, pages=pages, tasks=tasks, **shown)
    return writing.write(blueprint, exporter.layout, timezone=exporter.existing.timezone)


class _Exporter:
    """Builds the definitions of a challenge's tasks for an export, and collects the files that they name."""

    def __init__(self, by: User | None, with_truth: bool, existing: ExistingFolder) -> None:
        self.layout = writing.FolderLayout()
        self.existing = existing
        self._by = by
        self._with_truth = with_truth

    def task(self, task: Task) -> TaskBlueprint:
        return from_row(TaskBlueprint, task, phases=[self._phase(phase) for phase in task.phases.all()])

    def picture(self, picture: Picture) -> str:
        """Add a picture to the export, and return its path.

        If the folder has the file from which the picture was made, that is kept, since it may be larger.
        """
        if original := self.existing.pictures.get((picture.name, picture.file_id)):
            path, local = original
            return self.layout.add(path, partial(io.FileIO, local))
        return self.layout.add(f"pictures/{picture.name}", partial(files.open_stored, picture.file))

    def _phase(self, phase: Phase) -> PhaseBlueprint:
        inputs = scoring_inputs.latest(phase)
        path = self.existing.ground_truth_paths.get((phase.task.slug, phase.slug))
        in_folder = self.existing.contents.get(path or "")
        if self._with_truth and inputs.file and not (in_folder and inputs.has_ground_truth(in_folder)):
            path = self._add(writing.GROUND_TRUTH_FOLDER, phase, inputs.file, inputs.name)
            audit.record(self._by, "truth.downloaded", phase, after={"file": inputs.file})
        attached = [self._attachment(attachment) for attachment in phase.attachments.all()]
        return from_row(
            PhaseBlueprint,
            phase,
            truth=path,
            settings=inputs.settings,
            algorithm=self._algorithm(phase, inputs) if phase.takes_algorithms else None,
            attachments=attached,
            # A past date must not reveal a copy of the phase.
            reveal_at=None if phase.revealed_at else phase.reveal_at,
        )

    def _algorithm(self, phase: Phase, version: scoring_inputs.ScoringInputs) -> AlgorithmBlueprint:
        """Describe how a phase runs algorithms. Its hidden inputs are exported only with the ground truth."""
        path = self.existing.inputs_paths.get((phase.task.slug, phase.slug))
        in_folder = self.existing.contents.get(path or "")
        if self._with_truth and version.inputs and not (in_folder and version.has_inputs(in_folder)):
            folder = writing.inputs_folder((phase.task.slug, phase.slug))
            path = self.layout.add(
                f"{folder}/{portable_name(version.inputs_name)}", partial(files.open_stored, version.inputs)
            )
            audit.record(self._by, "truth.downloaded", phase, after={"inputs": version.inputs})
        return version.algorithm_section(path)

    def _attachment(self, attachment: Attachment) -> AttachmentBlueprint:
        if attachment.file is None:
            return AttachmentBlueprint(title=attachment.title, url=attachment.url)
        path = self._add("files", attachment.phase, attachment.file, attachment.filename)
        return AttachmentBlueprint(title=attachment.title, file=path)

    def _add(self, top: str, phase: Phase, file: StoredFile, name: str) -> str:
        path = f"{top}/{phase.task.slug}/{phase.slug}/{portable_name(name)}"
        return self.layout.add(path, partial(files.open_stored, file))
