"""Time HD95 and the lesion metrics against plain implementations, from files to numbers, on one thread."""

import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import nibabel as nib
import numpy as np
import surface_distance
from numpy.typing import NDArray
from scipy import ndimage

from tests.evaluation.segmentation.metrics.definitions import lesion_wise
from tests.support.data import FOLDER
from tests.support.files import gz, nifti, write
from tests.support.memory import run_watched
from tests.support.scoring import score

DATA = FOLDER / "segmentation"
RUNS = 5
MEMORY_CAP = 2 * 10**9
BRATS_SHAPE = (240, 240, 155)
BRATS_REGIONS = ([1, 2, 3], [1, 3], [3])
NOISE_METRICS = (
    "dice,nsd,hd95,assd,false_positive_volume,false_negative_volume,lesion_count_difference,lesion_f1,"
    "lesion_dice,lesion_hd95,panoptic_quality"
)


def medalist(submission: Path, truth: Path, **settings: object) -> list[float]:
    result = score(submission, truth, pictures=0, **settings)
    parts = [part for case in result.cases for part in case.parts.values()]
    return [value for part in parts for value in part.values() if value is not None]


def reference_surfaces(submission: Path, truth: Path) -> list[float]:
    values = []
    for path in sorted(truth.iterdir()):
        image = nib.load(path)
        maps = [np.asarray(image.dataobj), np.asarray(nib.load(submission / path.name).dataobj)]
        for label in range(1, 16):
            one, other = (each == label for each in maps)
            if one.any() and other.any():
                spacing = np.array(image.header.get_zooms(), float)
                distances = surface_distance.compute_surface_distances(one, other, spacing)
                values += [
                    surface_distance.compute_dice_coefficient(one, other),
                    surface_distance.compute_surface_dice_at_tolerance(distances, 1),
                    surface_distance.compute_robust_hausdorff(distances, 95),
                ]
            elif one.any() or other.any():
                values += [0, 0, 374]
    return values


def reference_lesions(submission: Path, truth: Path) -> list[float]:
    maps = [np.asarray(nib.load(folder / "case.nii.gz").dataobj) for folder in (truth, submission)]
    values = []
    for labels in BRATS_REGIONS:
        scores = lesion_wise(
            *(np.isin(each, labels) for each in maps), (1, 1, 1), dilations=3, negligible_mm3=50
        )
        values += [scores["lesion_dice"], scores["lesion_hd95"]]
    return values


def glioma(seed: int) -> NDArray[np.uint8]:
    """Draw a rough tumour of about 100 ml with two satellites. Another seed roughens the same tumour
    otherwise.
    """
    grid = np.indices(BRATS_SHAPE, np.float32, sparse=True)
    lesions = [((140, 110, 80), 29), ((80, 160, 60), 9), ((100, 60, 110), 6)]
    radii = [
        np.sqrt(sum((axis - at) ** 2 for axis, at in zip(grid, centre, strict=True))) / size
        for centre, size in lesions
    ]
    depth = np.minimum.reduce(radii)
    for number, sigma, strength in ((0, 5, 0.12), (seed, 2, 0.04)):
        field = ndimage.gaussian_filter(np.random.default_rng(number).normal(size=BRATS_SHAPE), sigma)
        depth = depth + strength * field / field.std()
    return np.select([depth < 0.45, depth < 0.7, depth < 1], [1, 3, 2]).astype(np.uint8)


def compare(title: str, ours: Callable[[], list[float]], theirs: Callable[[], list[float]]) -> float:
    """Time two scorers in turn, print their median times, and return how many times as fast ours is."""
    ours()  # Start-up.
    seconds: list[list[float]] = [[], []]
    for _ in range(RUNS):
        values = []
        for times, scorer in zip(seconds, (ours, theirs), strict=True):
            started = time.perf_counter()
            values.append(scorer())
            times.append(time.perf_counter() - started)
    fast, slow = map(statistics.median, seconds)
    gap = np.abs(np.subtract(*values)).max()
    print(
        f"{title}: {fast:.3f} s against {slow:.2f} s, {slow / fast:.0f}×; largest difference {gap:.1e}",
        flush=True,
    )
    if gap > 1e-9:
        sys.exit("The scores differ.")
    return slow / fast


def time_noise(title: str, voxels: NDArray[np.uint8], truth: Path, folder: Path) -> None:
    """Score a noisy prediction by every metric but clDice with `medalist score`, and print its time and peak
    memory.
    """
    [case] = truth.iterdir()
    submission = write(folder / case.name, gz(nifti(voxels, nib.load(case).affine))).parent
    command = [sys.executable, "-m", "challenge.cli", "score", "segmentation", submission, "--truth", truth]
    started = time.perf_counter()
    run = run_watched([*command, f"--set=metrics={NOISE_METRICS}", "--set=pictures=0"], cap=MEMORY_CAP)
    seconds, megabytes = time.perf_counter() - started, run.peak / 1e6
    if run.returncode:
        sys.exit("The noise was not scored.")
    components = sum(ndimage.label(voxels == label, np.ones((3, 3, 3)))[1] for label in np.unique(voxels)[1:])
    print(f"{title} ({components:,} components): {seconds:.1f} s, {megabytes:.0f} MB", flush=True)


def main() -> None:
    warnings.simplefilter("ignore")
    real = DATA / "warped", DATA / "truth"
    surfaces = compare(
        "Dice, NSD and HD95 of three real cases",
        lambda: medalist(*real, metrics=["dice", "nsd", "hd95"], worst_distance_mm=374),
        lambda: reference_surfaces(*real),
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        submission, truth = (
            write(folder / str(seed) / "case.nii.gz", gz(nifti(glioma(seed)))).parent for seed in (1, 2)
        )
        lesions = compare(
            "Lesion-wise Dice and HD95 of a BraTS-sized case",
            lambda: medalist(
                submission, truth, preset="brats2023-gli", metrics=["lesion_dice", "lesion_hd95"]
            ),
            lambda: reference_lesions(submission, truth),
        )
        rng = np.random.default_rng(0)
        time_noise(
            "Dense noise, BraTS-sized", rng.integers(0, 4, BRATS_SHAPE, np.uint8), truth, folder / "noise"
        )
        dots = np.zeros(BRATS_SHAPE, np.uint8)
        dots[::2, ::2, ::2] = 1
        time_noise("Separate dots, BraTS-sized", dots, truth, folder / "dots")
        ct = write(folder / "ct/amos_0001.nii.gz", (DATA / "truth/amos_0001.nii.gz").read_bytes())
        shape = nib.load(ct).shape
        dust = rng.integers(1, 16, shape, np.uint8) * (rng.random(shape, np.float32) < 0.02)
        time_noise("Dust of 15 labels on a real CT", dust, ct.parent, folder / "dust")
    sys.exit("A target was missed." if surfaces < 30 or lesions < 20 else 0)


if __name__ == "__main__":
    main()
