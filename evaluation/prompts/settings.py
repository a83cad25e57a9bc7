"""The settings of a task in which teams write prompts that make their image model draw given subjects."""

from pydantic import Field

from evaluation.synthesis.settings import DINOV2, ImageSettings


class PromptSettings(ImageSettings):
    images_per_target: int = Field(
        10,
        ge=1,
        le=500,
        description=(
            "How many images a submission must have for each target (a subject that the images must show)."
        ),
    )
    conciseness_weight: float = Field(
        0.25,
        ge=0,
        le=1,
        description="The share of the score, from 0 to 1, that depends on how short the team's prompt is.",
    )
    probe_accuracy: float = Field(
        0.75,
        ge=0.5,
        le=1,
        description=(
            "The balanced accuracy that an automatic image classifier needs before it is used to decide "
            "whether submitted images show the required subject. Human ratings replace its decisions."
        ),
    )
    # The default is stricter than for synthesis, because repeating one good image would raise the score here.
    hold_duplicates: float = Field(
        0.25, ge=0, le=1, description=ImageSettings.model_fields["hold_duplicates"].description
    )

    @property
    def networks(self) -> list[str]:
        return list(dict.fromkeys([*self.measured, DINOV2]))
