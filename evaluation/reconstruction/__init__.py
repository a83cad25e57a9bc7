"""The task kind for predicted images or volumes that are compared with true ones, by SSIM, PSNR and MAE."""

from evaluation.reconstruction.verifier import Reconstruction as Reconstruction  # The kind's entry point.
