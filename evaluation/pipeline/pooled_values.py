"""Compute a submission's pooled metrics from its records: on all cases, by subgroup and by part."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evaluation.contract import Metric, Settings, Spread, Values, Verifier
from evaluation.contract.pooling import Floats
from evaluation.pipeline.pooled_records import PooledRecords, Rows


def pooled_metrics(metrics: Sequence[Metric]) -> list[Metric]:
    return [metric for metric in metrics if metric.aggregation == "pooled"]


@dataclass(frozen=True)
class Pooler:
    """A phase's pooled metrics, with the scoring code that computes them."""

    verifier: Verifier[Settings]
    settings: Settings
    metrics: Sequence[Metric]

    def in_draws(self, metric: Metric, rows: Rows, case_weights: Floats) -> Floats:
        """Compute a metric in each draw, given each case's weight in each. NaN means undefined."""
        with np.errstate(invalid="ignore", divide="ignore"):  # A ratio of 0 to 0 is the usual way to say so.
            values = np.asarray(
                self.verifier.pool(metric, rows.sample(case_weights), self.settings), np.float64
            )
        if values.shape != case_weights.shape[1:] or np.isinf(values).any():
            raise RuntimeError(
                f"The scoring code (verifier) returned wrong values of {metric.name}. Its method `pool` must "
                "return one value for each draw, which is a finite number or NaN."
            )
        return values

    def overall(self, records: PooledRecords) -> Values:
        """Compute each metric on all the cases of `records`."""
        return {
            metric.name: self.value(metric, records.tables[metric.source], records) for metric in self.metrics
        }

    def by_group(self, records: PooledRecords) -> dict[str, dict[str, Values]]:
        """Compute each metric in each subgroup, as `{"modality": {"CT": {"auroc": 0.9}}}`."""
        return {
            grouping: {name: self.overall(records.subgroup(grouping, name)) for name in labels.names}
            for grouping, labels in records.groups.items()
        }

    def by_part(self, records: PooledRecords) -> dict[str, dict[str, Spread]]:
        """Compute each metric on the rows of each part, and count the cases that have such rows."""
        parts: dict[str, dict[str, Spread]] = defaultdict(dict)
        for metric in self.metrics:
            for name, rows in records.parts(metric.source).items():
                value = self.value(metric, rows, records)
                count = 0 if value is None else int(np.count_nonzero(np.bincount(rows.case_of_row)))
                parts[name][metric.name] = Spread(mean=value, sd=None, count=count)
        return dict(parts)

    def value(self, metric: Metric, rows: Rows, records: PooledRecords) -> float | None:
        """Compute a metric on some rows of `records`, with each case counted once."""
        if not records.ids:
            return None
        value = self.in_draws(metric, rows, records.weights[:, None])[0]
        return None if np.isnan(value) else float(value)
