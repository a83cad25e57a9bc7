"""GREEN's prompt. It is part of the metric and not ours to copy, so it is read from the package's release."""

import ast
import hashlib
import json
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Self

from evaluation.intake import open_bundle, read_text
from evaluation.runtime.models import CannotFetch, write_whole

SDIST = "green_score-0.0.12.tar.gz"
SDIST_SHA256 = "5e1395705b412613e4b73b22c3c63ed87c162277358f0ec08b00af8903d4d0dc"
SHA256 = "c32b69d3e3160287b1d335764fb26b1e6906e47714bdbf4fbaafb4999836cb14"  # Filled with REF and HYP.
_FILE = "green-prompt.json"


@dataclass(frozen=True)
class Prompt:
    before: str
    between: str
    after: str

    def filled(self, reference: str, candidate: str) -> str:
        return f"{self.before}{reference}{self.between}{candidate}{self.after}"

    @property
    def is_genuine(self) -> bool:
        return hashlib.sha256(self.filled("REF", "HYP").encode()).hexdigest() == SHA256

    def save(self, root: Path) -> None:
        write_whole(root / _FILE, json.dumps(astuple(self)))

    @classmethod
    def installed(cls, root: Path) -> Self | None:
        try:
            prompt = cls(*json.loads((root / _FILE).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None
        return prompt if prompt.is_genuine else None

    @classmethod
    def from_sdist(cls, path: Path) -> Self:
        """From the one f-string in `make_prompt`. None of the package is run."""
        with path.open("rb") as stream:
            if hashlib.file_digest(stream, "sha256").hexdigest() != SDIST_SHA256:
                raise CannotFetch(f"That is not {SDIST}: it has another SHA-256.")
        with open_bundle(path, name=SDIST) as files:
            module = ast.parse(read_text(files, f"{files.root}green_score/utils.py"))
        [function] = [
            each for each in module.body if isinstance(each, ast.FunctionDef) and each.name == "make_prompt"
        ]
        [template] = [each for each in ast.walk(function) if isinstance(each, ast.JoinedStr)]
        prompt = cls(*(str(part.value) for part in template.values if isinstance(part, ast.Constant)))
        if not prompt.is_genuine:
            raise CannotFetch(f"The prompt that was read from {SDIST} has another SHA-256 than GREEN's.")
        return prompt
