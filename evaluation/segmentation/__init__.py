"""The task kind for multi-label 3D segmentation, scored by Dice and normalized surface distance (NSD)."""

from evaluation.segmentation.verifier import Segmentation

__all__ = ["Segmentation"]
