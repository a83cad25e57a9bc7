"""Make a Python of this host available in the sandbox, for scripts that come without an image.

The interpreter, a shell and their shared libraries are copied into a small image. The standard library and
the installed packages are mounted read-only. Nothing else of the host is there.
"""

import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile  # noqa: TID251 (It only writes.)
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from evaluation import wording
from evaluation.contract import Record, Unavailable
from evaluation.sandbox.archives.manifests import host_architecture
from evaluation.sandbox.description import Image, Mount, Supervise

if TYPE_CHECKING:
    from evaluation.sandbox.engines import Engine

SETTING = "MEDALIST_SANDBOX_PYTHON"
# The packages that a script can count on, by the name under which each is imported.
PACKAGES = {
    "numpy": "NumPy",
    "scipy": "SciPy",
    "pandas": "pandas",
    "sklearn": "scikit-learn",
    "matplotlib": "Matplotlib",
    "nibabel": "nibabel",
    "SimpleITK": "SimpleITK",
}
_TOOLS = ("sh", "bash", "env", "cat", "cp", "ls", "mkdir", "mv", "rm", "sleep")
# A wheel may use these libraries of the system without bringing them along (the manylinux standard).
_WHEEL_LIBRARIES = (
    *("libstdc++.so.6", "libgcc_s.so.1", "libm.so.6", "libmvec.so.1", "libdl.so.2", "librt.so.1"),
    *("libpthread.so.0", "libutil.so.1", "libresolv.so.2", "libz.so.1", "libexpat.so.1", "libatomic.so.1"),
)
_VARIABLES = {
    "PATH": "/opt/python/bin:/usr/bin",
    "LD_LIBRARY_PATH": "/opt/libraries",
    "HOME": "/tmp",
    "LANG": "C.UTF-8",
    "MPLBACKEND": "Agg",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
}
_DESCRIBE_YOURSELF = """
import importlib.util, json, os, site, sys
found = {name: importlib.util.find_spec(name) for name in sys.argv[1:]}
print(json.dumps({
    "interpreter": os.path.realpath(sys.executable),
    "standard_library": os.path.realpath(os.path.dirname(os.__file__)),
    "package_folders": sorted({os.path.realpath(p) for p in site.getsitepackages() if os.path.isdir(p)}),
    "packages": {name: spec.origin for name, spec in found.items() if spec and spec.origin},
}))
"""


@dataclass(frozen=True)
class PythonEnvironment:
    """An image without a command, and the mounts with which `python3` works in it."""

    image: Image
    mounts: list[Mount]


class HostPython(Record):
    """Where a Python of this host keeps its files."""

    interpreter: Path
    standard_library: Path
    package_folders: list[Path]
    packages: dict[str, Path]  # The `__init__.py` of each of `PACKAGES` that is installed.


@contextmanager
def python_environment(engine: "Engine", supervise: Supervise) -> Iterator[PythonEnvironment]:
    """Make the environment ready to run. Raise Unavailable, with what to install, if it is incomplete."""
    python = find_python(engine.settings.user)
    mounts, search_path = _mounts(python)
    files = _image_files(python, search_path)
    with tempfile.TemporaryDirectory() as folder:

        def write_archive() -> Path:
            return _write_image(files, Path(folder))

        with engine.image(_key(files), write_archive, supervise) as image:
            yield PythonEnvironment(image, mounts)


def find_python(sandbox_user: int | None) -> HostPython:
    """Describe the Python that scripts get. Raise Unavailable if it lacks a package, or is unreadable."""
    python = _describe(os.environ.get(SETTING, "").strip() or sys.executable)
    library = python.standard_library
    needed = [library, library / "os.py", *python.package_folders, *python.packages.values()]
    for path in needed if sandbox_user is not None else []:
        if not path.stat().st_mode & 0o004:
            raise Unavailable(
                "Scripts run as a user who may not read this host's Python packages. Run `chmod -R o+rX` on "
                "the folders of Python's standard library and of its installed packages."
            )
    return python


@cache
def _describe(program: str) -> HostPython:
    try:
        command = [program, "-I", "-c", _DESCRIBE_YOURSELF, *PACKAGES]
        answer = subprocess.run(command, capture_output=True, check=True, timeout=60)
        python = HostPython.model_validate_json(answer.stdout)
    except (OSError, ValueError, subprocess.SubprocessError):
        raise Unavailable(f"{SETTING} must be the path of a Python, such as /opt/env/bin/python.") from None
    if missing := [title for name, title in PACKAGES.items() if name not in python.packages]:
        raise Unavailable(
            f"Scripts need {wording.listing(missing)}, which this host's Python lacks. Install Medalist's "
            "extra `programs`, with `make install` or `pip install -r requirements-programs.txt`."
        )
    return python


