"""Remove a user's second factor from the command line, for when no admin can log in to do it."""

from django.core.management.base import BaseCommand, CommandError, CommandParser

from challenge.domain.participants import second_factor
from challenge.models import User


class Command(BaseCommand):
    help = "Remove a user's TOTP and recovery codes, for instance when the only admin is locked out."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")

    def handle(self, *args: str, username: str, **options: object) -> str:
        user = User.objects.filter(username=username).first()
        if user is None:
            raise CommandError(f"There is no user {username!r}. Check the name, and MEDALIST_DATA.")
        if not second_factor.reset(user, by=None):
            return f"{user} has no second factor."
        return f"{user} can now log in without a code, and can then set up TOTP again."
