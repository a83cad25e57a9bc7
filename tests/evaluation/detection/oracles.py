"""Score boxes with pycocotools."""

import contextlib
import copy
import io

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def coco_precisions(truth, results):
    """Return the AP as thresholds × classes, with NaN for a class without true boxes."""
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO()
        coco.dataset = {"info": {}, **copy.deepcopy(truth)}
        for number, box in enumerate(coco.dataset["annotations"], 1):
            box.update(id=number, area=box["bbox"][2] * box["bbox"][3], iscrowd=box.get("iscrowd", 0))
        coco.createIndex()
        evaluation = COCOeval(coco, coco.loadRes(copy.deepcopy(results)), "bbox")
        # Medalist has no scores by the size of the object, nor for 1 or 10 boxes.
        evaluation.params.areaRng, evaluation.params.maxDets = [[0, 1e10]], [100]
        evaluation.evaluate()
        evaluation.accumulate()
    precisions = evaluation.eval["precision"][..., 0, 0].mean(axis=1)
    return np.where(precisions < 0, np.nan, precisions)
