"""Show why the site refused a change as an error on the admin panel's form, keeping what was typed."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from challenge.domain.common.disclosures import Unconfirmed
from challenge.domain.errors import Refused

_REFUSAL = "medalist.refusal"


class ShowsRefusals(admin.ModelAdmin[Any]):
    """A model admin that shows an error on its form when the site's rules refuse a change.

    Django's admin expects saving to succeed. So after a refusal, this runs the view again with a form that
    fails.
    """

    change_form_template = "admin/confirming_change_form.html"

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: dict[str, object] | None = None,
    ) -> HttpResponse:
        context: dict[str, object] = {"disclosures": [], **(extra_context or {})}
        try:
            return super().changeform_view(request, object_id, form_url, context)
        except Refused as refusal:  # Its transaction has been rolled back.
            request.META[_REFUSAL] = refusal
            if isinstance(refusal, Unconfirmed):
                context["disclosures"] = refusal.disclosures
            return super().changeform_view(request, object_id, form_url, context)

    def get_form(
        self, request: HttpRequest, obj: object = None, change: bool = False, **options: object
    ) -> type[forms.ModelForm[Any]]:
        form_class = super().get_form(request, obj, change=change, **options)
        if _REFUSAL not in request.META:
            return form_class

        class RefusedForm(form_class):  # type: ignore[valid-type,misc]
            def clean(self) -> None:
                super().clean()
                raise forms.ValidationError(request.META[_REFUSAL].message)

        return RefusedForm
