"""Download, verify and identify the weights of the Inception and DINOv2 encoders."""

import hashlib
import json
import re
import tempfile
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path

import httpx

from evaluation.contract import Unavailable
from evaluation.runtime import models
from evaluation.runtime.models import CannotFetch, Model
from evaluation.synthesis.settings import DINOV2, DINOV2_SMALL, INCEPTION, ImageSettings

INCEPTION_MODEL = "torch-fidelity/inception-2015-12-05"
INCEPTION_FILE = "weights-inception-2015-12-05-6726825d.pth"
INCEPTION_SHA256 = "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2"
FILES = {INCEPTION: (INCEPTION_FILE,), DINOV2: ("config.json", "model*.safetensors", "*.index.json")}

_INCEPTION_URL = f"https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/{INCEPTION_FILE}"
_INCEPTION_BYTES = 95_628_359
_SMALL_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_SMALL_FILES = {
    "config.json": "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
    "model.safetensors": "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
}
_LIBRARIES = ("torch", "torchvision", "torch_fidelity", "transformers", "cv2", "sklearn")


def require_libraries() -> None:
    """Raise Unavailable unless the optional libraries for scoring images are installed."""
    if missing := [name for name in _LIBRARIES if find_spec(name) is None]:
        raise Unavailable(
            f"Scoring images needs the package {missing[0]}, which is not installed. Install Medalist with "
            "its extra `models`."
        )


def installed(network: str, settings: ImageSettings, config: Mapping[str, str]) -> Model:
    """Return an encoder's installed model.

    Raise Unavailable, with the command to fetch it, if it is missing.
    """
    name = INCEPTION_MODEL if network == INCEPTION else settings.dinov2_model
    model = models.installed(models.models_folder(config), name)
    # Other weights would load too, and their result would be mistaken for FID.
    if model is None or (network == INCEPTION and model.files != {INCEPTION_FILE: INCEPTION_SHA256}):
        option = "" if name in (INCEPTION_MODEL, DINOV2_SMALL) else f" --model {name}"
        raise Unavailable(f"{name} is not on this worker. Run `medalist models fetch {network}{option}`.")
    return model


def identify(settings: ImageSettings, config: Mapping[str, str]) -> dict[str, str]:
    """Name the exact weights of each encoder that a task needs, as `MODEL@DIGEST`."""
    require_libraries()
    by_network = {network: installed(network, settings, config) for network in settings.networks}
    return {
        network: f"{model.name}@{model.digest(FILES[network])[:16]}" for network, model in by_network.items()
    }


def fetch_missing(settings: ImageSettings, config: Mapping[str, str], say: Callable[[str], None]) -> None:
    """Download each encoder that a task needs and this machine lacks. Raise Unavailable if that fails."""
    require_libraries()
    for network in settings.networks:
        try:
            installed(network, settings, config)
        except Unavailable:
            name = INCEPTION_MODEL if network == INCEPTION else settings.dinov2_model
            say(f"Downloading {name} into {models.models_folder(config)}. This is needed only once.")
            try:
                if network == INCEPTION:
                    fetch_inception(config)
                else:
                    fetch_dinov2(config, name)
            except (CannotFetch, OSError) as error:
                fix = "Set encoders=dinov2 to do without it, or give" if network == INCEPTION else "Give"
                raise Unavailable(
                    f"{error} {fix} a copy to `medalist models fetch {network} --from`."
                ) from None


def fetch_inception(config: Mapping[str, str], source: Path | None = None) -> Model:
    """Install the Inception weights from a download or a local file, if their SHA-256 is the known one.

    The file is a pickle, which can run code, so no other file is ever installed.
    """
    root = models.models_folder(config)
    if source is None:
        data = _download(config.get("inception_url") or _INCEPTION_URL)
    else:
        with (source / INCEPTION_FILE if source.is_dir() else source).open("rb") as stream:
            data = stream.read(_INCEPTION_BYTES + 1)
    if (digest := hashlib.sha256(data).hexdigest()) != INCEPTION_SHA256:
        raise CannotFetch(
            f"{source or 'The download'} is not {INCEPTION_FILE}: its SHA-256 is {digest}, not "
            f"{INCEPTION_SHA256}."
        )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, INCEPTION_FILE).write_bytes(data)
        models.copy(root, INCEPTION_MODEL, FILES[INCEPTION], Path(folder))
    return models.register(root, INCEPTION_MODEL, FILES[INCEPTION])


def fetch_dinov2(config: Mapping[str, str], name: str = DINOV2_SMALL, source: Path | None = None) -> Model:
    """Install a DINOv2 model from the Hugging Face hub, or from the local folder `source`."""
    if not re.fullmatch(models.MODEL_NAME, name):
        raise CannotFetch(
            f"{name!r} is not a valid model name. Give OWNER/NAME, and a local folder with --from."
        )
    root = models.models_folder(config)
    is_default_model = name.casefold() == DINOV2_SMALL
    folder = source or models.download(
        root, name, FILES[DINOV2], _SMALL_REVISION if is_default_model else None
    )
    digests = models.digests(folder, FILES[DINOV2])
    if is_default_model and digests != _SMALL_FILES:
        raise CannotFetch(
            f"{folder} does not hold {name}: the files' checksums differ. If it holds another model, give "
            "that model's name with --model."
        )
    if len(digests) < 2 or _model_type(folder) != "dinov2":
        raise CannotFetch(f"{folder} does not hold a DINOv2 model's config.json and safetensors.")
    models.copy(root, name, FILES[DINOV2], folder)
    return models.register(root, name, FILES[DINOV2])


def _model_type(folder: Path) -> object:
    try:
        return json.loads((folder / "config.json").read_bytes())["model_type"]
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _download(url: str) -> bytes:
    if url == "off":
        raise CannotFetch(
            "The Inception model's weights are missing, and downloading them is turned off on this machine."
        )
    data = bytearray()
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=20) as response:
            if not response.is_success:
                raise CannotFetch(
                    f"The Inception weights cannot be downloaded: the server answered {response.status_code}."
                )
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > _INCEPTION_BYTES:
                    break
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise CannotFetch(f"The Inception weights cannot be downloaded ({error}).") from None
    return bytes(data)
