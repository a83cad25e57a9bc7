"""Read the lesions of a ground truth, and the marks of a submission."""

from dataclasses import dataclass

from evaluation.contract import BadTruth, Problem
from evaluation.contract.pooling import Floats, Indices
from evaluation.detection.files.cases import Cases, case_columns, read_cases, submitted_cases
from evaluation.detection.files.names import Names
from evaluation.detection.files.tables import SCORE, Table, X, Y, Z, submitted_table
from evaluation.detection.files.truth_files import DIAMETER, TruthFiles
from evaluation.detection.settings import DetectionSettings
from evaluation.intake import Bundle


@dataclass(frozen=True)
class Findings:
    """Spheres, or circles in 2D, each in one case."""

    cases: Indices
    centres: Floats  # Findings × axes.
    diameters: Floats


@dataclass(frozen=True)
class Marks:
    """A submission's points, each in one case."""

    cases: Indices
    positions: Floats  # Marks × axes.
    scores: Floats

    def take(self, rows: Indices) -> "Marks":
        return Marks(self.cases[rows], self.positions[rows], self.scores[rows])


@dataclass(frozen=True)
class PointTruth:
    """The lesions to find, and the excluded findings, in which a mark is neither true nor false."""

    cases: Cases
    lesions: Findings
    excluded: list[Findings]


def read_truth(files: TruthFiles, settings: DetectionSettings) -> PointTruth:
    """Read a ground truth of points, or raise BadTruth or IntakeError."""
    others = files.excluded_findings()
    main = files.only("points", [file for file in files.tables("points") if file not in others])
    table = Table.read(main, [X, Y, DIAMETER], [Z, *case_columns(settings)])
    axes = [X, Y, Z] if table.has(Z) else [X, Y]
    case_list = files.case_list()
    cases = read_cases(table, case_list, settings, has_every_case=False)
    lesions = _without_blank_rows(table, axes)
    if case_list is None and len(lesions) == len(table):
        message = (
            f"{main.name} names only scans that have a lesion, but false positives are counted over all "
            "scans. Add a file cases.csv that lists every scan's id."
        )
        raise BadTruth(Problem.error("case-list", message, file=main.name))
    fault = "has the diameter {}, which no mark could hit"
    lesions.refuse(lesions.numbers(DIAMETER) <= 0, "diameter", fault, "Make it positive", column=DIAMETER)
    excluded = [_without_blank_rows(Table.read(file, [*axes, DIAMETER]), axes) for file in others]

    def findings(rows: Table) -> Findings:
        diameters = rows.coordinates(DIAMETER)[:, 0]
        diameters[diameters < 0] = settings.unknown_diameter_mm
        return Findings(cases.of_rows(rows), rows.coordinates(*axes), diameters)

    return PointTruth(cases, findings(lesions), [findings(each) for each in excluded])


def read_marks(submission: Bundle, names: Names, dimensions: int) -> Marks:
    """Read a submission's marks, or raise IntakeError. A row with nothing but an id is no mark."""
    axes = [X, Y, Z][:dimensions]
    table = Table.read(submitted_table(submission), [*axes, SCORE])
    cases = submitted_cases(table, names)
    is_mark = ~table.is_blank(*axes, SCORE)
    marks = table.take(is_mark)
    return Marks(cases[is_mark], marks.coordinates(*axes), marks.numbers(SCORE))


def _without_blank_rows(table: Table, axes: list[str]) -> Table:
    """Drop the rows that only name a scan without lesions."""
    return table.take(~table.is_blank(*axes, DIAMETER, or_not_available=True))
