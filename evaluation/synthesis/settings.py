"""What an organizer can set wherever a run is a set of images."""

import re
from typing import Any, Literal

from pydantic import Field, field_validator

from evaluation.contract import Settings
from evaluation.runtime.models import MODEL_NAME

INCEPTION, DINOV2 = "inception", "dinov2"
DINOV2_SMALL = "facebook/dinov2-small"


class ImageSettings(Settings):
    encoders: Literal["both", "inception", "dinov2"] = Field(
        "both",
        description="inception gives FID, IS and KID; dinov2 gives FD, precision, recall, density and "
        "coverage.",
    )
    dinov2_model: str = Field(DINOV2_SMALL, pattern=f"^{MODEL_NAME}$", description="As OWNER/NAME.")
    detect_copies: bool = Field(
        True, description="Look for real images and repeats in a run. It uses DINOv2."
    )
    hold_copies: float = Field(
        0.02, ge=0, le=1, description="Hold a run if more than this share of its images are real ones."
    )
    hold_duplicates: float = Field(
        1, ge=0, le=1, description="Hold a run if more than this share of its images repeat others in it."
    )
    kid_subset_size: int = Field(1_000, ge=2, description="Lowered to the smaller set's size where needed.")
    seed: int = Field(2020, ge=0, lt=2**32, description="For the splits of IS and the subsets of KID.")

    @field_validator("encoders", mode="before")
    @classmethod
    def _a_list_will_do(cls, given: Any) -> Any:
        names = set(re.findall(r"\w+", str(given).casefold()))
        return "both" if names == {INCEPTION, DINOV2} else names.pop() if len(names) == 1 else given

    @property
    def measured(self) -> list[str]:
        """The encoders whose metrics are reported."""
        return [INCEPTION, DINOV2] if self.encoders == "both" else [self.encoders]

    @property
    def networks(self) -> list[str]:
        """Those that must be installed."""
        return list(dict.fromkeys([*self.measured, DINOV2])) if self.detect_copies else self.measured
