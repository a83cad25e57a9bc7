"""Run the scoring code (verifiers) for one worker, in a separate process that sees only files and never the
database.
"""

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
from typing import TypedDict

from pydantic import JsonValue
from pydantic_core import to_json

from challenge.infrastructure.child_processes import die_with_parent
from evaluation.algorithms import collecting, preparing
from evaluation.algorithms.code_submissions import archives as code_archives
from evaluation.algorithms.profiles import PROFILES
from evaluation.algorithms.settings import CODE_PROFILE, AlgorithmSettings
from evaluation.contract import BadTruth, Context, NoImage, Problem, Record, Result, Text, Unavailable
from evaluation.intake import Bundle, IntakeError, open_bundle
from evaluation.pipeline import case_images, kinds, scoring
from evaluation.pipeline.patching import write_patched
from evaluation.pipeline.rubric import Rubric, make_rubric
from evaluation.pipeline.starter_kit import write_kit
from evaluation.ranking.pooled import draws
from evaluation.runtime.local_context import available_threads, verifier_config
from evaluation.sandbox import images as sandbox_images


class LocalFile(TypedDict):
    """An uploaded file's path on the worker's disk, and the file name that its sender gave it."""

    path: str
    name: str


class VerifierRequest(TypedDict):
    """A worker's message to its scoring subprocess: which function to run, with which arguments and temporary
    folder.
    """

    action: str
    folder: str
    threads: int
    image_cache: str
    image_cache_mb: int
    arguments: dict[str, JsonValue]


class ScoredFiles(Record):
    """A submission's Result on one split, and the paths of its records and draws if it has pooled metrics."""

    result: Result
    pooled: tuple[str, str] | None
    log: str = ""  # This field and the next are explained in `ScoredSplit`.
    program_failed: bool = False


class PreparedImage(Record):
    """The path of an image for the image browser, or the reason why its case has no such image."""

    path: str | None = None
    why_absent: Text = ""


class PreparedInputs(Record):
    """The scoring rules of a phase that takes algorithms, and its inputs in batches."""

    rubric: Rubric
    batches: list[preparing.Batch]


class FinishedRun(TypedDict):
    """The cases of one of an algorithm's runs, and the path of the zip of its outputs, if it had any."""

    split: str
    cases: list[str]
    outputs: str | None


class CollectedFile(Record):
    """The path of the file that holds an algorithm's valid outputs, and the problems of each run."""

    path: str
    problems: list[list[Problem]]


def patch(context: Context, truth: LocalFile, files: LocalFile, folder: str) -> Path:
    """Merge an organizer's corrected files into a phase's existing ground truth, and return the path of the
    merged zip.
    """
    with _open(truth) as current, _open(files) as replacements:
        write_patched(current, replacements, folder=folder, target=context.artifacts / "truth.zip")
    return _in_job_folder(context.artifacts / "truth.zip")


def describe(
    context: Context,
    task_kind: str,
    truth: LocalFile,
    settings: dict[str, JsonValue],
    ratings: LocalFile | None,
) -> Rubric:
    """Validate the ground truth and settings, and return the cases, splits and metrics (the rubric) by which
    submissions will be scored.
    """
    with _open(truth) as files, _open(ratings) if ratings else nullcontext() as rating_files:
        return make_rubric(task_kind, files, settings, context, inspect=True, ratings=rating_files)


def prepare(
    context: Context,
    task_kind: str,
    truth: LocalFile,
    settings: dict[str, JsonValue],
    ratings: LocalFile | None,
    inputs: LocalFile,
    algorithm: dict[str, JsonValue],
) -> PreparedInputs:
    """Do as `describe` does for a phase that takes algorithms, and divide its inputs into batches."""
    rules, folder = AlgorithmSettings.model_validate(algorithm), Path(tempfile.mkdtemp())
    with (
        _open(truth) as files,
        _open(inputs) as input_files,
        _open(ratings) if ratings else nullcontext() as votes,
    ):
        prepared = preparing.prepare(
            task_kind, files, input_files, settings, rules, context, folder=folder, ratings=votes
        )
    batches = [
        each.model_copy(update={"path": str(_in_job_folder(Path(each.path)))}) for each in prepared.batches
    ]
    return PreparedInputs(rubric=prepared.rubric, batches=batches)


def inspect(context: Context, rubric: str, image: LocalFile) -> list[Problem]:
    """Return the problem that keeps an archive from being run as an image or as code, if there is one."""
    algorithm = AlgorithmSettings.model_validate(_read_rubric(rubric).algorithm)
    if algorithm.profile == CODE_PROFILE:
        return code_archives.check(Path(image["path"]), image["name"])
    needs_command = PROFILES[algorithm.profile].needs_command
    try:
        sandbox_images.inspect(Path(image["path"]), image["name"], needs_command=needs_command)
    except sandbox_images.ImageRefused as refusal:
        return [Problem.error(refusal.code, refusal.message)]
    return []


def collect(context: Context, rubric: str, runs: list[FinishedRun]) -> CollectedFile:
    """Check the outputs of an algorithm's runs, and put the valid ones together as a submission."""
    finished = [
        collecting.Run(run["split"], run["cases"], Path(run["outputs"]) if run["outputs"] else None)
        for run in runs
    ]
    collected = collecting.collect(_read_rubric(rubric), finished, Path(tempfile.mkdtemp()), context)
    return CollectedFile(path=str(_in_job_folder(collected.path)), problems=collected.problems)


