"""Tables for registrations, teams, invitations, and the extra time or quota granted to a team."""

import uuid

from django.conf import settings
from django.db import models
from django.db.models.functions import Lower

from challenge.models.accounts import User
from challenge.models.challenges import Challenge, Phase, plausible_year


class Sanction(models.TextChoices):
    """An organizer's decision to keep a submission or a team off the leaderboards.

    A disqualified team can also no longer submit or change its members.
    """

    NONE = "", "none"
    HIDDEN = "hidden", "hidden"
    DISQUALIFIED = "disqualified", "disqualified"


class Registration(models.Model):
    """A user's request to take part in a challenge, made when they accept its rules."""

    class Status(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        DECLINED = "declined"

    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="registrations")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="registrations")
    status = models.CharField(max_length=10, choices=Status)
    message = models.TextField(blank=True)
    full_name = models.CharField(max_length=200, blank=True)
    affiliation = models.CharField(max_length=300, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["challenge", "user"], name="registered_once")]

    def __str__(self) -> str:
        return str(self.user)


class Team(models.Model):
    """One or more participants of a challenge who share submissions, quota and a place on the leaderboard."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="teams")
    name = models.CharField(max_length=80)
    sanction = models.CharField(max_length=12, choices=Sanction, blank=True)
    verified = models.BooleanField(default=False)
    not_for_prize = models.BooleanField(default=False)  # The team is listed and ranked, but wins nothing.
    created_at = models.DateTimeField(auto_now_add=True)
    dissolved_at = models.DateTimeField(null=True)  # When its last member left.
    # If the last member moved to another team, they still manage this team's submissions in closed phases.
    last_member = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    # The phases whose leaderboards this team left when it was dissolved, because its submissions were not
    # moved.
    left_phases = models.ManyToManyField(Phase, related_name="departed")

    class Meta:
        constraints = [models.UniqueConstraint("challenge", Lower("name"), name="team_name_unique")]

    def __str__(self) -> str:
        return self.name

    def people(self) -> models.QuerySet[User]:
        """Return the users who may act for a team: its members or, if it has merged into another team, its
        last member.
        """
        return self.people_of(self.pk)

    @staticmethod
    def people_of(team_id: uuid.UUID | models.Expression) -> models.QuerySet[User]:
        members = Membership.objects.filter(team=team_id).values("user")
        last_member = Team.objects.filter(pk=team_id).values("last_member")
        return User.objects.filter(pk__in=members.union(last_member, all=True))


class Membership(models.Model):
    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    joined_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["challenge", "user"], name="one_team_per_challenge")]

    def __str__(self) -> str:
        return f"{self.user} in {self.team}"


class Invitation(models.Model):
    """An invitation to a team, or to the challenge itself.

    It is for a user, or for whoever verifies `email`.
    """

    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="invitations")
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="invitations")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    email = models.EmailField(blank=True)
    # The row is kept, so that inviting again counts toward the daily limit.
    withdrawn = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.email or str(self.user)


class Grant(models.Model):
    """A later deadline or extra submissions that organizers have given to one team in one phase."""

    phase = models.ForeignKey(Phase, models.CASCADE, related_name="grants")
    team = models.ForeignKey(Team, models.CASCADE, related_name="grants")
    closes_at = models.DateTimeField("its own deadline", null=True, blank=True, validators=[plausible_year])
    extra_daily = models.PositiveIntegerField("more submissions a day", default=0)
    extra_total = models.PositiveIntegerField("more submissions in total", default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["phase", "team"], name="one_grant_per_team")]

    def __str__(self) -> str:
        return f"grant to {self.team}"


class Qualification(models.Model):
    """A team's right to take part in a phase that is only for qualified teams."""

    phase = models.ForeignKey(Phase, models.CASCADE, related_name="qualifications")
    team = models.ForeignKey(Team, models.CASCADE, related_name="qualifications")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["phase", "team"], name="qualified_once")]

    def __str__(self) -> str:
        return f"qualification of {self.team}"
