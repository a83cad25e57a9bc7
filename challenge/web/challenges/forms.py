"""The forms with which participants register for a challenge and name their team."""

from django import forms

from challenge.web.common.forms import TextareaField


class TeamNameForm(forms.Form):
    team_name = forms.CharField(max_length=80, help_text="Your team's name is shown on the leaderboard.")


class RegistrationForm(TeamNameForm):
    message = TextareaField(
        max_length=2_000,
        required=False,
        widget=forms.Textarea({"rows": 3}),
        label="Tell the organizers who you are",
    )
    accept = forms.BooleanField(label="I accept the rules")
