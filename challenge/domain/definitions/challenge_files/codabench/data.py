"""Pack a bundle's programs and data as ground truth, hidden inputs and downloads, and keep these apart."""

import hashlib
import posixpath
from functools import cached_property
from pathlib import PurePosixPath

from challenge.domain.blueprints import AttachmentBlueprint
from challenge.domain.definitions.challenge_files.codabench.competition import Competition, Task
from challenge.domain.definitions.challenge_files.sources import ChallengeSource
from challenge.domain.definitions.paths import normalize_path
from evaluation import wording
from evaluation.algorithms.code_submissions.ingestion import METADATA_NAMES
from evaluation.intake import IntakeError
from evaluation.intake.entries import Member


class BundleData:
    """Adds a bundle's files to its source's contents. Its methods raise IntakeError for an unusable path."""

    def __init__(self, source: ChallengeSource, competition: Competition, left_out: list[str]) -> None:
        self.source = source
        self._competition, self._left_out = competition, left_out
        self._downloads: dict[str, bool] = {}  # Whether anything is left of each.
        secret = [solution.path for solution in competition.solutions]
        for task in competition.tasks:
            secret += [task.reference_data, task.scoring_program]
            if task.ingestion_program:
                secret.append(task.input_data)
        self._secret_paths = [PurePosixPath(normalize_path(path).casefold()) for path in secret if path]

    def require_public(self, path: str) -> None:
        if self._is_secret(path):
            raise IntakeError("secret", f"{path} is part of the hidden data, so it cannot be published.")

    def ground_truth(self, task: Task) -> str:
        """Pack a task's scoring program and reference data, and return their key among the contents."""
        return self._pack(task, "ground-truth", "scoring_program", "reference_data")

    def inputs(self, task: Task) -> str:
        """Pack a task's ingestion program and input data, and return their key among the contents."""
        return self._pack(task, "inputs", "ingestion_program", "input_data")

    def _pack(self, task: Task, name: str, program_key: str, data_key: str) -> str:
        paths = {key: path for key in (program_key, data_key) if (path := getattr(task, key))}
        key = " with ".join(paths.values())
        if key not in self.source.contents:
            files = {
                f"{folder}/{inner}": member
                for folder, path in paths.items()
                for inner, member in self.source.files_in(path).items()
            }
            if not any(f"{program_key}/{metadata}" in files for metadata in METADATA_NAMES):
                message = f"{paths[program_key]} has no metadata.yaml at its top. Add one, with the command."
                raise IntakeError("no-metadata", message)
            self.source.add_zip(key, f"{name}.zip", files, is_secret=True)
        return key

    def download(self, path: str, title: str) -> list[AttachmentBlueprint]:
        """Pack public data or a starting kit without any hidden file. The list is empty if none is left."""
        stem = posixpath.basename(normalize_path(path)).removesuffix(".zip")
        key = f"{normalize_path(path)}, as a download"
        if key not in self._downloads:
            files = self.source.files_in(path)
            public = {
                name: member
                for name, member in files.items()
                if not self._is_secret(f"{path}/{name}") and not self._holds_reference_data(name, member)
            }
            if hidden := sorted(files.keys() - public.keys()):
                self._left_out.append(
                    f"{wording.listing(hidden, 5)} in {path}. A download never gets reference data or a copy "
                    "of it, nor files from the folders of hidden inputs, scoring programs and solutions. "
                    "To publish such a file, attach it to the phase yourself."
                )
            if public:
                self.source.add_zip(key, f"{stem}.zip", public, is_secret=False)
            self._downloads[key] = bool(public)
        return [AttachmentBlueprint(title=title, file=key)] if self._downloads[key] else []

    def _is_secret(self, path: str) -> bool:
        return any(map(PurePosixPath(normalize_path(path).casefold()).is_relative_to, self._secret_paths))

    def _holds_reference_data(self, name: str, member: Member) -> bool:
        return not self._reference_digests.isdisjoint(self.source.digests_within(name, member))

    @cached_property
    def _reference_digests(self) -> set[str]:
        paths = {task.reference_data for task in self._competition.tasks if task.reference_data}
        digests = {
            digest
            for path in paths
            for name, member in self.source.files_in(path).items()
            for digest in self.source.digests_within(name, member)
        }
        return digests - {hashlib.sha256().hexdigest()}  # An empty file gives nothing away.
