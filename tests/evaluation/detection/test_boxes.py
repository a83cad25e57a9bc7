"""Boxes are scored as pycocotools scores them, from COCO's and VinDr's files."""

import numpy as np
import pytest

from evaluation.detection.boxes import formats
from tests.evaluation.detection.oracles import coco_precisions
from tests.evaluation.detection.support import resamples, table, totals


def coco(images, annotations, classes=(1,)):
    return {
        "images": [{"id": id_, "file_name": f"file{id_}.png"} for id_ in images],
        "categories": [{"id": id_, "name": f"class {id_}"} for id_ in classes],
        "annotations": annotations,
    }


def box(image, bbox, category=1, **more):
    return {"image_id": image, "category_id": category, "bbox": bbox, **more}


TRUTH = {
    "instances.json": coco(
        [1, 2, 3], [box(1, [0, 0, 10, 10]), box(1, [20, 20, 10, 10]), box(2, [0, 0, 10, 10])]
    )
}
RESULTS = [
    box(1, [0, 0, 10, 10], score=0.9),
    box(1, [1, 0, 10, 10], score=0.8),
    box(1, [24, 20, 10, 10], score=0.7),
    box(2, [2, 0, 10, 10], score=0.6),
    box(3, [0, 0, 5, 5], score=0.5),
]
SENT = {"results.json": RESULTS}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"preset": "coco"}, 0.401980),
        ({"iou_thresholds": [0.5]}, 0.5),
        ({"iou_thresholds": [0.4]}, 0.834158),
        ({"iou_thresholds": [0.4], "interpolation": "all-points", "iou_must_be": "above"}, 0.833333),
        ({"iou_thresholds": [0.4], "interpolation": "11-point"}, (4 + 7 * 0.75) / 11),
    ],
)
def test_the_known_example(tasks, settings, expected):
    assert tasks.score(SENT, TRUTH, **settings).metrics["map"] == pytest.approx(expected, abs=5e-7)


def test_the_counts_and_the_curve_of_the_known_example(tasks):
    result = tasks.score(SENT, TRUTH)
    assert totals(result) == {"found": 2, "missed": 1, "false_positives": 3}
    assert result.charts[0].lines == {"class 1": [(0, 1), (0.333333, 1), (0.333333, 0.5), (0.666667, 0.5)]}


def random_task(random, *, ties_in_an_image):
    """Return COCO's two files, with crowds, equal IoUs, equal scores and a class without true boxes."""

    def rectangle():
        return [*random.integers(0, 4, 2).tolist(), *random.integers(4, 9, 2).tolist()]

    images, annotations, results = [2, 10, 11, 3, 100, 7], [box(2, rectangle())], []
    for image in images:
        for category in (1, 2, 10):
            for _ in range(random.integers(0, 5) * (category < 10)):
                annotations.append(box(image, rectangle(), category, iscrowd=int(random.random() < 0.2)))
            count = 130 if (image, category) == (3, 1) and ties_in_an_image else random.integers(0, 8)
            scores = random.choice(10, count, replace=ties_in_an_image) / 4 - 1
            results += [box(image, rectangle(), category, score=score) for score in scores.tolist()]
    return coco(images, annotations, (1, 2, 10)), [results[i] for i in random.permutation(len(results))]


@pytest.mark.parametrize("seed", range(15))
def test_map_and_each_classs_ap_equal_pycocotools(tasks, seed):
    truth, results = random_task(np.random.default_rng(seed), ties_in_an_image=True)
    result = tasks.score({"results.json": results}, {"truth.json": truth})
    expected = coco_precisions(truth, results)
    means = [np.nanmean(each) for each in (expected, expected[0], expected[5])]
    assert result.metrics == pytest.approx(
        dict(zip(["map", "map_at_0.5", "map_at_0.75"], means, strict=True)), abs=1e-12
    )
    by_class = np.array([result.parts[f"class {id_}"]["map"].mean for id_ in (1, 2, 10)], float)
    np.testing.assert_allclose(by_class, expected.mean(axis=0), atol=1e-12, rtol=0)


