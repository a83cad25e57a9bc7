"""The task kind for 2D and 3D segmentation, with overlap, distance and lesion metrics."""

from evaluation.segmentation.arrays import score_arrays
from evaluation.segmentation.verifier import Segmentation as Segmentation  # The kind's entry point.

__all__ = ["score_arrays"]  # The manual promises this name.
