"""Define the leaderboard's metrics for a set of images, such as FID, and compute their values."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from statistics import fmean, median, pstdev
from typing import TYPE_CHECKING

from evaluation.contract import Metric, Values
from evaluation.synthesis.settings import DINOV2, INCEPTION, ImageSettings

if TYPE_CHECKING:
    from evaluation.synthesis.features.encoders import Encoders, Features

POOLED = "both"  # The name under which all reference sets together are reported.

_higher_is_better = partial(Metric, aggregation="set", headline=False)
_lower_is_better = partial(_higher_is_better, higher_is_better=False)


def define_metrics(sets: Sequence[str], settings: ImageSettings) -> Iterator[Metric]:
    """Yield the definitions of the leaderboard's image metrics, such as FID, that a task's settings ask for.

    Each distance has one metric for all real images, and one for each named set of real images in `sets`.
    """

    def for_each_set(name: str, label: str, *, headline: bool) -> Iterator[Metric]:
        yield _lower_is_better(name=f"{name}_{POOLED}", label=label, headline=headline)
        yield from (
            _lower_is_better(name=f"{name}_{set_name}", label=f"{label}, {set_name}") for set_name in sets
        )

    if INCEPTION in settings.measured:
        yield from for_each_set("fid", "FID", headline=True)
        yield _higher_is_better(name="is_mean", label="IS", headline=True)
        yield _lower_is_better(name="is_sd", label="IS, sd")
        yield _higher_is_better(name="is_median", label="IS, median")
        yield from for_each_set("kid", "KID", headline=False)
    if DINOV2 in settings.measured:
        yield from for_each_set("fd_dinov2", f"FD {settings.dinov2_model.partition('/')[2]}", headline=True)
        for name in ("precision", "recall", "density", "coverage"):
            headline = name == "coverage" or (name == "precision" and settings.encoders == DINOV2)
            yield _higher_is_better(name=name, label=name.capitalize(), headline=headline)
    if settings.detect_copies:
        yield _lower_is_better(name="copies", label="Copies")
        yield _lower_is_better(name="duplicates", label="Repeats")


def compute_metrics(
    generated: "Features",
    real: "Features",
    sets: Mapping[str, list[int]],
    settings: ImageSettings,
    encoders: "Encoders",
) -> Values:
    """Compute FID, IS, KID and the DINOv2 metrics from the feature vectors of generated and real images.

    `sets` maps the name of each set of real images to its images' row numbers in `real`.
    """
    from evaluation.synthesis import statistics
    from evaluation.synthesis.statistics import Gaussian

    values: Values = {}
    pooled = sorted(row for rows in sets.values() for row in rows)
    compared = {**sets, POOLED: pooled}
    for encoder, prefix in ((INCEPTION, "fid"), (DINOV2, "fd_dinov2")):
        if encoder in settings.measured:
            gaussian = Gaussian.of(generated[encoder])
            for name, rows in compared.items():
                values[f"{prefix}_{name}"] = statistics.frechet_distance(
                    gaussian, Gaussian.of(real[encoder][rows])
                )
    if INCEPTION in settings.measured:
        scores = statistics.inception_scores(generated[INCEPTION], encoders.class_weights, seed=settings.seed)
        summaries = (fmean(scores), pstdev(scores), median(scores)) if scores else (None, None, None)
        values |= zip(("is_mean", "is_sd", "is_median"), summaries, strict=True)
        for name, rows in compared.items():
            values[f"kid_{name}"] = statistics.kernel_distance(
                generated[INCEPTION],
                real[INCEPTION][rows],
                subset_size=settings.kid_subset_size,
                seed=settings.seed,
            )
    if DINOV2 in settings.measured:
        values |= statistics.manifold_metrics(generated[DINOV2], real[DINOV2][pooled])
    return values
