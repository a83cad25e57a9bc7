"""The forms for editing a challenge's details, pages, tasks and phases."""

from django import forms
from django.http import QueryDict

from challenge.models import Challenge, Page, Phase, Task
from challenge.web.common.forms import TextareaField
from challenge.web.manage.forms import OrganizerModelForm
from evaluation.pipeline import kinds


def kind_field() -> forms.ChoiceField:
    """Return a form field that offers every installed kind of task."""
    return forms.ChoiceField(choices=lambda: [(kind, kind) for kind in kinds.installed()])


class ChallengeForm(OrganizerModelForm):
    class Meta:
        model = Challenge
        fields = [
            "title",
            "summary",
            "description",
            "rules",
            "admission",
            "team_size",
            "overall_board",
            "forum",
            "requires_affiliation",
            "contact_email",
            "citation",
        ]
        field_classes = {"citation": TextareaField}
        widgets = {"citation": forms.Textarea({"rows": 5})}


class PageForm(OrganizerModelForm):
    class Meta:
        model = Page
        fields = ["title", "slug", "text"]


class TaskForm(OrganizerModelForm):
    kind = kind_field()

    class Meta:
        model = Task
        fields = ["title", "slug", "kind", "description"]


class PhaseForm(OrganizerModelForm):
    class Meta:
        model = Phase
        fields = [
            "title",
            "slug",
            "takes_algorithms",
            "opens_at",
            "closes_at",
            "grace_minutes",
            "release_at",
            "qualified_only",
            "daily_quota",
            "total_quota",
            "feedback",
            "rivals_cases",
            "scans_public",
            "primary_metric",
            "ranks_methods",
            "shows_costs",
            "private",
            "board_hidden",
            "frozen_at",
            "choice_closes_at",
            "reveal_at",
            "paper",
            "paper_closes_at",
        ]

    def __init__(self, data: QueryDict | None, *, instance: Phase) -> None:
        super().__init__(data, instance=instance)
        # Then the metric is chosen on the Ranking page, which shows a preset's rules and previews a change.
        if instance.protocol_id or instance.first_settings.get("preset"):
            del self.fields["primary_metric"]
