import json
import math
import statistics
from functools import partial

import numpy as np
import pytest
from scipy import ndimage

from evaluation.viewer.generator.tasks import t08 as study
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.submission.task_output import TaskOutput
from evaluation.viewer.tasks.t08 import EXAMPLE, TASK, Cobb, CobbGroundTruth
from tests.evaluation.viewer import support

# Level bodies 100 by 40 px, one every 60 px. T5 spans y 300 to 340, and T11 spans 660 to 700.
LABELS = [*(f"T{n}" for n in range(1, 13)), "L1", "L2"]
OUTLINES = {
    label: [(400, 60 * n), (500, 60 * n), (500, 60 * n + 40), (400, 60 * n + 40)]
    for n, label in enumerate(LABELS, 1)
}
GROUND_TRUTH = CobbGroundTruth(upper_vertebra="T5", lower_vertebra="T11", angle_deg=40, outlines=OUTLINES)
mark, percent = (
    partial(support.mark, "T08", ground_truth=GROUND_TRUTH),
    partial(support.percent, "T08", ground_truth=GROUND_TRUTH),
)


def line(y, degrees, x=450):
    across, down = 150 * math.cos(math.radians(degrees)), 150 * math.sin(math.radians(degrees))
    return [[x - across, y - down], [x + across, y + down]]


RIGHT = {
    "upper_vertebra": "T5",
    "lower_vertebra": "T11",
    "angle_deg": 40,
    "upper_line": line(300, 20),
    "lower_line": line(700, -20),
}


@pytest.mark.parametrize("seed", range(10))
def test_the_solution_scores_one_and_an_empty_submission_nothing(seed):
    assert support.percent("T08", support.generate_task("T08", seed).answer, seed=seed) == 100
    assert support.percent("T08", seed=seed) == support.percent("T08", EXAMPLE, seed=seed) == 0


@pytest.mark.parametrize(
    ("key", "label", "expected"),
    [
        *(("upper_vertebra", label, 20) for label in ("T5", "t5", "Th5", "D5", "T 5", "T-05")),
        *(("upper_vertebra", label, 10) for label in ("T4", "T6")),
        *(("upper_vertebra", label, 0) for label in ("T3", "T7", "L5", "C5", "5", "T4/T5", "T13")),
        ("lower_vertebra", "T12", 10),
        ("lower_vertebra", "L1", 0),
    ],
)
def test_an_end_vertebra_earns_half_at_one_level_off(key, label, expected):
    assert percent({key: label}) == expected


def test_l1_is_one_level_from_t12():
    assert (
        percent(
            {"lower_vertebra": "L1"}, ground_truth=GROUND_TRUTH.model_copy(update={"lower_vertebra": "T12"})
        )
        == 10
    )


@pytest.mark.parametrize(
    ("angle", "expected"), [(43, 50), (43.01, 0), (37, 50), (36.99, 0), (-40, 50), ("40°", 50), (140, 0)]
)
def test_the_unsigned_angle_is_within_three_degrees(angle, expected):
    assert percent({"angle_deg": angle}) == expected


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, 100),
        ({"angle_deg": 41}, 100),
        ({"angle_deg": 41.01}, 90),
        # 2 mm is 4.76 px.
        ({"upper_line": line(295.3, 0), "lower_line": line(700, -40)}, 100),
        ({"upper_line": line(295.2, 0), "lower_line": line(700, -40)}, 90),
        ({"upper_line": line(700, -20), "lower_line": line(300, 20)[::-1]}, 100),
        ({"upper_line": line(300, 20, x=750)}, 90),
        ({"upper_vertebra": "T6"}, 80),
        ({"upper_vertebra": "T6", "upper_line": line(360, 20)}, 90),
        ({"upper_line": line(320, 90), "lower_line": line(680, 50)}, 90),
        ({"upper_line": [[450, 300], [450, 300]], "lower_line": line(700, -40)}, 90),
        ({"lower_line": None}, 90),
        ({"lower_vertebra": "T5", "lower_line": line(340, -20)}, 70),
    ],
)
def test_the_lines_agree_with_the_report_and_lie_on_its_vertebrae(change, expected):
    assert percent(RIGHT | change) == expected


