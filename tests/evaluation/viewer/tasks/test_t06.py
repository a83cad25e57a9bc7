import json

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import ndimage

from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.tasks.t06 import RootGroundTruth
from tests.evaluation.viewer import standard, support
from tests.evaluation.viewer.tasks.calipers import Volume, ends_of, line, longest, plane

STUDY = Study([plane(2, number, (0, 0, z)) for number, z in enumerate((20, 0, -20), 1)])
# The axis leans 30° toward the patient's right.
AXIS = np.array([-0.5, 0, 0.75**0.5])
GROUND_TRUTH = RootGroundTruth(
    series=2,
    axis=tuple(2 * AXIS),
    sinus_centre=(0, 0, 0),
    junction_centre=tuple(14 * AXIS),
    sinus_mm=36,
    junction_mm=28,
)
ANSWER = {"sinus_mm": 36, "junction_mm": 28}


def cut(height, lean=30, number=1, series=9, flip=1):
    right = np.cos(np.radians(lean)), 0, np.sin(np.radians(lean))
    return plane(series, number, height * AXIS, right, (0, flip, 0))


def both(sinus=36, junction=28, height=0, lean=30, **where):
    return {cut(height, lean): [line(sinus, **where)], cut(14, lean, 2): [line(junction)]}


def percent(drawn, answer=ANSWER, files=None):
    return support.percent("T06", answer, files, study=STUDY, ground_truth=GROUND_TRUTH, drawn=drawn)


def test_two_right_planes_and_lines_earn_all_without_a_warning():
    parts, output = support.mark("T06", ANSWER, study=STUDY, ground_truth=GROUND_TRUTH, drawn=both())
    assert [(part.weight, part.credit) for part in parts.values()] == [(35, 1), (40, 1), (25, 1)]
    assert not output.problems


def test_numbers_without_lines_earn_nothing():
    assert percent(None) == percent(None, None) == 0


@pytest.mark.parametrize(("lean", "expected"), [(40, 100), (40.1, 65), (20, 100), (19.9, 65)])
def test_the_normal_may_be_ten_degrees_off(lean, expected):
    assert percent(both(lean=lean)) == expected


def test_the_sign_of_the_normal_is_ignored():
    assert percent({cut(0, flip=-1): [line(36, turn=180)], cut(14, number=2): [line(28)]}) == 100


def test_one_plane_of_two_at_a_wrong_tilt_halves_the_orientation():
    assert percent({cut(0): [line(36)], cut(14, 45, 2): [line(28)]}) == 82.5


@pytest.mark.parametrize(
    ("sinus", "junction", "expected"), [(38, 26, 100), (38.01, 30, 60), (34, 25.99, 75), (28, 36, 35)]
)
def test_the_line_and_the_report_must_each_be_within_two_millimetres(sinus, junction, expected):
    assert percent(both(sinus, junction)) == expected
    assert percent(both(), {"sinus_mm": sinus, "junction_mm": junction}) == expected


@pytest.mark.parametrize(("height", "expected"), [(5, 100), (5.01, 60), (-5, 100), (-5.01, 60)])
def test_the_level_is_measured_along_the_axis(height, expected):
    # At -5.01 the line's z is only -4.3.
    assert percent(both(height=height)) == expected


@pytest.mark.parametrize(("aside", "expected"), [(12, 100), (12.01, 60)])
def test_a_line_beside_the_root_does_not_count(aside, expected):
    assert percent(both(right=aside)) == expected


@pytest.mark.parametrize(("turn", "expected"), [(-15, 40), (-15.1, 0)])
def test_a_line_along_the_root_is_no_diameter(turn, expected):
    # In a coronal plane, a line that falls 15° toward the left is 45° from the root's level.
    assert percent({plane(9, 1, (0, 0, 0), down=(0, 0, 1)): [line(36, turn=turn)]}) == expected


def test_a_line_on_a_source_slice_earns_its_diameter_but_no_orientation():
    parts, output = support.mark(
        "T06", ANSWER, study=STUDY, ground_truth=GROUND_TRUTH, drawn={STUDY.images[1]: [line(36)]}
    )
    assert [part.credit for part in parts.values()] == [0, 1, 0]
    assert {problem.code for problem in output.problems} == {"no-plane", "saved-shapes"}


def test_twice_the_lines_halve_the_diameters():
    drawn = {cut(0): [line(36), line(30)], cut(14, number=2): [line(28), line(22)]}
    assert percent(drawn) == 35 + 65 / 2


def test_many_tilts_share_the_orientation_whether_or_not_they_hold_the_line():
    fan = {cut(0, lean, lean + 1): [] for lean in (0, 15, 45, 60)}
    assert percent(fan | {cut(0, number=99): []}) == 35 / 5
    assert percent(fan | {cut(0, number=99): [line(36, turn=90)]}) == 35 / 5 + 40


