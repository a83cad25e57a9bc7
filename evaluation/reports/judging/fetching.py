"""Download what the GREEN report metric needs: its prompt from `green-score`, and its model from Hugging
Face.
"""

import configparser
import html
import json
import os
import re
import ssl
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urljoin, urlsplit
from urllib.request import url2pathname

import httpx

from evaluation.reports.judging.engine import NETWORK_FILES, TOKENIZER_FILES, WEIGHT_FILES
from evaluation.reports.judging.prompt import SDIST, Prompt
from evaluation.reports.settings import GREEN_MODEL
from evaluation.runtime import models
from evaluation.runtime.models import MODEL_NAME, CannotFetch

_MAX_DOWNLOAD_BYTES = 10 * 10**6
_LLAMA_2_7B = {
    "model_type": "llama",
    "hidden_size": 4_096,
    "num_hidden_layers": 32,
    "intermediate_size": 11_008,
}
_GREEN_REVISION = "832389d56bbd45a36bbd61dfa4f0be76e99f1dad"


def fetch_prompt(root: Path, *, sdist: Path | None = None, index_url: str | None = None) -> None:
    """Install the GREEN report metric's prompt from the `green-score` source archive, without running
    setup.py.
    """
    if sdist is not None:
        Prompt.from_sdist(sdist).save(root)
    elif Prompt.installed(root) is None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, SDIST)
            path.write_bytes(download_sdist(index_url))
            Prompt.from_sdist(path).save(root)


def download_sdist(index_url: str | None = None) -> bytes:
    """Download the `green-score` source archive from the given package index, or else pip's, or else PyPI."""
    index = index_url or _pip_setting("index-url") or "https://pypi.org/simple"
    page, listing = _get(f"{index.rstrip('/')}/green-score/")
    for link in map(html.unescape, re.findall(r"""href=["']([^"']+)""", listing.decode(errors="replace"))):
        if urlsplit(link).path.rpartition("/")[2].replace("-", "_") == SDIST.replace("-", "_"):
            return _get(urljoin(page, link))[1]
    raise CannotFetch(
        f"The package index has no {SDIST}. Name another index with --index-url, or a local copy with "
        "--sdist."
    )


def fetch_judge(root: Path, name: str, *, source: Path | None = None, weights: bool = True) -> models.Model:
    """Install a report-judging language model from the Hugging Face hub or a local folder.

    A model that runs on a server needs no `weights`.
    """
    if not re.fullmatch(MODEL_NAME, name):
        raise CannotFetch(
            f"{name!r} is not a valid model name. Give OWNER/NAME, and a local folder with --from."
        )
    small_files = (*TOKENIZER_FILES, "config.json")
    if source is not None:
        _require_usable(source, name, weights)
        folder = models.copy(root, name, (*small_files, *NETWORK_FILES) if weights else small_files, source)
    else:
        revision = _GREEN_REVISION if _is_green(name) else None
        folder = models.download(root, name, small_files, revision)
        _require_usable(folder, name, weights=False)  # Check the small files before downloading gigabytes.
        # The older weights format is fetched only if the newer one is absent.
        for pattern in WEIGHT_FILES if weights else ():
            if any(models.download(root, name, (pattern, f"{pattern}.index.json"), revision).glob(pattern)):
                break
    _require_usable(folder, name, weights)
    return models.register(root, name, (*TOKENIZER_FILES, *NETWORK_FILES))


def _require_usable(folder: Path, name: str, weights: bool) -> None:
    """Raise CannotFetch unless a folder has all the files of a report-judging model.

    If the model has the name of the official GREEN model, the files must be that model's.
    """
    needs = {
        "config.json": ["config.json"],
        "tokenizer_config.json": ["tokenizer_config.json"],
        "tokenizer": ["tokenizer.json", "tokenizer.model"],
    }
    if weights:
        needs["weights"] = list(WEIGHT_FILES)
    missing = [
        what for what, patterns in needs.items() if not any(any(folder.glob(pattern)) for pattern in patterns)
    ]
    if missing:
        raise CannotFetch(f"The model folder {folder} is incomplete: it has no {' and no '.join(missing)}.")
    if _is_green(name):
        try:
            config = json.loads((folder / "config.json").read_bytes())
        except ValueError:
            config = {}
        if any(config.get(key) != value for key, value in _LLAMA_2_7B.items()):
            raise CannotFetch(
                f"{folder} does not hold {GREEN_MODEL}. Give the name of the model in it with --model."
            )


def _is_green(name: str) -> bool:
    return name.casefold() == GREEN_MODEL.casefold()


def _get(url: str) -> tuple[str, bytes]:
    """Download a URL, and return the final URL after redirects together with the content."""
    if url.startswith("file:"):
        path = Path(url2pathname(urlsplit(url).path))
        return url, (path / "index.html" if path.is_dir() else path).read_bytes()
    ssl_context = ssl.create_default_context(cafile=_pip_setting("cert"))
    try:
        with httpx.stream(
            "GET", url, headers={"Accept": "text/html"}, follow_redirects=True, timeout=60, verify=ssl_context
        ) as response:
            if not response.is_success:
                raise CannotFetch(
                    f"The package index answered with HTTP status {response.status_code}. Name another "
                    "index with --index-url, or a local copy of the package with --sdist."
                )
            data = b""
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > _MAX_DOWNLOAD_BYTES:
                    raise CannotFetch(
                        f"The package index sent far more data than {SDIST} has. Name another index with "
                        "--index-url, or a local copy with --sdist."
                    )
            return str(response.url), data
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise CannotFetch(
            f"The package index cannot be reached ({error}). Name another index with --index-url, or a "
            "local copy of the package with --sdist."
        ) from None


def _pip_setting(name: str) -> str | None:
    """Look up a pip setting, such as `index-url`, in the environment and pip's configuration files."""
    parser = configparser.RawConfigParser(strict=False)
    parser.read(_pip_files())
    found = (
        parser.get(section, key, fallback=None)
        for section in ("install", "global")
        for key in (name, name.replace("-", "_"))
    )
    return os.environ.get(f"PIP_{name.upper().replace('-', '_')}") or next(filter(None, found), None)


def _pip_files() -> Iterator[Path]:
    """Yield the paths of pip's configuration files, from the lowest priority to the highest."""
    home, config_file = Path.home(), os.environ.get("PIP_CONFIG_FILE")
    if config_file == os.devnull:
        return
    for folder in os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(os.pathsep):
        yield Path(folder, "pip/pip.conf")
    yield from (
        Path("/etc/pip.conf"),
        home / ".pip/pip.conf",
        home / "Library/Application Support/pip/pip.conf",
    )
    yield Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "pip/pip.conf")
    yield Path(os.environ.get("APPDATA") or home, "pip/pip.ini")
    yield from (Path(sys.prefix, name) for name in ("pip.conf", "pip.ini"))
    if config_file:
        yield Path(config_file)
