"""The forms of a user's account pages."""

from allauth.account.forms import ReauthenticateForm as PasswordForm
from allauth.mfa.base.forms import ReauthenticateForm as CodeForm
from django import forms
from django.http import QueryDict

from challenge.domain.participants import second_factor
from challenge.models import User


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, label="What is this token for?")


class ConfirmIdentityForm(forms.Form):
    """A form that asks for the user's password and their two-factor code, whichever the account has."""

    def __init__(self, data: QueryDict | None, *, user: User) -> None:
        super().__init__(data)
        self._factors = []
        if user.has_usable_password():
            self._factors.append(PasswordForm(data, user=user))
        if second_factor.totp_id(user) is not None:
            code_form = CodeForm(data, user=user)
            code_form.fields[
                "code"
            ].help_text = "Enter the code from your authenticator app, or one of your recovery codes."
            self._factors.append(code_form)
        for factor in self._factors:
            self.fields.update(factor.fields)

    def clean(self) -> None:
        for factor in self._factors:
            if self.errors:  # Checking a code uses it up, so a wrong password must stop before that.
                break
            for name, errors in factor.errors.items():
                self.add_error(name, errors)
