"""Read the list of prompts from the ground truth of an image synthesis task."""

import re

from evaluation import wording
from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle, read_table, read_text

_NAME = re.compile(r"prompts\.(txt|csv|tsv|xlsx|json|jsonl)", re.IGNORECASE)
_HEADER = re.compile(
    r'\W*(index|id)"?\s*[,;\t|].*prompt|\W*prompt"?\s*[,;\t|]\W*(index|id)\W*$', re.IGNORECASE
)
_MAX_PROMPT_LENGTH = 2_000


def read_prompts(truth: Bundle) -> dict[int, str]:
    """Read the prompts from which teams must generate images, keyed and sorted by prompt number.

    In a plain text file, a prompt's number is its line number.
    """
    names = [entry.name for entry in truth.entries if _NAME.fullmatch(entry.basename)]
    if len(names) != 1:
        problem = f"has {wording.listing(names)}" if names else "has no prompts.txt"
        message = (
            f"The ground truth {problem}. Give one file: prompts.txt with a prompt on each line, or "
            "prompts.csv with the columns index and prompt."
        )
        raise BadTruth(Problem.error("prompts", message))
    name = names[0]
    prompts = {}
    for place, index, prompt in _rows(truth, name):
        if not re.fullmatch(r"[0-9]{1,9}", index):
            raise _bad_prompts(name, f"{place} has the index {index!r}. Give a whole number")
        if not prompt:
            raise _bad_prompts(
                name,
                f"{place} has no prompt. Fill it in or remove it, since a blank line would shift the indexes",
            )
        if len(prompt) > _MAX_PROMPT_LENGTH:
            raise _bad_prompts(name, f"{place} is longer than {_MAX_PROMPT_LENGTH:,} characters")
        if int(index) in prompts:
            raise _bad_prompts(name, f"{place} has the index {index} for the second time")
        prompts[int(index)] = " ".join(prompt.replace("\0", " ").split())
    if len(prompts) < 2:
        raise _bad_prompts(name, "needs at least two prompts")
    return dict(sorted(prompts.items()))


def _rows(truth: Bundle, name: str) -> list[tuple[str, str, str]]:
    """Read a text or table file of image prompts as tuples of (location, prompt number, prompt text).

    The location, such as "line 7", is for error messages.
    """
    if name.casefold().endswith(".txt"):
        lines = re.split(r"\r*\n|\r", read_text(truth, name).rstrip())
        if not _HEADER.match(lines[0][:200]):
            return [(f"line {number}", str(number), line.strip()) for number, line in enumerate(lines, 1)]
    rows = read_table(truth, name, columns=("index|id", "prompt|text"))
    return [(place, row["index"].removesuffix(".0"), row["prompt"]) for place, row in rows]


def _bad_prompts(name: str, problem: str) -> BadTruth:
    return BadTruth(Problem.error("prompts", f"{name} {problem}.", file=name))
