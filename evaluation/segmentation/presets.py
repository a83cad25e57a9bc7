"""The settings and rankings of well-known segmentation challenges. The manual gives each one's source."""

from typing import Literal

from evaluation.contract import Details, Preset, RankingRules
from evaluation.segmentation.files.settings import USUAL_SUFFIXES

PresetName = Literal[
    "amos",
    "kits23",
    "brats2023-gli",
    "brats2023-men",
    "brats2023-met",
    "brats2023-ped",
    "brats2023-ssa",
    "autopet",
    "isles22",
    "hecktor22",
    "flare22",
    "isic2018",
    "nnunet",
]

AMOS_LABELS = {
    1: "spleen",
    2: "right kidney",
    3: "left kidney",
    4: "gallbladder",
    5: "esophagus",
    6: "liver",
    7: "stomach",
    8: "aorta",
    9: "inferior vena cava",
    10: "pancreas",
    11: "right adrenal gland",
    12: "left adrenal gland",
    13: "duodenum",
    14: "bladder",
    15: "prostate/uterus",
}
_FLARE_TOLERANCES_MM: Details = {  # In the order of the labels.
    "liver": 5.0,
    "right kidney": 3.0,
    "spleen": 3.0,
    "pancreas": 5.0,
    "aorta": 2.0,
    "inferior vena cava": 2.0,
    "right adrenal gland": 2.0,
    "left adrenal gland": 2.0,
    "gallbladder": 2.0,
    "esophagus": 3.0,
    "stomach": 5.0,
    "duodenum": 7.0,
    "left kidney": 3.0,
}
# The data sets that keep their scans beside their label maps can be read only with the usual suffixes.
_OWN_LAYOUT: Details = {"strip_suffixes": list(USUAL_SUFFIXES)}


def _numbered(*names: str) -> Details:
    """Give the labels 1, 2, 3 and so on these names."""
    return {str(label): name for label, name in enumerate(names, 1)}


def _brats(track: str, tumours: str, *, dilations: int, negligible_mm3: float) -> Preset:
    return Preset(
        title=f"BraTS 2023 {track}: {tumours}",
        description=(
            "Lesion-wise Dice and HD95 of the whole tumour (WT), the tumour core (TC) and the enhancing "
            "tumour (ET). Teams are ranked in each case, region and metric, and ordered by the mean of "
            "those ranks."
        ),
        settings={
            "metrics": ["lesion_dice", "lesion_hd95", "dice", "hd95"],
            "labels": _numbered("non-enhancing core", "oedema", "enhancing tumour"),
            **_OWN_LAYOUT,
            "regions": {"WT": [1, 2, 3], "TC": [1, 3], "ET": [3]},
            "both_empty": "best",
            "worst_distance_mm": 374.0,
            "lesion_dilations": dilations,
            "negligible_lesion_mm3": negligible_mm3,
        },
        ranking=RankingRules(
            metrics=["lesion_dice", "lesion_hd95"],
            scheme="rank-then-mean",
            rank_within="part",
            combine_per_case=True,
            part_columns=["lesion_dice", "lesion_hd95"],
        ),
    )


