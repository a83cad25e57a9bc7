"""The admin panel's pages for setting up challenges, tasks and phases."""

from functools import wraps
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, URLResolver, include, path, reverse
from django.utils.html import format_html, format_html_join

from challenge.admin.refusals import ShowsRefusals
from challenge.domain.challenges import setup
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import Refused
from challenge.domain.leaderboards import ranking_schemes
from challenge.domain.protocols import ground_truth_uploads, rescoring, verifier_settings
from challenge.http.limits import Body, is_post, rate_limit, size_limit
from challenge.models import Challenge, Phase, Task
from challenge.web.common.requests import current_user
from challenge.web.manage.access import View
from challenge.web.manage.challenges.forms import kind_field
from challenge.web.manage.phases import ground_truth
from challenge.web.manage.phases.ground_truth_page import GroundTruthPage


class DomainAdmin(ShowsRefusals):
    """A model admin that validates and saves a challenge, task or phase with the same code as the organizers'
    pages.

    It cannot delete. That is left to the organizers' pages, which protect teams' submissions.
    """

    prepopulated_fields = {"slug": ["title"]}

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: setup.Part, form: forms.BaseForm, change: bool) -> None:
        columns = {field.name for field in obj._meta.fields}
        names = columns.intersection(form.changed_data if change else form.cleaned_data)
        values = {name: form.cleaned_data[name] for name in sorted(names)}
        setup.save(obj, values, by=current_user(request), confirmed=request.POST.getlist("confirmed"))


@admin.register(Challenge)
class ChallengeAdmin(DomainAdmin):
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
        "forum",
        "requires_affiliation",
        "published",
        "organizers",
    ]
    autocomplete_fields = ["organizers"]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"published": True}

    def save_related(
        self, request: HttpRequest, form: forms.ModelForm[Challenge], formsets: object, change: bool
    ) -> None:
        challenge = form.instance
        by = current_user(request)
        selected = set(form.cleaned_data["organizers"])
        present = set(challenge.organizers.all())
        for user in selected - present:
            setup.add_organizer(challenge, user.username, by=by)
        for user in present - selected:
            setup.remove_organizer(challenge, user, by=by)


class TaskForm(forms.ModelForm[Task]):
    kind = kind_field()


@admin.register(Task)
class TaskAdmin(DomainAdmin):
    form = TaskForm
    list_display = ["title", "challenge", "kind"]
    fields = ["challenge", "title", "slug", "kind", "description"]


