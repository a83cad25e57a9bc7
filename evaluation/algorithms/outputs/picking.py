"""Take from one run's outputs the predictions for its own cases, and check them as a submission."""

import errno
import logging
import posixpath
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from evaluation import wording
from evaluation.algorithms import names, tables
from evaluation.algorithms.subsets import Subsets
from evaluation.contract import Context, Manifest, Predictions, Problem, TableRow, Unavailable
from evaluation.intake import Bundle, IntakeError, find_data, open_bundle
from evaluation.intake.tables import MAX_ROWS
from evaluation.pipeline import scoring
from evaluation.pipeline.rubric import Brief

log = logging.getLogger(__name__)
OUTPUT = "The output"  # What messages call a run's output folder.
# An algorithm can cause these by how it names its files, so they are no fault of the host.
_ERRORS_OF_A_NAME = {
    errno.ENAMETOOLONG,
    errno.EEXIST,
    errno.EISDIR,
    errno.ENOTDIR,
    errno.EINVAL,
    errno.EILSEQ,
}


@dataclass(frozen=True)
class Picked:
    """A run's predictions, whose files have been copied. With an error in `problems`, they do not count."""

    files: Sequence[str] = ()
    rows: Sequence[TableRow] = ()
    problems: list[Problem] = field(default_factory=list)


class Picker:
    """Picks the predictions of the runs on one set of cases: the examples, or the hidden cases."""

    def __init__(self, brief: Brief, context: Context) -> None:
        self._verifier, settings = scoring.verifier_of(brief)
        assert self._verifier.algorithms is not None
        self.rules, self._manifest, self._excluded = (
            self._verifier.algorithms,
            brief.manifest,
            settings.exclude,
        )
        # Each run is checked as a task of its own, so no message can name another case.
        self._settings = settings.model_copy(update={"exclude": []})
        self._context = replace(context, progress=lambda done, total: None)
        self._subsets = Subsets(brief.manifest)
        self.owners = names.owners_of_cases(brief.manifest, self.rules)

    def pick(self, outputs: Path, cases: Sequence[str], target: Path) -> Picked:
        """Copy the predictions in the folder `outputs` into the empty folder `target`, and check them."""
        manifest = self._subsets.manifest(cases)
        try:
            with open_bundle(outputs, name=OUTPUT, may_be_empty=True) as written:
                if not written.entries:
                    return Picked(problems=[no_output(self.owners[cases[0]])])
                picked = self._copy(written, manifest, target)
            if scoring.has_error(picked.problems):
                return picked
            if picked.rows:
                table = tables.as_file(picked.rows, self.rules.table_name)
                self._require_room(len(table), len(picked.rows), len(cases))
                (target / self.rules.table_name).write_bytes(table)
            with open_bundle(target, name=OUTPUT) as submission:
                found = self._verifier.check(submission, manifest, self._settings, self._context)
        except IntakeError as error:
            return Picked(problems=[Problem.unreadable(error)])
        except OSError as error:
            if error.errno not in _ERRORS_OF_A_NAME:
                raise
            return Picked(
                problems=[Problem.error("unreadable", "The output has a file name that cannot be used.")]
            )
        except (Unavailable, MemoryError):
            raise
        except Exception:
            # If this propagated, one private run could keep the public split from being scored.
            log.exception("The outputs for %s could not be checked.", cases[0])
            return Picked(problems=[Problem.error("unreadable", "The output could not be read.")])
        said = {problem.code for problem in picked.problems}
        new = [problem for problem in found if problem.severity == "error" or problem.code not in said]
        return replace(picked, problems=[*picked.problems, *new])

    def _copy(self, written: Bundle, manifest: Manifest, target: Path) -> Picked:
        predictions = self.rules.pick(written, manifest, self._settings)
        if predictions is None:
            files = self._named_after_cases(written, manifest)
            predictions = Predictions() if files else self._own_rows(written, manifest)
        else:
            files = _renamed(predictions.files, written)
        problems = list(predictions.problems)
        if not (files or predictions.rows or scoring.has_error(problems)):
            problems.append(no_output(self.owners[manifest.case_ids[0]]))
        if scoring.has_error(problems):
            return Picked(problems=problems)
        for path, name in files.items():
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            with written.open(name) as stream, (target / path).open("wb") as file:
                shutil.copyfileobj(stream, file, 1 << 20)
        return Picked(list(files), predictions.rows, problems)

    @cached_property
    def _finder(self) -> names.OwnerFinder:
        return names.OwnerFinder([*self.owners, *self.owners.values(), *self._excluded])

    def _own_names(self, manifest: Manifest) -> set[str]:
        return {*manifest.case_ids, *(self.owners[id_] for id_ in manifest.case_ids)}

    def _named_after_cases(self, written: Bundle, manifest: Manifest) -> dict[str, str]:
        """Keep the files of the run's cases, each under its path from the part that names its case."""
        files: dict[str, str] = {}
        own = self._own_names(manifest)
        for entry in written.entries:
            ownership = self._finder.find(entry.name)
            if ownership and ownership.owner in own:
                path = "/".join(entry.name.split("/")[ownership.depth :])
                if files.setdefault(path, entry.name) != entry.name:
                    raise IntakeError("duplicate", f"The output has {path} twice. Keep one.", entry.name)
        return files

    def _own_rows(self, written: Bundle, manifest: Manifest) -> Predictions:
        own = self._own_names(manifest)
        rows = tables.read_rows(find_data(written))
        return Predictions(rows=[row for row in rows if self._finder.named(tables.id_of(row)) in own])

    @cached_property
    def _case_count(self) -> int:
        return len(self._manifest.case_ids)

    def _require_room(self, size: int, rows: int, cases: int) -> None:
        """Refuse more than the cases' share of the limits on a table, which all runs must fit into."""
        most_bytes = self.rules.table_bytes * cases // self._case_count
        most_rows = max(MAX_ROWS * cases // self._case_count, cases)
        if size > most_bytes or rows > most_rows:
            message = (
                f"The predictions are too long. For {wording.count(cases, 'case')}, write at most "
                f"{wording.count(most_rows, 'row')} and {wording.size(most_bytes)}."
            )
            raise IntakeError("too-large", message)


def no_output(owner: str) -> Problem:
    message = (
        f"The algorithm wrote no prediction for {owner}. Write it into the profile's output folder, as the "
        "starter kit's baseline does."
    )
    return Problem.error("no-output", message)


def _renamed(files: Mapping[str, str], written: Bundle) -> dict[str, str]:
    """Name each case's file after its case alone, so that no run can write a name that passes for another's.

    A header whose voxels are in a second file gets a folder, with the data files that lay beside it.
    """
    renamed = {}
    for case, name in files.items():
        extension = names.split_extension(name)[1]
        path = case + (".nii.gz" if extension == ".gz" else extension)
        if names.is_detached_header(name):
            path = f"{case}/{path}"
            for entry in written.entries:
                is_beside = posixpath.dirname(entry.name) == posixpath.dirname(name)
                if is_beside and names.is_detached_data(entry.name):
                    renamed[f"{case}/{entry.basename}"] = entry.name
        renamed[path] = name
    return renamed


def pick_from_sample(brief: Brief, context: Context) -> Picked:
    """Treat the sample submission as the output of one run on all of a brief's cases."""
    verifier, settings = scoring.verifier_of(brief)
    with tempfile.TemporaryDirectory() as sample, tempfile.TemporaryDirectory() as target:
        verifier.write_sample(brief.manifest, settings, Path(sample))
        return Picker(brief, context).pick(Path(sample), brief.manifest.case_ids, Path(target))
