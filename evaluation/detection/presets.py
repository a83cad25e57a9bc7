"""The settings of well-known detection challenges. The manual says how each one was checked."""

from typing import Literal

from evaluation.contract import Preset

PresetName = Literal["luna16", "picai", "coco", "vindr"]

PRESETS = {
    "luna16": Preset(
        title="LUNA16: lung nodules as points",
        description=(
            "Mark each lung nodule with a point and a score. Teams are ranked by the CPM, which is the mean "
            "sensitivity at 1/8, 1/4, 1/2, 1, 2, 4 and 8 false positives per scan."
        ),
        settings={"predictions": "points"},
    ),
    "picai": Preset(
        title="PI-CAI: prostate cancer as detection maps",
        description=(
            "Send a detection map for each scan. Teams are ranked by the mean of the average precision over "
            "lesions and the AUROC over cases."
        ),
        settings={"predictions": "maps"},
    ),
    "coco": Preset(
        title="COCO: bounding boxes",
        description=(
            "Mark each object with a box, a class and a score. Teams are ranked by the average precision, "
            "averaged over the classes and over the IoU thresholds from 0.5 to 0.95."
        ),
        settings={"predictions": "boxes"},
    ),
    "vindr": Preset(
        title="VinDr-CXR: findings in chest X-rays as boxes",
        description=(
            "Mark each finding with a box, a class and a score. Teams are ranked by the mean average "
            'precision at an IoU above 0.4, over 14 findings and the class "No finding".'
        ),
        settings={
            "predictions": "boxes",
            "iou_thresholds": ["0.4"],
            "iou_must_be": "above",
            "interpolation": "all-points",
            "max_detections": 10_000,
            "no_finding_class": "14",
            "classes": [
                "Aortic enlargement",
                "Atelectasis",
                "Calcification",
                "Cardiomegaly",
                "Consolidation",
                "ILD",
                "Infiltration",
                "Lung Opacity",
                "Nodule/Mass",
                "Other lesion",
                "Pleural effusion",
                "Pleural thickening",
                "Pneumothorax",
                "Pulmonary fibrosis",
                "No finding",
            ],
        },
    ),
}
