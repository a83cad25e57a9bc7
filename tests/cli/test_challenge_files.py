"""`medalist challenge`, from a template through two data folders."""

import os
import subprocess
import sys

import pytest

from tests.support.data import ROOT
from tests.support.files import read_folder, write, write_folder
from tests.support.running_site import clean_environment
from tests.support.servers import program


def run(folder, arguments, *, answer="", code=0):
    command = [sys.executable, "-X", "importtime", "-m", "challenge.cli", "challenge", *arguments.split()]
    environment = clean_environment() | {"PYTHONPATH": os.fspath(ROOT)}
    done = subprocess.run(command, cwd=folder, env=environment, input=answer, text=True, capture_output=True)
    assert done.returncode == code, done.stderr[-2000:]
    assert "numba" not in done.stderr
    return done.stdout + done.stderr


@pytest.mark.slow
def test_init_needs_no_django_and_overwrites_nothing(tmp_path):
    write(tmp_path / "amos/rules.md", b"Mine")
    assert "would overwrite rules.md" in run(tmp_path, "init amos amos", code=2)
    assert read_folder(tmp_path) == {"amos/rules.md": b"Mine"}
    assert "django" not in run(tmp_path, "init amos Liver-2030")
    assert "\nslug: liver-2030\n" in (tmp_path / "Liver-2030/challenge.yaml").read_text()


@pytest.mark.long
def test_round_trip_through_two_sites(tmp_path):
    run(tmp_path, "init amos amos")
    source = write_folder(tmp_path / "amos", {"truth/segmentation/test/amos_0001.nii": b"HIDDEN"})
    text = (source / "challenge.yaml").read_text()
    text = text.replace("# truth: truth/segmentation/test", "truth: truth/segmentation/test")
    write(source / "challenge.yaml", text.encode())

    assert "add phase segmentation/test" in run(tmp_path, "import amos --data one", answer="n\n", code=1)
    assert "Imported amos" in run(tmp_path, "import amos --data one", answer="y\n")
    run(tmp_path, "export amos first --data one --truth")
    run(tmp_path, "import first --data two --yes")
    run(tmp_path, "export amos second --data two --truth")
    first = read_folder(tmp_path / "first")
    assert first == read_folder(tmp_path / "second")
    assert "truth/segmentation/test/test.zip" in first

    # In its own folder an export replaces the challenge's files, and keeps the path of the truth.
    before = read_folder(write_folder(source, {"README.md": b"Mine"}))
    write(source / "rules.md", b"Outdated")
    run(tmp_path, "export amos amos --data two")
    assert read_folder(source) == before

    # The folder's own truth stays the one that is named, and nothing is put into it.
    run(tmp_path, "export amos amos --data one --truth")
    assert read_folder(source) == before
    write(source / "truth/segmentation/test/amos_0001.nii", b"CORRECTED")
    assert "holds other ground truth" in run(tmp_path, "export amos amos --data one --truth --force", code=2)
    (source / "truth/segmentation/test").rename(source / "labels")
    write(source / "challenge.yaml", text.replace("truth/segmentation/test", "labels").encode())
    assert "no longer names the ground truth labels" in run(tmp_path, "export amos amos --data one --truth")


def test_git_takes_the_rule_that_ignores_truth_but_no_truth(tmp_path):
    run(tmp_path, "init blank c")
    write_folder(tmp_path / "c", {"truth/a.csv": b"HIDDEN", "truth/t/p/b.csv": b"HIDDEN"})
    git = [program("git"), "-C", tmp_path / "c"]
    subprocess.run([*git, "init", "--quiet"], check=True)
    assert subprocess.check_output([*git, "add", "--dry-run", "truth"]) == b"add 'truth/.gitignore'\n"


def test_medvqa_template_comes_with_its_targets_and_forbids_real_images(tmp_path):
    run(tmp_path, "init medvqa-gi gi")
    assert (tmp_path / "gi/truth/prompts/test/targets.csv").read_text().startswith("target,category,")
    assert any("Real images are forbidden" in path.read_text() for path in (tmp_path / "gi").rglob("*.md"))
