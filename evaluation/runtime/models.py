"""Install and look up the pretrained models on this machine. A site's workers only read them."""

import hashlib
import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from evaluation.contract import Unavailable
from evaluation.runtime.atomic_files import atomic_write
from evaluation.runtime.local_context import cache_folder

MODEL_NAME = r"[A-Za-z0-9][\w.-]{0,95}/[A-Za-z0-9][\w.-]{0,95}"
_INDEX_FILE = "medalist.json"


class CannotFetch(Exception):
    """Raised when a model cannot be downloaded or installed."""


def models_folder(config: Mapping[str, str]) -> Path:
    """Return the folder of installed models: `MEDALIST_VERIFIER_MODELS`, or else one in the cache folder."""
    return Path(config.get("models") or cache_folder() / "models").expanduser()


@dataclass(frozen=True)
class Model:
    """A pretrained model that is installed on this machine."""

    name: str
    folder: Path
    files: dict[str, str]  # The SHA-256 that each file had when it was fetched.

    def named(self, patterns: Sequence[str]) -> list[str]:
        """List the names of the model's files that match any of the glob patterns."""
        return [name for name in sorted(self.files) if _matches(name, patterns)]

    def digest(self, patterns: Sequence[str]) -> str:
        """Compute one SHA-256 that identifies the model's files that match the glob patterns."""
        lines = "".join(f"{self.files[name]}  {name}\n" for name in self.named(patterns))
        return hashlib.sha256(lines.encode()).hexdigest()

    def verify(self, patterns: Sequence[str]) -> None:
        """Raise Unavailable if a model's files have changed on disk.

        Damaged weights would load, and score wrongly.
        """
        if digests(self.folder, patterns) != {name: self.files[name] for name in self.named(patterns)}:
            raise Unavailable(
                f"The files of {self.name} have changed since they were fetched. Download the model again "
                "with `medalist models fetch`."
            )


def installed(root: Path, name: str) -> Model | None:
    """Return the installed model of this name, or None if it has not been fetched completely."""
    folder = _model_folder(root, name)
    try:
        return Model(name, folder, json.loads((folder / _INDEX_FILE).read_bytes())["files"])
    except (OSError, ValueError):
        return None


def download(root: Path, name: str, patterns: Sequence[str], revision: str | None = None) -> Path:
    """Download a model's matching files from the Hugging Face hub, and return their folder.

    Files that an earlier download finished are kept. They are fetched one by one, because `snapshot_download`
    asks for a branch's newest commit, which a mirror may not hold yet.
    """
    from huggingface_hub import hf_hub_download, list_repo_files

    folder = _model_folder(root, name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in list_repo_files(name, revision=revision):
            if "/" not in file and _matches(file, patterns):
                hf_hub_download(name, file, revision=revision, local_dir=folder)
    # The hub's client raises many classes of its own and of its HTTP library.
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise CannotFetch(f"{name} cannot be downloaded: {reason}") from error
    return folder


def copy(root: Path, name: str, patterns: Sequence[str], source: Path) -> Path:
    """Copy a model's matching files from a local folder into the models folder, and return the new folder."""
    folder = _model_folder(root, name)
    folder.mkdir(parents=True, exist_ok=True)
    if not folder.samefile(source):
        for stale in _matching_files(folder, patterns):
            stale.unlink()
        for path in _matching_files(source, patterns):
            shutil.copyfile(path, folder / path.name)
    return folder


def register(root: Path, name: str, patterns: Sequence[str]) -> Model:
    """Mark a fetched model as installed, by recording the SHA-256 of each of its files."""
    folder = _model_folder(root, name)
    model = Model(name, folder, digests(folder, patterns))
    with atomic_write(folder / _INDEX_FILE) as stream:
        stream.write(json.dumps({"name": name, "files": model.files}, indent=1).encode())
    return model


def _model_folder(root: Path, name: str) -> Path:
    return root / name.casefold().replace("/", "--")


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def _matching_files(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if path.is_file() and _matches(path.name, patterns)]


def digests(folder: Path, patterns: Sequence[str]) -> dict[str, str]:
    """Compute the SHA-256 of each file in a folder that matches the glob patterns."""
    by_name = {}
    for path in _matching_files(folder, patterns):
        with path.open("rb") as stream:
            by_name[path.name] = hashlib.file_digest(stream, "sha256").hexdigest()
    return by_name
