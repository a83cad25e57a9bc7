"""A result's pictures, which go into its page itself, so that they have no address to guard."""

import base64
import zipfile
from collections.abc import Collection
from contextlib import ExitStack

from challenge.domain.common import files
from challenge.models import Evaluation


class Pictures(ExitStack):
    def __init__(self, evaluation: Evaluation, artifacts: Collection[str]) -> None:
        """`artifacts` are those that the reader may see."""
        super().__init__()
        self._evaluation, self._artifacts = evaluation, artifacts
        self._opened: dict[str, zipfile.ZipFile] = {}

    def get(self, name: str) -> str:
        """A `data:` address, or nothing."""
        artifact = next((each for each in self._artifacts if name.startswith(f"{each}/")), None)
        if artifact is None:
            return ""
        if artifact not in self._opened:
            stream = self.enter_context(files.open_stored(self._evaluation.artifacts.get(name=artifact).file))
            self._opened[artifact] = zipfile.ZipFile(stream)
        data = self._opened[artifact].read(name.removeprefix(f"{artifact}/"))
        return f"data:image/jpeg;base64,{base64.b64encode(data).decode()}"
