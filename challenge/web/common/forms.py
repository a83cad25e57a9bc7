"""Participants' forms."""

from django import forms

from challenge.domain.submissions.team_actions import DETAILS
from challenge.models import Submission


class TextareaField(forms.CharField):
    """Counts a line break as one character, as a browser does, although it sends two."""

    def to_python(self, value: object) -> str | None:
        text = super().to_python(value)
        return text and text.replace("\r\n", "\n")


class TeamNameForm(forms.Form):
    team_name = forms.CharField(max_length=80, help_text="Shown on the leaderboard.")


class RegistrationForm(TeamNameForm):
    message = TextareaField(
        max_length=2_000,
        required=False,
        widget=forms.Textarea({"rows": 3}),
        label="Tell the organizers who you are",
    )
    accept = forms.BooleanField(label="I accept the rules")


class InvitationForm(forms.Form):
    who = forms.CharField(max_length=254, label="Username or mail address")


class DetailsForm(forms.ModelForm[Submission]):
    class Meta:
        model = Submission
        fields = DETAILS
        field_classes = {"description": TextareaField}
        widgets = {"description": forms.Textarea({"rows": 3})}
        help_texts = {
            "method": "The name and the links are shown on the board.",
            "description": "For your team and the organizers.",
        }


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, label="What is it for?")
