"""Check an uploaded PDF, and store a copy that cannot run anything in its reader's program."""

import json
import logging
import os
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from django.core.files import File

from challenge.domain.common import files
from challenge.domain.errors import NotReady, Refused, TooLarge
from challenge.infrastructure import connection_pool
from challenge.models import StoredFile
from evaluation import wording

MAX_BYTES = 20_000_000
_MAX_COPY_BYTES = 3 * MAX_BYTES  # The copy's list of objects is not compressed, so it can be larger.
_MAX_SECONDS = 30
_MAX_WAIT_SECONDS = 30
_MARGIN_BYTES = 2_048  # Readers accept a few other bytes before a PDF's first line, and after its last.
_CHECKERS = threading.BoundedSemaphore(2)  # Each web process checks only so many PDFs at once.
# The program is run by its path and never imported, so that the web process does not load the PDF library.
_REWRITER = Path(connection_pool.__file__).with_name("pdf_rewriter.py")
_PYTHON_VARIABLES = ("HOME", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")
_PRINT_AGAIN = "Print it to a new PDF, and send that."
_PROBLEMS = {
    "not-pdf": "is not a PDF. Export your paper as a PDF, and send that.",
    "cut-off": "is incomplete: the end of the PDF is missing. Export or download it again.",
    "damaged": "is a damaged PDF, which cannot be read. Export it again.",
    "encrypted": "is encrypted or protected by a password. Export it again without any protection.",
    "script": f"contains a script, as animations and forms do. A paper may not have one. {_PRINT_AGAIN}",
    "launch": f"has a link that opens a file or starts a program. A paper may not have one. {_PRINT_AGAIN}",
    "too-complex": f"could not be read within this site's limits of time and memory. {_PRINT_AGAIN}",
}

log = logging.getLogger(__name__)


class _Answer(TypedDict, total=False):
    """What `pdf_rewriter` prints."""

    problem: str
    pages: int
    removed: list[str]


@dataclass(frozen=True)
class StoredPdf:
    file: StoredFile
    pages: int
    removed: list[str]  # The sorts of things that the copy lacks, such as "attached files".


def require_allowed_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        message = (
            f"{name} is larger than {wording.size(MAX_BYTES)}, which is the limit for a method paper. Save "
            "its figures at a lower resolution."
        )
        raise TooLarge("too-large", message)


def store(content: File[bytes], name: str) -> StoredPdf:
    """Store a harmless copy of a PDF, or refuse it by its `name`. Call this outside any transaction."""
    require_allowed_size(content.size, name)
    content.seek(0)
    data = content.read()
    if b"%PDF-" not in data[:_MARGIN_BYTES]:
        raise _refusal("not-pdf", name)
    if b"%%EOF" not in data.rstrip(b"\0 \r\n")[-_MARGIN_BYTES:]:
        raise _refusal("cut-off", name)
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "sent.pdf"), Path(folder, "copy.pdf")
        source.write_bytes(data)
        answer = _rewrite_in_turn(source, target)
        if "problem" in answer:
            raise _refusal(answer["problem"], name)
        return StoredPdf(files.store_path(target), answer["pages"], answer["removed"])


@connection_pool.released()
def _rewrite_in_turn(source: Path, target: Path) -> _Answer:
    if not _CHECKERS.acquire(timeout=_MAX_WAIT_SECONDS):
        raise NotReady("busy", "The site is checking many papers at once. Send yours again in a minute.")
    try:
        return _rewrite(source, target)
    finally:
        _CHECKERS.release()


def _rewrite(source: Path, target: Path) -> _Answer:
    """Run the PDF library in a process that has limits of time and memory, and none of the site's secrets."""
    command = [sys.executable, "-P", str(_REWRITER), str(source), str(target), str(_MAX_COPY_BYTES)]
    environment = {name: value for name, value in os.environ.items() if name in _PYTHON_VARIABLES}
    try:
        process = subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_MAX_SECONDS,
            check=True,
        )
    except subprocess.SubprocessError as error:
        output = getattr(error, "stderr", None) or b""
        log.warning("A PDF could not be checked: %s %s", error, output[-2_000:].decode(errors="replace"))
        return {"problem": "too-complex"}
    answer: _Answer = json.loads(process.stdout)
    return answer


def _refusal(code: str, name: str) -> Refused:
    return Refused(code, f"{name} {_PROBLEMS[code]}")
