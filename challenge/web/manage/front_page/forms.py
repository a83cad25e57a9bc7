"""The forms for a challenge's pictures, its banner, and the people, sponsors and prizes on its front page."""

from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict

from challenge.models import Challenge, Person, Prize, Sponsor
from challenge.web.common.picture_fields import PictureUploadField
from challenge.web.manage.forms import OrganizerModelForm

Files = MultiValueDict[str, Any]


class PictureForm(forms.Form):
    file = PictureUploadField(label="Picture")
    replace = forms.BooleanField(required=False, label="Replace a picture that has the same name")


def _offer_pictures(form: forms.BaseForm, challenge: Challenge, label: str) -> None:
    """Give a form the fields with which to upload a picture, or to choose one that the challenge has."""
    form.fields.pop("picture", None)
    form.fields["file"] = PictureUploadField(label=f"Upload a {label}", required=False)
    if challenge.pictures.exists():
        form.fields["picture"] = forms.ModelChoiceField(
            challenge.pictures.all(),
            required=False,
            label="Or choose one of the challenge's pictures",
            empty_label=f"No {label}",
            show_hidden_initial=True,
        )


class BannerForm(forms.Form):
    def __init__(self, data: QueryDict | None, files: Files | None, *, challenge: Challenge) -> None:
        super().__init__(data, files, initial={"picture": challenge.banner_id})
        _offer_pictures(self, challenge, "banner")
        self.fields["file"].required = "picture" not in self.fields


class ListItemForm(OrganizerModelForm):
    """The form for one person, sponsor or prize."""

    picture_label = ""  # What the item's picture is called, if it can have one.

    def __init__(
        self, data: QueryDict | None, files: Files | None, *, instance: Person | Sponsor | Prize
    ) -> None:
        super().__init__(data, files, instance=instance)
        if self.picture_label:
            _offer_pictures(self, instance.challenge, self.picture_label)


def _link_field(help_text: str) -> forms.URLField:
    """Return a field that also takes an address without "https://", as people copy it."""
    return forms.URLField(
        label="Link",
        required=False,
        max_length=2_000,
        assume_scheme="https",
        widget=forms.TextInput({"inputmode": "url"}),
        help_text=help_text,
    )


class PersonForm(ListItemForm):
    picture_label = "portrait"
    url = _link_field("The address of a home page or an ORCID record.")

    class Meta:
        model = Person
        fields = ["name", "affiliation", "role", "url", "picture"]


class SponsorForm(ListItemForm):
    picture_label = "logo"
    url = _link_field("The address of the sponsor's site.")

    class Meta:
        model = Sponsor
        fields = ["name", "url", "picture"]


class PrizeForm(ListItemForm):
    class Meta:
        model = Prize
        fields = ["name", "award", "details"]