def _mounts(python: HostPython) -> tuple[list[Mount], list[str]]:
    """Return the mounts, and the folders in the sandbox that hold the installed packages."""
    library = python.standard_library
    # A conda environment keeps its packages' shared libraries beside the standard library.
    is_conda = (library.parent.parent / "conda-meta").is_dir()
    source = library.parent if is_conda else library

    def in_sandbox(path: Path) -> str:
        return f"/usr/local/{path.relative_to(library.parent.parent)}"

    mounts, search_path = [Mount(source, in_sandbox(source), is_installed=True)], []
    for number, folder in enumerate(python.package_folders):
        if folder.is_relative_to(source):
            search_path.append(in_sandbox(folder))
        else:
            search_path.append(f"/opt/packages/{number}")
            mounts.append(Mount(folder, search_path[-1], is_installed=True))
    return mounts, search_path


@dataclass(frozen=True)
class _Link:
    target: str


_Files = Mapping[str, Path | _Link | bytes]


def _image_files(python: HostPython, search_path: list[str]) -> _Files:
    """List the image's files. /opt/python is a virtual environment whose packages are the mounted ones."""
    tools = {name: Path(path) for name in _TOOLS if (path := shutil.which(name, path=os.defpath))}
    modules = sorted((python.standard_library / "lib-dynload").glob("*.so"))
    packages = f"opt/python/lib/{python.standard_library.name}/site-packages"
    return {
        **_shared_libraries((python.interpreter, *tools.values(), *modules)),
        **{f"usr/bin/{name}": path for name, path in tools.items()},
        "bin": _Link("usr/bin"),
        "usr/local/bin/python3": python.interpreter,
        "usr/bin/python3": _Link("/opt/python/bin/python3"),
        "opt/python/bin/python3": _Link("/usr/local/bin/python3"),
        "opt/python/bin/python": _Link("python3"),
        "opt/python/pyvenv.cfg": b"home = /usr/local/bin\ninclude-system-site-packages = false\n",
        f"{packages}/installed.pth": "".join(f"{folder}\n" for folder in search_path).encode(),
        "etc/passwd": b"root:x:0:0:root:/tmp:/bin/sh\n",
    }


@cache
def _shared_libraries(programs: tuple[Path, ...]) -> dict[str, Path]:
    """Find the libraries that these programs load and that wheels count on, by their paths in the image."""
    listed = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=False).stdout
    found: dict[str, Path] = {}
    for path in map(Path, re.findall(r"(?:^\s+|=> )(/.+) \(0x", listed, re.MULTILINE)):
        is_loader = path.name.startswith("ld-")  # Programs name it by its full path.
        found.setdefault(str(path).lstrip("/") if is_loader else f"opt/libraries/{path.name}", path)
    if libc := found.get("opt/libraries/libc.so.6"):
        for path in (libc.with_name(name) for name in _WHEEL_LIBRARIES):
            if path.exists():
                found.setdefault(f"opt/libraries/{path.name}", path)
    return found


def _key(files: _Files) -> str:
    """Return a hash that changes whenever the image would, as after an upgrade of the host."""
    versions = {
        name: (file, file.stat().st_size, file.stat().st_mtime_ns) if isinstance(file, Path) else file
        for name, file in files.items()
    }
    return hashlib.sha256(repr((versions, _VARIABLES)).encode()).hexdigest()


def _write_image(files: _Files, folder: Path) -> Path:
    """Write an archive as `docker save` does, with one layer."""
    layer = _write_tar(files, folder / "layer.tar")
    with layer.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    configuration = {
        "architecture": host_architecture(),
        "os": "linux",
        "config": {"Env": [f"{name}={value}" for name, value in _VARIABLES.items()]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
    }
    contents: _Files = {
        "manifest.json": json.dumps([{"Config": "config.json", "Layers": ["layer/layer.tar"]}]).encode(),
        "config.json": json.dumps(configuration).encode(),
        "layer/layer.tar": layer,
    }
    return _write_tar(contents, folder / "image.tar")


def _write_tar(files: _Files, target: Path) -> Path:
    with tarfile.open(target, "w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.mode = 0o755
            if isinstance(content, _Link):
                member.type, member.linkname = tarfile.SYMTYPE, content.target
                archive.addfile(member)
            else:
                data = content.read_bytes() if isinstance(content, Path) else content
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    return target
