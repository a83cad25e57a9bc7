"""T18 and the clock rule on both sides of each limit, and its study against its own pixels."""

import math

import numpy as np
import pytest
from scipy import ndimage

from evaluation.viewer.generator import generate
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.tasks.t18 import pictures
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging.shapes import Shape, box, circle
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.rules.clock import clock_position, hours_apart
from evaluation.viewer.tasks.t18 import EXAMPLE, MassGroundTruth
from tests.evaluation.viewer import support
from tests.evaluation.viewer.standard import as_gsps, as_sr

# All in one series, as some makers have them.
RCC, RMLO, LCC = (
    Exam(RandomStreams(0, "hand"), "hand", "").image(
        "1.2.840.10008.5.1.4.1.1.1.2",
        7,
        number,
        (100, 100),
        np.uint8,
        lambda: np.eye(100),
        ImagerPixelSpacing=[0.5, 0.5],
        ImageLaterality=side,
        PositionerPrimaryAngle=45 if number == 2 else 0,
    )
    for number, side in enumerate("RRL", 1)
)
STUDY = Study([RCC, RMLO, LCC])
ON_CC, ON_MLO = circle((30, 30), 16), circle((60, 70), 20, 10)
ANSWER = {"clock": 12, "nipple_distance_cm": 5, "size_mm": 20}


def ground_truth(clock=12, **on_cc):
    return MassGroundTruth(
        cc=7,
        mlo=7,
        on_cc={"image": 1, "ellipse": ON_CC.points, "nipple_distance_cm": 5.2, "size_mm": 16} | on_cc,
        on_mlo={"image": 2, "ellipse": ON_MLO.points, "nipple_distance_cm": 7.5, "size_mm": 20},
        clock=clock,
    )


def mark(answer=None, drawn=None, files=None, clock=12):
    return support.mark("T18", answer, files, study=STUDY, ground_truth=ground_truth(clock), drawn=drawn)


def percent(*arguments, **options):
    return sum(part.weight * part.credit for part in mark(*arguments, **options)[0].values())


@pytest.mark.parametrize(
    ("lateral", "upward", "right", "left"),
    [
        # At 60°, the height on MLO is half the lateral offset and 0.866 of the true height.
        (0, 10, 12, 12),
        (0, -10, 6, 6),
        (20, 10, 9, 3),
        (-20, -10, 3, 9),
        (10, 20, 11, 1),
        (-10, -20, 5, 7),
        (20, 0, 8, 4),  # Level with the nipple on MLO, a lateral mass is really lower.
        (-20, 0, 2, 10),
    ],
)
def test_clock_faces_the_patient_and_allows_for_the_tilt(lateral, upward, right, left):
    assert clock_position("R", lateral=lateral, upward=upward, angle=60) == pytest.approx(right)
    assert clock_position("L", lateral=lateral, upward=upward, angle=-60) == pytest.approx(left)


@pytest.mark.parametrize(
    ("a", "b", "apart"), [(12, 1, 1), (11, 1, 2), (0, 12, 0), (3, 9, 6), (12.5, 11, 1.5)]
)
def test_hours_are_counted_the_shorter_way_round(a, b, apart):
    assert hours_apart(a, b) == hours_apart(b, a) == apart


def test_right_submission_earns_all_and_an_empty_one_nothing():
    parts, output = mark(ANSWER, {RCC: [ON_CC], RMLO: [ON_MLO]})
    assert [(part.weight, part.credit) for part in parts.values()] == [(20, 1)] * 5
    assert not output.problems
    assert percent() == 0
    assert percent(EXAMPLE) == 20


@pytest.mark.parametrize(
    ("key", "inside", "outside"),
    [
        ("clock", (1, 11, 0, 12.5, "12:30", "1:00", "11 o'clock"), (1.01, 10.99, 6, "1:01", 13, 24, -1)),
        ("nipple_distance_cm", (4.2, 6.2, 6.5, 8.5, "5.2 cm"), (4.19, 6.21, 6.49, 8.51, 52)),
        ("size_mm", (17, 23, "20 mm"), (16.99, 23.01, 2)),
    ],
)
def test_each_value_is_held_to_its_limit(key, inside, outside):
    assert [percent({key: value}) for value in inside] == [20] * len(inside)
    assert [percent({key: value}) for value in outside] == [0] * len(outside)