@pytest.mark.parametrize("seed", range(5))
def test_draws_equal_pycocotools_on_resampled_images(tasks, seed):
    random = np.random.default_rng(seed)
    truth, results = random_task(random, ties_in_an_image=False)
    ids = sorted((image["id"] for image in truth["images"]), key=str)
    counts, draws = resamples(random, len(ids), 5)
    drawn = tasks.in_draws({"results.json": results}, {"truth.json": truth}, counts)["map"]
    for value, draw in zip(drawn, draws, strict=True):
        copies = list(enumerate(sorted(ids[case] for case in draw)))
        true, sent = (
            [each | {"image_id": copy} for copy, id_ in copies for each in boxes if each["image_id"] == id_]
            for boxes in (truth["annotations"], results)
        )
        expected = coco_precisions(coco(range(len(draw)), true, (1, 2, 10)), sent)
        assert value == pytest.approx(np.nanmean(expected), abs=1e-12)


VINDR = {
    "train.csv": """image_id,class_name,class_id,rad_id,x_min,y_min,x_max,y_max
c,No finding,14,R11,,,,
a,Cardiomegaly,3,R10,0.0,0.0,10.0,10.0
a,Cardiomegaly,3,R10,20.0,20.0,30.0,30.0
c,No finding,14,R7,,,,
b,Cardiomegaly,3,R8,0.0,0.0,10.0,10.0
"""
}
KAGGLE = """image_id,PredictionString
a,3 0.9 0 0 10 10 3 0.8 1 0 11 10 3 0.7 24 20 34 30
b,3 0.6 2 0 12 10 14 0.9 0 0 1 1
c,3 0.5 0 0 5 5 14 0.2 0 0 1 1 7 0.1 0 0 5 5
"""


def test_vindrs_files_with_no_finding_as_a_class(tasks):
    result = tasks.score({"submission.csv": KAGGLE}, VINDR, preset="vindr")
    assert result.parts["Cardiomegaly"]["map"].mean == pytest.approx(5 / 6)
    assert result.parts["No finding"]["map"].mean == 0.5
    assert result.parts["Lung Opacity"]["map"].mean is None
    assert result.metrics == {"map": pytest.approx((5 / 6 + 0.5) / 2)}


def test_vindr_needs_an_iou_above_its_threshold(tasks):
    sent = {"submission.csv": "image_id,PredictionString\na,3 1 0 0 4 10\nb,\n"}
    assert totals(tasks.score(sent, VINDR, preset="vindr"))["found"] == 0
    assert totals(tasks.score(sent, VINDR, preset="vindr", iou_must_be="at-least"))["found"] == 1


def test_a_table_may_name_its_classes_without_ids(tasks):
    truth = {"test.csv": "image_id,class_name,x_min,y_min,x_max,y_max\nb,ILD,0,0,9,9\nc,No finding,,,,\n"}
    sent = {"submission.csv": "image_id,PredictionString\nb,5 1 0 0 9 9\nc,14 1 0 0 1 1\n"}
    assert tasks.score(sent, truth, preset="vindr").metrics == {"map": 1}


def test_several_radiologists_boxes_get_a_warning(tasks):
    truth = {"train.csv": VINDR["train.csv"] + "b,Cardiomegaly,3,R9,0,0,11,10\n"}
    assert [each.code for each in tasks.rubric(truth, preset="vindr").warnings] == ["several-readers"]
    assert tasks.rubric(VINDR, preset="vindr").warnings == []


@pytest.mark.parametrize("columns", ["x,y,width,height", "x_min,y_min,w,h", "xmin,ymin,xmax,ymax"])
def test_a_table_scores_as_cocos_results_do(tasks, columns):
    corners = "xmin" in columns
    rows = [
        (each["image_id"], "Class 1", each["score"], x, y, w + x * corners, h + y * corners)
        for each in RESULTS
        for x, y, w, h in [each["bbox"]]
    ]
    sent = {"boxes.csv": table(f"image_id,label,confidence,{columns}", rows)}
    assert tasks.score(sent, TRUTH).metrics["map"] == pytest.approx(0.401980, abs=5e-7)


def test_ids_that_json_gives_as_floats_are_whole_numbers(tasks):
    truth = {"truth.json": coco([10.0, 2.0], [box(2, [0, 0, 1, 1])])}
    assert tasks.rubric(truth).manifest.ids == ["2", "10"]


def test_no_boxes_score_zero(tasks):
    assert tasks.score({"results.json": []}, TRUTH).metrics["map"] == 0


