"""Where a task's labels, regions and ignore label come from."""

import json

import numpy as np
import pytest

from evaluation.contract import BadTruth
from evaluation.pipeline import kinds
from evaluation.segmentation import score_arrays
from tests.evaluation.segmentation.metrics.examples import exactly, example_v
from tests.support.files import nifti
from tests.support.scoring import rubric_of, score


def line(*labels):
    return nifti(np.array(labels, np.uint16).reshape(-1, 1, 1))


def dataset(labels):
    return {"dataset.json": json.dumps({"labels": labels}).encode()}


def dice_by_part(result):
    return {name: part["dice"] for name, part in result.cases[0].parts.items()}


def test_without_names_the_labels_are_those_in_the_ground_truth(score_files):
    truth = {"a.nii": line(1, 1, 0), "b.nii": line(0, 300, 4)}
    result = score_files(truth | {"a.nii": line(1, 0, 4)}, truth)
    assert dice_by_part(result) == {"1": exactly(2 / 3), "4": 0, "300": None}


def test_amos_file_names_get_amos_organs(score_files):
    parts = dice_by_part(score_files({"amos_0008.nii": line(1, 15)}, {"amos_0008.nii": line(1, 0)}))
    assert (len(parts), parts["spleen"], parts["prostate/uterus"]) == (15, 1, 0)


def test_a_ground_truth_without_any_label_has_the_label_one(score_files):
    assert dice_by_part(score_files({"a.nii": line(1)}, {"a.nii": line(0)})) == {"1": 0}


BRAIN = {"background": 0, "whole tumor": [1, 2, 3], "tumor core": [2, 3], "enhancing tumor": 3, "Ignore": 4}
BRAIN_SETTINGS = {
    "regions": {"enhancing tumor": [3], "tumor core": [3, 2], "whole tumor": [1, 2, 3]},
    "ignore_label": 4,
}


@pytest.mark.parametrize(("files", "settings"), [(dataset(BRAIN), {}), ({}, BRAIN_SETTINGS)])
def test_regions_and_an_ignore_label_come_from_nnunets_dataset_json_or_from_settings(
    score_files, files, settings
):
    truth = {"c.nii": line(1, 2, 3, 3, 4, 4, 0)} | files
    result = score_files({"c.nii": line(2, 1, 3, 2, 3, 0, 1)}, truth, **settings)
    assert list(dice_by_part(result).items()) == [
        ("whole tumor", exactly(2 * 4 / (4 + 5))),
        ("tumor core", exactly(2 * 2 / (3 + 3))),
        ("enhancing tumor", exactly(2 * 1 / (2 + 1))),
    ]
    refused = score_files({"c.nii": line(0, 0, 0, 0, 4, 4, 0)}, truth, **settings)
    assert [problem.code for problem in refused.problems] == ["undeclared-label"]


def test_a_prediction_only_on_ignored_voxels_is_empty(score_files):
    result = score_files({"c.nii": line(0, 1)}, {"c.nii": line(0, 9)}, labels={1: "a"}, ignore_label=9)
    assert (dice_by_part(result), result.metrics["dice"]) == ({"a": None}, 1)


def test_pictures_show_no_error_on_ignored_voxels(folder):
    truth, prediction = np.zeros((2, 12, 12, 12), np.uint8)
    truth[1:3, 1:3, 1] = 1
    truth[6:, 6:, 6:], prediction[6:, 6:, 6:] = 9, 2
    files = (folder({"c.nii": nifti(voxels)}) for voxels in (prediction, truth))
    [case] = score(*files, labels={1: "a", 2: "b"}, ignore_label=9).cases
    assert case.revealing["views"][0]["caption"] == "Axial slice 2 of 12: a"


