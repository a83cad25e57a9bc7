"""Generate detection maps, and record what picai_eval gives for them.

picai_eval declares many dependencies, so the tests use its recorded values. To record them again, run
`pip install --no-deps picai_eval==1.4.13` and `python -m tests.evaluation.detection.picai_values`.
"""

import json
from pathlib import Path

import numpy as np
from scipy import ndimage

from tests.evaluation.detection.support import resamples

RECORDED = Path(__file__).with_suffix(".json")
SEEDS = range(8)


def random_case(random, *, positive):
    """Return a mask and a map whose blobs touch, split and merge, and whose scores tie."""
    mask, blobs = np.zeros((2, 14, 12, 3), np.uint8)
    for _ in range(random.integers(1, 5) * positive):
        x, y, z = random.integers(0, (12, 10, 3))
        mask[x : x + random.integers(1, 7), y : y + 2, z] = random.integers(1, 5)
    blobs[:] = (mask > 0) & (random.random(mask.shape) < 0.55) | (random.random(mask.shape) < 0.02)
    labels, count = ndimage.label(blobs, np.ones((3, 3, 3)))
    return mask, np.float32([0, *random.choice([0.2, 0.4, 0.6, 0.8, 2.5], count)])[labels]


def random_task(seed):
    """Return nine cases, and how often each is in the whole set and in four bootstrap draws."""
    random = np.random.default_rng(seed)
    cases = [random_case(random, positive=number % 3 > 0) for number in range(9)]
    return cases, [[1] * 9, *resamples(random, 9, 4)[0]]


def official_values(cases):
    """Return picai_eval's score, AP and AUROC."""
    from picai_eval import evaluate

    # picai_eval gets its arrays from SimpleITK, whose axes are in reverse order.
    metrics = evaluate([scores.T for _, scores in cases], [mask.T for mask, _ in cases], num_parallel_calls=1)
    return [float(metrics.score), float(metrics.AP), float(metrics.auroc)]


if __name__ == "__main__":
    values = [
        [official_values([cases[case] for case in np.repeat(range(9), draw)]) for draw in counts]
        for cases, counts in map(random_task, SEEDS)
    ]
    RECORDED.write_text("[\n" + ",\n".join(map(json.dumps, values)) + "\n]\n")
