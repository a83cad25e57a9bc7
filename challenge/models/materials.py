"""Tables for what participants download: starter kits, sample submissions and attachments."""

from django.db import models
from django.db.models import Q

from challenge.models.challenges import Phase
from challenge.models.files import StoredFile
from challenge.models.protocols import Protocol
from challenge.models.submissions import WEB_ADDRESS


class Kit(models.Model):
    """The starter kit and the sample submission that a worker built for one version of a phase's ground truth
    and settings.
    """

    protocol = models.OneToOneField(Protocol, models.CASCADE, related_name="kit")
    file = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")
    # The name of the challenge, task and phase in the kit's README.
    target = models.CharField(max_length=200)
    sample = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")
    sample_name = models.CharField(max_length=255)

    def __str__(self) -> str:
        return self.target


class Attachment(models.Model):
    """A data file or a link that organizers give to a phase's participants."""

    phase = models.ForeignKey(Phase, models.CASCADE, related_name="attachments")
    title = models.CharField(max_length=200)
    url = models.CharField("link", max_length=2_000, blank=True, validators=[WEB_ADDRESS])
    file = models.ForeignKey(StoredFile, models.PROTECT, null=True, blank=True, related_name="+")
    filename = models.CharField(max_length=255, blank=True)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["phase", "title"],
                name="attachment_title_unique",
                violation_error_message="This phase already has an attachment with that title.",
            ),
            models.CheckConstraint(
                condition=Q(file=None) ^ Q(url=""),
                name="attachment_is_a_file_or_a_link",
                violation_error_message="Give either a file or a link.",
            ),
        ]

    def __str__(self) -> str:
        return self.title
