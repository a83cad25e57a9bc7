"""What the site has recorded, to read only."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from challenge.models import Evaluation, Job, Protocol, Submission, Team, Worker


class ReadOnly(admin.ModelAdmin[Any]):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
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


@admin.register(Job)
class JobAdmin(ReadOnly):
    list_display = ["__str__", "queue", "evaluation", "attempts", "worker", "waiting_for", "finished_at"]
    list_select_related = ["evaluation"]
    list_filter = ["type", "queue", "evaluation__status"]


@admin.register(Worker)
class WorkerAdmin(ReadOnly):
    list_display = ["name", "queue", "seen_at"]
