"""T07 on both sides of each limit, and its study against its own pixels."""

import json

import numpy as np
import pytest
from scipy import ndimage

from evaluation.viewer.generator import generate
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.tasks.t07 import pictures
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.tasks.t07 import EXAMPLE, NewLesionGroundTruth
from tests.evaluation.viewer import support
from tests.evaluation.viewer.standard import as_gsps, as_sr


def series(number, date):
    """Pixels are 0.5 mm wide and 1 mm high."""
    exam = Exam(RandomStreams(0, "hand"), date, "", StudyDate=date)
    tags = {"PixelSpacing": [1, 0.5], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "SliceThickness": 3}
    tags |= {"FrameOfReferenceUID": exam.frame_of_reference}
    return {
        n: exam.image(
            "1.2.840.10008.5.1.4.1.1.4",
            number,
            n,
            (64, 64),
            np.uint8,
            lambda: np.eye(64),
            ImagePositionPatient=[number, 0, -3 * n],
            **tags,
        )
        for n in range(1, 8)
    }


PRIOR, CURRENT = series(1, "20240101"), series(2, "20250101")
STUDY = Study([*PRIOR.values(), *CURRENT.values()])
FIRST, SECOND = (3, 20.1, 20.1), (6, 40, 50)


def ground_truth(*lesions, current=2, prior=1):
    return NewLesionGroundTruth(
        current=current, prior=prior, lesions=[{"slice": n, "centre": at} for n, *at in lesions]
    )


def arrows(*tips, on=CURRENT):
    drawn = {}
    for number, x, y in tips:
        drawn.setdefault(on[number], []).append(Shape("arrow", ((x, y), (1, 1)), "new"))
    return drawn


def mark(answer=None, drawn=None, files=None, lesions=(FIRST, SECOND)):
    return support.mark("T07", answer, files, study=STUDY, ground_truth=ground_truth(*lesions), drawn=drawn)


def credits(*arguments, **options):
    return [part.weight * part.credit for part in mark(*arguments, **options)[0].values()]


def test_right_submission_earns_all_and_an_empty_one_nothing():
    parts, output = mark({"count": 2, "slices": [6, 3]}, arrows(FIRST, SECOND))
    assert [part.weight * part.credit for part in parts.values()] == [30, 55, 15]
    assert not output.problems
    assert credits() == credits(EXAMPLE) == [0, 0, 0]


@pytest.mark.parametrize(("count", "expected"), [(1, 0), (2, 30), ("2", 30), (3, 0)])
def test_count_is_exact(count, expected):
    assert credits({"count": count}) == [expected, 0, 0]


@pytest.mark.parametrize(
    ("tip", "found"),
    [
        ((3, 30.1, 20.1), True),
        ((3, 30.12, 20.1), False),
        ((3, 20.1, 25.1), True),
        ((3, 20.1, 25.11), False),
        ((4, 26.1, 24.1), True),  # 3 mm across and 4 mm down. The step between slices is not added.
        ((2, 20.1, 20.1), True),
        ((1, 20.1, 20.1), False),
        ((5, 20.1, 20.1), False),
    ],
)
def test_tip_is_within_five_millimetres_and_one_slice(tip, found):
    assert credits(drawn=arrows(tip, SECOND))[1] == (55 if found else 27.5)


@pytest.mark.parametrize(
    ("tips", "f1"),
    [
        ([FIRST], 2 / 3),
        ([FIRST, SECOND, (1, 5, 5)], 4 / 5),
        ([FIRST, (4, 20, 20)], 2 / 4),
        ([(n, x, y) for n in (3, 6) for x in range(4, 64, 12) for y in range(2, 64, 6)], 4 / 112),
    ],
)
def test_missed_lesions_and_surplus_arrows_both_cost(tips, f1):
    assert credits(drawn=arrows(*tips))[1] == pytest.approx(55 * f1)


def test_one_arrow_finds_only_one_of_two_close_lesions():
    close = (3, 20, 20), (3, 20, 26)
    assert credits(drawn=arrows((3, 20, 22)), lesions=close)[1] == pytest.approx(55 * 2 / 3)
    assert credits(drawn=arrows((3, 20, 22), (3, 20, 17)), lesions=close)[1] == 55


def test_arrows_on_the_prior_neither_earn_nor_cost():
    parts, output = mark({"slices": [3]}, arrows(FIRST) | arrows(SECOND, on=PRIOR))
    assert [part.credit for part in parts.values()] == pytest.approx([0, 2 / 3, 1])
    assert [problem.code for problem in output.problems] == ["other-series"]


def test_line_is_no_arrow_and_the_team_is_told():
    parts, output = mark(drawn={CURRENT[3]: [Shape("line", (FIRST[1:], (1, 1)))]})
    assert parts["arrows"].credit == 0
    assert [problem.code for problem in output.problems] == ["saved-shapes"]


