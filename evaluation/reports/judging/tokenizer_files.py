"""A judge's tokenizer, read from its files as the package's transformers 4.40 reads them.

Later releases rebuild tokenizers in their own way. GREEN's is a SentencePiece model behind a class in its
repository, whose code we do not run.
"""

import json
import re
from pathlib import Path
from typing import Any, Protocol

from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

_PLACE = "\0"  # Of the prompt, in a frame.


class Vocabulary(Protocol):
    ids: dict[str, int]
    starts_with_bos: bool  # Unless its configuration says.

    def encode(self, before: str, prompt: str, after: str) -> list[int]:
        """Control tokens count in the frame around `prompt`, and stay text inside it."""

    def decode(self, ids: list[int]) -> str: ...


def load(folder: Path) -> tuple[Vocabulary, dict[str, Any]]:
    declared: dict[str, Any] = {"bos_token": "<s>", "eos_token": "</s>"}
    for path in (folder / "tokenizer_config.json", folder / "special_tokens_map.json"):
        declared |= json.loads(path.read_bytes()) if path.exists() else {}
    has_own_class = "auto_map" in declared and (folder / "tokenizer.model").exists()
    slow = has_own_class or not (folder / "tokenizer.json").exists()
    return _Pieces(folder, declared) if slow else _Pipeline(folder, declared), declared


def content(token: str | dict[str, str]) -> str:
    return token["content"] if isinstance(token, dict) else token


class _Pipeline:
    def __init__(self, folder: Path, declared: dict[str, Any]) -> None:
        self._usual, self._plain = (Tokenizer.from_file(str(folder / "tokenizer.json")) for _ in range(2))
        for tokenizer in (self._usual, self._plain):
            tokenizer.no_padding()
            tokenizer.no_truncation()
        self._plain.encode_special_tokens = True  # What transformers calls `split_special_tokens`.
        self._controls = [
            each.content for each in self._usual.get_added_tokens_decoder().values() if each.special
        ]
        self.ids: dict[str, int] = self._usual.get_vocab()
        self.starts_with_bos = str(declared.get("tokenizer_class")).startswith("LlamaTokenizer")

    def encode(self, before: str, prompt: str, after: str) -> list[int]:
        parts = [(self._usual, before + prompt + after)]
        if any(control in prompt for control in self._controls):
            parts = [(self._plain, before + prompt), (self._usual, after)]
        return [
            id_ for tokenizer, text in parts for id_ in tokenizer.encode(text, add_special_tokens=False).ids
        ]

    def decode(self, ids: list[int]) -> str:
        return str(self._usual.decode(ids, skip_special_tokens=True))


class _Pieces:
    starts_with_bos = True

    def __init__(self, folder: Path, declared: dict[str, Any]) -> None:
        self._pieces = SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))
        self._legacy = declared.get("legacy") is not False
        eos = declared["eos_token"]
        added = {int(id_): token for id_, token in declared.get("added_tokens_decoder", {}).items()}
        self._added = {content(eos): eos if isinstance(eos, dict) else {}} | {
            content(t): t for t in added.values()
        }
        self.ids: dict[str, int] = {self._pieces.id_to_piece(id_): id_ for id_ in range(len(self._pieces))}
        self.ids |= {content(token): id_ for id_, token in added.items()}

    def encode(self, before: str, prompt: str, after: str) -> list[int]:
        def pattern(text: str) -> str:
            left, right = (r"\s*" * bool(self._added[text].get(side)) for side in ("lstrip", "rstrip"))
            return f"{left}{re.escape(text)}{right}"

        controls = "|".join(map(pattern, sorted(self._added, key=len, reverse=True)))
        prompt, after = prompt.rstrip(), prompt[len(prompt.rstrip()) :] + after  # `lstrip` may eat it.
        ids: list[int] = []
        for number, part in enumerate(re.split(f"({controls})", before + _PLACE + after)):
            text = part.replace(_PLACE, prompt)
            ids += [self.ids[part.strip()]] if number % 2 else self._text(text, first=number == 0)
        return ids

    def decode(self, ids: list[int]) -> str:
        known = (id_ for id_ in ids if id_ < len(self._pieces))
        return str(self._pieces.decode([id_ for id_ in known if not self._pieces.is_unknown(id_)]))

    def _text(self, text: str, *, first: bool) -> list[int]:
        """SentencePiece puts a space before a text. After a control token, only `legacy` keeps it."""
        lead = "" if first or self._legacy else "\n"  # It takes the space, and merges with nothing.
        return list(self._pieces.encode(lead + text)[len(self._pieces.encode(lead)) :])
