"""Compare a predicted image with the true one by SSIM, PSNR and the mean errors.

A volume is worked on in tiles, so that the arithmetic in 64 bits needs little memory. The tiles depend only
on the volume's shape, so the number of threads changes no score.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evaluation.reconstruction.reading import Box, Voxels
from evaluation.reconstruction.settings import (
    MAX_PSNR_DB,
    MIN_DATA_RANGE,
    SSIM_WINDOW,
    ReconstructionSettings,
)

Floats = NDArray[np.float64]
_TILE_2D, _TILE_3D = (1, 512, 512), (32, 48, 48)  # Larger ones are slower, as they miss the cache.
_BORDER = SSIM_WINDOW // 2
# scikit-image's running sums would carry the rounding error of one absurd value into other windows, whose
# SSIM could then be anything. So values are held within this many data ranges of the ground truth's. A window
# with such a value has an SSIM of nearly 0 either way.
_MAX_OUTLIER_RANGES = 1e5


class UndefinedMetric(Exception):
    """Raised if no prediction could be scored on a case. The message completes a sentence about its file."""


@dataclass(frozen=True)
class Comparison:
    """A prediction's metrics on one case, and the index of the slice with the largest absolute error."""

    metrics: dict[str, float]
    worst_slice: int


class _Sums(NamedTuple):
    """Sums over the scored voxels of one tile."""

    voxels: int
    absolute_error: float
    squared_error: float
    squared_truth: float
    clipped_squared_error: float


