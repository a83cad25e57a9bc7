import uuid

from django.conf import settings
from django.db import models
from django.db.models.functions import Lower

from challenge.models.challenges import Challenge


class Team(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="teams")
    name = models.CharField(max_length=80)
    created_at = models.DateTimeField(auto_now_add=True)
    last_served_at = models.DateTimeField(null=True, editable=False)  # Teams take turns at the workers.

    class Meta:
        constraints = [models.UniqueConstraint("challenge", Lower("name"), name="team_name_unique")]

    def __str__(self) -> str:
        return self.name


class Membership(models.Model):
    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    joined_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["challenge", "user"], name="one_team_per_challenge")]

    def __str__(self) -> str:
        return f"{self.user} in {self.team}"
