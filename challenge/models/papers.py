"""Tables for teams' method papers, for later deadlines, and for the reminders to send a paper."""

import uuid

from django.db import models

from challenge.models.challenges import Phase, plausible_year
from challenge.models.files import StoredFile
from challenge.models.teams import Team


class PaperQuerySet(models.QuerySet["Paper"]):
    def counting(self) -> "PaperQuerySet":
        """Filter to the papers that meet a phase's requirement, which are all that were not rejected."""
        return self.filter(rejected_at=None)


class Paper(models.Model):
    """The PDF in which a team describes its method in one phase. A new one replaces it."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    phase = models.ForeignKey(Phase, models.CASCADE, related_name="papers")
    team = models.ForeignKey(Team, models.CASCADE, related_name="papers")
    # Null once it has been erased with the account of the team's only member. The paper still counts.
    file = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")
    filename = models.CharField(max_length=255, blank=True)
    pages = models.PositiveIntegerField()
    sent_at = models.DateTimeField()
    rejected_at = models.DateTimeField(null=True)
    rejection_reason = models.TextField(blank=True)

    objects = PaperQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["phase", "team"], name="one_paper_per_team")]

    def __str__(self) -> str:
        return f"paper of {self.team}"


class PaperExtension(models.Model):
    """A later deadline for its method paper that organizers have given to one team in one phase."""

    phase = models.ForeignKey(Phase, models.CASCADE, related_name="paper_extensions")
    team = models.ForeignKey(Team, models.CASCADE, related_name="paper_extensions")
    closes_at = models.DateTimeField("its own deadline", validators=[plausible_year])

    class Meta:
        constraints = [models.UniqueConstraint(fields=["phase", "team"], name="one_paper_extension_per_team")]

    def __str__(self) -> str:
        return f"later paper deadline of {self.team}"


class PaperReminder(models.Model):
    """When a team was last told that it lacks the paper that a phase requires."""

    phase = models.ForeignKey(Phase, models.CASCADE, related_name="paper_reminders")
    team = models.ForeignKey(Team, models.CASCADE, related_name="+")
    sent_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["phase", "team"], name="one_paper_reminder_per_team")]

    def __str__(self) -> str:
        return f"paper reminder to {self.team}"
