"""The metrics of a set of images: their definitions for the board, and their values."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from statistics import fmean, median, pstdev
from typing import TYPE_CHECKING

from evaluation.contract import Metric, Values
from evaluation.synthesis.settings import DINOV2, INCEPTION, ImageSettings

if TYPE_CHECKING:
    from evaluation.synthesis.features.encoders import Encoders, Features

POOLED = "both"

_higher = partial(Metric, aggregation="set", headline=False)
_lower = partial(_higher, higher_is_better=False)


def definitions(sets: Sequence[str], settings: ImageSettings) -> Iterator[Metric]:
    def for_each_set(name: str, label: str, *, headline: bool) -> Iterator[Metric]:
        yield _lower(name=f"{name}_{POOLED}", label=label, headline=headline)
        yield from (_lower(name=f"{name}_{each}", label=f"{label}, {each}") for each in sets)

    if INCEPTION in settings.measured:
        yield from for_each_set("fid", "FID", headline=True)
        yield _higher(name="is_mean", label="IS", headline=True)
        yield _lower(name="is_sd", label="IS, sd")
        yield _higher(name="is_median", label="IS, median")
        yield from for_each_set("kid", "KID", headline=False)
    if DINOV2 in settings.measured:
        yield from for_each_set("fd_dinov2", f"FD {settings.dinov2_model.partition('/')[2]}", headline=True)
        for name in ("precision", "recall", "density", "coverage"):
            headline = name == "coverage" or (name == "precision" and settings.encoders == DINOV2)
            yield _higher(name=name, label=name.capitalize(), headline=headline)
    if settings.detect_copies:
        yield _lower(name="copies", label="Copies")
        yield _lower(name="duplicates", label="Repeats")


def distances(
    made: "Features",
    real: "Features",
    sets: Mapping[str, list[int]],
    settings: ImageSettings,
    encoders: "Encoders",
) -> Values:
    """`sets` gives the rows of `real` that count, for each reference set."""
    from evaluation.synthesis import statistics
    from evaluation.synthesis.statistics import Gaussian

    values: Values = {}
    pooled = sorted(row for rows in sets.values() for row in rows)
    compared = {**sets, POOLED: pooled}
    for encoder, prefix in ((INCEPTION, "fid"), (DINOV2, "fd_dinov2")):
        if encoder in settings.measured:
            ours = Gaussian.of(made[encoder])
            for name, rows in compared.items():
                values[f"{prefix}_{name}"] = statistics.frechet_distance(
                    ours, Gaussian.of(real[encoder][rows])
                )
    if INCEPTION in settings.measured:
        scores = statistics.inception_scores(made[INCEPTION], encoders.class_weights, seed=settings.seed)
        summaries = (fmean(scores), pstdev(scores), median(scores)) if scores else (None, None, None)
        values |= zip(("is_mean", "is_sd", "is_median"), summaries, strict=True)
        for name, rows in compared.items():
            values[f"kid_{name}"] = statistics.kernel_distance(
                made[INCEPTION],
                real[INCEPTION][rows],
                subset_size=settings.kid_subset_size,
                seed=settings.seed,
            )
    if DINOV2 in settings.measured:
        values |= statistics.manifold_metrics(made[DINOV2], real[DINOV2][pooled])
    return values
