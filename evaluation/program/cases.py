"""Read the list of cases, and tell which case a file or a table's row belongs to."""

import csv  # noqa: TID251 (The rows that a program gets must keep their exact text.)
import io
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from evaluation.contract import Case
from evaluation.intake import Bundle, IntakeError, read_table, read_text
from evaluation.intake.tables import heading
from evaluation.intake.text import MAX_TEXT_BYTES
from evaluation.program.layout import Files, Layout, bad_truth

_NAME_ENDS = re.compile(r"[._-]|$")


def read_cases(truth: Bundle, layout: Layout) -> list[Case]:
    """Read the cases from cases.csv, or else from splits.csv. Without either, there are none."""
    if (found := truth.find("splits.csv")) and found.name != layout.splits_table:
        raise bad_truth(f"{found.name} is in the wrong folder. Move it beside reference_data, or rename it.")
    name = layout.cases_table or layout.splits_table
    if name is None:
        return []
    table = read_id_table(truth, name) if layout.cases_table else None
    if table and "split" in table.columns:
        raise bad_truth(f"{name} has a column split. Move it into a file splits.csv, with the column id.")
    groupings = [column for column in table.columns if column not in ("", "id", "unit")] if table else []
    cases: dict[str, Case] = {}
    for place, row in read_table(truth, name, columns=("id", *groupings), optional=("unit",)):
        if not row["id"] or (layout.cases_table and row["id"] in cases):
            raise bad_truth(f"{name} has an empty or repeated id in {place}. List each case once.")
        groups = {grouping: row[grouping] for grouping in groupings if row[grouping]}
        cases[row["id"]] = Case(id=row["id"], unit=row["unit"], groups=groups)
    if not cases:
        raise bad_truth(f"{name} lists no case. Add a row for each.")
    return list(cases.values())


def case_of_file(path: str, ids: Collection[str]) -> str | None:
    """Return the case after which a file or one of its folders is named, as in `a.png` or `a_mask.png`.

    A path that names several cases, such as `1/2.png` if cases are numbered, belongs to none.
    """
    named = set()
    for part in path.split("/"):
        names = [part[: end.start()] for end in _NAME_ENDS.finditer(part)]
        if known := [name for name in names if name in ids]:
            named.add(known[-1])
    return named.pop() if len(named) == 1 else None


@dataclass(frozen=True)
class IdTable:
    """A CSV or TSV file with a column `id`, as the text of its header and of each row."""

    columns: list[str]
    header: str
    rows: list[tuple[str, str]]  # Each row's id and text.

    def without(self, ids: Collection[str]) -> str:
        return self.header + "".join(text for id_, text in self.rows if id_ not in ids)


def read_id_table(files: Bundle, name: str) -> IdTable | None:
    """Read a file if it is a table with a column `id`, and otherwise return None."""
    if not name.casefold().endswith((".csv", ".tsv")) or (files.size_of(name) or 0) > MAX_TEXT_BYTES:
        return None
    try:
        lines = io.StringIO(read_text(files, name), newline="").readlines()
        reader = csv.reader(lines, delimiter=max(",;\t", key="".join(lines[:1]).count))
        columns = [heading(cell) for cell in next(reader, [])]
        if "id" not in columns:
            return None
        place, start = columns.index("id"), reader.line_num
        header, rows = "".join(lines[:start]), []
        for cells in reader:
            if any(cells):
                id_ = cells[place].strip() if place < len(cells) else ""
                rows.append((id_, "".join(lines[start : reader.line_num])))
            start = reader.line_num
    except (IntakeError, csv.Error):
        return None
    return IdTable(columns, header, rows)


def cases_in(files: Bundle, paths: Files, ids: Collection[str]) -> set[str]:
    """Return the cases that have a file or a table's row among these files."""
    found: set[str] = set()
    for path, name in paths.items():
        if case := case_of_file(path, ids):
            found.add(case)
        elif table := read_id_table(files, name):
            found.update(id_ for id_, _ in table.rows if id_ in ids)
    return found


def undividable(files: Bundle, paths: Files, ids: Collection[str]) -> Iterable[str]:
    """Name the files and the rows that belong to no case, and so to no split."""
    for path, name in paths.items():
        if path.startswith("shared/") or case_of_file(path, ids):
            continue
        if table := read_id_table(files, name):
            yield from (f"the row {id_!r} of {path}" for id_, _ in table.rows if id_ not in ids)
        else:
            yield path


def misnamed_table(files: Bundle, paths: Files, ids: Collection[str]) -> tuple[str, str] | None:
    """Find a table of all cases that would pass for one case's file, and return its path and that case.

    `2024_labels.csv` is one if cases are numbered, unless other cases have files of their own too.
    """
    owners = {path: case_of_file(path, ids) for path in paths if not path.startswith("shared/")}
    if len(ids) < 2 or len(set(owners.values()) - {None}) != 1:
        return None
    for path, case in owners.items():
        table = read_id_table(files, paths[path]) if case else None
        if case and table and {id_ for id_, _ in table.rows}.issuperset(ids):
            return path, case
    return None
