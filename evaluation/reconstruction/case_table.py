"""Read the ground truth's optional `cases.csv`, which gives each case's patient, split and subgroups."""

from dataclasses import dataclass, field

from evaluation import wording
from evaluation.intake import Bundle, DataFile
from evaluation.reconstruction import filenames
from evaluation.reconstruction.layout import Layout

MAX_SUBGROUPS = 50  # In one column. One with more values holds measurements or names.
_ID = ("id", "case_id", "case", "image_id")
_PATIENT = ("patient", "patient_id", "patientid", "subject", "subject_id")


@dataclass(frozen=True)
class CaseTable:
    """Each case's patient, split and subgroups, by its id. What the table leaves blank has no entry."""

    patients: dict[str, str] = field(default_factory=dict)
    splits: dict[str, str] = field(default_factory=dict)
    groups: dict[str, dict[str, str]] = field(default_factory=dict)


def read_case_table(truth: Bundle, layout: Layout) -> CaseTable:
    """Read `cases.csv` if there is one. Raise IntakeError unless it has one row for each scored case."""
    entry = truth.find("cases.csv")
    if entry is None:
        return CaseTable()
    file = DataFile(truth, entry.name)
    headings = [name for name in file.headings(["|".join(_ID)]) if name]
    id_column = next(name for name in _ID if name in headings)
    rows = _rows_by_case(file, id_column, headings, layout)
    patient_columns = [name for name in _PATIENT if name in headings]
    if len(patient_columns) > 1:
        raise file.fault(f"has the patient columns {wording.listing(patient_columns)}. Keep one")
    groupings = [name for name in headings if name not in (id_column, "split", *patient_columns)]
    for name in groupings:
        if len({row[name] for row in rows.values()} - {""}) > MAX_SUBGROUPS:
            raise file.fault(
                f"has more than {MAX_SUBGROUPS} different values in the column {name}, and each would be a "
                "subgroup. Remove the column, or merge its values into a few groups"
            )
    splits = {id_: row["split"].casefold() for id_, row in rows.items() if "split" in row}
    if unclear := [id_ for id_ in layout.files if splits and splits[id_] not in ("public", "private")]:
        raise file.fault(f"has no valid split for {wording.listing(unclear)}. Write public or private")
    return CaseTable(
        patients={id_: row[name] for id_, row in rows.items() for name in patient_columns if row[name]},
        splits=splits,
        groups={id_: {name: row[name] for name in groupings if row[name]} for id_, row in rows.items()},
    )


def _rows_by_case(
    file: DataFile, id_column: str, headings: list[str], layout: Layout
) -> dict[str, dict[str, str]]:
    """Return each case's cells. A row names its case by the id, or by the id with an image's extension."""
    ids = {id_.casefold(): id_ for id_ in layout.ids}
    rows: dict[str, dict[str, str]] = {}
    for place, cells in file.rows(headings):
        id_ = ids.get(filenames.stem(cells[id_column]).casefold())
        if id_ is None:
            raise file.fault(
                f"{place} names {cells[id_column][:100]!r}, which has no true image. Write an id such as "
                f"{layout.ids[0]}, or remove the row"
            )
        if rows.setdefault(id_, cells) != cells:
            raise file.fault(f"{place} describes {id_} a second time. Keep one row for each case")
    if missing := [id_ for id_ in layout.files if id_ not in rows]:
        raise file.fault(f"has no row for {wording.listing(missing)}. Add one for every case")
    return rows
