"""Build the image browser's legend: each structure with its colour and its scores on one case."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from evaluation.contract import CaseResult, ImageLegend, Metric

# Steps of the golden angle keep the hues of neighbouring labels far apart, however many there are.
_HUE_STEP = 0.381966
_LIGHTNESSES = (0.55, 0.68, 0.45)
_MAX_COLOURS = 120  # NiiVue tells at most 127 entries of a palette apart, and the page uses six itself.


class LabelStyle(TypedDict):
    name: str
    colour: str  # As #rrggbb.


@dataclass(frozen=True)
class LegendRow:
    """A scored part, such as an organ or a region of several labels, or a label that is not scored alone."""

    name: str
    labels: list[int]
    colours: list[str]
    values: list[float | None]  # The submission's score, and that of the one that it is compared with.


@dataclass(frozen=True)
class Legend:
    labels: dict[int, LabelStyle]
    rows: list[LegendRow]
    metrics: list[Metric]  # Those that the reader sees for the parts.
    shown: Metric | None


def build(
    meaning: ImageLegend,
    metrics: Sequence[Metric],
    case: CaseResult,
    other: CaseResult | None,
    metric_name: str | None,
) -> Legend:
    """Build a case's legend, with the metric named `metric_name`, or else the first that its parts have."""
    labels = {
        label: LabelStyle(name=name, colour=_colour(place % _MAX_COLOURS))
        for place, (label, name) in enumerate(meaning.labels.items())
    }
    per_part = [each for each in metrics if any(each.name in part for part in case.parts.values())]
    shown = min(per_part, key=lambda each: each.name != metric_name, default=None)

    def row(name: str, members: list[int], *, is_scored: bool) -> LegendRow:
        values = [
            each.parts.get(name, {}).get(shown.name) if is_scored else None
            for each in (case, other)
            if each and shown
        ]
        return LegendRow(name, members, [labels[label]["colour"] for label in members], values)

    rows = [row(name, members, is_scored=True) for name, members in meaning.parts.items()]
    alone = {members[0] for members in meaning.parts.values() if len(members) == 1}
    rows += [
        row(name, [label], is_scored=False) for label, name in meaning.labels.items() if label not in alone
    ]
    return Legend(labels, rows, per_part, shown)


def _colour(place: int) -> str:
    channels = colorsys.hls_to_rgb(place * _HUE_STEP % 1, _LIGHTNESSES[place % len(_LIGHTNESSES)], 0.9)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()
