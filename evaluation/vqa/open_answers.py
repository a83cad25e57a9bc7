"""Find the answer to an open question in a model's output."""

import re

from evaluation.common.model_output import final_answer, tagged_answer
from evaluation.vqa.normalizing import as_set, split_list
from evaluation.vqa.run_on import split_at_questions

_BOXED = re.compile(r"\\boxed ?\{((?:[^{}]|\{[^{}]{0,500}+\}){1,500}+)\}")
_LATEX_TEXT = re.compile(r"\\(?:text|mathrm)[a-z]{0,2}|[{}]")
_LABEL = re.compile(
    r"(?:^[ \t*#>_-]{0,10}|(?<=[.!] )[*_]{0,2})(?:(?:so|thus|therefore),? )?(?:the |my )?(?:final |correct )?"
    r"answer(?:[*_]{0,2}:| is\b:?)[*_]{0,2}",
    re.IGNORECASE | re.MULTILINE,
)
_EXPLANATION = re.compile(
    r"\n[ \r]*\n|\n[ *#_]{0,10}(?:explanation|reason(?:ing)?|rationale|justification)[*_]{0,2}:",
    re.IGNORECASE,
)


def read_open_answer(output: str) -> str | None:
    """Extract a model's answer to an open question, without thinking, tags or labels. Empty gives None."""
    items = split_list(output) if output.startswith("[") else None
    if items and len(items) == 1 and final_answer(items[0]) != items[0]:
        output = items[0]  # A batch of one output, rather than a list of answers.
    passages = split_at_questions(final_answer(output))
    answer = tagged_answer(next((passage for passage in passages if passage.strip()), ""))
    if boxed := _BOXED.findall(answer):
        answer = _LATEX_TEXT.sub("", boxed[-1])
    labelled = [text for text in _LABEL.split(answer)[1:] if as_set(text)]
    if labelled:
        answer = _EXPLANATION.split(labelled[-1].strip())[0]
    return answer.strip() if as_set(answer) else None
