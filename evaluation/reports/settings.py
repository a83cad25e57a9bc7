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
            "The language model that judges reports: `green` for the GREEN metric's model, a Hugging Face "
            "name (OWNER/NAME) for another, or `none` to compute only BLEU and ROUGE-L."
        ),
    )
    engine: Literal["transformers", "vllm", "llama.cpp", "server"] = Field(
        "transformers",
        description=(
            "What runs the language model that judges reports: the worker itself (`transformers`), or "
            "a separate server."
        ),
    )
    dtype: str = Field(
        "float16",
        pattern=r"^[a-z0-9_-]{1,20}$",
        description=(
            "The number format of the model that judges reports: float16, bfloat16 or float32. If a server "
            "runs the model, give the server's format, such as q8_0."
        ),
    )
    ranked: Literal["findings", "both"] = Field(
        "findings",
        description=(
            "Whether only the reports' findings sections count in the ranking, or their impressions too."
        ),
    )
    average: Literal["regions", "cases"] = Field(
        "regions",
        description=(
            "How report scores are averaged: first within each body region (`regions`), or first "
            "within each scan (`cases`)."
        ),
    )
    max_words: int = Field(
        300,
        ge=1,
        le=2_000,
        description="How many words of each report the judging language model reads. It ignores the rest.",
    )
    max_answer_tokens: int | None = Field(
        None,
        ge=1,
        description=(
            "The most tokens that the report-judging model may write per answer. Set it only to speed up "
            "trial runs: a limit can change the score, which is then not labelled as the published GREEN "
            "metric."
        ),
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
        """Return the Hugging Face name of the language model that judges reports, or None if the task uses
        none.
        """
        return {"green": GREEN_MODEL, "none": None}.get(self.judge, self.judge)

    @property
    def is_green(self) -> bool:
        """Return whether a task uses the official GREEN report metric: GREEN's own model, with no
        `max_answer_tokens`.
        """
        return self.judge == "green" and self.max_answer_tokens is None
