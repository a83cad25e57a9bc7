"""Separate a language model's answer from its chain of thought and from its tokenizer's special tokens.

Multiple-choice answers, free-text answers and radiology reports are all cleaned here, in one pass.
"""

import re
from collections.abc import Iterator

_THINK = r"(?:think|thinking|thoughts?|reasoning)"
_THOUGHT = rf"(?:[a-z]{{1,10}}:)?(?:{_THINK}|reason|rationale|analysis|scratchpad|reflection)"
_ANSWER = r"(?:answer|final[_ ]answer|final|solution|conclusion)"
_LINE_START = r"(?<![^\n])[ \t]{0,8}"
_ROLE_START = r"<\|im_start\|>|<start_of_turn>|<\|turn>|<\|start\|>|<\|start_header_id\|>|<\|start_of_role\|>"

# The first kind of marker that matches wins. No pattern has an unbounded repeat, so matching takes linear
# time.
_MARKERS = {
    "thinking_start": [
        rf"<{_THOUGHT}>|\[think(?:ing)?\]|◁think▷",  # DeepSeek, Qwen and most others; Mistral; Kimi
        r"<unused94>|<\|channel>",  # MedGemma; Gemma
        r"<\|channel\|>(?:analysis|commentary)",  # gpt-oss
        rf"<\|(?:start_|begin_of_)?{_THINK}\|>",
        r"<details type=\"reasoning\"[^<>]{0,200}>",  # Open WebUI
        r"\Athinking\.\.\.\n",  # Ollama
        rf"{_LINE_START}#{{1,4}} ?thinking {{0,4}}\n",  # HuatuoGPT-o1
        r"here is my thought process:",  # Granite
    ],
    "thinking_end": [
        rf"</{_THOUGHT}>|\[/think(?:ing)?\]|◁/think▷",
        r"<unused95>|<channel\|>",
        r"<\|channel\|>final|assistantfinal",  # gpt-oss, with and without its special tokens
        rf"<\|(?:end_|end_of_|/){_THINK}\|>|\[begin final response\]",
        r"(?<![^\n])\.\.\.done thinking\.",
    ],
    # Ordinary text can have these too, so they count only after the thinking has started.
    "response_heading": [
        rf"{_LINE_START}#{{1,4}} ?final (?:response|answer):?",
        r"here is my response:|</details>",
    ],
    "user_turn": [
        rf"(?:{_ROLE_START})(?:user|system)|<[|\uff5c](?:user|system|user_token)[|\uff5c]>|\[inst\]",
        # Role names look like this when the output is decoded without special tokens.
        r"(?-i:\Asystem\n|(?<![^\n])(?:user\n|USER:))",
    ],
    "model_turn": [
        rf"(?:{_ROLE_START})(?:assistant|model)|<[|\uff5c](?:assistant|chatbot_token)[|\uff5c]>|\[/inst\]",
    ],
    "role_line": [r"(?<![^\n])(?:assistant|model)\n|\bassistant:"],
    "answer_start": [rf"<{_ANSWER}>|<\|begin_of_(?:box|solution)\|>"],
    "answer_end": [rf"</{_ANSWER}>|<\|end_of_(?:box|solution)\|>"],
    "end": [
        r"</s>|<eos>|<end_of_(?:turn|utterance)>|<turn\|>|\[\|endofturn\|\]|<[a-z]{1,10}:eos>|\[eos\]",
        r"<\|(?:im_end|end|eot|eot_id|eom_id|eos|return|endoftext|end_of_text|end_of_turn(?:_token)?)\|>",
        r"<[|\uff5c]end[▁_]of[▁_]sentence[|\uff5c]>|\[end final response\]",
    ],
    "other": [
        r"<[|\uff5c][\w▁/]{1,40}[|\uff5c]>|<(?:s|bos|pad|unk|sep|/?response|/?output|unused\d{1,4})>",
        r"\[(?:pad|cls|sep|bos|unk)\]",
    ],
}
_MARKER = re.compile(
    # The look-ahead lets most positions fail at once.
    r"(?:(?=[<\[◁ah])|(?<![^\n]))(?:"
    + "|".join(f"(?P<{kind}>{'|'.join(patterns)})" for kind, patterns in _MARKERS.items())
    + ")",
    re.IGNORECASE,
)
_TAGGED = re.compile(r"<answer>([^<]*+(?:<(?!/?answer>)[^<]*+)*+)")
_TAGS = {"answer_start": "<answer>", "answer_end": "</answer>"}


def final_answer(output: str) -> str:
    """Return a language model's output without its chain of thought, up to its first end-of-text token.

    Any tags that mark the answer are rewritten as `<answer>` and `</answer>`.
    """
    return next((part for part in _answer_parts(output) if _without_tags(part)), "")


def tagged_answer(answer: str) -> str:
    """Return the text inside the last `<answer>` tags of a language model's output, or all of it if it has
    none.
    """
    tagged = [text.strip() for text in _TAGGED.findall(answer) if text.strip()]
    return tagged[-1] if tagged else _without_tags(answer)


def final_text(output: str) -> str:
    """Return a language model's output without its chain of thought, keeping text after end-of-text tokens.

    Some models end every sentence with such a token.
    """
    return "\n".join(filter(None, map(_without_tags, _answer_parts(output))))


def _without_tags(text: str) -> str:
    return text.replace("<answer>", " ").replace("</answer>", " ").strip()


def _answer_parts(output: str) -> list[str]:
    """Split a language model's first reply at its end-of-text tokens, dropping its reasoning and any echoed
    prompt.
    """
    output = output.replace("\r\n", "\n")
    parts: list[list[str]] = [[]]
    state = "speaking"
    has_spoken = has_prompt = False
    for text, kind, marker in _split_at_markers(output):
        if state == "speaking":
            parts[-1].append(text)
            has_spoken = has_spoken or bool(text.strip())

        if state == "prompt":
            if kind in ("model_turn", "role_line"):
                state = "speaking"
        elif state == "thinking":
            # Thinking that is never closed was cut off, and is no answer.
            if kind in ("thinking_end", "response_heading"):
                state = "speaking"
        elif kind == "thinking_start":
            parts[-1].append("\n")
            state = "thinking"
        elif kind == "thinking_end":
            parts, has_spoken = [[]], False  # The prompt opened the thinking, so all so far was thinking.
        elif kind == "user_turn" and has_spoken:
            if has_prompt:
                # The first answer may be an example in the prompt, and the last may be invented, so neither
                # is safe.
                return []
            break  # The model goes on to play the user.
        elif kind == "user_turn":
            state, has_prompt = "prompt", True
        elif kind == "end":
            parts.append([])
        elif kind == "response_heading" or (kind == "role_line" and has_spoken):
            parts[-1].append(marker)
        else:
            parts[-1].append(_TAGS.get(kind, " "))
    return ["".join(part).strip() for part in parts]


def _split_at_markers(output: str) -> Iterator[tuple[str, str, str]]:
    """Split a language model's output at special markers, such as thinking tags and end tokens.

    Yield each piece of text with the kind and the text of the marker that follows it.
    """
    position = 0
    for marker in _MARKER.finditer(output):
        yield output[position : marker.start()], marker.lastgroup or "", marker[0]
        position = marker.end()
    yield output[position:], "end", ""
