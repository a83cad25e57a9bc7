"""Tables for challenges, and for their pages, tasks and phases."""

from datetime import datetime

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import F, Q
from django.urls import reverse
from django.utils import timezone


def plausible_year(time: datetime) -> None:
    """Reject a year outside 2000 to 2200, because converting time zones overflows near
    the calendar's ends.
    """
    if not 2000 <= time.year <= 2200:
        raise ValidationError("Give a year from 2000 to 2200.")


class Challenge(models.Model):
    """A competition with its own organizers, rules and teams, and one or more tasks."""

    class Admission(models.TextChoices):
        OPEN = "open", "Open to every user"
        APPROVAL = "approval", "By an organizer's approval"
        INVITATION = "invitation", "By invitation"

    class Forum(models.TextChoices):
        PARTICIPANTS = "participants", "For participants: only they and the organizers read and write"
        PUBLIC = "public", "Public: everyone reads, and every user can write"

    slug = models.SlugField(unique=True, help_text="The challenge's short name, used in its URLs.")
    title = models.CharField(max_length=200)
    summary = models.CharField(max_length=300, blank=True)
    description = models.TextField(blank=True, help_text="Markdown.")
    rules = models.TextField(
        blank=True, help_text="The rules that participants accept when they join the challenge, in Markdown."
    )
    banner = models.ForeignKey("Picture", models.SET_NULL, null=True, editable=False, related_name="+")
    contact_email = models.EmailField(
        blank=True, help_text="Where to send questions. Everyone who sees the challenge sees this address."
    )
    citation = models.TextField(
        "how to cite",
        blank=True,
        max_length=10_000,
        help_text="The reference that papers about this challenge should give, as plain text or BibTeX.",
    )
    admission = models.CharField("registration", max_length=10, choices=Admission, default=Admission.OPEN)
    team_size = models.PositiveSmallIntegerField("largest team", default=5, validators=[MinValueValidator(1)])
    overall_board = models.BooleanField(
        "show an overall leaderboard",
        default=False,
        help_text="The overall leaderboard ranks teams by their mean rank over all tasks.",
    )
    forum = models.CharField(
        max_length=12,
        choices=Forum,
        default=Forum.PARTICIPANTS,
        help_text="Announcements are public either way.",
    )
    requires_affiliation = models.BooleanField(
        "require a name and an affiliation",
        default=False,
        help_text="Participants must give both when they register, as an author list needs them.",
    )
    published = models.BooleanField(
        default=False, help_text="Until the challenge is published, only its organizers can see it."
    )
    organizers = models.ManyToManyField(settings.AUTH_USER_MODEL, blank=True, related_name="organized")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("challenge", args=[self.slug])

    @property
    def banner_card_url(self) -> str:
        """Return the URL of the banner at a card's size, or "". In a list, use `select_related("banner")`."""
        return self.banner.url_under(self, "card") if self.banner else ""


class Page(models.Model):
    """A further page of Markdown text on a challenge's site."""

    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="pages")
    slug = models.SlugField(help_text="The page's short name, used in its URL.")
    title = models.CharField(max_length=200)
    text = models.TextField(help_text="Markdown.")

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["challenge", "slug"], name="page_slug_unique")]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("page", args=[self.challenge.slug, self.slug])


class Task(models.Model):
    """One problem that a challenge's teams solve.

    Its `kind` names the code (verifier) that scores submissions.
    """

    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="tasks")
    slug = models.SlugField(help_text="The task's short name, used in its URLs.")
    title = models.CharField(max_length=200)
    kind = models.CharField(max_length=100)
    description = models.TextField(blank=True, help_text="Markdown.")

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["challenge", "slug"], name="task_slug_unique")]

    def __str__(self) -> str:
        return f"{self.challenge}: {self.title}"

    def get_absolute_url(self) -> str:
        return reverse("task", args=[self.challenge.slug, self.slug])


class Feedback(models.TextChoices):
    """How much of its own submissions' results a team sees. Each level includes the levels before it."""

    NONE = "none", "None: only whether the submission is valid"
    SUMMARY = "summary", "Summary: overall scores, and those of large subgroups"
    CASES = "cases", "Cases: scores per case too, from which ground truth can be worked out"
    FULL = "full", "Full: even the ground truth itself"


