"""Time the reconstruction kind against plain scikit-image, from files to numbers, and compare their memory.

Both score one generated CT by SynthRAD2023's rules. Give another size as `python -m benchmarks.reconstruction
512 512 300`; plain scikit-image needs about 90 bytes per voxel, and is left out if the machine lacks that.
"""

import json
import math
import sys
import tempfile
import time
from pathlib import Path

import nibabel as nib
import numpy as np
import psutil
import skimage.metrics  # noqa: F401  # Both ways need it, so its import is not timed.

from tests.evaluation.reconstruction.support import by_synthrad_rules, volume
from tests.support.files import write
from tests.support.memory import run_watched
from tests.support.scoring import score

DEFAULT_SIZE = (448, 320, 120)
PLAIN_BYTES_PER_VOXEL = 90
WAYS = ("scikit-image", "medalist, 1 thread", "medalist, 2 threads")


def write_case(folder: Path, width: int, height: int, slices: int) -> None:
    """Write a noisy elliptic body that fills half of the volume, its mask, and a prediction."""
    random = np.random.default_rng(0)
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    mask = np.broadcast_to(x**2 + y**2 < 0.64, (slices, height, width))
    true = np.where(mask, random.integers(-100, 200, mask.shape, np.int16), np.int16(-1024))
    predicted = true + 50 * random.standard_normal(mask.shape, np.float32)
    write(folder / "truth/a/ct.nii.gz", volume(true))
    write(folder / "truth/a/mask.nii.gz", volume(mask.astype(np.uint8)))
    write(folder / "sent/a.nii.gz", volume(predicted))


def measure(way: str, folder: Path) -> None:
    start, cpu_start = time.perf_counter(), time.process_time()
    if way == "scikit-image":
        names = ("truth/a/ct.nii.gz", "sent/a.nii.gz", "truth/a/mask.nii.gz")
        metrics = by_synthrad_rules(
            *(nib.load(folder / name).get_fdata(dtype=np.float32).T for name in names)
        )
    else:
        settings = {"preset": "synthrad2023", "pictures": 0, "threads": WAYS.index(way)}
        metrics = score(folder / "sent", folder / "truth", kind="reconstruction", **settings).metrics
    times = time.perf_counter() - start, time.process_time() - cpu_start
    print(json.dumps([*times, {name: float(value) for name, value in metrics.items()}]))


def main(size: tuple[int, ...]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_case(Path(folder), *size)
        available = psutil.virtual_memory().available
        for way in WAYS:
            if way == "scikit-image" and PLAIN_BYTES_PER_VOXEL * math.prod(size) > available / 2:
                print(f"{way:20} left out, for lack of memory")
                continue
            run = run_watched([sys.executable, "-m", "benchmarks.reconstruction", way, folder], cap=available)
            seconds, cpu_seconds, metrics = json.loads(run.stdout)
            values = "  ".join(f"{name} {value:.7f}" for name, value in metrics.items())
            print(
                f"{way:20} {seconds:5.1f} s ({cpu_seconds:4.1f} s of CPU) {run.peak / 1e6:6.0f} MB  {values}"
            )


if __name__ == "__main__":
    if len(sys.argv) == 3:
        measure(sys.argv[1], Path(sys.argv[2]))
    else:
        main(tuple(map(int, sys.argv[1:])) or DEFAULT_SIZE)
