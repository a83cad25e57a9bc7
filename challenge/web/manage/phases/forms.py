"""The forms on the organizers' page of a phase."""

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict

from challenge.domain.common import phases
from challenge.models import Challenge, Grant, Phase, Submission, Team, User
from challenge.web.common.forms import ReasonForm, reason_field
from challenge.web.manage.forms import OrganizerModelForm
from challenge.web.submissions.forms import weights_field


class TestOrBaselineForm(forms.Form):
    """The form with which organizers upload a submission of their own, as a test or as a baseline."""

    file = forms.FileField(allow_empty_file=True)
    role = forms.TypedChoiceField(
        label="Upload as",
        choices=[
            (Submission.Role.TEST, "A test, for organizers only"),
            (Submission.Role.BASELINE, "A baseline, on the leaderboard"),
        ],
        coerce=Submission.Role,
    )
    method = forms.CharField(max_length=100, required=False, label="Method name")

    def __init__(
        self,
        phase: Phase,
        user: User,
        data: QueryDict | None = None,
        files: MultiValueDict[str, UploadedFile[bytes]] | None = None,
    ) -> None:
        super().__init__(data, files)
        if phases.takes_code(phase):
            self.fields["file"].label = "A zip of code"
        elif phase.takes_algorithms:
            self.fields["file"].label = "Container image"
            self.fields["weights"] = weights_field(phase, user)


class AttachmentForm(forms.Form):
    title = forms.CharField(max_length=200)
    file = forms.FileField(required=False)
    url = forms.CharField(max_length=2_000, required=False, label="Or a link")


class GrantForm(OrganizerModelForm):
    """The form that gives one team a later deadline or more submissions in a phase."""

    team = forms.ModelChoiceField(Team.objects.none())
    extra_daily = forms.IntegerField(label="More submissions a day", min_value=0, required=False)
    extra_total = forms.IntegerField(label="More submissions in total", min_value=0, required=False)
    reason = reason_field(
        "Why the team gets more time or submissions. The reason is sent to the team. Extra submissions add "
        "to any that it was granted before."
    )
    field_order = ["team"]

    class Meta:
        model = Grant
        fields = ["closes_at"]
        help_texts = {
            "closes_at": "A later submission deadline for this team. Leave this empty to keep "
            "its present deadline."
        }

    def __init__(self, data: QueryDict | None, challenge: Challenge) -> None:
        super().__init__(data, auto_id="grant_%s")
        teams = challenge.teams.filter(dissolved_at=None).order_by("name")
        self.fields["team"] = forms.ModelChoiceField(teams)


class WithdrawGrantForm(forms.Form):
    team = forms.ModelChoiceField(Team.objects.none())
    reason = reason_field(
        "Why you are withdrawing the team's extra time and submissions. The reason is sent to the "
        "team. Submissions that it has already made still count."
    )

    def __init__(self, data: QueryDict | None, phase: Phase) -> None:
        super().__init__(data, auto_id="withdrawal_%s")
        teams = Team.objects.filter(grants__phase=phase).order_by("name")
        self.fields["team"] = forms.ModelChoiceField(teams)


class ForceRevealForm(ReasonForm):
    def __init__(self, data: QueryDict | None) -> None:
        super().__init__(data, "Reason, for the leaderboard's history", name="override")
