"""`medalist algorithm run`, and the check of an image on a kit's examples."""

import json
import shlex

import pytest
from typer.testing import CliRunner

from challenge.cli import app
from challenge.cli.client import checking
from challenge.cli.client.errors import ClientError
from tests.evaluation.algorithms import phases
from tests.support.container_images import write_image, write_python_image
from tests.support.files import read_folder, tarred, write, write_folder


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MEDALIST_CACHE", str(tmp_path / "cache"))


def run(image, folder, *options):
    if not (folder / "in").exists():
        write_folder(folder / "in", {"a.txt": b"input "})
    arguments = [
        "algorithm",
        "run",
        image,
        "--input",
        folder / "in",
        "--output",
        folder / "new/out",
        *options,
    ]
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_an_image_runs_on_a_folder_with_its_weights(tmp_path):
    image = write_image(tmp_path / "i.tar", "echo hello; cat /input/a.txt /opt/ml/model/w > /output/b.txt")
    weights = write(tmp_path / "w.tar", tarred({"w": b"weights"}))
    result = run(image, tmp_path, "--weights", weights, "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["cause"], report["exit_status"], report["log"]) == (
        0,
        "succeeded",
        0,
        "hello\n",
    )
    assert read_folder(tmp_path / "new/out") == {"b.txt": b"input weights"}
    again = run(image, tmp_path)
    assert (again.exit_code, "is not empty" in again.stderr) == (2, True)


@pytest.mark.parametrize(
    ("script", "said"),
    [("exit 5", "ended with an error. (failed, exit status 5"), ("sleep 9", "the time limit. (time,")],
)
def test_a_failure_exits_with_3_and_its_cause(tmp_path, script, said):
    result = run(write_image(tmp_path / "i.tar", script), tmp_path, "--timeout", "1")
    assert result.exit_code == 3
    assert said in result.stdout


def test_a_file_that_is_no_image_and_an_unknown_profile_are_refused(tmp_path):
    file = write(tmp_path / "notes.tar", b"hello")
    result = run(file, tmp_path, "--json")
    assert (result.exit_code, json.loads(result.stdout)["cause"]) == (3, "not-an-image")
    assert run(file, tmp_path, "--profile", "other").exit_code == 2


def check(kit, image):
    return checking.check(checking.read_manifest(kit / "manifest.json"), image, kit=kit / "manifest.json")


def test_check_runs_the_examples_and_checks_their_outputs(tmp_path, capsys):
    kit = write_folder(tmp_path / "kit", phases.classification(tmp_path).kit()[0])
    good = write_image(tmp_path / "good.tar", "cat /input/*; printf 'id,score\\nex,0.5' > /output/p.csv")
    assert check(kit, good) == {"valid": True, "problems": []}
    assert "input of ex" in capsys.readouterr().err
    silent = write_image(tmp_path / "silent.tar", "true")
    assert [problem["code"] for problem in check(kit, silent)["problems"]] == ["no-output"]
    failing = write_image(tmp_path / "failing.tar", "false")
    assert [problem["code"] for problem in check(kit, failing)["problems"]] == ["failed"]
    # Before an upload, only the archive is checked.
    assert checking.check(checking.read_manifest(kit / "manifest.json"), failing)["valid"]
    (kit / "examples.json").unlink()
    with pytest.raises(ClientError, match="examples are missing"):
        check(kit, good)


@pytest.mark.long
@pytest.mark.parametrize("profile", ["medalist", "grand-challenge", "amos22", "flare"])
def test_the_kits_baseline_passes_the_check_in_an_image(tmp_path, profile):
    files = phases.segmentation(tmp_path, profile=profile).kit()[0]
    steps = {line.split()[0]: line.partition(" ")[2] for line in files["Dockerfile"].decode().splitlines()}
    copied = {f"{steps['WORKDIR']}/{name}": files[name] for name in shlex.split(steps["COPY"])[:-1]}
    image = write_python_image(
        tmp_path / "i.tar", files=copied, command=json.loads(steps["CMD"]), workdir=steps["WORKDIR"]
    )
    assert check(write_folder(tmp_path / "kit", files), image) == {"valid": True, "problems": []}
