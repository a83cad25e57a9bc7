"""Lay out one case's inputs as Grand Challenge does: each under a fixed path (a socket), with inputs.json."""

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from evaluation import wording
from evaluation.algorithms import names
from evaluation.algorithms.inputs import metaimage
from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle, read_json

_TIFF = (".tif", ".tiff")  # Grand Challenge hands these over as they are.
_MAX_VALUE_BYTES = 10**5  # A larger JSON value is in its own file only.


class Socket(NamedTuple):
    slug: str
    path: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `PATH` or `SLUG=PATH`."""
        slug, _, path = text.rpartition("=")
        return cls(slug or names.split_extension(path)[0].rpartition("/")[2], path)

    @property
    def is_image(self) -> bool:
        return not names.split_extension(self.path)[1]


def write_case(
    files: Bundle, paths: Mapping[str, str], owner: str, sockets: Sequence[str], folder: Path
) -> None:
    """Write a case's inputs into `folder`, where the files that Medalist itself adds already lie.

    `paths` maps their usual paths to their names in `files`. Raise BadTruth if they do not fit `sockets`.
    """
    added = [Socket.parse(path.name) for path in sorted(folder.iterdir())]
    if any(map(names.is_detached_header, paths)):
        paths = {path: name for path, name in paths.items() if not names.is_detached_data(path)}
    if dicom := [name for name in paths.values() if name.casefold().endswith(".dcm")]:
        message = f"{dicom[0]} is DICOM, which the profile grand-challenge does not take. Convert it to .mha."
        raise BadTruth(Problem.error("sockets", message, file=dicom[0], case=owner))
    wanted = [Socket.parse(text) for text in sockets]
    added = [next((each for each in wanted if each.path == socket.path), socket) for socket in added]
    wanted = [socket for socket in wanted if socket not in added]
    chosen = _assign(sorted(paths), owner, wanted) if sockets else _derive(sorted(paths), owner)
    if len({"inputs.json", *(each.path for each in (*chosen.values(), *added))}) <= len(chosen) + len(added):
        raise _mismatch(list(paths), owner, list(chosen.values()))
    items = [_item(socket, owner) for socket in added]
    for path, socket in chosen.items():
        items.append(_write(files, paths[path], socket, owner, folder))
    (folder / "inputs.json").write_text(json.dumps(items, indent=1), "utf-8")


def _is_image(path: str) -> bool:
    return path.casefold().endswith((*metaimage.PICTURES, *metaimage.VOLUMES, *_TIFF))


def _role_words(path: str, owner: str) -> list[str]:
    """List the words that tell a file from its case's others, such as `t1c` in `CASE/CASE-t1c.nii.gz`."""
    text = names.split_extension(path)[0].casefold()
    if placed := re.search(r"(?:^|/)images/([^/]+)/[^/]+$", text):
        text = placed[1]  # It is laid out for Grand Challenge already, and its own name means nothing.
    own = r"[\W_]".join(map(re.escape, re.split(r"[\W_]", owner.casefold())))
    return re.findall(r"[^\W_]+", re.sub(rf"(?<![^\W_]){own}(?![^\W_])", " ", text))


def _derive(paths: Sequence[str], owner: str) -> dict[str, Socket]:
    """Name a socket after each file, such as `images/t1c` or `age.json`."""
    sockets = {}
    for path in paths:
        slug = "-".join(_role_words(path, owner))
        if _is_image(path):
            sockets[path] = Socket.parse(f"images/{slug or 'image'}")
        else:
            sockets[path] = Socket.parse(f"{slug or 'input'}{names.split_extension(path)[1] or '.bin'}")
    return sockets


def _assign(paths: Sequence[str], owner: str, sockets: Sequence[Socket]) -> dict[str, Socket]:
    """Give each socket the file that is named like it. Only nnU-Net's channels are taken in their order."""

    def has_type(path: str, socket: Socket) -> bool:
        if socket.is_image:
            return _is_image(path)
        return names.split_extension(path)[1] == names.split_extension(socket.path)[1]

    def is_named_like(path: str, socket: Socket) -> bool:
        own = set(_role_words(path, owner))
        theirs = set(re.findall(r"[^\W_]+", f"{socket.slug} {Socket.parse(socket.path).slug}".casefold()))
        return bool(own) and has_type(path, socket) and (own <= theirs or theirs <= own)

    chosen = {}
    for path in paths:
        alike = [socket for socket in sockets if is_named_like(path, socket)]
        slug = "-".join(_role_words(path, owner))
        alike = [socket for socket in alike if Socket.parse(socket.path).slug == slug] or alike
        if len(alike) == 1:
            chosen[path] = alike[0]
    for socket in sockets:
        free = [path for path in paths if path not in chosen and has_type(path, socket)]
        if socket not in chosen.values() and free and (len(free) == 1 or all(map(names.has_channel, free))):
            chosen[free[0]] = socket
    if len(chosen) < len(paths) or sorted(chosen.values()) != sorted(sockets):
        raise _mismatch(paths, owner, sockets)
    return chosen


def _mismatch(paths: Sequence[str], owner: str, sockets: Sequence[Socket]) -> BadTruth:
    message = (
        f"The inputs of {owner} ({wording.listing(paths, 10)}) cannot be matched one to one with the sockets "
        f"({wording.listing((socket.path for socket in sockets), 10)}). Give each socket one file that is "
        "named like it, such as CASE/ct.nii.gz for images/ct, or change the setting input_sockets."
    )
    return BadTruth(Problem.error("sockets", message, case=owner))


def _write(files: Bundle, name: str, socket: Socket, owner: str, folder: Path) -> dict[str, object]:
    """Write one input, and return its item for inputs.json."""
    target, item, is_tiff = folder / socket.path, _item(socket, owner), name.casefold().endswith(_TIFF)
    if socket.is_image:
        target /= names.folder_name(owner) + (".tif" if is_tiff else ".mha")
        item["image"] = {"name": target.name}
    elif socket.path.endswith(".json") and (files.size_of(name) or 0) <= _MAX_VALUE_BYTES:
        item["value"] = read_json(files, name)
    target.parent.mkdir(parents=True, exist_ok=True)
    if socket.is_image and not is_tiff:
        metaimage.write_metaimage(files, name, target)
    else:
        with files.open(name) as stream, target.open("wb") as file:
            shutil.copyfileobj(stream, file)
    return item


def _item(socket: Socket, owner: str) -> dict[str, object]:
    is_json = socket.path.endswith(".json")
    described = {
        "slug": socket.slug,
        "relative_path": socket.path,
        "super_kind": "Image" if socket.is_image else "Value" if is_json else "File",
        "is_image_kind": socket.is_image,
        "is_panimg_kind": socket.is_image,
        "is_dicom_image_kind": False,
        "is_json_kind": is_json,
        "is_file_kind": not (socket.is_image or is_json),
    }
    # Older algorithms read `interface`. The key `case` is Medalist's own.
    return {
        "socket": described,
        "interface": described,
        "file": None,
        "image": None,
        "value": None,
        "case": owner,
    }
