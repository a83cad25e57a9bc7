"""Check the records that scoring code returns for pooled metrics, divide them, and store them as arrays."""

import json
import operator
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Self

import numpy as np
from numpy.typing import NDArray

from evaluation.contract import CaseColumns, CaseResult, Records, Sample, Scores
from evaluation.contract.pooling import Column, Floats, Indices
from evaluation.intake.text_arrays import Coded


@dataclass(frozen=True, eq=False)
class Labels:
    """A text column, stored as its distinct names and each row's index among them, or -1 for no name."""

    names: list[str]
    codes: Indices

    @classmethod
    def of(cls, texts: Sequence[str | None], *, sort: bool = True) -> Self:
        """Encode a text column. Without `sort`, the names are in the order in which they first appear."""
        if isinstance(texts, Coded):
            return cls._of_coded(texts, sort)
        names = [name for name in dict.fromkeys(texts) if name is not None]
        if sort:
            names.sort()
        numbers: dict[str | None, int] = {None: -1}
        numbers.update(zip(names, range(len(names)), strict=True))
        return cls(names, np.fromiter(map(numbers.__getitem__, texts), np.intp, len(texts)))

    @classmethod
    def _of_coded(cls, texts: Coded, sort: bool) -> Self:
        first_rows = np.full(len(texts.names), len(texts))
        np.minimum.at(first_rows, texts.codes, np.arange(len(texts)))
        used = np.flatnonzero(first_rows < len(texts))
        if not sort:
            used = used[np.argsort(first_rows[used])]
        names = _pick(texts.names, used)
        of_used = (
            Labels(names, np.arange(len(names))) if sort and _ascends(names) else Labels.of(names, sort=sort)
        )
        new_codes = np.empty(len(texts.names), np.intp)
        new_codes[used] = of_used.codes
        return cls(of_used.names, new_codes[texts.codes])

    def take(self, rows: Indices) -> "Labels":
        """Return these rows of the column, without the names that only other rows have."""
        codes = self.codes[rows]
        is_used = np.zeros(len(self.names) + 1, bool)  # The last place is that of -1.
        is_used[codes] = True
        if is_used[:-1].all():
            return Labels(self.names, codes)
        new_codes = np.append(np.cumsum(is_used[:-1]) - 1, -1)
        return Labels(_pick(self.names, np.flatnonzero(is_used[:-1])), new_codes[codes])


@dataclass(frozen=True, eq=False)
class Rows:
    """One table of records, in which each row names its case by an index."""

    case_of_row: Indices
    columns: dict[str, Column]
    parts: Labels | None
    classes: Column | None
    sizes: Column | None

    def take(self, rows: Indices) -> "Rows":
        columns = {name: column[rows] for name, column in self.columns.items()}
        classes, sizes = (None if each is None else each[rows] for each in (self.classes, self.sizes))
        return Rows(self.case_of_row[rows], columns, self.parts and self.parts.take(rows), classes, sizes)

    def strata(self) -> Indices:
        """Number the combinations of a part and a true class, and return each row's number."""
        strata = np.zeros(len(self.case_of_row), np.intp)
        if self.classes is not None:
            strata = np.unique(self.classes, return_inverse=True)[1]
        return strata * len(self.parts.names) + self.parts.codes if self.parts else strata

    def sample(self, case_weights: Floats) -> Sample:
        """Return these rows as the scoring code gets them, given each case's weight in each draw."""
        columns = {name: column.view() for name, column in self.columns.items()}
        weights = case_weights.view()
        for array in (weights, *columns.values()):
            array.flags.writeable = False  # Later draws and other metrics use the same arrays.
        return Sample(
            columns=columns,
            case_weights=weights,
            case_of_row=self.case_of_row,
            part_of_row=self.parts.codes if self.parts else None,
            part_names=self.parts.names if self.parts else (),
        )


