"""List the jobs that failed because of an error on the site's side, and let an admin retry them."""

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from challenge.domain.common import audit
from challenge.domain.errors import Conflict
from challenge.domain.jobs import job_queue, queue_status
from challenge.domain.submissions import evaluations
from challenge.models import Evaluation, Job, Mail, Rescore, User


def failed() -> QuerySet[Job]:
    return Job.objects.filter(failed=True)


def latest(count: int) -> list[tuple[Job, bool]]:
    """Return the latest failed jobs, newest first, each with whether it can be retried."""
    jobs = list(queue_status.with_subjects(failed()).order_by("-finished_at")[:count])
    open_to_retry = set(_retriable().filter(pk__in=[job.pk for job in jobs]).values_list("pk", flat=True))
    return [(job, job.pk in open_to_retry) for job in jobs]


@transaction.atomic
def retry(job: Job, *, by: User) -> None:
    """Retry a failed job that scores a submission or sends an email.

    Other types of job are queued again automatically.
    """
    # This lock keeps two clicks from sending the mail twice.
    list(Mail.objects.select_for_update().filter(jobs=job))
    if not _retriable().filter(pk=job.pk).exists():
        raise Conflict("too-late", "That job has been retried already, or is no longer needed.")
    if job.evaluation is not None:
        chosen = Evaluation.objects.filter(pk=job.evaluation.pk)
        evaluations.retry_failed(job.evaluation.protocol.phase, chosen, by=by)
    else:
        job_queue.enqueue(Job.Type.MAIL, priority=Job.Priority.MAIL, mail=job.mail)
        audit.record(by, "mail.retried", job)


def _retriable() -> QuerySet[Job]:
    """Return the failed scoring and email jobs that an admin can retry: those still needed and not yet
    retried.
    """
    rescoring = Exists(Rescore.objects.open().filter(new=OuterRef("evaluation__protocol")))
    in_use = Q(evaluation__protocol__phase__protocol=F("evaluation__protocol")) | rescoring
    later = Job.objects.filter(pk__gt=OuterRef("pk"))
    is_latest = ~Exists(later.filter(evaluation=OuterRef("evaluation")))
    evaluation = Q(is_latest, in_use, evaluation__status=Evaluation.Status.FAILED)
    mail = Q(~Exists(later.filter(mail=OuterRef("mail"))), mail__isnull=False)
    return failed().filter(evaluation | mail)
