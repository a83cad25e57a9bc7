"""Landmarks are scored by their distances in millimetres."""

import math

import numpy as np
import pytest

from tests.evaluation.detection.support import resamples, table

HEADER = "image_id,landmark,x,y"
TRUE = [
    ("a", "sella", 0, 0, 0.125),
    ("a", "nasion", 10, 10, 0.125),
    ("b", "sella", 5, 5, 0.1),
    ("b", "nasion", 0, 0, 0.1),
]
ROWS = [("a", "sella", 3, 4), ("a", "nasion", 26, 10), ("b", "sella", 5, 5), ("b", "nasion", 30, 40)]


def truth_of(rows):
    return {"landmarks.csv": table(f"{HEADER},mm_per_pixel", rows)}


def sent_of(rows):
    return {"sent.csv": table(HEADER, rows)}


def test_the_known_example(tasks):
    result = tasks.score(sent_of(ROWS), truth_of(TRUE))
    assert result.metrics == {
        "mre": 1.90625,
        "sdr_2mm": 0.5,
        "sdr_2.5mm": 0.75,
        "sdr_3mm": 0.75,
        "sdr_4mm": 0.75,
    }
    assert {name: part["mre"].mean for name, part in result.parts.items()} == {"nasion": 3.5, "sella": 0.3125}
    assert {(0, 0), (2, 0.5), (2.1, 0.75), (10, 1)} < set(result.charts[0].lines["Landmarks"])
    assert result.cases[1].revealing == {"errors": {"mean_mm": 2.5, "largest_mm": 5, "landmark": "nasion"}}


def test_an_error_of_exactly_the_distance_can_count_as_a_success(tasks):
    assert tasks.score(sent_of(ROWS), truth_of(TRUE), distance_must_be="at-most").metrics["sdr_2mm"] == 0.75


@pytest.mark.parametrize("absent", [[], [("b", "nasion", "", "", "")], [("b", "nasion", "NaN", "NaN", 0.1)]])
def test_a_landmark_that_the_ground_truth_lacks_is_left_out_but_still_required(tasks, absent):
    truth = truth_of(TRUE[:3] + absent)
    assert tasks.score(sent_of(ROWS), truth).metrics["mre"] == 2.625 / 3
    assert "lacks 1 landmark, such as nasion in b" in tasks.error(sent_of(ROWS[:3]), truth)


def test_the_pixel_size_may_come_from_the_list_of_cases_or_the_settings(tasks):
    truth = {
        "landmarks.csv": table(HEADER, [row[:4] for row in TRUE]),
        "cases.csv": "id,spacing\na,0.125\nb,",
    }
    assert "gives no pixel size for b." in tasks.refusal(truth)
    assert tasks.score(sent_of(ROWS), truth, mm_per_pixel=0.1).metrics["mre"] == 1.90625


def test_an_excluded_image_needs_no_landmarks(tasks):
    assert tasks.score(sent_of(ROWS[:2]), truth_of(TRUE), exclude=["b"]).metrics["mre"] == 1.3125


@pytest.mark.parametrize("seed", range(3))
def test_draws_equal_a_loop_over_resampled_images_in_three_dimensions(tasks, seed):
    random = np.random.default_rng(seed)
    true, sent = random.normal(0, 3, (2, 7, 4, 3)).tolist()
    sizes, shown = (
        random.uniform(0.1, 1, 7).tolist(),
        (random.random((7, 4)) < 0.7) | np.eye(7, 4, dtype=bool),
    )
    shown[:, 0] = True
    pairs = list(np.ndindex(7, 4))
    counts, draws = resamples(random, 7)
    drawn = tasks.in_draws(
        {"sent.csv": table(f"{HEADER},z", [(i, j, *sent[i][j]) for i, j in pairs[::-1]])},
        {
            "t.csv": table(
                f"{HEADER},z,scale", [(i, j, *true[i][j], sizes[i]) for i, j in pairs if shown[i, j]]
            )
        },
        counts,
    )
    for number, draw in enumerate(draws):
        errors = np.array(
            [math.dist(true[i][j], sent[i][j]) * sizes[i] for i in draw for j in range(4) if shown[i, j]]
        )
        expected = [errors.mean(), *((errors < mm).mean() for mm in (2, 2.5, 3, 4))]
        assert [values[number] for values in drawn.values()] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("b", "nasion", "nan", 0), "line 5 has 'nan' as its x"),
        (("b", "sella", 0, 0), "line 5 places the landmark 'sella' a second time"),
        (("b", "chin", 0, 0), "names the unknown landmark 'chin'. The landmarks are nasion, sella."),
        (("c", "nasion", 0, 0), "names the unknown case 'c'"),
    ],
)
def test_a_faulty_submission_is_told_the_cause(tasks, row, message):
    assert message in tasks.error(sent_of([*ROWS[:3], row]), truth_of(TRUE))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("b", "chin", 0, 0, 0.2), "line 6 gives the case 'b' a second mm_per_pixel"),
        (("c", "chin", 0, 0, 0), "the image c has '0' mm per pixel"),
        (("c", "chin", 0, "", 1), "line 6 has an empty or NaN y"),
    ],
)
def test_a_faulty_ground_truth_is_told_the_cause(tasks, row, message):
    assert message in tasks.refusal(truth_of([*TRUE, row]))
