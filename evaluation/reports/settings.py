"""The settings of a report generation task. The defaults are those of GREEN and AMOS-MM."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from evaluation.common.amos_mm import ScanSettings
from evaluation.runtime.models import MODEL_NAME

GREEN_MODEL = "StanfordAIMI/GREEN-radllama2-7b"
_TORCH_DTYPES = ("float16", "bfloat16", "float32")


class ReportSettings(ScanSettings):
    judge: str = Field(
        "green",
        pattern=f"^(green|none|{MODEL_NAME})$",
        description=(
            "The model that judges reports: green; none, for BLEU and ROUGE-L alone; or another, as "
            "OWNER/NAME."
        ),
    )
    engine: Literal["transformers", "vllm", "llama.cpp", "server"] = Field(
        "transformers", description="What runs the judge: the worker itself, or a completions server."
    )
    dtype: str = Field(
        "float16",
        pattern=r"^[a-z0-9_-]{1,20}$",
        description=(
            "The judge's precision: float16, bfloat16 or float32. For a server, the one it uses, such "
            "as q8_0."
        ),
    )
    ranked: Literal["findings", "both"] = Field(
        "findings", description="Whether only the findings count in the ranking, or the impressions too."
    )
    average: Literal["regions", "cases"] = Field(
        "regions", description="Average per region and then over regions, or per scan and then over scans."
    )
    max_words: int = Field(300, ge=1, le=2_000, description="The judge reads this many words of each report.")
    max_answer_tokens: int | None = Field(
        None,
        ge=1,
        description="Cuts the judge's answers short, for trials. The score is then not called GREEN.",
    )

    @field_validator("judge", mode="before")
    @classmethod
    def _normalize_judge(cls, judge: object) -> object:
        text = str(judge).strip()
        return {GREEN_MODEL.casefold(): "green", "green": "green", "none": "none"}.get(text.casefold(), text)

    @model_validator(mode="after")
    def _engine_has_the_dtype(self) -> Self:
        if self.engine == "transformers" and self.dtype not in _TORCH_DTYPES:
            raise ValueError(f"the engine transformers takes the dtype {', '.join(_TORCH_DTYPES)}")
        return self

    @property
    def model(self) -> str | None:
        """Return the judge model's name on Hugging Face, or None if the task has no judge."""
        return {"green": GREEN_MODEL, "none": None}.get(self.judge, self.judge)

    @property
    def is_green(self) -> bool:
        """Return whether the task's score is the official GREEN: the original judge, with uncut answers."""
        return self.judge == "green" and self.max_answer_tokens is None
