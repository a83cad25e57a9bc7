"""Find a detection task's cases in its ground truth, with each one's patient, subgroups and split."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evaluation import wording
from evaluation.contract import BadTruth, CaseResult, Details, Manifest, Problem, Truth, TruthReport
from evaluation.contract.pooling import Indices
from evaluation.detection.files.names import Names, in_one_spelling, natural_order
from evaluation.detection.files.tables import ID, Table, headings_of, key_of
from evaluation.detection.settings import DetectionSettings
from evaluation.intake import DataFile, IntakeError
from evaluation.intake.tables import heading

SPLIT = "split"
_PATIENT = "patient|patient_id|patientid|subject|subject_id"
# Any other column might hold ground truth, so it becomes a subgroup only if the organizer names it.
_USUAL_SUBGROUPS = (
    *("subgroup", "site", "centre", "center", "hospital", "institution"),
    *("scanner", "vendor", "manufacturer", "modality", "sex", "gender"),
)


def case_columns(settings: DetectionSettings) -> list[str]:
    """List the columns of the ground truth that can describe a case as a whole."""
    return [_patient_column(settings), SPLIT, *_subgroup_columns(settings)]


@dataclass(frozen=True)
class Cases:
    """All cases of a ground truth, sorted by id, with the excluded ones. Arrays name a case by its place."""

    names: Names
    values: Mapping[str, Sequence[str]]  # Each case's text in each column that describes cases.
    settings: DetectionSettings

    @property
    def ids(self) -> list[str]:
        return self.names.names

    def of_rows(self, table: Table) -> Indices:
        """Return the case of each row of a ground truth's table."""
        return table.find(ID, self.names, "case", "Add it to the list of cases, or remove the row")

    def ids_at(self, places: Indices) -> list[str]:
        return [self.ids[place] for place in places.tolist()]

    def among(self, ids: Sequence[str] | frozenset[str]) -> NDArray[np.bool_]:
        """Return which of the cases have one of these ids."""
        wanted = set(ids)
        return np.array([id_ in wanted for id_ in self.ids], bool)

    def report(
        self,
        details: Details,
        check_splits: Callable[[Mapping[str, Sequence[str]]], list[Problem]],
        warnings: Sequence[Problem],
    ) -> TruthReport:
        """Describe the cases to Medalist. `details` is public."""
        groupings = {name: sorted(set(texts) - {""}) for name, texts in self._subgroups.items()}
        return TruthReport(
            manifest=Manifest(ids=self.ids, groupings=groupings, details=details),
            units={id_: patient for id_, patient in zip(self.ids, self._patients, strict=True) if patient},
            split_of=self._splits(),
            check_splits=check_splits,
            warnings=[
                *self.settings.preset_warnings(),
                *warnings,
                *self._blank_warnings(),
                *alike_warnings(self.names, "cases"),
            ],
        )

    def results(self, truth: Truth, revealing: Callable[[int], Details]) -> list[CaseResult]:
        """Build each scored case's result, given a function from a case's place to its hidden details."""
        patients, subgroups = self._patients, self._subgroups
        return [
            CaseResult(
                id=self.ids[case],
                # The prefix keeps the patient 7 apart from a case 7 that has no patient.
                unit=f"patient {patients[case]}" if patients[case] else self.ids[case],
                groups={name: texts[case] for name, texts in subgroups.items() if texts[case]},
                revealing=revealing(case),
            )
            for case in np.flatnonzero(self.among(truth.manifest.case_ids)).tolist()
        ]

    @property
    def _patients(self) -> Sequence[str]:
        return self.values.get(key_of(_patient_column(self.settings)), [""] * len(self.ids))

    @property
    def _subgroups(self) -> dict[str, Sequence[str]]:
        return {name: self.values[name] for name in _subgroup_columns(self.settings) if name in self.values}

    def _splits(self) -> dict[str, str]:
        splits = {
            id_: text.casefold() for id_, text in zip(self.ids, self.values.get(SPLIT, ()), strict=False)
        }
        # A data set's own column may say `test` throughout, which divides nothing.
        if len(set(splits.values())) < 2 and not {"public", "private"} & set(splits.values()):
            return {}
        if wrong := [id_ for id_, split in splits.items() if split not in ("public", "private")]:
            message = (
                f"The column split must say public or private, but does not for {wording.listing(wrong)}."
            )
            raise BadTruth(Problem.error("splits", message))
        return splits

    def _blank_warnings(self) -> list[Problem]:
        return [
            Problem.warning(
                "blank-cells",
                f"The column {name} is empty for {wording.count(texts.count(''), 'case')}. Teams can see "
                "which cases these are, so fill it in if they are the normal ones.",
            )
            for name in (key_of(_patient_column(self.settings)), *self._subgroups)
            if (texts := self.values.get(name)) and "" in texts and any(texts)
        ]


