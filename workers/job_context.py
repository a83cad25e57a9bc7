"""Give a job's handler its files, and a way to call the scoring code."""

from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from pydantic import JsonValue

from challenge.domain.common import files
from challenge.models import Evaluation, Protocol, StoredFile
from workers.attempt import Attempt
from workers.outputs import output_file
from workers.scratch import Scratch
from workers.verifier_process import VerifierError, VerifierProcess


@dataclass(frozen=True)
class JobContext:
    """What a worker needs to run one job: its lease and limits, the scoring subprocess, a file cache and a
    temporary folder.
    """

    attempt: Attempt
    verifier: VerifierProcess
    scratch: Scratch
    folder: Path

    def local_file(self, file: StoredFile, name: str) -> dict[str, str]:
        """Copy a stored file to the worker's disk, and return its path and name for the scoring code."""
        return {"path": str(self.scratch.copy_of(file)), "name": name}

    def local_submission(self, evaluation: Evaluation) -> dict[str, str]:
        """Copy a submission's file, or its algorithm's outputs, to the worker's disk, and return its path and
        name for the scoring code.
        """
        file, name = evaluation.scored_file
        return {"path": str(self.scratch.copy_of(file, is_submission=True)), "name": name}

    def temporary_copy(self, file: StoredFile) -> Path:
        """Copy a stored file into the job's folder, for a file that is not worth keeping in the cache."""
        path = self.folder / file.sha256
        if not path.exists():
            files.copy_to(file, path)
        return path

    def ask(self, action: str, kind: str, **arguments: object) -> JsonValue:
        """Have the subprocess that runs the scoring code call the function named by `action`, and return its
        answer.
        """
        request = {
            "action": action,
            "folder": str(self.folder),
            "threads": settings.THREADS,
            "image_cache": str(settings.IMAGE_CACHE),
            "image_cache_mb": settings.IMAGE_CACHE_MB,
            "arguments": arguments,
        }
        return self.verifier.ask(request, self.attempt, files.SharedCache(kind))

    def ask_under(self, protocol: Protocol, action: str, **arguments: object) -> JsonValue:
        """Have the scoring subprocess run `action`, such as "score", with a phase's metrics and settings, and
        return its answer.
        """
        rubric = str(self.scratch.copy_of(protocol.rubric))
        return self.ask(action, protocol.phase.task.kind, rubric=rubric, **arguments)

    def output(self, path: str, *, subfolder: str = "") -> Path:
        """Return the path of an output file that the scoring code reports.

        Fail the job if it is outside the job's folder.
        """
        try:
            return output_file(self.folder, path, subfolder=subfolder)
        except VerifierError:
            self.verifier.stop()
            raise
