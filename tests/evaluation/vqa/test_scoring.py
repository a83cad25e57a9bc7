import copy
import json

import pytest

from evaluation.contract import BadTruth
from tests.support.files import write_folder
from tests.support.scoring import rubric_of, score

SIDES, SIZES = {"A": "Left", "B": "Right", "C": "Both", "D": "None"}, {"A": "1 cm", "B": "2 cm"}


def question(text, options, answer, scope):
    return {"question": text, "options": options, "answer": answer, "type": scope, "reasoning": "It shows."}


QA = {
    "amos_1": [
        question("Which side?", SIDES, "B", "anaotomical_identification"),
        question("How large?", SIZES, "A", "quantitative_assessment"),
        question("How large?", {"A": "5 mm", "B": "9 mm"}, "B", "quantitative_assessment"),
    ],
    "amos_2": [],
    "amos_3": [
        question("Which side?", SIDES, "D", "anatomical_identification"),
        question("How many?", None, "two", "quantitative_assessment"),
    ],
}
RIGHT = {"amos_1-q1": "B", "amos_1-q2": "A", "amos_1-q3": "B", "amos_3-q1": "None", "amos_3-q2": "2"}


def layout(qa, name="validation", image="./imagesVa/{}.nii.gz"):
    return {name: [{"image": image.format(scan), "labels": {"qa": items}} for scan, items in qa.items()]}


def predicted(edit=lambda qa: None):
    qa = copy.deepcopy(QA)
    for item in (item for items in qa.values() for item in items):
        item["prediction"], item["answer"] = item["answer"], "C"
    edit(qa)
    return layout(qa, image="imagesTr\\{}.nii.gznii.gz")


@pytest.fixture
def run(tmp_path):
    def as_bytes(value):
        return (value if isinstance(value, str) else json.dumps(value)).encode()

    def run(sent, truth=layout(QA), more=None, **settings):  # noqa: B008
        write_folder(tmp_path, {"run.json": as_bytes(sent), "truth/qa.json": as_bytes(truth)} | (more or {}))
        return score(tmp_path / "run.json", tmp_path / "truth", kind="vqa", **settings)

    return run


def codes(result):
    return [problem.code for problem in result.problems]


def test_accuracy_overall_per_scope_and_over_scopes(run):
    result = run(RIGHT | {"amos_1-q2": "B", "amos_3-q2": "", "amos_9-q1": "A"})
    assert result.metrics == {"accuracy": 3 / 5, "scope_mean": (2 / 2 + 1 / 3) / 2}
    assert result.groups["scope"] == {
        "anatomical_identification": {"accuracy": 1},
        "quantitative_assessment": {"accuracy": 1 / 3},
    }
    assert [(case.unit, case.metrics["accuracy"]) for case in result.cases][2:] == [
        ("amos_1", 1),
        ("amos_3", 1),
        ("amos_3", 0),
    ]
    assert (result.details["best_constant"], result.details["unreadable"]) == (None, 1)
    assert codes(result) == ["unknown-question", "unreadable-answers"]


@pytest.mark.parametrize(("count", "share"), [(19, None), (20, 15 / 20)])
def test_best_constant_answer_is_given_only_for_enough_questions(run, count, share):
    truth = [{"id": n, "options": SIZES, "answer": "A" if n < 5 else "B"} for n in range(count)]
    assert run(truth, truth).details["best_constant"] == share


def without(*keys):
    return lambda qa: [item.pop(key) for items in qa.values() for item in items for key in keys]


@pytest.mark.parametrize(
    "sent",
    [
        RIGHT,
        layout(QA),
        predicted(),
        predicted()["validation"],
        "\n".join(map(json.dumps, predicted()["validation"])),
        predicted() | {"training": layout({"amos_1": []})["validation"], "testing": []},
        predicted(without("question", "options")),
        predicted(without("options")),
        predicted(lambda qa: [items.reverse() for items in qa.values()]),
        predicted(lambda qa: qa.pop("amos_2")),
        [{"ID": id_.upper(), "Answer": answer} for id_, answer in RIGHT.items()],
        "id;answer\n" + "".join(f"{id_};{answer}\n" for id_, answer in RIGHT.items()) + "amos_1-q1;(b)\n",
    ],
    ids=range(12),
)
def test_every_layout_and_order_gives_the_same_score(run, sent):
    result = run(sent)
    assert (result.metrics["accuracy"], result.problems) == (1, [])


def test_one_prediction_makes_every_answer_ignored(run):
    assert run(predicted(lambda qa: qa["amos_1"][0].pop("prediction"))).metrics["accuracy"] == 4 / 5
    qa = copy.deepcopy(QA)
    qa["amos_1"][0]["prediction"] = "B"
    assert run(layout(qa)).metrics["accuracy"] == 1 / 5


