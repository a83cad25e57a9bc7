from django import forms


class JoinForm(forms.Form):
    team_name = forms.CharField(max_length=80, help_text="Shown on the leaderboard.")
    accept = forms.BooleanField(label="I accept the rules")

    def clean_team_name(self) -> str:
        name = " ".join(self.cleaned_data["team_name"].split())
        if not name.isprintable():
            raise forms.ValidationError("A name cannot hold invisible characters.")
        return name


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, label="What is it for?")
