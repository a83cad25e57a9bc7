"""Tables for submissions, their evaluations and results, and the entries of leaderboards."""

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


class Exclusion(models.TextChoices):
    """Why a submission is kept off the leaderboards, whatever its score."""

    HIDDEN = "hidden", "hidden"
    DISQUALIFIED = "disqualified", "disqualified"
    TEAM_HIDDEN = "team-hidden", "team hidden"
    TEAM_DISQUALIFIED = "team-disqualified", "team disqualified"
    TEAM_DISSOLVED = "team-dissolved", "team dissolved"


class Failure(models.TextChoices):
    """All that a team learns about why its algorithm failed on hidden cases."""

    FAILED = "failed", "failed"
    OUT_OF_TIME = "out-of-time", "ran out of time"
    OUT_OF_MEMORY = "out-of-memory", "ran out of memory"
    INVALID_OUTPUT = "invalid-output", "wrote invalid output"


class Submission(models.Model):
    """One file that a team, or an organizer, has uploaded to a phase."""

    class Charge(models.TextChoices):
        """Whether a submission counts against its team's quota."""

        RESERVED = "reserved"  # It counts for now. Its first outcome makes it charged or free.
        CHARGED = "charged"
        FREE = "free"

    class Role(models.TextChoices):
        ENTRY = "entry"  # A team's submission.
        # Tests and baselines are uploaded by organizers. They have no team, cost no quota and take no rank.
        TEST = "test"
        BASELINE = "baseline"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    phase = models.ForeignKey(Phase, models.PROTECT, related_name="submissions")
    role = models.CharField(max_length=10, choices=Role, default=Role.ENTRY)
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="submissions")
    # Quota follows people: the submission counts against everyone who has been a member of its team since it
    # was made, even after they move to another team.
    borne_by = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="+")
    # The teams that one of those people joined later. The submission counts against these teams too.
    brought_to = models.ManyToManyField(Team, related_name="brought_runs")
    uploaded_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    file = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")
    filename = models.CharField(max_length=255)
    # If `file` is an algorithm's image, the archive of weights that it gets, if any.
    weights = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")
    weights_name = models.CharField(max_length=255, blank=True)
    received_at = models.DateTimeField()
    charge = models.CharField(max_length=10, choices=Charge, default=Charge.RESERVED)
    # Uploading the same bytes again updates this, and makes the submission the team's latest.
    last_sent_at = models.DateTimeField()
    cancelled = models.BooleanField(default=False)
    chosen = models.BooleanField(default=False)

    method = models.CharField("method name", max_length=100, blank=True)
    description = models.TextField(blank=True, validators=[MaxLengthValidator(5_000)])
    paper_url = models.CharField("link to a paper", max_length=500, blank=True, validators=[WEB_ADDRESS])
    code_url = models.CharField("link to code", max_length=500, blank=True, validators=[WEB_ADDRESS])

    sanction = models.CharField(max_length=12, choices=Sanction, blank=True)
    verified = models.BooleanField(default=False)
    # The codes of the verifier's flags that an organizer has reviewed and accepted. A flag that also holds
    # the submission off the leaderboard needs a decision of its own, which `cleared_holds` records.
    cleared_flags = models.JSONField(default=list)
    cleared_holds = models.JSONField(default=list)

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
    def exclusion(self) -> Exclusion | None:
        """Return what keeps this submission off the leaderboards whatever its score, or None."""
        if self.sanction:
            return Exclusion(self.sanction)
        if self.team is None:
            return None
        if self.team.sanction == Sanction.HIDDEN:
            return Exclusion.TEAM_HIDDEN
        if self.team.sanction == Sanction.DISQUALIFIED:
            return Exclusion.TEAM_DISQUALIFIED
        if self.team.dissolved_at and self.team.left_phases.filter(pk=self.phase_id).exists():
            return Exclusion.TEAM_DISSOLVED
        return None

    def has_cleared(self, flag_code: str, *, hold: bool) -> bool:
        """Return whether an organizer has reviewed and accepted a warning that was raised while scoring this
        submission.

        With `hold`, return whether they let the submission onto the leaderboard despite the warning.
        """
        return flag_code in (self.cleared_holds if hold else self.cleared_flags)

    def active_evaluation(self) -> "Evaluation":
        """Return the evaluation of this submission that its team is shown, normally the one with the current
        ground truth.
        """
        return Evaluation.objects.shown_in(self.phase).select_related("protocol").get(submission=self)


class Arrival(models.Model):
    """A marker for uploads that have been received but are still being stored.

    The phase's final results are not revealed until the marker is gone.
    """

    phase = models.ForeignKey(Phase, models.CASCADE, related_name="arrivals")
    received_at = models.DateTimeField()

    def __str__(self) -> str:
        return str(self.received_at)


class IdempotencyKey(models.Model):
    """An API client's Idempotency-Key, kept so that repeating a request does not make a second submission."""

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
        """Filter to the one evaluation of each of a phase's submissions that its team sees.

        That is normally the evaluation with the current ground truth and settings. While the phase moves to
        new scoring code, a submission that the old code never scored shows the new code's evaluation.
        """
        active = Q(protocol=phase.protocol_id)
        upgraded = phase.rescores.open_upgrades().values_list("new", flat=True).first()
        if upgraded is None:
            return self.filter(active)
        unscored = Evaluation.objects.filter(active, status__in=Evaluation.UNFINISHED).values("submission")
        is_new = Q(submission__in=unscored)
        return self.filter(active & ~is_new | Q(protocol=upgraded) & is_new)


