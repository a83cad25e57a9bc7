"""Functions that `RunningSite.django` runs inside a running site's database."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "challenge.settings"
django.setup()

from allauth.account.models import EmailAddress  # noqa: E402
from django.contrib.auth.hashers import make_password  # noqa: E402
from django.core.files import File  # noqa: E402
from django.core.files.base import ContentFile  # noqa: E402
from django.db import transaction  # noqa: E402

from challenge.demo import phantoms  # noqa: E402
from challenge.domain.challenges import pictures, reveals  # noqa: E402
from challenge.domain.common import files  # noqa: E402
from challenge.domain.jobs import job_queue  # noqa: E402
from challenge.domain.participants import accounts, registration  # noqa: E402
from challenge.domain.protocols import ground_truth_uploads  # noqa: E402
from challenge.domain.results.case_list import CaseList  # noqa: E402
from challenge.domain.results.stored_results import StoredResult  # noqa: E402
from challenge.domain.submissions import submitting  # noqa: E402
from challenge.infrastructure import broker  # noqa: E402
from challenge.models import CachedValue, Challenge, Job, Phase, SplitResult, Submission, Task, User  # noqa: E402


def add_task(kind, truth, slug, quota, settings):
    challenge, _ = Challenge.objects.get_or_create(slug="c", title="The challenge", published=True)
    task = Task.objects.create(challenge=challenge, slug=slug, title="The task", kind=kind)
    shown = {"feedback": "cases", "rivals_cases": True}  # So that the pages have all their parts.
    phase = Phase.objects.create(task=task, slug="p", title="The phase", daily_quota=quota, **shown)
    with Path(truth).open("rb") as stream:
        ground_truth_uploads.upload_ground_truth(
            phase=phase, by=None, content=File(stream, Path(truth).name), settings=settings
        )
    return _participant("ann")


def add_algorithm_task(kind, truth, inputs, algorithm):
    challenge, _ = Challenge.objects.get_or_create(slug="c", title="The challenge", published=True)
    task = Task.objects.create(challenge=challenge, slug="t", title="The task", kind=kind)
    phase = Phase.objects.create(task=task, slug="p", title="The phase", takes_algorithms=True)
    content, inputs = (ContentFile(Path(path).read_bytes(), Path(path).name) for path in (truth, inputs))
    ground_truth_uploads.upload_ground_truth(
        phase=phase, by=None, content=content, settings={}, algorithm=algorithm, inputs=inputs
    )
    return _participant("ann")


def run_attempts(submission):
    """List how often each of an algorithm's runs was started, and by which worker it was last."""
    return list(Job.objects.filter(run__submission=submission).values_list("attempts", "worker"))


def workers_of(queue):
    return job_queue.live_workers().filter(queue=queue).count()


def add_teams(count, password=None):
    tokens = [_participant(f"team{number}") for number in range(count)]
    User.objects.filter(username__startswith="team").update(password=make_password(password))
    return tokens


def add_rivals_to_demo(first, last):
    """Add teams to the demo that each send one segmentation, ranging from good to poor."""
    phase = Phase.objects.get(task__challenge__slug="amos", task__slug="segmentation")
    for number in range(first, last + 1):
        user = User.objects.create(username=f"rival{number}")
        registration.register(challenge=phase.challenge, user=user, team_name=f"Rival {number}")
        run = phantoms.submission_zip(
            phantoms.Skill(0.6 + number / 25, 0.8 + number / 25), seed=1_000 + number
        )
        submitting.submit(phase=phase, by=user, content=ContentFile(run, "run.zip"))


def _participant(name):
    user, _ = User.objects.get_or_create(username=name)
    registration.register(challenge=Challenge.objects.get(), user=user, team_name=name)
    accounts.add_token(user, name="tests", token=(token := accounts.new_token()))
    return token


def token_of(username):
    accounts.add_token(
        User.objects.get(username=username), name="tests", token=(token := accounts.new_token())
    )
    return token


def add_organizer(password):
    Challenge.objects.get().organizers.add(User.objects.create_user("olga", password=password))


def plant_picture(name, text):
    """Store an SVG picture without the check that would refuse its script."""
    stored = pictures.StoredPicture(name, files.store(ContentFile(text.encode())), "image/svg+xml")
    challenge, _ = Challenge.objects.get_or_create(slug="c", title="The challenge", published=True)
    pictures.add(challenge, stored, by=None)


def change_phases(fields):
    Phase.objects.update(**fields)


def give_addresses():
    for user in User.objects.all():
        EmailAddress.objects.create(user=user, email=f"{user}@example.org", primary=True, verified=True)


def results_from_sections():
    """Put each Result together from its sections, which must exist. Return each with its document."""
    pairs = []
    for stored in SplitResult.objects.order_by("pk"):
        assert stored.sections.exists()
        in_sections = StoredResult(stored.pk)
        cases = list(CaseList(in_sections, lambda case: case))
        whole = in_sections.outline().model_copy(update={"cases": cases})
        pairs.append([whole.model_dump(mode="json"), json.loads(stored.document)])
    return pairs


def upgrades_awaiting_organizers():
    return list(Phase.objects.filter(rescores__organizers_asked=True).values_list("task__slug", flat=True))


def charges():
    return {str(pk): charge for pk, charge in Submission.objects.values_list("pk", "charge")}


def runs_in(task):
    return Submission.objects.filter(phase__task__slug=task).count()


def held():
    return list(Submission.objects.filter(evaluations__held=True).values_list("team__name", flat=True))


def reveal(task):
    phase = Phase.objects.get(task__slug=task)
    reveals.force(phase, reason="It is time.", by=phase.challenge.organizers.first())


def open_jobs():
    return Job.objects.filter(finished_at=None).count()


def cached():
    return CachedValue.objects.count()


def wake(times):
    for _ in range(times):
        broker.wake("cpu")
        time.sleep(0.2)  # Otherwise the calls would share one message.


def freeze(pid):
    """Freeze a process at a moment when it holds no lock on a job, so that it blocks no other process."""
    with transaction.atomic():
        list(Job.objects.select_for_update())
        os.kill(pid, signal.SIGSTOP)


def records(submission):
    results = SplitResult.objects.filter(evaluation__submission=submission)
    return {
        "charge": Submission.objects.get(pk=submission).charge,
        "results": [json.loads(result.document) for result in results],
        "attempts": {job.type: job.attempts for job in Job.objects.filter(evaluation__submission=submission)},
    }


print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
