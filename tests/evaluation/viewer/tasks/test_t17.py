"""Adrenal washout: its rules, its scoring on both sides of each limit, and its study's ground truth."""

from itertools import product

import numpy as np
import pytest

from evaluation.viewer.imaging.shapes import Shape, box
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.rules import washout
from evaluation.viewer.tasks.t17 import TASK, AdrenalGroundTruth
from tests.evaluation.viewer import support
from tests.evaluation.viewer.tasks.small_series import block, hounsfield, series

# The nodule is 20 by 20 pixels on every slice. The delayed series runs from foot to head.
SERIES = {
    "unenhanced": series(2, 6, value=25),
    "venous": series(3, 7, top=8, value=100),
    "delayed": series(4, 8, step=5, value=50),
}
STUDY = Study([image for images in SERIES.values() for image in images])
SLICES, HU = {"unenhanced": 3, "venous": 4, "delayed": 5}, {"unenhanced": 25, "venous": 100, "delayed": 50}
GROUND_TRUTH = AdrenalGroundTruth(
    **{phase: images[0].series for phase, images in SERIES.items()},
    nodule={phase: {"slice": SLICES[phase], "hu": HU[phase]} for phase in SERIES},
    adenoma=True,
).with_masks(**{f"nodule_{phase}": block(images, np.s_[:, 20:40, 20:40]) for phase, images in SERIES.items()})
GOOD = box(22, 22, 38, 38)


def placed(numbers=(3, 4, 5), venous=(GOOD,)):
    """Each phase's credit."""
    rois = zip(SERIES.values(), numbers, ([GOOD], venous, [GOOD]), strict=True)
    drawn = {images[number - 1]: shapes for images, number, shapes in rois if number}
    parts, _ = support.mark("T17", study=STUDY, ground_truth=GROUND_TRUTH, drawn=drawn)
    return [parts[f"{phase} ROI"].credit for phase in SERIES]


def percent(values=(), **answer):
    given = {f"{phase}_hu": value for phase, value in zip(SERIES, values, strict=False)}
    return support.percent("T17", given | answer, study=STUDY, ground_truth=GROUND_TRUTH)


def test_washouts_are_those_worked_by_hand_and_none_without_enhancement():
    assert (washout.absolute(30, 100, 55), washout.relative(100, 55)) == pytest.approx((64.29, 45), abs=0.01)
    assert (washout.absolute(40, 40, 30), washout.relative(0, -5)) == (None, None)


@pytest.mark.parametrize(
    ("values", "favoured"),
    [
        ((10, 100, 100), True),
        ((10.1, 100, 100), False),
        ((20, 120, 60), True),
        ((20.1, 120.1, 60.1), True),
        ((20, 120, 60.1), False),  # Although the relative washout is 50%.
        ((40, 40, 30), False),
    ],
)
def test_adenoma_is_favoured_up_to_10_hu_or_from_60_percent(values, favoured):
    assert washout.favours_adenoma(*values) is favoured


def test_right_submission_earns_all_and_an_empty_one_or_the_example_nothing():
    assert placed() == [1, 1, 1]
    assert percent((25, 100, 50), absolute_washout=66.7, relative_washout=50, adenoma=True) == 70
    assert (
        percent()
        == support.percent("T17", TASK.example.encode(), study=STUDY, ground_truth=GROUND_TRUTH)
        == 0
    )


@pytest.mark.parametrize(
    ("shape", "credit"),
    [
        (box(20, 20, 40, 30), 1),  # 200 of the nodule's 400 pixels.
        (box(18, 20, 38, 40), 1),  # 360 of its 400 are inside.
        (box(18, 20, 37, 40), 0),  # 340 of 380.
        (box(0, 0, 64, 64), 0),
        (Shape("polygon", ((21, 30), (30, 21), (39, 30), (30, 39))), 1),  # 162 straight, 254 as a circle.
        (Shape("ellipse", ((22, 30), (38, 30), (30, 22), (30, 38))), 1),  # 208 centres are within 8.
        (Shape("ellipse", ((22.2, 30), (37.8, 30), (30, 22.2), (30, 37.8))), 0),  # 188 within 7.8.
    ],
)
def test_roi_is_nine_tenths_inside_and_covers_half(shape, credit):
    assert placed(venous=[shape]) == [1, credit, 1]


