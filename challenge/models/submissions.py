import uuid
from collections.abc import Iterable

from django.conf import settings
from django.core.validators import MaxLengthValidator, URLValidator
from django.db import models
from django.db.models import Q
from django.urls import reverse

from challenge.models.challenges import Phase
from challenge.models.files import StoredFile
from challenge.models.protocols import Protocol
from challenge.models.teams import Sanction, Team

WEB_ADDRESS = URLValidator(["http", "https"])


class Submission(models.Model):
    class Charge(models.TextChoices):
        RESERVED = "reserved"  # Counts against the quota until its first outcome settles it.
        CHARGED = "charged"
        FREE = "free"

    class Role(models.TextChoices):
        ENTRY = "entry"
        # Organizers' own, which have no team, cost no quota and take no rank.
        TEST = "test"
        BASELINE = "baseline"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    phase = models.ForeignKey(Phase, models.PROTECT, related_name="submissions")
    role = models.CharField(max_length=10, choices=Role, default=Role.ENTRY)
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="submissions")
    # Everyone who has been in its team since. It counts against each of them, whatever team they go to.
    borne_by = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="+")
    brought_to = models.ManyToManyField(Team, related_name="brought_runs")  # Teams that one of them joined.
    uploaded_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    file = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")
    filename = models.CharField(max_length=255)
    received_at = models.DateTimeField()
    charge = models.CharField(max_length=10, choices=Charge, default=Charge.RESERVED)
    last_sent_at = models.DateTimeField()  # Sending the same bytes again makes a run the team's latest.
    cancelled = models.BooleanField(default=False)
    chosen = models.BooleanField(default=False)

    method = models.CharField("method name", max_length=100, blank=True)
    description = models.TextField(blank=True, validators=[MaxLengthValidator(5_000)])
    paper_url = models.CharField("link to a paper", max_length=500, blank=True, validators=[WEB_ADDRESS])
    code_url = models.CharField("link to code", max_length=500, blank=True, validators=[WEB_ADDRESS])

    sanction = models.CharField(max_length=12, choices=Sanction, blank=True)
    verified = models.BooleanField(default=False)
    cleared_flags = models.JSONField(default=list)  # What a moderator has let pass: see `flag_marks`.

    class Meta:
        ordering = ["-received_at"]
        indexes = [models.Index(fields=["phase", "team", "received_at"])]
        constraints = [
            models.UniqueConstraint(
                fields=["phase", "team", "method"], condition=Q(chosen=True), name="one_chosen_run"
            ),
            models.CheckConstraint(
                condition=Q(role="entry", team__isnull=False) | ~Q(role="entry") & Q(team=None),
                name="only_entries_have_teams",
            ),
        ]

    def __str__(self) -> str:
        return self.id.hex[:8]

    def get_absolute_url(self) -> str:
        return reverse("submission", args=[self.id])

    @property
    def exclusion(self) -> str:
        """Say what keeps it off the leaderboards whatever its score, or return an empty string."""
        if self.sanction or self.team is None:
            return self.sanction
        if self.team.sanction:
            return f"team {self.team.sanction}"
        if self.team.dissolved_at and self.team.left_phases.filter(pk=self.phase_id).exists():
            return "team dissolved"
        return ""

    def active_evaluation(self) -> "Evaluation":
        """Return the evaluation that its team is shown."""
        return Evaluation.objects.shown_in(self.phase).select_related("protocol").get(submission=self)


class Arrival(models.Model):
    """An upload that has been received and is being stored. A reveal waits for it."""

    phase = models.ForeignKey(Phase, models.CASCADE, related_name="arrivals")
    received_at = models.DateTimeField()

    def __str__(self) -> str:
        return str(self.received_at)


class IdempotencyKey(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    phase = models.ForeignKey(Phase, models.CASCADE, related_name="+")
    key_sha256 = models.CharField(max_length=64)
    submission = models.ForeignKey(Submission, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "phase", "key_sha256"], name="key_used_once")]

    def __str__(self) -> str:
        return self.key_sha256[:12]


