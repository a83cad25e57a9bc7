"""What a task kind tells Medalist so that its phases can take algorithms in place of result files.

An algorithm runs many times, each time on a few cases. Medalist picks from each run's outputs what belongs to
that run's cases, and joins these predictions into one submission.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Generic

from evaluation.contract.definitions import SettingsT
from evaluation.contract.ground_truth import Manifest
from evaluation.contract.problems import Problem
from evaluation.contract.results import CaseResult
from evaluation.intake import Bundle
from evaluation.intake.text import MAX_TEXT_BYTES

TableRow = Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """What one run of an algorithm predicted for its own cases, as files or as rows of the one table."""

    # The output that is each case's prediction. In the submission it is named after its case.
    files: Mapping[str, str] = field(default_factory=dict)
    rows: Sequence[TableRow] = ()  # The first column of each is its id.
    problems: Sequence[Problem] = ()


class Algorithms(Generic[SettingsT]):
    """How a task kind takes algorithms. The defaults suit a file for each case, or a table with ids.

    In every method that gets a manifest, it lists only the cases at hand.
    """

    inputs_by_unit: ClassVar[bool] = False
    """True if input files are named after `Case.unit`, such as the scan that several questions are about."""
    table_name: ClassVar[str] = "predictions.csv"
    """The file that rows are joined in. End it in `.json` for free text, which could pass for a header."""
    table_bytes: ClassVar[int] = MAX_TEXT_BYTES
    """The size of the largest table that `check` reads. Each run may fill its own cases' share of it."""
    baseline: ClassVar[Path | None] = None
    """The `baseline.py` of an algorithm's starter kit. By default, one that imitates the sample."""

    def scores_failures(self, manifest: Manifest, settings: SettingsT) -> bool:
        """Return whether `score` gives the cases in `Truth.failed` each metric's worst value.

        If it does not, a failed case leaves its split without a score.
        """
        return False

    def answer_files(self, truth: Bundle, manifest: Manifest, settings: SettingsT) -> list[str]:
        """List the ground truth's files that no algorithm may see.

        By default, that is every file outside the folders whose names start with `images` or `input`.
        """

        def is_input(name: str) -> bool:
            folders = name.removeprefix(truth.root).casefold().split("/")[:-1]
            return any(folder.startswith(("images", "input")) for folder in folders)

        return [entry.name for entry in truth.entries if not is_input(entry.name)]

    def write_inputs(self, manifest: Manifest, settings: SettingsT, folder: Path) -> None:
        """Write what a run needs beside the organizer's files, such as its cases' questions."""

    def pick(self, outputs: Bundle, manifest: Manifest, settings: SettingsT) -> Predictions | None:
        """Find the predictions in one run's outputs, or raise IntakeError. They are checked afterwards.

        With None, Medalist takes the files that are named after the cases, or else their rows of a table.
        """
        return None

    def with_id(self, value: object, name: str) -> object:
        """Add the name of a case or unit to the JSON value that an algorithm wrote for it alone.

        Grand Challenge's algorithms write such values, like `0.83`. The result is read as a submission.
        """
        rows = value if isinstance(value, list) else [value]
        return [{"id": name} | (row if isinstance(row, dict) else {"prediction": row}) for row in rows]

    def join(self, rows: Sequence[TableRow], manifest: Manifest, settings: SettingsT) -> Sequence[TableRow]:
        """Make one table of the rows of several runs, which may have written different columns."""
        return rows

    def without_output(self, case: CaseResult) -> CaseResult:
        """Remove from a case's result any text that the algorithm wrote, which could hold a hidden input."""
        return case.model_copy(update={"details": {}, "revealing": {}})
