"""HD95, ASSD and NSD against `surface-distance` and SciPy, in 2D and 3D."""

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.segmentation import score_arrays
from evaluation.segmentation.metrics import nearest
from tests.evaluation.segmentation.metrics.definitions import edge_distances, surface_metrics
from tests.evaluation.segmentation.metrics.examples import exactly, label_maps, measure
from tests.support.data import real_data

REGIONS = {"one": [1], "two and three": [2, 3]}
SURFACE_METRICS = ["dice", "nsd", "hd95", "assd"]
EDGE_METRICS = ["hd95_edge_voxels", "hd95_pooled_edge_voxels"]


def assert_matches_the_references(truth, prediction, spacing, tolerance=1.0):
    metrics = SURFACE_METRICS + EDGE_METRICS
    case = score_arrays(truth, prediction, spacing, metrics=metrics, regions=REGIONS, tolerance_mm=tolerance)
    for name, labels in REGIONS.items():
        masks = np.isin(truth, labels), np.isin(prediction, labels)
        if not (masks[0].any() and masks[1].any()):
            continue
        expected = surface_metrics(*masks, spacing, tolerance) | {
            "hd95_edge_voxels": max(np.percentile(each, 95) for each in edge_distances(*masks, spacing, 3)),
            "hd95_pooled_edge_voxels": np.percentile(np.concatenate(edge_distances(*masks, spacing, 1)), 95),
        }
        assert case.parts[name] == exactly(expected)


@settings(max_examples=60)
@given(label_maps(), st.sampled_from([0.0, 1.0, 2.5, 10.0]))
def test_random_maps_match_the_references(maps, tolerance):
    assert_matches_the_references(*maps, tolerance)


@pytest.mark.long
@settings(max_examples=4_000)
@given(label_maps(), st.sampled_from([0.0, 1.0, 2.5, 10.0]))
def test_many_random_maps_match_the_references(maps, tolerance):
    assert_matches_the_references(*maps, tolerance)


@settings(max_examples=20)
@given(label_maps())
def test_distances_in_small_batches_give_the_same_values(maps):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nearest, "_POINTS_PER_BATCH", 100)
        assert_matches_the_references(*maps)


@pytest.mark.parametrize("shape", [(150, 70, 12), (300, 200)])
def test_noise_far_from_a_small_organ_matches_the_references(shape):
    truth = np.zeros(shape, np.uint8)
    truth[60:70, 5:11] = 1
    truth[131:134, 40:44] = 2
    prediction = np.random.default_rng(3).integers(0, 4, shape)
    assert_matches_the_references(truth, prediction, (0.7, 0.9, 3)[: len(shape)])


@pytest.mark.parametrize("spacing", [(1, 1, 1), (0.7, 0.7, 5), (0.8, 1.1, 1.3), (0.3, 0.3), (1, 1)])
@pytest.mark.parametrize("dots", [20, 40, 60])
def test_exactly_five_percent_of_the_area_beyond_a_distance_is_decided_as_in_the_reference(spacing, dots):
    prediction = np.zeros((4 * dots, 3, 3)[: len(spacing)], np.uint8)
    prediction[(slice(None, None, 4), 1, 1)[: len(spacing)]] = 1
    truth = prediction.copy()
    truth[: dots // 5] = 0
    expected = surface_metrics(truth == 1, prediction == 1, spacing)["hd95"]
    assert measure("hd95", truth, prediction, spacing) == exactly(expected)


@pytest.mark.slow
def test_two_real_models_match_the_references():
    paths = [real_data(f"segmentation/other/small_ct_{model}_model.nii.gz") for model in ("full", "fast")]
    truth, prediction = (np.asarray(nib.load(path).dataobj) for path in paths)
    case = score_arrays(truth, prediction, (3, 3, 3), metrics=SURFACE_METRICS)
    in_both = set(np.unique(truth)) & set(np.unique(prediction)) - {0}
    assert len(in_both) > 5
    for label in in_both:
        expected = surface_metrics(truth == label, prediction == label, (3, 3, 3))
        assert case.parts[str(int(label))] == exactly(expected)
