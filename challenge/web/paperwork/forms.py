"""The form for a person's name, affiliation and answers, and the form that registers them with these."""

from collections.abc import Mapping

from django import forms
from django.http import QueryDict
from django.utils.html import escape

from challenge.domain.participants import invitations, registration
from challenge.domain.participants.paperwork import answers, questions
from challenge.models import Answer, Challenge, Question, Registration, User
from challenge.web.common.forms import TextareaField, team_name_field

_NOT_FOR_PRIZE = (
    "If you tick this, your team and any team that you join is marked “not for a prize” on the leaderboards, "
    "and keeps its rank. Only the organizers can remove that mark."
)


class AnswersForm(forms.Form):
    """Asks for a name, an affiliation and the answers to a challenge's questions."""

    full_name = forms.CharField(max_length=200, widget=forms.TextInput({"autocomplete": "name"}))
    affiliation = forms.CharField(max_length=300, widget=forms.TextInput({"autocomplete": "organization"}))

    def __init__(self, data: QueryDict | None, challenge: Challenge, initial: Mapping[str, object]) -> None:
        super().__init__(data, initial=dict(initial))
        self.questions = list(questions.asked(challenge))
        for name, label in (("full_name", "Full name"), ("affiliation", "Affiliation")):
            self.fields[name].required = challenge.requires_affiliation
            self.fields[name].label = _label(label, required=challenge.requires_affiliation)
        self.fields |= {field_name(question): _field_for(question) for question in self.questions}
        # A reworded question has a new id. An answer must not be saved for words that were not shown.
        wordings = " ".join(sorted(str(question.pk) for question in self.questions))
        self._is_stale = bool(self.questions) and data is not None and data.get("wordings") != wordings
        if self.questions:
            self.fields["wordings"] = forms.CharField(
                widget=forms.HiddenInput, initial=wordings, required=False
            )
        if data is not None:
            self.data = data.dict() | {"wordings": wordings}

    def clean(self) -> None:
        if self._is_stale:
            raise forms.ValidationError(answers.QUESTIONS_CHANGED)

    def details(self) -> answers.Details:
        """Return what a valid form says."""
        data = self.cleaned_data
        texts = {question.pk: _as_text(data[field_name(question)]) for question in self.questions}
        return answers.Details(data["full_name"], data["affiliation"], texts)


class RegistrationForm(AnswersForm):
    """Asks a person who has not registered yet for all that applies to them."""

    def __init__(self, data: QueryDict | None, challenge: Challenge, user: User) -> None:
        super().__init__(data, challenge, {"team_name": user.username})
        if registration.status_on_registering(user, challenge) != Registration.Status.APPROVED:
            self.fields["message"] = TextareaField(
                max_length=2_000,
                required=False,
                widget=forms.Textarea({"rows": 3}),
                label="Tell the organizers who you are",
            )
        elif not invitations.received_by(user, challenge).exclude(team=None):  # Or they choose a team later.
            self.fields = {"team_name": team_name_field(), **self.fields}
        self.fields["accept"] = forms.BooleanField(label="I accept the rules")
        if challenge.rules:
            self.fields["accept"].help_text = '<a href="#rules">Read the rules</a>'


def field_name(question: Question) -> str:
    return f"answer_{question.slug}"


def saved_values(saved: Registration) -> dict[str, object]:
    """Return what a person has said so far, by the names of the form's fields."""
    values: dict[str, object] = {"full_name": saved.full_name, "affiliation": saved.affiliation}
    for answer in saved.answers.filter(question__retired_at=None).select_related("question"):
        is_box = answer.question.type == Question.Type.TICK_BOX
        values[field_name(answer.question)] = answer.text == Answer.TICKED if is_box else answer.text
    return values


def _field_for(question: Question) -> forms.Field:
    field: forms.Field
    if question.type == Question.Type.TICK_BOX:
        field = forms.BooleanField()
    elif question.type == Question.Type.CHOICE:
        field = forms.ChoiceField(choices=[("", "Choose one"), *((each, each) for each in question.choices)])
    elif question.type == Question.Type.LONG_TEXT:
        field = TextareaField(max_length=answers.MAX_LONG_CHARACTERS, widget=forms.Textarea({"rows": 4}))
    else:
        field = forms.CharField(max_length=answers.MAX_SHORT_CHARACTERS)
    field.required = question.required
    field.label = _label(question.label, required=question.required)
    # Django does not escape a field's help text.
    field.help_text = escape(f"{question.help} {_NOT_FOR_PRIZE if question.not_for_prize else ''}".strip())
    return field


def _label(text: str, *, required: bool) -> str:
    return text if required else f"{text} (optional)"


def _as_text(value: str | bool) -> str:
    if isinstance(value, bool):
        return Answer.TICKED if value else Answer.NOT_TICKED
    return value
