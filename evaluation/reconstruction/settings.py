"""The settings of a reconstruction task, and the metrics that they can name."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from evaluation.common.preset_settings import ADVANCED, PRESET_HELP, PresetSettings
from evaluation.contract import Metric
from evaluation.reconstruction.presets import PRESETS, PresetName

MetricName = Literal["ssim", "psnr", "mae", "nmse", "mse", "rmse"]

# None is `revealing`: a case's value sums up all its voxels in one number, as Dice does.
METRICS = {
    "ssim": Metric(name="ssim", label="SSIM"),
    "psnr": Metric(name="psnr", label="PSNR (dB)"),
    "mae": Metric(name="mae", label="MAE", higher_is_better=False),
    "nmse": Metric(name="nmse", label="NMSE", higher_is_better=False),
    "mse": Metric(name="mse", label="MSE", higher_is_better=False),
    "rmse": Metric(name="rmse", label="RMSE", higher_is_better=False),
}
SSIM_WINDOW = 7
MAX_PSNR_DB = 100.0
# SSIM multiplies four values. Within these bounds, that neither overflows nor rounds to zero.
MAX_VALUE, MIN_DATA_RANGE = 1e30, 1e-30
EVERY_IMAGE = "*"

Value = Annotated[float, Field(ge=-MAX_VALUE, le=MAX_VALUE)]


class ReconstructionSettings(PresetSettings):
    PRESETS = PRESETS

    preset: PresetName | None = Field(None, description=PRESET_HELP)
    metrics: list[MetricName] = Field(
        ["ssim", "psnr", "mae"],
        min_length=1,
        description=(
            "The metrics to report. Unless a preset or you choose otherwise, the first ranks the teams."
        ),
    )
    truth_name: str = Field(
        "",
        max_length=100,
        description=(
            "If the upload also holds input images, the word that marks the ground truth: ct stands for "
            "CASE/ct.nii.gz, CASE_ct.nii.gz or ct/CASE.nii.gz. Write * if every image is a case."
        ),
    )
    mask: Literal["if-present", "required", "ignored"] = Field(
        "if-present",
        description="Whether only the voxels inside each case's mask, such as masks/CASE.nii.gz, are scored.",
    )
    data_range: Annotated[float, Field(ge=MIN_DATA_RANGE, le=MAX_VALUE)] | None = Field(
        None,
        description="The data range of PSNR and SSIM for all cases. If empty, data_range_from decides.",
    )
    data_range_from: Literal["auto", "range", "maximum"] = Field(
        "auto",
        description=(
            "Without data_range, take each ground truth's range (its maximum less its minimum) or its "
            "maximum. With auto, take clip_max less clip_min if both are set, 255 for an 8-bit PNG, and "
            "otherwise the range."
        ),
    )
    clip_min: Value | None = Field(None, description="Raise lower values to this one, in both images.")
    clip_max: Value | None = Field(None, description="Lower higher values to this one, in both images.")
    ssim_window: Literal["3d", "2d"] = Field(
        "3d",
        description=(
            "Whether a volume's SSIM is computed in 3D, or in each slice. Choose 2d for thick slices."
        ),
    )
    clip_errors: bool = Field(
        True,
        description="Whether clipping also applies to MAE, MSE, RMSE and NMSE. PSNR and SSIM always clip.",
        json_schema_extra=ADVANCED,
    )
    crop: Literal["none", "square"] = Field(
        "none",
        description="With square, score only the central square of each slice, as wide as the ground truth.",
        json_schema_extra=ADVANCED,
    )
    shift_negative: bool = Field(
        True,
        description=(
            "SSIM is defined for values from 0 up. If clip_min, or else the ground truth's minimum, is "
            "negative, subtract it from both images for SSIM."
        ),
        json_schema_extra=ADVANCED,
    )
    hdf5_dataset: str = Field(
        "",
        pattern=r"^[^/\x00]{0,100}$",
        description=(
            "The array that holds the ground truth in an HDF5 file. If empty, it is reconstruction_esc, or "
            "reconstruction_rss in a file without that."
        ),
        json_schema_extra=ADVANCED,
    )
    pictures: int = Field(
        3,
        ge=0,
        description=(
            "How many of a submission's worst-scoring cases are shown as pictures, in each of the public and "
            "private test sets."
        ),
        json_schema_extra=ADVANCED,
    )

    @field_validator("metrics")
    @classmethod
    def _each_metric_once(cls, metrics: list[MetricName]) -> list[MetricName]:
        return list(dict.fromkeys(metrics))

    @model_validator(mode="after")
    def _clipping_leaves_something(self) -> Self:
        if self.clip_min is not None and self.clip_max is not None and self.clip_min >= self.clip_max:
            raise ValueError("clip_min must be below clip_max")
        return self

    def free_of(self, original: Self) -> set[str]:
        free = {"exclude", "pictures", "truth_name"}
        if set(self.metrics) >= set(original.metrics) and self.metrics[0] == original.metrics[0]:
            free.add("metrics")
        return free
