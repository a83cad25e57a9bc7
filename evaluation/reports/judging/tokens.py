"""The judge's input as token ids. Both engines get ids, since a server obeys control tokens in a string."""

from evaluation.reports.judging import tokenizer_files
from evaluation.reports.judging.engine import CONTEXT, TOKENIZER
from evaluation.reports.judging.prompt import Prompt
from evaluation.runtime.models import Model

_USER = "<|user|>\n"


class Tokens:
    def __init__(self, model: Model, prompt: Prompt) -> None:
        model.verify(TOKENIZER)
        self._vocabulary, declared = tokenizer_files.load(model.folder)
        ids, eos = self._vocabulary.ids, tokenizer_files.content(declared["eos_token"])
        with_bos = declared.get("add_bos_token", self._vocabulary.starts_with_bos)
        self._start = [ids[tokenizer_files.content(declared["bos_token"])]] if with_bos else []
        self.eos, self._longest = ids[eos], max(map(len, ids))
        self._prompt, self._ending = prompt, f"{eos}\n<|assistant|>\n{eos}\n<|assistant|>\n"

    def encode(self, reference: str, candidate: str) -> tuple[int, ...] | None:
        """None if it leaves no room for an answer."""
        if len(reference) + len(candidate) > CONTEXT * self._longest:
            return None
        turns = self._vocabulary.encode(_USER, self._prompt.filled(reference, candidate), self._ending)
        ids = (*self._start, *turns, self.eos)
        return ids if len(ids) < CONTEXT else None

    def opening(self) -> tuple[int, ...]:
        """The ids that every prompt begins with. Those at the seam may merge with a report's first word."""
        return (*self._start, *self._vocabulary.encode(_USER, self._prompt.before.rstrip(), "")[:-1])

    def decode(self, ids: list[int]) -> str:
        return self._vocabulary.decode(ids)
