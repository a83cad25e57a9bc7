"""The settings and rankings of well-known challenges with paired images. The manual gives their sources."""

from typing import Literal

from evaluation.contract import Preset, RankingRules

PresetName = Literal["synthrad2023", "fastmri"]

PRESETS = {
    "synthrad2023": Preset(
        title="SynthRAD2023",
        description=(
            "Synthetic CT from MRI or cone-beam CT, scored inside the body mask by MAE, PSNR and SSIM. Teams "
            "are ordered by the mean of their three ranks. SynthRAD's dose metrics are not computed."
        ),
        settings={
            "metrics": ["mae", "psnr", "ssim"],
            "truth_name": "ct",
            "mask": "required",
            "data_range": 4024.0,
            "clip_min": -1024.0,
            "clip_max": 3000.0,
            "clip_errors": False,
        },
        ranking=RankingRules(metrics=["mae", "psnr", "ssim"]),
    ),
    "fastmri": Preset(
        title="fastMRI",
        description=(
            "MRI reconstruction from undersampled k-space, scored on the central square of each slice by "
            "SSIM, PSNR and NMSE. Teams are ranked by their mean SSIM."
        ),
        settings={
            "metrics": ["ssim", "psnr", "nmse"],
            "mask": "ignored",
            "data_range_from": "maximum",
            "ssim_window": "2d",
            "crop": "square",
            "shift_negative": False,
        },
        ranking=RankingRules(metrics=["ssim"]),
    ),
}
