"""Compute FID, KID and related metrics from image features, in float64.

A set that is too small gives None.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.floating]  # Features, with one row for each image.
NEIGHBOURS = 5  # For precision, recall, density and coverage.
SPLITS = 10  # For the Inception Score.
SUBSETS = 100  # For KID.
_BLOCK = 512  # This many rows of an all-pairs matrix are held at once.


@dataclass(frozen=True)
class Gaussian:
    """The mean and covariance of a set of image features."""

    mean: Rows
    root: Rows  # rootᵀ·root is the sample covariance.

    @classmethod
    def of(cls, features: Rows) -> "Gaussian | None":
        """Fit a Gaussian to image features. Return None for fewer than two images."""
        if len(features) < 2:
            return None
        mean = features.mean(axis=0, dtype=np.float64)
        root = (features - mean) / np.sqrt(len(features) - 1)
        return cls(mean, np.asarray(np.linalg.qr(root, mode="r")) if len(root) > len(mean) else root)


def frechet_distance(a: Gaussian | None, b: Gaussian | None) -> float | None:
    """Compute the Fréchet distance between two Gaussians, or return None if either is missing.

    The trace of the matrix root is taken from singular values, so singular covariances do no harm.
    """
    if a is None or b is None:
        return None
    shared = np.linalg.svd(a.root @ b.root.T, compute_uv=False).sum()
    spread = np.square(a.root).sum() + np.square(b.root).sum() - 2 * shared
    return float(np.square(a.mean - b.mean).sum() + max(spread, 0))


def inception_scores(features: Rows, class_weights: Rows, *, seed: int) -> list[float]:
    """Compute the Inception Score of each of ten random splits of the images, from logits without their bias.

    Fewer than ten images give an empty list.
    """
    count = len(features)
    if count < SPLITS:
        return []
    order = np.random.RandomState(seed).permutation(count)
    scores = []
    for split in range(SPLITS):
        rows = order[split * count // SPLITS : (split + 1) * count // SPLITS]
        logits = features[rows].astype(np.float64) @ class_weights.T.astype(np.float64)
        log_probabilities = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        overall = np.logaddexp.reduce(log_probabilities, axis=0) - np.log(len(rows))
        scores.append(
            float(np.exp((np.exp(log_probabilities) * (log_probabilities - overall)).sum(axis=1).mean()))
        )
    return scores


def kernel_distance(generated: Rows, real: Rows, *, subset_size: int, seed: int) -> float | None:
    """Compute KID: the unbiased squared MMD with a cubic kernel, averaged over seeded subsets.

    It can be negative.
    """
    size = min(subset_size, len(generated), len(real))
    if size < 2:
        return None
    random = np.random.RandomState(seed)
    in_generated, in_real = np.zeros((len(generated), SUBSETS)), np.zeros((len(real), SUBSETS))
    for subset in range(SUBSETS):
        in_generated[random.choice(len(generated), size, replace=False), subset] = 1
        in_real[random.choice(len(real), size, replace=False), subset] = 1
    within = _kernel_sum(generated, in_generated, generated, in_generated) + _kernel_sum(
        real, in_real, real, in_real
    )
    between = _kernel_sum(generated, in_generated, real, in_real)
    return (within / (size * (size - 1)) - 2 * between / size**2) / SUBSETS


def _kernel_sum(a: Rows, in_a: Rows, b: Rows, in_b: Rows) -> float:
    """Sum KID's kernel over the image pairs of all subsets, leaving out each image paired with itself.

    Subsets overlap, so each pair's kernel is computed once and multiplied by the number of subsets that have
    it.
    """
    total = 0.0
    others = b.astype(np.float64)
    for start in range(0, len(a), _BLOCK):
        rows = slice(start, start + _BLOCK)
        kernel = a[rows].astype(np.float64) @ others.T / a.shape[1] + 1
        together = in_a[rows] @ in_b.T
        if in_a is in_b:
            np.fill_diagonal(together[:, start:], 0)
        total += float((kernel * kernel * kernel * together).sum())
    return total


def manifold_metrics(generated: Rows, real: Rows) -> dict[str, float | None]:
    """Compute precision, recall, density and coverage from the features of generated and real images.

    They use the ball around each image that reaches, but does not include, the fifth nearest image of its own
    set.
    """
    if min(len(generated), len(real)) <= NEIGHBOURS:
        return dict.fromkeys(("precision", "recall", "density", "coverage"))
    generated, real = generated.astype(np.float64), real.astype(np.float64)
    rounding = 1e-12 * np.square(real).sum(axis=1).mean()  # A copy of that fifth image lies on the ball.
    generated_reach, real_reach = _squared_radii(generated) - rounding, _squared_radii(real) - rounding
    balls_around_generated = np.zeros(len(generated))
    covered = recalled = 0
    for rows, distances in _squared_distances(real, generated):
        inside = distances < real_reach[rows, None]
        balls_around_generated += inside.sum(axis=0)
        covered += int(inside.any(axis=1).sum())
        recalled += int((distances < generated_reach).any(axis=1).sum())
    return {
        "precision": float((balls_around_generated > 0).mean()),
        "recall": recalled / len(real),
        "density": float(balls_around_generated.mean()) / NEIGHBOURS,
        "coverage": covered / len(real),
    }


def _squared_radii(features: Rows) -> Rows:
    blocks = _squared_distances(features, features)
    return np.concatenate(
        [np.partition(distances, NEIGHBOURS)[:, NEIGHBOURS].copy() for _, distances in blocks]
    )


def _squared_distances(a: Rows, b: Rows) -> Iterator[tuple[slice, Rows]]:
    lengths = np.square(b).sum(axis=1)
    for start in range(0, len(a), _BLOCK):
        rows = slice(start, start + _BLOCK)
        yield rows, np.square(a[rows]).sum(axis=1, keepdims=True) + lengths - 2 * a[rows] @ b.T
