"""Tables for a challenge's data-use agreement, and for the record of who accepted it and downloaded what."""

from typing import Any

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.urls import reverse

from challenge.models.challenges import Challenge


class Agreement(models.Model):
    """One version of the terms that participants accept before they get a challenge's data."""

    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="agreements")
    number = models.PositiveIntegerField()
    text = models.TextField()  # Markdown.
    sha256 = models.CharField(max_length=64)  # Of the text in UTF-8.
    created_at = models.DateTimeField(auto_now_add=True)
    ended_at = models.DateTimeField(null=True)  # When it was replaced or withdrawn.

    class Meta:
        ordering = ["-number"]
        constraints = [
            models.UniqueConstraint(fields=["challenge", "number"], name="agreement_number_unique"),
            models.UniqueConstraint(
                fields=["challenge"], condition=Q(ended_at=None), name="one_agreement_in_force"
            ),
        ]

    def __str__(self) -> str:
        return f"version {self.number}"

    def save(self, *arguments: Any, **options: Any) -> None:
        if not self._state.adding:
            raise TypeError("A version of an agreement never changes. Publish a new one instead.")
        super().save(*arguments, **options)

    def get_absolute_url(self) -> str:
        return reverse("agreement-version", args=[self.challenge.slug, self.number])


class Acceptance(models.Model):
    """A person's acceptance of one version of an agreement.

    It has its own copy of their name and email address, because it is kept when their account is deleted.
    """

    agreement = models.ForeignKey(Agreement, models.CASCADE, related_name="acceptances")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="acceptances")
    full_name = models.CharField(max_length=200)
    affiliation = models.CharField(max_length=300)
    email = models.EmailField(blank=True)
    accepted_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]
        constraints = [models.UniqueConstraint(fields=["user", "agreement"], name="accepted_once")]

    def __str__(self) -> str:
        return f"acceptance of {self.agreement}"

    @property
    def challenge(self) -> Challenge:
        return self.agreement.challenge


class Download(models.Model):
    """A record that the site sent some of a challenge's data to a person who had accepted its agreement.

    It describes the data in words, so that it outlives the file and its phase.
    """

    class Kind(models.TextChoices):
        KIT = "kit", "Starter kit"
        SAMPLE = "sample", "Sample submission"
        MANIFEST = "manifest", "List of cases"
        FILE = "file", "Attached file"
        LINK = "link", "Link"
        SCAN = "scan", "Scan in the image browser"
        TRUTH = "truth", "Ground truth in the image browser"
        RESULT = "result", "Result with the details of its cases"
        ARTIFACT = "artifact", "File made by scoring"
        EXAMPLE_RUN = "example-run", "Log or outputs of a run on the examples"

    acceptance = models.ForeignKey(Acceptance, models.CASCADE, related_name="downloads", db_index=False)
    at = models.DateTimeField(db_default=Now())
    phase_name = models.CharField(max_length=101)  # The slugs of the task and the phase, as "ct/validation".
    kind = models.CharField(max_length=12, choices=Kind)
    name = models.TextField()  # Of the file, case or submission. For a link, its address.
    sha256 = models.CharField(max_length=64, blank=True)  # Only for a stored file.

    class Meta:
        ordering = ["-pk"]
        indexes = [models.Index(fields=["acceptance", "at"], name="recent_downloads")]

    def __str__(self) -> str:
        return self.name
