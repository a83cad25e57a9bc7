"""Choose which metrics a table of submissions shows as columns."""

from collections.abc import Sequence

from challenge.web.common.requests import Context
from evaluation.contract import Metric

_MAX_METRICS_BESIDE_DATE = 2  # With more, a table has no room for the time when each submission arrived.


def shown_metrics(metrics: Sequence[Metric], *also: str) -> list[Metric]:
    """Return the metrics to show as columns in a table of submissions: the task's main ones, and those named
    in `also`.
    """
    return [metric for metric in metrics if metric.headline or metric.name in also]


def context(metrics: Sequence[Metric], *also: str, show_all: bool = False) -> Context:
    """Return the template variables for the metric columns of a table of submissions.

    The table shows the default metrics and those named in `also`, or every metric with `show_all`.
    """
    shown = list(metrics) if show_all else shown_metrics(metrics, *also)
    return {
        "columns": shown,
        "other_metrics": [metric for metric in metrics if metric not in shown],
        "shows_dates": show_all or len(shown) <= _MAX_METRICS_BESIDE_DATE,
        "caveats": [metric for metric in metrics if metric.caveat],
    }
