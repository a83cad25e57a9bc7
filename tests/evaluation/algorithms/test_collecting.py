"""Each run's outputs count for its own cases, and a failure never helps."""

import json

import nibabel as nib
import numpy as np
import pytest
import SimpleITK
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from tests.evaluation.algorithms import phases
from tests.evaluation.algorithms.phases import LABELS, as_zip, label_map, make_phase, read_zip
from tests.support.data import real_data
from tests.support.files import gz, nifti, zipped
from tests.support.scoring import score

SCORES = {"p1": 0.9, "p2": 0.3, "p3": 0.4, "p4": 0.1, "q1": 0.8, "q2": 0.7, "q3": 0.75, "q4": 0.2, "ex": 0.5}
MARKER = "PLANTED-7f3a"


def table(batch, scores=SCORES):
    return {"out.csv": "id,score\n" + "".join(f"{case},{scores[case]}\n" for case in batch.cases)}


def failing_on(case, algorithm):
    return lambda batch: None if case in batch.cases else algorithm(batch)


def bars(batch):
    return {f"{case}_0000.nii.gz": label_map(2) for case in batch.cases}


def errors(collected):
    return [[each.code for each in found if each.severity == "error"] for found in collected.problems]


@pytest.mark.slow
def test_real_label_maps_score_as_an_upload_does(tmp_path):
    truth, warped = real_data("segmentation/truth"), real_data("segmentation/warped")
    files = {path.name: path.read_bytes() for path in warped.iterdir()}
    phase = make_phase(
        tmp_path,
        "segmentation",
        {path.name: path.read_bytes() for path in truth.iterdir()},
        files,
        {"metrics": ["dice"]},
        examples=["amos_0001"],
    )
    collected = phase.collect(lambda batch: read_zip(batch.path))
    result = phase.score_file(collected.path)["all"]
    expected = score(warped, truth, metrics=["dice"], exclude=["amos_0001"])
    assert [case.id for case in result.cases] == ["amos_0013", "amos_0540"]
    assert (result.metrics, result.parts) == (expected.metrics, expected.parts)
    assert read_zip(collected.path)["amos_0013.nii.gz"] == files["amos_0013.nii.gz"]


@pytest.mark.slow  # Numba may have to compile.
def test_a_failed_label_map_gets_the_worst_values(tmp_path):
    phase = phases.segmentation(tmp_path, settings={"metrics": ["dice", "hd95", "pooled_dice"]})
    results = phase.score(failing_on("b", bars))
    public = results["public"]
    assert public.metrics["dice"] == pytest.approx((2 / 3 + 0) / 2)
    assert public.cases[1].metrics["hd95"] == pytest.approx(8 * 3**0.5)
    assert public.metrics["pooled_dice"] == pytest.approx(2 * 8 / (16 + 8 + 512))
    assert results["private"].metrics["dice"] == pytest.approx(2 / 3)


def test_a_failure_is_no_better_than_a_false_positive_in_an_absent_organ(tmp_path):
    phase = phases.segmentation(tmp_path, settings={"labels": {1: "liver", 2: "spleen"}, "metrics": ["dice"]})
    cases = phase.score(failing_on("b", bars))["public"].cases
    assert [case.parts["spleen"]["dice"] for case in cases] == [None, 0]


def test_a_failure_can_be_set_to_leave_only_its_own_split_invalid(tmp_path):
    results = phases.segmentation(tmp_path, on_failure="invalid").score(failing_on("c", bars))
    assert (results["public"].valid, results["private"].valid) == (True, False)


def test_a_run_cannot_write_another_cases_label_map(tmp_path):
    def algorithm(batch):
        return {"a.nii.gz": label_map(2), "b.nii.gz": label_map(4)} if batch.cases == ["a"] else None

    results = phases.segmentation(tmp_path).score(algorithm)
    assert [case.metrics["dice"] for case in results["public"].cases] == pytest.approx([2 / 3, 0])
    assert not results["private"].valid


def test_a_header_reaches_its_own_voxels_and_no_other_runs(tmp_path):
    voxels = np.zeros((8, 8, 8), np.uint8)
    voxels[:4, 2:4, 2:4] = 1
    image = SimpleITK.GetImageFromArray(voxels)
    image.SetDirection((-1, 0, 0, 0, -1, 0, 0, 0, 1))
    SimpleITK.WriteImage(image, tmp_path / "out.mhd")
    header, raw = (tmp_path / "out.mhd").read_bytes(), (tmp_path / "out.raw").read_bytes()
    written = {
        "a": {"a.mhd": header, "out.raw": raw},
        "b": {"b.mhd": header.replace(b"out.raw", b"../a/out.raw")},
    }
    phase = phases.segmentation(tmp_path)
    collected = phase.collect(lambda batch: written.get(batch.cases[0]))
    assert errors(collected)[:2] == [[], ["missing-data-file"]]
    assert [case.metrics["dice"] for case in phase.score_file(collected.path)["public"].cases] == [1, 0]