def test_participants_are_told_the_labels_regions_and_ignore_label(folder):
    rubric = rubric_of(folder({"c.nii": line(1)} | dataset(BRAIN)))
    notes = kinds.load("segmentation").notes(rubric.manifest, kinds.read_settings("segmentation", {}))
    assert notes.startswith(
        "The labels are 1, 2, 3 enhancing tumor. These regions are scored, each as the union of its "
        "labels: whole tumor (1 + 2 + 3), tumor core (2 + 3), enhancing tumor (3). Voxels that the ground "
        "truth marks with 4"
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"labels": {1: "a"}, "regions": {"r": [1, 2]}},
            "regions have labels that the setting labels lacks: 2",
        ),
        ({"labels": {1: "a"}, "ignore_label": 1}, "ignore label 1 is also among the labels"),
        ({"regions": {"r": [1], "R": [2]}}, "two regions have the same name"),
        ({"regions": {"r": [0, 1]}}, "regions: Input should be greater than or equal to 1"),
        ({"metrics": ["hausdorff"]}, "metrics: Input should be 'dice', 'nsd'"),
        ({"average": "pooled"}, "choose the metric pooled_dice"),
        ({"preset": "brats"}, "preset: Input should be 'amos', 'kits23', 'brats2023-gli'"),
    ],
)
def test_settings_that_contradict_each_other_are_refused(settings, message):
    with pytest.raises(kinds.BadSettings, match=message):
        kinds.read_settings("segmentation", settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"regions": {"r": [1, 7]}},
            "regions have labels that this task does not score: 7. Its labels are 1, 2, 3",
        ),
        ({"crop_to_truth": ["aorta"]}, "crop_to_truth names aorta, but this task's regions are whole tumor"),
        ({"tolerance_mm": {"1": 2}}, "tolerance_mm names '1', which is not a region"),
    ],
)
def test_settings_that_do_not_fit_the_dataset_json_are_refused(folder, settings, message):
    with pytest.raises(BadTruth, match=message):
        rubric_of(folder({"c.nii": line(1)} | dataset(BRAIN)), **settings)


def test_a_ground_truth_that_thins_to_nothing_is_pointed_out_for_cldice(folder):
    tube = np.zeros((20, 9, 9), np.uint8)
    tube[2:18, 3:5, 3:5] = 1
    [warning] = rubric_of(folder({"c.nii": nifti(tube)}), metrics=["cldice"]).warnings
    assert "Even a perfect prediction will get a clDice of 0" in warning.message


@pytest.mark.parametrize(
    "convert", [np.asfortranarray, lambda a: a.astype(bool), lambda a: a.astype("f4").tolist()]
)
def test_arrays_of_any_type_and_order_score_alike(convert):
    case = score_arrays(*map(convert, example_v()), (1, 1, 2), metrics=["dice", "hd95"])
    assert case.metrics == case.parts["1"] == exactly({"dice": 0.645799012, "hd95": 18.466185313})


@pytest.mark.parametrize(
    ("prediction", "spacing", "settings", "message"),
    [
        (np.zeros((1, 2, 2)), (1, 1), {}, r"shapes \(2, 2\) and \(1, 2, 2\)"),
        (np.full((2, 2), 0.4), (1, 1), {}, "The prediction array holds values such as 0.4"),
        (np.zeros((2, 2)), (1, 1, 1), {}, "a positive voxel size for each of the 2 axes"),
        (np.zeros((2, 2)), 1.0, {}, "a positive voxel size"),
        (np.zeros((2, 2)), (1, 0), {}, "a positive voxel size"),
        (np.full((2, 2), 2), (1, 1), {"preset": "isles22"}, "labels that this task does not have: 2"),
        (np.zeros((2, 2)), (1, 1), {"metrics": ["pooled_dice"]}, "use the metric dice"),
        (np.zeros((2, 2)), (1, 1), {"tolerance": 2}, "tolerance"),
    ],
)
def test_arrays_that_cannot_be_scored_raise_a_value_error(prediction, spacing, settings, message):
    with pytest.raises(ValueError, match=message):
        score_arrays(np.ones((2, 2)), prediction, spacing, **settings)
