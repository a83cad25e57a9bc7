"""Write the zip of one batch, which holds exactly what the algorithm gets."""

import hashlib
import posixpath
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from evaluation.algorithms import names, tables
from evaluation.algorithms.inputs import sockets
from evaluation.algorithms.inputs.sorting import SortedInputs
from evaluation.algorithms.profiles import PROFILES
from evaluation.algorithms.settings import AlgorithmSettings
from evaluation.algorithms.subsets import Subsets
from evaluation.contract import Algorithms, BadTruth, Problem, Settings
from evaluation.pipeline.packing import folder_sources, write_zip


def digest_of(batch_zip: Path) -> str:
    with batch_zip.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class BatchWriter:
    inputs: SortedInputs
    algorithm: AlgorithmSettings
    rules: Algorithms[Settings]
    settings: Settings
    subsets: Subsets

    def write(self, cases_by_owner: Mapping[str, Sequence[str]], target: Path) -> None:
        """Write the inputs of some cases. With sockets, each owner has a folder that is run on its own."""
        with tempfile.TemporaryDirectory() as name:
            folder, bundle = Path(name), self.inputs.bundle
            paths: dict[str, str] = {}
            if PROFILES[self.algorithm.profile].has_sockets:
                for owner, cases in cases_by_owner.items():
                    own, files = folder / names.folder_name(owner), self.inputs.files.get(owner, {})
                    own.mkdir()
                    self._write_added({owner: cases}, own)
                    sockets.write_case(
                        bundle.only(files.values()), files, owner, self.algorithm.input_sockets, own
                    )
            else:
                self._write_added(cases_by_owner, folder)
                for owner in cases_by_owner:
                    paths |= self._paths(owner)
            given = {path: partial(bundle.open, name) for path, name in paths.items()}
            write_zip(target, {**given, **folder_sources(folder)})

    def _paths(self, owner: str) -> Mapping[str, str]:
        paths, suffix = self.inputs.files.get(owner, {}), PROFILES[self.algorithm.profile].channel_suffix
        if suffix and len(paths) == 1:
            [(path, name)] = paths.items()
            stem, extension = names.split_extension(path)
            if stem == owner:
                return {stem + suffix + extension: name}
        return paths

    def _write_added(self, cases_by_owner: Mapping[str, Sequence[str]], folder: Path) -> None:
        """Write what is made for these cases alone: the kind's own inputs, and their rows of each table."""
        cases = [case for own in cases_by_owner.values() for case in own]
        self.rules.write_inputs(self.subsets.manifest(cases), self.settings, folder)
        for name, by_owner in self.inputs.rows.items():
            if rows := [row for owner in cases_by_owner for row in by_owner.get(owner, [])]:
                path = folder / f"{names.split_extension(posixpath.basename(name))[0]}.csv"
                if path.exists():
                    message = f"The inputs have two tables named {path.stem} for {cases[0]}. Rename one."
                    raise BadTruth(Problem.error("duplicate-input", message, file=name))
                path.write_bytes(tables.as_csv(rows))