@pytest.mark.parametrize("batch_size", [1, 3])
def test_rows_score_as_an_upload_does(tmp_path, batch_size):
    phase = phases.classification(tmp_path, batch_size=batch_size)
    collected = phase.collect(table)
    for split, result in phase.score_file(collected.path).items():
        upload = score(collected.path, phase.truth, kind="classification", split=split, exclude=["ex"])
        assert result.metrics == upload.metrics
        assert result.metrics["auroc"] == 3 / 4


def test_runs_may_differ_in_format_and_columns(tmp_path):
    written = {
        "p1": {"a.csv": "ID;Probability\np1.png;0,9\n"},
        "p2": {"b.json": json.dumps([{"case": "p2", "score": 0.3, "label": 1}])},
        "p3": {"c.csv": "id,score,note\np3,0.4,x\np1,0,not its case\n"},
        "p4": {"d.csv": "id,label\np4,0\n"},
    }
    result = phases.classification(tmp_path).score(lambda batch: written.get(batch.cases[0]))["public"]
    assert (result.metrics["auroc"], result.metrics["balanced_accuracy"]) == (3 / 4, 1)


def test_a_failed_case_loses_every_pair_of_the_auroc(tmp_path):
    phase = phases.classification(tmp_path, {"metrics": ["auroc", "accuracy", "brier"]})
    result = phase.score(failing_on("p1", lambda batch: table(batch, SCORES | {"p4": 0})))["public"]
    assert result.metrics == pytest.approx(
        {"auroc": 1 / 4, "accuracy": 2 / 4, "brier": (1 + 0.49 + 0.16) / 4}
    )


def small_table(tmp_path, header, truths, **task_settings):
    rows = [f"c{number},{value}" for number, value in enumerate([truths[0], *truths])]
    inputs = {f"c{number}.txt": str(number) for number in range(len(rows))}
    truth = {"truth.csv": "\n".join([header, *rows])}
    return make_phase(tmp_path, "classification", truth, inputs, task_settings, examples=["c0"])


def answering(header, answers):
    def algorithm(batch):
        answer = answers[int(batch.cases[0][1:]) - 1]
        return None if answer is None else {"out.csv": f"{header}\n{batch.cases[0]},{answer}\n"}

    return algorithm


