"""Which files are taken for ground truth, masks and predictions. No input is scored, and no case is lost."""

import numpy as np
import pytest

from evaluation.contract import BadTruth
from tests.evaluation.reconstruction.support import MASK, PREDICTED, TRUE, errors_of, hdf5, volume
from tests.support.label_maps import picture

GOOD, SENT, INSIDE, INPUT = volume(TRUE), volume(PREDICTED), volume(MASK), volume(3 * TRUE + 100)
MAE, MASKED_MAE = np.abs(TRUE - PREDICTED).mean(), np.abs(TRUE - PREDICTED)[MASK > 0].mean()


def files(**paths):
    """Return files by their content's name, from patterns that are filled in for the cases a1 and a2."""
    content = {"good": GOOD, "sent": SENT, "mask": INSIDE, "input": INPUT}
    return {
        f"{pattern.format(case)}.nii.gz": content[role]
        for role, pattern in paths.items()
        for case in ("a1", "a2")
    }


def maes(result):
    return {case.id: case.metrics["mae"] for case in result.cases}


def test_synthrads_folders_work_as_published(score, rubric_of):
    truth = {
        "Task1/brain/overview/1BA001_train.png": picture(MASK[0]),
        "Task1/brain/overview/1_train.xlsx": b"x",
    }
    folders = {"Task1/brain/1BA001": "mr", "Task1/pelvis/1PC007": "mr", "Task2/brain/2BA001": "cbct"}
    for folder, source in folders.items():
        truth |= {
            f"{folder}/ct.nii.gz": GOOD,
            f"{folder}/mask.nii.gz": INSIDE,
            f"{folder}/{source}.nii.gz": INPUT,
        }
    sent = {"1BA001.nii.gz": SENT, "sct_1PC007.nii.gz": GOOD, "2BA001/sct.nii.gz": GOOD}
    result = score(sent, truth, preset="synthrad2023")
    assert maes(result) == {"1BA001": MASKED_MAE, "1PC007": 0, "2BA001": 0}
    assert {
        grouping: {name: each["mae"] for name, each in named.items()}
        for grouping, named in result.groups.items()
    } == {
        "task": {"Task1": MASKED_MAE / 2, "Task2": 0},
        "anatomy": {"brain": MASKED_MAE / 2, "pelvis": 0},
        "centre": {"A": MASKED_MAE / 2, "C": 0},
    }
    rubric = rubric_of(truth, preset="synthrad2023")
    assert (rubric.warnings, rubric.ranking.metrics) == ([], ["mae", "psnr", "ssim"])


@pytest.mark.parametrize(
    ("truth", "settings", "expected"),
    [
        (files(good="{}"), {}, MAE),
        (files(good="{}", mask="masks/{}"), {}, MASKED_MAE),
        (files(good="test/{}", mask="test/{}_mask"), {}, MASKED_MAE),
        (files(good="{}", mask="masks/{}"), {"mask": "ignored"}, MAE),
        (files(good="targets/{}", input="inputs/{}"), {}, MAE),
        (files(good="{}_CT", input="{}_cbct", mask="{}_mask"), {"truth_name": "ct"}, MASKED_MAE),
        (files(good="ct_{}", input="mr_{}"), {"truth_name": "ct"}, MAE),
        (files(good="full/{}", input="low/{}"), {"truth_name": "full"}, MAE),
        (files(good="ct/{}"), {"truth_name": "ct"}, MAE),
        (files(good="{}/image", mask="{}/mask"), {}, MASKED_MAE),
        (files(good="{}", mask="inputs/{}/mask"), {"mask": "required"}, MASKED_MAE),
        (files(good="MR/{}/mr", input="MR/{}/ct") | {"notes.txt": b""}, {"truth_name": "mr"}, MAE),
    ],
)
def test_the_usual_layouts_are_understood(score, rubric_of, truth, settings, expected):
    assert maes(score(files(sent="{}"), truth, **settings)) == {"a1": expected, "a2": expected}
    assert rubric_of(truth, **settings).warnings == []


@pytest.mark.parametrize(
    ("truth", "settings", "words"),
    [
        (files(good="{}/ct", input="{}/mr"), {}, "may be an input and its ground truth. Set truth_name"),
        (files(good="{}_sharp", input="{}_blurred"), {}, "may be an input"),
        (files(good="{}", input="{}_0000"), {}, "may be an input"),
        (files(good="one/{}", input="two/{}"), {}, "may be an input"),
        ({"ann_t2.nii.gz": GOOD, "ann_t1.nii.gz": INPUT}, {}, "may be an input"),
        (files(input="{}_noisy"), {}, "is named like an input image"),
        (files(good="{}_ct", input="{}_lowdose_ct"), {"truth_name": "ct"}, "is named like an input image"),
        (files(input="inputs/{}", mask="masks/{}"), {}, "holds no image to score against"),
        (files(input="{}/mr", mask="{}/mask"), {"preset": "synthrad2023"}, "no file such as CASE/ct.nii.gz"),
        (files(input="{}_mr", mask="{}_mr_mask"), {"preset": "synthrad2023"}, "no file such as CASE/ct"),
        (files(input="mr/{}", mask="mr/masks/{}"), {"preset": "synthrad2023"}, "no file such as CASE/ct"),
        (files(good="{}", mask="{}brainmask"), {}, "a1brainmask.nii.gz is named like a mask"),
        (files(good="{}", mask="inputs/{}_mask"), {}, "lies among the inputs.*Set mask to required"),
        (files(good="{}") | {"masks/a1.npy": b"x"}, {}, "masks/a1.npy seems to be a mask"),
        (
            dict.fromkeys(["a_input.h5", "a_target.h5"], hdf5(data=TRUE)),
            {"hdf5_dataset": "data"},
            "like an input",
        ),
        (files(good="{}/ct"), {"preset": "synthrad2023"}, "There is no mask for a1, a2"),
        (files(good="{}") | {"masks/a1.nii.gz": INSIDE}, {}, "There is no mask for a2"),
        (files(mask="{}/mask") | {"a1/ct.nii.gz": GOOD}, {"truth_name": "ct"}, "no true image.*a2/mask"),
        (files(good="{}") | {"A1.nii": GOOD}, {"truth_name": "*"}, "would all belong to the case"),
    ],
)
def test_ground_truth_whose_roles_would_be_guessed_is_refused(rubric_of, truth, settings, words):
    with pytest.raises(BadTruth, match=words):
        rubric_of(truth, **settings)


