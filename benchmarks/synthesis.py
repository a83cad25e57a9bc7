"""Time three FIDs and IS against torchmetrics, measure what DINOv2 and copy detection add, and the memory.

Both sides get the same seeded Inception weights, files, threads and batch size.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
import psutil
import pytest
import torch
from PIL import Image
from torchmetrics.image.fid import FrechetInceptionDistance, NoTrainInceptionV3
from torchmetrics.image.inception import InceptionScore

from evaluation.contract import Values
from evaluation.intake import open_bundle
from evaluation.pipeline import kinds, scoring
from evaluation.pipeline.rubric import make_rubric
from evaluation.runtime.local_context import available_threads, local_context
from evaluation.synthesis.features import weights
from tests.support.files import write, write_folder, zipped
from tests.support.images import (
    dinov2,
    install_seeded_inception,
    numbered,
    real_images,
    saved,
    synthesis_truth,
)
from tests.support.memory import run_watched

COUNT, BATCH = 200, 10
T = TypeVar("T")


def distinct_images(count: int) -> list[bytes]:
    """Make distinct test images by cutting the few real ones into quarters that do not overlap."""
    images, paths = [], real_images()
    for number in range(count):
        path, quarter = paths[number // 4 % len(paths)], number % 4
        image = Image.open(path).resize((512, 512))
        left, top = quarter % 2 * 256, quarter // 2 * 256
        images.append(
            saved(
                image.crop((left, top, left + 256, top + 256)).rotate(90 * (number // 4 // len(paths))),
                "JPEG",
                quality=95,
            )
        )
    return images


def with_torchmetrics(
    submission: Path, truth: Path, path: Path, *, device: torch.device | str = "cpu", batch_size: int = BATCH
) -> dict[str, float]:
    def batches(folder: Path) -> Iterator[torch.Tensor]:
        files = sorted(folder.rglob("*.png"))
        for start in range(0, len(files), batch_size):
            pixels = np.stack([np.asarray(Image.open(each)) for each in files[start : start + batch_size]])
            yield torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2)

    metrics = {}
    for name, folder in {
        "single": "references/single",
        "multi": "references/multi",
        "both": "references",
    }.items():
        metric = FrechetInceptionDistance(feature_extractor_weights_path=str(path), antialias=False)
        metric.to(device)
        for real, images in ((False, submission), (True, truth / folder)):
            for batch in batches(images):
                metric.update(batch, real=real)
        metrics[f"fid_{name}"] = metric.compute().item()
    score = InceptionScore(NoTrainInceptionV3("inception", ["logits_unbiased"], str(path), antialias=False))
    score.to(device)
    for batch in batches(submission):
        score.update(batch)
    return metrics | {"is_mean": score.compute()[0].item()}


def with_medalist(submission: Path, truth: Path, **settings: object) -> Values:
    kinds.load.cache_clear()  # torchmetrics loads its weights afresh too.
    with local_context("synthesis") as context, open_bundle(truth) as files:
        return scoring.score(make_rubric("synthesis", files, settings, context), submission, files, context)[
            "all"
        ].metrics


def timed(function: Callable[..., T], *arguments: object, **settings: object) -> tuple[float, T]:
    started = time.perf_counter()
    result = function(*arguments, **settings)
    return time.perf_counter() - started, result


def speed(folder: Path, images: list[bytes], path: Path) -> None:
    submission = write_folder(folder / "run", numbered(images[:COUNT]))
    sets = {"single": images[COUNT : 2 * COUNT], "multi": images[2 * COUNT : 3 * COUNT]}
    truth = write_folder(folder / "truth", synthesis_truth(COUNT, **sets))
    torch.set_num_threads(available_threads())
    torchmetrics_seconds, expected = timed(with_torchmetrics, submission, truth, path)
    print(f"{'torchmetrics':<28} {torchmetrics_seconds:6.1f} s  {expected}", flush=True)
    steps = {
        "Inception": {"encoders": "inception", "detect_copies": False},
        "with DINOv2": {"detect_copies": False},
        "with copy detection": {},
    }
    for number, (name, settings) in enumerate(steps.items()):
        os.environ["MEDALIST_CACHE"] = str(folder / f"cache-{number}")
        for state, target in (("first run", 2), ("kept", 5)):
            seconds, metrics = timed(with_medalist, submission, truth, **settings)
            error = max(
                abs(metrics[each] / expected[each] - 1) for each in expected if each.startswith("fid")
            )
            goal = "" if number else f" (target {target}×)"
            print(
                f"{f'{name}, {state}':<28} {seconds:6.1f} s  {torchmetrics_seconds / seconds:4.1f}×{goal}  "
                f"FID within {error:.1e}",
                flush=True,
            )


def memory(folder: Path, images: list[bytes]) -> None:
    """Print the peak memory of scoring with both encoders and copy detection, in fresh processes."""
    for count in (COUNT, 10 * COUNT):
        sets = {"single": images[COUNT : 2 * COUNT], "multi": images[2 * COUNT : 3 * COUNT]}
        truth = write(folder / "truth.zip", zipped(synthesis_truth(count, **sets)))
        submission = write(
            folder / "run.zip", zipped(numbered([*images[:COUNT], *images[3 * COUNT :]][:count]))
        )
        command = [sys.executable, "-m", "benchmarks.synthesis", submission, truth, weights.INCEPTION_SHA256]
        seconds, done = timed(run_watched, command, cap=psutil.virtual_memory().total)
        features = count * (2_048 + 384 + 1_024) * 4
        assert done.returncode == 0
        print(
            f"{count:>5} images: {seconds:5.0f} s, peak {done.peak / 1e6:5.0f} MB, features "
            f"{features / 1e6:.0f} MB",
            flush=True,
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder = Path(name)
        os.environ |= {
            "MEDALIST_VERIFIER_MODELS": str(folder / "models"),
            "MEDALIST_VERIFIER_IMAGE_BATCH": str(BATCH),
        }
        path = install_seeded_inception(folder / "models", patch)
        weights.fetch_dinov2({"models": str(folder / "models")}, source=dinov2().folder)
        images = distinct_images(12 * COUNT)
        speed(folder, images, path)
        memory(folder, images)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        weights.INCEPTION_SHA256 = sys.argv[3]
        with_medalist(Path(sys.argv[1]), Path(sys.argv[2]))
    else:
        main()
