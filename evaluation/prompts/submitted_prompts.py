"""Read a team's prompt and generated images for each subject (target) that a task asks it to draw."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from evaluation import wording
from evaluation.contract import Manifest, Problem
from evaluation.intake import Bundle, IntakeError, read_table
from evaluation.prompts.targets import target_id
from evaluation.synthesis.checking import image_names

_NAME = re.compile(r"prompts\.(csv|tsv|xlsx|json|jsonl)", re.IGNORECASE)
# A hyphen joins at most two parts into one word, or any prompt could be written as a single word. In scripts
# without spaces, every two characters count as a word.
_UNSPACED = "\\u3040-\\u30ff\\u3400-\\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\W_{_UNSPACED}]{{1,30}}(?:[-–'’.][^\W_{_UNSPACED}]{{1,30}})?")  # noqa: RUF001
_BLANK_LETTERS = re.compile("[\u115f\u1160]")
_MAX_PROMPT_LENGTH = 2_000


def count_words(prompt: str) -> int:
    """Count the words of a prompt, for its conciseness score."""
    return len(_WORD.findall(_BLANK_LETTERS.sub(" ", unicodedata.normalize("NFKC", prompt))))


@dataclass
class SubmittedPrompts:
    """A submission's prompts and images, matched to the subjects to be drawn, and any errors and warnings."""

    prompts: dict[str, str] = field(default_factory=dict)  # By target.
    # Each image file's target, in the order of the targets.
    case_of: dict[str, str] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


def read_submission(submission: Bundle, manifest: Manifest, *, images_each: int) -> SubmittedPrompts:
    """Read a submission's prompts, and check that it has exactly `images_each` images of each subject to be
    drawn.
    """
    submitted = SubmittedPrompts()
    try:
        submitted.problems += _read_prompts(submission, manifest, submitted.prompts)
    except IntakeError as error:
        submitted.problems.append(Problem.unreadable(error))
    listed = {case.id for case in (*manifest.cases, *manifest.excluded)}
    by_target = defaultdict(list)
    for name in sorted(image_names(submission), key=_natural_sort_key):
        by_target[_target_of(name, listed)].append(name)
    for case in manifest.cases:
        names = by_target[case.id]
        submitted.case_of |= dict.fromkeys(names, case.id)
        if len(names) != images_each:
            message = (
                f"{case.id} has {wording.count(len(names), 'image')}. Send exactly {images_each}, in a "
                f"folder {case.id}/ or named as {case.id}_1.png."
            )
            submitted.problems.append(Problem.error("image-count", message, case=case.id))
    if extra := by_target[None]:
        message = (
            "These images are ignored, because neither their names nor their folders match a target's "
            f"id: {wording.listing(extra, 10)}."
        )
        submitted.problems.append(Problem.warning("unknown-case", message, file=extra[0]))
    return submitted


def _read_prompts(submission: Bundle, manifest: Manifest, prompts: dict[str, str]) -> Iterator[Problem]:
    """Read a submission's `prompts.csv` into the dictionary `prompts`, and yield errors and warnings about
    its rows.
    """
    names = [entry.name for entry in submission.entries if _NAME.fullmatch(entry.basename)]
    if len(names) != 1:
        message = (
            f"{submission.name} needs one prompts.csv, with the columns target and prompt, and has "
            f"{len(names)}."
        )
        raise IntakeError("prompts", message, submission.name)
    name, targets = names[0], [case.id for case in manifest.cases]
    unknown = []
    for place, row in read_table(submission, name, columns=("target|id", "prompt")):
        target, prompt = target_id(row["target"]), " ".join(row["prompt"].split())
        if target not in targets:
            if not any(case.id == target for case in manifest.excluded):
                unknown.append(row["target"] or place)
        elif prompts.setdefault(target, prompt) != prompt:
            yield Problem.error(
                "duplicate",
                f"{name} {place} gives {target} a second prompt. Keep one.",
                file=name,
                case=target,
            )
        elif not count_words(prompt) or len(prompt) > _MAX_PROMPT_LENGTH:
            message = (
                f"{name} {place} needs a prompt of at least one word, and at most "
                f"{_MAX_PROMPT_LENGTH:,} characters."
            )
            yield Problem.error("prompt", message, file=name, case=target)
    if missing := [target for target in targets if target not in prompts]:
        yield Problem.error("missing", f"{name} has no prompt for {wording.listing(missing, 50)}.", file=name)
    if unknown:
        message = (
            f"{name} has rows whose target is not in this task, so they are ignored: "
            f"{wording.listing(unknown, 10)}."
        )
        yield Problem.warning("unknown-case", message, file=name)


def _target_of(name: str, listed: set[str]) -> str | None:
    """Find which target subject a submitted image is for, by its innermost matching folder or else its file
    name.

    If the name starts with several targets, the longest wins. Return None if no target matches.
    """
    path = PurePosixPath(name)
    words = target_id(path.stem).split("-")
    starts = ("-".join(words[:length]) for length in range(len(words), 0, -1))
    folders = (target_id(folder) for folder in reversed(path.parent.parts))
    return next((each for each in (*folders, *starts) if each in listed), None)


def _natural_sort_key(name: str) -> list[tuple[str, int]]:
    return [(text, int(number or 0)) for text, number in re.findall("([^0-9]*)([0-9]*)", name.casefold())]
