"""Points are scored as LUNA16's script scores them."""

import math
import shutil

import numpy as np
import pytest

from tests.evaluation.detection.support import resamples, table, totals
from tests.support.data import real_data
from tests.support.scoring import score

FINDINGS, MARKS = "seriesuid,coordX,coordY,coordZ,diameter_mm", "seriesuid,coordX,coordY,coordZ,probability"
RATES = [0.125, 0.25, 0.5, 1, 2, 4, 8]


def truth_of(scans, nodules, excluded=()):
    return {
        "seriesuids.csv": "\n".join(scans),
        "annotations.csv": table(FINDINGS, nodules),
        "annotations_excluded.csv": table(FINDINGS, excluded),
    }


def sent_of(marks):
    return {"marks.csv": table(MARKS, marks)}


TRUTH = truth_of("abcd", [("a", 0, 0, 0, 10), ("a", 50, 0, 0, 6), ("b", 0, 0, 0, 8)], [("b", 30, 0, 0, -1)])
SENT = sent_of(
    [
        *[("a", 1, 0, 0, 0.9), ("a", 2, 0, 0, 0.5), ("a", 53, 0, 0, 0.8)],
        *[("b", 0, 3, 0, 0.6), ("b", 33, 0, 0, 0.95), ("c", 0, 0, 0, 0.6)],
    ]
)


def test_the_known_example(tasks):
    result = tasks.score(SENT, TRUTH, preset="luna16")
    assert result.metrics["cpm"] == pytest.approx(0.571429, abs=5e-7)
    assert totals(result) == {"found": 2, "false_positives": 2, "missed": 1, "excluded": 1, "repeats": 1}
    [chart] = result.charts
    assert chart.revealing
    assert {(0.125, 0.333333), (0.25, 0.333333), (0.5, 0.666667), (8, 0.666667)} < set(chart.lines["Lesions"])
    assert chart.caption == "2 of 3 lesions found, with 2 false positives in 4 scans."


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["as it stands", "own names", "published names"])
def test_luna16s_published_result(tmp_path, layout):
    folder = truth = real_data("challenges/luna16")
    if layout != "as it stands":
        truth = tmp_path
        for path in folder.glob("new*.csv"):
            shutil.copy(path, truth / (path.name if layout == "own names" else path.name.removeprefix("new")))
    result = score(folder / "dpn26bs32.csv", truth, kind="detection", preset="luna16")
    cpm, *sensitivities = result.metrics.values()
    assert cpm == pytest.approx(0.841965791, abs=5e-10)
    expected = [0.692243, 0.768971, 0.823777, 0.865093, 0.892917, 0.917369, 0.933390]
    assert sensitivities == pytest.approx(expected, abs=5e-7)
    assert len(result.cases) == 888
    counts = {
        "found": 1136,
        "missed": 1186 - 1136,
        "false_positives": 46078,
        "excluded": 5308,
        "repeats": 186,
    }
    assert totals(result) == counts


def plain_sensitivities(scans, limit):
    """Follow LUNA16's four rules with loops. A scan is a tuple of nodules, excluded findings and marks."""

    def inside(mark, finding):
        return math.dist(mark[:3], finding[:3]) < (10 if finding[3] < 0 else finding[3]) / 2

    true, false = [], []
    for nodules, excluded, marks in scans:
        if len(marks) > limit:
            floor = sorted((mark[3] for mark in marks), reverse=True)[limit]
            marks = [mark for mark in marks if mark[3] > floor]
        true += [max((mark[3] for mark in marks if inside(mark, each)), default=None) for each in nodules]
        false += [mark[3] for mark in marks if not any(inside(mark, each) for each in nodules + excluded)]
    if not true:
        return [math.nan] * len(RATES)
    found = [each for each in true if each is not None]
    thresholds = [math.inf, *sorted({*found, *false}, reverse=True)]
    x = [sum(each >= threshold for each in false) / len(scans) for threshold in thresholds]
    y = [sum(each >= threshold for each in found) / len(true) for threshold in thresholds]
    return np.interp(RATES, x, y).tolist()