def test_a_classs_number_of_cases_does_not_tell_which_images_have_it(tasks):
    for image in (2, 3):
        result = tasks.score({"results.json": [box(image, [50, 50, 1, 1], score=1)]}, TRUTH)
        assert result.parts["class 1"]["map"].count == 3


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        (
            [box(1, [0, 0, -1, 5], score=1)],
            "item 1 has an inverted box in '1': its width or height is negative",
        ),
        ([box(1, [0, 0, 5], score=1)], "has the bbox '[0, 0, 5]'. Write [x, y, width, height]"),
        ([box(1, [0, float("nan"), 5, 5], score=1)], "has 'NaN' as its y"),
        ([box(1, [0, 0, 5, 5], score=float("nan"))], "has an empty or NaN score"),
        ([box(1, [0, 0, 5, 5])], "has no key score in the items"),
        ([box(4, [0, 0, 5, 5], score=1)], "names the unknown case '4'"),
        ([box(1, [0, 0, 5, 5], 0, score=1)], "names the unknown class '0'. The classes are 1 (class 1)."),
        ("image_id,PredictionString\n1,1 1 9 0 5 5", "line 2 has an inverted box in '1': its x_max or y_max"),
        ("image_id,PredictionString\n1,1 1 0 0 5", "line 2 has an incomplete PredictionString for '1'"),
        ("image_id,score,x_min,y_min,x_max\n1,1,0,0,5", "has no column y_max"),
    ],
)
def test_a_faulty_submission_is_told_the_cause(tasks, sent, message):
    assert message in tasks.error({"sent.txt": sent}, TRUTH)


def test_too_many_boxes_in_prediction_strings_are_refused(tasks, monkeypatch):
    monkeypatch.setattr(formats, "MAX_ROWS", 4)
    assert "line 3 brings the file over the limit of 4 boxes" in tasks.error({"s.csv": KAGGLE}, VINDR)


@pytest.mark.parametrize(
    ("truth", "settings", "message"),
    [
        (
            {"t.json": coco([1], [box(2, [0, 0, 1, 1])])},
            {},
            "item 1 of \"annotations\" names the unknown case '2'",
        ),
        ({"t.json": coco([1], [box(1, [0, 0, 1, 1], iscrowd=1)])}, {}, "has no image with a box"),
        ({"t.json": coco([1], [])}, {}, "has no image with a box"),
        ({"t.json": {"annotations": []}}, {}, 'needs a list "images"'),
        ({"t.csv": VINDR["train.csv"] + "d,Cardiomegaly,3,R1,,,,"}, {}, "line 7 has an empty or NaN x_min"),
        ({"t.csv": VINDR["train.csv"] + "d,Cardiomegaly,3,R1,5,5,1,9"}, {}, "line 7 has an inverted box"),
        (
            {"t.csv": VINDR["train.csv"] + "d,ILD,3,R1,0,0,1,9"},
            {},
            "class name 'ILD', which is not that of its",
        ),
        (VINDR, {"no_finding_class": "3"}, "has a real box of the class '3', which stands for no finding"),
        (
            VINDR | {"splits.csv": "id,split\na,public\nb,public\nc,private"},
            {},
            "The private split has no image with a box",
        ),
    ],
)
def test_a_faulty_ground_truth_is_told_the_cause(tasks, truth, settings, message):
    assert message in tasks.refusal(truth, **settings)


def test_a_submission_that_numbers_the_classes_differently_is_refused(tasks):
    header = "image_id,class_id,class_name,score,x_min,y_min,x_max,y_max"
    sent = {"s.csv": table(header, [("a", 4, "Cardiomegaly", 1, 0, 0, 10, 10)])}
    message = tasks.error(sent, VINDR, preset="vindr")
    assert "line 2 has the class name 'Cardiomegaly', which is not that of its class_id" in message


def test_boxes_in_fractions_of_the_image_get_a_warning(tasks):
    sent = {
        "s.csv": table("image_id,class_id,score,x_min,y_min,x_max,y_max", [("a", 3, 1, 0.1, 0.1, 0.4, 0.5)])
    }
    [warning] = tasks.score(sent, VINDR, preset="vindr").problems
    assert "look like fractions of the image" in warning.message
