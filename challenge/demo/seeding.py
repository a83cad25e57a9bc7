"""Builds the demo through the domain and the workers. Each step can be repeated, so it survives a kill."""

import importlib
import json
import os
import secrets
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from allauth.account.models import EmailAddress
from django.conf import settings
from django.core.files.base import ContentFile, File
from django.db import transaction
from django.utils.text import slugify

from challenge.config import data_folder
from challenge.demo import amos, medvqa, phantoms, viewers
from challenge.demo.parts import Data
from challenge.domain.definitions import applying
from challenge.domain.participants import accounts, registration
from challenge.domain.protocols import ground_truth_uploads
from challenge.domain.submissions import submitting
from challenge.models import Challenge, Job, Phase, TruthUpload, User
from evaluation.contract import Unavailable

ROLES = ("participant", "organizer", "admin")


def seed(*, address: str) -> None:
    published = settings.DATA / "demo-accounts.json"
    own = Challenge.objects.filter(slug__in=[amos.SLUG, medvqa.SLUG, viewers.SLUG]).first()
    if own and not any(settings.DATA.glob("demo-*")):
        _say(
            f"This site has its own challenge named {own.slug}, so no demo is seeded. Choose another --data."
        )
        return
    _once(amos.SLUG, partial(_seed_amos, published), "Seeding the demo.")
    print(f"\nThe demo is ready: {address}/challenges/amos/tasks/segmentation/")
    for role, login in json.loads(published.read_text()).items():
        print(f"  {role:<12} username {login['username']:<18} password {login['password']}")
    print(f"These logins and their API tokens are in {published}")
    _say(f"A run to upload: {settings.DATA / 'demo-run.zip'}\n")
    _once(
        viewers.SLUG,
        partial(_fill, viewers.SLUG, viewers.DATA, {}),
        "The viewer tasks follow in a few minutes.",
    )
    _say(f"The viewer tasks are ready: {address}/challenges/{viewers.SLUG}/")
    try:
        _once(medvqa.SLUG, _seed_medvqa, "The image tasks follow in a few minutes.")
    except Unavailable as error:
        _say(f"The image tasks stay closed until the next start. {error}")
    else:
        _say(f"The image tasks are ready: {address}/challenges/{medvqa.SLUG}/")


def _once(slug: str, step: Callable[[], None], words: str) -> None:
    if not (done := settings.DATA / f"demo-seeded-{slug}").exists():
        _say(words)
        step()
        done.touch()


def _say(words: str) -> None:
    print(words, flush=True)


def _seed_amos(published: Path) -> None:
    draft = published.with_suffix(".draft")
    if not published.exists():
        data_folder.write_once(draft, json.dumps({role: _new_login(role) for role in ROLES}, indent=2))
    logins = json.loads((published if published.exists() else draft).read_text())
    users = {role: _account(role, login) for role, login in logins.items()}
    for blueprint in (
        viewers.blueprint(),
        medvqa.blueprint(),
        amos.blueprint(),
    ):  # The newest is listed first.
        with transaction.atomic():
            challenge = Challenge.objects.filter(slug=blueprint.slug).first()
            if challenge is None:
                challenge = applying.create(blueprint, organizer=users["organizer"])
        registration.register(challenge=challenge, user=users["participant"], team_name="Your team")
    (settings.DATA / "demo-run.zip").write_bytes(phantoms.run_zip(amos.RUN_TO_TRY, seed=0))
    for task, data in amos.DATA.items():
        phase = _with_truth(Phase.objects.get(task__challenge__slug=amos.SLUG, task__slug=task), data, {})
        if draft.exists():
            draft.replace(published)
        _send_rivals_runs(phase, data)
    _await_workers()


def _seed_medvqa() -> None:
    # `make demo` is still installing torch, and makes this file when it has finished.
    if installed := os.environ.get("MEDALIST_DEMO_AWAITS"):
        while not Path(installed).exists():
            time.sleep(1)
        importlib.invalidate_caches()
    _fill(medvqa.SLUG, medvqa.DATA, medvqa.fetch_encoders(_say))


def _fill(slug: str, tasks: Mapping[str, Data], more_settings: dict[str, str]) -> None:
    """The organizer can log in by now, and may have deleted a task."""
    for task, data in tasks.items():
        if phase := Phase.objects.filter(task__challenge__slug=slug, task__slug=task).first():
            _send_rivals_runs(_with_truth(phase, data, more_settings), data)
    _await_workers()


def _with_truth(phase: Phase, data: Data, more_settings: dict[str, str]) -> Phase:
    if not phase.truth_uploads.filter(status__in=["validating", "accepted"]).exists():
        with tempfile.TemporaryDirectory() as folder:
            data.write_truth(path := Path(folder, f"generated{data.suffix}"))
            with path.open("rb") as stream:
                chosen = phase.first_settings | more_settings
                ground_truth_uploads.upload_ground_truth(
                    phase=phase, by=None, content=File(stream, path.name), settings=chosen
                )
    _await_workers()
    phase.refresh_from_db()
    if phase.protocol is None:
        problems = TruthUpload.objects.filter(phase=phase).latest("pk").problems
        raise SystemExit(f"The demo's truth was not accepted: {problems}")
    return phase


def _send_rivals_runs(phase: Phase, data: Data) -> None:
    for number, (name, runs) in enumerate(data.rivals.items(), 1):
        user, _ = User.objects.get_or_create(username=slugify(name), defaults={"password": "!"})
        registration.register(challenge=phase.challenge, user=user, team_name=name)
        for attempt, make in enumerate(runs, 1):
            run = ContentFile(make(seed=10 * number + attempt), f"run-{attempt}{data.suffix}")
            details = {"method": data.methods[attempt - 1]} if data.methods else {}
            submitting.submit(phase=phase, by=user, content=run, details=details)


def _new_login(role: str) -> dict[str, str]:
    name = role
    while User.objects.filter(username__iexact=name).exists():  # Never take over someone's account.
        name = f"{role}-{secrets.token_hex(2)}"
    return {"username": name, "password": secrets.token_urlsafe(12), "token": accounts.new_token()}


@transaction.atomic
def _account(role: str, login: dict[str, Any]) -> User:
    user = User.objects.filter(username=login["username"]).first()
    if user is None:
        user = User.objects.create_user(login["username"], password=login["password"], wants_mail=False)
        address = f"{user.username}@demo.invalid"  # A site with a mail server lets nobody in without one.
        EmailAddress.objects.create(user=user, email=address, primary=True, verified=True)
        accounts.add_token(user, name="Demo", token=login["token"])
        if role == "admin":
            accounts.make_admin(user)
    return user


def _await_workers() -> None:
    while Job.objects.filter(finished_at=None, obstacle=Job.Obstacle.NONE).exists():
        time.sleep(0.1)