@pytest.mark.parametrize(
    ("header", "truths", "task_settings", "columns", "answers", "expected"),
    [
        ("id,label", [1.5, 2.5, 11.5], {}, "id,label", [2.5, 2.5, None], {"mae": (1 + 0 + 10) / 3}),
        ("id,time,event", ["1,1", "2,1", "3,1", "4,0"], {}, "id,risk", [4, None, 2, 1], {"c_index": 3 / 6}),
        (
            "id,label",
            [0, 1, 2, 3],
            {"task": "ordinal"},
            "id,label",
            [0, None, 2, 3],
            {"kappa": metrics.cohen_kappa_score([0, 1, 2, 3], [0, 3, 2, 3], weights="quadratic"), "mae": 0.5},
        ),
        (
            "id,x,y",
            ["1,0", "0,1", "1,1", "0,0"],
            {"label_columns": ["x", "y"]},
            "id,x,y",
            ["1,0", "0,1", None, "0,0"],
            {"auroc": 0.5},
        ),
        (
            "id,label",
            ["cat", "dog", "eel", "eel"],
            {},
            "id,cat,dog,eel",
            ["1,0,0", "0,1,0", "0,0,1", None],
            {"accuracy": 3 / 4, "f1": 2 / 3, "auroc": (2 / 3 + 2 / 3 + 1 / 2) / 3},
        ),
    ],
)
def test_each_type_of_table_has_a_worst_prediction(
    tmp_path, header, truths, task_settings, columns, answers, expected
):
    result = small_table(tmp_path, header, truths, **task_settings).score(answering(columns, answers))["all"]
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("truth", "task_settings", "header", "rows"),
    [
        (
            "id,u,v\nex,1.5,2\na,2.5,3\nb,7.5,1\n",
            {"label_columns": ["u", "v"], "task": "regression"},
            "v,id,u",
            ["1,a,2.25", "0,b,9"],
        ),
        (
            "id,label\nex_x,1\nex_y,0\na_x,1\na_y,0\nb_x,0\nb_y,1\n",
            {"metrics": ["log_loss", "auroc"], "task": "multi-label"},
            "id,label",
            ["a_x,0.7\na_y,0.4", "b_y,0.2\nb_x,0.1"],
        ),
        ("id,time,event\nex,1,1\na,2,1\nb,5,0\n", {"survival_prediction": "time"}, "id,time", ["a,3", "b,4"]),
        ("id,label\nex,1\na,1\nb,0\n", {}, "id,score", ["a,0.3", "b,-2.5"]),
        ("id,label\nex,cat\na,dog\nb,eel\n", {"task": "multi-class"}, "id,label", ["a,dog", "b,dog"]),
    ],
    ids=["two targets", "long", "survival time", "logits", "labels only"],
)
def test_each_layout_of_a_table_scores_as_an_upload_does(tmp_path, truth, task_settings, header, rows):
    inputs = {f"{case}.txt": case for case in ("ex", "a", "b")}
    phase = make_phase(tmp_path, "classification", {"t.csv": truth}, inputs, task_settings, examples=["ex"])
    upload = as_zip(tmp_path, {"all.csv": "\n".join([header, *rows])})
    expected = score(upload, phase.truth, kind="classification", exclude=["ex"], **task_settings)
    result = phase.score(lambda batch: {"out.csv": f"{header}\n{rows[batch.cases == ['b']]}\n"})["all"]
    assert expected.valid
    assert (result.metrics, result.parts, result.charts) == (
        expected.metrics,
        expected.parts,
        expected.charts,
    )


def test_a_failed_case_is_wrong_about_being_ungradable(tmp_path):
    task_settings = {"ungradable_class": "U", "metrics": ["auroc", "ungradable_auroc", "ungradable_kappa"]}
    phase = small_table(tmp_path, "id,label", [1, 0, "U", "U"], **task_settings)
    answers = ["0.9,0.1,0", "0.1,0.2,0", "0.5,0.9,1", None]
    result = phase.score(answering("id,score,ungradable_score,ungradable", answers))["all"]
    assert result.metrics == {"auroc": 1, "ungradable_auroc": 0.5, "ungradable_kappa": 0.5}


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    names = ["auroc", "average_precision", "balanced_accuracy", "f1", "accuracy", "log_loss", "brier"]
    return phases.classification(tmp_path_factory.mktemp("binary"), {"metrics": names})


@settings(max_examples=8, deadline=None)
@given(
    st.lists(st.sampled_from([0, 0.2, 0.5, 0.7, 1]), min_size=4, max_size=4), st.sampled_from([*LABELS][:4])
)
def test_failing_never_improves_a_metric(binary, values, case):
    scores = SCORES | dict(zip(LABELS, values, strict=False))
    honest = binary.score(lambda batch: table(batch, scores))["public"].metrics
    failed = binary.score(failing_on(case, lambda batch: table(batch, scores)))["public"].metrics
    for metric in binary.rubric.metrics:
        gain = (failed[metric.name] - honest[metric.name]) * (1 if metric.higher_is_better else -1)
        assert gain <= 1e-12, metric.name


@pytest.fixture(scope="module")
def honest_public(binary):
    return binary.score(table)["public"]


_CELLS = st.sampled_from(
    [*LABELS, "id", "score", "label", "0", "1", "-7", "1e308", "nan", "", '"', "0,5", "é"]
)
_TEXTS = st.lists(st.lists(_CELLS, max_size=3).map(",".join), max_size=4).map("\n".join)
_HOSTILE = st.dictionaries(
    st.sampled_from(["out.csv", "predictions.csv", "p1.csv", "._medalist-runs.json", "x.zip", "y/z.json"]),
    st.one_of(_TEXTS, _TEXTS.map("id,score\nq1,-7\nq2,0.5\nq3,1\nq4,9\n{}".format), st.binary(max_size=30)),
    max_size=2,
)


@settings(max_examples=15, deadline=None)
@given(st.lists(_HOSTILE, min_size=4, max_size=4))
def test_nothing_that_a_private_run_does_changes_the_public_result(binary, honest_public, private):
    hostile = binary.score(lambda batch: table(batch) if batch.split == "public" else private.pop())
    assert hostile["public"] == honest_public


