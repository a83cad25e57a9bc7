"""django-allauth's forms, with labels in the style of this site's other forms."""

from allauth.account import forms as allauth_forms
from django import forms

_LABELS = {"login": "Username or email address", "email": "Email address", "remember": "Stay logged in"}
_PASSWORD_RULES = "At least 8 characters. It must not be common, all digits, or like your name or address."


class _Relabelled(forms.Form):
    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__(*args, **kwargs)  # type: ignore[arg-type]
        for name, field in self.fields.items():
            field.label = _LABELS.get(name) or str(field.label).capitalize()
            field.widget.attrs.pop("placeholder", None)  # It only repeats the label.
            if name == "password1":
                field.help_text = _PASSWORD_RULES


class LoginForm(_Relabelled, allauth_forms.LoginForm):  # type: ignore[misc]
    pass


class SignupForm(_Relabelled, allauth_forms.SignupForm):  # type: ignore[misc]
    pass


class AddEmailForm(_Relabelled, allauth_forms.AddEmailForm):  # type: ignore[misc]
    pass


class ChangePasswordForm(_Relabelled, allauth_forms.ChangePasswordForm):  # type: ignore[misc]
    pass


class SetPasswordForm(_Relabelled, allauth_forms.SetPasswordForm):  # type: ignore[misc]
    pass


class ResetPasswordForm(_Relabelled, allauth_forms.ResetPasswordForm):  # type: ignore[misc]
    pass


class ResetPasswordKeyForm(_Relabelled, allauth_forms.ResetPasswordKeyForm):  # type: ignore[misc]
    pass


class ReauthenticateForm(_Relabelled, allauth_forms.ReauthenticateForm):  # type: ignore[misc]
    pass
