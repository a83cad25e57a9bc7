"""Accept a team's method paper, for one phase or for several at once."""

from collections.abc import Collection
from datetime import datetime

from django.core.files import File
from django.db import transaction
from django.utils import timezone

from challenge.domain.common import audit, locks, names, phases
from challenge.domain.errors import Conflict, Forbidden, Refused
from challenge.domain.leaderboards import leaderboard_entries
from challenge.domain.papers import duties, pdf_files
from challenge.domain.papers.duties import Duty
from challenge.domain.papers.pdf_files import StoredPdf
from challenge.models import Challenge, Paper, Phase, Sanction, User

_MAX_FILENAME = 255


def send(challenge: Challenge, content: File[bytes], *, keys: Collection[str], by: User) -> StoredPdf:
    """Store a PDF as the paper of each `Duty` whose key is given, in place of any earlier one.

    If it is refused for one of them, nothing changes. Call this outside any transaction.
    """
    received_at = timezone.now()
    filename = names.clean_line(content.name or "")[-_MAX_FILENAME:] or "The file"
    _chosen(challenge, keys, by=by, at=received_at)
    pdf = pdf_files.store(content, filename)
    with transaction.atomic():
        locked = {phase.pk: phase for phase in locks.lock_challenge(challenge)}
        # The team or the deadline may have changed while the file was checked.
        for duty in _chosen(challenge, keys, by=by, at=received_at):
            _save(locked[duty.phase.pk], duty, pdf, filename, by=by, at=received_at)
    return pdf


def _chosen(challenge: Challenge, keys: Collection[str], *, by: User, at: datetime) -> list[Duty]:
    """Return the duties with these keys, or refuse if the user cannot send a paper for all of them."""
    if not keys:
        raise Refused("no-phase", "Choose at least one phase that the paper is for.")
    chosen = [duty for duty in duties.of_user(by, challenge) if duty.key in keys]
    if len(chosen) < len(set(keys)):
        message = "One of the phases takes no paper from your team. Reload the page to see what has changed."
        raise Conflict("no-paper", message)
    for duty in chosen:
        if duty.team.sanction == Sanction.DISQUALIFIED:
            raise Forbidden("disqualified", f"{duty.team.name} is disqualified, so it cannot send a paper.")
        if duty.deadline and not duty.is_open(at):
            message = (
                f"Papers for {duty.phase_name} were due on {phases.format_time(duty.deadline)}. Ask the "
                "organizers for a later deadline."
            )
            raise Forbidden("closed", message)
    return chosen


def _save(phase: Phase, duty: Duty, pdf: StoredPdf, filename: str, *, by: User, at: datetime) -> None:
    sent = {"file": pdf.file, "filename": filename, "pages": pdf.pages}
    paper, _ = Paper.objects.update_or_create(
        phase=phase,
        team=duty.team,
        defaults=sent | {"sent_at": at, "rejected_at": None, "rejection_reason": ""},
    )
    gains_rank = bool(phase.revealed_at) and duty.costs_rank
    action = "paper.replaced" if duty.is_met else "paper.sent"
    audit.record(by, action, paper, after=sent, public=gains_rank and duty.has_entered)
    if gains_rank:
        leaderboard_entries.refresh(phase, duty.team)
