"""Join the outputs of an algorithm's runs into one submission, and score it."""

import io
import shutil
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

from evaluation.algorithms import names, tables
from evaluation.algorithms.outputs import sockets, storing
from evaluation.algorithms.outputs.picking import Picked, Picker
from evaluation.algorithms.profiles import PROFILES
from evaluation.algorithms.settings import EXAMPLE, AlgorithmSettings, takes_code
from evaluation.contract import Context, Problem
from evaluation.intake import Bundle, IntakeError
from evaluation.pipeline import scoring
from evaluation.pipeline.packing import write_zip
from evaluation.pipeline.rubric import Brief, Rubric
from evaluation.pipeline.scoring import ScoredSplit

_MAX_PROBLEMS = 50  # Of one run.
# The words of a Result are fixed, because a message about an output could quote a hidden input.
_FAILED = Problem.error(
    "failed-cases", "The algorithm failed, or its output was invalid, so it has no score."
)


@dataclass(frozen=True)
class Run:
    """The cases of one batch, and the zip that `run_batch` wrote for them, if it got so far."""

    split: str
    cases: Sequence[str]
    outputs: Path | None


@dataclass(frozen=True)
class Collected:
    """The submission with all valid predictions, and each run's problems, which may quote its outputs."""

    path: Path
    problems: list[list[Problem]]


def collect(rubric: Brief, runs: Sequence[Run], folder: Path, context: Context) -> Collected:
    """Check the runs on the examples, or else those on the hidden cases, and write their submission.

    A run with an error counts for none of its cases. But where the profile runs each case alone, so is each
    case checked alone.
    """
    algorithm = AlgorithmSettings.model_validate(rubric.algorithm)
    if takes_code(rubric.algorithm):  # Only the scoring program knows what the outputs should be.
        [only] = runs
        target = folder / "outputs.zip"
        return Collected(
            shutil.copyfile(only.outputs, target) if only.outputs else write_zip(target, {}), [[]]
        )
    if isinstance(rubric, Rubric) and all(run.split == EXAMPLE for run in runs):
        rubric = rubric.brief()
    picker = Picker(rubric, context)
    parts: list[storing.Part] = []
    files: dict[str, Callable[[], IO[bytes]]] = {}
    problems: list[list[Problem]] = []
    with tempfile.TemporaryDirectory(dir=folder) as kept:
        for run in runs:
            context.progress(len(problems), len(runs))
            found = []
            for cases, picked, source in _pick(run, picker, algorithm, Path(kept)):
                found += picked.problems
                if not scoring.has_error(picked.problems):
                    rows = [dict(row) for row in picked.rows]
                    parts.append(storing.Part(cases=list(cases), files=list(picked.files), rows=rows))
                    files |= {name: partial(io.FileIO, source / name) for name in picked.files}
            problems.append(sorted(found, key=lambda problem: problem.severity != "error")[:_MAX_PROBLEMS])
        return Collected(
            storing.write(parts, files, picker.rules.table_name, folder / "outputs.zip"), problems
        )


def _pick(
    run: Run, picker: Picker, algorithm: AlgorithmSettings, kept: Path
) -> Iterator[tuple[Sequence[str], Picked, Path]]:
    """Yield the cases, the predictions and their folder for each time that the algorithm ran in a batch."""
    with tempfile.TemporaryDirectory(dir=kept) as name:
        outputs = Path(name)
        if run.outputs is not None:
            with zipfile.ZipFile(run.outputs) as archive:  # The sandbox has limited its names and sizes.
                archive.extractall(outputs)
        if not PROFILES[algorithm.profile].has_sockets:
            target = Path(tempfile.mkdtemp(dir=kept))
            yield run.cases, picker.pick(outputs, run.cases, target), target
            return
        by_owner = defaultdict(list)
        for case in run.cases:
            by_owner[picker.owners[case]].append(case)
        for owner, cases in by_owner.items():
            named, target = Path(tempfile.mkdtemp(dir=kept)), Path(tempfile.mkdtemp(dir=kept))
            own = outputs / names.folder_name(owner)
            try:
                sockets.name_after_case(own, owner, algorithm.output_socket, picker.rules, named)
                picked = picker.pick(named, cases, target)
            except IntakeError as error:
                picked = Picked(problems=[Problem.unreadable(error)])
            shutil.rmtree(named)
            yield cases, picked, target


