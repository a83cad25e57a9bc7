"""Submissions as evaluation tools write them. Each has the first of two answers right."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.files import write_folder
from tests.support.scoring import score

OPTIONS = {"A": "Normal liver", "B": "Simple cyst", "C": "Solid mass", "D": "None"}
TRUTH = [
    {"id": "1", "question": "First?", "options": OPTIONS, "answer": "B"},
    {"id": "2", "question": "Second?", "options": OPTIONS, "answer": "C"},
]
TEXTS = ",".join(OPTIONS.values())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vqa")

    def run(sent, truth=TRUTH, **settings):
        files = {"run.txt": sent, "truth.json": truth}
        write_folder(
            folder, {n: (v if isinstance(v, str) else json.dumps(v)).encode() for n, v in files.items()}
        )
        return score(folder / "run.txt", folder / "truth.json", kind="vqa", **settings)

    return run


def outcome(result):
    return [case.details["read_as"] for case in result.cases], [problem.code for problem in result.problems]


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


LAYOUTS = {
    "VLMEvalKit": f"index,question,A,B,C,D,answer,prediction\n1,First?,{TEXTS},B,B\n2,Second?,{TEXTS},C,A",
    "None read as blank": "index,A,B,C,D,prediction\n1,Normal liver,Simple cyst,Solid mass,,B\n2,,,,,A",
    "LLaVA": lines(
        *({"question_id": n, "prompt": "?", "text": t, "metadata": {}} for n, t in enumerate("BA", 1))
    ),
    "pandas columns": {"id": {"0": 1, "1": 2}, "answer": {"1": "A", "0": "B"}},
    "pandas columns, indexed by id": {"prediction": {"1": "B", "2": "A"}},
    "pandas index": {"0": {"id": 1, "answer": "B"}, "1": {"id": 2, "answer": "A"}},
    "pandas index, indexed by id": {"1": {"answer": "B"}, "2": {"answer": "A"}},
    "pandas split": {"columns": ["id", "answer"], "index": [0, 1], "data": [[1, "B"], [2, "A"]]},
    "pandas table": {
        "schema": {"fields": []},
        "data": [{"index": 0, "id": 1, "pred": "B"}, {"id": 2, "pred": "A"}],
    },
    "lists by column": {"id": [1, 2], "response": ["B", "A"]},
    "answers under a key": {"answers": {"1": "B", "2": "A"}},
    "text is the question": "id,text,answer\n1,First?,B\n2,Second?,A",
    "lone letters": "id,a,i,answer\n1,x,y,B\n2,x,y,A",
    "timings": "id,answer,response_time,output_tokens\n1,B,0.5,3\n2,A,0.7,3",
    "key named as an output": "id,answer,expected_output\n1,B,B\n2,A,C",
    "key under its own name": "id,answer,gt_answer\n1,B,B\n2,A,C",
    "probabilities": "id,A,B,C,D,answer\n1,0.1,0.9,0,0,B\n2,1,0,0,1e-9,A",
    "labelled options": [
        {"id": n, "choices": [f"{key}. {text}" for key, text in OPTIONS.items()], "answer": t}
        for n, t in enumerate("BA", 1)
    ],
    "fence": 'Here they are:\n```json\n{"1": "B", "2": "A"}\n```\nAnything else?',
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout_is_read_without_a_warning(run, name):
    assert outcome(run(LAYOUTS[name])) == (["B", "A"], [])


@pytest.mark.parametrize("column", ["llava_response", "GPT-4o prediction", "qwen2.5_output"])
def test_output_that_is_named_after_its_model_is_scored_instead_of_the_key(run, column):
    sent = f"id,answer,{column}\n1,B,It is a simple cyst.\n2,C,It is a normal liver."
    assert outcome(run(sent)) == (["B", "A"], ["answer-column"])


def test_column_of_unknown_name_that_states_answers_gives_a_warning(run):
    sent = "id,answer,llava\n1,B,The answer is B.\n2,C,It is even. Answer: A"
    assert outcome(run(sent)) == (["B", "C"], ["answer-column"])


@pytest.mark.parametrize(
    "column", ["response", "pred", "output", "Model Answer", "model_output", "generated_text", "parsed_pred"]
)
def test_answer_key_beside_the_output_is_not_scored(run, column):
    items = [{"answer": "B", column: "B"}, {"answer": "C", column: "A"}]
    table = run([{"id": number} | item for number, item in enumerate(items, 1)])
    by_scan = run(
        {"validation": [{"image": "s", "labels": {"qa": items}}]},
        {"validation": [{"image": "s", "labels": {"qa": TRUTH}}]},
    )
    assert outcome(table) == outcome(by_scan) == (["B", "A"], ["answer-column"])
    assert (table.metrics["accuracy"], "and not on answer" in table.problems[0].message) == (0.5, True)


def test_llavas_text_and_an_extracted_letter_go_before_other_columns(run):
    assert outcome(run("question_id,prompt,text,answer\n1,?,B,B\n2,?,A,C"))[0] == ["B", "A"]
    assert outcome(run("id,answer,response,parsed_pred\n1,B,Hm,B\n2,C,Hm,A"))[0] == ["B", "A"]


def test_choices_in_a_column_of_unknown_name_are_warned_of(run):
    [problem] = run("id,answer,medgemma\n1,B,B\n2,C,A").problems
    assert (problem.code, "also has choices under medgemma" in problem.message) == ("answer-column", True)


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        ("id,response,output\n1,B,B\n2,A,C", "both response and output"),
        ({"answer": {"0": "B", "1": "A"}}, "its index only counts the rows"),
        ("index,answer\n0,B\n1,A", "its index only counts the rows"),
        ("id,A,B,answer\n1,Left,Right,B\n2,,,A", "other options at line 2"),
        ("id,A,B,answer\n1,Solid mass,Normal liver,B\n2,,,A", "other options at line 2"),
        ([{"question_id": 1, "guess": "B"}], "but has question_id, guess"),
    ],
)
def test_ambiguous_table_is_refused(run, sent, words):
    result = run(sent, missing="zero")
    assert not result.valid
    assert words in result.problems[0].message


WAYS_TO_LIST = [
    lambda texts: dict(zip("ABCD", texts, strict=True)),
    lambda texts: {f"option_{k}": "" if t == "None" else t for k, t in zip("abcd", texts, strict=True)},
    lambda texts: {"options": texts},
    lambda texts: {"options": repr(dict(zip("ABCD", texts, strict=True)))},
    lambda texts: {"choices": " ".join(f"({k}) {t}" for k, t in zip("ABCD", texts, strict=True))},
]


@settings(max_examples=40)
@given(st.permutations(list(OPTIONS.values())), st.sampled_from(WAYS_TO_LIST), st.booleans())
def test_shuffled_options_are_undone(run, texts, listing, by_letter):
    answers = ["ABCD"[texts.index(text)] if by_letter else text for text in ("Simple cyst", "None")]
    result = run([{"id": n, "prediction": answer} | listing(texts) for n, answer in enumerate(answers, 1)])
    assert outcome(result) == (["B", "D"], [] if texts == list(OPTIONS.values()) else ["shuffled-options"])


def test_options_that_cannot_be_read_are_warned_of(run):
    assert outcome(run("id,options,answer\n1,x or y,B\n2,,A")) == (["B", "A"], ["unchecked-options"])


def test_open_ground_truth_is_taken_as_it_is_written(run):
    truth = [{"id": 1, "answer": "Answer: none"}, {"id": 2, "answer": "yes"}]
    result = run({"1": "answer: none", "2": "<think>No?</think>Yes.</s>"}, truth)
    assert result.metrics["accuracy"] == 1
