"""Setting up challenges, tasks and phases."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html, format_html_join

from challenge.admin.refusals import ShowsRefusals
from challenge.domain.challenges import setup
from challenge.domain.errors import Refused
from challenge.domain.protocols import ground_truth_uploads, rescoring, verifier_settings
from challenge.models import Challenge, Phase, Task
from challenge.web.common.requests import signed_in
from challenge.web.manage.forms import kind_field
from challenge.web.manage.phases.ground_truth import serve_truth_page


class ThroughTheDomain(ShowsRefusals):
    """Organizers' pages do the deleting, where runs are protected."""

    prepopulated_fields = {"slug": ["title"]}

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        columns = {field.name for field in obj._meta.fields}
        names = columns.intersection(form.changed_data if change else form.cleaned_data)
        values = {name: form.cleaned_data[name] for name in sorted(names)}
        setup.save(obj, values, by=signed_in(request), confirmed=request.POST.getlist("confirmed"))


@admin.register(Challenge)
class ChallengeAdmin(ThroughTheDomain):
    list_display = ["title", "slug", "published"]
    fields = [
        "title",
        "slug",
        "summary",
        "description",
        "rules",
        "admission",
        "team_size",
        "overall_board",
        "published",
        "organizers",
    ]
    autocomplete_fields = ["organizers"]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"published": True}

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        challenge, by = form.instance, signed_in(request)
        wanted, present = set(form.cleaned_data["organizers"]), set(challenge.organizers.all())
        for user in wanted - present:
            setup.add_organizer(challenge, user.username, by=by)
        for user in present - wanted:
            setup.remove_organizer(challenge, user, by=by)


class TaskForm(forms.ModelForm[Task]):
    kind = kind_field()


@admin.register(Task)
class TaskAdmin(ThroughTheDomain):
    form = TaskForm
    list_display = ["title", "challenge", "kind"]
    fields = ["challenge", "title", "slug", "kind", "description"]


class PhaseForm(forms.ModelForm[Phase]):
    truth = forms.FileField(required=False, help_text="A zip, a tar or a single file. A worker validates it.")
    settings = forms.JSONField(
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text='The verifier\'s settings, such as {"tolerance_mm": 2}. Empty for its defaults.',
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if self.instance.pk:
            self.fields["task"].disabled = True
            for name in self.fields.keys() - {"task", "truth", "settings"}:
                self.fields[name].show_hidden_initial = True  # A stale form then undoes no other change.
            self.initial["settings"] = ground_truth_uploads.current_settings(self.instance) or None

    @property
    def brings_truth(self) -> bool:
        return bool({"truth", "settings"} & set(self.changed_data))

    def clean(self) -> None:
        super().clean()
        if self.brings_truth and "task" in self.cleaned_data:
            if self.instance.pk and ground_truth_uploads.has_team_submissions(self.instance):
                raise forms.ValidationError("This phase has runs. Change its truth on its re-scoring page.")
            has_truth = self.instance.pk and self.instance.truth_uploads.exists()
            if not (has_truth or self.files.get("truth")):
                raise forms.ValidationError("This phase has no truth yet. Upload it with its settings.")
            try:
                if self.instance.pk and not ground_truth_uploads.awaits_only_a_preview(self.instance):
                    rescoring.require_none_under_way(self.instance)
                verifier_settings.require_valid(
                    self.cleaned_data["task"].kind, self.cleaned_data.get("settings") or {}
                )
            except Refused as refusal:
                raise forms.ValidationError(refusal.message) from None


@admin.register(Phase)
class PhaseAdmin(ThroughTheDomain):
    form = PhaseForm
    list_display = ["title", "task", "opens_at", "closes_at", "protocol", "rescoring"]
    list_select_related = ["task__challenge", "protocol"]
    readonly_fields = ["truth_status", "rescoring"]
    fieldsets = [
        (None, {"fields": ["task", "title", "slug", "opens_at", "closes_at", "grace_minutes", "release_at"]}),
        ("Truth", {"fields": ["truth_status", "truth", "settings", "rescoring"]}),
        (
            "Runs",
            {
                "fields": [
                    "daily_quota",
                    "total_quota",
                    "feedback",
                    "rivals_cases",
                    "primary_metric",
                    "ranks_methods",
                ]
            },
        ),
        (
            "Until the reveal",
            {"fields": ["private", "board_hidden", "frozen_at", "choice_closes_at", "reveal_at"]},
        ),
    ]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.rescore_view)
        return [path("<int:object_id>/rescore/", view, name="challenge_phase_rescore"), *super().get_urls()]

    def rescore_view(self, request: HttpRequest, object_id: int) -> HttpResponse:
        phase = get_object_or_404(Phase, pk=object_id)
        context = self.admin_site.each_context(request) | {"title": f"Truth and re-scoring of {phase}"}
        return serve_truth_page(request, phase, "admin/rescore.html", context)

    @admin.display(description="Re-scoring")
    def rescoring(self, phase: Phase) -> str:
        if phase.pk is None:
            return "–"
        return format_html(
            '<a href="{}">Re-score</a>', reverse("admin:challenge_phase_rescore", args=[phase.pk])
        )

    @admin.display(description="Last upload")
    def truth_status(self, phase: Phase) -> str:
        last = phase.truth_uploads.last() if phase.pk else None
        if last is None:
            return "None yet."
        sizes = last.protocol.split_sizes.items() if last.protocol else []
        return format_html(
            "{}: <strong>{}</strong>{}{}",
            last.filename,
            last.status,
            format_html_join("", ", {} in {}", ((size, split) for split, size in sizes)),
            format_html_join("", "<br>{}: {}", ((p["severity"], p["message"]) for p in last.problems[:100])),
        )

    def save_model(self, request: HttpRequest, obj: Phase, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)

        def upload() -> None:
            content, settings = form.cleaned_data["truth"], form.cleaned_data["settings"] or {}
            try:
                ground_truth_uploads.upload_ground_truth(
                    phase=Phase.objects.get(pk=obj.pk),
                    by=signed_in(request),
                    content=content,
                    settings=settings,
                )
            except Refused as refusal:
                messages.error(request, refusal.message)
            else:
                messages.info(
                    request, "A worker is validating the truth. The phase's page shows the outcome."
                )

        if form.brings_truth:
            transaction.on_commit(upload)  # Storing gigabytes must not hold the database.
