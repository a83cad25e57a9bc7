"""Where allauth asks the site for its rules."""

import logging
import time
from typing import Any

from allauth.account import app_settings
from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.models import EmailAddress
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.contrib import messages
from django.contrib.sites.shortcuts import get_current_site
from django.db import transaction
from django.http import HttpRequest

from challenge.domain.jobs import mail
from challenge.domain.participants import credentials, second_factor
from challenge.models import User
from challenge.web.common.requests import route_of

_LOGGED_IN_AT = "logged_in_at"


class Accounts(DefaultAccountAdapter):  # type: ignore[misc]
    """A login of a moment ago counts as confirming who one is. Someone with no password has no other way."""

    def login(self, request: HttpRequest, user: User) -> None:
        super().login(request, user)
        request.session[_LOGGED_IN_AT] = time.time()

    def get_login_stages(self) -> list[str]:
        ours = {"allauth.mfa.stages.AuthenticateStage": "challenge.web.accounts.stages.CodePrompt"}
        return [ours.get(stage, stage) for stage in super().get_login_stages()]

    @transaction.atomic
    def set_password(self, user: User, password: str) -> None:
        """Set a password, and revoke what someone who knew the old one could have left behind."""
        is_reset = route_of(self.request) == "account_reset_password_from_key"
        had_password = user.has_usable_password()
        super().set_password(user, password)
        if is_reset:
            if revoked := credentials.revoke_after_password_reset(user):
                messages.warning(
                    self.request,
                    f"For your safety, the reset revoked {' and '.join(revoked)}. On your account page, "
                    "add what you need again, and check that all mail addresses are yours.",
                )
        elif had_password and credentials.revoke_tokens(user):
            messages.warning(
                self.request, "Your API tokens were revoked with the old password. Make a new one if needed."
            )

    def can_delete_email(self, email_address: EmailAddress) -> bool:
        """Keep the primary address where nobody can log in without one."""
        if email_address.primary and app_settings.EMAIL_VERIFICATION == "mandatory":
            return False
        return bool(super().can_delete_email(email_address))

    def send_mail(self, template_prefix: str, email: str, context: dict[str, Any]) -> None:
        """What the mail server does not take now, a worker sends later."""
        try:
            super().send_mail(template_prefix, email, context)
        except OSError as error:  # Which smtplib's errors are too.
            logging.getLogger(__name__).warning("A mail waits for the mail server: %s", type(error).__name__)
            about = {"request": self.request, "email": email, "current_site": get_current_site(self.request)}
            message = self.render_mail(template_prefix, email, about | context)
            subject = message.subject.removeprefix(app_settings.EMAIL_SUBJECT_PREFIX)
            mail.to_address(email, subject, message.body, path="/")

    def is_reauthentication_required(self, **kwargs: Any) -> bool:
        """For all that allauth can guard: a new address or connection is a way into the account too."""
        age = time.time() - self.request.session.get(_LOGGED_IN_AT, 0)
        return bool(age >= app_settings.REAUTHENTICATION_TIMEOUT)

    def get_reauthentication_methods(self, user: User) -> list[dict[str, str]]:
        return super().get_reauthentication_methods(user) or [
            {"id": each.id, "description": each.name, "url": each.get_login_url(self.request)}
            for each in OpenId().list_providers(self.request)
        ]


class Totp(DefaultMFAAdapter):  # type: ignore[misc]
    error_messages = DefaultMFAAdapter.error_messages | {
        "cannot_delete_authenticator": "This site requires two-factor authentication of organizers and "
        "admins. To move to another phone, ask an admin to reset it.",
        "incorrect_code": "That code is wrong, or has been used. Try the next, or check the phone's clock.",
    }

    def encrypt(self, text: str) -> str:
        return second_factor.encrypt_secret(text)

    def decrypt(self, encrypted_text: str) -> str:
        return second_factor.decrypt_secret(encrypted_text)

    def can_delete_authenticator(self, authenticator: Authenticator) -> bool:
        return not second_factor.is_required(authenticator.user)


class OpenId(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def on_authentication_error(self, request: HttpRequest, provider: Any, **details: Any) -> None:
        """The page gives no reason, and whoever set the provider up needs one."""
        reason = details.get("exception") or request.GET.get("error") or "no login was under way"
        logging.getLogger(__name__).warning("An OpenID login failed: %r", reason)
