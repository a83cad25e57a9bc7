"""The cyst: its scoring on both sides of each limit, and its study's ground truth."""

import time

import numpy as np
import pytest
from scipy import ndimage

from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.shapes import Shape, box, circle
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.scoring.outlines import mask_sections
from evaluation.viewer.submission.saved_shapes import PlacedShape
from evaluation.viewer.submission.task_output import TaskOutput
from evaluation.viewer.tasks.t09 import TASK, CystGroundTruth
from tests.evaluation.viewer import support
from tests.evaluation.viewer.tasks.small_series import block, hounsfield, piece, series

# The cyst is 23 by 10 pixels on slices 3 to 6: 920 voxels of 5 mm³.
IMAGES, OTHERS = series(2, 8), series(3, 8)
STUDY = Study(IMAGES + OTHERS)
GROUND_TRUTH = CystGroundTruth(series=2, first_slice=3, last_slice=6, volume_ml=4.6).with_masks(
    cyst=block(IMAGES, np.s_[2:6, 10:20, 10:33])
)
WHOLE = box(10, 10, 33, 20)


def outline(drawn, ground_truth=GROUND_TRUTH):
    """With shapes as they come from the readers, since no standard object holds a brush mask."""
    output = TaskOutput(None, [], TASK.blank, STUDY)
    output.drawn = [PlacedShape(image, shape) for image, shapes in drawn.items() for shape in shapes]
    return TASK.verify(output, ground_truth)[0], [problem.code for problem in output.problems]


def on_cyst(*shapes):
    return dict.fromkeys(IMAGES[2:6], shapes)


def brush(left, width):
    return Shape("mask", ((left, 10),), bitmap=np.ones((10, width), bool))


def test_right_submission_earns_all_and_an_empty_one_nothing():
    answer = {"volume_ml": 4.6, "first_slice": 3, "last_slice": 6}
    assert support.percent("T09", answer, study=STUDY, ground_truth=GROUND_TRUTH, drawn=on_cyst(WHOLE)) == 100
    assert support.percent("T09", study=STUDY, ground_truth=GROUND_TRUTH) == 0


def test_dice_passes_at_its_limit_and_fails_a_pixel_below():
    drawn = on_cyst(brush(10, 17))  # 2 * 17 / (17 + 23) is 0.85.
    assert outline(drawn)[0].credit == 1
    assert (
        outline(drawn | {IMAGES[0]: [Shape("mask", ((0, 0),), bitmap=np.ones((1, 1), bool))]})[0].credit == 0
    )


def test_dice_is_over_the_volume_so_missed_and_surplus_slices_cost():
    assert outline(dict.fromkeys(IMAGES[2:5], (WHOLE,)))[0].ground_truth == "Dice 0.857"  # 6 / 7
    assert outline(dict.fromkeys(IMAGES[1:7], (WHOLE,)))[0].ground_truth == "Dice 0.800"  # 8 / 10
    assert outline(on_cyst(WHOLE, box(0, 0, 64, 64)))[0].credit == 0


def test_shapes_on_a_slice_are_united_whatever_their_kind():
    part, _ = outline(on_cyst(box(10, 10, 25, 20), brush(20, 13), circle((20, 15), 4)))
    assert part.ground_truth == "Dice 1.000"


def test_four_points_on_a_round_cyst_count_as_the_spline_through_them():
    y, x = np.indices((64, 64)) + 0.5
    disc = GROUND_TRUTH.with_masks(cyst=block(IMAGES, (slice(2, 6), np.hypot(x - 32, y - 32) < 20)))
    # Straight, they hold 2 / π of it, for a Dice of 0.78.
    assert outline(on_cyst(Shape("polygon", ((12, 32), (32, 12), (52, 32), (32, 52)))), disc)[0].credit == 1


def test_open_outlines_and_those_on_another_series_earn_nothing_and_are_warned_of():
    part, warnings = outline(on_cyst(Shape("polyline", WHOLE.points)))
    assert (part.credit, warnings) == (0, ["open-outline"])
    part, warnings = outline(dict.fromkeys(OTHERS[2:6], (WHOLE,)))
    assert (part.credit, warnings) == (0, ["saved-shapes"])


