"""The process that runs verifiers for one worker. It sees files, never Django or the database."""

import base64
import json
import os
import queue
import signal
import socket
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from challenge.infrastructure.child_processes import die_with_parent
from evaluation.contract import BadTruth, Context, Problem, Unavailable
from evaluation.intake import Bundle, IntakeError, open_bundle
from evaluation.pipeline import kinds, scoring
from evaluation.pipeline.patching import write_patched
from evaluation.pipeline.rubric import Rubric, make_rubric
from evaluation.pipeline.starter_kit import write_kit
from evaluation.runtime.local_context import available_threads, verifier_config

Upload = dict[str, str]  # Its local `path`, and the `name` that its sender gave it.


def patch(context: Context, truth: Upload, files: Upload, folder: str) -> Any:
    with _open(truth) as present, _open(files) as replacements:
        write_patched(present, replacements, folder=folder, target=context.artifacts / "truth.zip")
    return _in_job_folder(context.artifacts / "truth.zip")


def describe(
    context: Context, task_kind: str, truth: Upload, settings: dict[str, Any], ratings: Upload | None
) -> Any:
    with _open(truth) as files, _open(ratings) if ratings else nullcontext() as frozen:
        return make_rubric(task_kind, files, settings, context, inspect=True, ratings=frozen)


def _open(upload: Upload) -> Bundle:
    return open_bundle(Path(upload["path"]), name=upload["name"])


def kit(context: Context, rubric: str, truth: Upload, target: str) -> Any:
    with _open(truth) as files:
        paths = write_kit(_read(rubric).brief(), files, Path(tempfile.mkdtemp()), target=target)
    return [_in_job_folder(path) for path in paths]


def _in_job_folder(path: Path) -> Path:
    """Name a file as the worker expects it: relative to the job's folder, which holds all temporary files."""
    return path.relative_to(tempfile.gettempdir())


def check(context: Context, rubric: str, submission: Upload) -> Any:
    return scoring.check(_read(rubric), Path(submission["path"]), context, name=submission["name"])


def score(context: Context, rubric: str, submission: Upload, truth: Upload) -> Any:
    with _open(truth) as files:
        return scoring.score(_read(rubric), Path(submission["path"]), files, context, name=submission["name"])


def _read(rubric: str) -> Rubric:
    return Rubric.model_validate_json(Path(rubric).read_bytes())


ACTIONS: dict[str, Callable[..., Any]] = {act.__name__: act for act in (patch, describe, kit, check, score)}


class Link:
    """The connection to the worker, which also serves as the verifier's cache."""

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._talking = threading.RLock()
        self._reported_at = 0.0
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        try:
            for line in self._socket.makefile("rb"):
                self._inbox.put(json.loads(line))
        finally:
            os._exit(0)  # The worker is gone, so nobody wants what is being computed.

    def receive(self) -> Any:
        return self._inbox.get()

    def send(self, message: dict[str, Any]) -> None:
        with self._talking:
            self._socket.sendall(to_json(message) + b"\n")

    def progress(self, done: int, total: int) -> None:
        if total and time.monotonic() - self._reported_at > 0.2:
            self._reported_at = time.monotonic()
            self.send({"progress": done / total})

    def get(self, key: str) -> bytes | None:
        return self._cache(key, None)

    def put_if_absent(self, key: str, value: bytes) -> bytes:
        return self._cache(key, base64.b64encode(value).decode()) or b""

    def _cache(self, key: str, offered: str | None) -> bytes | None:
        with self._talking:
            self.send({"cache": key, "value": offered})
            value = self.receive()["value"]
        return None if value is None else base64.b64decode(value)


def answer(request: dict[str, Any], link: Link) -> dict[str, Any]:
    folder = Path(request["folder"])
    tempfile.tempdir = str(folder)  # The worker clears it, even if this process is killed.
    (artifacts := folder / "artifacts").mkdir(exist_ok=True)
    context = Context(
        cache=link,
        artifacts=artifacts,
        threads=request["threads"] or available_threads(),
        config=verifier_config(),
        progress=link.progress,
    )
    try:
        return {"answer": ACTIONS[request["action"]](context, **request["arguments"])}
    except (Unavailable, kinds.UnknownKind) as error:
        return {"unavailable": str(error)}
    except Exception as error:
        if request["action"] in ("patch", "describe") and (problems := _organizers_fault(error)):
            return {"refused": problems}
        trace = traceback.format_exc().encode(errors="replace").decode().replace("\0", "")
        return {"fault": trace, "passing": isinstance(error, OSError)}  # Such as a full disk.


def _organizers_fault(error: Exception) -> list[Problem]:
    match error:
        case BadTruth():
            return error.problems
        case IntakeError():
            return [Problem.unreadable(error)]
        case kinds.BadSettings():
            return [Problem.error("settings", str(error))]
    return []


def main(descriptor: str, parent: str) -> None:
    die_with_parent(int(parent), signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the worker's to handle.
    link = Link(int(descriptor))
    while True:
        link.send(answer(link.receive(), link))


if __name__ == "__main__":
    main(*sys.argv[1:])
