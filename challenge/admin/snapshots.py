"""The admin panel's list of snapshots of final rankings, where an admin can withdraw or reinstate them."""

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import URLPattern
from django.utils.html import format_html

from challenge.admin.records import ReadOnly
from challenge.domain.leaderboards import snapshots
from challenge.models import Snapshot
from challenge.web.common.actions import refusal_as_error_of
from challenge.web.common.forms import reason_field
from challenge.web.common.requests import current_user
from evaluation import wording


class WithdrawalForm(forms.Form):
    reason = reason_field(
        "Why you are withdrawing this saved ranking. Everyone who follows a link to it will see the reason."
    )


@admin.register(Snapshot)
class SnapshotAdmin(ReadOnly):
    """The admin panel's list of snapshots.

    It has no detail page, because each snapshot has one on the site.
    """

    list_display = ["snapshot", "created_at", "withdrawn_at"]
    list_display_links = None
    ordering = ["-created_at"]
    actions = ["withdraw", "reinstate"]

    def get_urls(self) -> list[URLPattern]:
        return [url for url in super().get_urls() if url.name == "challenge_snapshot_changelist"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Snapshot]:
        return Snapshot.objects.select_related("phase__task__challenge").defer("document", "names")

    def snapshot(self, snapshot: Snapshot) -> str:
        return format_html('<a href="{}">{}</a>', snapshot.get_absolute_url(), snapshot)

    @admin.action(description="Withdraw the selected snapshots")
    def withdraw(self, request: HttpRequest, chosen: QuerySet[Snapshot]) -> HttpResponse | None:
        form = WithdrawalForm(request.POST if "confirmed" in request.POST else None)
        if form.is_valid():
            with refusal_as_error_of(form):
                for snapshot in chosen:
                    snapshots.withdraw(snapshot, reason=form.cleaned_data["reason"], by=current_user(request))
                self.message_user(request, f"Withdrew {wording.count(len(chosen), 'snapshot')}.")
                return None
        context = {"title": "Withdraw snapshots", "snapshots": chosen, "form": form}
        return render(
            request, "admin/withdraw_snapshots.html", self.admin_site.each_context(request) | context
        )

    @admin.action(description="Show the selected snapshots again")
    def reinstate(self, request: HttpRequest, chosen: QuerySet[Snapshot]) -> None:
        count = sum(snapshots.reinstate(snapshot, by=current_user(request)) for snapshot in chosen)
        self.message_user(request, f"Reinstated {wording.count(count, 'snapshot')}.")
