"""T02 on both sides of each limit, and its study against its pixels."""

import json

import numpy as np
import pytest
from scipy import ndimage

from evaluation.viewer.generator import generate
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.tasks import t02
from tests.evaluation.viewer import standard, support
from tests.evaluation.viewer.tasks.lung_support import block, diameters, hounsfield, line, moved_to, stack

IMAGES, OTHERS = stack(3, 7), stack(4, 1)
STUDY = Study([*IMAGES, *OTHERS])
# The nodule fills columns and rows 40 to 59 of slices 2 to 6.
GROUND_TRUTH = t02.NoduleGroundTruth(series=3, slice=4, diameter_mm=10).with_masks(
    nodule=block(IMAGES, 2, 6, 40, 40)
)
ANSWER = {"series": 3, "slice": 4, "diameter_mm": 10, "window_width": 1500, "window_level": -600}
RIGHT = line(50, 50, 10)


def mark(lines=None, files=None, ground_truth=GROUND_TRUTH, **changes):
    drawn = {IMAGES[n - 1]: shapes for n, shapes in ({4: [RIGHT]} if lines is None else lines).items()}
    return support.mark("T02", ANSWER | changes, files, study=STUDY, ground_truth=ground_truth, drawn=drawn)


def percent(*arguments, **changes):
    return round(sum(part.weight * part.credit for part in mark(*arguments, **changes)[0].values()), 6)


def test_right_answer_earns_all_and_its_window_is_self_reported():
    parts, output = mark()
    assert [(part.weight, part.credit) for part in parts.values()] == [(15, 1), (40, 1), (30, 1), (15, 1)]
    assert (parts["window"].doubt, parts["window"].evidence) == ("self-reported", "declared")
    assert not output.problems


@pytest.mark.parametrize("answer", [None, t02.EXAMPLE])
def test_empty_submission_and_example_earn_nothing_and_show_no_ground_truth(answer):
    parts, output = support.mark("T02", answer, study=STUDY, ground_truth=GROUND_TRUTH)
    assert not any(part.credit for part in parts.values())
    assert all(view.secret for view in output.views if view.image.number == 4)


@pytest.mark.parametrize("change", [{"window_width": 1501}, {"window_level": 600}, {"window_level": None}])
def test_other_window_loses_its_part(change):
    assert percent(**change) == 85


@pytest.mark.parametrize(
    ("saved", "reported", "image", "credit", "doubt"),
    [
        ((-600, 1500), 400, IMAGES[3], 1, ""),
        ((40, 400), 1500, IMAGES[3], 0, ""),
        ((40, 400), 1500, OTHERS[0], 1, "self-reported"),
    ],
)
def test_window_that_is_saved_for_the_series_overrules_the_report(saved, reported, image, credit, doubt):
    part = mark({}, standard.as_gsps({image: []}, window=saved), window_width=reported)[0]["window"]
    assert (part.credit, part.doubt) == (credit, doubt)


@pytest.mark.parametrize(("number", "expected"), [(2, 60), (3, 100), (5, 100), (6, 60)])
def test_slice_may_be_one_off(number, expected):
    assert percent({number: [RIGHT]}, slice=number) == expected


@pytest.mark.parametrize(("number", "expected"), [(5, 100), (6, 45)])
def test_line_may_be_one_slice_from_the_reported_one(number, expected):
    assert percent({number: [RIGHT]}) == expected


def test_other_series_loses_the_nodule():
    assert percent(series=4) == 60


def test_ground_truth_may_name_its_series_by_uid():
    assert percent(ground_truth=GROUND_TRUTH.model_copy(update={"series": "1.3"})) == 100


@pytest.mark.parametrize(("x", "expected"), [(39.9, 60), (40.1, 100), (59.9, 100), (60.1, 60)])
def test_middle_of_the_line_must_be_in_the_nodule(x, expected):
    assert percent({4: [line(x, 50, 10)]}) == expected


