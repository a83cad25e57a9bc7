"""Integers are narrowed to labels while they are read, and no other value may pass for a label that way."""

import numpy as np
import pytest

from evaluation.segmentation import score_arrays


@pytest.mark.parametrize("x", [3, 66])  # In a whole block of 64 voxels, and in the rest of a row.
@pytest.mark.parametrize(
    ("dtype", "value"),
    [("int8", -56), ("int16", 257), ("int16", -255), ("int32", 65_537), ("int64", 2**32 + 1)],
)
def test_a_value_whose_low_bits_are_a_label_is_refused(dtype, value, x):
    truth = np.zeros((70, 2, 2), np.uint8, order="F")
    truth[x] = 1
    prediction = truth.astype(dtype, order="F")
    prediction[x, 1, 1] = value
    with pytest.raises(ValueError, match=f"does not have: {value}\\."):
        score_arrays(truth, prediction, (1, 1, 1), labels={1: "liver", 200: "spleen"})
