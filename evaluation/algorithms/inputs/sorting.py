"""Sort the files and table rows of an organizer's inputs by the case or scan that they belong to."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from evaluation import wording
from evaluation.algorithms import tables
from evaluation.algorithms.names import OwnerFinder, Ownership
from evaluation.contract import BadTruth, Problem, TableRow
from evaluation.intake import Bundle, DataFile

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


@dataclass(frozen=True)
class SortedInputs:
    """An organizer's inputs, by owner."""

    bundle: Bundle
    # For each owner, the path under which an algorithm gets each file, and the file's name in the bundle.
    files: Mapping[str, Mapping[str, str]]
    rows: Mapping[
        str, Mapping[str, list[TableRow]]
    ]  # For each table's name in the bundle, each owner's rows.
    warnings: list[Problem]

    def has(self, owner: str) -> bool:
        """Return whether an owner has inputs. Rows of a table are enough only where nobody has a file."""
        return owner in self.files if self.files else any(owner in table for table in self.rows.values())


def sort_inputs(inputs: Bundle, owners: Collection[str], *, needed: Collection[str]) -> SortedInputs:
    """Sort the inputs by `owners`. Raise BadTruth if one of the `needed` owners has none."""
    finder = OwnerFinder(owners)
    found: dict[str, dict[str, Ownership]] = defaultdict(dict)
    rows, strays = {}, []
    for entry in inputs.entries:
        if ownership := _owner_of(entry.name, inputs.root, finder):
            found[ownership.owner][entry.name] = ownership
        elif by_owner := _rows_by_owner(inputs, entry.name, finder):
            rows[entry.name] = by_owner
        else:
            strays.append(entry.name)
    warnings = [_table_warning(name, by_owner) for name, by_owner in rows.items()]
    if strays:
        message = f"These inputs belong to no case, so no algorithm gets them: {wording.listing(strays)}."
        warnings.append(Problem.warning("unused-inputs", message, file=strays[0]))
    warnings += _uneven_warnings({owner: len(found[owner]) for owner in needed if owner in found})
    result = SortedInputs(inputs, _paths(found), rows, warnings)
    if missing := [owner for owner in needed if not result.has(owner)]:
        unmatched = f" These files belong to no case: {wording.listing(strays, 5)}." if strays else ""
        message = (
            f"{inputs.name} has no input for {wording.listing(missing)}. Name each file after its case, like "
            f"{missing[0]}.nii.gz or {missing[0]}_0000.nii.gz, or put it in a folder {missing[0]}.{unmatched}"
        )
        raise BadTruth(Problem.error("missing-inputs", message, case=missing[0]))
    return result


def _owner_of(name: str, root: str, finder: OwnerFinder) -> Ownership | None:
    """Find a file's owner. The folders around all files name one only if nothing else does."""
    if ownership := finder.find(name.removeprefix(root)):
        return Ownership(ownership.owner, ownership.depth + root.count("/"))
    return finder.find(name)


def _paths(found: Mapping[str, Mapping[str, Ownership]]) -> dict[str, dict[str, str]]:
    """Choose the path under which an algorithm gets each file.

    Folders above a case's name are dropped, since they may tell its split or its class. Only as many stay as
    tell a case's files apart, as in `ct/CASE.mha` and `pet/CASE.mha`.
    """
    kept = 0
    for files in found.values():
        above = [name.split("/")[: ownership.depth] for name, ownership in files.items()]
        kept = max(kept, max(map(len, above)) - len(posixpath.commonprefix(above)))
    paths: dict[str, dict[str, str]] = {}
    for owner, files in found.items():
        paths[owner] = {}
        for name, ownership in files.items():
            path = "/".join(name.split("/")[max(ownership.depth - kept, 0) :])
            if (other := paths[owner].setdefault(path, name)) != name:
                message = f"{other} and {name} would both be the input {path}. Rename or remove one."
                raise BadTruth(Problem.error("duplicate-input", message, file=name, case=owner))
    return paths


def _rows_by_owner(inputs: Bundle, name: str, finder: OwnerFinder) -> dict[str, list[TableRow]]:
    """Divide a table by its column of ids. Return nothing for any other file."""
    if not name.casefold().endswith(TABLE_SUFFIXES) or posixpath.basename(name).casefold() == "splits.csv":
        return {}
    by_owner: dict[str, list[TableRow]] = defaultdict(list)
    for row in tables.read_rows(DataFile(inputs, name)):
        if owner := finder.named(tables.id_of(row)):
            by_owner[owner].append(row)
    return dict(by_owner)


def columns_of(by_owner: Mapping[str, list[TableRow]]) -> list[str]:
    """List the columns of a divided table, after that of the ids."""
    return list(next(iter(by_owner.values()))[0])[1:]


def _table_warning(name: str, by_owner: Mapping[str, list[TableRow]]) -> Problem:
    message = (
        f"An algorithm gets its own cases' rows of {name}, with the columns "
        f"{wording.listing(columns_of(by_owner), 50)}. Check that none of them gives the ground truth away."
    )
    return Problem.warning("input-table", message, file=name)


def _uneven_warnings(counts: Mapping[str, int]) -> list[Problem]:
    """Warn if a few cases have another number of files than the rest, as when a channel is missing."""
    usual, times = next(iter(Counter(counts.values()).most_common(1)), (0, 0))
    odd = [owner for owner, count in counts.items() if count != usual]
    if not odd or len(odd) >= times:
        return []
    message = (
        f"Most cases have {wording.count(usual, 'input file')}, but these have another number: "
        f"{wording.listing(odd)}. Check that their inputs are complete."
    )
    return [Problem.warning("uneven-inputs", message, case=odd[0])]
