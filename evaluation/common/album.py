"""Write the pictures that illustrate a submission's scores, such as thumbnails, into a zip file."""

import io
import threading
import zipfile
from typing import Self

from PIL import Image

from evaluation.contract import Context


class Album:
    """A zip of JPEG pictures that illustrate a submission's scores.

    Several threads may add pictures at once.
    """

    def __init__(self, name: str, context: Context) -> None:
        self.name = name
        self._lock = threading.Lock()
        self._archive = zipfile.ZipFile(context.artifacts / name, "w")

    def add(self, entry: str, image: Image.Image, *, side: int) -> str:
        """Add an image to the zip as a JPEG of at most `side` pixels a side.

        Return its path, as `ZIP/ENTRY.jpg`.
        """
        scale = min(1, side / max(image.size))
        size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
        buffer = io.BytesIO()
        image.resize(size, reducing_gap=2).save(buffer, "JPEG", quality=85)
        with self._lock:
            self._archive.writestr(zipfile.ZipInfo(f"{entry}.jpg"), buffer.getvalue())
        return f"{self.name}/{entry}.jpg"

    def __len__(self) -> int:
        return len(self._archive.filelist)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._archive.close()
