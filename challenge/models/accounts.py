"""Tables for users, their API tokens, and the site's own settings."""

from django.contrib.auth.models import AbstractUser
from django.db import models

from challenge.models.files import StoredFile


class User(AbstractUser):
    """A person's account. The site's admins are the users with `is_superuser`."""

    may_create_challenges = models.BooleanField(default=False)
    wants_mail = models.BooleanField("mail me results, decisions and announcements", default=True)


class ApiToken(models.Model):
    """A user's token for the API and the command-line client. Only its SHA-256 digest is stored."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    sha256 = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class FormerAddress(models.Model):
    """A keyed digest of a deleted account's email address, so that signing up again does
    not reset a quota.
    """

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, db_index=True)

    def __str__(self) -> str:
        return self.digest[:12]


class SiteSettings(models.Model):
    """The settings that admins change in the admin panel. The table has at most one row."""

    class Creators(models.TextChoices):
        PERMITTED = "permitted", "Admins, and users whom they permit"
        ANYONE = "anyone", "Every user"

    name = models.CharField(
        max_length=60,
        blank=True,
        help_text="The name on every page and in the subject of every email. If empty, it is Medalist.",
    )
    introduction = models.TextField(
        max_length=2_000, blank=True, help_text="A few lines for the top of the home page, in Markdown."
    )
    logo = models.ForeignKey(StoredFile, models.PROTECT, null=True, editable=False, related_name="+")
    logo_type = models.CharField(max_length=20, blank=True, editable=False)  # Its media type.
    challenge_creators = models.CharField(
        "who may create challenges", max_length=10, choices=Creators, default=Creators.PERMITTED
    )

    class Meta:
        verbose_name_plural = "site settings"
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_site")]

    def __str__(self) -> str:
        return "Site settings"
