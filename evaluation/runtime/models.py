"""The pretrained models on this machine. A site's workers read them, and never download."""

import hashlib
import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from evaluation.contract import Unavailable
from evaluation.runtime.local_context import cache_folder

MODEL_NAME = r"[A-Za-z0-9][\w.-]{0,95}/[A-Za-z0-9][\w.-]{0,95}"
_CARD = "medalist.json"


class CannotFetch(Exception):
    pass


def models_folder(config: Mapping[str, str]) -> Path:
    return Path(config.get("models") or cache_folder() / "models").expanduser()


@dataclass(frozen=True)
class Model:
    name: str
    folder: Path
    files: dict[str, str]  # Each one's SHA-256, as it was fetched.

    def named(self, patterns: Sequence[str]) -> list[str]:
        return [name for name in sorted(self.files) if _matches(name, patterns)]

    def digest(self, patterns: Sequence[str]) -> str:
        lines = "".join(f"{self.files[name]}  {name}\n" for name in self.named(patterns))
        return hashlib.sha256(lines.encode()).hexdigest()

    def verify(self, patterns: Sequence[str]) -> None:
        """Before loading: damaged weights would load, and give wrong scores."""
        if digests(self.folder, patterns) != {name: self.files[name] for name in self.named(patterns)}:
            raise Unavailable(
                f"The files of {self.name} have changed since they were fetched. Fetch it again."
            )


def installed(root: Path, name: str) -> Model | None:
    folder = _folder(root, name)
    try:
        return Model(name, folder, json.loads((folder / _CARD).read_bytes())["files"])
    except (OSError, ValueError):
        return None


def download(root: Path, name: str, patterns: Sequence[str], revision: str | None = None) -> Path:
    """From the Hugging Face hub. Files that an earlier download finished are kept.

    File by file: `snapshot_download` asks for a branch's newest commit, which a mirror may not hold yet.
    """
    from huggingface_hub import hf_hub_download, list_repo_files

    folder = _folder(root, name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in list_repo_files(name, revision=revision):
            if "/" not in file and _matches(file, patterns):
                hf_hub_download(name, file, revision=revision, local_dir=folder)
    except Exception as error:  # The hub's client raises its own kinds, and its transport's.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise CannotFetch(f"{name} cannot be downloaded: {reason}") from error
    return folder


def copy(root: Path, name: str, patterns: Sequence[str], source: Path) -> Path:
    (folder := _folder(root, name)).mkdir(parents=True, exist_ok=True)
    if not folder.samefile(source):
        for stale in _files(folder, patterns):
            stale.unlink()
        for path in _files(source, patterns):
            shutil.copyfile(path, folder / path.name)
    return folder


def register(root: Path, name: str, patterns: Sequence[str]) -> Model:
    """The last step of a fetch. Until then, the model is not installed."""
    folder = _folder(root, name)
    model = Model(name, folder, digests(folder, patterns))
    write_whole(folder / _CARD, json.dumps({"name": name, "files": model.files}, indent=1))
    return model


def write_whole(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    (draft := path.with_suffix(".part")).write_text(text, "utf-8")
    draft.replace(path)


def _folder(root: Path, name: str) -> Path:
    return root / name.casefold().replace("/", "--")


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def _files(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if path.is_file() and _matches(path.name, patterns)]


def digests(folder: Path, patterns: Sequence[str]) -> dict[str, str]:
    found = {}
    for path in _files(folder, patterns):
        with path.open("rb") as stream:
            found[path.name] = hashlib.file_digest(stream, "sha256").hexdigest()
    return found
