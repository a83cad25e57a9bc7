"""The audit log: every act of an organizer or admin, and all that changed a board."""

from collections.abc import Mapping
from typing import Any

from django.db import models
from django.db.models import Q, QuerySet

from challenge.models import AuditEvent, AuditText, Challenge, Phase, Team, User

Fields = Mapping[str, Any]


def record(
    by: User | None,
    action: str,
    subject: models.Model,
    *,
    before: Fields | None = None,
    after: Fields | None = None,
    reason: str = "",
    public: bool = False,
) -> None:
    """Call it in the act's own transaction. `before` and `after` are values by field."""
    before, after = _by_id(before or {}), _by_id(after or {})
    prose = [name for name in {**before, **after} if _is_free_text(subject, name)]
    phase, team = _related(subject, Phase), _related(subject, Team)
    event = AuditEvent.objects.create(
        actor=by,
        action=action,
        subject_type=subject._meta.model_name or "",
        subject_id=str(subject.pk),
        challenge=phase.challenge if phase else _related(subject, Challenge),
        phase=phase,
        team=team,
        before={name: value for name, value in before.items() if name not in prose},
        after={name: value for name, value in after.items() if name not in prose},
        public=public,
    )
    changes = [describe_change(name, before, after) for name in prose if before.get(name) or after.get(name)]
    if reason or changes:
        AuditText.objects.create(event=event, reason=reason, changes="\n".join(changes))


def change(
    by: User | None,
    action: str,
    subject: models.Model,
    values: Fields,
    *,
    reason: str = "",
    public: bool = False,
    derived: Mapping[str, tuple[str, str]] | None = None,
) -> bool:
    """Set fields of `subject`, and record those that differ. False if none did.

    `derived` has further values to record, each before and after, that follow from the fields.
    """
    after = {name: value for name, value in values.items() if getattr(subject, name) != value}
    if after:
        before = {name: getattr(subject, name) for name in after}
        for name, value in after.items():
            setattr(subject, name, value)
        subject.save(update_fields=list(after))
        for name, (old, new) in (derived or {}).items():
            before[name], after[name] = old, new
        record(by, action, subject, before=before, after=after, reason=reason, public=public)
    return bool(after)


def describe_change(name: str, before: Fields, after: Fields) -> str:
    values = [side[name] for side in (before, after) if name in side]
    return f"{name}: " + " → ".join("none" if value in (None, "") else str(value) for value in values)


def search(challenge: Challenge, text: str) -> QuerySet[AuditEvent]:
    """Events that have every word of `text`."""
    events = AuditEvent.objects.filter(challenge=challenge)
    for word in text.replace("\0", " ").split()[:10]:
        matches = Q(*((f"{field}__icontains", word) for field in SEARCHED), _connector=Q.OR)
        if person := User.objects.filter(username__iexact=word).first():  # Events name people by their id.
            matches |= Q(before__user=person.pk) | Q(after__user=person.pk)
        events = events.filter(matches)
    return events.select_related("actor", "team", "phase__task", "text")


SEARCHED = (
    "action",
    "actor__username",
    "subject_id",
    "team__name",
    "phase__title",
    "text__reason",
    "text__changes",
)


def board_history(phase: Phase) -> QuerySet[AuditEvent]:
    ours = Q(phase=phase) | Q(phase=None, team__in=phase.submissions.values("team"))
    return AuditEvent.objects.filter(ours, public=True).select_related("team", "text")


def erase_texts(about: Q) -> None:
    AuditText.objects.filter(event__in=AuditEvent.objects.filter(about)).delete()


def _related(subject: models.Model, kind: Any) -> Any:
    return subject if isinstance(subject, kind) else getattr(subject, kind._meta.model_name, None)


def _by_id(values: Fields) -> dict[str, Any]:
    return {name: value.pk if isinstance(value, models.Model) else value for name, value in values.items()}


def _is_free_text(subject: models.Model, name: str) -> bool:
    field = next((field for field in subject._meta.fields if field.name == name), None)
    return isinstance(field, models.CharField | models.TextField | models.JSONField) and not field.choices
