"""The few images that each generated image might be a copy of, so that only those are compared closely."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.float32]

HUES = 32
HUE_RANGE = ((-0.5, 1.4), (-0.6, 1.0))  # Of log(red / green) and log(green / blue).
COLOUR_WEIGHT = 1.5
BY_BOTH = 5
BY_FEATURES = 1  # Finds a copy that was tinted or turned grey.
ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Marks:
    """One row per image: its DINOv2 features, and its `signature`."""

    features: Floats
    signatures: Floats


def signature(image: Image.Image) -> Floats:
    """The image's mix of hues as 1,024 numbers, of length 1; all zero if it is black or white.

    Blur and compression mislead DINOv2, but like mirroring and brightness they leave the hues alone.
    """
    pixels = np.asarray(image.convert("RGB").resize((64, 64), Image.Resampling.BOX), np.float64).reshape(
        -1, 3
    )
    brightest = pixels.max(axis=1)
    logs = np.log1p(pixels[(brightest > 40) & (brightest < 250)])  # Dark and burnt-out pixels have no hue.
    hues = np.clip(logs[:, :2] - logs[:, 1:], *np.transpose(HUE_RANGE))
    counts = np.histogram2d(hues[:, 0], hues[:, 1], HUES, HUE_RANGE)[0]
    # Sharing with the neighbouring bins keeps a slight shift of hue from counting as another colour.
    spread = np.eye(HUES) + (np.eye(HUES, k=1) + np.eye(HUES, k=-1)) / 8
    return _unit(np.sqrt(spread @ counts @ spread).ravel().astype(np.float32))


def candidates(run: Marks, pool: Marks | None) -> list[list[int]]:
    """For each image of the run, at most six rows of the pool, likeliest first.

    Without a pool they are rows of the run itself, from before that image.
    """
    among = run if pool is None else pool
    if not len(run.features) or not len(among.features):
        return [[] for _ in run.features]
    centre, whitening = _whitening(among.features)
    known = _unit((among.features - centre) @ whitening)
    found = []
    for start in range(0, len(run.features), ROWS_AT_ONCE):
        block = slice(start, start + ROWS_AT_ONCE)
        by_features = _unit((run.features[block] - centre) @ whitening) @ known.T
        by_both = by_features + COLOUR_WEIGHT * (run.signatures[block] @ among.signatures.T)
        for row in range(len(by_both)):
            end = start + row if pool is None else None
            rows = _highest(by_both[row, :end], BY_BOTH) + _highest(by_features[row, :end], BY_FEATURES)
            found.append(list(dict.fromkeys(rows)))
    return found


def _whitening(features: Floats) -> tuple[Floats, Floats]:
    """A centre and a matrix that play down what varies most, such as sharpness and the kind of border."""
    centre = features.mean(axis=0)
    centred = (features - centre).astype(np.float64)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    # Adding the mean keeps the directions that a small pool lacks from being blown up.
    return centre, (axes / np.sqrt(variances + variances.mean() + 1e-9)).astype(np.float32)


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-9), np.float32)


def _highest(scores: Floats, count: int) -> list[int]:
    """Where the highest scores are, best first; the earlier row wins a tie."""
    if not len(scores):
        return []
    contenders = np.flatnonzero(scores >= np.sort(scores)[-count:][0])
    return [int(row) for row in contenders[np.argsort(-scores[contenders], kind="stable")[:count]]]
