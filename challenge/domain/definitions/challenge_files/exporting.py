"""From a challenge on the site to its files."""

from functools import partial

from django.db import transaction

from challenge.domain.blueprints import (
    AttachmentBlueprint,
    ChallengeBlueprint,
    PageBlueprint,
    PhaseBlueprint,
    TaskBlueprint,
    from_row,
    portable_name,
)
from challenge.domain.common import audit, files, locks
from challenge.domain.definitions.challenge_files import writing
from challenge.domain.definitions.challenge_files.reading import Earlier
from challenge.domain.protocols import scoring_inputs
from challenge.models import Attachment, Challenge, Phase, StoredFile, Task, User


def export(
    challenge: Challenge, *, by: User | None, with_truth: bool, earlier: Earlier | None = None
) -> writing.Files:
    """The files are read only when opened. `earlier` is the folder that they will go into."""
    export = _Export(by, with_truth, earlier or Earlier())
    # The lock gives a consistent view. It ends before the files are written, which runs verifiers.
    with transaction.atomic():
        locks.lock_challenge(challenge)
        challenge.refresh_from_db()
        audit.record(by, "challenge.exported", challenge, after={"with_truth": with_truth})
        pages = [from_row(PageBlueprint, page) for page in challenge.pages.all()]
        tasks = [export.task(task) for task in challenge.tasks.all()]
    blueprint = from_row(ChallengeBlueprint, challenge, pages=pages, tasks=tasks)
    return writing.write(blueprint, export.layout, timezone=export.earlier.timezone)


class _Export:
    def __init__(self, by: User | None, with_truth: bool, earlier: Earlier) -> None:
        self.layout, self.earlier = writing.Layout(), earlier
        self._by, self._with_truth = by, with_truth

    def task(self, task: Task) -> TaskBlueprint:
        return from_row(TaskBlueprint, task, phases=[self._phase(phase) for phase in task.phases.all()])

    def _phase(self, phase: Phase) -> PhaseBlueprint:
        basis, truth = scoring_inputs.latest(phase), self.earlier.truths.get((phase.task.slug, phase.slug))
        held = self.earlier.contents.get(truth or "")
        if self._with_truth and basis.file and not (held and basis.has_ground_truth(held)):
            truth = self._add(writing.TRUTH, phase, basis.file, basis.name)
            audit.record(self._by, "truth.downloaded", phase, after={"file": basis.file})
        attached = [self._attachment(each) for each in phase.attachments.all()]
        return from_row(
            PhaseBlueprint,
            phase,
            truth=truth,
            settings=basis.settings,
            attachments=attached,
            reveal_at=None if phase.revealed_at else phase.reveal_at,  # It must not reveal a copy.
        )

    def _attachment(self, attachment: Attachment) -> AttachmentBlueprint:
        if attachment.file is None:
            return AttachmentBlueprint(title=attachment.title, url=attachment.url)
        path = self._add("files", attachment.phase, attachment.file, attachment.filename)
        return AttachmentBlueprint(title=attachment.title, file=path)

    def _add(self, top: str, phase: Phase, file: StoredFile, name: str) -> str:
        path = f"{top}/{phase.task.slug}/{phase.slug}/{portable_name(name)}"
        return self.layout.add(path, partial(files.open_stored, file))
