import numpy as np
import pytest
from pydantic import ValidationError

from evaluation.viewer.imaging.study import Study
from evaluation.viewer.rules import nascet
from evaluation.viewer.tasks.t14 import CarotidGroundTruth
from tests.evaluation.viewer import standard, support
from tests.evaluation.viewer.tasks.calipers import Volume, ends_of, line, plane

HIGH, MIDDLE, LOW = (plane(2, number, (25, 0, z)) for number, z in enumerate((40, 20, 0), 1))
STUDY = Study([HIGH, MIDDLE, LOW])
GROUND_TRUTH = CarotidGroundTruth(
    series=2,
    narrowest=[(25, 0, -1), (25, 0, 1)],
    distal=[(25, 0, 20), (25, 0, 30), (29, 0, 40)],
    residual_mm=2,
    distal_mm=5,
)
ANSWER = {"residual_mm": 2, "distal_mm": 5, "stenosis_percent": 60}


def both(residual=2, distal=5, **where):
    return {LOW: [line(residual, **where)], MIDDLE: [line(distal)]}


def built(z, number=1, series=9):
    return plane(series, number, (25, 0, z), (0.8, 0, 0.6))


def credits(drawn, answer=ANSWER, files=None):
    parts, _ = support.mark("T14", answer, files, study=STUDY, ground_truth=GROUND_TRUTH, drawn=drawn)
    return [part.weight * part.credit for part in parts.values()]


@pytest.mark.parametrize(
    ("residual", "distal", "percent"), [(1.5, 5, 70), (2, 4, 50), (5, 5, 0), (0, 4, 100)]
)
def test_stenosis_is_the_share_of_the_distal_lumen_that_is_lost(residual, distal, percent):
    assert nascet.percent_stenosis(residual, distal) == percent


def test_each_grade_begins_at_its_boundary():
    grades = [nascet.grade(percent) for percent in (49.9, 50, 69.9, 70, 99.9, 100)]
    assert grades == ["mild", "moderate", "moderate", "severe", "severe", "occluded"]


def test_lines_on_source_slices_or_a_built_series_earn_all():
    assert credits(both()) == credits({built(0): [line(2)], built(25, 2): [line(5)]}) == [20, 30, 25, 25]


def test_numbers_without_lines_earn_nothing():
    assert credits(None) == credits(None, None) == [0, 0, 0, 0]


@pytest.mark.parametrize(
    ("residual", "distal", "expected"),
    [
        (2.5, 5.5, [20, 30, 25, 0]),  # 54.5%
        (1.5, 4.5, [20, 30, 25, 0]),  # 66.7%
        (2.51, 5.6, [20, 0, 0, 25]),  # 55.2%
        (1.49, 5, [20, 0, 25, 0]),
        (2, 5.51, [20, 30, 0, 25]),  # 63.7%
        (2.25, 5, [20, 30, 25, 25]),  # 55%
        (2.26, 5, [20, 30, 25, 0]),
    ],
)
def test_diameters_and_percent_have_independent_limits_as_drawn_and_as_reported(residual, distal, expected):
    said = {"residual_mm": residual, "distal_mm": distal, "stenosis_percent": 100 - 100 * residual / distal}
    assert credits(both(residual, distal)) == credits(both(), said) == expected


@pytest.mark.parametrize(("aside", "expected"), [(3, [20, 30, 25, 25]), (3.01, [10, 0, 25, 0])])
def test_a_line_must_be_within_three_millimetres_of_its_site(aside, expected):
    assert credits(both(down=aside)) == expected
    assert credits({built(1 + aside): [line(2)], MIDDLE: [line(5)]}) == expected


def test_any_level_of_the_distal_segment_will_do_but_not_the_bulb():
    assert credits({HIGH: [line(5, right=6.5)]}) == [10, 0, 25, 0]
    assert credits({built(16.9): [line(5)]}) == [0, 0, 0, 0]


def test_the_other_side_earns_nothing():
    assert credits({LOW: [line(2, right=-50)], MIDDLE: [line(5, right=-50)]}) == [0, 0, 0, 0]


@pytest.mark.parametrize(("turn", "expected"), [(45, [10, 30, 0, 0]), (45.1, [0, 0, 0, 0])])
def test_a_line_along_the_vessel_is_no_diameter(turn, expected):
    assert credits({plane(9, 1, (25, 0, 0), down=(0, 0, 1)): [line(2, turn=turn)]}) == expected


def test_twice_the_lines_halve_every_part():
    assert credits({LOW: [line(3), line(2)], MIDDLE: [line(5), line(4)]}) == [10, 15, 12.5, 12.5]


