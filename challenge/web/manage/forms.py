"""Organizers' forms."""

from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import timezone

from challenge.domain.submissions.moderation import Decision
from challenge.models import Announcement, Challenge, Grant, Page, Phase, Submission, Task, Team, User
from challenge.presets import PRESETS
from challenge.web.common.requests import zone_named
from evaluation.pipeline import kinds


def reason_field(help_text: str, *, required: bool = True) -> forms.CharField:
    return forms.CharField(
        max_length=2_000, required=required, help_text=help_text, widget=forms.Textarea({"rows": 2})
    )


def kind_field() -> forms.ChoiceField:
    return forms.ChoiceField(choices=lambda: [(kind, kind) for kind in kinds.installed()])


class ReasonForm(forms.Form):
    """The one line of reason that an act needs. `name` keeps its id apart from others' on the page."""

    reason = forms.CharField(max_length=2_000, error_messages={"required": "Give a reason."})

    def __init__(self, data: QueryDict | None, label: str, *, name: str) -> None:
        super().__init__(data, auto_id=f"{name}_%s")
        self.fields["reason"].label = label


class PartForm(forms.ModelForm[Any]):
    """Its times are read in the zone that they were shown in, even if the reader's has changed since."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._values: dict[str, Any] = {}
        for field in self.fields.values():
            # So that saving a form which was opened earlier undoes no one else's change.
            field.show_hidden_initial = bool(self.instance.pk)
        self.show_times_in_readers_zone()

    def show_times_in_readers_zone(self) -> None:
        zone = timezone.get_current_timezone_name()
        for field in list(self.fields.values()):
            if isinstance(field, forms.DateTimeField):
                field.widget = forms.DateTimeInput({"type": "datetime-local", "step": 1}, "%Y-%m-%dT%H:%M:%S")
                field.label = f"{field.label} ({self.data.get('zone', zone)})"
                self.fields["zone"] = forms.CharField(widget=forms.HiddenInput, initial=zone, required=False)

    def full_clean(self) -> None:
        with timezone.override(zone_named(self.data.get("zone", ""))):
            super().full_clean()
            if self.is_bound and not self._errors:  # type: ignore[attr-defined]
                names = self.changed_data if self.instance.pk else self.fields
                self._values = {
                    name: self.cleaned_data[name] for name in names if name in (self._meta.fields or ())
                }

    def values(self) -> dict[str, Any]:
        """All the fields of a new row; of an old one, those that were changed."""
        return self._values


class NewChallengeForm(PartForm):
    preset = forms.ChoiceField(
        choices=[(name, words) for name, (words, _) in PRESETS.items()],
        label="Start from",
        widget=forms.RadioSelect,
        initial="blank",
    )

    class Meta:
        model = Challenge
        fields = ["title", "slug"]


class ChallengeForm(PartForm):
    class Meta:
        model = Challenge
        fields = ["title", "summary", "description", "rules", "admission", "team_size", "overall_board"]


class PageForm(PartForm):
    class Meta:
        model = Page
        fields = ["title", "slug", "text"]


class TaskForm(PartForm):
    kind = kind_field()

    class Meta:
        model = Task
        fields = ["title", "slug", "kind", "description"]


class PhaseForm(PartForm):
    class Meta:
        model = Phase
        fields = [
            *("title", "slug", "opens_at", "closes_at", "grace_minutes", "release_at"),
            *("daily_quota", "total_quota", "feedback", "rivals_cases", "primary_metric", "ranks_methods"),
            *("private", "board_hidden", "frozen_at", "choice_closes_at", "reveal_at"),
        ]

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if self.instance.protocol_id:  # Its metrics are known, and the ranking page previews a change.
            del self.fields["primary_metric"]


class GrantForm(PartForm):
    team = forms.ModelChoiceField(Team.objects.none())
    extra_daily = forms.IntegerField(label="More submissions a day", min_value=0, required=False)
    extra_total = forms.IntegerField(label="More submissions in total", min_value=0, required=False)
    reason = reason_field("The team is told. This adds to any earlier grant to it.")
    field_order = ["team"]

    class Meta:
        model = Grant
        fields = ["closes_at"]
        help_texts = {"closes_at": "Empty to leave its deadline as it is."}

    def __init__(self, data: Any, challenge: Challenge) -> None:
        super().__init__(data, auto_id="grant_%s")
        self.fields["team"] = forms.ModelChoiceField(
            challenge.teams.filter(dissolved_at=None).order_by("name")
        )


class GrantWithdrawalForm(forms.Form):
    team = forms.ModelChoiceField(Team.objects.none())
    reason = reason_field("The team is told. What it has submitted meanwhile still counts.")

    def __init__(self, data: QueryDict | None, phase: Phase) -> None:
        super().__init__(data, auto_id="withdrawal_%s")
        self.fields["team"] = forms.ModelChoiceField(
            Team.objects.filter(grants__phase=phase).order_by("name")
        )


class RemovalForm(forms.Form):
    member = forms.ModelChoiceField(User.objects.none())
    reason = reason_field("The team is told.")

    def __init__(self, data: QueryDict | None, team: Team) -> None:
        super().__init__(data, auto_id="removal_%s")
        members = User.objects.filter(memberships__team=team).order_by("username")
        self.fields["member"] = forms.ModelChoiceField(members)


class OwnRunForm(forms.Form):
    file = forms.FileField(allow_empty_file=True)
    role = forms.ChoiceField(
        label="As",
        choices=[
            (Submission.Role.TEST, "A test, for organizers only"),
            (Submission.Role.BASELINE, "A baseline, on the board"),
        ],
    )
    method = forms.CharField(max_length=100, required=False, label="Method name")


class AttachmentForm(forms.Form):
    title = forms.CharField(max_length=200)
    file = forms.FileField(required=False)
    url = forms.CharField(max_length=2_000, required=False, label="Or a link")


class TruthForm(forms.Form):
    file = forms.FileField(required=False, allow_empty_file=True, help_text="A zip, a tar or a single file.")
    partial = forms.BooleanField(required=False, label="It holds only the files to replace or add")
    folder = forms.CharField(
        max_length=255,
        required=False,
        help_text="For such files: only if the truth has their names in several folders, or they go into "
        "a new one.",
    )
    reason = reason_field("Teams whose result changes are told, and the board's history shows it.")
    announced = forms.BooleanField(
        required=False, initial=True, label="Say on the board that a correction is under way"
    )


class DecisionForm(forms.Form):
    decision = forms.ChoiceField(choices=[(decision, decision) for decision in Decision])
    reason = reason_field("The team is told. The board's history shows the decision, but not the reason.")

    def __init__(self, data: QueryDict | None = None, *, about: Submission | None = None) -> None:
        """Without a submission that it is `about`, the decision is about a team."""
        super().__init__(data, auto_id="%s")
        if about and about.team_id is None:
            self.fields["reason"].help_text = "For the audit log."
        elif about and about.active_evaluation().flagged:
            self.fields["reason"].help_text += " Clearing flags that the team cannot see tells nobody."
        self.fields["reason"].error_messages["required"] = "Please give a reason."


class AnnouncementForm(forms.ModelForm[Announcement]):
    class Meta:
        model = Announcement
        fields = ["title", "text"]


class OrganizerForm(forms.Form):
    username = forms.CharField(max_length=150)
