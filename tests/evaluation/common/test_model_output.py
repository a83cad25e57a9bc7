"""Thinking and special tokens, as the chat templates of several families of models write them."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluation.common.model_output import final_answer, final_text, tagged_answer

# In each, THOUGHT is what the model thought, and SAID what it answered.
OUTPUTS = [
    "<think>THOUGHT</think>SAID",
    "THOUGHT\n</think>\n\nSAID<\uff5cend▁of▁sentence\uff5c>",
    "<THINKING>THOUGHT</THINKING> SAID",
    "<thought>THOUGHT</thought>SAID[|endofturn|]",
    "<seed:think>THOUGHT</seed:think>SAID<seed:eos>",
    "<reasoning>THOUGHT</reasoning><answer>SAID</answer>",
    "<answer>SAID</answer><reasoning>THOUGHT</reasoning>",
    "<thinking>THOUGHT<reflection>THOUGHT</reflection>THOUGHT</thinking><output>SAID</output>",
    "[THINK]THOUGHT[/THINK]SAID</s>",
    "[THINKING]THOUGHT[/THINKING]SAID",
    "<|thinking|>THOUGHT<|/thinking|>SAID",
    "<|begin_of_thinking|>THOUGHT<|end_of_thinking|>SAID",
    "<rationale>THOUGHT</rationale>SAID",
    '<details type="reasoning" done="true">\n<summary>Thought</summary>\nTHOUGHT\n</details>\nSAID',
    "Thinking...\nTHOUGHT\n...done thinking.\n\nSAID",
    "◁think▷THOUGHT◁/think▷SAID<|im_end|>",
    "<unused94>thought\nTHOUGHT<unused95>SAID<end_of_turn>\n<eos><pad><pad>",
    "<|channel>thought\nTHOUGHT<channel|>SAID<turn|>",
    "<|channel|>analysis<|message|>THOUGHT<|end|><|start|>assistant<|channel|>final<|message|>SAID<|return|>",
    "analysisTHOUGHT.assistantfinalSAID",
    "<|START_THINKING|>THOUGHT<|END_THINKING|><|START_RESPONSE|>SAID<|END_RESPONSE|><|END_OF_TURN_TOKEN|>",
    "<|begin_of_thought|>THOUGHT<|end_of_thought|><|begin_of_solution|>SAID<|end_of_solution|>",
    "<think>THOUGHT</think><answer><|begin_of_box|>SAID<|end_of_box|></answer><|user|>",
    "Here are my reasoning steps:\nTHOUGHT\n[BEGIN FINAL RESPONSE]\nSAID\n[END FINAL RESPONSE]<|end|>",
    "## Thinking\n\nTHOUGHT\n\n## Final Response\n\nSAID",
    "Here is my thought process: THOUGHT Here is my response: SAID",
    "<pad> SAID</s>",
    "</s><s>SAID</s>",
    "[CLS] SAID [SEP] [PAD]",
    "<|endoftext|><|endoftext|>SAID<|eot_id|>",
    "ASSISTANT: SAID",
    # The prompt was decoded with the output.
    "<|im_start|>user\nTHOUGHT in <think> </think><|im_end|>\n<|im_start|>assistant\nSAID<|im_end|>",
    "<|start_header_id|>user<|end_header_id|>THOUGHT<|eot_id|><|start_header_id|>assistant<|end_header_id|>SAID",
    "system\nBe brief.\nuser\nTHOUGHT\nassistant\nSAID",
    "<s>[INST] THOUGHT [/INST] SAID</s>",
    "USER: THOUGHT ASSISTANT: SAID",
    # The model goes on to play the user.
    "SAID<|im_end|>\n<|im_start|>user\nAnd?<|im_end|>\n<|im_start|>assistant\nTHOUGHT",
    "SAID<end_of_turn>\n<start_of_turn>user\nAnd?<end_of_turn>\n<start_of_turn>model\nTHOUGHT",
]
ORDINARY = st.lists(
    st.sampled_from(
        ["B", "a cyst", "<5 mm", "> 3 cm", "[1]", "I think", "the answer", "model", "肝", ".", "|"]
    ),
    min_size=1,
).map(" ".join)


@pytest.mark.parametrize("output", OUTPUTS)
def test_only_what_the_model_said_is_kept(output):
    assert (tagged_answer(final_answer(output)), final_text(output)) == ("SAID", "SAID")


@given(st.sampled_from(OUTPUTS), ORDINARY, ORDINARY)
def test_ordinary_text_survives_any_marks(output, thought, said):
    said = f"It is {said}"
    assert final_text(said) == said
    assert final_text(output.replace("THOUGHT", f"Hm, {thought}").replace("SAID", said)) == said


@pytest.mark.parametrize(
    "output",
    [
        "<think>The answer is A, but",
        "<unused94>thought\nThe answer is A",
        "<|channel|>analysis<|message|>The answer is A<|end|>",
        "<think>A</think></s>",
        "[INST] An example [/INST] A</s>[INST] The question [/INST] B",
    ],
)
def test_thinking_that_is_cut_off_and_a_dialogue_give_no_answer(output):
    assert (final_answer(output), final_text(output)) == ("", "")


def test_an_answer_ends_at_its_first_end_token_but_a_report_keeps_every_sentence():
    output = "No cyst.</s>No mass.<think>Next.</think>No fluid.</s>"
    assert (final_answer(output), final_text(output)) == ("No cyst.", "No cyst.\nNo mass.\nNo fluid.")


def test_headings_of_a_report_are_not_thinking():
    report = "## Findings\nNo cyst.\n## Final answer\nNormal."
    assert final_text(report) == report


@pytest.mark.parametrize("piece", ["<", "<|", "<think>", "</think>", "<answer>", "\n", "</s>", "a", "<|a"])
def test_long_repetition_is_read_quickly(piece):
    started = time.process_time()
    tagged_answer(final_answer(piece * (100_000 // len(piece))))
    assert time.process_time() - started < 1