PRESETS: dict[str, Preset] = {
    "amos": Preset(
        title="AMOS: abdominal organs in CT and MRI",
        description="Dice and NSD at 1 mm of 15 organs. Teams are ranked by mean Dice.",
        settings={"labels": _numbered(*AMOS_LABELS.values())},
    ),
    "kits23": Preset(
        title="KiTS23: kidneys, tumours and cysts in CT",
        description=(
            "Dice and NSD of the kidney with its masses, of the masses, and of the tumour. Teams are "
            "ordered by the mean of their ranks in the two metrics, and then by tumour Dice."
        ),
        settings={
            "labels": _numbered("kidney", "tumor", "cyst"),
            **_OWN_LAYOUT,
            "regions": {"kidney_and_mass": [1, 2, 3], "mass": [2, 3], "tumor": [2]},
            "tolerance_mm": {
                "kidney_and_mass": 1.0330772532390826,
                "mass": 1.1328796488598762,
                "tumor": 1.1498198361434828,
            },
            "both_empty": "best",
        },
        ranking=RankingRules(
            metrics=["dice", "nsd"], tie_breaks=["dice:tumor"], part_columns=["dice", "nsd"]
        ),
    ),
    "brats2023-gli": _brats("GLI", "adult gliomas", dilations=3, negligible_mm3=50),
    "brats2023-men": _brats("MEN", "meningiomas", dilations=1, negligible_mm3=50),
    "brats2023-met": _brats("MET", "brain metastases", dilations=1, negligible_mm3=2),
    "brats2023-ped": _brats("PED", "paediatric tumours", dilations=3, negligible_mm3=50),
    "brats2023-ssa": _brats("SSA", "gliomas in sub-Saharan Africa", dilations=3, negligible_mm3=50),
    "autopet": Preset(
        title="autoPET: lesions in whole-body PET/CT",
        description=(
            "Dice, false-positive volume and false-negative volume; a case without lesions has only a "
            "false-positive volume. The three ranks are weighted 2:1:1, and Dice breaks ties."
        ),
        settings={
            "metrics": ["dice", "false_positive_volume", "false_negative_volume"],
            "labels": _numbered("lesion"),
            **_OWN_LAYOUT,
            "truth_empty": "skip",
            "connectivity": 18,
        },
        ranking=RankingRules(
            metrics=["dice", "false_positive_volume", "false_negative_volume"],
            weights={"dice": 0.5, "false_positive_volume": 0.25, "false_negative_volume": 0.25},
            tie_breaks=["dice"],
        ),
    ),
    "isles22": Preset(
        title="ISLES'22: stroke lesions in MRI",
        description=(
            "Dice, volume difference, lesion count difference and lesion F1. Teams are ranked in each case "
            "and metric, and ordered by the mean of those ranks."
        ),
        settings={
            "metrics": ["dice", "volume_difference", "lesion_count_difference", "lesion_f1"],
            "labels": _numbered("lesion"),
            **_OWN_LAYOUT,
            "both_empty": "best",
        },
        ranking=RankingRules(
            metrics=["dice", "volume_difference", "lesion_count_difference", "lesion_f1"],
            scheme="rank-then-mean",
            combine_per_case=True,
        ),
    ),
    "hecktor22": Preset(
        title="HECKTOR 2022: head and neck tumours in PET/CT",
        description=(
            "Dice of the primary tumours (GTVp) and of the lymph nodes (GTVn), each pooled over all cases. "
            "Teams are ranked by the mean of the two."
        ),
        settings={
            "metrics": ["pooled_dice", "dice"],
            "labels": _numbered("GTVp", "GTVn"),
            "other_grid": "resample",
        },
        ranking=RankingRules(metrics=["pooled_dice"], part_columns=["pooled_dice"]),
    ),
    "flare22": Preset(
        title="FLARE22: abdominal organs in CT",
        description=(
            "Dice and NSD of 13 organs, each with its own tolerance. Teams are ranked in each case and "
            "metric, and ordered by the mean of those ranks. The challenge's run time and memory are not "
            "measured."
        ),
        settings={
            "labels": _numbered(*_FLARE_TOLERANCES_MM),
            "tolerance_mm": _FLARE_TOLERANCES_MM,
            "both_empty": "best",
            "nsd_min_dice": 0.2,
            "crop_to_truth": ["aorta", "inferior vena cava", "esophagus"],
            "decimals": 4,
        },
        ranking=RankingRules(metrics=["dice", "nsd"], scheme="rank-then-mean", combine_per_case=True),
    ),
    "isic2018": Preset(
        title="ISIC 2018: skin lesions in dermoscopy",
        description=(
            "IoU of one PNG mask per image, counted as 0 below 0.65. Teams are ranked by its mean over the "
            "images."
        ),
        settings={
            "metrics": ["thresholded_iou", "iou", "dice"],
            "labels": _numbered("lesion"),
            "both_empty": "best",
            **_OWN_LAYOUT,
            "png_threshold": 128,
        },
    ),
    "nnunet": Preset(
        title="nnU-Net: any data set, as its evaluation scores it",
        description=(
            "Dice and IoU of the labels or regions in dataset.json, averaged over the cases and then over "
            "the regions. A region that neither map has is left out. Teams are ranked by Dice."
        ),
        settings={"metrics": ["dice", "iou"], "empty_case": "skip", "average": "cases-first"},
    ),
}
