"""Tables for background jobs, the workers that run them, and queues that have stalled."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from challenge.models.algorithms import AlgorithmRun
from challenge.models.challenges import Phase
from challenge.models.messages import Mail
from challenge.models.protocols import Protocol, TruthUpload
from challenge.models.submissions import Evaluation
from challenge.models.teams import Team
from challenge.models.uploads import Upload


class Job(models.Model):
    """One piece of background work.

    This row decides what is to be done; a broker message only wakes a worker.
    """

    class Type(models.TextChoices):
        TRUTH = "truth", "validate ground truth"
        KIT = "kit", "build a kit"
        UPLOAD = "upload", "finish or clear an upload"
        CHECK = "check"
        INSPECT = "inspect", "check an algorithm's image"
        RUN = "run", "run an algorithm"
        COLLECT = "collect", "check an algorithm's outputs"
        SCORE = "score"
        MAIL = "mail"
        STATISTICS = "statistics"
        CLEAN = "clean", "clean up"
        IMAGES = "images", "prepare images"

    OF_SUBMISSIONS = (Type.CHECK, Type.INSPECT, Type.RUN, Type.COLLECT, Type.SCORE)

    class Priority(models.IntegerChoices):
        LIVE = 0
        MAIL = 5
        BACKGROUND = 10
        LAST = 20

    class Obstacle(models.TextChoices):
        """Why a job was postponed."""

        NONE = "", "none"
        MAIL_SERVER = "mail-server", "the mail server is down"
        UNAVAILABLE = "unavailable", "something else that the job needs is unavailable"

    type = models.CharField(max_length=10, choices=Type)
    queue = models.CharField(max_length=20)
    priority = models.SmallIntegerField(choices=Priority, default=Priority.LIVE)
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="+")
    # True for a scoring job that continues the team's turn in the queue, which the submission's check began.
    follows = models.BooleanField(default=False)
    # Exactly one of the next seven fields names what the job works on. A clean-up job has none, and the
    # images that a job prepares refer to it.
    evaluation = models.ForeignKey(Evaluation, models.CASCADE, null=True, related_name="jobs")
    truth_upload = models.ForeignKey(
        TruthUpload, models.CASCADE, null=True, related_name="jobs", verbose_name="ground truth upload"
    )
    protocol = models.ForeignKey(Protocol, models.CASCADE, null=True, related_name="jobs")
    mail = models.ForeignKey(Mail, models.CASCADE, null=True, related_name="jobs")
    phase = models.ForeignKey(Phase, models.CASCADE, null=True, related_name="jobs")
    run = models.ForeignKey(AlgorithmRun, models.CASCADE, null=True, related_name="jobs")
    upload = models.ForeignKey(Upload, models.CASCADE, null=True, related_name="jobs")

    attempts = models.PositiveSmallIntegerField(default=0)
    lease = models.UUIDField(null=True)
    worker = models.CharField(max_length=200, blank=True)
    # No worker may claim the job before this time, which is the end of a lease or of a postponement.
    reserved_until = models.DateTimeField(null=True)
    progress = models.FloatField(null=True)
    obstacle = models.CharField(max_length=20, choices=Obstacle, blank=True)
    waiting_for = models.TextField(blank=True)  # The obstacle in words, for those who wait for the job.
    log = models.TextField(blank=True)
    created_at = models.DateTimeField(db_default=Now(), editable=False)
    finished_at = models.DateTimeField(null=True)
    failed = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["queue", "priority"], condition=Q(finished_at=None), name="open_jobs"),
            models.Index(fields=["queue", "finished_at"], name="jobs_by_end"),
            models.Index(fields=["finished_at"], condition=Q(failed=True), name="failed_jobs"),
            models.Index(fields=["created_at"], condition=Q(type="clean"), name="cleanings"),
        ]
        constraints = [
            *(
                models.UniqueConstraint(
                    fields=[subject], condition=Q(finished_at=None), name=f"one_open_job_per_{subject}"
                )
                for subject in ("evaluation", "protocol", "phase", "run", "upload")
            ),
            models.UniqueConstraint(
                fields=["type"], condition=Q(finished_at=None, type="clean"), name="one_open_cleaning"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.type} job {self.pk}"


class Turn(models.Model):
    """When a worker last took one of a team's jobs from a queue, so that teams can take turns."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="turns")
    queue = models.CharField(max_length=20)
    served_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "queue"], name="one_turn_per_queue")]

    def __str__(self) -> str:
        return f"turn in {self.queue}"


class Worker(models.Model):
    """The time at which a worker last reported itself alive, with one row for each queue that it serves."""

    name = models.CharField(max_length=200)
    queue = models.CharField(max_length=20)
    seen_at = models.DateTimeField()
    # A stand-in works on a queue only while no other worker serves that queue.
    stands_in = models.BooleanField(default=False)
    # What the worker reports about its host, for the admins' status page.
    about = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "queue"], name="worker_once_per_queue")]

    def __str__(self) -> str:
        return self.name


class Stall(models.Model):
    """A queue whose jobs are not being worked on. The row makes sure that only one host mails the admins."""

    queue = models.CharField(max_length=20, primary_key=True)
    mailed_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.queue
