"""A data folder that is damaged, read-only or someone else's stops a command, and loses nothing."""

import ctypes
import os
import subprocess
import time

import pytest

from challenge.config import data_folder
from tests.support.data import ROOT
from tests.support.files import write
from tests.support.running_site import MEDALIST, RunningSite
from workers.scratch import Scratch

BACKUP = ROOT / "tests/system/operations/backups/format-1/backup"
PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1
long = pytest.mark.long


def obey_permissions():
    """Root may write anywhere, until it gives that right up."""
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0) == 0


def refusal(site, command, *arguments):
    arguments = {"serve": ["--port", "0"], "backup": [site.folder / "backup"]}.get(command, arguments)
    done = subprocess.run(
        [*MEDALIST, command, *arguments],
        env=site.environment,
        capture_output=True,
        text=True,
        timeout=60,
        preexec_fn=obey_permissions,
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr
    return done.stderr


@long
@pytest.mark.parametrize("command", ["serve", "migrate", "worker", "backup", "verify", "clean"])
@pytest.mark.parametrize("kept", [slice(50), slice(8_192), slice(-100)], ids=str)
def test_every_command_refuses_a_database_that_is_cut_off(tmp_path, command, kept):
    site = RunningSite(tmp_path).premigrated()
    file = site.data / "medalist.sqlite3"
    file.write_bytes(rest := file.read_bytes()[kept])
    assert f"The database {file} is damaged" in refusal(site, command)
    assert file.read_bytes() == rest


@pytest.mark.slow
def test_a_database_of_which_only_the_start_was_copied_is_named(tmp_path):
    site = RunningSite(tmp_path)
    file = write(site.data / "medalist.sqlite3", b"SQLite format 3\0")
    words = refusal(site, "migrate")
    assert (f"The database {file} is damaged" in words, "`medalist restore`" in words) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("serve", ""),
        *(pytest.param(each, "", marks=long) for each in ("migrate", "worker", "backup", "clean")),
        *(pytest.param("serve", each, marks=long) for each in ("medalist.sqlite3", "incoming", "serve.lock")),
    ],
)
def test_a_read_only_data_folder_is_named(tmp_path, command, name):
    site = RunningSite(tmp_path)
    for file in ("secret-key", "medalist.sqlite3", "serve.lock"):
        write(site.data / file, b"a key" if file == "secret-key" else b"")
    (site.data / "incoming").mkdir()
    (site.data / name).chmod(0o500)
    assert f"This user cannot write to {site.data / name}." in refusal(site, command)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "incoming/scan.nii.gz",
        *(
            pytest.param(each, marks=long)
            for each in ("scratch/thesis/a.tex", "files/ab/a.part", "notes.txt")
        ),
    ],
)
def test_restore_refuses_a_folder_with_other_files_and_writes_nothing_there(tmp_path, name):
    site = RunningSite(tmp_path)
    file = write(site.data / name, b"mine")
    assert f"{site.data} holds files that are not Medalist's, such as {name}" in refusal(
        site, "restore", BACKUP
    )
    assert [path for path in site.data.rglob("*") if path.is_file()] == [file]


@long
def test_restore_takes_a_volume_with_models_and_what_an_earlier_try_left(tmp_path):
    site = RunningSite(tmp_path)
    leftovers = ("incoming/tmpab12_cde", "serve.lock", f".{'0' * 32}.part")
    for name in ("models/judge/config.json", "lost+found/#1", *leftovers):
        write(site.data / name, b"")
    subprocess.run([*MEDALIST, "restore", BACKUP], env=site.environment, check=True)
    assert "has users" in refusal(site, "restore", BACKUP)


def test_a_start_clears_away_only_what_medalist_left(tmp_path, settings):
    digest = "ab" * 32
    ours = [
        "incoming/tmpab12_cde.upload.zip",
        f"files/ab/{digest}.{digest[:32]}.part",
        "scratch/tmpab12_cde/x",
    ]
    others = ["incoming/scan.nii.gz", "incoming/batch/a.png", "files/films/a.part", "scratch/thesis/a.tex"]
    for name in ours + others:
        os.utime(write(tmp_path / name, b"x"), (0, time.time() - 7_200))
    settings.DATA = tmp_path
    data_folder.clear_leftovers(tmp_path)
    Scratch().close()
    assert {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()} == {*others}


def test_only_one_site_at_a_time_is_served_from_a_folder(tmp_path):
    with data_folder.lock_for_serving(tmp_path):
        # `serve` starts its children in this way, and the fork must not release the lock.
        subprocess.run(["true"], preexec_fn=lambda: None, check=True)
        with pytest.raises(data_folder.AlreadyServed), data_folder.lock_for_serving(tmp_path):
            pass
    with data_folder.lock_for_serving(tmp_path):
        assert list(data_folder.foreign_files(tmp_path)) == []
