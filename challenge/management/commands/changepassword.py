"""Extend Django's `changepassword`, so that it revokes what a password reset on the site revokes."""

import getpass

from django.contrib.auth.management.commands import changepassword

from challenge.domain.common import audit
from challenge.domain.participants import credentials
from challenge.models import User


class Command(changepassword.Command):
    def handle(self, *args: str, **options: object) -> str:
        report = str(super().handle(*args, **options))
        user = User.objects.get(username=options["username"] or getpass.getuser())
        audit.record(None, "user.password-set", user)
        if revoked := credentials.revoke_after_password_reset(user):
            report += f". Revoked: {' and '.join(revoked)}."
        return report
