"""A verifier cannot hand out the worker's secrets or files. Each test plants its own."""

import io
import zipfile

import pytest
from django.core.files.base import ContentFile

from challenge.domain.common import files
from challenge.domain.protocols import ground_truth_uploads
from challenge.models import Job, StoredFile
from tests.site.support.world import REFERENCES, api
from tests.support.files import write, zipped
from workers.runner import Runner

SECRET = "planted-7f3a9c"
SITE_SECRETS = [
    "MEDALIST_SECRET_KEY",
    "DATABASE_URL",
    "REDIS_URL",
    "POSTGRES_PASSWORD",
    "AWS_SECRET_ACCESS_KEY",
    "EMAIL_URL",
    "MEDALIST_OIDC_CLIENT_SECRET",
    "MEDALIST_METRICS_TOKEN",
    "HF_TOKEN",
    "A_NAME_THAT_NOBODY_FORESAW",
]
NEEDED = {
    "MEDALIST_VERIFIER_JUDGE_KEY": "judge",
    "CUDA_VISIBLE_DEVICES": "1",
    "OMP_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "HF_HUB_OFFLINE": "1",
    "LC_TIME": "C",
    "no_proxy": "localhost",
    "LISTED_BY_THE_OPERATOR": "yes",
}


@pytest.fixture
def planted(tmp_path):
    return write(tmp_path / "private" / "planted.txt", SECRET.encode())


def stored_contents():
    """Return all that the site could serve: the stored files, and the entries of those that are zips."""
    contents = []
    for file in StoredFile.objects.all():
        with files.open_stored(file) as stream:
            contents.append(data := stream.read())
        if zipfile.is_zipfile(io.BytesIO(data)):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                contents += map(archive.read, archive.namelist())
    return contents


def assert_refused_and_not_stored(job_type, words):
    assert SECRET.encode() not in stored_contents()
    assert words in Job.objects.filter(type=job_type).latest("pk").log


def test_participant_sees_no_secret_of_the_worker_and_the_verifier_gets_what_it_needs(world, monkeypatch):
    ann = world.participant(phase := world.phase(kind="leaky", feedback="full"))
    submission = ann.submit(phase, f"7\nshow-variables {' '.join([*SITE_SECRETS, *NEEDED])}")
    with monkeypatch.context() as patch:
        for name, value in (dict.fromkeys(SITE_SECRETS, SECRET) | NEEDED).items():
            patch.setenv(name, value)
        patch.setenv("MEDALIST_PASS_TO_VERIFIERS", "UNSET, LISTED_BY_THE_OPERATOR")
        with Runner(["cpu"], "with secrets") as world.runner:
            world.work()
    shown = dict(problem["message"].split("=") for problem in ann.run(submission)["problems"])
    assert shown == dict.fromkeys(SITE_SECRETS, "None") | NEEDED


@pytest.mark.parametrize("way", ["absolute", "relative", "link", "linked-folder"])
def test_artifact_outside_the_jobs_folder_fails_the_job_free_of_charge(world, planted, way):
    ann = world.participant(phase := world.phase(kind="leaky"))
    submission = ann.submit(phase, f"7\nartifact-{way} {planted}")
    world.work()
    assert_refused_and_not_stored("score", "not a regular file inside its folder")
    assert (ann.run(submission)["status"], ann.remaining(phase)) == ("failed", 5)


@pytest.mark.parametrize("setting", ["link_in_sample", "link_in_inputs"])
def test_link_out_of_the_starter_kit_is_not_followed(world, planted, setting):
    phase = world.phase(kind="leaky", settings={setting: str(planted)})
    assert_refused_and_not_stored("kit", "is a symbolic link that points outside its folder")
    assert world.participant(phase).api.get(f"{api(phase)}/kit").status_code != 200


def test_kit_outside_the_jobs_folder_is_not_served(world, planted):
    ann = world.participant(phase := world.phase(kind="leaky"))
    ann.submit(phase, f"7\nanswer-kit {planted}")
    world.work()
    second = world.phase(None, kind="leaky", slug="second")
    content = ContentFile(zipped(REFERENCES), "truth.zip")
    ground_truth_uploads.upload_ground_truth(phase=second, by=None, content=content, settings={})
    world.work()
    assert_refused_and_not_stored("kit", "not a regular file inside its folder")


def test_patched_ground_truth_outside_the_jobs_folder_is_not_stored(world, planted):
    ann = world.participant(phase := world.phase(kind="leaky"))
    ann.submit(phase, f"7\nanswer-patch {planted}")
    world.work()
    assert world.organizer(phase).correct(phase, REFERENCES, partial="on") is None
    world.work()
    assert_refused_and_not_stored("truth", "not a regular file inside its folder")
