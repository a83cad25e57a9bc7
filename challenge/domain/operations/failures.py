"""Jobs that failed by our fault, and what an admin can do about each."""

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
    """The newest first, each with whether it can be retried."""
    found = list(queue_status.with_subjects(failed()).order_by("-finished_at")[:count])
    open_to_retry = set(_retriable().filter(pk__in=[job.pk for job in found]).values_list("pk", flat=True))
    return [(job, job.pk in open_to_retry) for job in found]


@transaction.atomic
def retry(job: Job, *, by: User) -> None:
    """Runs and mail. Kits, statistics, uploads and cleaning are asked for again by themselves."""
    list(Mail.objects.select_for_update().filter(jobs=job))  # Two clicks must not send it twice.
    if not _retriable().filter(pk=job.pk).exists():
        raise Conflict("too-late", "That job has been retried already, or is no longer needed.")
    if job.evaluation is not None:
        chosen = Evaluation.objects.filter(pk=job.evaluation.pk)
        evaluations.retry_failed(job.evaluation.protocol.phase, chosen, by=by)
    else:
        job_queue.enqueue(Job.Type.MAIL, priority=Job.Priority.MAIL, mail=job.mail)
        audit.record(by, "mail.retried", job)


def _retriable() -> QuerySet[Job]:
    rescoring = Exists(Rescore.objects.open().filter(new=OuterRef("evaluation__protocol")))
    in_use = Q(evaluation__protocol__phase__protocol=F("evaluation__protocol")) | rescoring
    later = Job.objects.filter(pk__gt=OuterRef("pk"))
    last = ~Exists(later.filter(evaluation=OuterRef("evaluation")))
    run = Q(last, in_use, evaluation__status=Evaluation.Status.FAILED)
    mail = Q(~Exists(later.filter(mail=OuterRef("mail"))), mail__isnull=False)
    return failed().filter(run | mail)
