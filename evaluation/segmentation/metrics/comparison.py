"""Compute any metric for one region of one case, and share the work that several metrics have in common."""

import math
from typing import assert_never

from evaluation.common.caching import unlocked_cached_property
from evaluation.common.grids import Grid
from evaluation.segmentation.metric_catalog import DEFINITIONS, MetricName
from evaluation.segmentation.metrics import distances
from evaluation.segmentation.metrics.lesions import ComponentComparison, LesionWiseComparison
from evaluation.segmentation.metrics.masks import MaskPair
from evaluation.segmentation.metrics.surfaces import Surface, find_surfaces, surface_dice
from evaluation.segmentation.settings import SegmentationSettings
from evaluation.segmentation.volumes.labelmap import Workspace


def worst_value(metric: MetricName, grid: Grid, settings: SegmentationSettings) -> float:
    """Return the value that a metric has at worst on a case. It depends only on the case's grid.

    For a volume it is the image's volume, and for a count its number of voxels.
    """
    match DEFINITIONS[metric].scale:
        case "share":
            return 0.0
        case "distance":
            sides = [count * step for count, step in zip(grid.shape, grid.spacing_mm, strict=True)]
            return settings.worst_distance_mm or math.hypot(*sides[: 2 if grid.is_2d else 3])
        case "volume":
            return _volume(math.prod(grid.shape), grid)
        case "count":
            return float(math.prod(grid.shape))


def _volume(voxels: int, grid: Grid) -> float:
    """Convert a number of voxels to millilitres, or in 2D a number of pixels to square millimetres."""
    return voxels * math.prod(grid.spacing_mm) / (1 if grid.is_2d else 1_000)


class RegionComparison:
    """Compares one region's predicted mask with its ground truth. At least one of them must have a voxel."""

    def __init__(
        self, masks: MaskPair, tolerance_mm: float, settings: SegmentationSettings, workspace: Workspace
    ) -> None:
        self._masks, self._tolerance_mm = masks, tolerance_mm
        self._settings, self._workspace = settings, workspace

    def measure(self, metric: MetricName) -> float:
        """Compute one metric. If one mask is empty, overlaps are 0 and distances have their worst value."""
        masks, settings = self._masks, self._settings
        counts, grid = masks.counts, masks.grid
        has_both = bool(counts.truth and counts.prediction)
        worst = worst_value(metric, grid, settings)
        match metric:
            case "dice" | "pooled_dice":
                return counts.dice
            case "iou":
                return counts.iou
            case "thresholded_iou":
                return counts.iou if counts.iou >= settings.iou_threshold else worst
            case "nsd":
                is_measured = has_both and counts.dice >= settings.nsd_min_dice
                return surface_dice(*self._surfaces, self._tolerance_mm) if is_measured else worst
            case "hd95":
                return self._distances.hd95 if has_both else worst
            case "hd95_edge_voxels":
                return distances.hd95_by_edge_voxels(masks) if has_both else worst
            case "hd95_pooled_edge_voxels":
                return distances.hd95_by_pooled_edge_voxels(masks) if has_both else worst
            case "assd":
                return self._distances.assd if has_both else worst
            case "volume_difference":
                return _volume(abs(counts.truth - counts.prediction), grid)
            case "false_positive_volume":
                return _volume(self.components.false_positive_voxels, grid)
            case "false_negative_volume":
                return _volume(self.components.false_negative_voxels, grid)
            case "lesion_count_difference":
                return float(self.components.count_difference)
            case "lesion_f1":
                return self.components.detections.f1
            case "panoptic_quality":
                return self.components.panoptic_quality
            case "lesion_dice":
                return self.lesions.dice()
            case "lesion_hd95":
                return self.lesions.hd95(self._hd95_of_lesion, penalty_mm=worst)
            case "cldice":
                # Importing scikit-image takes longer than scoring a case.
                from evaluation.segmentation.metrics.centrelines import centreline_dice

                return centreline_dice(masks) if has_both else worst
            case _:
                assert_never(metric)

    @unlocked_cached_property
    def components(self) -> ComponentComparison:
        return ComponentComparison(self._masks, self._settings.connectivity)

    @unlocked_cached_property
    def lesions(self) -> LesionWiseComparison:
        settings = self._settings
        return LesionWiseComparison(
            self._masks, settings.connectivity, settings.lesion_dilations, settings.negligible_lesion_mm3
        )

    @unlocked_cached_property
    def _surfaces(self) -> tuple[Surface, Surface]:
        return find_surfaces(self._masks, self._workspace, "region")

    @unlocked_cached_property
    def _distances(self) -> distances.SurfaceDistances:
        return distances.by_area(self._masks, *self._surfaces)

    def _hd95_of_lesion(self, masks: MaskPair) -> float:
        if masks.counts == self._masks.counts:  # The lesion is the whole region, as it often is.
            return self._distances.hd95
        return distances.by_area(masks, *find_surfaces(masks, self._workspace, "lesion")).hd95