@pytest.mark.parametrize(
    ("count", "corners"), [(10_000, 3), (1, 300), pytest.param(1, 250_000, marks=pytest.mark.long)]
)
def test_heaps_of_outlines_and_scribbles_are_scored_quickly(count, corners):
    scribble = Shape(
        "polygon", tuple(map(tuple, np.random.default_rng(0).uniform(0, 64, (corners, 2)).tolist()))
    )
    start = time.process_time()
    assert outline({IMAGES[3]: [scribble] * count})[0].credit == 0
    assert time.process_time() - start < 3


@pytest.mark.parametrize(
    ("first", "last", "credit"),
    [(2, 7, 20), (4, 5, 20), (7, 2, 20), (1, 6, 0), (5, 6, 0), (3, 8, 0), (3, 4, 0), (3, None, 0)],
)
def test_range_needs_both_ends_within_a_slice_in_either_order(first, last, credit):
    assert (
        support.percent(
            "T09", {"first_slice": first, "last_slice": last}, study=STUDY, ground_truth=GROUND_TRUTH
        )
        == credit
    )


@pytest.mark.parametrize(("volume", "credit"), [(4.14, 40), (4.13, 0), (5.06, 40), (5.07, 0)])
def test_volume_is_within_a_tenth(volume, credit):
    assert support.percent("T09", {"volume_ml": volume}, study=STUDY, ground_truth=GROUND_TRUTH) == credit


def test_mask_on_a_grid_of_its_own_gives_the_same_sections():
    own = GROUND_TRUTH.mask("cyst")
    turned = np.array([[0, 0, 1, 0], [1, 0, 0, 0], [0, -1, 0, 7], [0, 0, 0, 1]])
    found = mask_sections(Mask(own.voxels[::-1].transpose(2, 0, 1), own.affine @ turned), IMAGES)
    assert list(found) == IMAGES[2:6]
    assert all(np.array_equal(section, own.voxels[2]) for section in found.values())


def test_ground_truth_names_its_problems():
    assert not list(GROUND_TRUTH.find_problems(STUDY))
    assert list(GROUND_TRUTH.model_copy(update={"last_slice": 9, "volume_ml": 46}).find_problems(STUDY)) == [
        "last_slice is slice 9, which series 2 lacks",
        "the mask is on slices 3 to 6, not 3 to 9",
        "the mask holds 4.6 mL, not 46 mL",
    ]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(5))
def test_water_in_the_pixels_has_the_ground_truth_volume_and_range_and_horos_own_sum_passes(seed):
    generated = support.generate_task("T09", seed)
    ground_truth, images = generated.ground_truth, generated.study.images
    datasets = [
        support.packed(image) for image in images[ground_truth.first_slice - 4 : ground_truth.last_slice + 3]
    ]
    widest = list(generated.drawn)[len(generated.drawn) // 2]
    x, y = np.mean(generated.drawn[widest][0].points, axis=0).astype(int)
    hu = ndimage.gaussian_filter(
        [hounsfield(each)[y - 45 : y + 45, x - 45 : x + 45] for each in datasets], 0.4
    )
    # Between fat and cortex lies a thin band of water's value, which the opening removes.
    core = piece(ndimage.binary_opening(np.abs(hu - 8) < 25, iterations=3), (len(hu) // 2, 45, 45))
    cyst = ndimage.binary_dilation(core, np.ones((3, 3, 3))) & (hu > -45) & (hu < 85)
    pixel, step = float(datasets[0].PixelSpacing[0]), datasets[0].SliceLocation - datasets[1].SliceLocation
    shown = np.flatnonzero(ndimage.binary_erosion(cyst, np.ones((1, 5, 5))).any(axis=(1, 2)))
    areas = cyst[shown].sum(axis=(1, 2)) * pixel**2
    assert areas.sum() * step / 1000 == pytest.approx(ground_truth.volume_ml, rel=0.03)
    assert (areas[1:] + areas[:-1]).sum() / 2 * step / 1000 == pytest.approx(ground_truth.volume_ml, rel=0.06)
    ends = [datasets[index].InstanceNumber for index in shown[[0, -1]]]
    assert ends == pytest.approx([ground_truth.first_slice, ground_truth.last_slice], abs=1)
    assert len(shown) >= 10
    assert x > datasets[0].Columns / 2
    assert support.dicom_errors(widest) == list(ground_truth.find_problems(generated.study)) == []