@pytest.mark.parametrize(
    ("slices", "expected"), [([3, 3, 6], 15), ([6, "3"], 15), ([3], 0), ([3, 6, 7], 0), ([4, 6], 0), ([], 0)]
)
def test_reported_slices_are_those_of_the_arrows(slices, expected):
    assert credits({"slices": slices}, arrows(FIRST, (3, 50, 5), SECOND))[2] == expected


def test_right_slices_without_arrows_earn_nothing():
    assert credits({"slices": [3, 6]}) == [0, 0, 0]


def test_format_and_a_second_export_change_nothing():
    drawn = arrows(FIRST, SECOND)
    renamed = {CURRENT[3]: [Shape("arrow", (FIRST[1:], (9, 9)), "lesion 1")]}
    for files in (as_sr(drawn), as_sr(drawn) | as_gsps(drawn), as_sr(drawn) | as_gsps(renamed)):
        assert credits({"slices": [3, 6]}, files=files) == [0, 55, 15]


def test_slice_of_a_missed_lesion_is_not_shown_to_the_team():
    _, output = mark(drawn=arrows((1, 5, 5)))
    assert {view.image.number: view.secret for view in output.views} == {1: False, 3: True, 6: True}


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (ground_truth((8, 5, 5)), "slice 8"),
        (ground_truth((3, 64, 5)), "outside"),
        (ground_truth(FIRST, FIRST), "twice"),
        (ground_truth(FIRST, prior=2), "same series"),
        (ground_truth(FIRST, current=1, prior=2), "must have a later"),
    ],
)
def test_inconsistent_ground_truth_is_named(given, words):
    [fault] = given.find_problems(STUDY)
    assert words in fault


def bright_spots(images):
    """The centres of the lesions in LPS millimetres, from the packed files."""
    files = [support.packed(image) for image in images]
    volume = np.array([each.pixel_array / float(each.WindowWidth) for each in files])
    labels, _ = ndimage.label(volume > 0.65)
    spots = []
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        places = np.argwhere(labels[box] == label) + [each.start for each in box]
        if 12 < len(places) < 600 and np.ptp(places, axis=0).max() < 22:  # The scalp's fat is larger.
            index, row, column = places.mean(axis=0)
            first, step = np.array(files[0].ImagePositionPatient), float(files[0].PixelSpacing[0])
            spots.append(
                first + np.array([column * step, row * step, -index * files[0].SpacingBetweenSlices])
            )
    return np.array(spots), files


@pytest.mark.long
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_ground_truth_is_what_is_bright_on_the_current_study_alone(seed):
    generated = support.generate_task("T07", seed)
    (now, files), (before, _) = (
        bright_spots(generated.study.series(n))
        for n in (generated.ground_truth.current, generated.ground_truth.prior)
    )
    # The head turns by up to 6° between the studies.
    new = now[np.linalg.norm(now[:, None] - before, axis=2).min(axis=1) > 8]
    assert len(new) == len(generated.ground_truth.lesions)
    assert len(now) - len(new) >= 6
    assert len(before) > len(now) - len(new)  # So the difference of the totals is not the count.
    for lesion in generated.ground_truth.lesions:
        [file] = [each for each in files if each.InstanceNumber == lesion.slice]
        offset = (np.array(lesion.centre) - 0.5) * float(file.PixelSpacing[0])
        off = np.abs(new - np.array(file.ImagePositionPatient) - [*offset, 0])
        assert (off < (1, 1, 2.5)).all(axis=1).sum() == 1


@pytest.mark.long
def test_files_are_valid_and_of_one_patient():
    generated = support.generate_task("T07")
    prior, current = (stack[10] for stack in generated.study.stacks)
    assert support.dicom_errors(prior) == support.dicom_errors(current) == []
    assert all(prior.header[tag] == current.header[tag] for tag in ("PatientID", "PatientBirthDate"))
    assert all(
        prior.header[tag] != current.header[tag] for tag in ("StudyInstanceUID", "FrameOfReferenceUID")
    )
    assert [picture.height for picture in pictures(generated)] == [400, 400]


@pytest.mark.long
def test_solution_suits_its_own_seed_alone():
    all_made = [generate.make("T07", seed) for seed in range(20)]
    borrowed = []
    for generated, other in zip(all_made, all_made[1:] + all_made[:1], strict=True):
        own = {"study": generated.study, "ground_truth": generated.ground_truth}
        assert not list(generated.ground_truth.find_problems(generated.study))
        assert support.percent("T07", generated.answer, drawn=generated.drawn, **own) == 100
        moved = {
            generated.study.slice(image.series, image.number): shapes for image, shapes in other.drawn.items()
        }
        moved.pop(None, None)  # This study has fewer slices.
        borrowed.append(support.percent("T07", other.answer, drawn=moved, **own))
    assert np.mean(borrowed) < 50
    assert len({json.loads(generated.answer)["count"] for generated in all_made}) >= 4
