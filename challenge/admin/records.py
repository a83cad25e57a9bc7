"""The admin panel's read-only lists.

They show teams, scoring protocols (versions of a phase's ground truth and settings), submissions, jobs,
workers and audit events.
"""

from django.contrib import admin
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from challenge.domain.common import audit
from challenge.domain.submissions import evaluations
from challenge.models import AuditEvent, Evaluation, Job, Phase, Protocol, Submission, Team, Worker
from challenge.web.common import audit_events
from challenge.web.common.requests import current_user
from evaluation import wording


class ReadOnly(admin.ModelAdmin[Model]):
    """A model admin in which nothing can be added, changed or deleted."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False


@admin.register(Team)
class TeamAdmin(ReadOnly):
    list_display = ["name", "challenge", "created_at"]
    list_filter = ["challenge"]
    search_fields = ["name"]


@admin.register(Protocol)
class ProtocolAdmin(ReadOnly):
    list_display = ["__str__", "phase", "truth_name", "verifier_version", "created_at"]
    list_select_related = ["phase__task__challenge"]


@admin.register(Submission)
class SubmissionAdmin(ReadOnly):
    list_display = ["__str__", "team", "phase", "filename", "received_at", "charge"]
    list_select_related = ["team", "phase__task__challenge"]
    search_fields = ["team__name", "filename"]


@admin.register(Evaluation)
class EvaluationAdmin(ReadOnly):
    list_display = ["__str__", "status", "held", "finished_at"]
    list_filter = ["status"]
    actions = ["retry"]

    @admin.action(description="Retry the selected evaluations that failed")
    def retry(self, request: HttpRequest, chosen: QuerySet[Evaluation]) -> None:
        phases = Phase.objects.filter(pk__in=chosen.values("protocol__phase"))
        count = sum(evaluations.retry_failed(phase, chosen, by=current_user(request)) for phase in phases)
        self.message_user(request, f"Retrying {wording.count(count, 'submission')}.")


@admin.register(Job)
class JobAdmin(ReadOnly):
    list_display = ["__str__", "queue", "evaluation", "attempts", "worker", "waiting_for", "finished_at"]
    list_select_related = ["evaluation"]
    list_filter = ["failed", "type", "queue", "evaluation__status"]


@admin.register(AuditEvent)
class AuditEventAdmin(ReadOnly):
    list_display = ["at", "actor", "action", "challenge", "team", "reason"]
    list_select_related = ["actor", "challenge", "team", "text"]
    list_filter = ["action"]
    search_fields = [*audit.SEARCHED_FIELDS, "challenge__title"]
    fields = ["at", "actor", "action", "subject_type", "subject_id", "reason", "changes", "public"]

    def reason(self, event: AuditEvent) -> str:
        return audit_events.reason(event)

    def changes(self, event: AuditEvent) -> str:
        return "\n".join(audit_events.changes(event))


@admin.register(Worker)
class WorkerAdmin(ReadOnly):
    list_display = ["name", "queue", "stands_in", "seen_at"]