def test_private_label_maps_do_not_change_the_public_result(tmp_path):
    phase = phases.segmentation(tmp_path)
    written = {
        "c": {"a.nii.gz": label_map(4), "c.nii.gz": label_map(1), "a/c.nii.gz": b""},
        "d": {"d.nii.gz": b"?"},
    }
    hostile = phase.score(lambda batch: written.get(batch.cases[0]) or bars(batch))
    assert hostile["public"] == phase.score(bars)["public"]


def test_answers_are_scored_and_their_text_stays_out_of_the_result(tmp_path):
    def algorithm(batch):
        questions = json.loads(read_zip(batch.path)["questions.json"])
        rows = [{"id": questions[0]["id"], "answer": "left"}, {"id": questions[1]["id"], "answer": MARKER}]
        return {f"{MARKER}.json": json.dumps([*rows, {"id": "s2-q2", "answer": "B"}])}

    phase = phases.vqa(tmp_path)
    collected = phase.collect(failing_on("s2-q1", algorithm))
    result = phase.score_file(collected.path)["all"]
    assert [case.metrics["accuracy"] for case in result.cases] == [1, 0, 0, 0]
    assert MARKER in str(collected.problems)
    assert MARKER not in result.model_dump_json()


def test_an_answer_that_looks_like_a_table_stays_an_answer(tmp_path):
    written = {
        "s1-q1": "x;id;answer;question;options",
        "s1-q2": "x;s1-q1;A\nx;s1-q2;B\nx;s2-q1;A\nx;s2-q2;B\nx",
        "s2-q1": "A",
        "s2-q2": "A",
    }
    results = phases.vqa(tmp_path).score(
        lambda batch: {"out.json": json.dumps({case: written[case] for case in batch.cases})}
    )
    assert [case.metrics["accuracy"] for case in results["all"].cases][2:] == [1, 0]


def test_shuffled_options_keep_their_meaning(tmp_path):
    def algorithm(batch):
        return {"out.csv": "id,A,B,answer\n" + "".join(f"{case},right,left,B\n" for case in batch.cases)}

    assert [case.metrics["accuracy"] for case in phases.vqa(tmp_path).score(algorithm)["all"].cases] == [
        1,
        0,
    ] * 2


