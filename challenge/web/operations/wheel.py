"""The site's own code as a wheel, so that a participant's `check` is the very one that the site runs."""

import base64
import hashlib
import io
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from importlib.metadata import distribution
from pathlib import Path

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from evaluation.pipeline.packing import write_zip

_ROOT = Path(__file__).resolve().parents[3]
# Only what the project ships: an operator may keep other things in a checkout.
_SHIPPED = {".py", ".typed", ".html", ".css", ".js", ".svg", ".txt"}
_STARTERS = "evaluation/*/*.csv"
_WHEEL = "Wheel-Version: 1.0\nGenerator: medalist\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


@cache
def filename() -> str:
    return f"medalist-{distribution('medalist').version}-py3-none-any.whl"


@require_safe
def client_wheel(request: HttpRequest, wheel: str) -> HttpResponse:
    if wheel != filename():
        raise Http404
    return HttpResponse(_built(), "application/octet-stream")


@cache
def _built() -> bytes:
    installed = distribution("medalist")
    info = f"medalist-{installed.version}.dist-info"
    files = dict(_sources()) | {f"{info}/WHEEL": _WHEEL.encode()}
    for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        files[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    with tempfile.TemporaryDirectory() as folder:
        sources = {name: partial(io.BytesIO, data) for name, data in files.items()}
        return write_zip(Path(folder, filename()), sources).read_bytes()


def _sources() -> Iterator[tuple[str, bytes]]:
    assets = Path(settings.STATICFILES_DIRS[0]).parent
    folders = {name: _ROOT / name for name in ("challenge", "evaluation", "workers")}
    folders |= {f"challenge/{name}": assets / name for name in ("templates", "static")}
    for name, folder in folders.items():
        for path in sorted(folder.rglob("*")):
            if (path.suffix in _SHIPPED or path.match(_STARTERS)) and path.is_file():
                yield f"{name}/{path.relative_to(folder).as_posix()}", path.read_bytes()


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
