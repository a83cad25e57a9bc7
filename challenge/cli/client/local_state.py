"""Keep the client's tokens and unfinished uploads between commands, in files that only
their owner can read.
"""

import hashlib
import json
import os
from pathlib import Path

import typer

from evaluation.runtime.atomic_files import atomic_write


class StateFile:
    """A small JSON file in which the command-line client remembers strings, such as a token, between
    commands.

    Its file name is made from `kind` and a hash of `keys`. A damaged file counts as empty.
    """

    def __init__(self, kind: str, *keys: str) -> None:
        folder = Path(os.environ.get("MEDALIST_CONFIG") or typer.get_app_dir("medalist"))
        digest = hashlib.sha256(json.dumps(keys).encode()).hexdigest()[:24]
        self.path = folder / (f"{kind}-{digest}.json" if keys else f"{kind}.json")

    def read(self) -> dict[str, str]:
        try:
            return {name: str(value) for name, value in json.loads(self.path.read_bytes()).items()}
        except (FileNotFoundError, ValueError, AttributeError):
            return {}

    def write(self, values: dict[str, str]) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_write(self.path, mode=0o600) as stream:
            stream.write(json.dumps(values).encode())

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)


def remember_login(site: str, token: str) -> Path:
    """Store a site's token in a file of its own, make that site the default, and return the file's path."""
    token_file = StateFile("token", site)
    token_file.write({"site": site, "token": token})
    StateFile("last-login").write({"site": site})
    return token_file.path


def token_for(site: str) -> str | None:
    return StateFile("token", site).read().get("token")


def last_site() -> str | None:
    return StateFile("last-login").read().get("site")
