"""The metrics equal the official scorers' known values, and scikit-image's on any image."""

import tracemalloc

import numpy as np
import pytest
from skimage.metrics import mean_squared_error, normalized_root_mse, structural_similarity

from evaluation.contract import BadTruth
from evaluation.reconstruction import metrics
from evaluation.reconstruction.metrics import Reference
from evaluation.reconstruction.reading import Voxels
from evaluation.reconstruction.settings import METRICS, ReconstructionSettings
from tests.evaluation.reconstruction.support import (
    MASK,
    PREDICTED,
    TRUE,
    by_synthrad_rules,
    hdf5,
    plain,
    volume,
)


def compare(true, predicted, mask=None, threads=1, **settings):
    reference = Reference(Voxels(true), mask, ReconstructionSettings(**settings))
    return reference.compare(Voxels(predicted), threads).metrics


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(metrics, "_TILE_2D", (1, 11, 9))
    monkeypatch.setattr(metrics, "_TILE_3D", (4, 9, 7))


def test_fastmri_gives_the_known_values(score):
    files = {"a.h5": hdf5(reconstruction=PREDICTED)}, {"a.h5": hdf5(reconstruction_rss=TRUE)}
    assert score(*files, preset="fastmri").metrics == {
        "ssim": pytest.approx(0.995189570, abs=5e-10),
        "psnr": pytest.approx(30.799280, abs=5e-7),
        "nmse": pytest.approx(0.002466407, abs=5e-10),
    }
    in_3d = score(*files, preset="fastmri", ssim_window="3d")
    assert in_3d.metrics["ssim"] == pytest.approx(0.995243864, abs=5e-10)


def test_synthrad_gives_the_known_values(score):
    truth = {"a/ct.nii.gz": volume(90 * TRUE - 1100), "a/mask.nii.gz": volume(MASK)}
    assert score({"a.nii.gz": volume(90 * PREDICTED - 1100)}, truth, preset="synthrad2023").metrics == {
        "mae": 108.1640625,
        "psnr": pytest.approx(30.580737, abs=5e-7),
        "ssim": pytest.approx(0.996748816, abs=5e-10),
    }


@pytest.mark.parametrize("seed", range(12))
def test_every_metric_equals_scikit_images_across_tiles(small_tiles, seed):
    random = np.random.default_rng(seed)
    shape, scale = random.integers(7, 26, 3), 10.0 ** random.integers(-6, 5)
    true = (random.random(shape) * scale).astype(np.float32)
    predicted = (true + random.normal(0, scale * random.random(), shape)).astype(np.float32)
    one, other = true.astype(float), predicted.astype(float)
    for window, options in (("3d", {}), ("2d", {"channel_axis": 0})):
        expected = plain(one, other, np.ptp(one), **options) | {
            "nmse": normalized_root_mse(one, other) ** 2,
            "mse": mean_squared_error(one, other),
            "rmse": mean_squared_error(one, other) ** 0.5,
        }
        found = compare(true, predicted, metrics=list(METRICS), ssim_window=window)
        assert found == pytest.approx(expected, rel=1e-11, abs=0)
        assert compare(true, predicted, threads=3, metrics=list(METRICS), ssim_window=window) == found