class PhaseForm(forms.ModelForm[Phase]):
    truth = forms.FileField(
        label="Ground truth",
        required=False,
        help_text="The ground truth, as a zip, a tar or a single file. It is validated in the background.",
    )
    settings = forms.JSONField(
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text='The scoring settings, such as {"tolerance_mm": 2}. Leave this empty for the defaults.',
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if self.instance.pk:
            self.fields["task"].disabled = True
            for name in self.fields.keys() - {"task", "truth", "settings"}:
                # With this, an old form does not undo someone else's change.
                self.fields[name].show_hidden_initial = True
            self.initial["settings"] = ground_truth_uploads.current_settings(self.instance) or None

    @property
    def changes_ground_truth(self) -> bool:
        return bool({"truth", "settings"} & set(self.changed_data))

    def clean(self) -> None:
        super().clean()
        if self.changes_ground_truth and "task" in self.cleaned_data:
            if self.instance.pk and ground_truth_uploads.has_team_submissions(self.instance):
                raise forms.ValidationError(
                    "This phase has submissions, which this change would re-score. Follow the phase's "
                    "Re-score link, and make the change there."
                )
            if self.cleaned_data.get("takes_algorithms"):
                raise forms.ValidationError(
                    "A phase that takes algorithms needs its hidden inputs together with its ground truth. "
                    "Save the phase without ground truth, then upload both under its Re-score link."
                )
            has_ground_truth = self.instance.pk and self.instance.truth_uploads.exists()
            if not (has_ground_truth or self.files.get("truth")):
                raise forms.ValidationError(
                    "This phase has no ground truth yet. Upload the ground truth together with the scoring "
                    "settings."
                )
            try:
                if self.instance.pk and not ground_truth_uploads.awaits_only_a_preview(self.instance):
                    rescoring.require_none_under_way(self.instance)
                verifier_settings.require_valid(
                    self.cleaned_data["task"].kind, self.cleaned_data.get("settings") or {}
                )
            except Refused as refusal:
                raise forms.ValidationError(refusal.message) from None


@admin.register(Phase)
class PhaseAdmin(DomainAdmin):
    form = PhaseForm
    list_display = ["title", "task", "opens_at", "closes_at", "protocol", "rescoring"]
    list_select_related = ["task__challenge", "protocol"]
    readonly_fields = ["truth_status", "rescoring", "ranking"]
    fieldsets = [
        (None, {"fields": ["task", "title", "slug", "opens_at", "closes_at", "grace_minutes", "release_at"]}),
        ("Ground truth", {"fields": ["truth_status", "truth", "settings", "rescoring"]}),
        ("Algorithms", {"fields": ["takes_algorithms", "shows_costs"]}),
        (
            "Submissions",
            {
                "fields": [
                    "qualified_only",
                    "daily_quota",
                    "total_quota",
                    "feedback",
                    "rivals_cases",
                    "scans_public",
                    "primary_metric",
                    "ranking",
                    "ranks_methods",
                ]
            },
        ),
        (
            "Until the reveal",
            {"fields": ["private", "board_hidden", "frozen_at", "choice_closes_at", "reveal_at"]},
        ),
        ("Method papers", {"fields": ["paper", "paper_closes_at"]}),
    ]

    def get_urls(self) -> list[URLPattern | URLResolver]:  # type: ignore[override]
        rescore_routes = ground_truth.routes("challenge_phase_rescore", self._within_admin)
        return [path("<int:object_id>/rescore/", include(rescore_routes)), *super().get_urls()]

    def _within_admin(self, view: View) -> View:
        """Wrap a view that manages a phase's ground truth, so that it runs inside the admin panel, for admins
        only.
        """

        @wraps(view)
        def with_page(request: HttpRequest, object_id: int) -> HttpResponseBase:
            phase = get_object_or_404(Phase, pk=object_id)
            title = f"Ground truth and re-scoring of {phase}"
            context = self.admin_site.each_context(request) | {"title": title}
            return view(request, GroundTruthPage(phase, "admin/rescore.html", context))

        return self.admin_site.admin_view(with_page)

    @rate_limit(Rate.IMPORTS, when=is_post)
    @size_limit(Body.FORM_OR_FILE)
    def add_view(
        self, request: HttpRequest, form_url: str = "", extra_context: dict[str, object] | None = None
    ) -> HttpResponse:
        return super().add_view(request, form_url, extra_context)

    @rate_limit(Rate.IMPORTS, when=is_post)
    @size_limit(Body.FORM_OR_FILE)
    def change_view(
        self,
        request: HttpRequest,
        object_id: str,
        form_url: str = "",
        extra_context: dict[str, object] | None = None,
    ) -> HttpResponse:
        return super().change_view(request, object_id, form_url, extra_context)

    @admin.display(description="Re-scoring")
    def rescoring(self, phase: Phase) -> str:
        if phase.pk is None:
            return "–"
        return format_html(
            '<a href="{}">Re-score</a>', reverse("admin:challenge_phase_rescore", args=[phase.pk])
        )

    @admin.display(description="Ranked by")
    def ranking(self, phase: Phase) -> str:
        if phase.protocol is None:
            return "–"
        return format_html(
            '{}. <a href="{}">Change the ranking</a>',
            ranking_schemes.of(phase, phase.protocol),
            reverse("manage-ranking", args=[phase.challenge.slug, phase.pk]),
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

    def save_model(self, request: HttpRequest, obj: setup.Part, form: forms.BaseForm, change: bool) -> None:
        assert isinstance(form, PhaseForm)
        super().save_model(request, obj, form, change)

        def upload() -> None:
            content = form.cleaned_data["truth"]
            settings = form.cleaned_data["settings"] or {}
            try:
                ground_truth_uploads.upload_ground_truth(
                    phase=Phase.objects.get(pk=obj.pk),
                    by=current_user(request),
                    content=content,
                    settings=settings,
                )
            except Refused as refusal:
                messages.error(request, refusal.message)
            else:
                messages.info(
                    request, "The ground truth is being validated. The phase's page will show the outcome."
                )

        if form.changes_ground_truth:
            transaction.on_commit(upload)  # Storing gigabytes must not keep the transaction open.
