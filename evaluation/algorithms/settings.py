"""The settings of a phase that takes algorithms. The web process imports this module, so it stays light."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError

from evaluation.contract.records import Record
from evaluation.sandbox.description import Limits

ProfileName = Literal["medalist", "grand-challenge", "amos22", "flare", "codabench"]
CODE_PROFILE: ProfileName = "codabench"  # Its submissions are zips of code, and not images.
EXAMPLE = "example"  # The split of the examples' batches.
MAX_EXAMPLES = 100
_PATH = r"[\w-]+(/[\w-]+)*(\.\w+)*"  # A socket's relative path on Grand Challenge, such as images/ct.
_InputSocket = Annotated[str, Field(pattern=rf"^([\w-]+=)?{_PATH}$", max_length=200)]
_OutputSocket = Annotated[str, Field(pattern=rf"^{_PATH}$", max_length=200)]


class AlgorithmSettings(Record):
    """How a phase runs the algorithms that teams submit. Participants can read these settings."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    profile: ProfileName = Field(
        "medalist",
        description=(
            "Where an algorithm finds its inputs and writes its outputs, and how it is started. Choose "
            "grand-challenge, amos22 or flare to take images that were built for those conventions. "
            "Choose codabench to take zips of code, which your ingestion program runs."
        ),
    )
    examples: list[Annotated[str, Field(min_length=1)]] = Field(
        [],
        validate_default=True,
        max_length=MAX_EXAMPLES,
        description=(
            "The ids of a few cases on which every algorithm is tried first, for free. Their inputs become "
            "public, and they are not scored. The profile codabench has none."
        ),
    )
    batch_size: int = Field(
        1,
        ge=1,
        le=100_000,
        title="Cases in a run",
        description=(
            "The most cases that an algorithm gets in one run. Cases that belong together, such as the "
            "questions about one scan, count as one. The limits hold for each run, and a run fails as a "
            "whole. With the profile grand-challenge, they hold for each case."
        ),
    )
    gpu: bool = Field(False, title="GPU", description="Whether an algorithm gets a GPU.")
    limits: Limits = Field(Limits(), description="The most that one run may use.")
    on_failure: Literal["worst", "invalid"] = Field(
        "worst",
        title="A failed case",
        description=(
            "Whether a case on which the algorithm fails gets each metric's worst value, or leaves the "
            "submission without a score on that case's split."
        ),
    )
    input_sockets: list[_InputSocket] = Field(
        [],
        max_length=50,
        description=(
            "For the profile grand-challenge: where each file of a case goes under /input, such as images/ct "
            "or age.json. Write SLUG=PATH if a socket's slug is not the end of its path. By default, the "
            "paths are made from the files' names."
        ),
    )
    output_socket: _OutputSocket | None = Field(
        None,
        description=(
            "For the profile grand-challenge: the output under /output that is scored, such as "
            "images/organs or probability.json. It is needed only if algorithms write several."
        ),
    )

    @field_validator("examples")
    @classmethod
    def _examples_fit_profile(cls, examples: list[str], info: ValidationInfo) -> list[str]:
        if takes_code(info.data):
            if examples:
                raise PydanticCustomError("no-examples", "The profile codabench has no examples. Name none")
        elif not examples:
            raise PydanticCustomError("too_short", "List should have at least 1 item")
        return examples


def takes_code(algorithm: Mapping[str, object] | None) -> bool:
    """Return whether a phase with these stored settings for algorithms takes zips of code."""
    return algorithm is not None and algorithm.get("profile") == CODE_PROFILE