class Reference:
    """One case's true image and mask, with the data range that the settings give it."""

    def __init__(
        self,
        image: Voxels,
        mask: NDArray[np.bool_] | None,
        settings: ReconstructionSettings,
        *,
        is_picture: bool = False,
    ) -> None:
        """Raise UndefinedMetric if one of the settings' metrics has no value on this case."""
        self.image, self._settings, self._is_picture = image, settings, is_picture
        shape = image.stored.shape
        self.mask = np.broadcast_to(True if mask is None else mask, shape)
        self._has_mask = mask is not None
        is_3d = settings.ssim_window == "3d" and shape[0] > 1 and not is_picture
        self._border = (_BORDER if is_3d else 0, _BORDER, _BORDER)
        if not self.mask.any():
            raise UndefinedMetric("has an empty mask. Correct the mask, or exclude the case")
        self._unclipped_ends = self._find_ends()
        self.minimum, self.maximum = self.clipped(np.array(self._unclipped_ends)).tolist()
        self.data_range = self._choose_data_range()
        self._check_metrics_are_defined()

    def clipped(self, values: Floats) -> Floats:
        low, high = self._settings.clip_min, self._settings.clip_max
        return values if low is None and high is None else np.clip(values, low, high)

    def compare(self, prediction: Voxels, threads: int = 1) -> Comparison:
        """Compute the settings' metrics of a prediction on the same grid.

        The errors are in the images' own unit. PSNR is in dB, and at most MAX_PSNR_DB.
        """
        # Of a grey and a colour picture, the grey one counts as three equal channels.
        shape = np.broadcast_shapes(self.image.stored.shape, prediction.stored.shape)
        pair = _Pair(
            _broadcast(self.image, shape), _broadcast(prediction, shape), np.broadcast_to(self.mask, shape)
        )
        boxes = list(_tiles(shape, _TILE_2D))
        with ThreadPoolExecutor(threads) as pool:
            sums = list(pool.map(lambda box: self._error_sums(pair, box), boxes))
            ssim = self._mean_ssim(pair, pool) if "ssim" in self._settings.metrics else math.nan
        voxels, absolute, squared, squared_truth, clipped_squared = map(math.fsum, zip(*sums, strict=True))
        values = {
            "ssim": ssim,
            "psnr": _psnr(clipped_squared / voxels, self.data_range),
            "mae": absolute / voxels,
            "nmse": squared / squared_truth if squared_truth else math.nan,
            "mse": squared / voxels,
            "rmse": math.sqrt(squared / voxels),
        }
        by_slice = np.bincount([box[0].start for box in boxes], [each.absolute_error for each in sums])
        return Comparison({name: values[name] for name in self._settings.metrics}, int(by_slice.argmax()))

    def _find_ends(self) -> tuple[float, float]:
        """Find the true image's lowest and highest value inside the mask."""
        low, high = math.inf, -math.inf
        for box in _tiles(self.mask.shape, _TILE_2D):
            values = self.image.values(box)
            inside = values[self.mask[box]] if self._has_mask else values
            if inside.size:
                low, high = min(low, float(inside.min())), max(high, float(inside.max()))
        return low, high

    def _choose_data_range(self) -> float:
        settings = self._settings
        if settings.data_range is not None:
            return settings.data_range
        if settings.data_range_from == "maximum":
            return float(self.maximum)
        if settings.data_range_from == "auto":
            if settings.clip_min is not None and settings.clip_max is not None:
                return settings.clip_max - settings.clip_min
            # 16-bit pictures mostly hold 10 to 14 bits, so their type says nothing about their range.
            if self._is_picture and self.image.stored.itemsize == 1:
                return 255.0
        return float(self.maximum - self.minimum)

    def _check_metrics_are_defined(self) -> None:
        metrics = set(self._settings.metrics)
        if metrics & {"ssim", "psnr"} and self.data_range < MIN_DATA_RANGE:
            raise UndefinedMetric(
                f"has the data range {self.data_range:g} where it is scored, so PSNR and SSIM are undefined. "
                "Set data_range to a number, or exclude the case"
            )
        ends = (self.minimum, self.maximum) if self._settings.clip_errors else self._unclipped_ends
        if "nmse" in metrics and max(map(abs, ends)) < MIN_DATA_RANGE:
            raise UndefinedMetric("is 0 wherever it is scored, so NMSE is undefined. Exclude the case")
        if "ssim" in metrics and not self.mask[_without_border(self.mask.shape, self._border)].any():
            raise UndefinedMetric(
                f"has a mask that lies wholly within {_BORDER} voxels of the edge, which SSIM leaves out. "
                "Correct the mask, or exclude the case"
            )

    def _error_sums(self, pair: "_Pair", box: Box) -> _Sums:
        truth, prediction = pair.truth.values(box), pair.prediction.values(box)
        if self._has_mask:
            truth, prediction = truth[pair.mask[box]], prediction[pair.mask[box]]
        clipped_truth = self.clipped(truth)
        error = clipped_error = self.clipped(prediction) - clipped_truth
        if self._settings.clip_errors:
            truth = clipped_truth
        else:
            error = prediction - truth
        return _Sums(
            voxels=truth.size,
            absolute_error=float(np.abs(error).sum()),
            squared_error=float(np.square(error).sum()),
            squared_truth=float(np.square(truth).sum()),
            clipped_squared_error=float(np.square(clipped_error).sum()),
        )

    def _mean_ssim(self, pair: "_Pair", pool: ThreadPoolExecutor) -> float:
        """Average scikit-image's SSIM map over the voxels in the mask whose window lies inside the image."""
        boxes = _tiles(pair.mask.shape, _TILE_3D if self._border[0] else _TILE_2D, self._border)
        totals, counts = zip(*pool.map(lambda box: self._ssim_sum(pair, box), boxes), strict=True)
        return math.fsum(totals) / math.fsum(counts)

    def _ssim_sum(self, pair: "_Pair", box: Box) -> tuple[float, int]:
        """Sum the SSIM map over a tile without its border, and return that with the number of voxels."""
        from skimage.metrics import structural_similarity

        mask = pair.mask[box]
        inner = _without_border(mask.shape, self._border)
        if not mask[inner].any():
            return 0.0, 0
        images = [self._for_ssim(each.values(box), mask) for each in (pair.truth, pair.prediction)]
        if not self._border[0]:
            images = [image[0] for image in images]
        _, ssim_map = structural_similarity(
            *images, win_size=SSIM_WINDOW, data_range=self.data_range, full=True
        )
        scored = ssim_map.reshape(mask.shape)[inner][mask[inner]]
        return float(scored.sum()), scored.size

    def _for_ssim(self, values: Floats, mask: NDArray[np.bool_]) -> Floats:
        lowest = self.minimum if self._settings.clip_min is None else self._settings.clip_min
        reach = _MAX_OUTLIER_RANGES * self.data_range
        values = np.clip(self.clipped(values), self.minimum - reach, self.maximum + reach)
        # Windows reach beyond the mask, and what a prediction holds there must not count.
        if self._has_mask:
            values[~mask] = lowest
        if self._settings.shift_negative and lowest < 0:
            values -= lowest
        return values


class _Pair(NamedTuple):
    """A true and a predicted image and their mask, all of one shape."""

    truth: Voxels
    prediction: Voxels
    mask: NDArray[np.bool_]


def _psnr(mse: float, data_range: float) -> float:
    if mse == 0 or data_range <= 0:
        return MAX_PSNR_DB
    return min(MAX_PSNR_DB, 20 * math.log10(data_range) - 10 * math.log10(mse))


def _broadcast(voxels: Voxels, shape: tuple[int, ...]) -> Voxels:
    return Voxels(np.broadcast_to(voxels.stored, shape), voxels.slope, voxels.intercept)


def _tiles(shape: Sequence[int], tile: Sequence[int], border: Sequence[int] = (0, 0, 0)) -> Iterator[Box]:
    """Divide a volume into tiles that overlap so that, without their borders, they cover each voxel once."""
    by_axis = []
    for side, largest, margin in zip(shape, tile, border, strict=True):
        inner = side - 2 * margin
        step = math.ceil(inner / math.ceil(inner / largest))  # Equal tiles have the least overlap.
        by_axis.append([slice(start, start + step + 2 * margin) for start in range(0, inner, step)])
    slices, rows, columns = by_axis
    return itertools.product(slices, rows, columns)


def _without_border(shape: Sequence[int], border: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(margin, side - margin) for side, margin in zip(shape, border, strict=True))
