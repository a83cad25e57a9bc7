"""Sort the files of a detection task's ground truth by their roles, and tell the type of task from them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from evaluation import wording
from evaluation.contract import BadTruth, Problem
from evaluation.detection.files.tables import ID, SCORE, Table, X, Z, has_column, headings_of
from evaluation.intake import Bundle, DataFile

DIAMETER = "diameter_mm|diameter"
LANDMARK = "landmark|landmark_id|landmark_name|keypoint"
CORNERS = ("x_min|xmin|x1", "y_min|ymin|y1", "x_max|xmax|x2", "y_max|ymax|y2")
WIDTH, HEIGHT = "width|w", "height|h"

VOLUME = re.compile(r"\.(nii|nii\.gz|mha|mhd|nrrd|nhdr)$", re.IGNORECASE)
_TABLE = re.compile(r"\.(csv|tsv|txt|xlsx|xlsm|xls|ods|json|jsonl|ndjson)$", re.IGNORECASE)
_NOT_GROUND_TRUTH = re.compile(r"splits\.csv|manifest\.json|(readme|licen[cs]e|~\$).*", re.IGNORECASE)
_CASE_LIST = re.compile(r"(.*seriesuids|cases|scans|images)\.\w+", re.IGNORECASE)
_EXCLUDED = re.compile(r"(exclu|ignore|irrelevant)[^/]*$", re.IGNORECASE)
_SLICE = "slice|slice_index|slice_idx|slice_number|slice_no|z_index|z_mm|z_min|zmin|z1"
_EXPECTED = {
    "points": "table of lesions with the columns image_id, x, y, z and diameter_mm",
    "boxes": "COCO JSON file, or table with the columns image_id, class_id, x_min, y_min, x_max and y_max",
    "landmarks": "table with the columns image_id, landmark, x and y",
    "maps": "lesion mask for each case, in NIfTI, MetaImage or NRRD",
}


def is_coco(file: DataFile) -> bool:
    """Return whether a file is a JSON object with annotations, as COCO's ground truth is."""
    return isinstance(file.document, dict) and isinstance(file.document.get("annotations"), list)


@dataclass(frozen=True)
class TruthFiles:
    """The tables of a ground truth. Their columns say what they hold, except for the list of cases."""

    bundle: Bundle

    def task_type(self) -> str:
        """Tell from the files what teams are to predict. Raise BadTruth unless that is certain."""
        types = {role for _, role in self._tables if role}
        if any(VOLUME.search(entry.name) for entry in self.bundle.entries):
            types.add("maps")
        if len(types) == 1:
            return types.pop()
        if types:
            fault = f"could be for {' or '.join(sorted(types))}. Choose one with the setting predictions"
        else:
            fault = f"needs one of these: a {'; a '.join(_EXPECTED.values())}"
        raise BadTruth(Problem.error("predictions", f"The ground truth {fault}.{self._seen_columns()}"))

    def excluded_findings(self) -> list[DataFile]:
        """Return the tables whose name says that they hold findings which count for nothing."""
        return [
            file
            for file, _ in self._tables
            if _EXCLUDED.search(file.name) and not has_column(headings_of(file), SCORE)
        ]

    def tables(self, role: str) -> list[DataFile]:
        """Return the tables of `points`, `boxes` or `landmarks`."""
        return [file for file, its_role in self._tables if its_role == role]

    def only(self, role: str, tables: list[DataFile] | None = None) -> DataFile:
        """Return the one table of a role, or raise BadTruth. `tables` narrows the choice."""
        found = self.tables(role) if tables is None else tables
        if len(found) == 1:
            return found[0]
        if found:
            names = wording.listing(file.name for file in found)
            message = f"The ground truth has several tables of {role}: {names}. Keep one."
        else:
            message = f"The ground truth has no {_EXPECTED[role]}.{self._seen_columns()}"
        raise BadTruth(Problem.error("truth-files", message))

    def case_list(self) -> DataFile | None:
        """Return the file that lists all cases, such as `cases.csv` or `seriesuids.csv`, if there is one."""
        found = [file for file, role in self._tables if not role and _is_case_list(file)]
        if len(found) > 1:
            names = wording.listing(file.name for file in found)
            message = f"The ground truth has several lists of cases: {names}. Keep one."
            raise BadTruth(Problem.error("truth-files", message))
        return found[0] if found else None

    def unused_warnings(self, role: str) -> list[Problem]:
        """Warn of the tables, such as a submission, and the telling columns that a type of task ignores."""
        unused = [
            file.name
            for file, its_role in self._tables
            if its_role != role and (its_role or not _is_case_list(file))
        ]
        message = f"These files are not used as ground truth: {wording.listing(unused)}."
        return [
            *([Problem.warning("unused-files", message)] if unused else []),
            *(
                Problem.warning("unused-column", f"{file.name} {text}.", file=file.name)
                for file in self.tables(role)
                if not is_coco(file)
                for text in _ignored_columns(file, role)
            ),
        ]

    @cached_property
    def _tables(self) -> list[tuple[DataFile, str | None]]:
        files = [
            DataFile(self.bundle, entry.name)
            for entry in self.bundle.entries
            if _TABLE.search(entry.name) and not _NOT_GROUND_TRUTH.fullmatch(entry.basename)
        ]
        return [(file, _role_of(file)) for file in files]

    def _seen_columns(self) -> str:
        unknown = [file for file, role in self._tables if not role and not _is_case_list(file)]
        return "".join(f" {file.name} {_why_unknown(file)}." for file in unknown[:3])


def _why_unknown(file: DataFile) -> str:
    """Say what keeps a table from being read as ground truth."""
    if not (headings := headings_of(file)):
        return "has no column image_id"
    if scores := [name for name in SCORE.split("|") if name in headings]:
        return f"has the column {scores[0]}, so it is taken for a submission. Remove that column"
    return f"has the columns {wording.listing((name[:40] for name in headings), 12)}"


def _ignored_columns(file: DataFile, role: str) -> Iterator[str]:
    """Describe the columns that are not read, although they tell slices or images apart."""
    headings = headings_of(file)
    depths = [name for name in f"{Z}|{_SLICE}".split("|") if name in headings]
    if depths and role == "boxes":
        yield f"has the column {depths[0]}, which is ignored because boxes are 2D. Give each slice its own id"
    elif depths and not has_column(headings, Z):
        yield (
            f"has the column {depths[0]}, which is ignored, so distances are measured in 2D. To measure them "
            "in 3D, add a column z in the same unit as x and y"
        )
    # A column `id` beside another one usually numbers the rows.
    used, *others = [name for name in ID.split("|") if name in headings]
    for other in (name for name in others if name != "id"):
        table = Table.read(file, [other])
        if len(set(zip(table.texts(ID), table.texts(other), strict=True))) > len(set(table.texts(ID))):
            yield (
                f"has rows with the same {used} but another {other}, and they count as one image. If they "
                f"are different images, rename {other} to image_id and {used} to patient"
            )


def _is_case_list(file: DataFile) -> bool:
    return bool(_CASE_LIST.fullmatch(file.name.rpartition("/")[2]))


def _role_of(file: DataFile) -> str | None:
    if is_coco(file):
        return "boxes"
    headings = headings_of(file)
    if has_column(headings, SCORE):  # Only a submission has scores.
        return None
    if not has_column(headings, X):
        return "boxes" if has_column(headings, CORNERS[0]) else None
    roles = {LANDMARK: "landmarks", DIAMETER: "points", WIDTH: "boxes"}
    return next((role for column, role in roles.items() if has_column(headings, column)), None)
