"""The form that asks users to prove who they are before an act that cannot be undone."""

from typing import Any

from allauth.account.forms import ReauthenticateForm as PasswordForm
from allauth.mfa.base.forms import ReauthenticateForm as CodeForm
from django import forms
from django.http import QueryDict

from challenge.domain.participants import second_factor
from challenge.models import User


class ConfirmIdentityForm(forms.Form):
    """Ask for each factor that the account has: its password, and a code."""

    def __init__(self, data: QueryDict | None, *, user: User) -> None:
        super().__init__(data)
        self._factors = []
        if user.has_usable_password():
            self._factors.append(PasswordForm(data, user=user))
        if second_factor.totp_id(user) is not None:
            self._factors.append(code := CodeForm(data, user=user))
            code.fields["code"].help_text = "From your authenticator app, or one of your recovery codes."
        for factor in self._factors:
            self.fields.update(factor.fields)

    def clean(self) -> dict[str, Any]:
        for factor in self._factors:
            if self.errors:  # Checking a code uses it up, so a wrong password must stop before that.
                break
            for name, errors in factor.errors.items():
                self.add_error(name, errors)
        return self.cleaned_data
