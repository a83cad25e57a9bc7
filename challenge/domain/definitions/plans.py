"""Describe what importing a challenge's definition would change, for the person who must approve it."""

import copy
import difflib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from django.db.models import QuerySet
from django.utils import timezone

from challenge.domain.blueprints import MARKDOWN_FIELDS, PhaseBlueprint, normalize_markdown
from challenge.domain.common.disclosures import Disclosure
from challenge.models import AuditEvent, Challenge, Phase
from evaluation import wording

_MAX_LINES_SHOWN = 40
_MAX_LINES_COMPARED = 2_000
# An audit event counts as an edit of a challenge if its subject has one of these types, unless its action is
# one of the exceptions.
_EDITABLE_TYPES = (
    *("challenge", "page", "task", "phase", "attachment", "truthupload"),
    *("picture", "person", "sponsor", "prize", "agreement", "question"),
)
_NOT_EDITS = (
    "challenge.exported",
    "challenge.copied",
    "people.exported",
    "acceptances.exported",
    "downloads.exported",
    "runs.exported",
    "papers.downloaded",
    "report.downloaded",
    "truth.downloaded",
    "truth.accepted",
    "verifier.upgraded",
)

Verb = Literal["add", "change", "delete", "validate", "re-score"]


@dataclass(frozen=True)
class PlannedChange:
    """One change that an import makes, such as "add" and "phase liver/test", with lines of detail."""

    verb: Verb
    subject: str
    details: list[str]


@dataclass
class Plan:
    """Everything that an import of a challenge would change, with warnings for the person who approves it."""

    changes: list[PlannedChange] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    disclosures: list[Disclosure] = field(default_factory=list)
    uses: set[str] = field(default_factory=set)  # The paths of the files that must be stored first.
    start: str = ""  # The challenge's `state_of` when the plan was made, or empty for a new challenge.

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
    """Return a token that changes whenever a challenge or one of its pages, tasks or phases is edited.

    Submissions, and what workers do, leave the token as it is.
    """
    edits = _events(challenge).filter(subject_type__in=_EDITABLE_TYPES).exclude(action__in=_NOT_EDITS)
    return f"{challenge.pk}:{edits.values_list('pk', flat=True).first()}"


def differences(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    """List the differences between two sets of field values, as "name: old → new", or as a line diff for
    Markdown.
    """
    lines = []
    for name in {**after, **before}:
        old, new = before.get(name), after.get(name)
        if name in MARKDOWN_FIELDS and isinstance(old, str) and isinstance(new, str):
            if old != new:
                lines += [f"{name}:", *_changed_lines(normalize_markdown(old), new)]
        elif old != new:
            lines.append(f"{name}: {_format_value(old)} → {_format_value(new)}")
    return lines


def outline(values: Mapping[str, object]) -> list[str]:
    """Describe the fields of a new challenge, page, task or phase, leaving out those that are empty."""
    lines = []
    for name, value in values.items():
        if not value or name == "slug":
            continue
        if name in MARKDOWN_FIELDS:
            lines.append(f"{name}: {wording.count(len(str(value).split()), 'word')}")
        else:
            lines.append(f"{name}: {_format_value(value)}")
    return lines


def _format_value(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    text = value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 500 else f"{text[:500]}…"


def cautions(phase: Phase, changed: Mapping[str, object]) -> Iterator[str]:
    """Yield warnings if importing a challenge.yaml would undo edits made to a phase on the site, or reopen or
    close it.
    """
    now = timezone.now()
    after = copy.copy(phase)
    vars(after).update(changed)
    edited_on_site = _edited_since_import(phase)
    if undone := [name for name in changed if name in edited_on_site]:
        yield f"this import undoes what was set on the site: {wording.listing(undone)}."
    was_closed = phase.closes_at is not None and phase.closes_at < now
    will_be_closed = after.closes_at is not None and after.closes_at < now
    if was_closed and not will_be_closed:
        yield "the phase has closed, and this import opens it again."
    elif will_be_closed and not was_closed:
        yield "the new deadline has passed, so the phase closes at once."
    if phase.opens_at <= now < after.opens_at:
        yield (
            "the phase is open now, but after this import it takes no uploads until "
            f"{_format_value(after.opens_at)}."
        )


def stale_dates(phase: PhaseBlueprint) -> Iterator[str]:
    """Point out the dates of a new phase that look left over from an earlier year."""
    now = timezone.now()
    if phase.closes_at and phase.closes_at <= now:
        yield "the phase's deadline has passed, so it takes no uploads."
        return
    if phase.release_at and phase.opens_at and phase.release_at <= now < phase.opens_at:
        yield (
            "the phase's release_at has passed, so participants get its starter kit and attachments "
            "before it opens."
        )
    if phase.frozen_at and phase.frozen_at <= now:
        yield (
            "the phase's frozen_at has passed, so its leaderboard stays empty until the final results "
            "are revealed."
        )


def ground_truth_was_set_on_site(phase: Phase) -> bool:
    """Return whether a phase's ground truth or settings were uploaded on the site since the last import."""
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
    if max(len(before), len(after)) > _MAX_LINES_COMPARED:
        return [f"  {len(before):,} → {len(after):,} lines"]
    diff = list(difflib.unified_diff(before, after, n=0))[2:]
    lines = [f"  {line[0]} {line[1:1_000]}" for line in diff if not line.startswith("@@")]
    hidden = len(lines) - _MAX_LINES_SHOWN
    if hidden > 0:
        return [*lines[:_MAX_LINES_SHOWN], f"  and {wording.count(hidden, 'more line')}"]
    return lines
