"""Keep method papers right when teams merge, and when an account is deleted."""

from collections.abc import Collection

from challenge.domain.common import locks
from challenge.models import Paper, Phase, Team


def merge(phase: Phase, former: Team, *, into: Team) -> None:
    """Give a team the paper of one that has merged into it, unless it has a valid paper of its own.

    Call this for the phases that are open to the merged team. Those are not yet revealed, so no rank changes.
    """
    locks.require_phase_lock(phase)
    phase.paper_extensions.filter(team=former).delete()  # Nobody gains time by a merge.
    valid = phase.papers.counting()
    if valid.filter(team=former).exists() and not valid.filter(team=into).exists():
        phase.papers.filter(team=into).delete()
        phase.papers.filter(team=former).update(team=into)


def erase(teams: Collection[Team]) -> None:
    """Erase the PDFs of teams whose only member is being deleted. They still count as sent, so ranks stay."""
    Paper.objects.filter(team__in=teams).update(file=None, filename="", rejection_reason="")
