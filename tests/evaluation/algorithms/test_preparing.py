"""An algorithm gets its own cases' inputs, and nothing else."""

import gzip
import json

import pytest

from evaluation.algorithms import preparing
from evaluation.contract import Algorithms, BadTruth
from evaluation.pipeline import kinds
from tests.evaluation.algorithms import phases
from tests.evaluation.algorithms.phases import label_map, make_phase, scan

CASES = ["ex", *"abcd"]


def named(*patterns):
    return {pattern.format(case): f"{pattern} {case}" for case in CASES for pattern in patterns}


def warnings_of(phase):
    return {warning.code: warning.message for warning in phase.rubric.warnings}


@pytest.mark.parametrize(
    ("patterns", "seen"),
    [
        (["{}.nii.gz"], ["a.nii.gz"]),
        (
            ["Task/imagesTs/{}_0000.nii.gz", "Task/imagesTs/{}_0001.nii.gz"],
            ["a_0000.nii.gz", "a_0001.nii.gz"],
        ),
        (["test/{0}/{0}-t1c.nii.gz", "test/{0}/{0}-t2w.nii.gz"], ["a/a-t1c.nii.gz", "a/a-t2w.nii.gz"]),
        (["{}/series/1.dcm", "{}/series/b.dcm"], ["a/series/1.dcm", "a/series/b.dcm"]),
        (["data/ct/{}.mha", "data/pet/{}.mha"], ["ct/a.mha", "pet/a.mha"]),
        (["of-{0}-class/ct_{0}.png"], ["ct_a.png"]),
    ],
)
def test_inputs_are_found_in_the_usual_layouts(tmp_path, patterns, seen):
    phase = phases.segmentation(tmp_path, named(*patterns))
    assert phase.inputs_of("a") == {
        name: f"{pattern} a".encode() for name, pattern in zip(seen, patterns, strict=True)
    }


def test_a_file_belongs_to_the_longest_id_even_if_that_is_excluded(tmp_path):
    ids = ["1", "1_2", "1_2_3", "7", "0001"]
    truth = {f"{case}.nii.gz": label_map(4) for case in ids}
    inputs = {f"{case}_0001.nii.gz": case for case in ids}
    phase = make_phase(tmp_path, "segmentation", truth, inputs, {"exclude": ["1_2_3"]}, examples=["1"])
    assert {case: list(phase.inputs_of(case).values()) for case in ("1", "1_2", "7", "0001")} == {
        case: [case.encode()] for case in ("1", "1_2", "7", "0001")
    }


def test_a_case_without_inputs_is_refused_by_name(tmp_path):
    inputs = {name.replace("c.", "cc."): text for name, text in named("{}.nii.gz").items()}
    with pytest.raises(BadTruth, match=r"inputs.zip has no input for c\. .* belong to no case: cc.nii.gz"):
        phases.segmentation(tmp_path, inputs)


def test_strays_and_missing_channels_are_reported(tmp_path):
    inputs = named("{}_0000.nii.gz", "{}_0001.nii.gz") | {"dataset.json": "{}", "zz_0000.nii.gz": "other"}
    del inputs["b_0001.nii.gz"]
    phase = phases.segmentation(tmp_path, inputs, batch_size=9)
    assert "dataset.json, zz_0000.nii.gz" in warnings_of(phase)["unused-inputs"]
    assert "another number: b." in warnings_of(phase)["uneven-inputs"]
    assert list(phase.inputs_of("a")) == ["a_0000.nii.gz", "a_0001.nii.gz", "b_0000.nii.gz"]


@pytest.mark.parametrize(
    ("name", "content"),
    [("labelsTs/a.nii.gz", label_map(4)), ("a_x.nii", gzip.decompress(label_map(4)))],
    ids=["copied", "unpacked"],
)
def test_ground_truth_among_the_inputs_is_refused(tmp_path, name, content):
    with pytest.raises(BadTruth, match=f"The input {name} is the same as the ground truth's"):
        phases.segmentation(tmp_path, named("imagesTs/{}.nii.gz") | {name: content})


def test_scans_may_be_in_the_ground_truth_too(tmp_path):
    scans = {f"{case}/imaging.nii.gz": scan(seed) for seed, case in enumerate(CASES)}
    truth = scans | {f"{case}/segmentation.nii.gz": label_map(4) for case in CASES}
    phase = make_phase(tmp_path, "segmentation", truth, scans, examples=["ex"])
    assert phase.inputs_of("a") == {"a/imaging.nii.gz": scans["a/imaging.nii.gz"]}


def test_a_table_of_inputs_is_divided_and_may_not_have_the_labels(tmp_path):
    rows = "".join(f"{age};{case}\n" for age, case in enumerate(["ex", *phases.LABELS]))
    phase = phases.classification(tmp_path, inputs={"clinical.csv": f"Age;ID\n{rows}"}, batch_size=2)
    assert phase.inputs_of("p1") == {"clinical.csv": b"ID,Age\np1,1\np2,2\n"}
    assert "with the columns Age." in warnings_of(phase)["input-table"]
    with pytest.raises(BadTruth, match="has these columns of the ground truth: Label"):
        phases.classification(tmp_path, inputs={"clinical.csv": f"Label;ID\n{rows}"})


