"""Kernels do not check their indexes, so a wrong one would touch other memory without any error."""

import numpy as np
import pytest
from numba import njit

from evaluation.segmentation import score_arrays
from evaluation.segmentation.metrics import masks
from evaluation.segmentation.volumes.blocks import INDEX_ROWS


@pytest.mark.slow
def test_a_transposed_label_map_is_drawn_only_inside_each_mask(monkeypatch):
    for name in ("_draw", "_draw_pair"):
        monkeypatch.setattr(masks, name, njit(boundscheck=True)(getattr(masks, name).py_func))
    # In C order, z varies fastest, so the blocks of the two organs alternate. Their labels share a row of the
    # index of blocks.
    labels = {1: "liver", 1 + INDEX_ROWS: "spleen"}
    truth = np.zeros((8, 8, 40), np.uint8, order="C")
    truth[2:6, 2:6, 2:5], truth[2:6, 2:6, 30:35] = labels
    prediction = np.roll(truth, 1, axis=2)

    case = score_arrays(truth, prediction, (1, 1, 1), labels=labels, metrics=["dice"])

    assert {name: values["dice"] for name, values in case.parts.items()} == {"liver": 2 / 3, "spleen": 4 / 5}
