"""The admin panel's forms for a user. They refuse a change that would lock out the last admin."""

import copy

from django.contrib.auth import forms as auth_forms
from django.core.exceptions import ValidationError
from django.forms import BaseForm

from challenge.domain.errors import Refused
from challenge.domain.participants import accounts, admins
from challenge.models import User


class UserChangeForm(auth_forms.UserChangeForm[User]):
    class Meta(auth_forms.UserChangeForm.Meta):
        help_texts = {
            "email": "A new email address replaces all of the user's addresses. It also logs the user "
            "out, and revokes their API tokens."
        }

    def clean_email(self) -> str:
        address: str = self.cleaned_data["email"]
        if "email" not in self.changed_data:
            return address
        try:
            accounts.require_free_address(self.instance, address)
        except Refused as refusal:
            raise ValidationError(refusal.message) from None
        return address.lower()

    def clean(self) -> dict[str, object]:
        super().clean()
        changed = copy.copy(self.instance)
        for name in ("is_superuser", "is_active", "email"):
            setattr(changed, name, self.cleaned_data.get(name, getattr(changed, name)))
        _require_an_admin(self, changed)
        return self.cleaned_data


class PasswordForm(auth_forms.AdminPasswordChangeForm):  # type: ignore[type-arg]
    def clean(self) -> dict[str, object]:
        super().clean()
        if not self.cleaned_data.get("set_usable_password", True):
            changed = copy.copy(self.user)
            changed.set_unusable_password()
            # This form's page shows only the errors of fields.
            _require_an_admin(self, changed, field="usable_password")
        return self.cleaned_data


def _require_an_admin(form: BaseForm, changed: User, *, field: str | None = None) -> None:
    """Add an error to a form if its change to a user would leave the site with no admin who can log in."""
    if not admins.is_usable_admin(changed):
        try:
            admins.require_another_admin(changed)
        except Refused as refusal:
            form.add_error(field, refusal.message)
