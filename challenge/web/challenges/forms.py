"""The form with which participants name their team."""

from django import forms

from challenge.web.common.forms import team_name_field


class TeamNameForm(forms.Form):
    team_name = team_name_field()
