"""Encoder models for tests, and images and ground truths to score with them."""

import hashlib
import io
import os
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from PIL import Image

from evaluation.runtime import models
from evaluation.synthesis.features import weights
from evaluation.synthesis.settings import DINOV2_SMALL
from tests.support.data import real_data
from tests.support.judges import FOLDER
from tests.support.tiers import needs

ENVIRONMENT = {"MEDALIST_VERIFIER_MODELS": str(FOLDER)}
TINY, RED, BLUE = "tests/tiny-dinov2", (200, 40, 40), (40, 40, 200)
_TWICE = "clb0lbwz5dot0086uaj1e75nt.jpg"  # The same photograph as cl8k2u1qp1f270832ae0546r5.jpg.


@cache
def dinov2():
    needs("a model")
    FOLDER.mkdir(exist_ok=True)
    with FileLock(FOLDER / "dinov2-lock"):
        try:
            return models.installed(FOLDER, DINOV2_SMALL) or weights.fetch_dinov2({"models": str(FOLDER)})
        except models.CannotFetch as error:
            return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


@cache
def tiny_dinov2():
    """Install a tiny seeded DINOv2 and return its settings, for tests that need features of any quality."""
    dinov2()
    with FileLock(FOLDER / "dinov2-lock"), tempfile.TemporaryDirectory() as folder:
        if not models.installed(FOLDER, TINY):
            import torch
            from transformers import Dinov2Config, Dinov2Model

            torch.manual_seed(0)
            config = Dinov2Config(
                hidden_size=16,
                num_hidden_layers=1,
                num_attention_heads=1,
                patch_size=56,
                initializer_range=0.1,
            )
            Dinov2Model(config).save_pretrained(folder)
            weights.fetch_dinov2({"models": str(FOLDER)}, TINY, Path(folder))
    return {"encoders": "dinov2", "dinov2_model": TINY}


def tinted(seed, colour=RED):
    """Return a PNG of noise around a colour, which even the tiny model can tell from other colours."""
    return saved((noise(seed) // 5 + colour).astype(np.uint8))


def prompts_truth(red=12, blue=12):
    """Build a prompt task's ground truth in which red images show a tube, and no image shows the pylorus."""
    files = {f"known/red{n}.png": tinted(n) for n in range(red)}
    files |= {f"known/blue{n}.png": tinted(n, BLUE) for n in range(blue)}
    rows = (
        f"Generate an image {'containing tube' if 'red' in name else 'with no instruments'}.;{name[6:]}\r\n"
        for name in files
    )
    return files | {
        "prompt-gt.csv": f"Prompt;Filename\r\n{''.join(rows)}".encode(),
        "targets.csv": b"target,category,value,par\ntube,instrument,tube,2\npylorus,landmark,pylorus,3\n",
        **numbered([saved(noise(n)) for n in range(100, 103)], "references/single/{}.png"),
    }


def prompts_run(seed, colours, tube="a tube", pylorus="the pylorus"):
    """Build a submission with tube images in the given colours, and as many grey images for the pylorus."""
    files = numbered([tinted(seed + n, colour) for n, colour in enumerate(colours)], "tube/{}.png")
    files |= numbered([tinted(seed + 50 + n, (99, 99, 99)) for n in range(len(colours))], "pylorus/{}.png")
    return files | {"prompts.csv": f"target,prompt\ntube,{tube}\npylorus,{pylorus}\n".encode()}


def real_images():
    """List distinct real photographs in a seeded random order, since their names are sorted by content."""
    paths = sorted(path for path in real_data("synthesis/real").iterdir() if path.name != _TWICE)
    return [paths[row] for row in np.random.default_rng(0).permutation(len(paths))]


def saved(image, format="PNG", **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def noise(seed, shape=(20, 30, 3)):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def numbered(files, name="{:04}.png", start=1):
    return {
        name.format(number): each if isinstance(each, bytes) else each.read_bytes()
        for number, each in enumerate(files, start)
    }


def synthesis_truth(prompts, *, known=(), **sets):
    files = {"prompts.txt": "".join(f"Prompt {number}.\n" for number in range(1, prompts + 1)).encode()}
    for folder, images in {"known": known, **{f"references/{name}": s for name, s in sets.items()}}.items():
        files |= numbered(images, f"{folder}/r{{:04}}.png")
    return files


def write_seeded_inception(path, samples=None):
    """Write random Inception weights that give each image its own features, and return their SHA-256.

    The classifier is scaled to `samples`, which are image files. By default they are two real photographs.
    """
    needs("a model")
    import torch
    from torch_fidelity import FeatureExtractorInceptionV3

    class Unloaded(FeatureExtractorInceptionV3):
        def load_state_dict(self, _):
            pass

    torch.save({}, path)
    torch.manual_seed(0)
    network = Unloaded("seeded", ["2048"], str(path))
    for module in network.modules():
        if isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight, nonlinearity="relu")
    network.Conv2d_1a_3x3.conv.weight *= 20
    pictures = [np.array(Image.open(each).resize((299, 299))) for each in samples or real_images()[:2]]
    (features,) = network(torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2))
    # What all images share would otherwise pick one class for all of them.
    shared, classes = features.mean(dim=0) / features.mean(dim=0).norm(), torch.randn(1008, 2048)
    network.fc.weight.copy_(
        (classes - torch.outer(classes @ shared, shared)) * 60 / features.mean(dim=0).norm()
    )
    torch.save(network.state_dict(), path)
    return hashlib.sha256(path.read_bytes()).hexdigest()


def install_seeded_inception(root, patch, samples=None):
    """Install the seeded Inception weights, and patch Medalist to accept them as the official ones."""
    (root / "seeded").mkdir(parents=True)
    path = root / "seeded" / weights.INCEPTION_FILE
    patch.setattr(weights, "INCEPTION_SHA256", write_seeded_inception(path, samples))
    patch.setattr(weights, "_INCEPTION_BYTES", path.stat().st_size)
    weights.fetch_inception({"models": str(root)}, path)
    return path
