"""The step of a login that asks for a two-factor code."""

from allauth.mfa.stages import AuthenticateStage
from django.contrib import messages
from django.http import HttpRequest

from challenge.domain.participants import second_factor


class CodePrompt(AuthenticateStage):  # type: ignore[misc]
    def is_resumable(self, request: HttpRequest) -> bool:
        """Return whether a login that waits for a two-factor code can go on.

        Abort the login if the user's two-factor authentication was removed meanwhile.

        allauth's prompt sends such a user to the login page, which would send them back to the prompt.
        """
        if self.login.user is None or second_factor.totp_id(self.login.user) is not None:
            return True
        self.abort()
        messages.info(request, "Your two-factor authentication was removed. Log in again, without a code.")
        return False
