"""Turn a reference and a submitted report into the token ids of the prompt for the model that compares them.

The model gets ids and not text, since a server would obey control tokens that a report contains.
"""

from evaluation.reports.judging import tokenizer_files
from evaluation.reports.judging.engine import CONTEXT_TOKENS, TOKENIZER_FILES
from evaluation.reports.judging.prompt import Prompt
from evaluation.runtime.models import Model

_USER = "<|user|>\n"


class Tokens:
    """The report-judging model's tokenizer, combined with the GREEN metric's prompt and chat format."""

    def __init__(self, model: Model, prompt: Prompt) -> None:
        model.verify(TOKENIZER_FILES)
        self._vocabulary, declared = tokenizer_files.load(model.folder)
        ids = self._vocabulary.ids
        eos = tokenizer_files.content(declared["eos_token"])
        with_bos = declared.get("add_bos_token", self._vocabulary.starts_with_bos)
        self._start = [ids[tokenizer_files.content(declared["bos_token"])]] if with_bos else []
        self.eos = ids[eos]
        self._max_token_length = max(map(len, ids))
        self._prompt = prompt
        self._ending = f"{eos}\n<|assistant|>\n{eos}\n<|assistant|>\n"

    def encode(self, reference: str, candidate: str) -> tuple[int, ...] | None:
        """Encode the prompt that asks the model to compare two reports.

        Return None if no room is left for an answer.
        """
        if len(reference) + len(candidate) > CONTEXT_TOKENS * self._max_token_length:
            return None
        turns = self._vocabulary.encode(_USER, self._prompt.filled(reference, candidate), self._ending)
        ids = (*self._start, *turns, self.eos)
        return ids if len(ids) < CONTEXT_TOKENS else None

    def opening(self) -> tuple[int, ...]:
        """Return the token ids of the fixed instructions that begin every prompt for comparing two radiology
        reports.

        The last token is left out, because it could merge with the report's text that follows it.
        """
        return (*self._start, *self._vocabulary.encode(_USER, self._prompt.before.rstrip(), "")[:-1])

    def decode(self, ids: list[int]) -> str:
        return self._vocabulary.decode(ids)