class Scheme(models.TextChoices):
    """The ways of turning per-case scores into a ranking."""

    MEAN = "mean-then-rank", "Mean, then rank: by the mean over the cases"
    MEDIAN = "median-then-rank", "Median, then rank: by the median, which a few failures do not move"
    MEAN_RANK = "rank-then-mean", "Rank, then mean: by the mean of the ranks within each case"
    MEDIAN_RANK = "rank-then-median", "Rank, then median: by the median of the ranks within each case"
    TEST = "test-then-rank", "Test, then rank: by the share of the others that are significantly worse"


class Phase(models.Model):
    """One stage of a task, such as validation or test, with its own dates, quotas, ground truth and
    leaderboard.
    """

    class PaperRule(models.TextChoices):
        NONE = "none", "None"
        OPTIONAL = "optional", "Optional"
        REQUIRED = "required", "Required: a team gets no final rank until it has sent one"

    task = models.ForeignKey(Task, models.CASCADE, related_name="phases")
    slug = models.SlugField(help_text="The phase's short name, used in its URLs.")
    title = models.CharField(max_length=200)
    takes_algorithms = models.BooleanField(
        "take algorithms",
        default=False,
        help_text=(
            "Teams upload a container image, which the site runs on hidden inputs. Otherwise they upload "
            "their results. This cannot change once the phase has ground truth."
        ),
    )
    opens_at = models.DateTimeField(default=timezone.now, validators=[plausible_year])
    closes_at = models.DateTimeField(
        null=True,
        blank=True,
        validators=[plausible_year],
        help_text="The deadline for submissions. Leave it empty for no deadline.",
    )
    grace_minutes = models.PositiveSmallIntegerField(
        "grace period in minutes",
        default=0,
        validators=[MaxValueValidator(24 * 60)],
        help_text="How many minutes after the deadline an upload that began in time may still finish.",
    )
    release_at = models.DateTimeField(
        "release the kit and data at",
        null=True,
        blank=True,
        validators=[plausible_year],
        help_text=(
            "When participants can download the starter kit and the data. If empty, when the phase opens."
        ),
    )
    qualified_only = models.BooleanField(
        "only for qualified teams",
        default=False,
        help_text="Only the teams that you qualify can submit, and get the starter kit and the data.",
    )
    daily_quota = models.PositiveIntegerField(
        null=True,
        blank=True,
        default=5,
        help_text="How many submissions a team can have scored per day (UTC). Leave it empty for no limit.",
    )
    total_quota = models.PositiveIntegerField(
        null=True,
        blank=True,
        help_text="How many submissions a team can have scored in this phase. Leave it empty for no limit.",
    )
    feedback = models.CharField(
        max_length=10,
        choices=Feedback,
        default=Feedback.SUMMARY,
        help_text="Per-case scores give ground truth away: one submission that marks every voxel as tumour "
        "tells the size of each case's tumour, and so whether it has one. Choose Cases or Full only where "
        "that does no harm, as in a practice phase.",
    )
    rivals_cases = models.BooleanField(
        "show rivals' per-case scores",
        default=False,
        help_text=(
            "If the feedback level is Cases or Full, every participant sees the per-case scores of all "
            "submissions on the leaderboard, and can learn from those without spending quota."
        ),
    )
    scans_public = models.BooleanField(
        "show scans to teams",
        default=False,
        help_text=(
            "If the feedback level is Cases or Full, the image browser sends teams the whole scan of each "
            "case whose scores they see. Tick this only if participants may have the scans."
        ),
    )
    primary_metric = models.CharField(
        max_length=100,
        blank=True,
        help_text=(
            "The metric that ranks the leaderboard. If empty, the phase is ranked as its preset says, or "
            "else by the task's first metric."
        ),
    )
    combined_metrics = models.JSONField(
        default=list,
        blank=True,
        help_text=(
            "The names of further metrics to rank by. Teams are then ordered by their mean rank over "
            "all of them."
        ),
    )
    scheme = models.CharField(max_length=20, choices=Scheme, default=Scheme.MEAN)
    holm = models.BooleanField(
        "adjust by Holm's method",
        default=False,
        help_text=(
            "If teams are ranked by significance tests (test, then rank), correct for multiple testing."
        ),
    )
    metric_weights = models.JSONField(
        default=dict,
        blank=True,
        help_text="The weight of each metric's rank in the mean rank. A metric that is not named has 1.",
    )
    rank_within = models.CharField(
        max_length=100,
        blank=True,
        help_text="Rank on each part (`part`) or on each subgroup of this grouping, and average the ranks.",
    )
    combine_per_case = models.BooleanField(
        default=False, help_text="Average a team's ranks over the metrics and parts within each case first."
    )
    tie_breaks = models.JSONField(
        default=list,
        blank=True,
        help_text="The scores that decide between tied teams, in order, such as `dice` or `dice:tumour`.",
    )
    part_columns = models.JSONField(
        null=True,
        blank=True,
        help_text="The metrics that get a leaderboard column for each part. If null, as the preset says.",
    )
    ranks_methods = models.BooleanField(
        "rank each of a team's methods",
        default=False,
        help_text="A team gets one leaderboard row for each method name that it gives its submissions.",
    )
    shows_costs = models.BooleanField(
        "show running time and memory",
        default=False,
        help_text=(
            "If the phase takes algorithms, the leaderboard shows each one's total seconds and peak memory. "
            "An algorithm can control both, and so can tell its team a little about the hidden inputs."
        ),
    )
    private = models.BooleanField(
        default=False,
        help_text=(
            "Keep all scores hidden until the final results are revealed. If the ground truth has a "
            "splits.csv, that file decides which cases are private instead."
        ),
    )
    board_hidden = models.BooleanField(
        "hide the leaderboard",
        default=False,
        help_text=(
            "Hide the leaderboard until the final results are revealed. Teams still see their own "
            "public scores."
        ),
    )
    frozen_at = models.DateTimeField(
        "freeze the leaderboard at",
        null=True,
        blank=True,
        validators=[plausible_year],
        help_text=(
            "Submissions made after this time appear on the leaderboard only once the final results "
            "are revealed."
        ),
    )
    choice_closes_at = models.DateTimeField(
        "choosing ends at",
        null=True,
        blank=True,
        validators=[plausible_year],
        help_text="Until when a team can choose its final submission. If empty, until the phase's deadline.",
    )
    reveal_at = models.DateTimeField(
        null=True,
        blank=True,
        validators=[plausible_year],
        help_text="When the final results are published. Leave it empty to reveal them by hand.",
    )
    paper = models.CharField(
        "method paper",
        max_length=10,
        choices=PaperRule,
        default=PaperRule.NONE,
        help_text="Whether each team sends a PDF that describes its method.",
    )
    paper_closes_at = models.DateTimeField(
        "papers are due at",
        null=True,
        blank=True,
        validators=[plausible_year],
        help_text="The deadline for method papers. Leave it empty for no deadline.",
    )
    # When an organizer asked for the reveal by hand. This is not a setting, so it is never exported.
    reveal_requested_at = models.DateTimeField(null=True, editable=False)
    revealed_at = models.DateTimeField(null=True, editable=False)
    # The settings of the scoring, and of running algorithms, to offer until ground truth has been uploaded.
    first_settings = models.JSONField(default=dict, editable=False)
    first_algorithm = models.JSONField(default=dict, editable=False)
    protocol = models.ForeignKey("Protocol", models.SET_NULL, null=True, editable=False, related_name="+")

    class Meta:
        ordering = ["opens_at", "pk"]
        constraints = [
            models.UniqueConstraint(fields=["task", "slug"], name="phase_slug_unique"),
            models.CheckConstraint(
                condition=Q(closes_at=None) | Q(closes_at__gt=F("opens_at")),
                name="phase_closes_after_opening",
                violation_error_message="A phase must close after it opens.",
            ),
            models.CheckConstraint(
                condition=Q(choice_closes_at=None)
                | Q(closes_at__isnull=False, choice_closes_at__gte=F("closes_at")),
                name="choosing_outlasts_uploads",
                violation_error_message=(
                    "The time for choosing a final submission cannot end before the phase closes."
                ),
            ),
        ]

    def __str__(self) -> str:
        return f"{self.task}, {self.title}"

    def get_absolute_url(self) -> str:
        return f"{self.task.get_absolute_url()}?phase={self.slug}"

    @property
    def challenge(self) -> Challenge:
        return self.task.challenge

    @property
    def ends_at(self) -> datetime | None:
        """Return when a phase ends: at its deadline, or when its final results were revealed, if that came
        first.
        """
        return min(filter(None, (self.closes_at, self.revealed_at)), default=None)


class FormerSlug(models.Model):
    """A slug that a challenge, page, task or phase had before it was renamed, so that old
    URLs keep working.
    """

    slug = models.SlugField()
    challenge = models.ForeignKey(Challenge, models.CASCADE, null=True, related_name="former_slugs")
    page = models.ForeignKey(Page, models.CASCADE, null=True, related_name="former_slugs")
    task = models.ForeignKey(Task, models.CASCADE, null=True, related_name="former_slugs")
    phase = models.ForeignKey(Phase, models.CASCADE, null=True, related_name="former_slugs")

    def __str__(self) -> str:
        return self.slug
