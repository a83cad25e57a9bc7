"""The forms on a submission's page: the team's description of it, and the organizers' decision about it."""

from django import forms
from django.http import QueryDict

from challenge.domain.submissions.moderation import Decision
from challenge.domain.submissions.team_actions import DETAILS
from challenge.models import Submission
from challenge.web.common.forms import TextareaField, reason_field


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