def read_cases(
    own: Table,
    case_list: DataFile | None,
    settings: DetectionSettings,
    *,
    has_every_case: bool,
    extra: Sequence[str] = (),
) -> Cases:
    """Find the cases of a ground truth, or raise BadTruth or IntakeError.

    `own` is the ground truth's main table. Unless it `has_every_case`, the list of cases may add some, which
    have no lesion. Either table may have the columns that describe cases, and the `extra` ones.
    """
    columns = [*case_columns(settings), *extra]
    tables = [own] if case_list is None else [own, _read_list(case_list, columns)]
    defining = own if has_every_case else tables[-1]
    defining.refuse(defining.is_blank(ID), "no-id", "has no case id", "Fill it in, or remove the row")
    if not len(defining):
        raise BadTruth(Problem.error("no-cases", f"{defining.file} has no cases.", file=defining.file))
    names = Names(sorted(set(defining.texts(ID)), key=natural_order))
    values: dict[str, list[str]] = {}
    for table in tables:
        cases = table.find(ID, names, "case", f"Add it to {defining.file}, or remove the row")
        for column in filter(table.has, columns):
            _collect(table, column, cases, values.setdefault(key_of(column), [""] * len(names.names)))
    if len(set(names.find_all(own.texts(ID)).tolist())) < len(names.names):
        _refuse_columns_of_lesions(own, tables[-1], case_columns(settings))
    for name in filter(None, [settings.patient_column, *settings.subgroup_columns]):
        if heading(name) not in values:
            message = f"The settings name the column {name}, which the ground truth lacks. Correct the name."
            raise BadTruth(Problem.error("missing-column", message))
    return Cases(names, values, settings)


def alike_warnings(names: Names, what: str) -> list[Problem]:
    """Warn of cases or landmarks whose names, such as `7` and `007`, may have been meant as one."""
    if not (alike := names.alike()):
        return []
    message = f"These count as different {what}: {wording.listing(alike)}. If some are one, spell them alike."
    return [Problem.warning("similar-names", message)]


def submitted_names(manifest: Manifest, settings: DetectionSettings) -> Names:
    """Return the ids that a submission may use. With the excluded ones, they are the same as `Cases.ids`."""
    return Names(sorted({*manifest.case_ids, *settings.exclude}, key=natural_order))


def submitted_cases(table: Table, names: Names) -> Indices:
    """Return the case of each row of a submission. Raise IntakeError for an unknown case."""
    return table.find(ID, names, "case", f"Use the ids in manifest.json, such as {names.names[0]}")


def _patient_column(settings: DetectionSettings) -> str:
    return heading(settings.patient_column) or _PATIENT


def _subgroup_columns(settings: DetectionSettings) -> Sequence[str]:
    return [heading(name) for name in settings.subgroup_columns] or _USUAL_SUBGROUPS


def _read_list(file: DataFile, columns: Sequence[str]) -> Table:
    """Read a list of cases, which is a table or, as in LUNA16, one id per line without a header."""
    if headings_of(file):
        return Table.read(file, [], columns)
    try:
        rows = file.rows([ID], headless=[key_of(ID)])
    except IntakeError as error:
        raise file.fault(
            "needs a header row with the column image_id, or else only one id per line"
        ) from error
    ids = [row.cells[key_of(ID)] for row in rows]
    table = Table(file.name, [row.place for row in rows], {key_of(ID): ids})
    # A title or an unknown heading would count as one more scan, and lower the false positives per scan.
    has_digit = np.array([any(map(str.isdigit, id_)) for id_ in ids], bool)
    is_title = np.array([" " in id_ for id_ in ids], bool) | (~has_digit & has_digit.any())
    fix = "Put the header image_id above the ids"
    table.refuse(is_title, "case-list", "has {}, which does not look like a case id", fix)
    return table


def _refuse_columns_of_lesions(own: Table, listed: Table, columns: Sequence[str]) -> None:
    """Refuse a patient or a subgroup that only the cases with a lesion have, since teams can see both."""
    for column in columns:
        if column != SPLIT and own.has(column) and not listed.has(column):
            message = (
                f"{own.file} has the column {key_of(column)}, but no rows for the cases without a lesion, so "
                f"teams could tell those from the others. Move the column to {listed.file}."
            )
            raise BadTruth(Problem.error("case-list", message, file=own.file))


def _collect(table: Table, column: str, cases: Indices, by_case: list[str]) -> None:
    """Copy a column's texts to their cases. Raise IntakeError if a case gets two different ones."""
    texts = in_one_spelling(table.texts(column))
    for case, text in zip(cases.tolist(), texts, strict=True):
        by_case[case] = by_case[case] or text
    differs = [text not in ("", by_case[case]) for case, text in zip(cases.tolist(), texts, strict=True)]
    if any(differs):
        row = differs.index(True)
        both = f"{by_case[cases[row]][:40]!r} and {texts[row][:40]!r}"
        fault = f"gives the case {{}} a second {key_of(column)}, so it has both {both}"
        table.refuse(np.array(differs), "conflict", fault, "Give each case one")
