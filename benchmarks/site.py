"""Measure the time and memory from an accepted upload to the leaderboard, on an embedded site."""

import statistics
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from zlib_ng import gzip_ng

from tests.support.data import FOLDER
from tests.support.files import nifti, write
from tests.support.memory import watching
from tests.support.running_site import RunningSite
from tests.support.scoring import score
from tests.support.servers import wait_for

CASES = ("amos_0001", "amos_0013", "amos_0540")


@cache
def real(side: str, case: str) -> tuple[Any, Any]:
    image = nib.load(FOLDER / "segmentation" / side / f"{case}.nii.gz")
    return np.asarray(image.dataobj), image.affine


def write_map(stream: Any, slices: Iterator[Any], shape: tuple[int, ...], dtype: Any, affine: Any) -> None:
    header = nib.Nifti1Image(np.zeros((1, 1, 1), dtype), affine).header
    header.set_data_shape(shape)
    with gzip_ng.GzipFile(fileobj=stream, mode="wb", compresslevel=3) as file:
        header.write_to(file)
        for each in slices:
            file.write(each.astype(dtype, copy=False).tobytes("F"))


def shifted_cases(path: Path, side: str, count: int) -> Path:
    """Write a zip of the real cases in turn, each moved by its own offset.

    Predictions slip by up to a voxel.
    """
    with zipfile.ZipFile(path, "w") as archive:
        for number in range(count):
            voxels, affine = real(side, CASES[number % 3])
            slip = number % 2 if side == "warped" else 0
            shift = (number // 3 % 22 - 11 + slip, number // 66 - 11)
            slices = (np.roll(voxels[..., z], shift, (0, 1)) for z in range(voxels.shape[2]))
            with archive.open(f"amos_{number:04}.nii.gz", "w") as stream:
                write_map(stream, slices, voxels.shape, voxels.dtype, affine)
    return path


def largest_case(path: Path, side: str) -> Path:
    """Write a zip of one real 768×768 case, stretched to 512 slices and saved as float64."""
    voxels, affine = real(side, CASES[0])
    slices = (voxels[..., z * voxels.shape[2] // 512] for z in range(512))
    with zipfile.ZipFile(path, "w") as archive, archive.open("amos_0001.nii.gz", "w") as stream:
        write_map(stream, slices, (768, 768, 512), np.float64, affine @ np.diag([1, 1, 90 / 512, 1]))
    return path


def time_until_ranked(site: RunningSite, task: str, submission_file: Path) -> tuple[float, int]:
    """Return the seconds from an upload until the leaderboard shows it, and the worker's peak memory in
    bytes.
    """
    with watching(site.worker("cpu").pid) as seen, submission_file.open("rb") as stream:
        submission, started = site.submit(task, stream, submission_file.name), time.perf_counter()
        wait_for(
            lambda: submission in site.get(f"{task}/leaderboard").text, seconds=900, what="the leaderboard"
        )
        return time.perf_counter() - started, seen.peak


def measure(site: RunningSite, title: str, make: Any, *arguments: int) -> tuple[float, int]:
    with ThreadPoolExecutor(2) as pool:
        truth, submission_file = pool.map(
            lambda side: make(site.folder / f"{side}.zip", side, *arguments), ("truth", "warped")
        )
    task = site.add_task("segmentation", truth, slug=f"t{time.time_ns()}")
    seconds, peak = time_until_ranked(site, task, submission_file)
    print(f"{title:<24}{seconds:7.2f} s {peak / 1e6:6.0f} MB", flush=True)
    return seconds, peak


def site_overhead(site: RunningSite) -> float:
    """Return the seconds that the site adds to the scoring of a tiny submission."""
    voxels = np.ones((16, 16, 16), np.uint8)
    truth = write(site.folder / "tiny/a.nii", nifti(voxels))
    task, added = site.add_task("segmentation", truth, slug="tiny", quota=None), []
    # Each submission is better than the last, so that it shows on the leaderboard.
    for size in range(1, 11):
        submission_file = write(site.folder / "a.nii", nifti(voxels * (np.arange(16) < size)))
        score(submission_file, truth)
        started = time.perf_counter()
        score(submission_file, truth)
        alone = time.perf_counter() - started
        added.append(time_until_ranked(site, task, submission_file)[0] - alone)
    print(f"A tiny submission: the site adds {statistics.median(added):.2f} s (median of 10).", flush=True)
    return statistics.median(added)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, RunningSite(Path(folder)) as site:
        added = site_overhead(site.start())  # It also warms the worker.
        usual, usual_peak = measure(site, "140 cases", shifted_cases, 140)
        _, largest_peak = measure(site, "768×768×512, float64", largest_case)
        tenfold, tenfold_peak = measure(site, "1,400 cases", shifted_cases, 1_400)
    print(f"Tenfold takes {tenfold / usual:.1f}× the time and {tenfold_peak / usual_peak:.2f}× the memory.")
    met = added < 1 and usual < 15 and max(usual_peak, largest_peak, tenfold_peak) < 1e9
    sys.exit(0 if met else "A target was missed.")


if __name__ == "__main__":
    main()