class Evaluation(models.Model):
    """The status and outcome of scoring one submission with one version of a phase's ground truth and
    settings.
    """

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        SCORED = "scored"
        INVALID = "invalid"  # The participant's file is at fault.
        FAILED = "failed"  # The site or the verifier is at fault.
        CANCELLED = "cancelled"

    UNFINISHED = (Status.QUEUED, Status.RUNNING)
    SCORED_OR_UNFINISHED = (*UNFINISHED, Status.SCORED)

    submission = models.ForeignKey(Submission, models.CASCADE, related_name="evaluations")
    protocol = models.ForeignKey(Protocol, models.PROTECT, related_name="evaluations")
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    # The stage that it is in, or in which it ended. `challenge.domain.submissions.stages` lists them.
    stage = models.CharField(max_length=20, default="check")
    # For an algorithm: its outputs on the hidden cases, as the file that a participant would have uploaded.
    outputs = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")
    outputs_name = models.CharField(max_length=255, blank=True)
    # For each split on whose cases an algorithm failed, the one `Failure` that its team may be told.
    failures = models.JSONField(default=dict)
    # Problems that were found without the ground truth or hidden inputs. The team always sees these.
    problems = models.JSONField(default=list)
    # For each flag's code, whether the flag asks to hold the submission off the leaderboard.
    flags = models.JSONField(default=dict)
    # Whether any flag, and whether any hold, still waits for an organizer's decision.
    flagged = models.BooleanField(default=False)
    held = models.BooleanField(default=False)
    # For each split, the codes of the holds that its Result raised and that are not cleared.
    holds = models.JSONField(default=dict)
    finished_at = models.DateTimeField(null=True)

    objects = EvaluationQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["submission", "protocol"], name="one_evaluation_each")]

    def __str__(self) -> str:
        return f"{self.submission_id.hex[:8]} under {self.protocol_id.hex[:8]}"

    @property
    def finished(self) -> bool:
        return self.status not in self.UNFINISHED

    @property
    def scored_file(self) -> tuple[StoredFile, str]:
        """Return the file to score, and its name. That is the upload, or an algorithm's outputs."""
        if self.outputs is not None:
            return self.outputs, self.outputs_name
        return self.submission.file, self.submission.filename

    def is_held_in(self, splits: Iterable[str]) -> bool:
        """Return whether a warning from scoring the given sets of cases (public, private) keeps the
        submission unranked.
        """
        return any(self.holds.get(split) for split in splits)


class SplitResult(models.Model):
    """A submission's stored scores, overall and per case, on either the public or the private test cases."""

    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="results")
    split = models.CharField(max_length=10)
    metrics = models.JSONField()
    # The Result's JSON. It is stored as text, because PostgreSQL's jsonb would reorder its keys.
    document = models.TextField()
    # The digest of the document when it was written, which `medalist verify` checks.
    sha256 = models.CharField(max_length=64)
    # These are copied from the document, like `metrics`, so that showing a status need not parse every case.
    problems = models.JSONField(default=list)
    # JSON that summarizes the cases' subgroups, from which the site decides which subgroup scores to show.
    case_classes = models.TextField(default="[]")
    # If the task has pooled metrics: the per-case records of this split, and the metrics' values in each
    # bootstrap draw. The records may hold the ground truth, so no page or download serves either file.
    records = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")
    draws = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["evaluation", "split"], name="one_result_per_split")]

    def __str__(self) -> str:
        return self.split


class ResultSection(models.Model):
    """A compressed piece of a Result, such as 64 of its cases, or one metric's values on all of them.

    `challenge.domain.results.sections` makes them from the Result's document.
    """

    # The constraint's index serves for this column too.
    result = models.ForeignKey(SplitResult, models.CASCADE, related_name="sections", db_index=False)
    name = models.CharField(max_length=20)
    content = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["result", "name"], name="section_name_unique")]

    def __str__(self) -> str:
        return self.name


class StoredArtifact(models.Model):
    """A file that was produced while scoring a submission, such as a picture of its worst case."""

    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="artifacts")
    name = models.CharField(max_length=255)
    file = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["evaluation", "name"], name="artifact_name_unique")]

    def __str__(self) -> str:
        return self.name


class BoardEntry(models.Model):
    """One row of a leaderboard: the submission that counts for a team, for a team's method, or a baseline.

    Every row belongs to one version of the ground truth and settings, so a leaderboard cannot mix scores from
    different rules.
    """

    class Board(models.TextChoices):
        PUBLIC = "public"
        FROZEN = "frozen"  # The public leaderboard without the submissions that came after the freeze.
        PRIVATE = "private"
        # The rows that are listed below the final leaderboard, because their teams lack a required method
        # paper. They are stored apart from it, so that no rank or statistic can take them into account.
        WITHOUT_PAPER = "no-paper"

    protocol = models.ForeignKey(Protocol, models.CASCADE, related_name="+")
    board = models.CharField(max_length=10, choices=Board)
    # The metric that ranks this leaderboard. It is empty for the primary metric.
    metric = models.CharField(max_length=100, blank=True)
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="+")
    method = models.CharField(max_length=100, blank=True)  # Empty unless the phase ranks methods.
    submission = models.ForeignKey(Submission, models.CASCADE, related_name="+")
    metrics = models.JSONField()
    # A sort key, lowest for the best row, so that one page of rows can be read without the others.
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
