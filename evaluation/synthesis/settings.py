"""The settings of every task whose submissions are sets of images."""

import re
from typing import Literal

from pydantic import Field, field_validator

from evaluation.contract import Settings
from evaluation.runtime.models import MODEL_NAME

INCEPTION, DINOV2 = "inception", "dinov2"
DINOV2_SMALL = "facebook/dinov2-small"


class ImageSettings(Settings):
    encoders: Literal["both", "inception", "dinov2"] = Field(
        "both",
        description="Which image models compute the metrics: `inception` (FID, Inception Score and KID), "
        "`dinov2` (Fréchet distance, precision, recall, density and coverage), or `both`.",
    )
    dinov2_model: str = Field(
        DINOV2_SMALL,
        pattern=f"^{MODEL_NAME}$",
        description="The DINOv2 model's name on Hugging Face, as OWNER/NAME.",
    )
    detect_copies: bool = Field(
        True,
        description="Look for copies of real images, and for repeats, in each submission. This uses DINOv2.",
    )
    hold_copies: float = Field(
        0.02,
        ge=0,
        le=1,
        description=(
            "Keep a submission off the leaderboard for review if more than this share of its images "
            "are copies of real ones."
        ),
    )
    hold_duplicates: float = Field(
        1,
        ge=0,
        le=1,
        description=(
            "Keep a submission off the leaderboard for review if more than this share of its images "
            "repeat others in it."
        ),
    )
    kid_subset_size: int = Field(
        1_000,
        ge=2,
        description=(
            "The number of images in each random subset for the Kernel Inception Distance (KID). It is "
            "lowered if there are fewer images."
        ),
    )
    seed: int = Field(
        2020,
        ge=0,
        lt=2**32,
        description=(
            "The random seed that divides the images into subsets for the Inception Score and the "
            "Kernel Inception Distance."
        ),
    )

    @field_validator("encoders", mode="before")
    @classmethod
    def _accept_list_of_encoders(cls, value: object) -> object:
        names = set(re.findall(r"\w+", str(value).casefold()))
        if names == {INCEPTION, DINOV2}:
            return "both"
        return names.pop() if len(names) == 1 else value

    @property
    def measured(self) -> list[str]:
        """List the encoders whose metrics the leaderboard reports."""
        return [INCEPTION, DINOV2] if self.encoders == "both" else [self.encoders]

    @property
    def networks(self) -> list[str]:
        """List the encoder networks that a worker must have installed to score this task."""
        return list(dict.fromkeys([*self.measured, DINOV2])) if self.detect_copies else self.measured
