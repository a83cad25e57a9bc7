"""Load the report-judging model's tokenizer exactly as transformers 4.40 does, which `green-score` uses.

Later releases rebuild tokenizers in their own way. GREEN's is a SentencePiece model behind a class in its
repository, whose code we do not run.
"""

import json
import re
from pathlib import Path
from typing import Any, Protocol

from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

_PROMPT_PLACEHOLDER = "\0"  # This stands for the prompt while the text around it is split at control tokens.

# The contents of `tokenizer_config.json` and `special_tokens_map.json`, whose layout transformers defines.
TokenizerConfig = dict[str, Any]


class Vocabulary(Protocol):
    """A tokenizer that can keep the control tokens inside a prompt from taking effect."""

    ids: dict[str, int]
    starts_with_bos: bool  # The default, for a configuration that does not say.

    def encode(self, before: str, prompt: str, after: str) -> list[int]:
        """Tokenize `before`, `prompt` and `after` as one text, and return the token ids.

        Special tokens, such as `</s>`, are recognized in `before` and `after`, but are plain text in
        `prompt`.
        """

    def decode(self, ids: list[int]) -> str: ...


def load(folder: Path) -> tuple[Vocabulary, TokenizerConfig]:
    """Load the tokenizer in a model's folder, and return it with its configuration."""
    declared: TokenizerConfig = {"bos_token": "<s>", "eos_token": "</s>"}
    for path in (folder / "tokenizer_config.json", folder / "special_tokens_map.json"):
        declared |= json.loads(path.read_bytes()) if path.exists() else {}
    has_own_class = "auto_map" in declared and (folder / "tokenizer.model").exists()
    if has_own_class or not (folder / "tokenizer.json").exists():
        return _SentencePieceVocabulary(folder, declared), declared
    return _FastVocabulary(folder, declared), declared


def content(token: str | dict[str, str]) -> str:
    """Return the text of a special token, which a tokenizer's configuration gives as a string or object."""
    return token["content"] if isinstance(token, dict) else token


class _FastVocabulary:
    """A tokenizer that is read from `tokenizer.json` by the `tokenizers` library."""

    def __init__(self, folder: Path, declared: TokenizerConfig) -> None:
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


class _SentencePieceVocabulary:
    """A tokenizer that is read from `tokenizer.model` by SentencePiece."""

    starts_with_bos = True

    def __init__(self, folder: Path, declared: TokenizerConfig) -> None:
        self._pieces = SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))
        self._legacy = declared.get("legacy") is not False
        eos = declared["eos_token"]
        added = {int(id_): token for id_, token in declared.get("added_tokens_decoder", {}).items()}
        self._added = {content(eos): eos if isinstance(eos, dict) else {}} | {
            content(token): token for token in added.values()
        }
        self.ids: dict[str, int] = {self._pieces.id_to_piece(id_): id_ for id_ in range(len(self._pieces))}
        self.ids |= {content(token): id_ for id_, token in added.items()}

    def encode(self, before: str, prompt: str, after: str) -> list[int]:
        def pattern(text: str) -> str:
            left = r"\s*" if self._added[text].get("lstrip") else ""
            right = r"\s*" if self._added[text].get("rstrip") else ""
            return f"{left}{re.escape(text)}{right}"

        controls = "|".join(map(pattern, sorted(self._added, key=len, reverse=True)))
        # Trailing spaces move out of the prompt, since a control token with `lstrip` may remove them.
        prompt, after = prompt.rstrip(), prompt[len(prompt.rstrip()) :] + after
        ids: list[int] = []
        for number, part in enumerate(re.split(f"({controls})", before + _PROMPT_PLACEHOLDER + after)):
            text = part.replace(_PROMPT_PLACEHOLDER, prompt)
            ids += [self.ids[part.strip()]] if number % 2 else self._text(text, first=number == 0)
        return ids

    def decode(self, ids: list[int]) -> str:
        known = (id_ for id_ in ids if id_ < len(self._pieces))
        return str(self._pieces.decode([id_ for id_ in known if not self._pieces.is_unknown(id_)]))

    def _text(self, text: str, *, first: bool) -> list[int]:
        """Encode plain text with SentencePiece, which adds a leading space.

        After a control token, the space is added only if the tokenizer has the option `legacy`.
        """
        # A line break absorbs that space, and merges with no other token.
        lead = "" if first or self._legacy else "\n"
        return list(self._pieces.encode(lead + text)[len(self._pieces.encode(lead)) :])
