"""The forms that upload an algorithm's weights, choose them, and submit an earlier image again."""

from datetime import datetime

from django import forms
from django.http import QueryDict

from challenge.domain.common import phases
from challenge.domain.submissions.algorithms import images, weights
from challenge.models import Phase, StoredFile, User
from challenge.web.submissions.forms import DetailsForm
from evaluation import wording


def weights_field(phase: Phase, user: User) -> forms.ChoiceField:
    """Return a field that offers the weights of a user's team. Its value is their SHA-256, or "" for none."""
    listed = {
        each.file_id: _describe(each.filename, each.file, each.created_at)
        for each in weights.usable_by(user, phase.challenge)
    }
    return forms.ChoiceField(choices=[("", "No separate weights"), *listed.items()], required=False)


def _describe(name: str, file: StoredFile, sent_at: datetime) -> str:
    return f"{name} ({wording.size(file.size)}, {phases.format_time(sent_at)})"


class WeightsChoiceForm(forms.Form):
    """The part of the upload form that chooses the weights for an image."""

    def __init__(self, data: QueryDict | None, phase: Phase, user: User) -> None:
        super().__init__(data)
        self.fields["weights"] = weights_field(phase, user)


class WeightsUploadForm(forms.Form):
    file = forms.FileField(
        label="Archive of weights",
        help_text="A zip, tar, tar.gz or tar.xz. The algorithm finds its files in /opt/ml/model.",
    )


class SubmitAgainForm(DetailsForm):
    """The form that submits an image which the site already has, with a description of the method."""

    def __init__(self, data: QueryDict | None, phase: Phase, user: User) -> None:
        super().__init__(data)
        self.earlier = {str(each.pk): each for each in images.earlier(phase, user)}
        choices = [
            (id_, _describe(each.filename, each.file, each.received_at)) for id_, each in self.earlier.items()
        ]
        self.fields["image"] = forms.ChoiceField(choices=choices)
        self.fields["weights"] = weights_field(phase, user)
        self.order_fields(["image", "weights"])
