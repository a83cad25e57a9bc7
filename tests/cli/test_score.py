"""`medalist score`, as a process."""

import csv
import json
import os
import pty
import struct
import subprocess
import sys
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from zlib_ng import gzip_ng

from challenge.cli.score import read_assignments
from evaluation.segmentation.settings import SegmentationSettings
from tests.support.data import real_data
from tests.support.files import gz, nifti, patched, write, write_folder, zipped
from tests.support.memory import run_watched
from tests.support.scoring import score

COMMAND = [sys.executable, "-m", "challenge.cli", "score"]
MAP = nifti(np.ones((4, 4, 4), np.uint8))


def run(*arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture
def truth(tmp_path):
    return write_folder(tmp_path / "truth", {"a.nii": MAP})


def read_until_closed(screen):
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as stream, suppress(OSError):  # Linux ends a terminal with EIO.
        while data := stream.read(1 << 16):
            shown += data
    return shown


@pytest.mark.slow
def test_table_shows_cases_organs_and_groups_and_a_terminal_shows_progress():
    data = real_data("segmentation")
    screen, terminal = pty.openpty()
    with ThreadPoolExecutor(1) as pool:
        # The terminal is read all along, since a command blocks once its terminal's buffer is full.
        shown = pool.submit(read_until_closed, screen)
        try:
            done = subprocess.run(
                [*COMMAND, "segmentation", data / "warped", "--truth", data / "truth"],
                stdout=subprocess.PIPE,
                stderr=terminal,
                text=True,
                env=os.environ | {"TERM": "xterm"},
                check=True,
            )
        finally:
            os.close(terminal)
    rows = [" ".join(row.split()) for row in done.stdout.splitlines()]
    assert {"Overall 0.8955 0.8363", "CT 0.9086 0.8768", "amos_0013 0.9134 0.8978"} <= set(rows)
    assert any(row.startswith("liver 0.9725") for row in rows)
    assert b"Scoring" in shown.result()


@pytest.mark.slow
def test_json_is_the_result_alone_and_needs_no_django(truth):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "segmentation", truth, "--truth", truth, "--json"],
        capture_output=True,
        text=True,
    )
    result = json.loads(done.stdout)
    assert (done.returncode, result["format"], result["metrics"]) == (0, 1, {"dice": 1, "nsd": 1})
    assert result["cases"][0]["parts"] == {"1": {"dice": 1, "nsd": 1}}
    assert result["provenance"]["truth_sha256"] == result["provenance"]["submission_sha256"]
    assert "django" not in done.stderr


@pytest.mark.slow
def test_table_prints_on_an_ascii_console(truth, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert "Overall" in run("segmentation", truth, "--truth", truth).stdout


@pytest.mark.slow
def test_invalid_submission_exits_3_and_its_name_stays_text(truth, tmp_path):
    sent = write(tmp_path / "[red]x[b].txt", b"notes")
    done = run("segmentation", sent, "--truth", truth)
    assert done.returncode == 3
    assert "[red]x[b].txt is neither an archive nor a label map" in done.stdout


@pytest.mark.parametrize(
    ("kind", "arguments", "words"),
    [
        ("nothing", [], "Installed kinds: "),
        ("segmentation", ["--set", "tolerance=2"], "no such setting"),
        ("segmentation", ["--set", "tolerance_mm"], "KEY=VALUE"),
        ("segmentation", ["--set", "exclude=typo"], "The ground truth cannot be used"),
        ("segmentation", ["--split", "private"], "has no such split of its cases. Choose from all"),
    ],
)
def test_wrong_usage_exits_2(truth, kind, arguments, words):
    done = run(kind, truth, "--truth", truth, "--json", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in " ".join(done.stderr.replace("│", " ").split())  # The message is wrapped in a box.


@pytest.mark.parametrize(
    ("assignment", "value"),
    [
        ("tolerance_mm=2", 2),
        ('tolerance_mm={"liver": 2}', {"liver": 2}),
        ("missing=zero", "zero"),
        ("exclude=a", ["a"]),
        ("exclude=1.10", ["1.10"]),
        ("exclude=a, b", ["a", "b"]),
        ('exclude="a,b"', ["a,b"]),
        ('exclude=["a"]', ["a"]),
        ("exclude=", []),
        ('groups={"grouping": "g", "name": "n"}', [{"grouping": "g", "name": "n"}]),
    ],
)
def test_set_reads_json_text_and_lists(assignment, value):
    assert read_assignments([assignment], SegmentationSettings) == {assignment.partition("=")[0]: value}


def huge_file(path):
    with path.open("wb") as file:
        file.truncate(10 * 10**9 + 1)


def million_entries(path):
    """A zip whose end record owns up to one entry only."""
    one = zipped({"a": b""}, zipfile.ZIP_STORED)
    start, end = one.index(b"PK\x01\x02"), one.index(b"PK\x05\x06")
    directory = one[start:end] * 10**6
    record = struct.pack("<4s4H2LH", b"PK\x05\x06", 0, 0, 1, 1, len(directory), start, 0)
    path.write_bytes(one[:start] + directory + record)


def many_tar_entries(path):
    with gzip_ng.open(path, "wb") as file:
        file.write(tarfile.TarInfo("__MACOSX/a").tobuf() * 200_001)


def tar_declaring(size):
    info = tarfile.TarInfo("a.nii")
    info.size = size
    return lambda path: path.write_bytes(gz(info.tobuf(tarfile.GNU_FORMAT) + bytes(10**7)))


def nifti_with(data):
    return lambda path: path.write_bytes(zipped({"a.nii.gz": data}))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (huge_file, "over the limit of 10 GB"),
        (million_entries, "more than 200,000 entries"),
        pytest.param(many_tar_entries, "more than 200,000 entries", marks=pytest.mark.long),
        (tar_declaring(51 * 10**9), "unpacks to more than 50 GB"),
        (tar_declaring(9 * 10**9), "expands to more than 8 GB"),
        (nifti_with(gz(patched(MAP, dim=[3, 4000, 4000, 4000, 1, 1, 1, 1]))), "declares 4000×4000×4000"),
        (nifti_with(gz(MAP) + gz(bytes(10**7)) * 2000), "more voxels than its header declares"),
    ],
)
@pytest.mark.slow
def test_input_past_a_real_limit_is_refused_under_a_memory_cap(truth, tmp_path, make, words):
    make(path := tmp_path / "upload")
    done = run_watched([*COMMAND, "segmentation", path, "--truth", truth], cap=500 * 10**6)
    assert done.returncode == 3
    assert words in done.stdout


