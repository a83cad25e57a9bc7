"""Answers as language models word them. The wordings here are model-labelled."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluation.vqa.choices import read_choice
from evaluation.vqa.open_answers import read_open_answer

OPTIONS = {"A": "Normal liver", "B": "Simple cyst", "C": "Solid mass", "D": "Abscess"}
OURS = "A. Normal liver\nB. Simple cyst\nC. Solid mass\nD. Abscess"
BONES = "A. Rib\nB. Femur\nC. Ulna\nD. Tibia"

# {L} is an option's letter and {T} its text. {l} and {t} are another option's.
STATED = [
    "The lesion is a {T}.",
    "The lesion in the image is most likely a {T}, which is common.",
    "The CT shows a {T} in the right lobe.",
    "The findings are consistent with {T}.",
    "The lesion does not enhance, so it is a {T}.",
    "This represents a {T}, not a {t}.",
    "The lesion is a {T}. A {t} is unlikely.",
    "It is not a {t}. The finding is a {T}.",
    "A {T} is the most likely diagnosis.",
    "Based on the image, the diagnosis is **{T}**.",
    "Diagnosis: {T}",
    "It is round and dark.\n\n{T}",
    "The lesion is a {T} ({L}).",
    "The lesion is a {T} (option {L}).",
    "The lesion is ({L}) {T}.",
    "The most likely cause of this lesion is {L}. {T}.",
    "The most likely cause of this lesion is {L}.",
    "The most likely cause in this patient is:\n\n**{L}) {T}**\n\nIt is round.",
    "The best description is option {L}. Option {l} would look different.",
    "The most likely cause is ({L}) {T}.\n\n({l}) {t}: this is usually larger.",
    "It is round, making option ({L}) the correct answer.",
    "It is round, which makes {T} the most likely diagnosis.",
    "One lesion is a {t}. The option that fits the question best is ({L}).",
    "Therefore, we conclude that ({L}) must be the correct answer.",
    "Given the options, ({L}) is the most plausible.",
    "The answer to the puzzle is **({L})**.",
    "Final answer: The lesion is a {T}.",
    "The correct answer is:\n\n> **{L}. {T}**",
    "The correct answer is:\n\n- {L}. {T}",
    "The correct answer is:\n* {T}",
    "Answer:\n• ({L})",
    "**Answer:** ✅ **{L}. {T}**",
    "Answer: ✔️ {L}",
    "Answer: 👉 {L}",
    "Answer: → {L}",
    "The answer is ({L}).\n\nFinal answer:",
    "The answer is ({L}).\n\n### Final Answer\n",
    "The answer is {L}. Therefore, the final answer is",
    "{L}\n\n**Final answer:**",
    "The answer is {L}. <answer>",
    "<CAPTION>A {t}?</CAPTION><REASONING>The answer is {l}.</REASONING><CONCLUSION>{L}</CONCLUSION>",
    "{L}<|endoftext|>The answer is {l}.",
    "~~{l}~~ {L}",
    "The lesion lacks enhancement and is consistent with a {T}.",
    "The correct answer is {L}.\n\n{t}\nThis would enhance.",
    "If I had to choose, the answer is {L}.",
    "Without doubt the answer is {L}.",
    "Answer: {L}. Ruled out: {l}",
    "Answer: {L}. It could also be {l}, but that would enhance.",
    "Answer: {L}\n\nExplanation: It is round. A {t} may be round too.",
    "Answer: {L}\n\nWhy not {l}? That would be darker.",
    "Answer: {l}\nIs that right? Wait, it is dark.\nAnswer: {L}",
    # The model asks itself a further question.
    f"{{L}}\n\nWhich bone is broken?\nChoices:\n{BONES}\nAnswer: {{l}}",
    "{L}. Which bone is broken? A. Rib B. Femur C. Ulna D. Tibia\nAnswer: {l}",
    "{L}\nquestion : which bone is broken?\nanswer: {l}",
    f"{{L}}\n\nQuestion: Which bone is broken?\n{BONES}\nAnswer: {{l}}",
    f"{{L}}. {{T}}\n\n**Question 2:** Which bone is broken?\n{BONES}\nFinal answer: {{l}}",
    f"The lesion is a {{T}}.\n\nWhich bone is broken?\n{BONES}\nThe answer is ({{l}}).",
    f"Answer: {{L}}\nQ: What is seen in the next scan?\n{OURS}\nAnswer: {{l}}",
    "The answer is {L}. Question: Which bone is broken? (A) Rib (B) Femur. The answer is {l}.",
    "{L}\nHuman: Which bone is broken?\nAssistant: The answer is {l}.",
    "<answer>{L}</answer>\nQuestion: Which bone is broken?\n<answer>{l}</answer>",
    # The model repeats our question.
    f"Question: What is seen?\n{OURS}\nAnswer: {{L}}",
    f"Let me see.\n\nQuestion: What is seen?\n{OURS}\nAnswer: {{L}}\n\nQ: Bone?\n{BONES}\nAnswer: {{l}}",
]
NOT_STATED = [
    "The lesion is not a {T}.",
    "The lesion isn't a {T}.",
    "There is no {T}.",
    "No evidence suggests a {T}.",
    "Nothing here is consistent with ({L}).",
    "I do not think that the lesion is a {T}.",
    "It is unlikely that the lesion is a {T}.",
    "It is false that the lesion is a {T}.",
    "The lesion may be a {T}.",
    "The lesion could be a {T} ({L}).",
    "The lesion is possibly a {T}.",
    "Perhaps the lesion is a {T}.",
    "It is unclear whether the lesion is a {T}.",
    "If the lesion is a {T}, it needs no care.",
    "If it were dark, the lesion would be a {T}.",
    "Is it true that the lesion is a {T}?",
    "The lesion is a {T} or a {t}.",
    "The lesion is a {T} or a metastasis.",
    "The lesion is a {T} in the liver or a metastasis.",
    "The lesion is either ({L}) or ({l}).",
    "The lesion is ({L}) and ({l}).",
    "The lesion is a {T}, but a {t} cannot be excluded.",
    "The lesion is a {T}. A {t} cannot be ruled out.",
    "The most likely cause is ({L}). It could also be ({l}).",
    "The lesion is a {T}. The lesion is a {t}.",
    "The lesion is a {T}. No, it is not a {T}.",
    "The lesion is a {T}. Wait, that cannot be.",
    "The lesion is a {T} ({l}).",
    "The most likely cause is ({L}) {t}.",
    "The most likely cause is {L}. {t}.",
    "The lesion is a {T} with a rupture.",
    "The lesion is an infected {T}.",
    "The lesion is next to a {T}.",
    "The lesion is larger than a {T}.",
    "A {T} is ruled out.",
    "We cannot conclude that ({L}) must be the correct answer.",
    "So ({L}) is the most likely to be false.",
    "The closest option is {T}, which is not the correct answer.",
    "A {T} would be darker.",
    "One possibility is a {T}.",
    "The least likely cause is ({L}) {T}.",
    "The second most likely cause is ({L}).",
    "The differential diagnosis is a {T}.",
    "A common mistake is ({L}).",
    "The first to exclude is ({L}).",
    "The option that we can eliminate is ({L}).",
    "It is round, making option ({L}) incorrect.",
    "It is round, making option ({L}) the least likely answer.",
    "The patient's blood group is {L}.",
    "The patient has a history of {T}.",
    "The correct answers are:\n- {L}. {T}\n- {l}. {t}",
    "The correct answer is:\n• {L}. {T}\n• {l}. {t}",
    "Answer: ❌ {L}",
    "❌ {L}. {T}",
    "The answer is {L}. Wait, that's wrong.\n\nFinal answer:",
    "The answer is {L} or {l}.\n\nFinal answer:",
    "The answer is {L}.\n\nFinal answer: I cannot tell.",
    f"I cannot tell.\n\nQuestion: Which bone is broken?\n{BONES}\nAnswer: {{L}}",
    f"Question: Which bone is broken?\n{BONES}\nAnswer: {{L}}",
    f"{{L}} or {{l}}\n\nQuestion: What is seen?\n{OURS}\nAnswer: {{L}}",
    "The answer is {l}.\nQuestion: does it enhance?\nNo. Final answer: {L}",
    "{L}\n\nWhich bone is broken?\nAnswer: {l}",
    f"{{L}}\n\nThe broken bone is the:\n{BONES}\nAnswer: {{l}}",
    "I cannot tell.\nQuestion: Which bone is broken?\nAnswer: {L}",
    "Let me think. It is a {T}. Hmm, but the density is low, so",
    # Another option is offered too.
    "Answer: {L}, though {l} is also possible.",
    "Answer: {L}, although it could be {l}.",
    "Answer: {L}. It could also be a {t}.",
    "{L}. However, {l} is equally likely.",
    "{L}. Alternatively, {l}.",
    "{L}, or less likely {l}",
    "{L} as well as {l}",
    "{L} is correct, and so is {l}.",
    "Answer: {L} vs. {l}",
    "{T}, but a {t} cannot be excluded.",
    "The answer is {L} (if fluid) or {l} (if solid).",
    "If it is fluid, the answer is {L}. If it is solid, the answer is {l}.",
    "The answer is {L} or the answer is {l}.",
    "\\boxed{{{L}}} or \\boxed{{{l}}}",
    "<answer>{L}</answer> or <answer>{l}</answer>",
    "{L} (30%), {l} (70%)",
    "- {T}\n- {t}",
    "A: 0.1, B: 0.7, C: 0.1, D: 0.1",
    "A) false, B) true, C) false, D) false",
    OURS.replace("\n", " "),
    # The option is taken back, or never asserted.
    "{L}: ruled out",
    "It is a {T}. No.",
    "It is a {T}? No.",
    "{L} (excluded)",
    "{L} - not correct",
    "~~{L}~~",
    "Option {L} has been ruled out.",
    "{T}, which is unlikely here.",
    "It is a {T}. That is unlikely, though.",
    "One would say it is a {T}. But this is ruled out by the enhancement.",
    "I doubt the answer is {L}.",
    "There is no evidence that the answer is {L}.",
    "It is improbable that this is a {T}.",
    "The lesion lacks features typical of a {T}.",
    "The scan fails to show a {T}.",
    "There is insufficient evidence to suggest a {T}.",
    "Ultrasound is needed to confirm that the lesion is a {T}.",
    "Option {L} is {T}.",
    "The first option is {T}.",
    "The worst option is ({L}).",
]
PAIRS = [(chosen, other) for chosen in OPTIONS for other in OPTIONS if chosen != other]


def worded(template, chosen, other):
    return template.format(L=chosen, T=OPTIONS[chosen].lower(), l=other, t=OPTIONS[other].lower())


@pytest.mark.parametrize("template", STATED)
def test_option_that_is_stated_is_read(template):
    assert [read_choice(worded(template, *pair), OPTIONS) for pair in PAIRS] == [pair[0] for pair in PAIRS]


@pytest.mark.parametrize("template", NOT_STATED)
def test_hedge_negation_or_contradiction_is_unreadable(template):
    assert {read_choice(worded(template, *pair), OPTIONS) for pair in PAIRS} == {None}


@pytest.mark.parametrize(
    ("options", "answer", "letter"),
    [
        (["1.5 cm", "15 cm", "5 cm", "≥ 5 cm"], "The lesion measures 1.5cm.", "A"),
        (["1.5 cm", "15 cm", "5 cm", "≥ 5 cm"], "Its size is ≥5 cm.", "D"),
        (["1.5 cm", "15 cm", "5 cm", "≥ 5 cm"], "Its size is 2.5 cm.", None),
        (["1.5 cm", "15 cm", "5 cm", "≥ 5 cm"], "Its size is under 5 cm.", None),
        (["5 cm", "9 cm"], "Answer: > 5 cm", None),
        (["5 HU", "-5 HU"], "Answer:\n-5 HU", "B"),
        (["Half", "> half"], "> half", "B"),
        (["Margin", "+ margin"], "Answer: + margin", "B"),
        (["Half", "> half"], "Answer: > half", "B"),
        (["1", "2", "3"], "1. How many are there?\nAnswer: C", "C"),
        (["1", "2", "3"], "The number of lesions is two.", "B"),
        (["Liver", "Liver and spleen", "Spleen"], "The injury is in the liver and spleen.", "B"),
        (["Liver", "Spleen"], "The injury is in the liver and the kidney.", None),
        (["Liver", "Spleen"], "The liver is fine, and the lesion is in the kidney.", None),
        (["Yes", "No"], "There is no doubt about the lesion.", None),
        (["Yes", "No"], "No, it is unlikely.", "B"),
        (["Cyst", "cyst", "Mass"], "The lesion is a cyst.", None),
        (["Cyst", "cyst", "Mass"], "The lesion is a cyst (B).", "B"),
        (["Hepatitis B", "Hepatitis C", "Cirrhosis"], "The cause is hepatitis C.", "B"),
        (["Cyst", "Hepatocellular carcinoma (HCC)"], "The lesion is a hepatocellular carcinoma (HCC).", "B"),
        (["The liver is large", "The liver is small"], "Based on the scan, the liver is small.", "B"),
    ],
)
def test_options_that_resemble_numbers_letters_or_each_other(options, answer, letter):
    assert read_choice(answer, dict(zip("ABCD", options, strict=False))) == letter


@given(
    st.sampled_from(["{}", "<think>The answer is A.</think>{}", "[THINK]Answer: C[/THINK]\n{}"]),
    st.sampled_from(STATED + NOT_STATED),
    st.sampled_from(PAIRS),
    st.sampled_from(["", "</s>", "<end_of_turn>", "<|im_end|>\n<|im_start|>user\nThe answer is D."]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_thinking_end_tokens_and_line_endings_change_no_reading(thinking, template, pair, end, newline):
    output = (thinking.format(worded(template, *pair)) + end).replace("\n", newline)
    assert read_choice(output, OPTIONS) == (pair[0] if template in STATED else None)


@pytest.mark.parametrize(
    ("output", "answer"),
    [
        ("<think>The spleen?</think> liver<|im_end|>", "liver"),
        ("It is on the right. <answer>liver</answer>", "liver"),
        ("<answer><5 mm</answer>", "<5 mm"),
        ("So it is $\\boxed{\\text{left kidney}}$.", "left kidney"),
        ("It is on the right.\n\n**Final answer:** liver\n\nIt is large.", "liver"),
        ("Answer: liver\nExplanation: It is large.", "liver"),
        ("The answer is -5 HU", "-5 HU"),
        ("Answer: liver\nFinal answer:", "liver"),
        ("liver\n\nQuestion: Which bone is broken?\nAnswer: rib", "liver"),
        ("Question: Which organ?\nAnswer: liver", "liver"),
        ('["liver</s>"]', "liver"),
        ('["liver", "spleen"]', '["liver", "spleen"]'),
        ("The answer is not liver", "not liver"),
        ("<think>It is the liver", None),
        ("<answer></answer></s>", None),
    ],
)
def test_open_answer_is_taken_out_of_the_output(output, answer):
    assert read_open_answer(output) == answer


PIECES = [
    *("is (B) ", "simple cyst ", "\nQuestion:", "?\nA. x\n", "> ", "- ", "\\boxed{", "answer ", "answer: "),
    *("(", "A. ", "\n", " ", ". ", "*", "final answer is ", ":\n", "so ", "1,", "not "),
]


@pytest.mark.parametrize("length", [9_000, pytest.param(1_000_000, marks=pytest.mark.long)])
@pytest.mark.parametrize("piece", PIECES)
def test_reading_time_is_linear(piece, length):
    output = f"Hm {piece * (length // len(piece))} hm"
    started = time.process_time()
    read_choice(output, OPTIONS)
    read_open_answer(output)
    assert time.process_time() - started < 0.5 + length * 1e-5
