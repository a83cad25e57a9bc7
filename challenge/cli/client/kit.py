"""Download and unpack a task's starter kit."""

import tempfile
import zipfile
from http import HTTPStatus
from pathlib import Path
from typing import IO

from challenge.cli.client import printing
from challenge.cli.client.connection import Connection
from challenge.cli.client.errors import ClientError
from challenge.cli.client.retrying import Retrier
from challenge.cli.client.targets import Target


def unpack(site: Connection, target: Target, folder: Path) -> list[str]:
    """Download a task's starter kit into a new or empty folder, and return the names of its files."""
    if folder.exists() and any(folder.iterdir()):
        raise ClientError(
            "not-empty", f"{folder} is not empty. Name a new folder, so that no work is overwritten."
        )

    with tempfile.TemporaryFile() as file:
        _download(site, target.route("/kit"), file)
        with zipfile.ZipFile(file) as archive:
            archive.extractall(folder)  # This strips any part of a name that would lead out of the folder.
            return archive.namelist()


def _download(site: Connection, route: str, file: IO[bytes]) -> None:
    """Download a file. After a broken connection, resume where it stopped, unless the
    file has been replaced.
    """
    retrier = Retrier(printing.notify)
    etag = ""

    def fetch_the_rest() -> None:
        nonlocal etag
        resume = {"Range": f"bytes={file.tell()}-", "If-Range": etag} if etag and file.tell() else {}
        with site.stream("GET", route, headers=resume) as response:
            if response.status_code != HTTPStatus.PARTIAL_CONTENT:
                file.seek(0)
                file.truncate()
            etag = response.headers.get("ETag", "")
            size = int(response.headers.get("Content-Length", 0))
            with printing.transfer_bar("kit", file.tell() + size) as progress:
                for data in response.iter_bytes():
                    file.write(data)
                    progress(file.tell())
                    if response.status_code == HTTPStatus.PARTIAL_CONTENT:
                        retrier.reset()

    retrier.call(fetch_the_rest)