def test_one_runs_long_answer_cannot_push_the_table_over_its_limit(tmp_path):
    def algorithm(batch):
        first = "A" if batch.cases[0] == "s1-q1" else "A" + " " * 10 + "x" * 300
        return {"out.json": json.dumps(dict(zip(batch.cases, [first, "B"], strict=True)))}

    phase = phases.vqa(tmp_path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evaluation.vqa.algorithms.VqaAlgorithms.table_bytes", 400)
        collected = phase.collect(algorithm)
    assert errors(collected) == [[], ["too-large"]]
    assert phase.score_file(collected.path)["all"].metrics["accuracy"] == 0.5


def test_messages_about_the_examples_name_no_hidden_case(tmp_path):
    phase = phases.classification(tmp_path, {"exclude": ["p2"]})
    collected = phase.collect(lambda batch: {"out.csv": "id,score\nother,1\n"}, phase.examples)
    assert [problem.message for problem in collected.problems[0]] == [
        "out.csv has no row for 1 id: ex. Add a row for each."
    ]


def test_a_failed_report_scores_nothing_and_no_report_is_quoted(tmp_path):
    reports = {name: {"findings": {"chest": "The lungs are clear."}} for name in ("ex", "s1", "s2")}
    inputs = {f"{name}.txt": name for name in reports}
    phase = make_phase(
        tmp_path, "reports", {"r.json": json.dumps(reports)}, inputs, {"judge": "none"}, examples=["ex"]
    )
    written = {
        "s1": {"findings": {"chest": f"The lungs are {MARKER.replace('-', '')}."}},
        "s2": reports["s2"],
    }
    result = phase.score(failing_on("s2-chest", lambda batch: {"r.json": json.dumps(written)}))["all"]
    assert [case.metrics["rouge_l"] for case in result.cases] == [0.75, 0]
    assert "PLANTED" not in result.model_dump_json()


DETECTIONS = {
    "points": (
        {"t.csv": "image_id,x,y,z,diameter_mm\nex,0,0,0,4\na,0,0,0,4\nb,9,9,9,4\nc,,,,\n"},
        "seriesuid;coordX;coordY;coordZ;probability\n",
        {"a": "a;0,5;0;0;0,9\n", "b": "b;0;0;0;0,95\n", "c": ""},
    ),
    "boxes": (
        {
            "t.csv": "image_id,class_id,x_min,y_min,x_max,y_max\n"
            "ex,0,1,1,9,9\na,0,1,1,9,9\nb,1,2,2,8,8\nc,,,,,\n"
        },
        "image_id,class_id,score,x_min,y_min,x_max,y_max\n",
        {"a": "a,0,0.5,1.1,1,9,9\n", "b": "b,0,0.9,2,2,8,8\n", "c": ""},
    ),
    "landmarks": (
        {"t.csv": "image_id,landmark,x,y,mm_per_pixel\n" + "".join(f"{c},n,5,5,1\n" for c in ("ex", *"abc"))},
        "image_id,landmark,x,y\n",
        {"a": "a,n,8,9\n", "b": "b,n,5,5\n", "c": "c,n,5,6\n"},
    ),
}


@pytest.mark.parametrize("name", DETECTIONS)
def test_detections_score_as_an_upload_does_and_a_failure_leaves_no_score(tmp_path, name):
    truth, header, rows = DETECTIONS[name]
    phase = make_phase(tmp_path, "detection", truth, {f"{c}.txt": c for c in ("ex", *rows)}, examples=["ex"])

    def algorithm(batch):
        return {"out.csv": header + rows[batch.cases[0]]}

    upload = as_zip(tmp_path, {"all.csv": header + "".join(rows.values())})
    expected = score(upload, phase.truth, kind="detection", exclude=["ex"])
    assert expected.valid
    assert phase.score(algorithm)["all"].metrics == expected.metrics
    assert not phase.score(failing_on("c", algorithm))["all"].valid
    assert "no-worst-value" in [warning.code for warning in phase.rubric.warnings]


def test_detection_maps_are_collected(tmp_path):
    truth = {"ex_label.nii.gz": label_map(4), "a_label.nii.gz": label_map(4), "b_label.nii.gz": label_map(0)}
    inputs = {f"{case}_t2w.nii.gz": phases.scan(1) for case in ("ex", "a", "b")}
    phase = make_phase(tmp_path, "detection", truth, inputs, examples=["ex"])
    maps = {"a": {"a_detection_map.nii.gz": label_map(4)}, "b": {"b.nii.gz": label_map(0)}}
    assert phase.score(lambda batch: maps[batch.cases[0]])["all"].metrics == {
        "ap_auroc": 1,
        "ap": 1,
        "auroc": 1,
    }


def test_reconstructions_are_collected(tmp_path):
    image = np.arange(512, dtype=np.float32).reshape(8, 8, 8)
    truth = {f"{case}.nii.gz": gz(nifti(image)) for case in ("ex", "a", "b")}
    inputs = {f"{case}/mr.nii.gz": phases.scan(1) for case in ("ex", "a", "b")}
    phase = make_phase(tmp_path, "reconstruction", truth, inputs, {"metrics": ["mae"]}, examples=["ex"])
    results = phase.score(
        lambda batch: {f"sct_{batch.cases[0]}.nii": nib.Nifti1Image(image + 3, np.eye(4)).to_bytes()}
    )
    assert results["all"].metrics == {"mae": 3}


@pytest.mark.parametrize("value", ["0.9", '{"probability": 0.9}', '[{"id": "p1", "score": 0.9}]'])
def test_grand_challenges_values_are_rows_and_its_cases_fail_one_by_one(tmp_path, value):
    phase = phases.classification(tmp_path, profile="grand-challenge", batch_size=4, output_socket="p.json")
    written = {
        "p1/p.json": value,
        "p1/other.json": "0",
        "p2/q.json": "1",
        "p3/p.json": "0.2",
        "p4/p.json": "0.1",
    }
    collected = phase.collect(lambda batch: written if batch.split == "public" else None)
    assert errors(collected)[0] == ["output-socket"]
    assert phase.score_file(collected.path)["public"].metrics["auroc"] == 0.5


def test_a_file_name_that_is_too_long_fails_only_its_own_run(tmp_path):
    phase = phases.segmentation(tmp_path)

    def algorithm(batch):
        [case] = batch.cases
        if case == "c":
            return {"o.zip": zipped({"c.mhd": "NDims = 3\n", f"{'x' * 252}.raw": "1"})}
        return {f"{case}.nii.gz": phases.label_map(4)}

    results = phase.score(algorithm)
    assert (results["public"].metrics["dice"], results["private"].metrics["dice"]) == (1, 0.5)
