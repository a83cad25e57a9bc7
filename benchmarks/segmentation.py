"""Time Dice and NSD against `surface-distance` and MONAI, from files to numbers.

Each of Medalist's timings covers all of `medalist score` after start-up: listing, digests, headers,
inflating, checking, measuring and aggregating. Nothing is cached from one repetition to the next.
"""

import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
from numpy.typing import NDArray

from tests.support.data import FOLDER
from tests.support.files import gz, nifti, write
from tests.support.scoring import reference, score

DATA = FOLDER / "segmentation"
RUNS = 5
Scorer = Callable[[Path, Path, float], list[float]]  # Gives the NSD of each organ that either map has.


def medalist(submission: Path, truth: Path, tolerance: float, threads: int = 1) -> list[float]:
    result = score(submission, truth, threads=threads, tolerance_mm=tolerance, pictures=0)
    return [part["nsd"] for case in result.cases for part in case.parts.values() if part["nsd"] is not None]


def organ_masks(
    submission: Path, truth: Path
) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.bool_], list[float]]]:
    for path in sorted(truth.iterdir()):
        image = nib.load(path)
        maps = [np.asarray(image.dataobj), np.asarray(nib.load(submission / path.name).dataobj)]
        for label in range(1, 16):
            one, other = (each == label for each in maps)
            if one.any() or other.any():
                yield one, other, [float(step) for step in image.header.get_zooms()]


def surface_distance(submission: Path, truth: Path, tolerance: float) -> list[float]:
    return [
        reference(one, other, spacing, tolerance)["nsd"]
        for one, other, spacing in organ_masks(submission, truth)
    ]


def monai(submission: Path, truth: Path, tolerance: float) -> list[float]:
    # Other benchmarks import this module, and need neither of these.
    import torch
    from monai.metrics import compute_dice, compute_surface_dice

    torch.set_num_threads(1)
    values = []
    for one, other, spacing in organ_masks(submission, truth):
        pair = [torch.from_numpy(mask)[None, None] for mask in (other, one)]
        compute_dice(*pair)
        values.append(
            float(compute_surface_dice(*pair, [tolerance], True, spacing=spacing, use_subvoxels=True))
        )
    return values


def compare(title: str, scorers: dict[str, Scorer], *case: Path | float, runs: int) -> dict[str, float]:
    """Time each scorer on one case, print the results, and return the median seconds by scorer."""
    seconds: dict[str, list[float]] = {name: [] for name in scorers}
    values = {}
    for _ in range(runs):
        for name, scorer in scorers.items():
            started = time.perf_counter()
            values[name] = scorer(*case)
            seconds[name].append(time.perf_counter() - started)
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    print(f"\n{title} (median of {runs})")
    for name, median in medians.items():
        gap = np.abs(np.subtract(values[name], values["surface-distance"])).max()
        ratio = medians["surface-distance"] / median
        print(f"  {name:<20}{median:9.3f} s {ratio:8.1f}×   largest NSD difference {gap:.1e}", flush=True)
        if name.startswith("Medalist") and gap > 1e-9:
            sys.exit("The scores differ.")
    return medians


def hard_cases(folder: Path) -> Iterator[tuple[str, Path, Path, float]]:
    image = nib.load(DATA / "warped/amos_0540.nii.gz")
    truth = write(folder / "truth/amos_0540.nii.gz", (DATA / "truth/amos_0540.nii.gz").read_bytes()).parent
    noise = np.random.default_rng(0).integers(0, 16, image.shape, np.uint8)
    strays = np.asarray(image.dataobj).copy()
    strays[0, 0, 0] = strays[-1, -1, -1] = 6
    for name, voxels in (("Noise", noise), ("Two far-apart stray voxels", strays)):
        submission = write(folder / name / "amos_0540.nii.gz", gz(nifti(voxels, image.affine))).parent
        yield f"{name}, one case", submission, truth, 1
    yield "Noise at 10 mm, one case", folder / "Noise", truth, 10
    yield "Three real cases at 10 mm", DATA / "warped", DATA / "truth", 10


def main() -> None:
    warnings.simplefilter("ignore")
    real = DATA / "warped", DATA / "truth", 1
    medalist(*real)  # Start-up.
    pair: dict[str, Scorer] = {"surface-distance": surface_distance, "Medalist": medalist}
    others: dict[str, Scorer] = {
        "MONAI, subvoxel": monai,
        "Medalist, 2 threads": partial(medalist, threads=2),
    }
    medians = compare("Three real cases at 1 mm", pair | others, *real, runs=RUNS)
    print(f"  A second thread gains {medians['Medalist'] / medians['Medalist, 2 threads']:.2f}×.")
    missed = medians["surface-distance"] / medians["Medalist"] < 200
    with tempfile.TemporaryDirectory() as folder:
        for title, *case in hard_cases(Path(folder)):
            hard = compare(title, pair, *case, runs=1)
            missed |= hard["Medalist"] > hard["surface-distance"]
    sys.exit("A target was missed." if missed else 0)


if __name__ == "__main__":
    main()
