"""The exception that every file reader raises, and the library errors that mean a damaged file."""

import gzip
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from zlib_ng import gzip_ng, zlib_ng

# OSError is absent on purpose: a full or failing disk is the server's problem, and not the uploader's.
_DAMAGE_ERRORS: tuple[type[Exception], ...] = (
    zipfile.BadZipFile,
    tarfile.TarError,
    gzip.BadGzipFile,
    gzip_ng.BadGzipFile,
    zlib.error,
    cast(type[Exception], zlib_ng.error),  # Its stub wrongly declares an instance.
    struct.error,
)


class IntakeError(Exception):
    """Raised when an uploaded file cannot be read. The message names the file, the problem and the fix."""

    def __init__(self, code: str, message: str, file: str | None = None) -> None:
        super().__init__(message)
        self.code, self.message, self.file = code, message, file


def cut_off(name: str) -> IntakeError:
    """Build the error for a file that ends too early."""
    message = f"{name} is cut off: it ends before its contents do. Write or copy it again, to the end."
    return IntakeError("cut-off", message, name)


def damaged(name: str, reason: object) -> IntakeError:
    """Build the error for a damaged file, with the reason in brackets."""
    return IntakeError(
        "damaged", f"{name} is damaged ({printable(str(reason))[:200]}). Write it again.", name
    )


def raise_if_out_of_memory(error: BaseException) -> None:
    """Raise the MemoryError that caused a library's exception, if there is one, so the file is not blamed."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, MemoryError):
            raise cause
        cause = cause.__context__


def printable(text: str) -> str:
    """Replace control characters and invalid Unicode, which terminals, JSON or databases would refuse."""
    if text.isprintable():
        return text
    return "".join(map(_printable_character, text))


def _printable_character(character: str) -> str:
    if character.isprintable():
        return character
    return " " if character.isspace() else "\ufffd"


@contextmanager
def report_damage(name: str, *also: type[Exception]) -> Iterator[None]:
    """Turn the errors of archive and compression libraries into an IntakeError that names the file."""
    damage: tuple[type[Exception], ...] = (*_DAMAGE_ERRORS, *also)
    try:
        yield
    except EOFError as error:
        raise cut_off(name) from error
    except damage as error:
        raise (cut_off(name) if "unexpected end" in str(error) else damaged(name, error)) from error
