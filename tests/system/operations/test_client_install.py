"""The client from a site's wheel, alone in an empty virtual environment."""

import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest

from challenge.demo import casebook
from evaluation.intake import open_bundle
from evaluation.pipeline import kinds
from evaluation.pipeline.starter_kit import write_kit
from tests.support import images, viewer
from tests.support.container_images import write_image
from tests.support.data import ROOT
from tests.support.files import nifti, read_folder, write, write_folder
from tests.support.running_site import RunningSite, clean_environment
from tests.support.scoring import rubric_of
from tests.system.demo_checks import assert_styled
from tests.system.operations.test_installs import build_wheel, empty_environment, run

pytestmark = pytest.mark.long

CUBE = np.pad(np.ones((6, 6, 6), np.uint8), 3)
LABELS = b"id,label\na,0\nb,1\nc,0\nd,1\n"


class Participant:
    """A virtual environment that holds only the client, and sees nothing of the checkout."""

    def __init__(self, folder, wheel):
        self.folder, self.wheel, self.programs = folder, wheel, empty_environment(folder / "venv")
        self.environment = clean_environment() | {
            "PYTHONPATH": "",
            "MEDALIST_CACHE": str(folder / "cache"),
            "MEDALIST_CONFIG": str(folder / "config"),
        }
        self.pip("install", "--no-compile", wheel)

    def pip(self, *arguments):
        return run(self.programs / "pip", *arguments, env=self.environment, cwd=self.folder)

    def medalist(self, *arguments, status=0):
        command = [self.programs / "medalist", *arguments]
        done = subprocess.run(command, env=self.environment, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done


def wheel_of(site):
    return site.get("/client/medalist-0.1.0-py3-none-any.whl").raise_for_status().content


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A site that was itself installed from a wheel."""
    folder = tmp_path_factory.mktemp("site")
    target = folder / "installed"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", target, build_wheel(folder))
    with RunningSite(folder, command=[target / "bin/medalist"], PYTHONPATH=str(target)) as site:
        yield site.start()


@pytest.fixture(scope="module")
def ann(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("participant")
    return Participant(folder, write(folder / "medalist-0.1.0-py3-none-any.whl", wheel_of(site)))


def test_none_of_the_servers_libraries_is_installed(ann):
    installed = " ".join(each["name"] for each in json.loads(ann.pip("list", "--format=json")))
    assert "numpy" in installed
    assert re.findall("(?i)django|celery|kombu|boto|psycopg|redis|gunicorn|torch|hugging", installed) == []
    ann.pip("check")


def ground_truth(kind):
    """Return the files and the settings of a small task."""
    match kind:
        case "segmentation":
            return {"a.nii": nifti(CUBE)}, {}
        case "reconstruction":
            return {"a.nii": nifti(CUBE.astype(np.float32))}, {}
        case "classification":
            return {"labels.csv": LABELS}, {"task": "binary"}
        case "detection":
            lesions = b"image_id,x,y,z,diameter_mm\na,0,0,0,10\n"
            return {"annotations.csv": lesions, "seriesuids.csv": b"a\nb\n"}, {"preset": "luna16"}
        case "reports":
            return {"cases.json": casebook.ground_truth()}, {"judge": "none"}
        case "vqa":
            return {"cases.json": casebook.ground_truth()}, {}
        case "synthesis":
            real = [images.tinted(number) for number in range(3)]
            return images.synthesis_truth(3, single=real), images.tiny_dinov2()
        case "prompts":
            return images.prompts_truth(), images.tiny_dinov2()
        case "viewer":
            return read_folder(viewer.generated("T04") / "truth"), {}
        case "program":
            program = kinds.load(kind)
            return read_folder(program.example / "truth"), dict(program.example_settings)
    pytest.fail(f"Add a small task of the kind {kind}.")


def built_in_kinds():
    return [kind for kind in kinds.installed() if (ROOT / "evaluation" / kind).is_dir()]


@pytest.mark.parametrize("kind", built_in_kinds())
def test_every_kind_is_checked_and_scored_unless_it_needs_an_extra(ann, kind, tmp_path, monkeypatch):
    monkeypatch.setenv("MEDALIST_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv(*next(iter(images.ENVIRONMENT.items())))
    files, settings = ground_truth(kind)
    truth = write_folder(tmp_path / "truth", files)
    brief = rubric_of(truth, kind=kind, **settings).brief()
    with open_bundle(truth) as bundle:
        kit, sample = write_kit(brief, bundle, tmp_path / "kit", target="c/t")

    assert json.loads(ann.medalist("check", kit, sample, "--json").stdout)["valid"]
    damaged = write(tmp_path / "damaged.zip", b"PK\3\4 and nothing else")
    assert not json.loads(ann.medalist("check", kit, damaged, "--json", status=3).stdout)["valid"]

    options = [f"--set={name}={json.dumps(value)}" for name, value in settings.items()]
    score = ["score", kind, sample, "--truth", truth, "--json", *options]
    if extra := {"synthesis": "models", "prompts": "models", "program": "programs"}.get(kind):
        assert f"extra `{extra}`" in ann.medalist(*score, status=1).stderr
    else:
        assert json.loads(ann.medalist(*score).stdout)["valid"]


def test_the_commands_of_the_tasks_page(ann, site, tmp_path):
    site.add_task("classification", write(tmp_path / "labels.csv", LABELS), task="binary")
    scores = write(tmp_path / "scores.csv", b"id,score\na,0.1\nb,0.9\nc,0.6\nd,0.5\n")
    ann.medalist("login", site.url, "--token", site.token)
    ann.medalist("kit", "c/t", tmp_path / "kit")
    ann.medalist("check", "c/t", scores)
    assert "0.75" in ann.medalist("submit", "c/t", scores, "--wait").stdout  # 3 of 4 pairs are in order.
    assert "0.75" in ann.medalist("status", "c/t").stdout
    assert "0.75" in ann.medalist("leaderboard", "c/t").stdout


def test_the_commands_that_need_no_site(ann, tmp_path):
    assert "For participants" in ann.medalist("--help").stdout
    ann.medalist("viewer", "generate", "--task=T18", "--out", tmp_path / "tasks")
    solution, truth = tmp_path / "tasks/solution", tmp_path / "tasks/truth"
    assert "holds no annotations" not in ann.medalist("viewer", "annotations", solution).stdout
    scored = json.loads(ann.medalist("score", "viewer", solution, "--truth", truth, "--json").stdout)
    assert scored["cases"][0]["metrics"]["score"] == 1

    image = write_image(tmp_path / "image.tar", "cat /input/a.txt > /output/b.txt")
    inputs = write_folder(tmp_path / "in", {"a.txt": b"copied"})
    ann.medalist("algorithm", "run", image, "--input", inputs, "--output", tmp_path / "out")
    assert read_folder(tmp_path / "out") == {"b.txt": b"copied"}

    table = write(tmp_path / "scores.csv", b"team,case,value\nann,a,1\nann,b,1\nbob,a,0\nbob,b,0\n")
    assert re.search("(?s)ann.*bob", ann.medalist("rank", table).stdout)
    ann.medalist("challenge", "init", "amos", tmp_path / "mine")
    assert (tmp_path / "mine/challenge.yaml").exists()
    assert "medalist[models]" in ann.medalist("models", "fetch", "dinov2", status=1).stderr


def test_the_printed_fix_adds_the_server_and_the_wheel_does_not_break_it(ann, tmp_path):
    """This changes the environment, so it comes last."""
    fix = ann.medalist("serve", status=2).stderr.partition("run: ")[2]
    run(*shlex.split(fix), "--no-compile", env=ann.environment, cwd=ann.folder)
    ann.pip("install", "--force-reinstall", "--no-deps", "--no-compile", ann.wheel)
    with RunningSite(tmp_path, command=[ann.programs / "medalist"], PYTHONPATH="") as own:
        assert_styled(own.start("serve", "--no-workers"))
        assert own.get("/static/vendor/inter-latin-wght-normal.woff2").status_code == 200
        assert wheel_of(own) == ann.wheel.read_bytes()
