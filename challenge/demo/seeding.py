"""Create the demo's accounts, challenges and submissions, and wait for the site's workers to score them.

Every step can be repeated, so seeding goes on where it stopped if the process was killed.
"""

import importlib
import json
import os
import secrets
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from allauth.account.models import EmailAddress
from django.conf import settings
from django.core.files.base import ContentFile, File
from django.db import transaction
from django.db.models import Q
from django.utils.text import slugify

from challenge.config import data_folder
from challenge.demo import algorithms, amos, forum, front_pages, medvqa, phantoms, screening, viewers
from challenge.demo.parts import DemoTaskData
from challenge.domain.blueprints import ChallengeBlueprint
from challenge.domain.definitions import applying
from challenge.domain.participants import accounts, registration
from challenge.domain.participants.paperwork import agreements
from challenge.domain.protocols import ground_truth_uploads
from challenge.domain.submissions import submitting
from challenge.models import Challenge, Job, Phase, TruthUpload, User
from evaluation.contract import Unavailable

ROLES = ("participant", "organizer", "admin")
_PATHS_FROM_JOB_TO_PHASE = (
    "phase",
    "truth_upload__phase",
    "protocol__phase",
    "evaluation__protocol__phase",
    "run__submission__phase",
)


def seed(*, site_url: str) -> None:
    """Create the demo's accounts and challenges that do not exist yet, and print their URLs and logins."""
    accounts_file = settings.DATA / "demo-accounts.json"
    existing = Challenge.objects.filter(
        slug__in=[amos.SLUG, medvqa.SLUG, screening.SLUG, viewers.SLUG]
    ).first()
    if existing and not any(settings.DATA.glob("demo-*")):
        _announce(
            f"This site has its own challenge named {existing.slug}, so no demo is seeded. Choose another "
            "--data."
        )
        return
    _run_once(amos.SLUG, partial(_seed_amos, accounts_file), "Seeding the demo.")
    print(f"\nThe demo is ready: {site_url}/challenges/amos/")
    for role, login in json.loads(accounts_file.read_text()).items():
        print(f"  {role:<12} username {login['username']:<18} password {login['password']}")
    print(f"These logins and their API tokens are in {accounts_file}")
    _announce(f"A submission to upload: {settings.DATA / 'demo-run.zip'}\n")
    # The viewer tasks take longest, and are scored by another worker than the image tasks.
    with ThreadPoolExecutor(1) as background:
        viewer_tasks = background.submit(_add_viewer_tasks, site_url)
        _add_screening_tasks(site_url, accounts_file)
        _add_image_tasks(site_url)
        viewer_tasks.result()


def _add_screening_tasks(site_url: str, accounts_file: Path) -> None:
    _run_once(screening.SLUG, partial(_seed_screening, accounts_file), "A classification task follows.")
    _announce(f"The classification task is ready: {site_url}/challenges/{screening.SLUG}/")
    if obstacle := algorithms.why_unavailable():
        _announce(f"The demo has no task for algorithms. {obstacle}")
    else:
        _run_once(algorithms.TASK, partial(_seed_algorithms, accounts_file), "A task for algorithms follows.")
        task_url = f"{site_url}/challenges/{screening.SLUG}/tasks/{algorithms.TASK}/"
        _announce(f"The task for algorithms is ready: {task_url}")
        _announce(f"An image to upload: {settings.DATA / 'demo-algorithm.tar'}")


def _add_viewer_tasks(site_url: str) -> None:
    step = partial(_seed_tasks, viewers.SLUG, viewers.DATA, {})
    _run_once(viewers.SLUG, step, "The viewer tasks follow in a few minutes.")
    _announce(f"The viewer tasks are ready: {site_url}/challenges/{viewers.SLUG}/")


def _add_image_tasks(site_url: str) -> None:
    try:
        _run_once(medvqa.SLUG, _seed_medvqa, "The image tasks follow in a few minutes.")
    except Unavailable as error:
        _announce(f"The image tasks stay closed until the next start. {error}")
    else:
        _announce(f"The image tasks are ready: {site_url}/challenges/{medvqa.SLUG}/")


def _run_once(slug: str, step: Callable[[], None], message: str) -> None:
    """Run one step of creating the demo, unless a marker file in the data folder says
    that it has finished.
    """
    marker = settings.DATA / f"demo-seeded-{slug}"
    if not marker.exists():
        _announce(message)
        step()
        marker.touch()


def _announce(message: str) -> None:
    print(f"{message}\n", end="", flush=True)  # In one piece, since two threads print.


def _seed_amos(accounts_file: Path) -> None:
    # The logins keep a draft's name until the first task takes submissions, since scripts wait for this file.
    draft = accounts_file.with_suffix(".draft")
    if not accounts_file.exists():
        data_folder.write_once(draft, json.dumps({role: _new_login(role) for role in ROLES}, indent=2))
    logins = json.loads((accounts_file if accounts_file.exists() else draft).read_text())
    users = {role: _ensure_account(role, login) for role, login in logins.items()}
    # The site lists the newest challenge first, so AMOS is created last.
    for blueprint in (viewers.blueprint(), medvqa.blueprint(), screening.blueprint(), amos.blueprint()):
        _ensure_challenge(blueprint, users)
    (settings.DATA / "demo-run.zip").write_bytes(phantoms.submission_zip(amos.SAMPLE_SKILL, seed=0))
    for task, data in amos.DATA.items():
        phase = _ensure_ground_truth(
            Phase.objects.get(task__challenge__slug=amos.SLUG, task__slug=task), data, {}
        )
        if draft.exists():
            draft.replace(accounts_file)
        _submit_for_rivals(phase, data)
    forum.start_topics(Challenge.objects.get(slug=amos.SLUG), organizer=users["organizer"])
    _wait_for_workers(amos.SLUG)