@pytest.mark.parametrize(("extra", "credit"), [([], 1), ([line(400, 0)], 0)])
def test_exactly_two_saved_lines_stand_in_for_declared_ones(extra, credit):
    answer = Cobb(upper_vertebra="T5", lower_vertebra="T11", angle_deg=40)
    output = TaskOutput(None, [], answer, support.generate_task("T08").study)
    output.shapes = [
        Shape("line", tuple(map(tuple, ends))) for ends in (line(700, -20), line(300, 20), *extra)
    ]
    assert TASK.verify(output, GROUND_TRUTH)[-1].credit == credit


def test_what_a_team_can_mend_is_named():
    _, output = mark({"upper_vertebra": "fifth", "angle_deg": 140})
    assert [problem.code for problem in output.problems] == ["label", "obtuse"]


def test_what_teams_see_does_not_depend_on_the_ground_truth():
    seen = [
        [(part.summary, part.limit) for part in mark(RIGHT, ground_truth=ground_truth)[0].values()]
        for ground_truth in (GROUND_TRUTH, support.generate_task("T08").ground_truth)
    ]
    assert seen[0] == seen[1]


def endplate_tilt(pixels, middle):
    """Of the brightest straight ridge near a point."""
    tilts, offsets, along = np.arange(-45, 45, 0.25), np.arange(-3, 3, 0.5), np.arange(-28, 29)
    turn = np.radians(tilts)[:, None, None]
    y, x = np.broadcast_arrays(
        middle[1] + offsets[:, None] + along * np.sin(turn), middle[0] + along * np.cos(turn)
    )
    return tilts[
        ndimage.map_coordinates(pixels, [y - 0.5, x - 0.5], order=1).mean(axis=2).max(axis=1).argmax()
    ]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 6))])
def test_the_pixels_show_the_ground_truth_angle_between_the_most_tilted_endplates(seed):
    generated = support.generate_task("T08", seed)
    pixels = -ndimage.gaussian_laplace(
        support.packed(generated.study.images[0]).pixel_array.astype(np.float32), 1.5
    )
    bodies = {label: np.array(generated.ground_truth.outlines[label]) for label in LABELS}
    tops = {label: endplate_tilt(pixels, body[:2].mean(axis=0)) for label, body in bodies.items()}
    bottoms = {label: endplate_tilt(pixels, body[2:].mean(axis=0)) for label, body in bodies.items()}
    pairs = {(a, b): abs(tops[a] - bottoms[b]) for at, a in enumerate(LABELS) for b in LABELS[at:]}
    ends = max(pairs, key=pairs.get)
    assert ends == (generated.ground_truth.upper_vertebra, generated.ground_truth.lower_vertebra)
    assert pairs[ends] == pytest.approx(generated.ground_truth.angle_deg, abs=1)


@pytest.mark.long
def test_the_study_is_valid_dicom_and_the_same_each_time():
    generated = support.generate_task("T08")
    image = generated.study.images[0]
    assert support.dicom_errors(image) == []
    assert np.array_equal(image.load(), image.load())
    assert support.percent("T08", generated.answer, generated.exports()) == 100
    assert len(study.pictures(generated)) == 1


@pytest.mark.long
def test_neither_another_seeds_solution_nor_the_median_pays():
    answers = [json.loads(support.generate_task("T08", seed).answer) for seed in range(50)]
    median = {
        key: LABELS[statistics.median_low(LABELS.index(each[key]) for each in answers)]
        if key.endswith("vertebra")
        else np.median([each[key] for each in answers], axis=0).tolist()
        for key in RIGHT
    }
    crossed = np.mean([support.percent("T08", answers[seed - 1], seed=seed) for seed in range(50)])
    constant = np.mean([support.percent("T08", median, seed=seed) for seed in range(50)])
    assert max(crossed, constant) < 50