@pytest.mark.parametrize(("size", "expected"), [(8.99, 70), (9, 100), (11, 100), (11.01, 70)])
def test_diameter_may_be_one_millimetre_off(size, expected):
    assert percent({4: [line(50, 50, size)]}, diameter_mm=size) == expected


@pytest.mark.parametrize(("size", "expected"), [(9.49, 85), (9.5, 100), (10.5, 100), (10.51, 85)])
def test_line_must_agree_with_the_report(size, expected):
    assert percent({4: [line(50, 50, size, 30)]}) == expected


def test_submission_without_a_line_keeps_window_and_diameter():
    assert percent({}) == 45


def test_lines_that_cover_the_slice_share_the_credit():
    assert percent({4: [line(x, 50, 10) for x in (10, 30, 50, 70, 90)]}) == 15 + 40 / 5 + 30 + 15 / 5


def test_line_on_a_far_slice_halves_only_the_saved_line():
    assert percent({4: [RIGHT], 1: [RIGHT]}) == 92.5


def test_line_counts_once_in_any_format_and_direction():
    back = {IMAGES[3]: [Shape("line", RIGHT.points[::-1])]}
    assert percent(files=standard.as_sr(back)) == 100
    assert percent({}, standard.as_sr(back, in_millimetres=True)) == 100


@pytest.mark.parametrize(
    ("number", "faults"),
    [(4, []), (1, ["the nodule's mask does not reach slice 1"]), (8, ["the series has no slice 8"])],
)
def test_ground_truth_slice_must_show_the_nodule(number, faults):
    assert list(GROUND_TRUTH.model_copy(update={"slice": number}).find_problems(STUDY)) == faults


@pytest.mark.long
def test_only_a_seeds_own_solution_scores_well():
    seeds = [generate.make("T02", seed) for seed in range(12)]
    median = json.loads(seeds[0].answer) | {"series": 4, "slice": 65, "diameter_mm": 15.5}
    crossed, constant = [], []
    for generated, other in zip(seeds, np.roll(seeds, 1), strict=True):
        given = {"study": generated.study, "ground_truth": generated.ground_truth}
        parts, output = support.mark("T02", generated.answer, drawn=generated.drawn, **given)
        assert all(part.credit == 1 for part in parts.values())
        assert not [*output.problems, *generated.ground_truth.find_problems(generated.study)]
        crossed.append(support.percent("T02", other.answer, drawn=moved_to(other, generated), **given))
        constant.append(support.percent("T02", median, **given))
    assert max(np.mean(crossed), np.mean(constant)) < 50


@pytest.mark.long
@pytest.mark.parametrize("seed", [0, 1])
def test_ground_truth_is_the_largest_solid_blob_in_the_pixels_by_over_two_millimetres(seed):
    generated = support.generate_task("T02", seed)
    hu, header = (
        np.stack([hounsfield(image) for image in generated.study.images]),
        generated.study.images[0].header,
    )
    spacing, labels, blobs = float(header.PixelSpacing[0]), ndimage.label(hu > -415)[0], []
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        blob, (deep, tall, wide) = labels[box] == label, labels[box].shape
        if min(tall, wide) > 4 and max(3 * deep, tall, wide) < 45 and blob.mean() > 0.3:
            index = blob.sum(axis=(1, 2)).argmax()
            row, column = np.add(ndimage.center_of_mass(blob[index]), (box[1].start, box[2].start))
            index += box[0].start
            blobs.append((diameters(hu[index], row, column, -415, spacing)[0], index, row, column))
    second, (size, index, row, column) = sorted(blobs)[-2:]
    assert spacing <= 0.7
    assert size == pytest.approx(generated.ground_truth.diameter_mm, abs=0.4)
    assert size - second[0] > 2
    assert index + 1 == generated.ground_truth.slice
    corner = np.array(generated.study.images[index].header.ImagePositionPatient, float)
    assert generated.ground_truth.mask("nodule").centre == pytest.approx(
        corner + np.multiply([column, row, 0], spacing), abs=0.5
    )
    assert support.dicom_errors(generated.study.images[index]) == []
