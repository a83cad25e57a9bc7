"""Embed images made while scoring a submission, such as a view of its worst case, in its page as `data:`
URLs.

The images then need no route or access check of their own.
"""

import base64
import zipfile
from collections.abc import Collection
from contextlib import ExitStack

from challenge.domain.common import files
from challenge.models import Evaluation


class Pictures(ExitStack):
    """A context manager that reads the images, such as a view of the worst case, saved in zips while scoring
    a submission.

    `artifacts` names the zip files that the user may see.
    """

    def __init__(self, evaluation: Evaluation, artifacts: Collection[str]) -> None:
        super().__init__()
        self._evaluation = evaluation
        self._artifacts = artifacts
        self._opened: dict[str, zipfile.ZipFile] = {}

    def get(self, name: str) -> str:
        """Return an image made while scoring a submission, named like `pictures.zip/7.jpg`, as a `data:` URL.

        Return "" if the user may not see it.
        """
        artifact = next((each for each in self._artifacts if name.startswith(f"{each}/")), None)
        if artifact is None:
            return ""
        if artifact not in self._opened:
            stream = self.enter_context(files.open_stored(self._evaluation.artifacts.get(name=artifact).file))
            self._opened[artifact] = zipfile.ZipFile(stream)
        data = self._opened[artifact].read(name.removeprefix(f"{artifact}/"))
        return f"data:image/jpeg;base64,{base64.b64encode(data).decode()}"
