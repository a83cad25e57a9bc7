"""T10: key images and labelled arrows."""

import time

import numpy as np
import pytest
from scipy import ndimage

from evaluation.viewer.generator.exams import item
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.tasks import t10
from tests.evaluation.viewer import support
from tests.evaluation.viewer.standard import as_gsps, as_key_objects, as_sr


def image(number, series=2):
    """Pixels of 2 mm, and slices 3 mm apart."""
    header = item(
        **{"SOPClassUID": "1.2.840.10008.5.1.4.1.1.2", "SOPInstanceUID": f"1.{series}.{number}"},
        **{"SeriesInstanceUID": f"1.{series}", "SeriesNumber": series, "InstanceNumber": number},
        **{"Rows": 40, "Columns": 40, "PixelSpacing": [2, 2], "PhotometricInterpretation": "MONOCHROME2"},
        ImagePositionPatient=[-40, -30, -3 * number],
        ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
    )
    return Image(f"{series}-{number}.dcm", header, lambda: np.eye(40))


SLICES, OTHER = {number: image(number) for number in range(1, 25)}, image(4, series=3)
STUDY = Study([*SLICES.values(), OTHER])
RIGHT = [
    (4, (10, 10), "Dilated appendix"),
    (7, (14, 10), "fat stranding"),
    (12, (30, 10), "APPENDICOLITH"),
    (20, (20, 30), "free fluid"),
]
GROUND_TRUTH = t10.AppendicitisGroundTruth(
    series=2, **{key: {"slice": n, "centre": at} for key, (n, at, _) in zip(t10.LABELS, RIGHT, strict=True)}
)


def arrows(given):
    drawn = {}
    for number, tip, label in given:
        drawn.setdefault(SLICES[number], []).append(Shape("arrow", (tip, (1, 1)), label))
    return drawn


def mark(given=(), keys=(), files=None):
    """Points for key images, arrows and labels, and the task output."""
    files = as_key_objects([SLICES[number] for number in keys]) | (files or {})
    parts, output = support.mark(
        "T10", files=files, drawn=arrows(given), study=STUDY, ground_truth=GROUND_TRUTH
    )
    return [round(part.weight * part.credit, 6) for part in parts.values()], output


def test_the_right_submission_earns_everything_and_an_empty_one_nothing():
    for (points, output), expected in ((mark(RIGHT, [4, 7, 12, 20]), [30, 50, 20]), (mark(), [0, 0, 0])):
        assert (points, output.problems) == (expected, [])


@pytest.mark.parametrize(
    ("keys", "points"),
    [
        ([2, 9, 14, 18], 30),
        ([4, 7, 12, 23], 22.5),
        ([4, 7, 12, 17], 22.5),
        ([5], 7.5),  # It is near two findings, and serves one.
        ([19, 20, 21, 22], 7.5),
        ([4, 7, 12, 20, 21], 24),
        (range(1, 25), 5),
    ],
)
def test_each_finding_needs_its_own_key_image_within_two_slices(keys, points):
    assert mark(keys=keys)[0] == [points, 0, 0]


def test_selections_count_together_and_other_series_are_ignored():
    again = {"again": as_key_objects([SLICES[4], SLICES[20], OTHER])["keys.dcm"]}
    points, output = mark(RIGHT, [4, 7, 12], again)
    assert (points[0], [problem.code for problem in output.problems]) == (30, ["other-images"])


@pytest.mark.parametrize(
    ("number", "tip", "points"),
    [
        (20, (23, 34), [12.5, 5]),  # 6 and 8 mm.
        (20, (23, 34.01), [0, 0]),
        (22, (24, 30), [12.5, 5]),  # 8 mm across, and 6 mm down.
        (22, (24.01, 30), [0, 0]),
        (16, (20, 30), [0, 0]),
    ],
)
def test_a_tip_may_be_ten_millimetres_off_in_space(number, tip, points):
    assert mark([(number, tip, "fluid")])[0][1:] == points


@pytest.mark.parametrize(
    ("label", "points"),
    [("Peri-appendiceal  Fat Stranding.", 5), ("stranding", 5), ("stranding, stone", 0), ("no stranding", 0)],
)
def test_a_label_is_one_of_those_published(label, points):
    found, output = mark([(7, (16, 10), label)])
    assert found[1:] == [12.5, points]
    assert ("unlisted-label" in {problem.code for problem in output.problems}) == (not points)


def test_a_label_counts_only_on_its_own_arrow():
    assert mark([*RIGHT[:2], (12, (30, 10), "free fluid"), (20, (20, 30), "appendicolith")])[0][1:] == [
        50,
        10,
    ]


def test_an_arrow_between_two_findings_serves_the_one_that_it_names():
    assert mark([(5, (12, 10), "stranding")])[0][1:] == [12.5, 5]
    assert mark([(5, (12, 10), "stranding"), (6, (12, 10), "appendix")])[0][1:] == [25, 10]


