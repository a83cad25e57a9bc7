"""The forms about a submission: its description, an algorithm's weights, and the organizers' decision."""

from datetime import datetime

from django import forms
from django.http import QueryDict

from challenge.domain.common import phases
from challenge.domain.submissions.algorithms import weights
from challenge.domain.submissions.moderation import Decision
from challenge.domain.submissions.team_actions import DETAILS
from challenge.models import Phase, StoredFile, Submission, User
from challenge.web.common.forms import TextareaField, reason_field
from evaluation import wording


class DetailsForm(forms.ModelForm[Submission]):
    """The form for a submission's method name, description, and links to a paper and code."""

    class Meta:
        model = Submission
        fields = DETAILS
        field_classes = {"description": TextareaField}
        widgets = {"description": forms.Textarea({"rows": 3})}
        help_texts = {
            "method": "The method's name and the links that you give are shown on the leaderboard.",
            "description": "Only your team and the organizers see the description.",
        }


class DecisionForm(forms.Form):
    """The form with which an organizer hides, disqualifies, restores or verifies a submission or a team.

    `about` is the submission, or None for a decision about a team.
    """

    decision = forms.TypedChoiceField(choices=[(each, each) for each in Decision], coerce=Decision)
    reason = reason_field(
        "Why you are taking this decision, such as hiding or disqualifying. The reason is sent to the "
        "team. The leaderboard's history shows the decision, but not the reason."
    )

    def __init__(self, data: QueryDict | None = None, *, about: Submission | None = None) -> None:
        super().__init__(data, auto_id="%s")
        reason = self.fields["reason"]
        if about and about.team_id is None:
            reason.help_text = (
                "Why you are taking this decision about the submission. The reason is recorded in the "
                "audit log."
            )
        elif about and about.active_evaluation().flagged:
            reason.help_text += (
                " If you only clear flags (automatic warnings about this submission) that the team "
                "cannot see, the team is not notified."
            )
        reason.error_messages["required"] = "Please give a reason for your decision."


def weights_field(phase: Phase, user: User) -> forms.ChoiceField:
    """Return a field that offers the weights of a user's team. Its value is their SHA-256, or "" for none."""
    listed = {
        each.file_id: describe_file(each.filename, each.file, each.created_at)
        for each in weights.usable_by(user, phase.challenge)
    }
    return forms.ChoiceField(choices=[("", "No separate weights"), *listed.items()], required=False)


def describe_file(name: str, file: StoredFile, sent_at: datetime) -> str:
    """Name an uploaded file in a list of choices, in which several may have the same name."""
    return f"{name} ({wording.size(file.size)}, {phases.format_time(sent_at)})"


class WeightsChoiceForm(forms.Form):
    """The part of the upload form that chooses the weights for an image."""

    def __init__(self, data: QueryDict | None, phase: Phase, user: User) -> None:
        super().__init__(data)
        self.fields["weights"] = weights_field(phase, user)
