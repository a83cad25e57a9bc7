"""What the client keeps between commands, in files that only their owner can read."""

import hashlib
import json
import os
import tempfile
from pathlib import Path

import typer


class Note:
    """A few texts under a name. One that cannot be read is as good as none."""

    def __init__(self, kind: str, *about: str) -> None:
        folder = Path(os.environ.get("MEDALIST_CONFIG") or typer.get_app_dir("medalist"))
        digest = hashlib.sha256(json.dumps(about).encode()).hexdigest()[:24]
        self.path = folder / (f"{kind}-{digest}.json" if about else f"{kind}.json")

    def read(self) -> dict[str, str]:
        try:
            return {name: str(value) for name, value in json.loads(self.path.read_bytes()).items()}
        except (FileNotFoundError, ValueError, AttributeError):
            return {}

    def write(self, values: dict[str, str]) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=self.path.parent)  # For its owner alone, from the start.
        with os.fdopen(descriptor, "w") as file:
            json.dump(values, file)
        Path(draft).replace(self.path)

    def forget(self) -> None:
        self.path.unlink(missing_ok=True)


def remember_login(site: str, token: str) -> Path:
    """One file for each site, so that a token can only be found by its own site's address."""
    (note := Note("token", site)).write({"site": site, "token": token})
    Note("last-login").write({"site": site})
    return note.path


def token_for(site: str) -> str | None:
    return Note("token", site).read().get("token")


def last_site() -> str | None:
    return Note("last-login").read().get("site")