def _seed_screening(accounts_file: Path) -> None:
    # A demo that was seeded before it had this challenge gets it now.
    logins = json.loads(accounts_file.read_text())
    users = {role: _ensure_account(role, login) for role, login in logins.items()}
    _ensure_challenge(screening.blueprint(), users)
    _seed_tasks(screening.SLUG, screening.DATA, {})
    _seed_tasks(screening.SLUG, screening.TEST_DATA, {})
    if test := Phase.objects.filter(task__challenge__slug=screening.SLUG, slug="test").first():
        for name, data in screening.participants_attempts().items():
            submitting.submit(phase=test, by=users["participant"], content=ContentFile(data, name))
        _wait_for_workers(screening.SLUG)


def _seed_algorithms(accounts_file: Path) -> None:
    if challenge := Challenge.objects.filter(slug=screening.SLUG).first():
        organizer = _ensure_account("organizer", json.loads(accounts_file.read_text())["organizer"])
        algorithms.ensure_task(challenge, by=organizer)
        (settings.DATA / "demo-algorithm.tar").write_bytes(algorithms.SAMPLE())
        _seed_tasks(screening.SLUG, algorithms.DATA, {})


def _ensure_challenge(blueprint: ChallengeBlueprint, users: Mapping[str, User]) -> None:
    with transaction.atomic():
        challenge = Challenge.objects.filter(slug=blueprint.slug).first()
        if challenge is None:
            challenge = applying.create(blueprint, organizer=users["organizer"])
            front_pages.decorate(challenge, by=users["organizer"])
    registration.register(challenge=challenge, user=users["participant"], team_name="Your team")
    # Whoever signs up on the demo is asked to accept. Its participant has done so, and can start at once.
    if agreement := agreements.in_force(challenge):
        signature = {"full_name": "Demo participant", "affiliation": "Example University"}
        agreements.accept(challenge, users["participant"], sha256=agreement.sha256, **signature)


def _seed_medvqa() -> None:
    # `make demo` is still installing torch, and makes this file when it has finished.
    if installed := os.environ.get("MEDALIST_DEMO_AWAITS"):
        while not Path(installed).exists():
            time.sleep(1)
        importlib.invalidate_caches()
    _seed_tasks(medvqa.SLUG, medvqa.DATA, medvqa.fetch_encoders(_announce))


def _seed_tasks(slug: str, tasks: Mapping[str, DemoTaskData], more_settings: dict[str, str]) -> None:
    """Upload the ground truth and the simulated teams' submissions for a demo challenge's tasks.

    A task that was deleted is skipped.
    """
    for task, data in tasks.items():
        if phase := Phase.objects.filter(
            task__challenge__slug=slug, task__slug=task, slug=data.phase
        ).first():
            _submit_for_rivals(_ensure_ground_truth(phase, data, more_settings), data)
    _wait_for_workers(slug)


def _ensure_ground_truth(phase: Phase, data: DemoTaskData, more_settings: dict[str, str]) -> Phase:
    if not phase.truth_uploads.filter(status__in=["validating", "accepted"]).exists():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"generated{data.ground_truth_suffix or data.suffix}")
            data.write_ground_truth(path)
            with path.open("rb") as stream:
                phase_settings = phase.first_settings | more_settings
                ground_truth_uploads.upload_ground_truth(
                    phase=phase,
                    by=None,
                    content=File(stream, path.name),
                    settings=phase_settings,
                    inputs=ContentFile(data.inputs, "inputs.zip") if data.inputs else None,
                )
    _wait_for_workers(phase.challenge.slug)
    phase.refresh_from_db()
    if phase.protocol is None:
        problems = TruthUpload.objects.filter(phase=phase).latest("pk").problems
        _announce(f"The demo's ground truth was not accepted: {problems}")
        raise SystemExit(1)
    return phase


def _submit_for_rivals(phase: Phase, data: DemoTaskData) -> None:
    for number, (name, builders) in enumerate(data.rivals.items(), 1):
        user, _ = User.objects.get_or_create(username=slugify(name), defaults={"password": "!"})
        registration.register(challenge=phase.challenge, user=user, team_name=name)
        for attempt, build in enumerate(builders, 1):
            content = ContentFile(build(seed=10 * number + attempt), f"run-{attempt}{data.suffix}")
            details = {"method": data.methods[attempt - 1]} if data.methods else {}
            submitting.submit(phase=phase, by=user, content=content, details=details)


def _new_login(role: str) -> dict[str, str]:
    name = role
    while User.objects.filter(username__iexact=name).exists():  # Never take over someone's account.
        name = f"{role}-{secrets.token_hex(2)}"
    return {"username": name, "password": secrets.token_urlsafe(12), "token": accounts.new_token()}


@transaction.atomic
def _ensure_account(role: str, login: dict[str, str]) -> User:
    user = User.objects.filter(username=login["username"]).first()
    if user is None:
        user = User.objects.create_user(login["username"], password=login["password"], wants_mail=False)
        # A site with a mail server requires a verified email address.
        email = f"{user.username}@demo.invalid"
        EmailAddress.objects.create(user=user, email=email, primary=True, verified=True)
        accounts.add_token(user, name="Demo", token=login["token"])
        if role == "admin":
            accounts.make_admin(user)
    return user


def _wait_for_workers(slug: str) -> None:
    """Wait until the workers have done all that they can for one challenge."""
    of_challenge = Q()
    for path in _PATHS_FROM_JOB_TO_PHASE:
        of_challenge |= Q(**{f"{path}__task__challenge__slug": slug})
    open_jobs = Job.objects.filter(of_challenge, finished_at=None, obstacle=Job.Obstacle.NONE)
    while open_jobs.exists():
        time.sleep(0.1)
