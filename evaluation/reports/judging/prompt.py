"""Read the GREEN report metric's prompt from the `green-score` package, since we may not
ship a copy of it.
"""

import ast
import hashlib
import json
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Self

from evaluation.intake import open_bundle, read_text
from evaluation.runtime.atomic_files import atomic_write
from evaluation.runtime.models import CannotFetch

SDIST = "green_score-0.0.12.tar.gz"
SDIST_SHA256 = "5e1395705b412613e4b73b22c3c63ed87c162277358f0ec08b00af8903d4d0dc"
# The digest of the prompt when it is filled with REF and HYP.
SHA256 = "c32b69d3e3160287b1d335764fb26b1e6906e47714bdbf4fbaafb4999836cb14"
_FILE = "green-prompt.json"


@dataclass(frozen=True)
class Prompt:
    """The GREEN report metric's prompt template: the texts before, between and after the two compared
    reports.
    """

    before: str
    between: str
    after: str

    def filled(self, reference: str, candidate: str) -> str:
        return f"{self.before}{reference}{self.between}{candidate}{self.after}"

    @property
    def is_genuine(self) -> bool:
        """Return whether this prompt has the SHA-256 of GREEN's official prompt."""
        return hashlib.sha256(self.filled("REF", "HYP").encode()).hexdigest() == SHA256

    def save(self, root: Path) -> None:
        root.mkdir(parents=True, exist_ok=True)
        with atomic_write(root / _FILE) as stream:
            stream.write(json.dumps(astuple(self)).encode())

    @classmethod
    def installed(cls, root: Path) -> Self | None:
        """Load GREEN's prompt from the models folder. Return None if it is missing or has been changed."""
        try:
            prompt = cls(*json.loads((root / _FILE).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None
        return prompt if prompt.is_genuine else None

    @classmethod
    def from_sdist(cls, path: Path) -> Self:
        """Extract GREEN's prompt from the source archive of `green-score`, without running its code."""
        with path.open("rb") as stream:
            if hashlib.file_digest(stream, "sha256").hexdigest() != SDIST_SHA256:
                raise CannotFetch(
                    f"The file is not the published {SDIST}: it has another SHA-256. Download it again."
                )
        with open_bundle(path, name=SDIST) as files:
            module = ast.parse(read_text(files, f"{files.root}green_score/utils.py"))
        [function] = [
            node for node in module.body if isinstance(node, ast.FunctionDef) and node.name == "make_prompt"
        ]
        [template] = [node for node in ast.walk(function) if isinstance(node, ast.JoinedStr)]
        prompt = cls(*(str(part.value) for part in template.values if isinstance(part, ast.Constant)))
        if not prompt.is_genuine:
            raise CannotFetch(
                f"The prompt that was read from {SDIST} is not the GREEN metric's published prompt (its "
                "SHA-256 differs), so it cannot be used."
            )
        return prompt
