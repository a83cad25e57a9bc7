"""The ways to install and start. The long forms begin with an empty virtual environment."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import pytest

from tests.support.data import ROOT
from tests.support.files import nifti, write
from tests.support.running_site import RunningSite
from tests.support.servers import free_port, wait_for
from tests.system.demo_checks import (
    IMAGES,
    TASK,
    VIEWER,
    assert_demo_works,
    assert_image_tasks_work,
    assert_styled,
    assert_viewer_tasks_work,
)


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def build_wheel(folder):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def fresh_clone(folder):
    run("git", "clone", "--quiet", ROOT, folder)
    return folder


def empty_environment(folder):
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


def test_wheel_carries_its_pages_and_what_kinds_need(tmp_path):
    target = tmp_path / "installed"
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--target",
        target,
        build_wheel(tmp_path),
    )
    with RunningSite(tmp_path, command=[target / "bin/medalist"], PYTHONPATH=str(target)) as site:
        where = run(
            sys.executable, "-Pc", "import challenge; print(challenge.__file__)", env=site.environment
        )
        assert where.startswith(str(target))
        assert_styled(site.start("serve", "--no-workers"))
    assert {path.name for path in target.glob("evaluation/vqa/*")} >= {"panel.html", "baseline.py"}
    assert (target / "evaluation/prompts/targets.csv").exists()


@pytest.mark.long
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_demo_installed_outside_the_checkout(tmp_path, source):
    programs = empty_environment(tmp_path / "venv")
    run(programs / "pip", "install", build_wheel(tmp_path) if source == "wheel" else f"git+file://{ROOT}")
    with RunningSite(tmp_path, command=[programs / "medalist"]) as site:
        assert_demo_works(site.start("demo"))
        site.printed("(The image tasks stay closed.*extra `models`)", seconds=600)


@pytest.mark.long
def test_make_demo_from_a_fresh_clone(tmp_path, record_property):
    clone, started = fresh_clone(tmp_path / "clone"), time.monotonic()
    with RunningSite(tmp_path, PIP_NO_CACHE_DIR="1") as site:
        site.server = site.spawn(["make", "demo", "PORT=0"], cwd=clone)
        site.url = site.printed(r"Medalist is at (\S+)/", seconds=600)
        assert_demo_works(site)
        record_property("seconds to a scored board", round(time.monotonic() - started))
        assert_image_tasks_work(site)
        record_property("seconds to the image tasks", round(time.monotonic() - started))


@pytest.mark.long
def test_wheel_with_the_models_extra_takes_and_ranks_a_sample_of_all_six_kinds(tmp_path):
    programs = empty_environment(tmp_path / "venv")
    run(programs / "pip", "install", f"{build_wheel(tmp_path)}[models]")
    with RunningSite(tmp_path, command=[programs / "medalist"]) as site:
        assert_demo_works(site.start("demo"))
        assert_viewer_tasks_work(site)
        assert_image_tasks_work(site)
        tasks = [TASK.replace("segmentation", kind) for kind in ("segmentation", "reports", "vqa")]
        for task in (*tasks, f"{IMAGES}/synthesis", f"{IMAGES}/prompts", VIEWER):
            [sample] = site.get(f"{task}/submissions").json()["submissions"]
            entries = site.get(f"{task}/leaderboard").json()["entries"]
            assert sample["id"] in [entry["submission"] for entry in entries if entry["rank"]], task


def assert_works_the_django_way(tmp_path, checkout, programs, kind, truth, metrics):
    """The truth is sent as the run."""
    with RunningSite(tmp_path, command=[programs / "medalist"], DJANGO_SUPERUSER_PASSWORD="a phrase") as site:
        manage = [programs / "python", checkout / "manage.py"]
        run(*manage, "migrate", env=site.environment)
        run(*manage, "createsuperuser", "--noinput", "--username=root", "--email=", env=site.environment)
        site.url = f"http://127.0.0.1:{(port := free_port())}"
        site.spawn([*manage, "runserver", str(port)], cwd=checkout)
        site.start_worker()

        def answers():
            with suppress(httpx.TransportError):
                return site.get("/healthz").is_success

        wait_for(answers, what="runserver")
        assert_styled(site)
        submission = site.submit(site.add_task(kind, truth), truth.read_bytes(), truth.name)
        assert site.outcome(submission)["metrics"] == metrics


@pytest.mark.long
def test_manage_py_and_a_worker(tmp_path, toy_kinds):
    truth = write(tmp_path / "answers.json", b'{"a": "yes"}')
    assert_works_the_django_way(
        tmp_path, ROOT, Path(sys.executable).parent, "quiz", truth, {"length": 3, "points": 1}
    )


@pytest.mark.long
def test_requirements_then_manage_py_from_a_fresh_clone(tmp_path):
    clone, programs = fresh_clone(tmp_path / "clone"), empty_environment(tmp_path / "venv")
    run(programs / "pip", "install", "-r", "requirements.txt", cwd=clone)
    truth = write(tmp_path / "a.nii", nifti(np.ones((4, 4, 4), np.uint8)))
    assert_works_the_django_way(tmp_path, clone, programs, "segmentation", truth, {"dice": 1, "nsd": 1})