def test_clock_of_the_other_breast_is_wrong():
    assert (percent({"clock": 10}, clock=10), percent({"clock": 2}, clock=10)) == (20, 0)


def test_distance_in_millimetres_is_not_read_as_centimetres():
    assert [percent({"nipple_distance_cm": value}) for value in ("5.2 mm", "52 mm")] == [0, 20]


@pytest.mark.parametrize(("share", "expected"), [(0.5, 20), (0.499, 0), (2, 20), (2.004, 0)])
def test_ellipse_overlaps_by_half(share, expected):
    """Of two about one centre, the IoU is the ratio of their areas."""
    assert percent(drawn={RMLO: [circle((60, 70), 20 * share**0.5, 10 * share**0.5)]}) == expected


def test_order_of_an_ellipses_axes_does_not_matter_but_their_direction_does():
    assert percent(drawn={RMLO: [Shape("ellipse", ON_MLO.points[::-1])]}) == 20
    assert percent(drawn={RMLO: [circle((60, 70), 10, 20)]}) == 0  # The IoU is 0.42.


def test_surplus_ellipses_divide_their_views_credit_and_lines_do_not():
    guesses = [ON_CC, *(circle((80, y), 9) for y in (10, 40, 70))]
    assert percent(drawn={RCC: guesses, RMLO: [ON_MLO, Shape("line", ((1, 1), (9, 9)))]}) == 25


@pytest.mark.parametrize(
    ("drawn", "codes"),
    [
        ({LCC: [ON_CC]}, ["other-series"]),
        ({RCC: [ON_MLO], RMLO: [ON_CC]}, []),
        ({RCC: [box(14, 14, 46, 46)]}, ["saved-shapes"]),
        ({RCC: [circle((30, 30), 0)]}, []),
    ],
)
def test_wrong_side_view_or_shape_earns_nothing(drawn, codes):
    parts, output = mark(drawn=drawn)
    assert not any(part.credit for part in parts.values())
    assert [problem.code for problem in output.problems] == codes


def test_format_and_a_second_export_change_nothing():
    drawn = {RCC: [ON_CC], RMLO: [ON_MLO]}
    assert percent(files=as_sr(drawn)) == percent(files=as_sr(drawn) | as_gsps(drawn)) == 40


@pytest.mark.parametrize(
    ("on_cc", "words"),
    [
        ({"image": 4}, "lacks"),
        ({"image": 3}, "not on the right"),
        ({"image": 2}, "same image"),
        ({"ellipse": circle((130, 30), 16).points}, "outside"),
        ({"ellipse": box(14, 14, 46, 46).points}, "do not cross"),
        ({"size_mm": 1.6}, "an ellipse of 16 mm"),
    ],
)
def test_inconsistent_ground_truth_is_named(on_cc, words):
    [fault] = ground_truth(**on_cc).find_problems(STUDY)
    assert words in fault


def test_mlo_without_its_angle_is_named():
    swapped = ground_truth().model_copy(
        update={"on_cc": ground_truth().on_mlo, "on_mlo": ground_truth().on_cc}
    )
    [fault] = swapped.find_problems(STUDY)
    assert "PositionerPrimaryAngle" in fault


