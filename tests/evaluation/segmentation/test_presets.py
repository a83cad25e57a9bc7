"""Each preset against values from its challenge's own scorer, on real data where there is some."""

import io
from typing import get_args

import nibabel as nib
import numpy as np
import pytest
from PIL import Image

from evaluation.pipeline.kinds import BadSettings, read_settings
from evaluation.segmentation import score_arrays
from evaluation.segmentation.presets import PRESETS, PresetName
from tests.evaluation.segmentation.metrics.definitions import surface_metrics
from tests.evaluation.segmentation.metrics.examples import V_SPACING, exactly, example_v
from tests.support.data import real_data
from tests.support.files import nifti
from tests.support.kits23 import OFFICIAL, shifted_predictions
from tests.support.scoring import rubric_of, score


@pytest.mark.slow
def test_kits23_gives_the_official_numbers_on_its_own_folder_layout(folder):
    result = score(folder(shifted_predictions()), real_data("challenges/kits23"), preset="kits23", pictures=0)
    assert result.problems == []
    for case in result.cases:
        assert list(case.parts) == ["kidney_and_mass", "mass", "tumor"]
        for region, official in zip(case.parts.values(), OFFICIAL[case.id], strict=True):
            assert (region["dice"], region["nsd"]) == exactly(official)
    means = np.mean(list(OFFICIAL.values()), axis=(0, 1))
    assert (result.metrics["dice"], result.metrics["nsd"]) == exactly(tuple(means))


def test_isles22_gives_the_official_numbers_with_the_scan_beside_the_mask(folder):
    data = real_data("challenges/isles22")
    image = nib.load(data / "sub-strokecase0009_ses-0001_dwi.nii.gz")
    dwi = image.get_fdata()
    mask = (dwi > np.percentile(dwi[dwi > 0], 99)).astype(np.uint8)
    result = score(
        folder({"sub-strokecase0009_ses-0001.nii": nifti(mask, image.affine)}), data, preset="isles22"
    )
    assert result.problems == []
    assert result.metrics == exactly(
        {
            "dice": 0.173801370,
            "volume_difference": 10.32,
            "lesion_count_difference": 87,
            "lesion_f1": 0.247933884,
        }
    )


def test_autopet_scores_a_lesion_free_case_only_by_its_false_positive_volume(score_files):
    truth, prediction = example_v()
    affine = np.diag([*V_SPACING, 1])
    result = score_files(
        {"v.nii": nifti(prediction, affine), "healthy.nii": nifti(prediction, affine)},
        {"v.nii": nifti(truth, affine), "healthy.nii": nifti(0 * truth, affine)},
        preset="autopet",
    )
    false_positives = (0.038 + 279 * 2 / 1_000) / 2
    assert result.metrics == exactly(
        {"dice": 0.645799012, "false_positive_volume": false_positives, "false_negative_volume": 0.128}
    )


def line(labels, step):
    return nifti(np.array(labels, np.uint8).reshape(-1, 1, 1), np.diag([step, step, step, 1]))


def test_hecktor22_pools_cubic_millimetres_and_not_voxels(score_files):
    result = score_files(
        {"a.nii": line([1, 1, 0, 0, 2, 2], 1), "b.nii": line([1, 1, 0, 0, 2, 0], 2)},
        {"a.nii": line([1, 1, 1, 1, 2, 2], 1), "b.nii": line([1, 1, 0, 0, 0, 0], 2)},
        preset="hecktor22",
    )
    by_label = [result.parts[name]["pooled_dice"].mean for name in ("GTVp", "GTVn")]
    assert [*by_label, result.metrics["pooled_dice"]] == pytest.approx(
        [0.947368, 0.333333, 0.640351], abs=6e-7
    )


def test_a_label_that_is_in_no_map_has_no_pooled_dice(score_files):
    result = score_files({"a.nii": line([1, 0], 1)}, {"a.nii": line([1, 1], 1)}, preset="hecktor22")
    assert result.parts["GTVn"]["pooled_dice"].mean is None
    assert result.metrics["pooled_dice"] == exactly(2 / 3)


def png(pixels, grey):
    values = np.zeros(100, np.uint8)
    values[:pixels] = grey
    out = io.BytesIO()
    Image.fromarray(values.reshape(4, 25)).save(out, "PNG")
    return out.getvalue()


