"""Masks with published values, and random masks for property tests."""

import math

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy import ndimage

from evaluation.segmentation import score_arrays

V_SPACING = (1, 1, 2)


def example_v(label=1):
    """Return a ground truth of three blocks, and a prediction that shifts, misses, halves and adds one.

    One predicted voxel touches its block by a corner only, and one overlap has an IoU of exactly 0.5.
    """
    truth, prediction = np.zeros((2, 40, 40, 20), np.uint8)
    truth[4:12, 4:12, 4:8] = truth[24:28, 24:28, 4:8] = truth[32:34, 4:6, 14:16] = label
    prediction[6:14, 4:12, 4:8] = prediction[14, 12, 8] = label
    prediction[20:23, 32:35, 14:16] = prediction[32:34, 4:6, 14:15] = label
    return truth, prediction


def measure(metric, truth, prediction, spacing=V_SPACING, **settings):
    return score_arrays(truth, prediction, spacing, metrics=[metric], **settings).metrics[metric]


def exactly(expected):
    return pytest.approx(expected, abs=1e-9)


def random_map(rng, shape, style):
    """Return a label map with the labels 0 to 3."""
    if style == "noise":
        return rng.integers(0, 4, shape).astype(np.uint8)
    if style == "specks":
        return (rng.integers(1, 4, shape) * (rng.random(shape) < 4 / math.prod(shape))).astype(np.uint8)
    if style == "dust":
        return (rng.integers(1, 4, shape) * (rng.random(shape) < 0.1)).astype(np.uint8)
    if style == "boxes":
        voxels = np.zeros(shape, np.uint8)
        for label in (1, 2, 3):
            ends = [sorted(rng.choice([0, n, min(n, 64), *rng.integers(0, n + 1, 3)], 2)) for n in shape]
            voxels[tuple(slice(*pair) for pair in ends)] = label
        return voxels
    blurred = ndimage.gaussian_filter(rng.random((4, *shape)), (0, 3, 2, 1)[: len(shape) + 1])
    return blurred.argmax(axis=0).astype(np.uint8)


styles = st.sampled_from(["noise", "specks", "dust", "boxes", "blobs"])
steps = st.sampled_from([0.25, 0.5, 0.5703125, 0.781, 1, 2, 5]) | st.floats(0.125, 6, width=32)
widths = st.sampled_from([1, 63, 64, 65, 128]) | st.integers(1, 200)


@st.composite
def label_maps(draw):
    """Draw a ground truth, a prediction and their spacing, in 2D or 3D."""
    shape = draw(
        st.tuples(widths, st.integers(1, 14), st.integers(1, 9)) | st.tuples(widths, st.integers(1, 40))
    )
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    truth = random_map(rng, shape, draw(styles))
    style = draw(styles | st.just("shifted"))
    prediction = np.roll(truth, 1, 0) if style == "shifted" else random_map(rng, shape, style)
    return truth, prediction, [draw(steps) for _ in shape]
