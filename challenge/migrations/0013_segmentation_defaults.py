"""Write the defaults that segmentation phases relied on into their protocols, since those defaults have changed.

A protocol's rubric already lists its labels and case ids, so it scores as before. Its settings are used again
whenever its ground truth is validated again, corrected, exported or copied.
"""

import json
import logging

from django.core.files.storage import default_storage
from django.db import migrations
from django.db.migrations.state import StateApps

log = logging.getLogger(__name__)

# How every phase was scored before these settings existed.
FORMER_BEHAVIOUR: dict[str, object] = {
    "strip_suffixes": [],  # A case id was the whole file name, such as `a_seg`.
    "png_threshold": None,
    "other_grid": "invalid",
    "preset": None,
    "metrics": ["dice", "nsd"],
    "regions": None,
    "ignore_label": None,
    "both_empty": "skip",
    "truth_empty": "worst",
    "empty_case": "best",
    "average": "parts-first",
    "worst_distance_mm": None,
    "iou_threshold": 0.65,
    "connectivity": 26,
    "lesion_dilations": 3,
    "negligible_lesion_mm3": 50.0,
    "nsd_min_dice": 0.0,
    "crop_to_truth": [],
    "decimals": None,
}


def keep_labels_and_case_ids(apps: StateApps, schema_editor: object) -> None:
    protocols = apps.get_model("challenge", "Protocol").objects.filter(phase__task__kind="segmentation")
    for pk, settings, digest in list(protocols.values_list("pk", "settings", "rubric")):
        if settings.get("labels") is None and "metrics" not in settings:
            settings["labels"] = default_labels(digest)
        protocols.filter(pk=pk).update(settings=FORMER_BEHAVIOUR | settings)


def default_labels(digest: str) -> dict[str, str] | None:
    """Return the labels in a stored rubric, unless they came from a dataset.json. They are then AMOS's."""
    try:
        with default_storage.open(f"{digest[:2]}/{digest}", "rb") as file:
            rubric = json.load(file)
    except (FileNotFoundError, ValueError):
        # Nothing can be scored under this protocol, and `medalist verify` names the lost file.
        log.warning("The stored file %s is missing or damaged, so its labels could not be kept.", digest)
        return None
    if any(name.rpartition("/")[2].casefold() == "dataset.json" for name in rubric["files"]):
        return None
    return {str(organ["label"]): organ["name"] for organ in rubric["manifest"]["details"]["organs"]}


class Migration(migrations.Migration):
    dependencies = [("challenge", "0012_ranking_rules")]

    operations = [migrations.RunPython(keep_labels_and_case_ids, migrations.RunPython.noop)]
