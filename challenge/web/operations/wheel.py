"""Serve the site's own code as a wheel, so that `medalist check` runs the same checks as the site.

It holds all of the code, so it can replace a full installation, but it requires only the client's libraries.
The wheel is written here because an installed site has no build backend or pyproject.toml, and the package
`wheel` offers no stable API.
"""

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

from challenge.config import installation
from challenge.domain.common.rate_limits import Rate
from challenge.http.limits import rate_limit
from evaluation.pipeline.packing import write_zip

_ROOT = Path(__file__).resolve().parents[3]
# Pack only the types of file that the project ships, because an admin may keep other files in a checkout.
_SHIPPED_SUFFIXES = {".py", ".typed", ".html", ".css", ".js", ".svg", ".txt", ".woff2"}
_KINDS_SUFFIXES = _SHIPPED_SUFFIXES | {".csv"}  # A kind may offer tables to start its ground truth from.
_WHEEL_FILE = "Wheel-Version: 1.0\nGenerator: medalist\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


@cache
def filename() -> str:
    return f"medalist-{distribution('medalist').version}-py3-none-any.whl"


@require_safe
@rate_limit(Rate.CLIENT)
def client_wheel(request: HttpRequest, wheel: str) -> HttpResponse:
    if wheel != filename():
        raise Http404
    return HttpResponse(_build_wheel(), "application/octet-stream")


@cache
def _build_wheel() -> bytes:
    installed = distribution("medalist")
    info = f"medalist-{installed.version}.dist-info"
    files = dict(_source_files()) | {f"{info}/WHEEL": _WHEEL_FILE.encode()}
    files[f"{info}/METADATA"] = _client_metadata(installed.read_text("METADATA") or "").encode()
    for name in ("entry_points.txt", "licenses/LICENSE"):
        files[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    with tempfile.TemporaryDirectory() as folder:
        sources = {name: partial(io.BytesIO, data) for name, data in files.items()}
        return write_zip(Path(folder, filename()), sources).read_bytes()


def _client_metadata(metadata: str) -> str:
    """Move the libraries that only a site needs into an extra, unless they are there already."""
    headers, separator, description = metadata.partition("\n\n")
    site_extra = f"Provides-Extra: {installation.SITE_EXTRA}"
    lines = []
    for line in headers.splitlines():
        field, _, value = line.partition(": ")
        if field == "Requires-Dist":
            lines += [f"{field}: {each}" for each in installation.client_requirements(value)]
        elif line != site_extra:
            lines.append(line)
    return "\n".join([*lines, site_extra]) + separator + description


def _source_files() -> Iterator[tuple[str, bytes]]:
    """Yield the name within the wheel and the content of each of Medalist's own files."""
    assets = Path(settings.STATICFILES_DIRS[0]).parent
    folders = {name: _ROOT / name for name in ("challenge", "evaluation", "workers")}
    folders |= {f"challenge/{name}": assets / name for name in ("templates", "static")}
    for name, folder in folders.items():
        suffixes = _KINDS_SUFFIXES if name == "evaluation" else _SHIPPED_SUFFIXES
        for path in sorted(folder.rglob("*")):
            if path.suffix in suffixes and path.is_file():
                yield f"{name}/{path.relative_to(folder).as_posix()}", path.read_bytes()


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