@pytest.mark.parametrize("seed", range(12))
def test_the_score_and_its_draws_equal_a_loop_over_resampled_scans(tasks, seed):
    random = np.random.default_rng(seed)

    def points(count, last):
        return [[*random.integers(0, 7, 3).tolist(), float(random.choice(last))] for _ in range(count)]

    scans = [
        (
            points(random.integers(0, 3) + (scan == 0), [4, 6, 10]),
            points(random.integers(0, 4) // 3, [-1, 4]),
            points(random.integers(0, 14), [-2, 0, 0.1, 0.3, 0.5, 0.7, 0.9, 2.5]),
        )
        for scan in range(8)
    ]
    nodules, excluded, marks = (
        [(scan, *row) for scan, each in enumerate(scans) for row in each[role]] for role in range(3)
    )
    counts, draws = resamples(random, 8)
    truth = truth_of("01234567", nodules, excluded)
    drawn = tasks.in_draws(sent_of(marks[::-1]), truth, [[1] * 8, *counts], max_detections=9)
    expected = np.array([plain_sensitivities([scans[i] for i in draw], 9) for draw in [range(8), *draws]])
    np.testing.assert_allclose(drawn.pop("cpm"), expected.mean(axis=1), atol=1e-12, rtol=0)
    np.testing.assert_allclose(list(drawn.values()), expected.T, atol=1e-12, rtol=0)


def test_marks_that_tie_with_the_101st_do_not_count(tasks):
    far = [("a", 200 + step, 0, 0, 0.5) for step in range(99)]
    assert totals(tasks.score(sent_of([*far, ("a", 0, 0, 0, 0.5)]), TRUTH))["found"] == 1
    result = tasks.score(sent_of([*far, ("a", 0, 0, 0, 0.5), ("a", 50, 0, 0, 0.6)]), TRUTH)
    assert (totals(result)["found"], totals(result)["false_positives"]) == (1, 0)
    assert "That leaves out 100 marks." in result.problems[0].message


@pytest.mark.parametrize("sent", [sent_of([]), {"marks.json": []}, sent_of([("a", "", "", "", "")])])
def test_a_submission_without_marks_scores_zero(tasks, sent):
    result = tasks.score(sent, TRUTH)
    assert (set(result.metrics.values()), result.problems[0].code) == ({0}, "no-detections")


@pytest.mark.slow
def test_millions_of_marks_are_refused_unread(tasks):
    sent = {"marks.csv": f"{MARKS}\n" + "a,0,0,0,1\n" * 1_000_001}
    assert "has 1,000,002 lines, over the limit of 1,000,000 rows" in tasks.error(sent, TRUTH)


def test_points_in_two_dimensions_at_other_rates(tasks):
    truth = {"cells.csv": "image_id,x,y,diameter\na,0,0,4\na,9,9,4\nb,,,\n"}
    sent = {"sent.csv": "score,y,x,image_id\n3,1,1,a.png\n2,0,0,b.png\n1,9,9,a.png\n"}
    result = tasks.score(sent, truth, false_positive_rates=[1, "1/4"])
    assert result.metrics == {"cpm": 0.75, "sensitivity_at_0.25": 0.5, "sensitivity_at_1": 1}


def test_decimal_commas_are_read_unless_they_could_separate_thousands(tasks):
    sent = {"marks.csv": SENT["marks.csv"].replace(",", ";").replace(".", ",")}
    assert tasks.score(sent, TRUTH).metrics["cpm"] == pytest.approx(4 / 7)
    ambiguous = sent_of([("a", '"1,234"', 0, 0, 1)])
    assert "line 2 has '1,234' as its x" in tasks.error(ambiguous, TRUTH)


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        (sent_of([("a", 0, 0, 0, "NaN")]), "marks.csv line 2 has 'NaN' as its score. Write a finite number"),
        (sent_of([("a", 0, 0, 0, 1), ("a", 0, "inf", 0, 1)]), "line 3 has 'inf' as its y"),
        (sent_of([("a", 0, 0, 0, "")]), "line 2 has an empty or NaN score"),
        (sent_of([("a", 1e200, 0, 0, 1)]), "has '1e+200' as its x, which is outside any image"),
        (sent_of([("e", 0, 0, 0, 1)] * 2), "names the unknown case 'e' (2 rows have this fault)"),
        (sent_of([("", 0, 0, 0, 1)]), "line 2 names no case"),
        ({"marks.csv": "seriesuid,coordX,coordY,probability\na,0,0,1"}, "marks.csv has no column z"),
        ({"marks.csv": "a,0,0,0,1"}, "It needs a header row with image_id, x, y, z, score."),
    ],
)
def test_a_faulty_submission_is_told_the_cause(tasks, sent, message):
    assert message in tasks.error(sent, TRUTH)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seriesuids.csv": None}, "names only scans that have a lesion"),
        ({"seriesuids.csv": "a\nc"}, "annotations.csv line 4 names the unknown case 'b'"),
        ({"seriesuids.csv": "uid\n1\n2"}, "line 1 has 'uid', which does not look like a case id"),
        ({"annotations.csv": table(FINDINGS, [("a", 0, 0, 0, -1)])}, "has the diameter '-1'"),
        ({"annotations.csv": table(FINDINGS, [("a", 0, "nan", 0, 5)])}, "has 'nan' as its y"),
        ({"annotations.csv": table(FINDINGS, [])}, "The ground truth has no case with a lesion"),
        (
            {"annotations.csv": "seriesuid,x,y,z\na,0,0,0"},
            "annotations.csv has the columns seriesuid, x, y, z.",
        ),
        ({"annotations_excluded.csv": "seriesuid,x,y,z\nb,0,0,0"}, "excluded.csv has no column diameter_mm"),
        ({"more.csv": TRUTH["annotations.csv"]}, "several tables of points: annotations.csv, more.csv"),
        (
            {"splits.csv": "id,split\na,public\nb,public\nc,private\nd,private"},
            "The private split has no case with a lesion",
        ),
    ],
)
def test_a_faulty_ground_truth_is_told_the_cause(tasks, changes, message):
    truth = {name: text for name, text in (TRUTH | changes).items() if text}
    assert message in tasks.refusal(truth)
