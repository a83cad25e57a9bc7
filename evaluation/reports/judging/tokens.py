"""The judge's input as token ids. Both engines get ids, since a server obeys control tokens in a string."""

import json

from tokenizers import Tokenizer

from evaluation.models import Model
from evaluation.reports.judging.engine import CONTEXT, TOKENIZER
from evaluation.reports.judging.prompt import Prompt


class Tokens:
    """It takes `tokenizer.json` as it is, like the package's transformers 4.40. Later releases rebuild it."""

    def __init__(self, model: Model, prompt: Prompt) -> None:
        model.verify(TOKENIZER)
        config = json.loads((model.folder / "tokenizer_config.json").read_bytes())
        self._usual, self._plain = (
            Tokenizer.from_file(str(model.folder / "tokenizer.json")) for _ in range(2)
        )
        for tokenizer in (self._usual, self._plain):
            tokenizer.no_padding()
            tokenizer.no_truncation()
        self._plain.encode_special_tokens = True  # What transformers calls `split_special_tokens`.
        bos, eos = (_content(config.get(f"{name}_token")) for name in ("bos", "eos"))
        is_llama = str(config.get("tokenizer_class")).startswith("LlamaTokenizer")
        vocabulary: dict[str, int] = self._usual.get_vocab()
        self._start = [vocabulary[bos]] if config.get("add_bos_token", is_llama) else []
        self.eos = vocabulary[eos]
        self._prompt, self._ending = prompt, f"{eos}\n<|assistant|>\n{eos}\n<|assistant|>\n"
        self._controls = {
            id_ for id_, token in self._usual.get_added_tokens_decoder().items() if token.special
        }
        self._longest = max(map(len, vocabulary))
        self._usual_controls = self._count_controls(self._whole("", ""))

    def encode(self, reference: str, candidate: str) -> tuple[int, ...] | None:
        """None if it leaves no room for an answer."""
        if len(reference) + len(candidate) > CONTEXT * self._longest:
            return None
        ids = self._whole(reference, candidate)
        if self._count_controls(ids) != self._usual_controls:  # A report has some, which must stay text.
            ids = [*_ids(self._plain, self._turn(reference, candidate)), *_ids(self._usual, self._ending)]
        ids = [*self._start, *ids, self.eos]
        return tuple(ids) if len(ids) < CONTEXT else None

    def opening(self) -> tuple[int, ...]:
        """The ids that every prompt begins with. Those at the seam may merge with a report's first word."""
        return (*self._start, *_ids(self._usual, f"<|user|>\n{self._prompt.before}".rstrip())[:-1])

    def decode(self, ids: list[int]) -> str:
        text: str = self._usual.decode(ids, skip_special_tokens=True)
        return text

    def _turn(self, reference: str, candidate: str) -> str:
        return f"<|user|>\n{self._prompt.filled(reference, candidate)}"

    def _whole(self, reference: str, candidate: str) -> list[int]:
        return _ids(self._usual, self._turn(reference, candidate) + self._ending)

    def _count_controls(self, ids: list[int]) -> int:
        return sum(id_ in self._controls for id_ in ids)


def _ids(tokenizer: Tokenizer, text: str) -> list[int]:
    ids: list[int] = tokenizer.encode(text, add_special_tokens=False).ids
    return ids


def _content(token: str | dict[str, str] | None) -> str:
    return token["content"] if isinstance(token, dict) else token or ""