def test_a_whole_built_series_and_a_second_export_change_nothing():
    again = {built(0, series=10): [line(2, turn=180)], built(1, 2): [], built(2, 3): []}
    assert credits({built(0): [line(2)], MIDDLE: [line(5)]} | again) == [20, 30, 25, 25]


@pytest.mark.parametrize("in_millimetres", [False, True])
def test_a_report_earns_what_a_presentation_state_does(in_millimetres):
    drawn = {built(0): [line(2)], MIDDLE: [line(5.6)]}
    files = standard.as_sr(drawn, in_millimetres=in_millimetres) | support.planes_of(drawn, STUDY)
    assert credits(None, files=files) == credits(drawn) == [20, 30, 0, 25]


def test_a_line_in_millimetres_needs_no_image():
    files = standard.as_sr({built(25): [line(5)]}, in_millimetres=True)
    assert credits(None, files=files) == [10, 0, 25, 0]


def test_what_teams_see_does_not_depend_on_the_ground_truth():
    def seen(ground_truth):
        parts, output = support.mark("T14", ANSWER, study=STUDY, ground_truth=ground_truth, drawn=both())
        return (
            [(p.summary, p.limit) for p in parts.values()],
            output.problems,
            [v.submitted for v in output.views],
        )

    assert seen(GROUND_TRUTH) == seen(
        GROUND_TRUTH.model_copy(update={"narrowest": [(0, 0, 0), (0, 0, 1)], "distal_mm": 7})
    )


def test_ground_truth_names_its_problems():
    assert not list(GROUND_TRUTH.find_problems(STUDY))
    wrong = GROUND_TRUTH.model_copy(update={"distal": [(25, 0, 7), (-25, 0, 30)], "residual_mm": 5})
    assert list(wrong.find_problems(STUDY)) == [
        "distal is outside its series. Give it in LPS millimetres",
        "residual_mm is not less than distal_mm",
        "the centrelines narrowest and distal come within 6 mm of each other",
    ]
    with pytest.raises(ValidationError, match="same point twice"):
        CarotidGroundTruth.model_validate(GROUND_TRUTH.model_dump() | {"distal": [(1, 2, 3), (1, 2, 3)]})


@pytest.mark.long
@pytest.mark.parametrize("seed", range(4))
def test_the_solution_earns_all(seed):
    generated = support.generate_task("T14", seed)
    parts, output = support.mark("T14", generated.answer, seed=seed, drawn=generated.drawn)
    assert [part.credit for part in parts.values()] == [1, 1, 1, 1]
    assert not output.problems
    assert not list(generated.ground_truth.find_problems(generated.study))


@pytest.mark.long
def test_the_slices_and_planes_are_valid_dicom():
    generated = support.generate_task("T14")
    assert [support.dicom_errors(image) for image in (generated.study.images[0], *generated.drawn)] == [
        []
    ] * 3


def width(volume, centre, axis):
    """At half the way from the wall to the lumen, along rays from the centre."""
    first, second = np.linalg.svd([axis])[2][1:]
    turns, steps = np.radians(np.arange(0, 360, 10))[:, None], np.arange(0, 6, 0.01)
    rays = volume.at(centre + (np.cos(turns) * first + np.sin(turns) * second)[:, None] * steps[:, None])
    radii = steps[(rays < (rays[:, :30].mean() + 45) / 2).argmax(axis=1)]
    assert radii.std() < 0.1
    return 2 * radii.mean()


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_the_packed_pixels_confirm_the_ground_truth(seed):
    generated = support.generate_task("T14", seed)
    narrowest, distal = np.array(generated.ground_truth.narrowest), np.array(generated.ground_truth.distal)
    volume = Volume(generated.study, narrowest[0, 2] - 4, distal[-1, 2])
    residual = width(volume, narrowest[1], narrowest[2] - narrowest[0])
    assert residual == pytest.approx(generated.ground_truth.residual_mm, abs=0.12)
    for at in (0, 3, 6):
        normal = width(volume, distal[at], distal[at + 1] - distal[at])
        assert normal == pytest.approx(generated.ground_truth.distal_mm, abs=0.12)
    assert narrowest[1, 0] > volume.origin[0] + volume.steps[0] * volume.hu.shape[2] / 2 + 15
    assert volume.steps[0] <= 0.4
    for image, [shape] in generated.drawn.items():
        x, y = np.mean(shape.points, axis=0).astype(int)
        shown = support.packed(image).pixel_array[y, x] - 1024.0
        assert shown == pytest.approx(volume.at(ends_of(image, shape).mean(axis=0)[None])[0], abs=70)
