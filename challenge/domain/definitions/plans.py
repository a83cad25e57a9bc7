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

from challenge.domain.blueprints import MARKDOWN_FIELDS, PhaseBlueprint, normalize_markdown
from challenge.domain.common.disclosures import Disclosure
from challenge.models import AuditEvent, Challenge, Phase
from evaluation import wording

_MOST_LINES_SHOWN, _MOST_LINES_COMPARED = 40, 2_000
_SET_UP = ("challenge", "page", "task", "phase", "attachment", "truthupload")
_NOT_EDITS = (
    "challenge.exported",
    "challenge.copied",
    "truth.downloaded",
    "truth.accepted",
    "verifier.upgraded",
)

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
    disclosures: list[Disclosure] = field(default_factory=list)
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
    edits = _events(challenge).filter(subject_type__in=_SET_UP).exclude(action__in=_NOT_EDITS)
    return f"{challenge.pk}:{edits.values_list('pk', flat=True).first()}"


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    lines = []
    for name in {**after, **before}:
        old, new = before.get(name), after.get(name)
        if name in MARKDOWN_FIELDS and isinstance(old, str) and isinstance(new, str):
            lines += [f"{name}:", *_changed_lines(normalize_markdown(old), new)] if old != new else []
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
    if phase.opens_at <= now < after.opens_at:
        yield f"it has opened, and takes no uploads until {shown(after.opens_at)}."


def stale_dates(phase: PhaseBlueprint) -> Iterator[str]:
    """Point out the dates of a new phase that look left over from an earlier year."""
    now = timezone.now()
    if phase.closes_at and phase.closes_at <= now:
        yield "its deadline has passed, so it takes no uploads."
        return
    if phase.release_at and phase.opens_at and phase.release_at <= now < phase.opens_at:
        yield "its release_at has passed, so participants get its kit and attachments before it opens."
    if phase.frozen_at and phase.frozen_at <= now:
        yield "its frozen_at has passed, so its leaderboard stays empty until the reveal."


def truth_was_set_on_the_site(phase: Phase) -> bool:
    """Or its settings, since the last import."""
    return _since_import(phase).filter(action="truth.uploaded").exists()


def _edited_since_import(phase: Phase) -> set[str]:
    edits = _since_import(phase).filter(action="phase.changed")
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