def measured(image, sighting):
    """The mass's centre and size, and the nipple, in millimetres on the packed file."""
    file = support.packed(image)
    step, pixels = float(file.ImagerPixelSpacing[0]), ndimage.gaussian_filter(file.pixel_array / 4095, 2)
    x, y = np.mean(sighting.ellipse, axis=0)
    # Along each ray from a point in the mass, its edge is the steepest fall.
    turns, reach = np.linspace(0, 2 * np.pi, 72, endpoint=False)[:, None], np.arange(115)
    rays = ndimage.map_coordinates(pixels, (y + reach * np.sin(turns), x + reach * np.cos(turns)), order=1)
    falls = np.diff(ndimage.gaussian_filter(rays, (1, 1.5), mode=("wrap", "nearest")))
    radii = ndimage.median_filter(falls.argmin(axis=1), 9, mode="wrap")[:, None]
    rim = step * np.hstack([x + radii * np.cos(turns), y + radii * np.sin(turns)])
    # The nipple stands out from the skin's smooth front.
    front = (pixels[500:1300] > 0.05).argmax(axis=1)
    near = front.argmin() + np.arange(-200, 200)
    skin = np.polyval(np.polyfit(near, front[near], 2), near)
    row = 500 + near[ndimage.gaussian_filter1d(skin - front[near], 15).argmax()]
    column = front[[row - 545, row - 455]].mean()
    size = np.linalg.norm(rim[:, None] - rim, axis=2).max()
    return (rim.min(axis=0) + rim.max(axis=0)) / 2, size, step * np.array([column, row]), pixels, file


def slope_of_the_muscle(pixels):
    """Its edge is the straight line across which the top of the image brightens most, in columns per row."""
    rises, rows = np.gradient(pixels, axis=1), np.arange(0, 500, 5)
    lines = [(start, slope) for start in range(500, 950, 2) for slope in np.arange(0.1, 0.6, 0.01)]
    return max(lines, key=lambda line: rises[rows, (line[0] + line[1] * rows).astype(int) % 1080].sum())[1]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(4))
def test_ground_truth_is_what_the_pixels_and_the_header_give(seed):
    generated, offsets = support.generate_task("T18", seed), {}
    for name, (image, sighting) in generated.ground_truth.views(generated.study).items():
        centre, size, nipple, pixels, file = measured(image, sighting)
        assert (file.ImageLaterality, file.ViewPosition, file.PatientOrientation[0]) == ("R", name, "P")
        assert centre == pytest.approx(0.15 * np.mean(sighting.ellipse, axis=0), abs=1.2)
        assert size == pytest.approx(sighting.size_mm, abs=2)
        assert math.dist(centre, nipple) / 10 == pytest.approx(sighting.nipple_distance_cm, abs=0.4)
        slope = slope_of_the_muscle(pixels) if name == "MLO" else 0
        offsets[name] = (centre - nipple) @ (-slope, -1) / math.hypot(slope, 1)
    # On CC the rows run to the patient's left, so up is lateral.
    tilt = math.radians(file.PositionerPrimaryAngle)
    lateral, up = np.linalg.solve([[1, 0], [math.cos(tilt), math.sin(tilt)]], [offsets["CC"], offsets["MLO"]])
    hand = math.radians(30 * generated.ground_truth.clock)
    assert (up * math.cos(hand) - lateral * math.sin(hand)) / math.hypot(up, lateral) > math.cos(math.pi / 12)


@pytest.mark.long
def test_four_views_are_valid_mammograms():
    generated = support.generate_task("T18")
    assert [support.dicom_errors(image) for image in generated.study.images] == [[]] * 4
    assert [picture.height for picture in pictures(generated)] == [400, 400]


@pytest.mark.long
def test_solution_suits_its_own_seed_alone():
    all_made = [generate.make("T18", seed) for seed in range(20)]
    for generated in all_made:
        assert not list(generated.ground_truth.find_problems(generated.study))
        for image in generated.study.images:  # The pictures of a result need no real pixels.
            object.__setattr__(image, "load", lambda: np.eye(8))
    borrowed = []
    for generated, other in zip(all_made, all_made[1:] + all_made[:1], strict=True):
        own = {"study": generated.study, "ground_truth": generated.ground_truth}
        assert support.percent("T18", generated.answer, drawn=generated.drawn, **own) == 100
        moved = {generated.study.slice(image.series, 1): shapes for image, shapes in other.drawn.items()}
        borrowed.append(support.percent("T18", other.answer, drawn=moved, **own))
    assert np.mean(borrowed) < 50