@dataclass(frozen=True, eq=False)
class PooledRecords:
    """A submission's records for some cases, with those cases' units, weights and subgroups.

    The cases are sorted by id, and those of weight 0 are left out.
    """

    ids: list[str]
    units: Labels
    weights: Floats
    groups: dict[str, Labels]
    tables: dict[str, Rows]  # By the name of the records.

    @classmethod
    def of(cls, scores: Scores, ids: Sequence[str]) -> "PooledRecords":
        """Collect the records of all cases, whose ids are `ids`. Raise ValueError if they are malformed."""
        if scores.cases and scores.case_columns:
            raise ValueError("it gave both `cases` and `case_columns`, but may give only one of them")
        cases = scores.case_columns or _columns_of(scores.cases)
        given = list(cases.ids)
        if given != ids and sorted(given) != sorted(ids):
            raise ValueError("`cases` or `case_columns` must list each test case exactly once")
        weights = np.ones(len(ids)) if cases.weights is None else np.asarray(cases.weights, np.float64)
        units = cases.ids if cases.units is None else cases.units
        lengths = {len(column) for column in (units, *cases.groups.values())}
        if lengths != {len(ids)} or weights.shape != (len(ids),):
            raise ValueError("each column of `case_columns` needs one value for each case")
        if not np.all(np.isfinite(weights) & (weights >= 0)):
            raise ValueError("a case's weight must be a finite number of at least 0")
        is_sorted = _ascends(given)
        as_given = cls(
            ids=given,
            units=Labels(given, np.arange(len(ids)))
            if is_sorted and cases.units is None
            else Labels.of(units),
            weights=weights,
            groups={name: Labels.of(cases.groups[name]) for name in sorted(cases.groups)},
            tables=_checked_tables(scores.records, given),
        )
        if is_sorted and weights.all() and all(labels.names for labels in as_given.groups.values()):
            return as_given
        by_id = np.array(sorted(range(len(given)), key=given.__getitem__), np.intp)
        return as_given._of_cases(by_id[weights[by_id] > 0])

    def without(self, ids: frozenset[str]) -> "PooledRecords":
        """Return the records of the other cases, with no trace of those that are named."""
        if not ids:
            return self
        is_named = np.fromiter(map(ids.__contains__, self.ids), bool, len(self.ids))
        return self._of_cases(np.flatnonzero(~is_named))

    def subgroup(self, grouping: str, name: str) -> "PooledRecords":
        """Return the records of the cases in one subgroup, such as the modality CT."""
        labels = self.groups[grouping]
        return replace(self, groups={})._of_cases(np.flatnonzero(labels.codes == labels.names.index(name)))

    def parts(self, table: str) -> dict[str, Rows]:
        """Return the rows of each part in one table of records, by the part's name."""
        rows = self.tables[table]
        if rows.parts is None:
            return {}
        codes, names = rows.parts.codes, rows.parts.names
        return {name: rows.take(np.flatnonzero(codes == code)) for code, name in enumerate(names)}

    def _of_cases(self, cases: Indices) -> "PooledRecords":
        new_places = np.full(len(self.ids), -1)
        new_places[cases] = np.arange(len(cases))
        tables = {}
        for name, rows in self.tables.items():
            renumbered = replace(rows, case_of_row=new_places[rows.case_of_row])
            tables[name] = renumbered.take(np.flatnonzero(renumbered.case_of_row >= 0))
        groups = {name: labels.take(cases) for name, labels in self.groups.items()}
        ids = _pick(self.ids, cases)
        # Units share the list of ids only if the ids are sorted and each case is its own unit.
        is_own_unit = self.units.names is self.ids
        return PooledRecords(
            ids=ids,
            units=Labels(ids, np.arange(len(ids))) if is_own_unit else self.units.take(cases),
            weights=self.weights[cases],
            groups={name: labels for name, labels in groups.items() if labels.names},
            tables=tables,
        )

    def arrays(self) -> dict[tuple[str, ...], NDArray[np.generic]]:
        """Return everything as arrays, each under a path like `("records", "dice", "column", "shared")`."""
        arrays: dict[tuple[str, ...], NDArray[np.generic]] = {
            ("ids",): pack_json(self.ids),
            ("weights",): self.weights,
        }
        labels: dict[tuple[str, ...], Labels] = {("units",): self.units}
        labels |= {("groups", name): column for name, column in self.groups.items()}
        for table, rows in self.tables.items():
            arrays["records", table, "cases"] = rows.case_of_row.astype(np.int32)
            arrays |= {("records", table, "column", name): column for name, column in rows.columns.items()}
            optional = {"classes": rows.classes, "sizes": rows.sizes}
            arrays |= {("records", table, name): each for name, each in optional.items() if each is not None}
            if rows.parts:
                labels["records", table, "parts"] = rows.parts
        for path, encoded in labels.items():
            arrays[*path, "names"] = pack_json(encoded.names)
            arrays[*path, "codes"] = encoded.codes.astype(np.int32)
        return arrays

    def write(self, path: Path) -> None:
        """Save the records as a compressed NumPy archive."""
        write_arrays(path, self.arrays())

    @classmethod
    def read(cls, file: Path | IO[bytes]) -> Self:
        """Load the records that `write` saved."""
        arrays = read_arrays(file)

        def labels(*path: str) -> Labels:
            return Labels(
                json.loads(arrays[*path, "names"].tobytes()), arrays[*path, "codes"].astype(np.intp)
            )

        def rows(table: str) -> Rows:
            columns = {path[3]: arrays[path] for path in arrays if path[:3] == ("records", table, "column")}
            has_parts = ("records", table, "parts", "names") in arrays
            parts = labels("records", table, "parts") if has_parts else None
            classes, sizes = (arrays.get(("records", table, name)) for name in ("classes", "sizes"))
            case_of_row = arrays["records", table, "cases"].astype(np.intp)
            return Rows(case_of_row, columns, parts, classes, sizes)

        def names_under(kind: str) -> list[str]:
            return list(dict.fromkeys(path[1] for path in arrays if path[0] == kind))

        return cls(
            ids=json.loads(arrays["ids",].tobytes()),
            units=labels("units"),
            weights=arrays["weights",],
            groups={name: labels("groups", name) for name in names_under("groups")},
            tables={name: rows(name) for name in names_under("records")},
        )


