"""Tables for the audit log, which records what organizers and admins did and what changed a leaderboard."""

from typing import Any, NoReturn

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models.functions import Now

from challenge.models.challenges import Challenge, Phase
from challenge.models.teams import Team

# An event outlives the objects that it refers to, so the database does not enforce these foreign keys.
_BY_ID: dict[str, Any] = {"on_delete": models.DO_NOTHING, "db_constraint": False, "related_name": "+"}


def _refuse(*arguments: object, **options: object) -> NoReturn:
    raise TypeError("Audit events can only be added, never changed or deleted.")


class AppendOnly(models.QuerySet["AuditEvent"]):
    update = delete = _refuse


class AuditEvent(models.Model):
    """A record of who did what, and when.

    It holds ids and values, but no free text, which is in AuditText.
    """

    at = models.DateTimeField(db_default=Now(), editable=False)
    # An event without an actor was caused by the site itself.
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, **_BY_ID)
    action = models.CharField(max_length=50)
    subject_type = models.CharField(max_length=30)
    subject_id = models.CharField(max_length=40)
    challenge = models.ForeignKey(Challenge, null=True, **_BY_ID)
    phase = models.ForeignKey(Phase, null=True, **_BY_ID)
    team = models.ForeignKey(Team, null=True, **_BY_ID)
    before = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    after = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    # Whether the event changed a leaderboard, and so appears in its public history.
    public = models.BooleanField(default=False)

    objects = AppendOnly.as_manager()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.action

    def save(self, *arguments: Any, **options: Any) -> None:
        if not self._state.adding:
            _refuse()
        super().save(*arguments, **options)

    delete = _refuse


class AuditText(models.Model):
    """The free text of an audit event, such as a reason. It is kept apart so that it can be erased."""

    event = models.OneToOneField(AuditEvent, models.CASCADE, related_name="text")
    reason = models.TextField(blank=True)
    changes = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.reason