@pytest.mark.slow
def test_csv_has_a_row_per_case_and_region(tmp_path):
    def line(*labels):
        return nifti(np.array(labels, np.uint8).reshape(-1, 1, 1), np.diag([10, 10, 10, 1]))

    truth = write_folder(tmp_path / "truth", {"amos_0001.nii": line(1, 1, 0), "=2.nii": line(1, 2, 2)})
    sent = write_folder(tmp_path / "sent", {"amos_0001.nii": line(1, 0, 0), "=2.nii": line(1, 2, 2)})
    settings = ["--set", "metrics=iou,volume_difference,cldice,pooled_dice", "--csv", tmp_path / "scores.csv"]
    assert run("segmentation", sent, "--truth", truth, *settings).returncode == 0
    with (tmp_path / "scores.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    assert rows == [
        ["case", "region", "modality", "iou", "volume_difference", "cldice"],
        ["'=2", "", "", "", "", "1.0"],
        ["'=2", "1", "", "1.0", "0.0", ""],
        ["'=2", "2", "", "1.0", "0.0", ""],
        ["amos_0001", "", "CT", "", "", str(2 * 1 * 0.5 / (1 + 0.5))],
        ["amos_0001", "1", "CT", "0.5", "1.0", ""],
        ["amos_0001", "2", "CT", "", "", ""],
    ]


def test_csv_in_a_folder_that_does_not_exist_is_refused_before_scoring(truth):
    done = run("segmentation", truth, "--truth", truth, "--csv", truth / "nowhere/scores.csv")
    assert (done.returncode, done.stdout) == (2, "")
    assert "--csv" in done.stderr


@pytest.mark.slow
def test_scoring_with_compiled_kernels_imports_no_slow_library(tmp_path):
    labels = np.zeros((8, 8, 8), np.uint8)
    labels[2:6, 2:6, 2:6] = 1
    expected = write(tmp_path / "truth/a.nii.gz", gz(nifti(labels)))
    shifted = write(tmp_path / "submission/a.nii.gz", gz(nifti(np.roll(labels, 1, axis=0))))
    assert score(shifted, expected).metrics["dice"] == 0.75  # This compiles them, if that is still needed.
    command = [sys.executable, "-X", "importtime", "-m", "challenge.cli", "score", "segmentation", shifted]
    done = subprocess.run([*command, "--truth", expected, "--json"], capture_output=True, text=True)
    assert json.loads(done.stdout)["metrics"]["dice"] == 0.75
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numba" in imported
    assert imported.isdisjoint({"nibabel", "pydicom", "scipy.linalg", "scipy.ndimage", "chardet"})
