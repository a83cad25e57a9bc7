"""Compute a submission's pooled metrics in each bootstrap draw, and store the values.

This happens once, when the submission is scored. Leaderboards and comparisons then need only the stored
numbers, so they run no scoring code, and stay right when that code is upgraded or removed.
"""

import hashlib
import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from evaluation.contract import Metric
from evaluation.pipeline.pooled_records import PooledRecords, Rows, pack_json, read_arrays, write_arrays
from evaluation.pipeline.pooled_values import Pooler
from evaluation.ranking.pooled.samples import counts_in_blocks
from evaluation.ranking.table import PART, Floats

MAX_DRAWS = 1_000
MIN_DRAWS = 400
_MAX_DRAWN_UNITS = 50_000_000  # In all draws together. Above 50,000 units, there are thus fewer draws.
_MAX_TRIES = 4  # To replace undefined draws, up to this many times as many draws are made.
_MAX_SUBGROUPS = 300


@dataclass(frozen=True, eq=False)
class Drawn:
    """One submission's values of one pooled metric in the bootstrap draws of some cases."""

    values: Floats  # By the number of the draw. NaN where the metric is undefined.
    units: int  # The number of cases or patients that were drawn from.
    units_with_data: int  # For a part, such as an organ, only those that have it.
    freedom: float  # The degrees of freedom of the values' variance.
    layout: str  # A hash of the cases, units and weights. Only values with the same hash can be paired.


# By the metric's name and the subgroup, such as `modality:CT` or `part:liver`. All cases are the subgroup "".
Draws = dict[tuple[str, str], Drawn]


def compute(pooler: Pooler, records: PooledRecords) -> Draws:
    """Bootstrap a submission's pooled metrics on all cases, on each part and in the largest subgroups."""
    if not records.ids:
        return {}
    whole = [(metric, "", records.tables[metric.source]) for metric in pooler.metrics]
    parts = [
        (metric, f"{PART}:{name}", rows)
        for metric in pooler.metrics
        for name, rows in records.parts(metric.source).items()
    ]
    draws = _bootstrap(pooler, records, [*whole, *parts])
    for name, subgroup in _largest_subgroups(records):
        columns = [(metric, name, subgroup.tables[metric.source]) for metric in pooler.metrics]
        draws |= _bootstrap(pooler, subgroup, columns)
    return draws


def write(draws: Draws, path: Path) -> None:
    """Save a submission's drawn values as a NumPy archive."""
    arrays: dict[tuple[str, ...], NDArray[np.generic]] = {}
    for key, drawn in draws.items():
        about = {name: value for name, value in vars(drawn).items() if name != "values"}
        arrays[*key, "values"], arrays[*key, "about"] = drawn.values, pack_json(about)
    write_arrays(path, arrays)


def read(file: Path | IO[bytes], metrics: Collection[str]) -> Draws:
    """Load the drawn values of the named metrics, which `write` saved."""
    arrays = read_arrays(file, under=metrics)
    return {
        (metric, subgroup): Drawn(values, **json.loads(arrays[metric, subgroup, "about"].tobytes()))
        for (metric, subgroup, content), values in arrays.items()
        if content == "values"
    }


def differing(one: Draws, other: Draws, tolerance: float = 1e-9) -> list[str]:
    """Name the metrics whose drawn values differ by more than rounding, which varies between machines."""

    def is_same(a: Drawn | None, b: Drawn | None) -> bool:
        if not (a and b and (a.layout, len(a.values)) == (b.layout, len(b.values))):
            return False
        numbers = ([each.units_with_data, each.freedom, *each.values] for each in (a, b))
        return np.allclose(next(numbers), next(numbers), tolerance, tolerance, equal_nan=True)

    return sorted({key[0] for key in one | other if not is_same(one.get(key), other.get(key))})


def _largest_subgroups(records: PooledRecords) -> Iterator[tuple[str, PooledRecords]]:
    sizes = {
        (grouping, name): size
        for grouping, labels in records.groups.items()
        for name, size in zip(
            labels.names, np.bincount(labels.codes[labels.codes >= 0]).tolist(), strict=True
        )
        if grouping != PART
    }
    for grouping, name in sorted(sizes, key=lambda key: -sizes[key])[:_MAX_SUBGROUPS]:
        yield f"{grouping}:{name}", records.subgroup(grouping, name)


def _bootstrap(pooler: Pooler, records: PooledRecords, columns: list[tuple[Metric, str, Rows]]) -> Draws:
    """Compute some metrics in the same draws, and go on drawing until enough draws define them all."""
    columns = [each for each in columns if pooler.value(each[0], each[2], records) is not None]
    if not columns:
        return {}
    units = len(records.units.names)
    wanted = min(max(_MAX_DRAWN_UNITS // units, MIN_DRAWS), MAX_DRAWS)
    most_rows = max(len(records.ids), *(len(rows.case_of_row) for _, _, rows in columns))
    layout = hashlib.sha256(
        json.dumps(records.ids).encode()
        + records.units.codes.astype("<i8").tobytes()
        + records.weights.astype("<f8").tobytes()
    ).hexdigest()
    blocks: list[Floats] = []
    is_weighted = (records.weights != 1).any()
    made = defined = 0
    while defined < wanted and made < _MAX_TRIES * wanted:
        stop = min(made + max(wanted - defined, wanted // 10), _MAX_TRIES * wanted)
        for counts in counts_in_blocks(layout, units, made, stop, rows=most_rows):
            weights = counts.take(records.units.codes, axis=0).astype(np.float64)
            if is_weighted:
                weights *= records.weights[:, None]
            blocks.append(np.array([pooler.in_draws(metric, rows, weights) for metric, _, rows in columns]))
            defined += int((~np.isnan(blocks[-1])).all(axis=0).sum())
        made = stop
    return {
        (metric.name, subgroup): Drawn(values, units, *_sample_size(records, rows), layout)
        for (metric, subgroup, rows), values in zip(columns, np.hstack(blocks), strict=True)
    }


def _sample_size(records: PooledRecords, rows: Rows) -> tuple[int, float]:
    """Return the number of units that a pooled value rests on, and the degrees of freedom of its variance.

    AUROC on 5 positives and 195 negatives is about as uncertain as a mean of 5 values, and so is pooled Dice
    if 5 tumours have most of the volume. So each class of each part gets an effective number of units by
    Kish's formula. These are combined by the Welch-Satterthwaite formula, for equal variances.
    """
    sizes = records.weights[rows.case_of_row] * (1 if rows.sizes is None else rows.sizes)
    counts = sizes > 0
    if not counts.any():
        return 0, 0
    units, unit_of_row = len(records.units.names), records.units.codes[rows.case_of_row]
    cells, cell_of_row = np.unique((rows.strata() * units + unit_of_row)[counts], return_inverse=True)
    totals = np.bincount(cell_of_row, sizes[counts])
    _, stratum_of_cell, members = np.unique(cells // units, return_inverse=True, return_counts=True)
    units_with_data = len(np.unique(cells % units))
    if rows.classes is not None and members.min() == 1:
        return units_with_data, 0  # Every usable draw has that one unit, so the draws miss its variance.
    effective = np.bincount(stratum_of_cell, totals) ** 2 / np.bincount(stratum_of_cell, totals**2)
    freedom = (1 / effective).sum() ** 2 / (1 / effective**2 / np.maximum(effective - 1, 1)).sum()
    return units_with_data, float(min(freedom, units_with_data - 1))