@pytest.mark.parametrize("seed", range(8))
def test_masked_metrics_follow_synthrads_rules_across_tiles(small_tiles, seed):
    random = np.random.default_rng(seed)
    shape = random.integers(12, 26, 3)
    true = random.uniform(-1500, 3500, shape)
    predicted = true + random.normal(0, 500, shape)
    mask = random.random(shape) < 0.7
    mask[:, : shape[1] // 2] = False
    expected = by_synthrad_rules(true, predicted, mask)
    assert compare(true, predicted, mask, preset="synthrad2023") == pytest.approx(expected, abs=1e-11)


def test_nothing_outside_the_mask_counts():
    def outside(image, value):
        return np.where(MASK, image, value)

    assert compare(outside(TRUE, 900), outside(PREDICTED, -70), MASK > 0) == compare(
        TRUE, PREDICTED, MASK > 0
    )


def test_ssim_of_negative_values_is_that_of_the_images_shifted_to_zero():
    true, predicted = TRUE - 25, PREDICTED - 25
    assert compare(true, predicted) == pytest.approx(plain(TRUE, PREDICTED, 49), abs=1e-12)
    assert compare(true, predicted, shift_negative=False) == pytest.approx(
        plain(true, predicted, 49), abs=1e-12
    )


@pytest.mark.parametrize(
    ("settings", "data_range"),
    [
        ({}, 49),
        ({"data_range_from": "maximum"}, 59),
        ({"data_range": 80, "data_range_from": "maximum"}, 80),
        ({"clip_min": 0, "clip_max": 200}, 200),
        ({"clip_min": 0, "clip_max": 200, "data_range_from": "range"}, 49),
    ],
)
def test_the_data_range_follows_the_settings(settings, data_range):
    expected = plain(TRUE + 10, PREDICTED + 10, data_range)
    assert compare(TRUE + 10, PREDICTED + 10, **settings) == pytest.approx(expected, abs=1e-12)


def test_clipping_applies_to_the_errors_unless_it_is_turned_off():
    expected = plain(TRUE.clip(10, 30), PREDICTED.clip(10, 30), 20)
    assert compare(TRUE, PREDICTED, clip_min=10, clip_max=30) == pytest.approx(expected, abs=1e-12)
    expected["mae"] = np.abs(TRUE - PREDICTED).mean()
    found = compare(TRUE, PREDICTED, clip_min=10, clip_max=30, clip_errors=False)
    assert found == pytest.approx(expected, abs=1e-12)


def test_unsigned_values_do_not_wrap_around():
    true, predicted = TRUE.astype(np.uint8), (255 - TRUE).astype(np.uint8)
    assert compare(true, predicted) == pytest.approx(plain(true, predicted, 49), abs=1e-12)


def test_psnr_is_capped_so_that_no_prediction_beats_a_perfect_one():
    assert compare(TRUE, TRUE) == {"ssim": pytest.approx(1, abs=1e-15), "psnr": 100, "mae": 0}
    assert compare(TRUE, TRUE + 1e-9)["psnr"] == 100
    assert compare(TRUE, TRUE + 49e-4)["psnr"] == pytest.approx(80)


@pytest.mark.parametrize("outlier", [1e9, 1e12, -1e30])
def test_an_absurd_voxel_spoils_only_its_own_windows(outlier):
    random = np.random.default_rng(0)
    true = random.random((1, 7, 60))
    predicted = true + random.normal(0, 0.1, true.shape)
    predicted[0, 3, 0] = outlier
    # Of the 54 windows, only the first holds that voxel, and its SSIM is 0.
    rest = structural_similarity(true[0, :, 1:], predicted[0, :, 1:], data_range=1)
    assert compare(true, predicted, data_range=1)["ssim"] == pytest.approx(rest * 53 / 54, abs=1e-5)


def test_a_volume_is_never_held_in_64_bits():
    true = np.random.default_rng(0).integers(0, 200, (8, 1024, 512), np.uint8)
    compare(TRUE, PREDICTED)  # Imports take memory too.
    tracemalloc.start()
    try:
        compare(true, true[::-1])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < true.size * 8 / 2


EDGE = np.zeros_like(MASK)
EDGE[0] = 1


@pytest.mark.parametrize(
    ("image", "mask", "settings", "words"),
    [
        (TRUE[:, :6], None, {}, "a.nii.gz is 12×6×8, but SSIM needs 7 voxels a side"),
        (TRUE[:6], None, {}, "SSIM in 3D needs 7 slices. Set ssim_window to 2d"),
        (TRUE[:, :9], None, {"crop": "square"}, "a square of its width does not fit"),
        (TRUE * 0 + 5, None, {}, "has the data range 0 where it is scored"),
        (TRUE - 60, None, {"data_range_from": "maximum"}, "has the data range -11"),
        (TRUE * 0, None, {"metrics": ["nmse"]}, "NMSE is undefined"),
        (TRUE, MASK * 0, {}, "has an empty mask"),
        (TRUE, EDGE, {}, "within 3 voxels of the edge"),
        (TRUE, MASK[:7], {}, "masks/a.nii.gz is 12×12×7, but this case is 12×12×8"),
        (np.where(MASK, TRUE, np.nan), MASK, {}, "a.nii.gz holds NaN"),
    ],
)
def test_ground_truth_on_which_a_metric_is_undefined_is_refused(rubric_of, image, mask, settings, words):
    truth = {"a.nii.gz": volume(image)} | ({} if mask is None else {"masks/a.nii.gz": volume(mask)})
    with pytest.raises(BadTruth, match=words):
        rubric_of(truth, **settings)


def test_a_small_or_flat_image_can_be_scored_by_its_errors(score):
    sent, truth = ({"a.nii.gz": volume(np.full((2, 3, 4), value))} for value in (7.0, 5.0))
    assert score(sent, truth, metrics=["mae", "mse"]).metrics == {"mae": 2, "mse": 4}


def test_a_data_range_on_another_scale_gets_a_warning(rubric_of):
    [warning] = rubric_of({"a.nii.gz": volume(TRUE)}, data_range=1).warnings
    assert "has values from 0 to 49 where it is scored, but data_range is 1" in warning.message
