"""How answers are read. The wordings here are model-labelled."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluation.vqa.choices import read_choice
from evaluation.vqa.normalizing import same_answer
from tests.support.data import real_data

OPTIONS = {"A": "Normal liver", "B": "A simple cyst", "C": "A solid mass", "D": "None"}
READ_AS = {
    "A": [
        *("a", "A.", "(a)", "Answer: A", "The answer is A because it enhances evenly.", "answer: a"),
        *("A - Normal liver", "Answer: A Normal liver", "The liver is fine, so the answer is (A)."),
    ],
    "B": [
        *(
            "B)",
            "[B]",
            "**B**",
            "'B'",
            "Option B",
            "option b.",
            "Choice: B",
            "B:",
            '["B"]',
            '{"answer": "B"}',
        ),
        *("B. A simple cyst", "B: a simple cyst", "B (A simple cyst)", "B, a simple cyst", "Simple cyst"),
        *("A simple cyst (B)", "A simple cyst. It is round.", "It is a simple cyst.", "A SIMPLE CYST"),
        *("The answer is A simple cyst", "The correct option is B.", "The best answer would be option B"),
        *("I choose B.", "I'd go with (B)", "B is correct.", "Option B is the right answer.", "Answer - B"),
        *(
            "\\boxed{B}",
            "$\\boxed{\\text{B}}$",
            "<answer>B</answer>",
            "<think>Answer: C</think> B",
            "Answer:\nB",
        ),
        *("B\n\nA mass would enhance.", "B. A mass would enhance.", "B, not C", "B because it holds fluid"),
        *("The answer is not A. The answer is B.", "Answer: B. This answer is a guess.", "Final answer: B."),
        *("A is wrong, so B is correct.", "A. No wait, B.", "It holds fluid. Therefore, B.", "B</s>"),
        *("The lesion is consistent with (B) a simple cyst.", "The answer is most likely B", "Answer B"),
        "Answer: B\nA. Normal liver: no, there is a lesion.",
        *('{"why": "not solid", "answer": "A simple cyst", "sure": 1}', "Option B is correct for this scan."),
        *("ASSISTANT: B", "B<|im_end|>", "Answer: B\nThe least likely option is A.", "B.A simple cyst"),
        *("Answer: B. If it were solid, the answer would be C.", "Answer: B\nIncorrect option: A"),
        *("The answer is A. Wait, that's wrong. It should be B.", "It does not enhance, so the answer is B"),
        *("Answer: B. Option C is correct only if it enhances.", "It holds fluid\nB is correct"),
        *("B. A simple cyst\n\nWhy not the others:\nA. There is a lesion.", "A simple cyst, which is round"),
    ],
    "D": ["none.", "D. None", "The answer is None", "(d)", "<b>D</b>"],
    None: [
        *(
            "A and B",
            "B/C",
            "B, C",
            "(B) or (C)",
            "The answer is B or C.",
            "Answer: A, B",
            '["B", "C"]',
            "A B C D",
        ),
        *("A. B. C. D.", "A. Normal liver\nB. A simple cyst\nC. A solid mass\nD. None", "B or maybe C"),
        *("A simple cyst or a solid mass", "B. A solid mass", "Answer: B. On a second look, answer: E"),
        *("Not B", "The answer is not B.", "It is not a simple cyst.", "(A) does not fit.", "B is wrong."),
        *("Answer: A. No, the answer is not A.", "Neither B nor C is correct.", "B and C are correct", "B?"),
        *("The answer is a lesion.", "Answer: A lesion is visible", "A cyst", "I cannot tell.", "N/A", "?"),
        *("Hepatitis B", "C. difficile colitis", "B-mode is needed", "D-dimer is raised", "Vitamin D.", "C5"),
        *("None of the images show it", "A wrong answer is C", "If B is correct, then it holds fluid.", "2"),
        *("<think>The answer is A, but let me check", "We can eliminate option B.", "Anything but (B)"),
        *("The least likely answer is B.", "I don't think the answer is A.", "Chronic hepatitis (B)"),
        *("A is correct. B is correct too.", "A is best avoided.", "Option A is most likely wrong."),
        *("A) The liver has a lesion.\nB) This one fits.", "A. Normal liver - incorrect", "b.i.d."),
        *("Answer: (A) is wrong, (B) fits", "Answer: A. Final answer: cannot be determined", "A or E"),
        *("Answer: A. Actually, I think it is a solid mass.", "The answer is A. Correction: B. It is round"),
        *("A simple cyst, infected", "A simple cyst or an abscess", "B (or C)", "B, but could be C"),
        *('Answer: "A simple cyst" or "A solid mass"', '"A simple cyst" is wrong'),
        *("B. A solid mass. It enhances.", "Answer: A. If I look again the answer is B"),
    ],
}


def test_every_shared_row_is_read_as_it_says():
    rows = [json.loads(line) for line in real_data("vqa/choice_answers.jsonl").read_text().splitlines()]
    assert [read_choice(row["prediction"] or "", row["options"]) for row in rows] == [
        row["read_as"] for row in rows
    ]
    assert len(rows) == 20


@pytest.mark.parametrize("letter", READ_AS)
def test_other_wordings(letter):
    read = {answer: read_choice(answer, OPTIONS) for answer in READ_AS[letter]}
    assert {answer: found for answer, found in read.items() if found != letter} == {}


@pytest.mark.parametrize(
    ("options", "answers"),
    [
        (["B", "A", "C"], {"A": "A", "(B)": "B", "A. B": "A"}),
        (
            ["1.5 cm", "15 cm", "1 cm", ">5 cm"],
            {"1.5cm": "A", "Answer: 15 cm.": "B", "one cm": "C", "5 cm": None},
        ),
        (
            ["Yes", "No"],
            {"no": "B", "No, it is normal.": "B", "No lesion is missed": None, "yes or no": None},
        ),
        (
            ["Liver", "Liver and spleen", "Spleen"],
            {"Answer: liver and spleen": "B", "liver.": "A", "Liver or spleen": None},
        ),
        (["Seen", "Not seen"], {"Answer: Not seen": "B"}),
        (["Cyst", "cyst", "Mass"], {"Cyst": None, "B. Cyst": "B"}),
        (
            ["Cyst", "C. difficile colitis", "Mass"],
            {"C. difficile colitis": "B", "The answer is C. difficile colitis": "B"},
        ),
    ],
)
def test_options_that_look_like_letters_or_each_other(options, answers):
    lettered = dict(zip("ABCD", options, strict=False))
    assert {answer: read_choice(answer, lettered) for answer in answers} == answers


@pytest.mark.parametrize("piece", ["\u0301\u0316", "\ufdfa"], ids=["marks", "ligature"])
def test_text_that_is_costly_to_normalize_is_read_quickly(piece):
    started = time.process_time()
    assert read_choice(piece * 200_000, OPTIONS) is None
    assert time.process_time() - started < 1.5


PARTS = ["A", "b", "(C)", "answer", "is", "not", "or", ":", ".", ",", "\n", "a simple cyst", "correct", "["]


@given(st.lists(st.sampled_from(PARTS) | st.text(max_size=3)).map(" ".join), st.sampled_from("ABCD"))
def test_last_stated_answer_wins_whatever_went_before(before, letter):
    assert read_choice(before, OPTIONS) in (*OPTIONS, None)
    assert read_choice(f"{before}. Final answer: {letter}", OPTIONS) == letter


@pytest.mark.parametrize(
    ("given_", "right", "same"),
    [
        *((text, "Z-line", True) for text in ("z line", " ZLINE. ", "\uff3a-line")),
        ("Two", "2", True),
        ("2.0", "two", True),
        ("twenty-one mm", "21mm", True),
        ("one hundred and five", "105", True),
        ("two point five", "2.50", True),
        ("1,200", "one thousand two hundred", True),
        ("none", "None", True),
        ("N/A", "NA", True),
        ("null", "None", False),
        ("1.5", "15", False),
        ("-5 HU", "5 HU", False),
        ("<5", "5", False),
        ("one two", "12", False),
        *(("1/2", other, False) for other in ("1-2", "1:2")),
        ("ER-", "ER", False),
        ("intra- and extrahepatic", "intra and extrahepatic", True),
        ("10²", "102", False),
        ("1½", "11/2", False),
        ("1½", "1 1/2", True),
        ("3-5", "3 - 5", True),
        ("spleen, and liver", '["Liver", "Spleen"]', True),
        ('["spleen", "liver", "liver"]', "Liver; Spleen", True),
        ("liver", '["Liver", "Spleen"]', False),
        ("liver; spleen", "liver", False),
    ],
)
def test_open_answers(given_, right, same):
    assert same_answer(given_, right) == same
