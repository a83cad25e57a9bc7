"""Validate a phase's hidden inputs with its ground truth, and divide them into batches."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evaluation import wording
from evaluation.algorithms import names
from evaluation.algorithms.code_submissions import inputs as code_inputs
from evaluation.algorithms.inputs.packing import BatchWriter, digest_of
from evaluation.algorithms.inputs.secrecy import check_secrecy
from evaluation.algorithms.inputs.sorting import sort_inputs
from evaluation.algorithms.kit.writing import write_kit as write_kit
from evaluation.algorithms.outputs.picking import pick_from_sample
from evaluation.algorithms.settings import CODE_PROFILE, EXAMPLE, AlgorithmSettings
from evaluation.algorithms.subsets import Subsets
from evaluation.contract import (
    Algorithms,
    BadTruth,
    Context,
    Manifest,
    Problem,
    Record,
    Settings,
    TruthReport,
    Verifier,
)
from evaluation.intake import Bundle, IntakeError
from evaluation.pipeline import kinds, scoring
from evaluation.pipeline.rubric import Rubric, excluded_ids, id_finder, make_rubric
from evaluation.pipeline.splits import read_splits

MAX_BATCHES = 10_000


class Batch(Record):
    """The inputs of one run, as a zip at `path`. Equal keys mean that an earlier run's outputs still hold."""

    key: str
    split: str
    cases: list[str]
    path: str


@dataclass(frozen=True)
class Prepared:
    rubric: Rubric
    batches: list[Batch]


def prepare(
    kind: str,
    truth: Bundle,
    inputs: Bundle,
    settings: Mapping[str, object],
    algorithm: AlgorithmSettings,
    context: Context,
    *,
    folder: Path,
    ratings: Bundle | None = None,
) -> Prepared:
    """Build the scoring rules of a phase that takes algorithms, and write its batches into `folder`.

    Raise BadSettings or BadTruth if the settings, the ground truth or the inputs cannot be used.
    """
    verifier, own_settings = kinds.load(kind), kinds.read_settings(kind, settings)
    if algorithm.profile == CODE_PROFILE:
        return _prepare_for_code(kind, truth, inputs, settings, algorithm, context, folder / "batch.zip")
    rules = verifier.algorithms
    if rules is None:
        message = (
            f"The task kind “{verifier.title}” cannot take algorithms, because its submissions are not made "
            "from hidden inputs. Let this phase take result files."
        )
        raise BadTruth(Problem.error("no-algorithms", message))
    try:
        cases = _Cases(verifier, verifier.describe(truth, own_settings, context), own_settings, algorithm)
        without_examples = {**settings, "exclude": sorted({*cases.excluded, *cases.examples})}
        rubric = make_rubric(kind, truth, without_examples, context, inspect=True, ratings=ratings)
        subsets = Subsets(rubric.manifest, cases.report.manifest)
        update = {
            "settings": rubric.settings | {"exclude": sorted(cases.excluded)},
            "algorithm": algorithm.model_dump(mode="json"),
            "examples": subsets.manifest(cases.examples),
        }
        rubric = rubric.model_copy(update=update)
        _require_usable_sample(rubric, verifier, context)
        planned = _plan(cases, rubric, truth, algorithm.batch_size)

        owners = {id_: id_ for id_ in cases.ids} | names.owners_of_cases(cases.report.manifest, rules)
        needed = dict.fromkeys(owners[id_] for _, ids in planned for id_ in ids)
        sorted_inputs = sort_inputs(inputs, set(owners.values()), needed=needed)
        answer_files = rules.answer_files(truth, rubric.manifest, own_settings)
        warnings = [
            *sorted_inputs.warnings,
            *check_secrecy(sorted_inputs, truth, answer_files, public_columns=rubric.manifest.groupings),
            *_failure_warnings(rubric, rules, own_settings, algorithm),
        ]
        writer = BatchWriter(sorted_inputs, algorithm, rules, own_settings, subsets)
        batches, example_runs = [], {}
        for number, (split, ids) in enumerate(planned):
            context.progress(number, len(planned))
            by_owner = defaultdict(list)
            for id_ in ids:
                by_owner[owners[id_]].append(id_)
            path = folder / f"batch-{number}.zip"
            writer.write(by_owner, path)
            digest = digest_of(path)
            batches.append(Batch(key=_key(digest, ids, algorithm), split=split, cases=ids, path=str(path)))
            if split == EXAMPLE:
                example_runs[digest] = ids
    except IntakeError as error:
        raise BadTruth(Problem.unreadable(error)) from error
    update = {"warnings": [*rubric.warnings, *warnings], "example_runs": example_runs}
    return Prepared(rubric.model_copy(update=update), batches)


def _prepare_for_code(
    kind: str,
    truth: Bundle,
    inputs: Bundle,
    settings: Mapping[str, object],
    algorithm: AlgorithmSettings,
    context: Context,
    batch_path: Path,
) -> Prepared:
    """Do as `prepare` does for a phase that takes zips of code. Its one batch names no cases."""
    if not kinds.load(kind).runs_program:
        message = "The profile codabench needs a task that your own program scores. Choose another profile."
        raise BadTruth(Problem.error("no-algorithms", message))
    rubric = make_rubric(kind, truth, settings, context, inspect=True)
    if len(rubric.splits) > 1:
        message = (
            "With the profile codabench, one run gets all inputs, so public and private cases cannot be kept "
            "apart. Remove splits.csv, and use a phase for each split."
        )
        raise BadTruth(Problem.error("splits", message))
    try:
        warnings = code_inputs.pack(inputs, truth, batch_path)
    except IntakeError as error:
        raise BadTruth(Problem.unreadable(error)) from error
    [split] = rubric.splits
    batch = Batch(key=_key(digest_of(batch_path), [], algorithm), split=split, cases=[], path=str(batch_path))
    update = {
        "algorithm": algorithm.model_dump(mode="json"),
        "examples": Manifest(),
        "warnings": [*rubric.warnings, *warnings],
    }
    return Prepared(rubric.model_copy(update=update), [batch])