def _open(upload: LocalFile) -> Bundle:
    return open_bundle(Path(upload["path"]), name=upload["name"])


def kit(context: Context, rubric: str, truth: LocalFile, target: str, examples: list[str]) -> list[Path]:
    """Write the starter kit and the sample submission, and return their two paths."""
    rules, folder = _read_rubric(rubric), Path(tempfile.mkdtemp())
    with _open(truth) as files:
        if rules.algorithm is None:
            paths = write_kit(rules.brief(), files, folder, target=target)
        else:
            paths = preparing.write_kit(rules, files, [*map(Path, examples)], folder, target=target)
    return [_in_job_folder(path) for path in paths]


def _in_job_folder(path: Path) -> Path:
    """Make an output file's path relative to the current job's temporary folder, since the worker rejects
    absolute paths.
    """
    return path.relative_to(tempfile.gettempdir())


def check(context: Context, rubric: str, submission: LocalFile) -> list[Problem]:
    return scoring.check(_read_rubric(rubric), Path(submission["path"]), context, name=submission["name"])


def score(context: Context, rubric: str, submission: LocalFile, truth: LocalFile) -> dict[str, ScoredFiles]:
    """Score a submission on each split. Also bootstrap its pooled metrics, which needs the scoring code."""
    rules = _read_rubric(rubric)
    score_splits = scoring.score_with_records if rules.algorithm is None else collecting.score
    with _open(truth) as files:
        scored = score_splits(rules, Path(submission["path"]), files, context, name=submission["name"])
    answer = {}
    for split, each in scored.items():
        paths = None
        if each.records:
            # These files are outside the folder of artifacts, so that no Result can offer them for download.
            folder = Path(tempfile.mkdtemp())
            each.records.write(folder / "records.npz")
            draws.write(draws.compute(scoring.pooler_of(rules), each.records), folder / "draws.npz")
            paths = str(_in_job_folder(folder / "records.npz")), str(_in_job_folder(folder / "draws.npz"))
        answer[split] = ScoredFiles(
            result=each.result, pooled=paths, log=each.log, program_failed=each.program_failed
        )
    return answer


def images(
    context: Context, rubric: str, source: LocalFile, case: str, layers: list[case_images.Layer]
) -> dict[str, PreparedImage]:
    """Write images of one case for the image browser, from a submission or from the ground truth."""
    rules, prepared = _read_rubric(rubric), {}
    with _open(source) as files:
        for layer in layers:
            target = context.artifacts / f"{layer}.nii.gz"
            try:
                case_images.write_image(rules, files, case, layer, target)
            except NoImage as absence:
                prepared[str(layer)] = PreparedImage(why_absent=str(absence))
            else:
                prepared[str(layer)] = PreparedImage(path=str(_in_job_folder(target)))
    return prepared


def _read_rubric(rubric: str) -> Rubric:
    return Rubric.model_validate_json(Path(rubric).read_bytes())


ACTIONS: dict[str, Callable[..., object]] = {
    "patch": patch,
    "describe": describe,
    "prepare": prepare,
    "inspect": inspect,
    "collect": collect,
    "kit": kit,
    "check": check,
    "score": score,
    "images": images,
}


class WorkerConnection:
    """The scoring process's socket to its worker.

    It also acts as the scoring code's cache, by asking the worker for values.
    """

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._lock = threading.RLock()
        self._reported_at = 0.0
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        try:
            for line in self._socket.makefile("rb"):
                self._inbox.put(line)
        finally:
            os._exit(0)  # The worker is gone, so nobody is waiting for the result.

    def receive(self) -> VerifierRequest:
        """Wait for the worker's next request, and return it."""
        request: VerifierRequest = json.loads(self._inbox.get())
        return request

    def send(self, message: dict[str, object]) -> None:
        with self._lock:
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
        with self._lock:
            self.send({"cache": key, "value": offered})
            value = json.loads(self._inbox.get())["value"]
        return None if value is None else base64.b64decode(value)


def answer(request: VerifierRequest, worker: WorkerConnection) -> dict[str, object]:
    """Run one request, and return the message for the worker: the action's result, or what went wrong."""
    folder = Path(request["folder"])
    tempfile.tempdir = str(folder)  # The worker deletes this folder, even if this process is killed.
    artifacts = folder / "artifacts"
    artifacts.mkdir(exist_ok=True)
    context = Context(
        cache=worker,
        artifacts=artifacts,
        threads=request["threads"] or available_threads(),
        config=verifier_config(),
        image_cache=Path(request["image_cache"]),
        image_cache_mb=request["image_cache_mb"],
        progress=worker.progress,
    )
    try:
        return {"answer": ACTIONS[request["action"]](context, **request["arguments"])}
    except (Unavailable, kinds.UnknownKind) as error:
        return {"unavailable": str(error)}
    except Exception as error:
        if request["action"] in ("patch", "describe", "prepare") and (
            problems := _ground_truth_problems(error)
        ):
            return {"refused": problems}
        trace = traceback.format_exc().encode(errors="replace").decode().replace("\0", "")
        # An OSError, such as a full disk, may be temporary, so the worker retries the job.
        return {"fault": trace, "passing": isinstance(error, OSError)}


def _ground_truth_problems(error: Exception) -> list[Problem]:
    """Return the problems to show to the organizer if their files or settings caused an error, or else []."""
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
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The worker handles Ctrl-C.
    worker = WorkerConnection(int(descriptor))
    while True:
        worker.send(answer(worker.receive(), worker))


if __name__ == "__main__":
    main(*sys.argv[1:])
