"""What applying a blueprint changes, in words for the person who must approve it."""

import copy
import difflib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from django.db.models import QuerySet
from django.utils import timezone

from challenge.domain import phases
from challenge.domain.blueprints import MARKDOWN_FIELDS, tidy
from challenge.models import AuditEvent, Challenge, Feedback, Phase
from evaluation import wording

_MOST_LINES_SHOWN, _MOST_LINES_COMPARED = 40, 2_000
_SET_UP = ("challenge", "page", "task", "phase", "attachment", "truthupload")

Verb = Literal["add", "change", "delete", "validate", "re-score"]


@dataclass(frozen=True)
class Change:
    verb: Verb
    subject: str
    details: list[str]


@dataclass
class Plan:
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    uses: set[str] = field(default_factory=set)  # The paths whose contents must be in the storage.
    start: str = ""  # The state of the challenge that it was made for; empty for a new one.

    @property
    def creates(self) -> bool:
        return not self.start

    @property
    def validates(self) -> bool:
        return any(change.verb in ("validate", "re-score") for change in self.changes)

    @property
    def needs_reason(self) -> bool:
        return any(change.verb == "re-score" for change in self.changes)


def state_of(challenge: Challenge) -> str:
    """It moves on with every edit of the challenge or its parts, but not as teams and workers act."""
    edits = _events(challenge).filter(subject_type__in=_SET_UP)
    edits = edits.exclude(
        action__in=["challenge.exported", "truth.downloaded", "truth.accepted", "verifier.upgraded"]
    )
    return f"{challenge.pk}:{edits.values_list('pk', flat=True).first()}"


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    lines = []
    for name in {**after, **before}:
        old, new = before.get(name), after.get(name)
        if name in MARKDOWN_FIELDS and isinstance(old, str) and isinstance(new, str):
            lines += [f"{name}:", *_changed_lines(tidy(old), new)] if old != new else []
        elif old != new:
            lines.append(f"{name}: {shown(old)} → {shown(new)}")
    return lines


def outline(values: Mapping[str, Any]) -> list[str]:
    """A new part, less what is empty."""
    return [
        f"{name}: {wording.count(len(value.split()), 'word') if name in MARKDOWN_FIELDS else shown(value)}"
        for name, value in values.items()
        if value and name != "slug"
    ]


def shown(value: Any) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    text = value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 500 else f"{text[:500]}…"


def cautions(phase: Phase, changed: Mapping[str, Any]) -> Iterator[str]:
    """What a stale file could do to a running phase, and would be easy to miss among the changes."""
    now, since, after = timezone.now(), _edited_since_import(phase), copy.copy(phase)
    vars(after).update(changed)
    if undone := [name for name in changed if name in since]:
        yield f"this undoes what was set on the site: {wording.listing(undone)}."
    if "closes_at" in changed:
        was, will_be = (bool(end and end < now) for end in (phase.closes_at, changed["closes_at"]))
        if was != will_be:
            yield "it has closed, and opens again." if was else "it closes at once."
    if changed.get("reveal_at") and changed["reveal_at"] <= now:
        yield "its reveal_at has passed, so it is revealed as soon as it can be. That cannot be undone."
    if phase.opens_at <= now < after.opens_at:
        yield f"it has opened, and takes no uploads until {shown(after.opens_at)}."
    if phases.release(after) <= now < phases.release(phase):
        yield "its kit and attachments are released at once."
    if _shows_more(phase, after, now):
        yield "what was hidden from teams shows at once."


def truth_was_set_on_the_site(phase: Phase) -> bool:
    """Or its settings, since the last import."""
    return _since_import(phase).filter(action="truth.uploaded").exists()


def _shows_more(before: Phase, after: Phase, now: datetime) -> bool:
    def veils(phase: Phase) -> set[str]:
        frozen = phase.frozen_at is not None and phase.frozen_at <= now
        drawn = {"private": phase.private, "hidden": phase.board_hidden, "frozen": frozen}
        return {name for name in drawn if drawn[name] and not phase.revealed_at}

    thaws = bool(before.frozen_at and after.frozen_at and before.frozen_at < after.frozen_at)
    tells_more = Feedback.values.index(after.feedback) > Feedback.values.index(before.feedback)
    tells_more |= after.rivals_cases and not before.rivals_cases
    return tells_more or bool(veils(before) - veils(after)) or (thaws and "frozen" in veils(before))


def _edited_since_import(phase: Phase) -> set[str]:
    edits = _since_import(phase).filter(action__in=["phase.changed", "reveal.requested"])
    return {name for after in edits.values_list("after", flat=True) for name in after}


def _since_import(phase: Phase) -> QuerySet[AuditEvent]:
    events = _events(phase.challenge)
    imported = events.filter(action="challenge.imported").values_list("pk", flat=True).first()
    return events.filter(phase=phase, pk__gt=imported or 0)


def _events(challenge: Challenge) -> QuerySet[AuditEvent]:
    return AuditEvent.objects.filter(challenge=challenge).order_by("-pk")


def _changed_lines(old: str, new: str) -> list[str]:
    before, after = old.splitlines(), new.splitlines()
    if max(len(before), len(after)) > _MOST_LINES_COMPARED:
        return [f"  {len(before):,} → {len(after):,} lines"]
    diff = list(difflib.unified_diff(before, after, n=0))[2:]
    lines = [f"  {line[0]} {line[1:1_000]}" for line in diff if not line.startswith("@@")]
    rest = len(lines) - _MOST_LINES_SHOWN
    return lines[:_MOST_LINES_SHOWN] + [f"  and {wording.count(rest, 'more line')}"] * (rest > 0)
