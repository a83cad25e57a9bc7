"""Detect changes of settings that would show teams or the public more than before.

What has been shown cannot be taken back, so an organizer must confirm each such disclosure.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from challenge.domain.common import phases
from challenge.domain.errors import Conflict
from challenge.models import Challenge, Feedback, Phase, Reply

CASE_SCORES_OF_ALGORITHMS = (
    "An algorithm chooses its own outputs, so it can pass parts of the hidden inputs to its team in the "
    "digits of its scores per case."
)


@dataclass(frozen=True)
class Disclosure:
    """Something that a change would show to teams or the public, such as private scores."""

    code: str  # A confirmation names this code, so it is valid for this one disclosure only.
    text: str


class Unconfirmed(Conflict):
    """A change would disclose something, and the organizer has not confirmed it."""

    def __init__(self, disclosures: Sequence[Disclosure]) -> None:
        message = (
            "Nothing has been changed yet. This change would show participants more than before, so "
            "confirm it first."
        )
        super().__init__("unconfirmed", message)
        self.disclosures = disclosures


def require_confirmed(disclosures: Sequence[Disclosure], confirmed_codes: Collection[str]) -> None:
    if any(disclosure.code not in confirmed_codes for disclosure in disclosures):
        raise Unconfirmed(disclosures)


def caused_by_change(before: Phase, after: Phase) -> list[Disclosure]:
    """List what a change of a phase's settings would disclose. In a draft without teams, that is nothing."""
    if not (before.challenge.published or before.challenge.teams.exists()):
        return []
    now = timezone.now()
    disclosures = [*_feedback(before, after)]
    if before.revealed_at is None:
        disclosures += _scores(before, after, now)
    if after.ranks_methods and not before.ranks_methods and before.submissions.exclude(team=None).exists():
        disclosures.append(
            Disclosure(
                "methods", "The leaderboard will show every method of each team, instead of one row per team."
            )
        )
    if after.takes_algorithms and after.shows_costs and not before.shows_costs:
        text = "The leaderboard will show each algorithm's running time and memory on the hidden cases."
        disclosures.append(Disclosure("costs", text))
    if phases.release_time(after) <= now < phases.release_time(before):
        disclosures.append(
            Disclosure(
                "release",
                "Participants can download the starter kit and the attachments as soon as this change is "
                "saved.",
            )
        )
    if before.qualified_only and not after.qualified_only and phases.release_time(after) <= now:
        text = (
            "Teams that have not qualified can download the starter kit and the attachments as soon as this "
            "change is saved."
        )
        disclosures.append(Disclosure("qualified", text))
    return disclosures


def caused_by_forum(challenge: Challenge, forum: str) -> list[Disclosure]:
    """List what a new choice of who reads a challenge's forum would disclose."""
    if forum != Challenge.Forum.PUBLIC or challenge.forum == Challenge.Forum.PUBLIC:
        return []
    topics = challenge.topics.filter(is_announcement=False)
    if not (topics.exists() or Reply.objects.filter(topic__challenge=challenge).exists()):
        return []
    text = (
        "Everyone, even without an account, can read the posts that were written while the forum was for "
        "participants only."
    )
    return [Disclosure("forum", text)]


def _scores(before: Phase, after: Phase, now: datetime) -> Iterator[Disclosure]:
    splits_decide = before.protocol is not None and "all" not in before.protocol.split_sizes
    if before.private and not after.private and not splits_decide:
        yield Disclosure("private", "The private scores become public as soon as this change is saved.")
    if before.board_hidden and not after.board_hidden:
        yield Disclosure("board-hidden", "The hidden leaderboard is shown as soon as this change is saved.")
    frozen_since = before.frozen_at if before.frozen_at and before.frozen_at <= now else None
    if frozen_since and (after.frozen_at is None or after.frozen_at > frozen_since):
        yield Disclosure(
            "frozen",
            "Submissions made after the leaderboard was frozen appear on it as soon as this change is saved.",
        )
    if after.reveal_at and after.reveal_at <= now and not (before.reveal_at and before.reveal_at <= now):
        text = (
            "The date for revealing the final results has passed, so they are published as soon as the "
            "ranking is final."
        )
        yield Disclosure("reveal", text)


def _feedback(before: Phase, after: Phase) -> Iterator[Disclosure]:
    if Feedback.values.index(after.feedback) > Feedback.values.index(before.feedback):
        shown: dict[str, str] = {
            Feedback.SUMMARY: "their overall scores",
            Feedback.CASES: "their scores per case, from which ground truth can be worked out",
            Feedback.FULL: "their scores per case, and the ground truth itself",
        }
        text = (
            f"Once this change is saved, teams see {shown[after.feedback]}. This applies to their "
            "earlier submissions too."
        )
        if after.takes_algorithms and after.feedback != Feedback.SUMMARY:
            text += f" {CASE_SCORES_OF_ALGORITHMS}"
        yield Disclosure(f"feedback-{after.feedback}", text)
    if _shows_rivals_cases(after) and not _shows_rivals_cases(before):
        yield Disclosure(
            "rivals-cases",
            "Once this change is saved, every participant sees the other teams' scores per case.",
        )
    if _shows_scans(after) and not _shows_scans(before):
        yield Disclosure(
            "scans", "Once this change is saved, teams get the whole scan of each case whose scores they see."
        )


def _shows_scans(phase: Phase) -> bool:
    return phase.scans_public and phase.feedback in (Feedback.CASES, Feedback.FULL)


def _shows_rivals_cases(phase: Phase) -> bool:
    return phase.rivals_cases and phase.feedback in (Feedback.CASES, Feedback.FULL)
