"""Write and search the audit log, which records what organizers and admins did and what changed a
leaderboard.
"""

from collections.abc import Mapping
from typing import TypeVar

from django.db import models
from django.db.models import Q, QuerySet

from challenge.models import AuditEvent, AuditText, Challenge, Phase, Team, User

Fields = Mapping[str, object]
_Related = TypeVar("_Related", Challenge, Phase, Team)

SEARCHED_FIELDS = (
    "action",
    "actor__username",
    "subject_id",
    "team__name",
    "phase__title",
    "text__reason",
    "text__changes",
)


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
    """Add an event to the audit log. Call this in the transaction that makes the change.

    `before` and `after` hold the changed values by field. Free text is stored apart from the event, so that
    it can be erased with an account. A `public` event appears in the leaderboard's history.
    """
    before, after = _by_id(before or {}), _by_id(after or {})
    prose = [name for name in {**before, **after} if _is_free_text(subject, name)]
    phase = _related(subject, Phase)
    team = _related(subject, Team)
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


def save_changes(
    by: User | None,
    action: str,
    subject: models.Model,
    values: Fields,
    *,
    reason: str = "",
    public: bool = False,
    derived: Mapping[str, tuple[str, str]] | None = None,
) -> bool:
    """Save new values in a model's fields, and record those that differ in the audit log.

    Return False if nothing differed. `derived` maps further names to (old, new) pairs, which are only logged
    and not saved.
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
    """Describe the change of one field in the form "name: old → new"."""
    values = [side[name] for side in (before, after) if name in side]
    return f"{name}: " + " → ".join("none" if value in (None, "") else str(value) for value in values)


def search(challenge: Challenge, text: str) -> QuerySet[AuditEvent]:
    """Return a challenge's audit events that contain every word of a search text."""
    events = AuditEvent.objects.filter(challenge=challenge)
    for word in text.replace("\0", " ").split()[:10]:
        matches = Q(*((f"{field}__icontains", word) for field in SEARCHED_FIELDS), _connector=Q.OR)
        # Events refer to people by their id.
        if person := User.objects.filter(username__iexact=word).first():
            matches |= Q(before__user=person.pk) | Q(after__user=person.pk)
        events = events.filter(matches)
    return events.select_related("actor", "team", "phase__task", "text")


def leaderboard_history(phase: Phase) -> QuerySet[AuditEvent]:
    """Return the public audit events that changed a phase's leaderboard, such as re-scores and
    disqualifications.
    """
    affects_phase = Q(phase=phase) | Q(phase=None, team__in=phase.submissions.values("team"))
    return AuditEvent.objects.filter(affects_phase, public=True).select_related("team", "text")


def erase_texts(about: Q) -> None:
    """Delete the free text of the selected audit events, and keep the events themselves."""
    AuditText.objects.filter(event__in=AuditEvent.objects.filter(about)).delete()


def _related(subject: models.Model, model: type[_Related]) -> _Related | None:
    """Return the challenge, phase or team that an audited object is or belongs to, if there is one."""
    if isinstance(subject, model):
        return subject
    return getattr(subject, str(model._meta.model_name), None)


def _by_id(values: Fields) -> dict[str, object]:
    return {name: value.pk if isinstance(value, models.Model) else value for name, value in values.items()}


def _is_free_text(subject: models.Model, name: str) -> bool:
    field = next((field for field in subject._meta.fields if field.name == name), None)
    return isinstance(field, models.CharField | models.TextField | models.JSONField) and not field.choices
