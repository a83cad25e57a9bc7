"""Form fields and a small form that several pages use."""

from django import forms
from django.http import QueryDict


class TextareaField(forms.CharField):
    """A text field that counts a line break as one character.

    A browser counts it so while the user types, although it sends two characters.
    """

    def to_python(self, value: object) -> str | None:
        text = super().to_python(value)
        return text and text.replace("\r\n", "\n")


def reason_field(help_text: str) -> forms.CharField:
    """Return a required text area for a reason. `help_text` should say who will read the reason."""
    return forms.CharField(max_length=2_000, help_text=help_text, widget=forms.Textarea({"rows": 2}))


def team_name_field() -> forms.CharField:
    return forms.CharField(max_length=80, help_text="Your team's name is shown on the leaderboard.")


class ReasonForm(forms.Form):
    """A form that asks only for a one-line reason.

    `name` prefixes the field's HTML id, so that a page can have several such forms.
    """

    reason = forms.CharField(max_length=2_000, error_messages={"required": "Give a reason."})

    def __init__(self, data: QueryDict | None, label: str, *, name: str) -> None:
        super().__init__(data, auto_id=f"{name}_%s")
        self.fields["reason"].label = label
