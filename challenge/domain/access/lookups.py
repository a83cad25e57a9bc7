"""Find the object that a URL names. An object that the reader may not see is reported as not found."""

from uuid import UUID

from challenge.domain.access import visibility
from challenge.domain.access.visibility import Reader
from challenge.domain.common import files, phases, slugs
from challenge.domain.errors import Forbidden, NotFound, Refused
from challenge.models import Agreement, Attachment, Challenge, Page, Phase, Submission, Task, User
from evaluation import wording


def challenge(reader: Reader, slug: str) -> Challenge:
    found = slugs.find(visibility.challenges(reader), slug)
    if found is None:
        raise NotFound("not-found", "There is no such challenge.")
    return found


def organized(reader: Reader, slug: str) -> Challenge:
    """Find a challenge by its slug, and refuse a reader who is not one of its organizers or an admin."""
    found = challenge(reader, slug)
    if not visibility.organizes(reader, found):
        raise Forbidden("not-organizer", "Only the challenge's organizers can do this.")
    return found


def page(challenge: Challenge, slug: str) -> Page:
    found = slugs.find(challenge.pages.all(), slug)
    if found is None:
        raise NotFound("not-found", "This challenge has no such page.")
    return found


def task(reader: Reader, challenge_slug: str, slug: str) -> Task:
    found = slugs.find(challenge(reader, challenge_slug).tasks.all(), slug)
    if found is None:
        raise NotFound("not-found", "This challenge has no such task.")
    return found


def phase(task: Task, slug: str | None) -> Phase:
    """Find a task's phase by its slug, or return the current phase if no slug is given."""
    found = slugs.find(task.phases.all(), slug) if slug else phases.current(task)
    if found is None and slug:
        raise NotFound("not-found", "This task has no such phase.")
    if found is None:
        raise phases.being_prepared()
    return found


def phase_to_submit_to(task: Task, slug: str | None) -> Phase:
    """Find the phase that an upload is meant for. If the task has several phases, the upload must name one.

    A default could spend one of the few test-phase submissions on a file that was meant for validation.
    """
    if slug:
        return phase(task, slug)
    every = list(task.phases.all())
    if len(every) > 1:
        names = wording.listing(each.slug for each in every)
        raise Refused(
            "phase-needed", f"This task has several phases. Add ?phase= to the URL, with one of {names}."
        )
    if not every:
        raise phases.being_prepared()
    return every[0]


def submission(reader: User, id_: UUID | str) -> Submission:
    try:
        return visibility.submissions(reader).get(pk=UUID(str(id_)))
    except (ValueError, Submission.DoesNotExist):
        raise NotFound("not-found", "You have no such submission.") from None


def attachment(reader: User, phase: Phase, id_: int) -> Attachment:
    found = visibility.attachments(reader, phase).filter(pk=id_).first()
    if found is None:
        raise NotFound("not-found", "This phase has no such file.")
    return found


def agreement(reader: Reader, challenge: Challenge, number: int) -> Agreement:
    found = visibility.agreements(reader, challenge).filter(number=number).first()
    if found is None:
        raise NotFound("not-found", "This challenge has no such version of its agreement that you can read.")
    return found


def attached_file(reader: User, phase: Phase, id_: int) -> files.StoredContent:
    found = attachment(reader, phase, id_)
    if found.file is None:
        raise NotFound("not-found", "This phase has no such file.")
    return files.StoredContent(found.file, found.filename)
