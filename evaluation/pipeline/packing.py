"""Write reproducible zip files, whose bytes depend only on the names and contents of the entries."""

import io
import shutil
import zipfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import IO

from evaluation.intake import Bundle

Sources = Mapping[str, Callable[[], IO[bytes]]]  # For each entry's name, a function that opens its content.

_COMPRESSED = (".gz", ".zip", ".png", ".jpg", ".jpeg", ".webp")


def write_zip(target: Path, sources: Sources, *, before_each: Callable[[], object] = lambda: None) -> Path:
    """Write a zip with sorted entries and fixed dates and permissions, and return its path."""
    with zipfile.ZipFile(target, "w") as archive:
        for name in sorted(sources):
            before_each()
            info = zipfile.ZipInfo(name)
            # Record Unix permissions on every system, so that the bytes are the same everywhere.
            info.create_system = 3
            info.external_attr = 0o100644 << 16
            is_compressed = name.casefold().endswith(_COMPRESSED)
            info.compress_type = zipfile.ZIP_STORED if is_compressed else zipfile.ZIP_DEFLATED
            if name.casefold().endswith(".dcm"):
                # On a scan's noise, the fastest level takes a quarter of the time for 1% more bytes.
                info._compresslevel = 1  # type: ignore[attr-defined]  # Public only from Python 3.13 on.
            with sources[name]() as stream, archive.open(info, "w", force_zip64=True) as out:
                shutil.copyfileobj(stream, out, 1 << 20)
    return target


def bundle_sources(bundle: Bundle) -> Sources:
    """List every file of an upload with a function that opens it, ready to be written into a zip."""
    return {entry.name: partial(bundle.open, entry.name) for entry in bundle.entries}


def folder_sources(folder: Path) -> Sources:
    """List every file in a folder of scoring output, ready to be written into a zip. Archives stay whole.

    A symbolic link out of the folder raises ValueError, because it would publish one of the host's files.
    """
    paths = [folder, *folder.rglob("*")]
    real_folder = folder.parent.resolve() / folder.name
    for path in paths:
        if not path.resolve().is_relative_to(real_folder):
            name = path.relative_to(folder.parent)
            raise ValueError(
                f"{name} is a symbolic link that points outside its folder, so it cannot be packed. Replace "
                "the link with a copy of the file."
            )
    files = (path for path in paths if path.is_file())
    return {path.relative_to(folder).as_posix(): partial(io.FileIO, path) for path in files}
