"""Summarize an image's colours as a vector, which helps to find the image that it may be a copy of."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

HUES = 32
HUE_RANGE = ((-0.5, 1.4), (-0.6, 1.0))  # Of log(red / green) and log(green / blue).


def colour_signature(image: Image.Image) -> NDArray[np.float32]:
    """Compute an image's histogram of hues, as a unit vector of 1,024 numbers.

    Black or white gives all zeros.

    Blur and compression mislead DINOv2, but like mirroring and brightness they leave the hues alone.
    """
    small = image.convert("RGB").resize((64, 64), Image.Resampling.BOX)
    pixels = np.asarray(small, np.float64).reshape(-1, 3)
    brightest = pixels.max(axis=1)
    logs = np.log1p(pixels[(brightest > 40) & (brightest < 250)])  # Dark and burnt-out pixels have no hue.
    hues = np.clip(logs[:, :2] - logs[:, 1:], *np.transpose(HUE_RANGE))
    counts = np.histogram2d(hues[:, 0], hues[:, 1], HUES, HUE_RANGE)[0]
    # Sharing with the neighbouring bins keeps a slight shift of hue from counting as another colour.
    spread = np.eye(HUES) + (np.eye(HUES, k=1) + np.eye(HUES, k=-1)) / 8
    return normalize_rows(np.sqrt(spread @ counts @ spread).ravel().astype(np.float32))


def normalize_rows(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Scale each row of a matrix to length 1. A row of zeros stays as it is."""
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-9), np.float32)
