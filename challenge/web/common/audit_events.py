"""Describe audit events in words, for the audit log and for a leaderboard's public history."""

from collections.abc import Iterator
from datetime import datetime

from pydantic import JsonValue

from challenge.domain.common.audit import describe_change
from challenge.domain.common.phases import format_time
from challenge.domain.leaderboards import ranking_schemes
from challenge.models import (
    AuditEvent,
    Page,
    Person,
    Picture,
    Prize,
    Question,
    Registration,
    Reply,
    Sanction,
    Sponsor,
    Task,
    Team,
    Topic,
    User,
)

_PHASE_EVENTS = {
    "rescore.switched": "Every submission was re-scored.",
    "phase.revealed": "The final ranking was revealed.",
    "baseline.uploaded": "A baseline was added.",
}
_LEADERBOARD_FIELDS = {
    "primary_metric": "the ranking metric",
    "combined_metrics": "which metrics are combined",
    "scheme": "the ranking scheme",
    "holm": "the adjustment of the scheme's tests",
    "metric_weights": "the weights of the metrics",
    "rank_within": "on which parts or subgroups teams are ranked",
    "combine_per_case": "how the ranks within a case are combined",
    "tie_breaks": "how ties are broken",
    "ranks_methods": "whether each of a team's methods is ranked",
    "private": "which scores are private",
    "board_hidden": "whether the leaderboard is hidden",
    "frozen_at": "when the leaderboard freezes",
    "closes_at": "the deadline",
    "paper": "whether a method paper is required",
}
_NAMED_SUBJECTS: dict[
    str, type[Page | Task | Registration | Picture | Person | Sponsor | Prize | Question]
] = {
    "page": Page,
    "task": Task,
    "registration": Registration,
    "picture": Picture,
    "person": Person,
    "sponsor": Sponsor,
    "prize": Prize,
    "question": Question,
}
_DECISIONS_IN_WORDS = {
    "not-for-prize": "marked as not for a prize",
    "for-prize": "made eligible for prizes again",
}
_FORUM_POSTS: dict[str, type[Topic | Reply]] = {"announcement": Topic, "topic": Topic, "reply": Reply}
_SHOWN_WITH_VALUES = ("scheme", "frozen_at", "closes_at")


def describe_for_public(event: AuditEvent) -> str:
    """Describe an audit event in a sentence for a leaderboard's public history.

    The reason for a decision about a team is left out, and so is the name of a hidden team.
    """
    if event.action in _PHASE_EVENTS:
        sentences = [_PHASE_EVENTS[event.action], reason(event)]
        if "ranking" in event.after:
            sentences.append(f"That changed {_ranking_change(event)}.")
        return " ".join(filter(None, sentences))
    if event.action == "phase.changed":
        return f"The organizers changed {' and '.join(_leaderboard_changes(event))}."
    about, _, decision = event.action.partition(".")
    if event.team is None:
        return f"A baseline was {decision}."
    team = "a team" if event.team.sanction == Sanction.HIDDEN else f"the team {event.team.name}"
    if event.action == "team.merged":
        return (
            f"Another team was merged into {team}, and brought along its submissions to the phases that "
            "were then open."
        )
    if about == "run":  # The audit log's stored name for a submission.
        return f"A submission of {team} was {decision}."
    return f"{team[0].upper()}{team[1:]} was {_DECISIONS_IN_WORDS.get(decision, decision)}."


def _ranking_change(event: AuditEvent) -> str:
    return f"the ranking from “{event.before['ranking']}” to “{event.after['ranking']}”"


def _leaderboard_changes(event: AuditEvent) -> Iterator[str]:
    changed = {*event.after, *(line.partition(":")[0] for line in changes(event))}
    if "ranking" in event.after:
        yield _ranking_change(event)
        changed -= ranking_schemes.FIELDS
    for name, words in _LEADERBOARD_FIELDS.items():
        if name in changed and name in _SHOWN_WITH_VALUES:
            old, new = (_readable(name, side[name]) or "none" for side in (event.before, event.after))
            yield f"{words} from {old} to {new}"
        elif name in changed:
            yield words


def subject(event: AuditEvent) -> str:
    """Return the name of the page, task, picture, prize, sponsor or person that an audit event is about.

    Return "" if the event is about something else, or its subject no longer exists.
    """
    if event.subject_type in _FORUM_POSTS:
        return str(_FORUM_POSTS[event.subject_type].objects.filter(pk=int(event.subject_id)).first() or "")
    if event.subject_type not in _NAMED_SUBJECTS:
        return ""
    found = _NAMED_SUBJECTS[event.subject_type].objects.filter(pk=int(event.subject_id)).first()
    if isinstance(found, Registration):
        return found.user.username
    if isinstance(found, Page | Task):
        return found.title
    if isinstance(found, Question):
        return found.label
    return found.name if found else ""


def reason(event: AuditEvent) -> str:
    """Return the reason that was given for an audited action, or "" if there is none."""
    return event.text.reason if hasattr(event, "text") else ""


def changes(event: AuditEvent) -> list[str]:
    """List the changes that an audit event records, each in the form "name: old → new"."""
    before = {name: _readable(name, value) for name, value in event.before.items()}
    after = {name: _readable(name, value) for name, value in event.after.items()}
    values = [describe_change(name, before, after) for name in {**before, **after}]
    return [*values, *(event.text.changes.splitlines() if hasattr(event, "text") else [])]


def _readable(name: str, value: JsonValue) -> object:
    """Make a value from the audit log readable: format a time, name a user or team, and shorten an id."""
    if value is None:
        return None
    if name.endswith("_at"):
        return format_time(datetime.fromisoformat(str(value)))
    if name == "user":
        return User.objects.get(pk=str(value)).username
    if name == "picture":
        return Picture.objects.filter(pk=str(value)).values_list("name", flat=True).first() or "deleted"
    if name == "team":
        return Team.objects.filter(pk=str(value)).values_list("name", flat=True).first()
    return str(value)[:8] if name in ("protocol", "file", "inputs") else value
