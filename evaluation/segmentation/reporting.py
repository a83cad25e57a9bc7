"""Describe a segmentation task's metrics, ranking and labels to the site and to participants."""

from evaluation import wording
from evaluation.common.grids import Grid
from evaluation.contract import Manifest, Metric, RankingRules
from evaluation.segmentation.metric_catalog import DEFINITIONS, MetricName
from evaluation.segmentation.presets import PRESETS
from evaluation.segmentation.regions import Targets
from evaluation.segmentation.settings import SegmentationSettings


def leaderboard_metrics(settings: SegmentationSettings, manifest: Manifest) -> list[Metric]:
    """Return the chosen metrics with their labels, directions and ways of averaging."""
    units = _units(manifest)
    regions = tuple(region.name for region in Targets.of(manifest).regions)
    # A case that is left out is one whose ground truth is empty.
    leaves_cases_out = settings.truth_empty == "skip" or (settings.both_empty, settings.empty_case) == (
        "skip",
        "skip",
    )

    def describe(name: MetricName) -> Metric:
        definition = DEFINITIONS[name]
        unit = units.get(definition.scale)
        metric = Metric(
            name=name,
            label=f"{definition.label} ({unit})" if unit else definition.label,
            higher_is_better=definition.scale == "share",
            parts=() if name == "cldice" else regions,
        )
        if name == "pooled_dice":
            return metric.model_copy(update={"aggregation": "pooled"})
        averages_cases_first = settings.average == "cases-first" and name != "cldice"
        return metric.model_copy(
            update={
                "aggregation": "part-mean" if averages_cases_first else "mean",
                "revealing": definition.revealing or leaves_cases_out,
            }
        )

    return [describe(name) for name in settings.metrics]


def preset_ranking(settings: SegmentationSettings, manifest: Manifest) -> RankingRules | None:
    """Return the ranking of the chosen preset, without the metrics and regions that the settings have
    dropped.
    """
    rules = PRESETS[settings.preset].ranking if settings.preset else None
    if rules is None:
        return None
    regions = [region.name for region in Targets.of(manifest).regions]
    return rules.limited_to(
        {*settings.metrics, *(f"{metric}:{name}" for metric in settings.metrics for name in regions)}
    )


def label_notes(manifest: Manifest) -> str:
    """Return Markdown that tells participants which labels to use, and which regions are scored."""
    targets = Targets.of(manifest)
    labels = ", ".join(
        name if name == str(label) else f"{label} {wording.as_markdown(name)}"
        for label, name in targets.labels.items()
    )
    sentences = [f"The labels are {labels}." if len(targets.labels) > 1 else f"The label is {labels}."]
    if not targets.scores_single_labels:
        regions = ", ".join(
            f"{wording.as_markdown(region.name)} ({' + '.join(map(str, region.labels))})"
            for region in targets.regions
        )
        sentences.append(f"These regions are scored, each as the union of its labels: {regions}.")
    if targets.ignore_label is not None:
        sentences.append(
            f"Voxels that the ground truth marks with {targets.ignore_label} count for nothing. A prediction "
            "must not have that label."
        )
    return " ".join(sentences)


def _units(manifest: Manifest) -> dict[str, str]:
    """Return the units of a task's distances and volumes. Pictures without a physical size get pixels."""
    grids = [Grid.of(case) for case in manifest.cases]
    if not any(grid.is_2d for grid in grids):
        return {"distance": "mm", "volume": "ml"}
    if all(grid.affine is None and grid.spacing_mm == (1, 1, 1) for grid in grids):
        return {"distance": "pixels", "volume": "pixels"}
    return {"distance": "mm", "volume": "mm²"}
