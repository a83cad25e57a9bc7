"""Audit events in words."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from challenge.domain.common.audit import describe_change
from challenge.domain.common.phases import format_time
from challenge.domain.leaderboards import ranking_schemes
from challenge.models import AuditEvent, Page, Registration, Sanction, Task, Team, User

_ABOUT_THE_PHASE = {
    "rescore.switched": "Every run was re-scored.",
    "phase.revealed": "The final ranking was revealed.",
    "baseline.uploaded": "A baseline was added.",
}
_BOARD_FIELDS = {
    "primary_metric": "the ranking metric",
    "combined_metrics": "which metrics are combined",
    "scheme": "the ranking scheme",
    "holm": "the adjustment of the scheme's tests",
    "ranks_methods": "whether each of a team's methods is ranked",
    "private": "which scores are private",
    "board_hidden": "whether the board is hidden",
    "frozen_at": "when the board freezes",
    "closes_at": "the deadline",
}
_NAMED_SUBJECTS: dict[str, type[Page | Task | Registration]] = {
    "page": Page,
    "task": Task,
    "registration": Registration,
}
_SHOWN_WITH_VALUES = ("scheme", "frozen_at", "closes_at")


def public_words(event: AuditEvent) -> str:
    """The reason for a decision about a team is that team's alone, and a hidden team goes unnamed."""
    if event.action in _ABOUT_THE_PHASE:
        return f"{_ABOUT_THE_PHASE[event.action]} {reason(event)}".strip()
    if event.action == "phase.changed":
        return f"The organizers changed {' and '.join(_board_changes(event))}."
    about, _, decision = event.action.partition(".")
    if event.team is None:
        return f"A baseline was {decision}."
    team = "a team" if event.team.sanction == Sanction.HIDDEN else f"the team {event.team.name}"
    if event.action == "team.merged":
        return f"Another team joined {team}, with its submissions in the phases that were then open."
    return (
        f"A run of {team} was {decision}."
        if about == "run"
        else f"{team[0].upper()}{team[1:]} was {decision}."
    )


def _board_changes(event: AuditEvent) -> Iterator[str]:
    changed = {*event.after, *(line.partition(":")[0] for line in changes(event))}
    if "ranking" in event.after:
        yield f"the ranking from “{event.before['ranking']}” to “{event.after['ranking']}”"
        changed -= ranking_schemes.FIELDS
    for name, words in _BOARD_FIELDS.items():
        if name in changed and name in _SHOWN_WITH_VALUES:
            old, new = (_readable(name, side[name]) or "none" for side in (event.before, event.after))
            yield f"{words} from {old} to {new}"
        elif name in changed:
            yield words


def subject(event: AuditEvent) -> str:
    """Name the page, task or registered person that an event is about, if that still exists."""
    if event.subject_type not in _NAMED_SUBJECTS:
        return ""
    found = _NAMED_SUBJECTS[event.subject_type].objects.filter(pk=int(event.subject_id)).first()
    if isinstance(found, Registration):
        return found.user.username
    return found.title if found else ""


def reason(event: AuditEvent) -> str:
    return event.text.reason if hasattr(event, "text") else ""


def changes(event: AuditEvent) -> list[str]:
    before, after = (
        {name: _readable(name, v) for name, v in side.items()} for side in (event.before, event.after)
    )
    values = [describe_change(name, before, after) for name in {**before, **after}]
    return [*values, *(event.text.changes.splitlines() if hasattr(event, "text") else [])]


def _readable(name: str, value: Any) -> Any:
    if value is None:
        return None
    if name.endswith("_at"):
        return format_time(datetime.fromisoformat(value))
    if name == "user":
        return User.objects.get(pk=value).username
    if name == "team":
        return Team.objects.filter(pk=value).values_list("name", flat=True).first()
    return value[:8] if name in ("protocol", "file") else value
