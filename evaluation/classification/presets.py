"""The settings and rankings of well-known classification challenges. The manual gives each one's source."""

from typing import Literal

from evaluation.contract import Preset, RankingRules

PresetName = Literal["chexpert", "isic2019", "panda", "airogs", "rsna-ich"]

PRESETS = {
    "chexpert": Preset(
        title="CheXpert: findings in chest X-rays",
        description=(
            "A score for each of five findings in each study. Teams are ranked by the mean of the five "
            "AUROCs."
        ),
        settings={
            "task": "multi-label",
            "metrics": ["auroc"],
            "label_columns": ["Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Pleural Effusion"],
        },
        ranking=RankingRules(metrics=["auroc"], part_columns=["auroc"]),
    ),
    "isic2019": Preset(
        title="ISIC 2019: diagnosis of skin lesions",
        description=(
            "A score for each diagnosis in each image. The highest score is the prediction, and a tie for it "
            "is wrong. Teams are ranked by balanced accuracy."
        ),
        settings={
            "task": "multi-class",
            "metrics": ["balanced_accuracy", "auroc", "auc_sens_80", "average_precision"],
            "ignore_columns": ["validation_weight"],
        },
        ranking=RankingRules(metrics=["balanced_accuracy"]),
    ),
    "panda": Preset(
        title="PANDA: grading of prostate biopsies",
        description=(
            "An ISUP grade from 0 to 5 for each slide. Teams are ranked by quadratically weighted kappa."
        ),
        settings={
            "task": "ordinal",
            "metrics": ["kappa"],
            "label_columns": ["isup_grade"],
            "classes": ["0", "1", "2", "3", "4", "5"],
        },
        ranking=RankingRules(metrics=["kappa"]),
    ),
    "airogs": Preset(
        title="AIROGS: glaucoma screening in fundus photographs",
        description=(
            "Partial AUC and sensitivity at 95% specificity for referable glaucoma in the gradable images, "
            "and kappa and AUROC for finding the ungradable ones. Teams are ordered by the mean of their "
            "four ranks."
        ),
        settings={
            "task": "binary",
            "metrics": ["partial_auc", "sensitivity_at_specificity", "ungradable_kappa", "ungradable_auroc"],
            "classes": ["NRG", "RG"],
            "positive_class": "RG",
            "ungradable_class": "U",
        },
        ranking=RankingRules(
            metrics=["partial_auc", "sensitivity_at_specificity", "ungradable_kappa", "ungradable_auroc"]
        ),
    ),
    "rsna-ich": Preset(
        title="RSNA 2019: intracranial haemorrhage in CT",
        description=(
            "A probability for each of five types of haemorrhage, and for any of them, in each image. Teams "
            "are ranked by log loss, in which `any` counts twice."
        ),
        settings={
            "task": "multi-label",
            "metrics": ["log_loss"],
            "classes": [
                "epidural",
                "intraparenchymal",
                "intraventricular",
                "subarachnoid",
                "subdural",
                "any",
            ],
            "class_weights": ["any=2"],
        },
        ranking=RankingRules(metrics=["log_loss"]),
    ),
}