@pytest.mark.parametrize(
    ("numbers", "credits"),
    [
        ((3, 5, 5), [1, 1, 1]),
        ((3, 6, 5), [1, 0, 1]),
        ((5, 6, 3), [1, 1, 1]),  # All are two slices toward the feet.
        ((5, 6, 7), [1, 1, 0]),
        ((3, 0, 0), [1, 0, 0]),
    ],
)
def test_rois_match_if_within_a_slice_of_one_level_of_the_nodule(numbers, credits):
    assert placed(numbers) == credits


def test_a_second_roi_halves_its_phase():
    assert placed(venous=[GOOD, box(2, 2, 9, 9)]) == [1, 0.5, 1]


def test_each_mean_is_within_5_hu():
    assert percent((20, 105, 55)) == 30
    assert [percent(each) for each in ((19.9, 100, 50), (25, 105.1, 50), (25, 100, 55.1))] == [20] * 3


def test_washout_is_within_5_points_of_the_true_one():
    assert percent(absolute_washout=71.6, relative_washout=45) == 25
    assert percent(absolute_washout=71.7, relative_washout=44.9) == 0


def test_washout_may_follow_from_own_values_only_if_they_pass():
    # 20, 95 and 55 give 53.3% and 42.1%.
    assert percent((20, 95, 55), absolute_washout=48.4, relative_washout=37.2) == 55
    assert percent((20, 95, 55), absolute_washout=48.3, relative_washout=37.1) == 30
    assert percent((19, 95, 55), absolute_washout=52.6, relative_washout=42.1) == 20 + 12.5


def test_call_is_exact_and_none_is_not_no():
    assert [percent(adenoma=each) for each in (True, "yes", False, None)] == [15, 15, 0, 0]
    no = GROUND_TRUTH.model_copy(update={"adenoma": False})
    assert [
        support.percent("T17", each, study=STUDY, ground_truth=no) for each in ({}, {"adenoma": False})
    ] == [
        0,
        15,
    ]


def test_ground_truth_names_its_problems():
    assert not list(GROUND_TRUTH.find_problems(STUDY))
    fields = GROUND_TRUTH.model_dump()
    fields["nodule"]["venous"] = {"slice": 8, "hu": 20}
    masks = {name: GROUND_TRUTH.mask(name) for name in GROUND_TRUTH.MASKS}
    masks["nodule_delayed"] = block(SERIES["delayed"], np.s_[0, 5:9, 5:9])
    assert list(AdrenalGroundTruth(**fields).with_masks(**masks).find_problems(STUDY)) == [
        "venous is slice 8, which series 3 lacks",
        "the mask nodule_delayed has nothing on slice 5",
        "the venous HU must be above 0 and above the unenhanced, or there is no washout",
        "the HU values do not favour an adenoma",
    ]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 20))])
def test_pixels_have_the_ground_truth_values_and_the_call_holds_however_far_they_may_be_off(seed):
    generated = support.generate_task("T17", seed)
    ground_truth, origins = generated.ground_truth.model_dump(), set()
    for phase, (image, [oval]) in zip(SERIES, generated.drawn.items(), strict=True):
        dataset, ((left, y), (right, _), *_) = support.packed(image), oval.points
        rows, columns = np.indices((dataset.Rows, dataset.Columns)) + 0.5
        hu = hounsfield(dataset)[np.hypot(columns - (left + right) / 2, rows - y) < (right - left) / 2]
        assert hu.mean() == pytest.approx(ground_truth["nodule"][phase]["hu"], abs=3.5)
        assert phase[-5:] in dataset.SeriesDescription
        assert left > dataset.Columns / 2
        origins.add(dataset.ImagePositionPatient[0])
        assert not seed or support.dicom_errors(image) == []
    assert len(origins) == len({len(stack) for stack in generated.study.stacks}) == 3
    for u, v, d in product(*((each["hu"] - 5, each["hu"] + 5) for each in ground_truth["nodule"].values())):
        assert (u <= 10 or (v - d) / (v - u) >= 0.6) == ground_truth["adenoma"]
    assert not list(generated.ground_truth.find_problems(generated.study))
