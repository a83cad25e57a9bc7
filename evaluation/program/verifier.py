"""The scoring code of the kind `program`, which hands the work to the organizers' own program."""

import posixpath
import tempfile
from collections.abc import Collection, Iterator
from itertools import takewhile
from pathlib import Path

from evaluation import wording
from evaluation.contract import (
    Case,
    Context,
    Manifest,
    Metric,
    Problem,
    Scores,
    Truth,
    TruthReport,
    Verifier,
)
from evaluation.intake import Bundle
from evaluation.program import cases, conventions, inputs
from evaluation.program.layout import IMAGE, Layout, bad_truth, read_layout
from evaluation.program.settings import ProgramSettings

_EXAMPLE = Path(__file__).with_name("example")


class Program(Verifier[ProgramSettings]):
    title = "Your own scoring program"
    version = 1
    settings_model = ProgramSettings
    runs_program = True
    example = _EXAMPLE
    example_settings = {
        "metrics": ["score", "error"],
        "lower_is_better": ["error"],
        "per_case": ["score", "error"],
    }
    truth_starters = (_EXAMPLE / "truth" / "scoring_program" / "score.py",)

    submission_format = (
        "Send one file, or a zip of several, in the format of the sample submission and of this challenge's "
        "description. The organizers' own program scores it."
    )
    truth_format = (
        "A zip with a folder `scoring_program`, which holds your script `score.py`, and a folder "
        "`reference_data`. The script reads `/truth` and `/submission`, and writes `/output/result.json`. "
        "Programs and images that were written for Codabench or Grand Challenge run too. You may add a "
        "folder `sample_submission`, which every participant gets, a `cases.csv` and a `splits.csv`."
    )

    def describe(self, truth: Bundle, settings: ProgramSettings, context: Context) -> TruthReport:
        layout = read_layout(truth)
        convention = conventions.choose_convention(layout, settings, labels={})
        conventions.find_command(truth, layout, conventions.CONVENTIONS[convention])
        for files in (layout.program, layout.reference, layout.sample):
            inputs.require_writable_names(files)
        listed = cases.read_cases(truth, layout)
        ids = {case.id for case in listed}
        if not ids and (settings.per_case or settings.exclude):
            raise bad_truth(
                "The settings per_case and exclude need a list of the cases. Beside the folder "
                "scoring_program, add a file cases.csv with a column id."
            )
        warnings = [*_warnings(truth, layout), *_public_column_warnings(truth, layout, listed)]
        if layout.splits_table or settings.exclude:
            _require_dividable(truth, layout, ids)
            warnings += _undivided_sample_warnings(truth, layout, ids)
        # Codabench unpacks a submission as it is, so without a sample its programs may expect any folder.
        shape = _shape_of_sample(truth, layout, ids, keeps_folders=convention == "codabench")
        return TruthReport(
            manifest=Manifest(cases=listed, details=shape.model_dump(mode="json")),
            warnings=warnings,
        )

    def inspect(
        self, truth: Bundle, manifest: Manifest, settings: ProgramSettings, context: Context
    ) -> list[Problem]:
        from evaluation.sandbox import images

        layout = read_layout(truth)
        if layout.image is None:
            return []
        with tempfile.TemporaryDirectory() as folder:
            archive = inputs.write_files(truth, {IMAGE: layout.image}, Path(folder, "image")) / IMAGE
            try:
                images.inspect(archive, IMAGE, needs_command=not layout.program)
            except images.ImageRefused as refusal:
                return [Problem.error(refusal.code, refusal.message)]
        return []

    def metrics(self, settings: ProgramSettings, manifest: Manifest) -> list[Metric]:
        return [
            Metric(
                name=name,
                label=settings.labels.get(name, name),
                higher_is_better=name not in settings.lower_is_better,
                aggregation="mean" if name in settings.per_case else "set",
                parts=(),
                # A value such as an absolute error gives its case's ground truth away.
                revealing=name in settings.per_case,
            )
            for name in settings.paths
        ]

    def write_sample(self, manifest: Manifest, settings: ProgramSettings, folder: Path) -> None:
        """Write a stand-in, for a ground truth that has no sample submission."""
        if ids := manifest.case_ids:
            quoted = (id_.replace('"', '""') for id_ in ids)
            rows = "".join(f'"{id_}",0\n' for id_ in quoted)
            (folder / "predictions.csv").write_text(f"id,prediction\n{rows}", "utf-8")
        else:
            text = "The organizers gave no sample submission. The challenge's pages describe the format.\n"
            (folder / "README.txt").write_text(text, "utf-8")

    def copy_sample(self, truth: Bundle, folder: Path) -> bool:
        sample = read_layout(truth).sample
        inputs.write_files(truth, sample, folder)
        return bool(sample)

    def check(
        self, submission: Bundle, manifest: Manifest, settings: ProgramSettings, context: Context
    ) -> list[Problem]:
        shape = inputs.Shape.model_validate(manifest.details)
        paths = shape.arrange(submission)
        inputs.require_writable_names(paths)
        submission.digest()  # Damage must show now, as the submission's fault and not the program's.
        if not shape.has_every_case:
            return []
        # What the program says about private cases stays hidden, so a team learns of a gap only from this.
        found = cases.cases_in(submission, paths, set(manifest.case_ids))
        if missing := [id_ for id_ in manifest.case_ids if id_ not in found]:
            message = (
                f"The submission has no file or row for {wording.listing(missing)}. The sample submission "
                "has one for every case. Without them, yours may get no final score."
            )
            return [Problem.warning("missing-cases", message)]
        return []

    def score(self, submission: Bundle, truth: Truth, settings: ProgramSettings, context: Context) -> Scores:
        from evaluation.program.outputs import read_scores
        from evaluation.program.running import run_program

        [split] = truth.splits
        layout = read_layout(truth.files)
        ids = {case.id for case in cases.read_cases(truth.files, layout)}
        if not ids.issubset(truth.manifest.case_ids):
            _require_dividable(truth.files, layout, ids)
        with tempfile.TemporaryDirectory() as folder:
            run = run_program(submission, truth, layout, settings, context, ids=ids, folder=Path(folder))
            return read_scores(run, settings, split, truth.manifest.cases)


