"""Write small container images for tests, as the archives that teams upload. No engine is needed."""

import functools
import gzip
import hashlib
import io
import json
import lzma
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from evaluation.sandbox.archives.manifests import host_architecture

OCI = "application/vnd.oci.image."
_UNUSED_PYTHON = {"site-packages", "test", "idlelib", "tkinter", "ensurepip", "lib2to3", "pydoc_data"}


@dataclass(frozen=True)
class Link:
    """A symbolic link among a layer's files."""

    target: str


def tar_of(files):
    """Pack {path: bytes, text, Path, Link, TarInfo, or None for a folder}. Every file is executable."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            info = content if isinstance(content, tarfile.TarInfo) else tarfile.TarInfo()
            info.name, data = name.lstrip("/"), b""
            if info is not content:
                info.mode = 0o755
            if content is None:
                info.type = tarfile.DIRTYPE
            elif isinstance(content, Link):
                info.type, info.linkname = tarfile.SYMTYPE, content.target
            elif isinstance(content, Path):
                data, info.mtime = content.read_bytes(), int(content.stat().st_mtime)
            elif info is not content:
                data = content.encode() if isinstance(content, str) else content
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


@functools.cache
def busybox_layer():
    """A layer with Debian's static busybox. Its shell finds the other commands by itself."""
    return tar_of({"bin/busybox": Path(shutil.which("busybox")), "bin/sh": Link("busybox")})


@functools.cache
def python_layer(*packages):
    """A layer with this Python as /usr/local/bin/python, and installed packages such as "numpy"."""
    program, library = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    inside = f"usr/local/lib/{library.name}"
    files = {"usr/local/bin/python": program, "usr/local/bin/python3": Link("python")}
    for path in library.rglob("*"):
        top = path.relative_to(library).parts[0]
        is_unused = top in _UNUSED_PYTHON or top.startswith("config-") or ".opt-" in path.name
        if not is_unused and path.is_file():
            files[f"{inside}/{path.relative_to(library)}"] = path
    for package in packages:
        for file in metadata.files(package):
            if ".." not in file.parts and "tests" not in file.parts and file.locate().is_file():
                files[f"usr/local/lib/packages/{file}"] = Path(file.locate())
    binaries = [path for name, path in files.items() if name.endswith(".so")]
    needed = subprocess.run(["ldd", program, *binaries], capture_output=True, text=True).stdout
    for path in set(re.findall(r"(/\S+) \(0x", needed)):
        if "site-packages" not in path:
            files[path if "/ld-" in path else f"usr/local/lib/{Path(path).name}"] = Path(path)
    return tar_of(files)


def write_image(path, script=None, *, files=None, layers=None, layout="docker", compression=None, **settings):
    """Write an image that runs a shell script, and return its path.

    `files` go into a layer on top of `layers`, which by default are busybox alone. `layout` is "docker"
    (Docker 25 and later), "old-docker" or "oci", and `compression` is None, "gzip" or "xz". For the settings,
    see `configuration_of`.
    """
    layers = [busybox_layer()] if layers is None else list(layers)
    files = dict(files or {})
    if script is not None:
        files["run.sh"] = script
        settings.setdefault("command", ["/bin/sh", "/run.sh"])
    if files:
        layers.append(tar_of(files))
    data = tar_of(archive_files([(configuration_of(layers, **settings), layers)], layout))
    if compression is not None:
        data = gzip.compress(data, 1, mtime=0) if compression == "gzip" else lzma.compress(data, preset=0)
    path.write_bytes(data)
    return path


def write_python_image(path, source=None, *, packages=(), files=None, env=None, **options):
    """Write an image with busybox and Python that runs `source`, or its `command`, and return its path."""
    files = dict(files or {})
    if source is not None:
        files["main.py"] = source
        options.setdefault("command", ["python", "/main.py"])
    env = {
        "PYTHONHOME": "/usr/local",
        "PYTHONPATH": "/usr/local/lib/packages",
        "LD_LIBRARY_PATH": "/usr/local/lib",
        **(env or {}),
    }
    return write_image(
        path, files=files, layers=[busybox_layer(), python_layer(*packages)], env=env, **options
    )


def configuration_of(
    layers, *, command=None, entrypoint=None, env=None, user="", workdir="", labels=None, architecture=None
):
    plain = [gzip.decompress(layer) if layer.startswith(b"\x1f\x8b") else layer for layer in layers]
    return {
        "architecture": architecture or host_architecture(),
        "os": "linux",
        "config": {
            "Cmd": command,
            "Entrypoint": entrypoint,
            "Env": [f"{name}={value}" for name, value in (env or {}).items()],
            "User": user,
            "WorkingDir": workdir,
            "Labels": labels,
        },
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{_sha256(layer)}" for layer in plain]},
    }


def archive_files(images, layout):
    """Return the files of an archive that holds these (configuration, layers)."""
    files, saved, manifests = {}, [], []

    def add_blob(data, kind):
        files[f"blobs/sha256/{_sha256(data)}"] = data
        return {"mediaType": OCI + kind, "digest": f"sha256:{_sha256(data)}", "size": len(data)}

    for number, (configuration, layers) in enumerate(images):
        text = json.dumps(configuration).encode()
        if layout == "old-docker":
            paths = [f"{_sha256(text)}.json", *(f"{_sha256(layer)}/layer.tar" for layer in layers)]
            files |= dict(zip(paths, [text, *layers], strict=True))
        else:
            paths = [f"blobs/sha256/{_sha256(data)}" for data in (text, *layers)]
            manifest = {
                "schemaVersion": 2,
                "config": add_blob(text, "config.v1+json"),
                "layers": [add_blob(layer, "layer.v1.tar") for layer in layers],
            }
            manifests.append(add_blob(json.dumps(manifest).encode(), "manifest.v1+json"))
        saved.append({"Config": paths[0], "RepoTags": [f"algorithm:v{number + 1}"], "Layers": paths[1:]})
    if layout != "old-docker":
        files["index.json"] = json.dumps({"schemaVersion": 2, "manifests": manifests})
        files["oci-layout"] = '{"imageLayoutVersion": "1.0.0"}'
    if layout != "oci":
        files["manifest.json"] = json.dumps(saved)
    return files


def key_of(archive):
    """Return the key under which an engine caches an archive."""
    return _sha256(archive.read_bytes())


def _sha256(data):
    return hashlib.sha256(data).hexdigest()
