"""Score one case from its two label maps, under the task's rules for empty masks and missing predictions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from evaluation.common.grids import Grid
from evaluation.contract import Details, Values
from evaluation.segmentation.metric_catalog import DEFINITIONS, MetricName
from evaluation.segmentation.metrics.comparison import RegionComparison, worst_value
from evaluation.segmentation.metrics.masks import MaskPair, VoxelCounts, draw_region
from evaluation.segmentation.regions import Region, Targets
from evaluation.segmentation.settings import SegmentationSettings
from evaluation.segmentation.volumes.labelmap import LabelMap, Workspace


@dataclass
class CaseScores:
    """One case's metrics, overall and by region, with the counts behind them. All but `metrics` are by
    region.
    """

    metrics: Values = field(default_factory=dict)
    parts: dict[str, Values] = field(default_factory=dict)
    voxels: dict[str, VoxelCounts] = field(default_factory=dict)
    lesions: Details = field(default_factory=dict)  # How many were found, falsely predicted and missed.

    @property
    def mean_dice(self) -> float:
        """Return the mean Dice of the regions that either map has, whichever metrics the task reports."""
        values = [counts.dice for counts in self.voxels.values() if any(counts)]
        return math.fsum(values) / len(values) if values else 1.0


class CaseScorer:
    """Scores cases under one task's settings. Several threads may use it at once."""

    def __init__(self, targets: Targets, settings: SegmentationSettings, workspace: Workspace) -> None:
        self._targets, self._settings, self._workspace = targets, settings, workspace
        # clDice takes all labels together, and pooled Dice all cases.
        self._region_metrics: list[MetricName] = [
            metric for metric in settings.metrics if metric not in ("cldice", "pooled_dice")
        ]

    def score(
        self, truth: LabelMap, prediction: LabelMap | None, grid: Grid, *, failed: bool = False
    ) -> CaseScores:
        """Score one case. `prediction` is None if the submission left the case out.

        If an algorithm `failed` on it, the regions that the case lacks get the worst values too. Otherwise a
        failure would be better than a false positive there.
        """
        scores, is_missing = CaseScores(), prediction is None
        for region in self._targets.regions:
            masks = self._masks(truth, prediction, region, grid)
            comparison = RegionComparison(masks, region.tolerance_mm, self._settings, self._workspace)
            scores.voxels[region.name] = masks.counts
            scores.parts[region.name] = {
                metric: self._value(metric, masks, comparison, is_missing=is_missing, failed=failed)
                for metric in self._region_metrics
            }
            if any(masks.counts) and (lesions := self._count_lesions(comparison)):
                scores.lesions[region.name] = lesions
        for metric in self._region_metrics:
            values = [part[metric] for part in scores.parts.values()]
            scores.metrics[metric] = self._case_value(metric, values, grid, is_missing=is_missing)
            if is_missing and self._settings.average == "cases-first" and values.count(None) == len(values):
                # That average has no place for a case's own value, so its regions must carry it.
                for part in scores.parts.values():
                    part[metric] = scores.metrics[metric]
        if "cldice" in self._settings.metrics:
            masks = self.foreground(truth, prediction, grid)
            comparison = RegionComparison(masks, 0, self._settings, self._workspace)
            value = self._value("cldice", masks, comparison, is_missing=is_missing)
            scores.metrics["cldice"] = self._case_value("cldice", [value], grid, is_missing=is_missing)
        return scores

    def foreground(self, truth: LabelMap, prediction: LabelMap | None, grid: Grid) -> MaskPair:
        """Draw the voxels of all scored regions together, in each of two label maps."""
        labels = sorted({label for region in self._targets.regions for label in region.labels})
        return draw_region(truth, prediction, labels, self._targets.ignore_label, grid, self._workspace)

    def _masks(self, truth: LabelMap, prediction: LabelMap | None, region: Region, grid: Grid) -> MaskPair:
        masks = draw_region(
            truth, prediction, region.labels, self._targets.ignore_label, grid, self._workspace
        )
        return masks.cropped_to_truth() if region.name in self._settings.crop_to_truth else masks

    def _value(
        self,
        metric: MetricName,
        masks: MaskPair,
        comparison: RegionComparison,
        *,
        is_missing: bool,
        failed: bool = False,
    ) -> float | None:
        """Return one region's value of a metric, or None if the rules for empty masks leave it out."""
        settings, is_empty = self._settings, not any(masks.counts)
        # The false-positive volume is meant for the very cases in which the ground truth is empty.
        if metric != "false_positive_volume":
            if masks.counts.truth == 0 and settings.truth_empty == "skip":
                return None
            if is_empty and settings.both_empty == "skip" and not failed:
                return None
        if is_missing:
            value = worst_value(metric, masks.grid, settings)
        elif is_empty:
            value = DEFINITIONS[metric].best
        else:
            value = comparison.measure(metric)
        return value if settings.decimals is None else round(value, settings.decimals)

    def _case_value(
        self, metric: MetricName, by_region: Sequence[float | None], grid: Grid, *, is_missing: bool
    ) -> float | None:
        """Average a metric over a case's regions. If all are left out, the setting `empty_case` decides."""
        settings = self._settings
        if values := [value for value in by_region if value is not None]:
            return math.fsum(values) / len(values)
        if settings.truth_empty == "skip":
            return None
        if is_missing or settings.empty_case == "worst":
            return worst_value(metric, grid, settings)
        return DEFINITIONS[metric].best if settings.empty_case == "best" else None

    def _count_lesions(self, comparison: RegionComparison) -> Details | None:
        """Count the lesions as the task's lesion metric does, or return None if it has no such metric."""
        if "lesion_dice" in self._region_metrics or "lesion_hd95" in self._region_metrics:
            return comparison.lesions.detections._asdict()
        if "lesion_f1" in self._region_metrics:
            return comparison.components.detections._asdict()
        return None
