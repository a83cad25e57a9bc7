"""Fetches a starter kit."""

import tempfile
import zipfile
from http import HTTPStatus
from pathlib import Path
from typing import IO

from challenge.cli.client import printing
from challenge.cli.client.connection import Connection, Patience
from challenge.cli.client.errors import Stop
from challenge.cli.client.targets import Target


def unpack(site: Connection, target: Target, folder: Path) -> list[str]:
    if folder.exists() and any(folder.iterdir()):
        raise Stop("not-empty", f"{folder} is not empty. Name a new folder, so that no work is overwritten.")

    with tempfile.TemporaryFile() as file:
        _download(site, target.route("/kit"), file)
        with zipfile.ZipFile(file) as archive:
            archive.extractall(folder)  # It drops whatever in a name would lead out of the folder.
            return archive.namelist()


def _download(site: Connection, route: str, file: IO[bytes]) -> None:
    """Fetch a file. After a broken connection, go on where it stopped, unless the file has been replaced."""
    patience, etag = Patience(printing.tell), ""

    def fetch_the_rest() -> None:
        nonlocal etag
        resume = {"Range": f"bytes={file.tell()}-", "If-Range": etag} if etag and file.tell() else {}
        with site.stream("GET", route, headers=resume) as response:
            if response.status_code != HTTPStatus.PARTIAL_CONTENT:
                file.seek(0)
                file.truncate()
            etag, size = response.headers.get("ETag", ""), int(response.headers.get("Content-Length", 0))
            with printing.transfer_bar("kit", file.tell() + size) as progress:
                for data in response.iter_bytes():
                    file.write(data)
                    progress(file.tell())
                    if response.status_code == HTTPStatus.PARTIAL_CONTENT:
                        patience.progressed()

    patience.insist(fetch_the_rest)