class EvaluationQuerySet(models.QuerySet["Evaluation"]):
    def shown_in(self, phase: Phase) -> "EvaluationQuerySet":
        """Keep one evaluation for each submission of the phase: as a rule, that of the active protocol.

        After an upgrade, the active protocol's verifier is gone. Until the switch, a submission that it
        had not scored is shown as the new version scores it.
        """
        active = Q(protocol=phase.protocol_id)
        upgraded = phase.rescores.filter(state="open", is_upgrade=True).values_list("new", flat=True).first()
        if upgraded is None:
            return self.filter(active)
        unscored = Evaluation.objects.filter(active, status__in=Evaluation.UNFINISHED).values("submission")
        is_new = Q(submission__in=unscored)
        return self.filter(active & ~is_new | Q(protocol=upgraded) & is_new)


class Evaluation(models.Model):
    """One submission under one protocol."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        SCORED = "scored"
        INVALID = "invalid"  # Their file.
        FAILED = "failed"  # Our fault.
        CANCELLED = "cancelled"

    UNFINISHED = (Status.QUEUED, Status.RUNNING)
    SCORED_OR_UNFINISHED = (*UNFINISHED, Status.SCORED)

    submission = models.ForeignKey(Submission, models.CASCADE, related_name="evaluations")
    protocol = models.ForeignKey(Protocol, models.PROTECT, related_name="evaluations")
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    problems = models.JSONField(default=list)  # Those found from the manifest, which a team always sees.
    flags = models.JSONField(default=dict)  # By code, whether it asks for a hold.
    # Whether any flag, and any that asks for a hold, has not been cleared.
    flagged = models.BooleanField(default=False)
    held = models.BooleanField(default=False)
    holds = models.JSONField(default=dict)  # By split, the codes of its Result's holds that are not cleared.
    finished_at = models.DateTimeField(null=True)

    objects = EvaluationQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["submission", "protocol"], name="one_evaluation_each")]

    def __str__(self) -> str:
        return f"{self.submission_id.hex[:8]} under {self.protocol_id.hex[:8]}"

    @property
    def finished(self) -> bool:
        return self.status not in self.UNFINISHED

    def is_held_in(self, splits: Iterable[str]) -> bool:
        return any(self.holds.get(split) for split in splits)


class SplitResult(models.Model):
    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="results")
    split = models.CharField(max_length=10)
    metrics = models.JSONField()
    document = models.TextField()  # The Result's JSON, as text: PostgreSQL's jsonb would reorder its keys.
    sha256 = models.CharField(max_length=64)  # Of the document, as it was first written.
    # Taken from the document, like `metrics`, so that a status needs no parsing of all its cases.
    problems = models.JSONField(default=list)
    case_classes = models.TextField(default="[]")  # JSON: see `subgroups.classes_of_like_cases`.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["evaluation", "split"], name="one_result_per_split")]

    def __str__(self) -> str:
        return self.split


class StoredArtifact(models.Model):
    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="artifacts")
    name = models.CharField(max_length=255)
    file = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["evaluation", "name"], name="artifact_name_unique")]

    def __str__(self) -> str:
        return self.name


class BoardEntry(models.Model):
    """An entry's counting run, or a baseline. Rows belong to a protocol, so a board cannot mix two."""

    class Board(models.TextChoices):
        PUBLIC = "public"
        FROZEN = "frozen"  # The public board, without the runs that came after the freeze.
        PRIVATE = "private"

    protocol = models.ForeignKey(Protocol, models.CASCADE, related_name="+")
    board = models.CharField(max_length=10, choices=Board)
    metric = models.CharField(max_length=100, blank=True)  # That ranks it. Empty for the primary one.
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="+")
    method = models.CharField(max_length=100, blank=True)  # Empty unless the phase ranks methods.
    submission = models.ForeignKey(Submission, models.CASCADE, related_name="+")
    metrics = models.JSONField()
    # The order of the rows, so that a page of them is read without the others.
    badness = models.FloatField()
    received_at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["protocol", "board", "metric", "badness", "received_at", "team"])]
        constraints = [
            models.UniqueConstraint(
                fields=["protocol", "board", "metric", "team", "method"], name="one_row_per_entry"
            )
        ]

    def __str__(self) -> str:
        return f"{self.team} on {self.board}"