class _Cases:
    """All cases of a ground truth, with the examples and the excluded ones that the organizer named."""

    def __init__(
        self,
        verifier: Verifier[Settings],
        report: TruthReport,
        settings: Settings,
        algorithm: AlgorithmSettings,
    ) -> None:
        self.report = report
        self.ids = report.manifest.case_ids if report.ids is None else report.ids
        self.find = id_finder(verifier, self.ids, report)
        self.excluded = excluded_ids(settings.exclude, [self.ids], self.find)
        self._units = {case.id: case.unit for case in report.manifest.cases if case.unit} | dict(report.units)
        named = {name: set(self.find(name)) - self.excluded for name in algorithm.examples}
        if unknown := [name for name, ids in named.items() if not ids]:
            raise _bad_examples(
                f"name {wording.listing(unknown)}, which the ground truth lacks or the settings exclude. "
                f"Name cases such as {next(id_ for id_ in self.ids if id_ not in self.excluded)}"
            )
        examples = set[str]().union(*named.values())
        self.examples = [id_ for id_ in self.ids if id_ in examples]
        hidden = [id_ for id_ in self.ids if id_ not in examples and id_ not in self.excluded]
        if not hidden:
            raise _bad_examples("leave no case to score. Name fewer")
        public_units = set(map(self.unit_of, examples))
        if mixed := [id_ for id_ in hidden if self.unit_of(id_) in public_units]:
            raise _bad_examples(
                f"hold only a part of {self._units[mixed[0]]}, and would make public what the hidden case "
                f"{mixed[0]} is about. Name {self._units[mixed[0]]} itself, or choose other examples"
            )

    def unit_of(self, id_: str) -> tuple[str, bool]:
        """Return what keeps a case in one run with others. The flag tells the patient 7 from the case 7."""
        unit = self._units.get(id_)
        return (unit, True) if unit else (id_, False)


def _bad_examples(fault: str) -> BadTruth:
    return BadTruth(Problem.error("examples", f"The examples {fault}."))


def _plan(cases: _Cases, rubric: Rubric, truth: Bundle, batch_size: int) -> list[tuple[str, list[str]]]:
    """List each batch's split and cases. A unit that is in both splits is run once for each."""
    # Excluded cases keep their places, so that excluding one changes no other batch.
    places = rubric.splits
    with suppress(BadTruth):  # The splits need not list excluded cases.
        places = read_splits(
            truth,
            families=[cases.ids],
            excluded=set(cases.examples),
            find=cases.find,
            declared=cases.report.split_of,
        )
    scored = set(rubric.manifest.case_ids)
    planned = [(EXAMPLE, ids) for ids in _batched(cases, cases.examples, batch_size)]
    for split in rubric.splits:
        for batch in _batched(cases, places[split], batch_size):
            if ids := [id_ for id_ in batch if id_ in scored]:
                planned.append((split, ids))
    if len(planned) > MAX_BATCHES:
        message = (
            f"Each algorithm would be run {len(planned):,} times, over the limit of {MAX_BATCHES:,}. Put "
            "more cases in a run (the setting batch_size)."
        )
        raise BadTruth(Problem.error("too-many-runs", message))
    return planned


def _batched(cases: _Cases, ids: Sequence[str], size: int) -> Iterator[list[str]]:
    by_unit = defaultdict(list)
    for id_ in sorted(ids, key=lambda id_: (len(id_), id_)):
        by_unit[cases.unit_of(id_)].append(id_)
    units = sorted(by_unit)
    for start in range(0, len(units), size):
        yield [id_ for unit in units[start : start + size] for id_ in by_unit[unit]]


def _key(digest: str, ids: Sequence[str], algorithm: AlgorithmSettings) -> str:
    run_settings = algorithm.model_dump(mode="json", include={"profile", "limits", "gpu"})
    return hashlib.sha256(json.dumps([digest, ids, run_settings], sort_keys=True).encode()).hexdigest()


def _require_usable_sample(rubric: Rubric, verifier: Verifier[Settings], context: Context) -> None:
    """Refuse a kind whose own sample would be refused as an algorithm's output."""
    problems = pick_from_sample(rubric.brief(), context).problems
    if scoring.has_error(problems):
        first = next(problem for problem in problems if problem.severity == "error")
        message = (
            f"The task kind “{verifier.title}” cannot take algorithms on these cases, because its sample "
            f"submission cannot be divided by case: {first.message}"
        )
        raise BadTruth(Problem.error("no-algorithms", message))


def _failure_warnings(
    rubric: Rubric, rules: Algorithms[Settings], settings: Settings, algorithm: AlgorithmSettings
) -> list[Problem]:
    if algorithm.on_failure == "invalid" or rules.scores_failures(rubric.manifest, settings):
        return []
    message = (
        "This task's metrics have no worst value to give a case on which an algorithm fails. So one failed "
        "case leaves a submission without a score on that case's split."
    )
    return [Problem.warning("no-worst-value", message)]
