"""Segmentation metrics written plainly from their definitions, with SciPy and `surface-distance`."""

import math

import numpy as np
import surface_distance
from scipy import ndimage


def surface_metrics(truth, prediction, spacing, tolerance=1.0):
    """Compute Dice, NSD, HD95 and ASSD of two masks, neither of which is empty."""
    found = surface_distance.compute_surface_distances(truth, prediction, np.array(spacing, float))
    distances = np.concatenate([found["distances_gt_to_pred"], found["distances_pred_to_gt"]])
    areas = np.concatenate([found["surfel_areas_gt"], found["surfel_areas_pred"]])
    return {
        "dice": surface_distance.compute_dice_coefficient(truth, prediction),
        "nsd": surface_distance.compute_surface_dice_at_tolerance(found, tolerance),
        "hd95": surface_distance.compute_robust_hausdorff(found, 95),
        "assd": np.average(distances, weights=areas),
    }


def edge_distances(one, other, spacing, rank):
    """Return the distances from each mask's edge voxels to the other's. `rank` is SciPy's connectivity."""
    structure = ndimage.generate_binary_structure(one.ndim, rank)
    edges = [mask & ~ndimage.binary_erosion(mask, structure) for mask in (one, other)]
    return [ndimage.distance_transform_edt(~edges[1 - side], spacing)[edges[side]] for side in (0, 1)]


def lesion_wise(truth, prediction, spacing, *, dilations, negligible_mm3, penalty=374):
    """Compute BraTS 2023's lesion-wise Dice and HD95 of two masks, and the lesions' TP, FP and FN."""
    all_around = np.ones((3,) * truth.ndim)
    grown = truth
    if dilations:
        grown = ndimage.binary_dilation(truth, ndimage.generate_binary_structure(truth.ndim, 2), dilations)
    lesions, lesion_count = ndimage.label(grown, all_around)
    components, component_count = ndimage.label(prediction, all_around)
    dices, distances, used, found = [], [], set(), 0
    for number in range(1, lesion_count + 1):
        surroundings = lesions == number
        lesion = surroundings & truth
        reaching = set(np.unique(components[surroundings]).tolist()) - {0}
        used |= reaching
        if math.prod([lesion.sum(), *spacing]) <= negligible_mm3:
            continue
        found += bool(reaching)
        scores = {"dice": 0, "hd95": penalty}
        if reaching:
            scores = surface_metrics(lesion, np.isin(components, list(reaching)), spacing)
        dices.append(scores["dice"])
        distances.append(scores["hd95"])
    false_positives = component_count - len(used)
    count = len(dices) + false_positives
    return {
        "lesion_dice": sum(dices) / count if count else 1,
        "lesion_hd95": (sum(distances) + penalty * false_positives) / count if count else 0,
        "counts": (found, false_positives, len(dices) - found),
    }
