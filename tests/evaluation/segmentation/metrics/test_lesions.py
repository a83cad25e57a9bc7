"""Components against `connected-components-3d`, and the lesion metrics against their plain definitions."""

import math

import cc3d
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.morphology import skeletonize

from evaluation.segmentation import score_arrays
from evaluation.segmentation.metrics.components import Components
from tests.evaluation.segmentation.metrics.definitions import lesion_wise
from tests.evaluation.segmentation.metrics.examples import exactly, label_maps, measure

connectivities = st.sampled_from([6, 18, 26])
COMPONENT_METRICS = [
    "false_positive_volume",
    "false_negative_volume",
    "lesion_count_difference",
    "lesion_f1",
    "panoptic_quality",
]


def labelled(mask, connectivity):
    if mask.ndim == 2:
        connectivity = 4 if connectivity == 6 else 8
    # Version 4.1.1 mislabels some 2D arrays of booleans.
    return cc3d.connected_components(mask.astype(np.uint8), connectivity=connectivity, return_N=True)


def assert_same_components(mask, connectivity):
    voxels = np.atleast_3d(mask).T
    padded = np.pad(voxels, ((1, 1), (1, 1), (0, 64 - voxels.shape[2] % 64)))
    words = np.ascontiguousarray(np.packbits(padded, axis=2, bitorder="little")).view(np.uint64)
    components = Components.of(words, connectivity)
    ours = np.zeros(padded.shape, int)
    rows = np.repeat(np.arange(words.shape[0] * words.shape[1]), np.diff(components.row_starts))
    for row, (start, end), number in zip(rows, components.edges, components.numbers, strict=True):
        ours.reshape(-1, padded.shape[2])[row, start:end] = number + 1
    ours = ours[1:-1, 1:-1, : voxels.shape[2]].T.reshape(mask.shape)

    expected, count = labelled(mask, connectivity)
    assert len(components) == count
    assert ((ours > 0) == mask).all()
    assert len(set(zip(ours[mask].tolist(), expected[mask].tolist(), strict=True))) == count
    assert components.sizes.tolist() == np.bincount(ours[mask])[1:].tolist()


def assert_component_metrics(truth, prediction, spacing, connectivity):
    if not (truth.any() or prediction.any()):
        return
    (lesions, lesion_count), (found, found_count) = (
        labelled(each, connectivity) for each in (truth, prediction)
    )
    table = np.zeros((lesion_count + 1, found_count + 1), int)
    np.add.at(table, (lesions.ravel(), found.ravel()), 1)
    shared, lesion_sizes, found_sizes = table[1:, 1:], table[1:].sum(axis=1), table[:, 1:].sum(axis=0)
    missed, false = ~shared.any(axis=1), ~shared.any(axis=0)
    ious = shared / (lesion_sizes[:, None] + found_sizes - shared)
    matches = []
    while ious.size and ious.max() >= 0.5:
        row, column = np.unravel_index(ious.argmax(), ious.shape)
        matches.append(ious[row, column])
        ious[row] = ious[:, column] = 0
    unmatched = lesion_count + found_count - 2 * len(matches)
    voxel = math.prod(spacing) / (1_000 if truth.ndim == 3 else 1)
    hits = lesion_count - missed.sum()

    case = score_arrays(truth, prediction, spacing, metrics=COMPONENT_METRICS, connectivity=connectivity)
    assert case.metrics == exactly(
        {
            "false_positive_volume": found_sizes[false].sum() * voxel,
            "false_negative_volume": lesion_sizes[missed].sum() * voxel,
            "lesion_count_difference": abs(lesion_count - found_count),
            "lesion_f1": 2 * hits / (2 * hits + false.sum() + missed.sum()),
            "panoptic_quality": sum(matches) / (len(matches) + unmatched / 2),
        }
    )


def assert_lesion_wise(truth, prediction, spacing, dilations, negligible_mm3):
    if not (truth.any() or prediction.any()):
        return
    expected = lesion_wise(truth, prediction, spacing, dilations=dilations, negligible_mm3=negligible_mm3)
    case = score_arrays(
        truth,
        prediction,
        spacing,
        metrics=["lesion_dice", "lesion_hd95"],
        lesion_dilations=dilations,
        negligible_lesion_mm3=negligible_mm3,
        worst_distance_mm=374,
    )
    assert tuple(case.revealing["lesions"]["1"].values()) == expected.pop("counts")
    assert case.metrics == exactly(expected)


@settings(max_examples=50)
@given(label_maps(), connectivities)
def test_components_and_their_metrics_match_connected_components_3d(maps, connectivity):
    truth, prediction, spacing = maps
    assert_same_components(truth == 1, connectivity)
    assert_component_metrics(truth == 1, prediction == 1, spacing, connectivity)


@settings(max_examples=40)
@given(label_maps(), st.integers(1, 3), st.sampled_from([2, 50]))
def test_lesion_wise_scores_match_the_definition(maps, dilations, negligible_mm3):
    truth, prediction, spacing = maps
    assert_lesion_wise(truth == 1, prediction == 1, spacing, dilations, negligible_mm3)


@pytest.mark.long
@settings(max_examples=1_500)
@given(label_maps(), connectivities, st.integers(0, 4), st.sampled_from([0, 2, 50]))
def test_many_random_masks_match_the_references(maps, connectivity, dilations, negligible_mm3):
    truth, prediction, spacing = maps
    assert_same_components(truth == 1, connectivity)
    assert_component_metrics(truth == 1, prediction == 1, spacing, connectivity)
    assert_lesion_wise(truth == 1, prediction == 1, spacing, dilations, negligible_mm3)


@settings(max_examples=15)
@given(label_maps())
def test_cldice_in_a_cropped_box_is_that_of_the_whole_volume(maps):
    truth, prediction = (np.pad(each == 1, 3) for each in maps[:2])
    skeletons = skeletonize(truth), skeletonize(prediction)
    if all(skeleton.any() for skeleton in skeletons):
        sensitivity, precision = prediction[skeletons[0]].mean(), truth[skeletons[1]].mean()
        expected = 2 * sensitivity * precision / max(sensitivity + precision, 1e-300)
        assert measure("cldice", truth, prediction, maps[2]) == exactly(expected)
