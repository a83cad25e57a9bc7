"""The interface for running the language model that judges reports, either in the worker or on a server."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Protocol

CONTEXT_TOKENS = 2_048  # Tokens, for the prompt and the answer together.
# The patterns of a judge model's files.
TOKENIZER_FILES = ("tokenizer.json", "tokenizer.model", "tokenizer_config.json", "special_tokens_map.json")
WEIGHT_FILES = ("model*.safetensors", "pytorch_model*.bin")
NETWORK_FILES = ("config.json", "*.index.json", *WEIGHT_FILES)


@dataclass(frozen=True)
class JudgeRequest:
    """One prompt for the report-judging language model, as token ids, with the limit on
    its answer's length.
    """

    ids: tuple[int, ...]
    budget: int  # The maximum number of tokens in the answer.


@dataclass(frozen=True)
class JudgeAnswer:
    """The text that the report-judging language model wrote for one prompt."""

    text: str
    cut_off: bool  # True if the answer reached its token limit before it ended.


class Engine(Protocol):
    """A backend that runs the report-judging language model and returns its answers."""

    def answers(self, questions: Sequence[JudgeRequest]) -> Generator[tuple[int, JudgeAnswer], None, None]:
        """Run the language model on `questions` with greedy decoding.

        Yield each one's index and answer when it is done.

        Raise Unavailable on failure.
        """