def test_a_right_plane_without_a_line_does_not_mend_wrong_ones_with_lines():
    assert percent(both(lean=45) | {cut(7, number=3): []}) == 65


def test_a_whole_series_and_a_second_export_change_nothing():
    drawn = {cut(0): [line(36)], cut(14, 45, 2): [line(28)]}
    series = {cut(height, number=9 + height): [] for height in (-4, 4, 8)}
    assert percent(drawn | series | {cut(0, series=10): [line(36, turn=180)]}) == 82.5


@pytest.mark.parametrize("in_millimetres", [False, True])
def test_a_report_earns_what_a_presentation_state_does(in_millimetres):
    drawn = {cut(0): [line(36, turn=90)], cut(14, 45, 2): [line(28)]}
    files = standard.as_sr(drawn, in_millimetres=in_millimetres) | support.planes_of(drawn, STUDY)
    assert percent(None, files=files) == percent(drawn) == 82.5


def test_what_teams_see_does_not_depend_on_the_ground_truth():
    def seen(ground_truth):
        parts, output = support.mark("T06", ANSWER, study=STUDY, ground_truth=ground_truth, drawn=both())
        return (
            [(p.summary, p.limit) for p in parts.values()],
            output.problems,
            [v.submitted for v in output.views],
        )

    assert seen(GROUND_TRUTH) == seen(
        GROUND_TRUTH.model_copy(update={"axis": (0, 1, 0), "sinus_centre": (0, 30, 0)})
    )


def test_a_line_of_no_length_earns_nothing():
    assert percent({cut(0): [Shape("line", ((8, 8), (8, 8)))]}) == 35


def test_ground_truth_names_its_problems():
    assert not list(GROUND_TRUTH.find_problems(STUDY))
    assert list(
        GROUND_TRUTH.model_copy(update={"sinus_centre": (0, 0, -22), "axis": (1, 0, 0)}).find_problems(STUDY)
    ) == [
        "sinus_centre is outside its series. Give it in LPS millimetres",
        "axis is 30° or more off the line from sinus_centre to junction_centre",
    ]
    with pytest.raises(ValidationError, match="must be a direction"):
        RootGroundTruth.model_validate(GROUND_TRUTH.model_dump() | {"axis": (0, 0, 0)})


@pytest.mark.long
@pytest.mark.parametrize("seed", range(4))
def test_the_solution_earns_all(seed):
    generated = support.generate_task("T06", seed)
    parts, output = support.mark("T06", generated.answer, seed=seed, drawn=generated.drawn)
    assert [part.credit for part in parts.values()] == [1, 1, 1]
    assert not output.problems
    assert not list(generated.ground_truth.find_problems(generated.study))


@pytest.mark.long
def test_the_slices_and_planes_are_valid_dicom():
    generated = support.generate_task("T06")
    assert [support.dicom_errors(image) for image in (generated.study.images[0], *generated.drawn)] == [
        []
    ] * 3


@pytest.mark.long
@pytest.mark.parametrize("seed", [0, 1])
def test_the_packed_pixels_confirm_the_ground_truth(seed):
    generated = support.generate_task("T06", seed)
    ground_truth, axis = generated.ground_truth, np.array(generated.ground_truth.axis)
    sinus, junction = np.array(ground_truth.sinus_centre), np.array(ground_truth.junction_centre)
    volume = Volume(generated.study, sinus[2] - 28, junction[2] + 30)
    widths = [longest(volume.rim(sinus + step * axis, axis, 30)) for step in (-4, 0, 4)]
    rims = [volume.rim(junction + step * axis, axis, 30) for step in (-5, 0, 5, 12)]
    assert widths[1] == max(widths) == pytest.approx(ground_truth.sinus_mm, abs=0.7)
    assert longest(rims[1]) == min(map(longest, rims)) == pytest.approx(ground_truth.junction_mm, abs=0.7)
    rise = rims[3].mean(axis=0) - rims[1].mean(axis=0)
    assert rise @ axis / np.linalg.norm(rise) > np.cos(np.radians(2))
    for (image, [shape]), mm in zip(
        generated.drawn.items(), json.loads(generated.answer).values(), strict=True
    ):
        assert np.linalg.norm(np.subtract(*ends_of(image, shape))) == pytest.approx(mm, abs=0.01)
        beside = np.array(shape.points) + np.subtract(*shape.points) * [[-1], [1]] * 1.5 / mm
        outside = np.array(shape.points) * 2 - beside
        hu = support.packed(image).pixel_array - 1024.0
        assert ndimage.map_coordinates(hu, beside.T[::-1] - 0.5, order=1).min() > 280
        assert ndimage.map_coordinates(hu, outside.T[::-1] - 0.5, order=1).max() < 130
