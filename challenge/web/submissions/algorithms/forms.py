"""The forms that upload an algorithm's weights, and submit an earlier image again."""

from django import forms
from django.http import QueryDict

from challenge.domain.submissions.algorithms import images
from challenge.models import Phase, User
from challenge.web.submissions.forms import DetailsForm, describe_file, weights_field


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
            (id_, describe_file(each.filename, each.file, each.received_at))
            for id_, each in self.earlier.items()
        ]
        self.fields["image"] = forms.ChoiceField(choices=choices)
        self.fields["weights"] = weights_field(phase, user)
        self.order_fields(["image", "weights"])
