"""List the metrics that a segmentation task can report. This module loads no compiled code."""

from typing import Literal, NamedTuple

MetricName = Literal[
    "dice",
    "nsd",
    "iou",
    "thresholded_iou",
    "hd95",
    "hd95_edge_voxels",
    "hd95_pooled_edge_voxels",
    "assd",
    "volume_difference",
    "false_positive_volume",
    "false_negative_volume",
    "lesion_count_difference",
    "lesion_f1",
    "lesion_dice",
    "lesion_hd95",
    "panoptic_quality",
    "cldice",
    "pooled_dice",
]


class Definition(NamedTuple):
    """A metric's label, what it measures, and whether its per-case values give the ground truth away."""

    label: str
    scale: Literal["share", "distance", "volume", "count"]  # A share is from 0 to 1, and higher is better.
    revealing: bool = False

    @property
    def best(self) -> float:
        return 1.0 if self.scale == "share" else 0.0


# An empty prediction's volume difference, false-negative volume and count difference are the ground truth's
# own
# volume and number of lesions. A full prediction's false-positive volume tells whether there is any lesion.
DEFINITIONS: dict[MetricName, Definition] = {
    "dice": Definition("Dice", "share"),
    "nsd": Definition("NSD", "share"),
    "iou": Definition("IoU", "share"),
    "thresholded_iou": Definition("Thresholded IoU", "share"),
    "hd95": Definition("HD95 by area", "distance"),
    "hd95_edge_voxels": Definition("HD95 by edge voxels", "distance"),
    "hd95_pooled_edge_voxels": Definition("HD95 by pooled edge voxels", "distance"),
    "assd": Definition("ASSD", "distance"),
    "volume_difference": Definition("Volume difference", "volume", revealing=True),
    "false_positive_volume": Definition("False-positive volume", "volume", revealing=True),
    "false_negative_volume": Definition("False-negative volume", "volume", revealing=True),
    "lesion_count_difference": Definition("Lesion count difference", "count", revealing=True),
    "lesion_f1": Definition("Lesion F1", "share"),
    "lesion_dice": Definition("Lesion-wise Dice", "share"),
    "lesion_hd95": Definition("Lesion-wise HD95 by area", "distance"),
    "panoptic_quality": Definition("Panoptic quality", "share"),
    "cldice": Definition("clDice", "share"),
    "pooled_dice": Definition("Pooled Dice", "share"),
}
