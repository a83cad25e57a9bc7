"""Run an algorithm on one batch of inputs."""

from pathlib import Path

from evaluation.algorithms.settings import AlgorithmSettings
from evaluation.sandbox.description import Image, Outcome, Supervise
from evaluation.sandbox.engines import Engine


def run_batch(
    engine: Engine,
    image: Image,
    weights: Path | None,
    algorithm: AlgorithmSettings,
    batch_zip: Path,
    outputs_zip: Path,
    *,
    scratch: Path,
    supervise: Supervise,
) -> Outcome:
    raise NotImplementedError