def score(
    rubric: Rubric, path: Path, truth: Bundle, context: Context, *, name: str | None = None
) -> dict[str, ScoredSplit]:
    """Score the submission that `collect` wrote.

    Each split is scored as a phase of its own, so that nothing in one can change the other's Result. A Result
    has none of the checks' messages, and none of the algorithm's text.
    """
    if takes_code(rubric.algorithm):
        scored = scoring.score_with_records(rubric, path, truth, context, name=name)
        return {split: _of_code(rubric, split, each) for split, each in scored.items()}
    with zipfile.ZipFile(path) as archive:
        parts = storing.read_parts(archive)
        scored = {}
        for number, split in enumerate(rubric.splits):

            def progress(done: int, total: int, number: int = number) -> None:
                context.progress(number * total + done, len(rubric.splits) * total)

            with tempfile.TemporaryDirectory() as folder:
                alone = replace(context, progress=progress)
                scored[split] = _score_split(rubric, split, parts, archive, Path(folder), truth, alone, name)
    return scored


def _of_code(rubric: Rubric, split: str, scored: ScoredSplit) -> ScoredSplit:
    """Remove the messages from the scores of a zip of code, and keep them in the organizers' log.

    A failure of the scoring program counts as an invalid output, and so is charged. Code that has read hidden
    inputs could otherwise tell its team about them for free, by writing outputs that crash the program.
    """
    messages = [problem.message for problem in scored.result.problems]
    log = "\n\n".join(filter(None, [scored.log, *messages]))
    if not scored.result.valid:
        return ScoredSplit(scoring.invalid_result(rubric, split, [_FAILED]), log=log)
    return replace(scored, result=scored.result.model_copy(update={"problems": []}), log=log)


def _score_split(
    rubric: Rubric,
    split: str,
    parts: Sequence[storing.Part],
    archive: zipfile.ZipFile,
    folder: Path,
    truth: Bundle,
    context: Context,
    name: str | None,
) -> ScoredSplit:
    alone = _rubric_of_split(rubric, split)
    verifier, settings = scoring.verifier_of(alone)
    rules, ids = verifier.algorithms, frozenset(alone.manifest.case_ids)
    assert rules is not None
    parts = [part for part in parts if not ids.isdisjoint(part.cases)]
    failed = ids.difference(*(part.cases for part in parts))
    wants_worst = AlgorithmSettings.model_validate(rubric.algorithm).on_failure == "worst"
    invalid = ScoredSplit(scoring.invalid_result(rubric, split, [_FAILED]))
    if not parts or (failed and not (wants_worst and rules.scores_failures(alone.manifest, settings))):
        return invalid
    archive.extractall(folder, [file for part in parts for file in part.files])
    if rows := [row for part in parts for row in part.rows]:
        table = tables.as_file(rules.join(rows, alone.manifest, settings), rules.table_name)
        (folder / rules.table_name).write_bytes(table)
    scored = scoring.score_with_records(alone, folder, truth, context, name=name, failed=failed)[split]
    if not scored.result.valid:
        return replace(invalid, log=scored.log, program_failed=scored.program_failed)
    update = {"problems": [], "cases": [rules.without_output(case) for case in scored.result.cases]}
    return replace(scored, result=scored.result.model_copy(update=update))


def _rubric_of_split(rubric: Rubric, split: str) -> Rubric:
    """Return the scoring rules in which the examples and the other split are excluded."""
    assert rubric.examples is not None
    others = set(rubric.manifest.case_ids).difference(rubric.splits[split])
    excluded = rubric.settings["exclude"]
    assert isinstance(excluded, list)
    settings = rubric.settings | {"exclude": [*excluded, *rubric.examples.case_ids, *sorted(others)]}
    manifest = rubric.manifest.without(others)
    return rubric.model_copy(
        update={"settings": settings, "manifest": manifest, "splits": {split: rubric.splits[split]}}
    )