def test_organizers_can_say_that_every_image_is_a_case(rubric_of):
    truth = {"1_left.nii.gz": GOOD, "1_right.nii.gz": GOOD}
    assert rubric_of(truth, truth_name="*").manifest.case_ids == ["1_left", "1_right"]


def test_a_file_that_may_be_a_lost_case_is_named(rubric_of):
    truth = files(good="{}/ct", input="{}/mr") | {"a3/mr.nii.gz": INPUT, "a4/ct.npy": b"x"}
    first, second = rubric_of(truth, truth_name="ct").warnings
    assert "belong to no case: a3/mr.nii.gz." in first.message
    assert "not scored: a4/ct.npy." in second.message


def test_an_excluded_case_is_not_read(score):
    truth = files(good="{}", mask="masks/{}") | {"broken.nii.gz": b"x"}
    assert list(maes(score(files(sent="{}"), truth, exclude=["Broken.nii.gz"]))) == ["a1", "a2"]


@pytest.mark.parametrize(
    "sent",
    [
        files(sent="out/{}_pred"),
        files(sent="{}/mr"),
        files(sent="{}/sct", input="{}/mr", mask="{}/mask"),
        files(sent="{}", input="inputs/{}") | {"a1.png": picture(MASK[0])},
    ],
)
def test_predictions_are_found_beside_other_files(score, sent):
    assert maes(score(sent, files(good="{}"))) == {"a1": MAE, "a2": MAE}


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("a", "masks/a"),
        ("a", "a_mask"),
        ("a", "a/mask"),
        ("a/a", "a/mask"),
        ("a/image", "a/mask"),
        ("ct", "mask"),
        ("truth", "mask"),
    ],
)
def test_plain_files_give_synthrads_known_values(score, image, mask):
    truth = {f"{image}.nii.gz": volume(90 * TRUE - 1100), f"{mask}.nii.gz": INSIDE}
    result = score({"a.nii.gz": volume(90 * PREDICTED - 1100)}, truth, preset="synthrad2023")
    assert result.metrics == pytest.approx(
        {"mae": 108.1640625, "psnr": 30.580737, "ssim": 0.996748816}, rel=2e-8
    )


def test_a_lone_file_is_scored_as_the_only_case_with_a_warning(score):
    result = score({"prediction.nii.gz": SENT}, {"truth.nii.gz": GOOD})
    assert maes(result) == {"truth": MAE}
    assert "It is scored as truth" in result.problems[0].message


def test_an_excluded_cases_file_is_not_taken_for_another_case(score):
    truth = {"s_1.nii.gz": GOOD, "s_1_2.nii.gz": GOOD}
    sent = {"s_1_2.nii.gz": GOOD}
    assert "no image for 1 case: s_1." in errors_of(score(sent, truth, exclude=["s_1_2"]))[0][1]
    assert maes(score(sent | {"s_1.nii.gz": SENT}, truth, exclude=["s_1_2"])) == {"s_1": MAE}


def test_a_numbered_folder_is_no_case(score):
    truth = {"1.nii.gz": GOOD, "2.nii.gz": GOOD}
    sent = {"fold_1/2.nii.gz": GOOD, "fold_1/3.nii.gz": GOOD}
    assert "no image for 1 case: 1." in errors_of(score(sent, truth))[0][1]
    assert maes(score(sent | {"1/sct.nii.gz": SENT}, truth)) == {"1": MAE, "2": 0}


def test_an_id_inside_another_id_is_no_match(score):
    truth = {"s_1.nii.gz": GOOD, "s_1_2.nii.gz": GOOD, "s_12.nii.gz": GOOD}
    sent = {"s_1_pred.nii.gz": GOOD, "s_1_2_pred.nii.gz": SENT, "s_12_pred.nii.gz": GOOD}
    assert maes(score(sent, truth)) == {"s_1": 0, "s_12": 0, "s_1_2": MAE}


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        ({"a1.nii.gz": SENT}, "no image for 1 case: a2. Send one NIfTI, MetaImage or NRRD file"),
        (files(input="{}/mr") | {"a1/sct.nii.gz": SENT}, "no image for 1 case: a2"),
        ({"a1/ct.nii.gz": SENT, "inputs/a2.nii.gz": INPUT}, "no image for 1 case: a2"),
        (files(sent="{}") | {"a1_v2.nii.gz": SENT}, "a1 has several files: a1.nii.gz, a1_v2.nii.gz"),
        (files(sent="{}/mr", input="{}/ct"), "a1 has several files"),
    ],
)
def test_a_missing_or_doubled_case_makes_the_submission_invalid(score, sent, words):
    assert words in errors_of(score(sent, files(good="{}")))[0][1]
