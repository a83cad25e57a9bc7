"""The settings of a prompt generation task."""

from pydantic import Field

from evaluation.synthesis.settings import DINOV2, ImageSettings


class PromptSettings(ImageSettings):
    images_per_target: int = Field(
        10, ge=1, le=500, description="How many images a submission must have for each target."
    )
    conciseness_weight: float = Field(
        0.25, ge=0, le=1, description="The share of a target's score that conciseness decides."
    )
    probe_accuracy: float = Field(
        0.75, ge=0.5, le=1, description="The balanced accuracy at which a probe may give provisional ratings."
    )
    # The default is stricter than for synthesis, because repeating one good image would raise the score here.
    hold_duplicates: float = Field(
        0.25, ge=0, le=1, description=ImageSettings.model_fields["hold_duplicates"].description
    )

    @property
    def networks(self) -> list[str]:
        return list(dict.fromkeys([*self.measured, DINOV2]))
