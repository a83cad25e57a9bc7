"""Setting up challenges, tasks and phases."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join

from challenge.domain import boards, protocols
from challenge.domain.refusals import Refused
from challenge.models import Challenge, Phase, Task, TruthUpload
from evaluation import kinds


@admin.register(Challenge)
class ChallengeAdmin(admin.ModelAdmin[Challenge]):
    list_display = ["title", "slug", "published"]
    fields = ["title", "slug", "summary", "description", "rules", "published", "organizers"]
    prepopulated_fields = {"slug": ["title"]}
    autocomplete_fields = ["organizers"]


class TaskForm(forms.ModelForm[Task]):
    kind = forms.ChoiceField(choices=lambda: [(kind, kind) for kind in kinds.installed()])


@admin.register(Task)
class TaskAdmin(admin.ModelAdmin[Task]):
    form = TaskForm
    list_display = ["title", "challenge", "kind"]
    fields = ["challenge", "title", "slug", "kind", "description"]
    prepopulated_fields = {"slug": ["title"]}

    def get_form(
        self, request: HttpRequest, obj: Task | None = None, change: bool = False, **options: Any
    ) -> Any:
        form = super().get_form(request, obj, change, **options)
        # Its truth was validated for one kind, and its teams belong to one challenge.
        fixed = obj is not None and TruthUpload.objects.filter(phase__task=obj).exists()
        for name in {"kind", "challenge"} & form.base_fields.keys():
            form.base_fields[name].disabled = fixed
        return form


class PhaseForm(forms.ModelForm[Phase]):
    truth = forms.FileField(required=False, help_text="A zip, tar.gz or single file. A worker validates it.")
    settings = forms.JSONField(
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text='The verifier\'s settings, such as {"tolerance_mm": 2}. Empty for its defaults.',
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if self.instance.pk:
            self.fields["task"].disabled = True
            if last := self.instance.truth_uploads.last():
                self.initial["settings"] = last.settings or None

    @property
    def brings_truth(self) -> bool:
        return bool({"truth", "settings"} & set(self.changed_data))

    def clean(self) -> None:
        super().clean()
        phase, data = self.instance, self.cleaned_data
        try:
            if self.brings_truth and "task" in data:
                protocols.require_settings(data["task"].kind, data.get("settings") or {})
                if phase.pk:
                    protocols.require_replaceable(phase)
                if not (data.get("truth") or (phase.pk and phase.truth_uploads.exists())):
                    raise protocols.no_truth()
            elif phase.protocol is not None:
                protocols.require_metric(data.get("primary_metric", ""), phase.protocol.metrics)
        except Refused as refusal:
            raise forms.ValidationError(refusal.message) from None


@admin.register(Phase)
class PhaseAdmin(admin.ModelAdmin[Phase]):
    form = PhaseForm
    list_display = ["title", "task", "opens_at", "closes_at", "protocol"]
    list_select_related = ["task__challenge", "protocol"]
    prepopulated_fields = {"slug": ["title"]}
    readonly_fields = ["truth_status"]
    fieldsets = [
        (None, {"fields": ["task", "title", "slug", "opens_at", "closes_at"]}),
        ("Runs", {"fields": ["daily_quota", "feedback", "primary_metric"]}),
        ("Truth", {"fields": ["truth_status", "truth", "settings"]}),
    ]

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
        # Not every field: a worker may have set the protocol since the form was read.
        changed = [name for name in form.changed_data if name not in ("truth", "settings")]
        obj.save(update_fields=changed if change else None)
        boards.rebuild(obj)

        def upload() -> None:
            content, settings = form.cleaned_data["truth"], form.cleaned_data["settings"] or {}
            try:
                protocols.upload_truth(phase=obj, content=content, settings=settings)
            except Refused as refusal:
                messages.error(request, refusal.message)
            else:
                messages.info(
                    request, "A worker is validating the truth. The phase's page shows the outcome."
                )

        if form.brings_truth:
            transaction.on_commit(upload)  # Storing gigabytes must not hold the database.