def test_every_label_at_every_finding_does_not_pay():
    assert mark([(n, at, label) for n, at, _ in RIGHT for _, _, label in RIGHT])[0][1:] == [12.5, 5]


def test_format_and_a_second_export_change_nothing():
    drawn = arrows(RIGHT)
    assert mark(files=as_sr(drawn))[0] == mark(RIGHT, files=as_sr(drawn))[0] == [0, 50, 20]


def test_a_line_is_no_arrow_and_the_team_is_told():
    points, output = mark(files=as_gsps({SLICES[4]: [Shape("line", ((10, 10), (1, 1)))]}))
    assert (points, {problem.code for problem in output.problems}) == (
        [0, 0, 0],
        {"no-arrows", "no-key-images"},
    )


def test_the_ground_truths_slices_are_shown_only_in_secret():
    _, output = mark([(1, (5, 5), "stone")])
    assert [view.image.number for view in output.views if not view.secret] == [1]


@pytest.mark.parametrize(
    ("finding", "words"), [((25, (1, 1)), "lacks"), ((20, (41, 1)), "outside"), ((4, (1, 1)), "separate")]
)
def test_an_organizer_learns_of_ground_truth_that_cannot_be_met(finding, words):
    ground_truth = GROUND_TRUTH.model_copy(
        update={"free_fluid": t10.SignLocation(slice=finding[0], centre=finding[1])}
    )
    [fault] = ground_truth.find_problems(STUDY)
    assert words in fault


@pytest.mark.long
def test_thousands_of_arrows_earn_next_to_nothing_and_soon():
    many = [(n, (x, y), "stone") for n in SLICES for x in range(0, 40, 3) for y in range(0, 40, 3)]
    started = time.process_time()
    assert sum(mark(many)[0]) < 0.1
    assert time.process_time() - started < 10


def percent(solved, seed):
    """Of one study's solution, moved to the slices of the same numbers in this seed's."""
    study = support.generate_task("T10", seed).study
    drawn = {study.slice(2, each.number): shapes for each, shapes in solved.drawn.items()}
    return support.percent("T10", files=as_key_objects(list(drawn)), drawn=drawn, seed=seed)


@pytest.mark.long
def test_each_seed_has_a_solution_that_fails_on_the_next():
    for seed in range(12):
        generated = support.generate_task("T10", seed)
        assert not list(generated.ground_truth.find_problems(generated.study))
        assert percent(generated, seed) == 100
    assert np.mean([percent(support.generate_task("T10", seed + 1), seed) for seed in range(11)]) < 50


def around(generated, finding, reach):
    """HU on the 11 slices about a finding, within `reach` millimetres of its centre, and those distances."""
    slices = [support.packed(generated.study.slice(2, finding.slice + step)) for step in range(-5, 6)]
    hu = np.array([each.pixel_array + float(each.RescaleIntercept) for each in slices])
    (x, y), spacing = finding.centre, float(slices[0].PixelSpacing[0])
    half = round(reach / spacing)
    cut = hu[:, int(y) - half : int(y) + half + 1, int(x) - half : int(x) + half + 1]
    return cut, spacing * np.hypot(*np.ogrid[-half : half + 1, -half : half + 1])


def piece(inside):
    """The part that holds the middle."""
    pieces, _ = ndimage.label(inside)
    middle = tuple(side // 2 for side in inside.shape)
    assert inside[middle]
    return pieces == pieces[middle]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(4))
def test_the_packed_pixels_show_each_finding_where_the_ground_truth_has_it(seed):
    generated = support.generate_task("T10", seed)
    hu, away = around(generated, generated.ground_truth.appendicolith, 12)
    stone = ndimage.center_of_mass(piece(hu > 250))
    assert np.abs(stone - np.array(hu.shape) // 2).max() <= 1

    hu, away = around(generated, generated.ground_truth.dilated_appendix, 18)
    areas = piece(hu > -20).sum(axis=(1, 2)) * away[away > 0].min() ** 2
    assert abs(areas.argmax() - 5) <= 1
    assert 14 < 2 * np.sqrt(areas[5] / np.pi) < 25
    assert hu[5][away < 3].mean() < 40 < 90 < hu[5][away < 10].max()  # Fluid in an enhancing wall.

    hu, away = around(generated, generated.ground_truth.fat_stranding, 8)
    fat = np.percentile(hu[1:-1, away < 7], 25, axis=1)  # The appendix may reach into this circle.
    assert abs(fat.argmax() - 4) <= 2
    assert -70 < fat[4] < -10  # Plain fat is -97.

    hu, away = around(generated, generated.ground_truth.free_fluid, 28)
    fluid = piece(ndimage.binary_opening(np.abs(hu - 8) < 35, np.ones((1, 5, 5))))
    assert abs(hu[5][away < 4].mean() - 8) < 8
    assert abs(fluid.sum(axis=(1, 2)).argmax() - 5) <= 2
    assert np.abs(ndimage.center_of_mass(fluid[5]) - np.array(away.shape) // 2).max() <= 4
    assert not support.dicom_errors(generated.key_images[0])
