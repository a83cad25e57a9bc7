"""The admin panel's form for the site's name, logo and introduction, and for who may create challenges."""

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse

from challenge.admin.users import Audited
from challenge.domain.challenges import pictures
from challenge.domain.common import names
from challenge.domain.errors import Refused
from challenge.models import SiteSettings, StoredFile


class SiteSettingsForm(forms.ModelForm[SiteSettings]):
    new_logo = forms.FileField(
        required=False,
        help_text="A PNG, JPEG, WebP or SVG picture of under 1 MB, which shows well on white and on black. "
        "It stands beside the name, and is the icon in the browser's tab.",
    )
    remove_logo = forms.BooleanField(label="Remove the present logo", required=False)

    class Meta:
        model = SiteSettings
        fields = ["name", "new_logo", "remove_logo", "introduction", "challenge_creators"]

    def clean_name(self) -> str:
        return names.clean_line(self.cleaned_data["name"])

    def clean_new_logo(self) -> StoredFile | None:
        if not (upload := self.cleaned_data["new_logo"]):
            return None
        try:
            stored = pictures.store(upload)
        except Refused as refusal:
            raise ValidationError(refusal.message) from None
        self.instance.logo, self.instance.logo_type = stored.file, stored.media_type
        return stored.file

    def clean_remove_logo(self) -> bool:
        is_removed = self.cleaned_data["remove_logo"] and not self.cleaned_data.get("new_logo")
        if is_removed:
            self.instance.logo, self.instance.logo_type = None, ""
        return bool(is_removed)


@admin.register(SiteSettings)
class SiteSettingsAdmin(Audited):
    form = SiteSettingsForm

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, object] | None = None
    ) -> HttpResponse:
        SiteSettings.objects.get_or_create(pk=1)
        return super().changelist_view(request, extra_context)
