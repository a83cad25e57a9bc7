"""The settings of a phase that takes algorithms. The web process imports this module, so it stays light."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from evaluation.contract.records import Record
from evaluation.sandbox.description import Limits

ProfileName = Literal["medalist", "grand-challenge", "amos22", "flare"]
MAX_EXAMPLES = 100
# A socket's relative path on Grand Challenge, such as images/ct or age.json.
_SocketPath = Annotated[str, Field(pattern=r"^[\w-]+(/[\w-]+)*(\.\w+)?$", max_length=200)]


class AlgorithmSettings(Record):
    """How a phase runs the algorithms that teams submit. Participants can read these settings."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    profile: ProfileName = Field(
        "medalist",
        description=(
            "Where an algorithm finds its inputs and writes its outputs, and how it is started. Choose "
            "grand-challenge, amos22 or flare to take images that were built for those conventions."
        ),
    )
    examples: list[Annotated[str, Field(min_length=1)]] = Field(
        min_length=1,
        max_length=MAX_EXAMPLES,
        description=(
            "The ids of a few cases on which every algorithm is tried first, for free. Their inputs become "
            "public, and they are not scored."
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
    input_sockets: list[_SocketPath] = Field(
        [],
        max_length=50,
        description=(
            "For the profile grand-challenge: where each file of a case goes under /input, such as images/ct "
            "or age.json. Each path takes the file that is named like it, or else the next one of its type."
        ),
    )
    output_socket: _SocketPath | None = Field(
        None,
        description=(
            "For the profile grand-challenge: the output under /output that is scored, such as "
            "images/organs or probability.json. It is needed only if algorithms write several."
        ),
    )
