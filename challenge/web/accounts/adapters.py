"""The adapters through which django-allauth follows this site's rules for accounts and logins."""

import logging
import time
from collections.abc import Mapping

from allauth.account import app_settings
from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.models import EmailAddress
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest

from challenge.domain.common import site_identity
from challenge.domain.jobs import mail
from challenge.domain.participants import credentials, second_factor
from challenge.http.requests import route_name
from challenge.models import User

_LOGGED_IN_AT = "logged_in_at"


class Accounts(DefaultAccountAdapter):  # type: ignore[misc]
    """The site's rules for passwords, email addresses and logins, as an adapter for django-allauth."""

    error_messages = DefaultAccountAdapter.error_messages | {
        "email_password_mismatch": "The email address or the password is wrong.",
        "username_password_mismatch": "The username or the password is wrong.",
        "incorrect_password": "The password is wrong.",
    }

    def login(self, request: HttpRequest, user: User) -> None:
        super().login(request, user)
        request.session[_LOGGED_IN_AT] = time.time()

    def get_login_stages(self) -> list[str]:
        replacements = {"allauth.mfa.stages.AuthenticateStage": "challenge.web.accounts.stages.CodePrompt"}
        return [replacements.get(stage, stage) for stage in super().get_login_stages()]

    @transaction.atomic
    def set_password(self, user: User, password: str) -> None:
        """Set a user's password, and revoke the access that anyone with the old one could have set up."""
        is_reset = route_name(self.request) == "account_reset_password_from_key"
        had_password = user.has_usable_password()
        super().set_password(user, password)
        if is_reset:
            if revoked := credentials.revoke_after_password_reset(user):
                messages.warning(
                    self.request,
                    f"For your safety, the password reset revoked {' and '.join(revoked)}. On your account "
                    "page, set up again any that you need, and check that all email addresses are yours.",
                )
        elif had_password and credentials.revoke_tokens(user):
            messages.warning(
                self.request,
                "Your API tokens were revoked because your password changed. Make a new token if "
                "you need one.",
            )

    def can_delete_email(self, email_address: EmailAddress) -> bool:
        """Return whether an email address may be removed.

        The primary address must stay if logging in requires a verified address.
        """
        if email_address.primary and app_settings.EMAIL_VERIFICATION == "mandatory":
            return False
        return bool(super().can_delete_email(email_address))

    def format_email_subject(self, subject: str) -> str:
        return mail.subject_prefix() + subject

    def send_mail(self, template_prefix: str, email: str, context: Mapping[str, object]) -> None:
        """Send one of allauth's emails. If the mail server does not accept it, queue it for a worker."""
        context = {"site_name": site_identity.load().name, **context}
        try:
            super().send_mail(template_prefix, email, context)
        # The errors of smtplib are OSErrors too.
        except OSError as error:
            logging.getLogger(__name__).warning("A mail waits for the mail server: %s", type(error).__name__)
            message = self.render_mail(template_prefix, email, {"email": email, **context})
            subject = message.subject.removeprefix(mail.subject_prefix())
            mail.to_address(email, subject, message.body, path="/")

    def is_reauthentication_required(self, **kwargs: object) -> bool:
        """Return whether the user must prove who they are again before any sensitive change to their account.

        Adding an email address or a connection is sensitive too, because each is a way into the account. A
        recent login counts as proof, since a user without a password has no other.
        """
        age = time.time() - self.request.session.get(_LOGGED_IN_AT, 0)
        return bool(age >= app_settings.REAUTHENTICATION_TIMEOUT)

    def get_reauthentication_methods(self, user: User) -> list[dict[str, str]]:
        """List the ways in which a user can confirm their identity.

        A user with no password and no two-factor code confirms it by an OpenID login.
        """
        return super().get_reauthentication_methods(user) or [
            {"id": each.id, "description": each.name, "url": each.get_login_url(self.request)}
            for each in OpenId().list_providers(self.request)
        ]


class Totp(DefaultMFAAdapter):  # type: ignore[misc]
    """The site's rules for two-factor authentication, as an adapter for django-allauth."""

    error_messages = DefaultMFAAdapter.error_messages | {
        "cannot_delete_authenticator": "This site requires two-factor authentication of organizers and "
        "admins, so you cannot turn it off. To move it to another phone, ask an admin to reset it.",
        "incorrect_code": (
            "That code is wrong, or has been used. Try your app's next code, or check your phone's clock."
        ),
    }

    def encrypt(self, text: str) -> str:
        return second_factor.encrypt_secret(text)

    def decrypt(self, encrypted_text: str) -> str:
        return second_factor.decrypt_secret(encrypted_text)

    def can_delete_authenticator(self, authenticator: Authenticator) -> bool:
        return not second_factor.is_required(authenticator.user)


class OpenId(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def on_authentication_error(self, request: HttpRequest, provider: object, **details: object) -> None:
        """Log why an OpenID login failed. The error page gives no reason, and the site's admin needs one."""
        reason = details.get("exception") or request.GET.get("error") or "no login was under way"
        logging.getLogger(__name__).warning("An OpenID login failed: %r", reason)