@pytest.mark.parametrize(
    ("sent", "code", "words"),
    [
        (dict(list(RIGHT.items())[1:]), "missing-answers", "1 question: amos_1-q1."),
        (predicted(lambda qa: qa["amos_1"].pop(0)), "missing-answers", "amos_1-q1"),
        (json.dumps(RIGHT)[:-1] + ',\n"amos_1-q1": "A"}', "json", "line 2 gives the key 'amos_1-q1'"),
        (RIGHT | {"AMOS_1-Q1": "A"}, "two-answers", "amos_1-q1"),
        (
            "id,answer\n" + "".join(f"{id_},B\n" for id_ in RIGHT) + "amos_1-q1,A",
            "two-answers",
            "line 2, line 7",
        ),
        (
            predicted(lambda qa: qa["amos_3"][0].update(question="Which lobe?")),
            "other-question",
            "Which side?",
        ),
        (
            predicted(lambda qa: qa["amos_1"][1].update(options={"A": "2 cm", "B": "1 cm"})),
            "other-question",
            "q2",
        ),
        (
            predicted(lambda qa: (without("options")(qa), qa["amos_1"].reverse())),
            "ambiguous",
            "repeats the text",
        ),
        (predicted(lambda qa: qa.update(amos_1="B")), "layout", "no list under qa for amos_1"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_invalid_submission_names_its_error(run, sent, code, words):
    result = run(sent)
    assert (result.valid, result.problems[0].code) == (False, code)
    assert words in result.problems[0].message


def test_missing_answers_can_count_as_wrong(run):
    result = run({"amos_1-q1": "B"}, missing="zero")
    assert (result.metrics["accuracy"], codes(result)) == (1 / 5, ["missing-answers"])
    assert not run({"other": "B"}, missing="zero").valid


def test_answer_is_not_given_to_the_twin_of_a_question_that_was_left_out(run):
    result = run(predicted(lambda qa: (without("options")(qa), qa["amos_1"].pop(1))), missing="zero")
    assert (result.valid, set(codes(result))) == (False, {"ambiguous"})


def test_skipping_an_excluded_question_shifts_no_answer(run):
    settings = {"missing": "zero", "exclude": ["amos_1-q1"]}
    bare = predicted(lambda qa: (without("question", "options")(qa), qa["amos_1"].pop(0)))
    assert codes(run(bare, **settings)) == ["ambiguous"]
    assert run(predicted(lambda qa: qa["amos_1"].pop(0)), **settings).metrics["accuracy"] == 1


def test_question_with_many_answers_is_named_once(run):
    rows = [{"id": id_, "answer": answer} for id_, answer in RIGHT.items()]
    assert codes(run(rows + [{"id": "amos_1-q1", "answer": "A"}] * 3)) == ["two-answers"]


def test_scope_is_one_however_it_is_typed(run):
    truth = "id,scope,answer\n1,Size,x\n2,size.,x\n3,\uff53ize,x\n"
    assert list(run(truth, truth).groups["scope"]) == ["size"]


def test_ground_truth_whose_options_were_not_found_is_warned_of(tmp_path):
    write_folder(tmp_path, {"qa.csv": b"id,choice 1,choice 2,answer\n1,Left,Right,B\n"})
    assert [each.code for each in rubric_of(tmp_path, kind="vqa").warnings] == ["no-options"]


def test_excluding_changes_no_other_id_and_a_scan_names_its_questions(run):
    result = run(
        predicted(lambda qa: qa["amos_1"][1].update(prediction="B")), exclude=["amos_1-q2", "amos_3.nii.gz"]
    )
    assert ([case.id for case in result.cases], result.problems) == (["amos_1-q1", "amos_1-q3"], [])
    splits = {"truth/splits.csv": b"id,split\namos_1.nii.gz,public\namos_3-q1,private\namos_3-q2,private\n"}
    private = run(RIGHT | {"amos_3-q2": "3"}, more=splits, split="private")
    assert (private.metrics["accuracy"], private.details["questions"]) == (1 / 2, 2)


def test_flat_ground_truth(run):
    truth = "id,question,A,B,answer\n1,Side?,Left,Right,Right\n2,Organs?,,,liver; spleen\n3,Other?,,,NA\n"
    result = run(
        [{"id": 1, "answer": "b"}, {"id": 2, "answer": ["Spleen", "liver"]}, {"id": 3, "answer": None}], truth
    )
    assert result.metrics == {"accuracy": 2 / 3}


def test_several_lists_need_the_setting(run):
    truth = layout(QA) | layout({"amos_7": QA["amos_3"]}, "testing")
    with pytest.raises(BadTruth, match=r"validation, testing. Name one in the setting list"):
        run(RIGHT, truth)
    assert [case.id for case in run(truth, truth, list="testing").cases] == ["amos_7-q1", "amos_7-q2"]


def test_ground_truth_whose_answer_is_no_option_is_refused_unless_excluded(tmp_path):
    write_folder(
        tmp_path, {"qa.json": json.dumps(layout(QA | {"amos_2": [question("?", SIZES, "E", "")]})).encode()}
    )
    with pytest.raises(BadTruth, match="answer to amos_2-q1 that is none of its options"):
        rubric_of(tmp_path, kind="vqa")
    assert len(rubric_of(tmp_path, kind="vqa", exclude=["amos_2"]).manifest.cases) == 5