def test_the_splits_and_the_examples_never_share_a_batch(tmp_path):
    phase = phases.segmentation(tmp_path, batch_size=100)
    assert [(batch.split, batch.cases) for batch in phase.batches] == [
        ("example", ["ex"]),
        ("public", ["a", "b"]),
        ("private", ["c", "d"]),
    ]
    assert phase.rubric.splits == {"public": ["a", "b"], "private": ["c", "d"]}


def test_keys_change_only_with_what_a_run_gets(tmp_path):
    def keys(labels, changed="", exclude=(), **algorithm):
        rows = [f"c{number},{label}" for number, label in enumerate(labels)]
        inputs = {f"c{number}.txt": changed * (number == 8) + "x" for number in range(9)}
        truth = {"t.csv": "\n".join(["id,label", *rows])}
        settings = {"exclude": list(exclude)}
        phase = make_phase(
            tmp_path, "classification", truth, inputs, settings, examples=["c0"], batch_size=2, **algorithm
        )
        assert phase.rubric.settings["exclude"] == list(exclude)
        return [batch.key for batch in phase.batches]

    def changes(other):
        return [number for number, (one, two) in enumerate(zip(first, other, strict=True)) if one != two]

    first = keys("001010101")
    assert changes(keys("110010110", on_failure="invalid")) == []
    assert changes(keys("001010101", exclude=["c3"])) == [2]
    assert changes(keys("001010101", changed="y")) == [4]
    assert changes(keys("001010101", limits={"seconds": 5})) == [0, 1, 2, 3, 4]


def test_a_scans_questions_stay_together_without_their_answers(tmp_path):
    inputs = phases.vqa(tmp_path).inputs_of("s1-q2")
    assert list(inputs) == ["questions.json", "s1.nii.gz"]
    assert json.loads(inputs["questions.json"]) == [
        {"id": f"s1-q{number}", "scan": "s1", "scope": "", "question": f"Question {number} on s1?"}
        | {"options": {"A": "left", "B": "right"}}
        for number in (1, 2)
    ]


def test_a_patients_cases_stay_together(tmp_path):
    truth = {"t.csv": "id,patient,label\nex,P0,1\na,P1,1\nb,P2,0\nc,P1,0\nd,P3,0\n"}
    phase = make_phase(tmp_path, "classification", truth, named("{}.png"), examples=["P0"])
    assert [batch.cases for batch in phase.batches] == [["ex"], ["a", "c"], ["b"], ["d"]]
    with pytest.raises(BadTruth, match="hold only a part of P1"):
        make_phase(tmp_path, "classification", truth, named("{}.png"), examples=["c"])


def test_a_scan_in_both_splits_is_run_once_for_each(tmp_path):
    phase = phases.vqa(tmp_path, "id,split\ns1-q1,public\ns1-q2,private\ns2,private\n")
    assert [batch.cases for batch in phase.hidden] == [["s1-q1"], ["s1-q2"], ["s2-q1", "s2-q2"]]
    assert b"Question 2" not in phase.inputs_of("s1-q1")["questions.json"]


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        (["ex-q1"], "hold only a part of ex, .* Name ex itself"),
        (["s9"], "name s9, which the ground truth lacks"),
        (["ex", "s1", "s2"], "leave no case to score"),
    ],
)
def test_unusable_examples_are_refused(tmp_path, examples, message):
    with pytest.raises(BadTruth, match=message):
        phases.vqa(tmp_path, examples=examples)


def test_too_many_runs_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(preparing, "MAX_BATCHES", 4)
    with pytest.raises(BadTruth, match="run 5 times, over the limit of 4"):
        phases.segmentation(tmp_path)


@pytest.mark.parametrize("kind", ["synthesis", "prompts", "viewer"])
def test_a_kind_without_inputs_is_refused_by_name(tmp_path, kind):
    with pytest.raises(BadTruth, match=f"“{kinds.load(kind).title}” cannot take algorithms"):
        make_phase(tmp_path, kind, {"a.txt": "a"}, {"b.txt": "b"}, examples=["a"])


def test_the_default_takes_the_files_and_rows_of_a_runs_own_cases(tmp_path, monkeypatch):
    for kind in ("segmentation", "classification"):
        monkeypatch.setattr(kinds.load(kind), "algorithms", Algorithms())
    maps = phases.segmentation(tmp_path)
    results = maps.score(
        lambda batch: {f"x/{case}.nii.gz": label_map(2 + 2 * (case in batch.cases)) for case in "abc"}
    )
    assert (results["public"].metrics["dice"], results["private"].valid) == (1, False)

    def algorithm(batch):
        rows = [
            f"{label if case in batch.cases else 1 - label},{case}\n" for case, label in phases.LABELS.items()
        ]
        return {"out.csv": "score,id\n" + "".join(rows)}

    assert phases.classification(tmp_path).score(algorithm)["private"].metrics["auroc"] == 1
