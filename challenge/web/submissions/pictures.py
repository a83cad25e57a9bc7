"""Embed the pictures that scoring produced in a submission's page, as `data:` URLs.

They then need no route or access check of their own.
"""

import base64
import zipfile
from collections.abc import Collection
from contextlib import ExitStack

from challenge.domain.common import files
from challenge.models import Evaluation


class Pictures(ExitStack):
    """A context manager that reads pictures from the zip files that scoring a submission produced.

    `artifacts` are the names of those files that the reader may see.
    """

    def __init__(self, evaluation: Evaluation, artifacts: Collection[str]) -> None:
        super().__init__()
        self._evaluation = evaluation
        self._artifacts = artifacts
        self._opened: dict[str, zipfile.ZipFile] = {}

    def get(self, name: str) -> str:
        """Return a picture such as `pictures.zip/7.jpg` as a `data:` URL, or "" if it is hidden."""
        artifact = next((each for each in self._artifacts if name.startswith(f"{each}/")), None)
        if artifact is None:
            return ""
        if artifact not in self._opened:
            stream = self.enter_context(files.open_stored(self._evaluation.artifacts.get(name=artifact).file))
            self._opened[artifact] = zipfile.ZipFile(stream)
        data = self._opened[artifact].read(name.removeprefix(f"{artifact}/"))
        return f"data:image/jpeg;base64,{base64.b64encode(data).decode()}"
