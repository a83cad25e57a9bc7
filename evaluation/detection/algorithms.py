"""Take detections from an algorithm.

A failure has no worst value here: no detections at all would be the best answer on a normal case.
"""

from collections.abc import Sequence

from evaluation.contract import Algorithms, CaseResult, Manifest, Predictions, Problem, TableRow
from evaluation.detection.boxes.formats import CLASS, CLASS_NAME, SIDES, box_columns, read_boxes
from evaluation.detection.boxes.formats import rectangles as read_rectangles
from evaluation.detection.files.names import UNKNOWN, Names
from evaluation.detection.files.tables import ID, SCORE, Table, X, Y, Z, key_of, submitted_table
from evaluation.detection.files.truth_files import LANDMARK
from evaluation.detection.maps import filenames
from evaluation.detection.settings import DetectionSettings
from evaluation.detection.task_type import texts_in
from evaluation.intake import Bundle


class DetectionAlgorithms(Algorithms[DetectionSettings]):
    def answer_files(self, truth: Bundle, manifest: Manifest, settings: DetectionSettings) -> list[str]:
        if manifest.details["predictions"] == "maps":
            return list(filenames.mask_files(truth)[0].values())
        return super().answer_files(truth, manifest, settings)

    def pick(self, outputs: Bundle, manifest: Manifest, settings: DetectionSettings) -> Predictions:
        names, kind = Names(manifest.case_ids), manifest.details["predictions"]
        if kind == "maps":
            return _maps(outputs, names)
        if kind == "boxes":
            return _boxes(outputs, names, manifest)
        axes = [X, Y, Z][: len(texts_in(manifest, "axes"))]
        texts, numbers = ([LANDMARK], axes) if kind == "landmarks" else ([], [*axes, SCORE])
        table, problems = _own_rows(Table.read(submitted_table(outputs), [*texts, *numbers]), names, numbers)
        columns = {key_of(column): table.texts(column) for column in texts}
        columns |= {key_of(column): list(map(repr, table.numbers(column).tolist())) for column in numbers}
        return Predictions(rows=_rows(table, names, columns), problems=problems)

    def without_output(self, case: CaseResult) -> CaseResult:
        return case


def _maps(outputs: Bundle, names: Names) -> Predictions:
    files, _ = filenames.map_files(outputs, names)
    problems = [
        Problem.error("duplicate", f"{case} has several detection maps. Keep one.", case=case)
        for case, each in files.items()
        if len(each) > 1
    ]
    return Predictions(files={case: each[0] for case, each in files.items()}, problems=problems)


def _boxes(outputs: Bundle, names: Names, manifest: Manifest) -> Predictions:
    classes = texts_in(manifest, "class_ids")
    required = [SCORE, CLASS] if len(classes) > 1 else [SCORE]
    written = read_boxes(submitted_table(outputs), required, [CLASS, CLASS_NAME])
    table, problems = _own_rows(written, names, [*box_columns(written), SCORE])
    numbers = {SCORE: table.numbers(SCORE)} | dict(zip(SIDES, read_rectangles(table).T, strict=True))
    # A name that is no class's means nothing, and as free text it could pass for a header.
    known = Names(texts_in(manifest, "class_names"))
    named = known.find_all(table.texts(CLASS_NAME) if table.has(CLASS_NAME) else [""] * len(table)).tolist()
    columns = {
        key_of(CLASS): table.texts(CLASS) if table.has(CLASS) else [classes[0]] * len(table),
        key_of(CLASS_NAME): [known.names[place] if place != UNKNOWN else "" for place in named],
    }
    columns |= {key_of(column): list(map(repr, values.tolist())) for column, values in numbers.items()}
    return Predictions(rows=_rows(table, names, columns), problems=problems)


def _own_rows(table: Table, names: Names, numbers: Sequence[str]) -> tuple[Table, list[Problem]]:
    """Keep the rows that hold a detection in one of the run's cases, and warn of other cases' rows."""
    is_own = names.find_all(table.texts(ID)) != UNKNOWN
    problems = []
    if not is_own.all():
        # Wrong ids throughout would otherwise pass for a run that found nothing.
        report = Problem.warning if is_own.any() else Problem.error
        message = (
            f"{table.file} has rows for cases that this run did not get, which are not scored. Use the ids "
            f"of the input files, such as {names.names[0]}."
        )
        problems.append(report("unknown-case", message, file=table.file))
    return table.take(is_own & ~table.is_blank(*numbers)), problems


def _rows(table: Table, names: Names, columns: dict[str, Sequence[str]]) -> list[TableRow]:
    """Build the rows of a submission. Without any detection, one empty row keeps the header."""
    ids = [names.names[place] for place in names.find_all(table.texts(ID)).tolist()]
    rows: list[TableRow] = [
        dict(zip([key_of(ID), *columns], cells, strict=True))
        for cells in zip(ids, *columns.values(), strict=True)
    ]
    return rows or [{key_of(ID): names.names[0]} | dict.fromkeys(columns, "")]
