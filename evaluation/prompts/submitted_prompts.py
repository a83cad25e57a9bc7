"""Reads a run: a prompt for each target, and which images belong to it."""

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
# Only two parts join into a word, or hyphens would make any prompt one. Unspaced scripts count in pairs.
_UNSPACED = "\\u3040-\\u30ff\\u3400-\\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\W_{_UNSPACED}]{{1,30}}(?:[-–'’.][^\W_{_UNSPACED}]{{1,30}})?")  # noqa: RUF001
_BLANK_LETTERS = re.compile("[\u115f\u1160]")
_LONGEST = 2_000


def count_words(prompt: str) -> int:
    return len(_WORD.findall(_BLANK_LETTERS.sub(" ", unicodedata.normalize("NFKC", prompt))))


@dataclass
class Entries:
    prompts: dict[str, str] = field(default_factory=dict)  # By target.
    case_of: dict[str, str] = field(default_factory=dict)  # By file, in the order of the targets.
    problems: list[Problem] = field(default_factory=list)


def read_entries(run: Bundle, manifest: Manifest, *, images_each: int) -> Entries:
    entries = Entries()
    try:
        entries.problems += _read_prompts(run, manifest, entries.prompts)
    except IntakeError as error:
        entries.problems.append(Problem.unreadable(error))
    listed = {case.id for case in (*manifest.cases, *manifest.excluded)}
    by_target = defaultdict(list)
    for name in sorted(image_names(run), key=_naturally):
        by_target[_target_of(name, listed)].append(name)
    for case in manifest.cases:
        entries.case_of |= dict.fromkeys(names := by_target[case.id], case.id)
        if len(names) != images_each:
            message = (
                f"{case.id} has {wording.count(len(names), 'image')}. Send exactly {images_each}, in a "
                f"folder {case.id}/ or named as {case.id}_1.png."
            )
            entries.problems.append(Problem.error("image-count", message, case=case.id))
    if extra := by_target[None]:
        message = f"These images belong to no target, and are ignored: {wording.listing(extra, 10)}."
        entries.problems.append(Problem.warning("unknown-case", message, file=extra[0]))
    return entries


def _read_prompts(run: Bundle, manifest: Manifest, prompts: dict[str, str]) -> Iterator[Problem]:
    names = [entry.name for entry in run.entries if _NAME.fullmatch(entry.basename)]
    if len(names) != 1:
        message = (
            f"{run.name} needs one prompts.csv, with the columns target and prompt, and has {len(names)}."
        )
        raise IntakeError("prompts", message, run.name)
    name, wanted = names[0], [case.id for case in manifest.cases]
    unknown = []
    for place, row in read_table(run, name, columns=("target|id", "prompt")):
        target, prompt = target_id(row["target"]), " ".join(row["prompt"].split())
        if target not in wanted:
            unknown += (
                [] if any(case.id == target for case in manifest.excluded) else [row["target"] or place]
            )
        elif prompts.setdefault(target, prompt) != prompt:
            yield Problem.error(
                "duplicate",
                f"{name} {place} gives {target} a second prompt. Keep one.",
                file=name,
                case=target,
            )
        elif not count_words(prompt) or len(prompt) > _LONGEST:
            message = (
                f"{name} {place} needs a prompt of at least one word, and at most {_LONGEST:,} characters."
            )
            yield Problem.error("prompt", message, file=name, case=target)
    if missing := [target for target in wanted if target not in prompts]:
        yield Problem.error("missing", f"{name} has no prompt for {wording.listing(missing, 50)}.", file=name)
    if unknown:
        message = f"{name} has rows for no target, which are ignored: {wording.listing(unknown, 10)}."
        yield Problem.warning("unknown-case", message, file=name)


def _target_of(name: str, listed: set[str]) -> str | None:
    """Its innermost folder that is a target, else the longest target that its name begins with."""
    path = PurePosixPath(name)
    words = target_id(path.stem).split("-")
    starts = ("-".join(words[:length]) for length in range(len(words), 0, -1))
    folders = (target_id(folder) for folder in reversed(path.parent.parts))
    return next((each for each in (*folders, *starts) if each in listed), None)


def _naturally(name: str) -> list[tuple[str, int]]:
    return [(text, int(number or 0)) for text, number in re.findall("([^0-9]*)([0-9]*)", name.casefold())]
