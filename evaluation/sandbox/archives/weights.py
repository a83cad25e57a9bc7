"""Unpack an archive of weights into a folder. Archives in it, such as `model.pth.tar`, stay as they are."""

import errno
from collections.abc import Callable
from pathlib import Path

from evaluation.intake import Limits
from evaluation.intake.archives.tar_streams import StreamedMember
from evaluation.intake.entries import clean_name, is_system_file
from evaluation.sandbox.archives.reading import ImageRefused, read_members
from evaluation.sandbox.description import Supervise

_NAME = "The archive of weights"
_HOW_TO_PACK = "Pack the folder with `tar -czf weights.tar.gz -C FOLDER .`"
_BLOCK_BYTES = 4096
_BAD_NAME_ERRORS = (errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.EMLINK)


def unpack_weights(
    archive: Path, folder: Path, supervise: Supervise, reserve: Callable[[int], object]
) -> None:
    """Unpack a zip or a tar into a new folder that everyone may read. Raise ImageRefused if it is unusable.

    `reserve` is called with the total bytes so far, before each file is written.
    """
    files: set[str] = set()
    links: dict[Path, str] = {}
    total_bytes = _make_folders(folder) * _BLOCK_BYTES
    try:
        with read_members(archive, _NAME, supervise) as members:
            for member in members:
                name = clean_name(member.name, Limits())
                if is_system_file(name):
                    continue
                total_bytes += member.size + (1 + _make_folders((folder / name).parent)) * _BLOCK_BYTES
                reserve(total_bytes)
                if member.kind == "symbolic link":  # A Hugging Face cache has these.
                    links[folder / name] = member.link_target.partition("\0")[0] or "."
                    continue
                if member.kind == "file":
                    _write_file(folder / name, member)
                elif (original := clean_name(member.link_target, Limits())) in files:
                    (folder / name).hardlink_to(folder / original)
                else:
                    raise ImageRefused("link", f"{_NAME} lacks the file that {name} links to. {_HOW_TO_PACK}")
                files.add(name)
        # Links come last, when every folder exists, so that nothing is ever written through one.
        for path, target in links.items():
            path.symlink_to(target)
    except OSError as error:
        if error.errno not in _BAD_NAME_ERRORS:
            raise
        message = f"{_NAME} has a name twice, or one that is too long. {_HOW_TO_PACK}"
        raise ImageRefused("bad-name", message) from error
    if not files:
        raise ImageRefused("empty", f"{_NAME} holds no files. {_HOW_TO_PACK}")
    if is_pytorch_checkpoint(files):
        raise ImageRefused("not-an-archive", f"{_NAME} is a bare PyTorch checkpoint. {_HOW_TO_PACK}")


def is_pytorch_checkpoint(names: set[str]) -> bool:
    """Return whether these are the files inside a zip that `torch.save` wrote."""
    tops = {name.partition("/")[0] for name in names}
    return len(tops) == 1 and {f"{top}/{name}" for top in tops for name in ("data.pkl", "version")} <= names


def _make_folders(folder: Path) -> int:
    """Create a folder with its parents, whatever the umask, and return how many were missing."""
    if folder.is_dir():
        return 0
    created = _make_folders(folder.parent)
    folder.mkdir()
    folder.chmod(0o755)
    return created + 1


def _write_file(path: Path, member: StreamedMember) -> None:
    with path.open("xb") as file:
        file.writelines(member.chunks())
    path.chmod(0o755 if member.is_executable else 0o644)