def pack_json(value: object) -> NDArray[np.uint8]:
    """Return a value's JSON as an array of bytes. NumPy's own text arrays pad every text to the longest."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def write_arrays(path: Path, arrays: Mapping[tuple[str, ...], NDArray[np.generic]]) -> None:
    """Save arrays in a NumPy archive, with an index that gives each one's path."""
    with path.open("wb") as file:
        np.savez_compressed(file, *arrays.values(), index=pack_json(list(arrays)))


def read_arrays(
    file: Path | IO[bytes], *, under: Collection[str] | None = None
) -> dict[tuple[str, ...], Column]:
    """Load the arrays that `write_arrays` saved, or only those whose path begins with one of `under`."""
    with np.load(file, allow_pickle=False) as archive:
        paths = json.loads(archive["index"].tobytes())
        return {
            tuple(path): archive[f"arr_{number}"]
            for number, path in enumerate(paths)
            if under is None or path[0] in under
        }


def _columns_of(cases: Sequence[CaseResult]) -> CaseColumns:
    groupings = {grouping for case in cases for grouping in case.groups}
    return CaseColumns(
        ids=[case.id for case in cases],
        units=[case.unit for case in cases],
        weights=[case.weight for case in cases],
        groups={grouping: [case.groups.get(grouping) for case in cases] for grouping in groupings},
    )


def _ascends(texts: list[str]) -> bool:
    """Return whether the texts are sorted and distinct."""
    return all(map(operator.lt, texts, islice(texts, 1, None)))


def _pick(texts: list[str], places: Indices) -> list[str]:
    return list(map(texts.__getitem__, places.tolist()))


def _checked_tables(tables: Mapping[str, Records], ids: list[str]) -> dict[str, Rows]:
    """Check each table of records, and replace the id in each of its rows by that case's index in `ids`."""
    places: dict[str, int] = {}
    checked = {}
    for name, records in tables.items():
        if isinstance(records.cases, Coded) and records.cases.names == ids:
            case_of_row = records.cases.codes
        else:
            places = places or dict(zip(ids, range(len(ids)), strict=True))
            try:
                case_of_row = np.fromiter(map(places.__getitem__, records.cases), np.intp, len(records.cases))
            except KeyError as error:
                message = f"the records {name!r} have a row for {error}, which is not a test case"
                raise ValueError(message) from None
        checked[name] = _checked(name, records, case_of_row)
    return checked


def _checked(name: str, records: Records, case_of_row: Indices) -> Rows:
    count = len(case_of_row)
    columns = {column: np.asarray(values) for column, values in records.columns.items()}
    for column, values in columns.items():
        if values.shape != (count,) or values.dtype.kind not in "biuf" or np.isnan(values).any():
            raise ValueError(
                f"the column {column!r} of the records {name!r} needs one number for each row, and no NaN"
            )
    parts = None if records.parts is None else Labels.of(records.parts, sort=False)
    if parts and (len(parts.codes) != count or (parts.codes < 0).any()):
        raise ValueError(f"the records {name!r} need one part for each row")
    classes = None if records.classes is None else np.asarray(records.classes)
    if classes is not None and (classes.shape != (count,) or (count and classes.dtype.kind not in "biu")):
        raise ValueError(f"the records {name!r} need one class for each row, as an integer or a boolean")
    sizes = None if records.sizes is None else np.asarray(records.sizes, np.float64)
    if sizes is not None and (sizes.shape != (count,) or not np.all(np.isfinite(sizes) & (sizes >= 0))):
        raise ValueError(f"the records {name!r} need one size for each row, as a number of at least 0")
    return Rows(case_of_row, columns, parts, classes, sizes)