def _require_dividable(truth: Bundle, layout: Layout, ids: Collection[str]) -> None:
    if strays := list(cases.undividable(truth, layout.reference, ids)):
        raise bad_truth(
            "The program may see only the cases that it is scoring, but in reference_data no case owns "
            f"{wording.listing(strays)}. Name each file after its case, or use a CSV file with a column id. "
            "Put files that hold no answers in reference_data/shared. Otherwise use a phase for each split, "
            "without splits.csv and the setting exclude."
        )
    if misnamed := cases.misnamed_table(truth, layout.reference, ids):
        path, case = misnamed
        raise bad_truth(
            f"In reference_data, {path} is named after the case {case}, so that case's split would get the "
            "rows of all cases. Give it a name that starts with no case's id."
        )


def _shape_of_sample(truth: Bundle, layout: Layout, ids: set[str], *, keeps_folders: bool) -> inputs.Shape:
    if not layout.sample:
        return inputs.Shape(keeps_folders=keeps_folders)
    paths = list(layout.sample)
    folders = sorted({path.partition("/")[0] for path in paths if "/" in path})
    is_one_file = len(paths) == 1 and cases.case_of_file(paths[0], ids) is None
    outer = posixpath.commonpath([posixpath.dirname(path) for path in paths]).split("/")
    return inputs.Shape(
        folders=[folder for folder in folders if cases.case_of_file(folder, ids) is None],
        root=posixpath.join(
            "", *takewhile(lambda folder: cases.case_of_file(folder, ids) is None, outer), ""
        ),
        only_file=posixpath.basename(paths[0]) if is_one_file else "",
        has_every_case=bool(ids) and cases.cases_in(truth, layout.sample, ids) == ids,
    )


def _warnings(truth: Bundle, layout: Layout) -> Iterator[Problem]:
    def digest(name: str) -> str:
        return truth.digests[name.removeprefix(truth.root)]

    if layout.unused:
        message = (
            f"The program does not get {wording.listing(layout.unused)}. Move what it needs into the folder "
            "reference_data or scoring_program."
        )
        yield Problem.warning("unused", message)
    hidden = set(map(digest, layout.reference.values()))
    if copies := [path for path, name in layout.sample.items() if digest(name) in hidden]:
        message = (
            f"Every participant gets the sample submission, in which {wording.listing(copies)} is a copy of "
            "reference data. Replace it, unless it holds no answers."
        )
        yield Problem.warning("sample", message)


def _public_column_warnings(truth: Bundle, layout: Layout, listed: Collection[Case]) -> Iterator[Problem]:
    """Warn of a subgroup that is also a column of the reference data, and so may be the answer."""
    groupings = {grouping for case in listed for grouping in case.groups}
    if not groupings:
        return
    tables = filter(None, (cases.read_id_table(truth, name) for name in layout.reference.values()))
    if both := sorted(groupings.intersection(column for table in tables for column in table.columns)):
        message = (
            f"Every participant can read the column {wording.listing(both)} of cases.csv, which the "
            "reference data has too. Remove it from cases.csv, unless it holds no answers."
        )
        yield Problem.warning("public-column", message)


def _undivided_sample_warnings(truth: Bundle, layout: Layout, ids: Collection[str]) -> Iterator[Problem]:
    if strays := list(cases.undividable(truth, layout.sample, ids)):
        message = (
            f"In the sample submission no case owns {wording.listing(strays)}, so the program gets it whole, "
            "beside only some cases' reference data. Make sure that the program matches the two by id, and "
            "not by their order."
        )
        yield Problem.warning("undivided-sample", message)
