"""Record when a participant gets the parts of a Result that can hold a challenge's data."""

from challenge.domain.access import visibility
from challenge.domain.access.visibility import SubmissionView
from challenge.domain.common import files
from challenge.domain.errors import NotFound
from challenge.domain.participants.paperwork import download_records
from challenge.domain.submissions import team_actions
from challenge.models import Download, User


def record_result(reader: User, view: SubmissionView) -> None:
    """Record a look at a Result's cases, whose details can show inputs, ground truth and pictures of both."""
    has_cases = view.result is not None and bool(view.result.cases)
    if has_cases and not view.awaits_agreement and not visibility.hides_outputs(reader, view.evaluation):
        name = f"submission {view.submission.pk}"
        download_records.record(reader, view.submission.phase, Download.Kind.RESULT, name)


def artifact(reader: User, view: SubmissionView, name: str) -> files.StoredContent:
    """Return a file that was made while a submission was scored, and record its download."""
    submission = view.submission
    visibility.require_agreement(reader, submission.phase.challenge)
    if all(each.name != name for each in view.require_result().artifacts):
        raise NotFound("not-found", "This submission has no such file.")
    file = view.evaluation.artifacts.get(name=name).file
    team_actions.audit_download(submission, "artifact", by=reader)
    download_records.record(reader, submission.phase, Download.Kind.ARTIFACT, name, sha256=file.sha256)
    return files.StoredContent(file, name.rpartition("/")[2])