def test_isic2018_gives_the_official_numbers(score_files):
    names = [f"ISIC_000000{number}_segmentation.png" for number in range(3)]
    sent = dict(zip(names, [png(13, 255), png(12, 255), png(20, 128)], strict=True))
    result = score_files(sent, dict.fromkeys(names, png(20, 255)), preset="isic2018")
    assert result.metrics == pytest.approx(
        {"thresholded_iou": 0.216667, "iou": 0.416667, "dice": 0.512626}, abs=6e-7
    )


def test_flare22_crops_tubular_organs_rounds_and_denies_nsd_to_a_low_dice():
    truth, prediction = np.zeros((2, 30, 12, 16), np.uint8)
    truth[1:6, 1:9, 2:12], prediction[2:9, 1:8, 1:12] = 1, 1  # The liver.
    truth[11:15, 2:6, 4:10], prediction[12:18, 2:7, 0:16] = 5, 5  # The aorta.
    truth[20:28, 2:6, 2:6], prediction[27:30, 2:6, 2:6] = 3, 3  # The spleen.
    spacing = (0.8, 0.8, 2.5)
    parts = score_arrays(truth, prediction, spacing, preset="flare22").parts

    def rounded(one, other, tolerance):
        values = surface_metrics(one, other, spacing, tolerance)
        return {name: round(values[name], 4) for name in ("dice", "nsd")}

    assert parts["liver"] == rounded(truth == 1, prediction == 1, 5)
    assert parts["aorta"] == rounded(truth[..., 4:9] == 5, prediction[..., 4:9] == 5, 2)
    assert parts["spleen"] == {"dice": round(2 / 11, 4), "nsd": 0}
    assert parts["left kidney"] == {"dice": 1, "nsd": 1}


def test_the_amos_preset_names_the_organs_whatever_the_files_are_called(score_files):
    result = score_files({"c.nii": line([6, 0], 1)}, {"c.nii": line([6, 6], 1)}, preset="amos")
    assert result.cases[0].parts["liver"]["dice"] == exactly(2 / 3)


@pytest.mark.parametrize("name", get_args(PresetName))
def test_a_preset_is_nothing_but_its_visible_settings_and_a_ranking(folder, name):
    truth = folder({"c.nii": line([1, 0], 1)})
    with_preset = rubric_of(truth, preset=name)
    by_hand = rubric_of(truth, **with_preset.settings | {"preset": None})
    assert (by_hand.manifest, by_hand.metrics) == (with_preset.manifest, with_preset.metrics)
    assert (with_preset.ranking, by_hand.ranking) == (PRESETS[name].ranking, None)
    assert with_preset.warnings == []


def test_a_changed_setting_wins_over_the_preset_and_is_pointed_out(folder):
    rubric = rubric_of(folder({"c.nii": line([1, 0], 1)}), preset="kits23", tolerance_mm=2, pictures=0)
    assert [region["tolerance_mm"] for region in rubric.manifest.details["regions"]] == [2, 2, 2]
    assert [warning.message for warning in rubric.warnings] == [
        "These settings differ from the preset kits23, so the scores may differ from that challenge's: "
        "tolerance_mm."
    ]


def test_a_renamed_region_drops_only_its_tie_break_and_is_pointed_out(folder):
    truth = folder({"c.nii": line([1, 0], 1)})
    rubric = rubric_of(truth, preset="kits23", regions={"tumour": [2]}, tolerance_mm=1)
    assert (rubric.ranking.metrics, rubric.ranking.tie_breaks) == (["dice", "nsd"], [])
    assert rubric.warnings[1].message.startswith(
        "The preset ranks teams on dice:tumor, which these settings do not"
    )
    assert rubric_of(truth, preset="kits23", metrics=["iou"]).ranking is None


@pytest.mark.parametrize(
    ("before", "source"), [(None, "the defaults"), ("brats2023-gli", "those of the preset brats2023-gli")]
)
def test_editing_only_the_presets_name_in_exported_settings_is_refused(before, source):
    exported = read_settings("segmentation", {"preset": before}).model_dump(mode="json")
    with pytest.raises(
        BadSettings, match=f"the other settings are {source}. To use brats2023-met, remove these"
    ):
        read_settings("segmentation", exported | {"preset": "brats2023-met"})


def test_a_preset_warns_of_a_dataset_json_from_another_data_set(folder):
    files = {"c.nii": line([1, 0], 1), "dataset.json": b'{"labels": {"background": 0, "prostate": 1}}'}
    [warning] = rubric_of(folder(files), preset="amos").warnings
    assert (
        "names the labels prostate, but the setting labels scores them as spleen, right kidney"
        in warning.message
    )
