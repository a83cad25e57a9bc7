"""Compare the encoders' features and scores on a device with the CPU's, and time them against torchmetrics.

Medalist turns TF32 off for its whole process, so torchmetrics runs without it too.
"""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import Dinov2Config, Dinov2Model

from benchmarks.synthesis import timed, with_medalist, with_torchmetrics
from evaluation.contract import Values
from evaluation.runtime.local_context import available_threads
from evaluation.synthesis.features import networks, weights
from tests.support.files import write_folder
from tests.support.images import install_seeded_inception, noise, numbered, saved, synthesis_truth

# Relative differences. float32 keeps seven digits, and TF32 would keep three.
MAX_FEATURE_DIFFERENCE, MAX_SCORE_DIFFERENCE = 1e-4, 1e-3
# With fewer images than features, torchmetrics adds the roots of eigenvalues that are only rounding noise.
MAX_TORCHMETRICS_DIFFERENCE = 1e-2
BATCH = 32  # A worker's default on a GPU.
_DINOV2 = "benchmarks/seeded-dinov2"
_SETTINGS = {"detect_copies": False, "dinov2_model": _DINOV2}  # Copy detection runs on the CPU.


@dataclass(frozen=True)
class Size:
    """The numbers of images, and the size of DINOv2. Inception always has its real size."""

    compared_images: int  # In the submission, and in each of the two reference sets.
    timed_images: int  # In the submission. The Inception Score needs ten.
    timed_references: int
    dinov2_layers: int
    dinov2_width: int


FULL = Size(
    compared_images=64, timed_images=2_000, timed_references=2_000, dinov2_layers=12, dinov2_width=384
)
SMALL = Size(compared_images=2, timed_images=10, timed_references=2, dinov2_layers=1, dinov2_width=64)


def seeded_image(seed: int, side: int) -> bytes:
    """Make a JPEG of 256×256 pixels from `side`×`side` patches of random colours."""
    return saved(Image.fromarray(noise(seed, (side, side, 3))).resize((256, 256)), "JPEG", quality=95)


def write_task(folder: Path, images: int, references: int) -> tuple[Path, Path]:
    """Write a submission and a ground truth whose three sets of images differ in their grain."""
    sets = {
        name: [seeded_image(seed, side) for seed in range(references)]
        for name, side in (("single", 12), ("multi", 32))
    }
    submission = write_folder(
        folder / "submission", numbered(seeded_image(seed, 4) for seed in range(images))
    )
    return submission, write_folder(folder / "truth", synthesis_truth(images, **sets))


def install_seeded_dinov2(root: Path, size: Size) -> Path:
    config = Dinov2Config(
        num_hidden_layers=size.dinov2_layers,
        hidden_size=size.dinov2_width,
        num_attention_heads=size.dinov2_width // 64,
        image_size=518,
    )
    torch.manual_seed(0)
    Dinov2Model(config).save_pretrained(root / "seeded-dinov2")
    return weights.fetch_dinov2({"models": str(root)}, _DINOV2, root / "seeded-dinov2").folder


def compare_features(inception: Path, dinov2: Path, device: torch.device, size: Size) -> list[str]:
    images = [Image.open(io.BytesIO(seeded_image(seed, 8))) for seed in range(size.compared_images)]
    faults = []
    for load, folder in ((networks.Inception, inception), (networks.DinoV2, dinov2)):
        on_cpu, on_device = (
            network.encode([network.prepare(image) for image in images])
            for network in (load(folder, torch.device("cpu")), load(folder, device))
        )
        gap = float((np.linalg.norm(on_device - on_cpu, axis=1) / np.linalg.norm(on_cpu, axis=1)).max())
        faults += _report(f"{load.__name__}'s features", gap, MAX_FEATURE_DIFFERENCE)
    return faults


def compare_scores(folder: Path, device: torch.device, size: Size, patch: pytest.MonkeyPatch) -> list[str]:
    task = write_task(folder, size.compared_images, size.compared_images)
    scores = []
    for cache, name in (("cpu-cache", "cpu"), ("device-cache", str(device))):
        patch.setenv("MEDALIST_CACHE", str(folder / cache))
        patch.setenv("MEDALIST_VERIFIER_DEVICE", name)
        scores.append(with_medalist(*task, **_SETTINGS))
    # Precision, recall, density and coverage are counts, which one tie can move by a whole image.
    names = [
        name
        for name, value in scores[0].items()
        if value and name.startswith(("fid", "fd", "kid", "is_mean"))
    ]
    return _report(", ".join(names), _largest_difference(scores[1], scores[0], names), MAX_SCORE_DIFFERENCE)


def time_against_torchmetrics(
    folder: Path, inception: Path, device: torch.device, size: Size, patch: pytest.MonkeyPatch
) -> list[str]:
    task = write_task(folder, size.timed_images, size.timed_references)
    patch.setenv("MEDALIST_VERIFIER_DEVICE", str(device))
    torch.set_num_threads(available_threads())
    print(f"\nThree FIDs and IS on {device}: {size.timed_images} images against 2 × {size.timed_references}")
    peer_seconds, expected = timed(with_torchmetrics, *task, inception, device=device, batch_size=BATCH)
    print(f"  {'torchmetrics':<44}{peer_seconds:7.1f} s", flush=True)
    for name, settings in {"Inception": {"encoders": "inception"}, "with DINOv2": {}}.items():
        patch.setenv("MEDALIST_CACHE", str(folder / name))
        for state in ("first run", "references cached"):
            seconds, scores = timed(with_medalist, *task, **_SETTINGS, **settings)
            title = f"Medalist, {name}, {state}"
            print(f"  {title:<44}{seconds:7.1f} s  {peer_seconds / seconds:.1f}×", flush=True)
    gap = _largest_difference(scores, expected, [name for name in expected if name.startswith("fid")])
    return _report("FID against torchmetrics", gap, MAX_TORCHMETRICS_DIFFERENCE)


def _largest_difference(scores: Values, expected: Values, names: list[str]) -> float:
    return float(np.max([abs(scores[name] / expected[name] - 1) for name in names]))


def _report(what: str, gap: float, limit: float) -> list[str]:
    """Print a relative difference, and return it as a fault if it is over its limit."""
    line = f"{what}: relative difference {gap:.1e} (limit {limit:.0e})"
    print(f"  {line}", flush=True)
    return [] if gap <= limit else [line]


def run(folder: Path, device: torch.device, size: Size) -> list[str]:
    models = folder / "models"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MEDALIST_VERIFIER_MODELS", str(models))
        patch.setenv("MEDALIST_VERIFIER_IMAGE_BATCH", str(BATCH))
        samples = [io.BytesIO(seeded_image(seed, 8)) for seed in range(2)]
        inception = install_seeded_inception(models, patch, samples)
        dinov2 = install_seeded_dinov2(models, size)
        print(f"\nThe encoders on {device} against the CPU")
        faults = compare_features(inception.parent, dinov2, device, size)
        faults += compare_scores(folder / "compared", device, size, patch)
        return faults + time_against_torchmetrics(folder / "timed", inception, device, size, patch)
