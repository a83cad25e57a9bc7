"""Tells from its name which prompt each image of a run answers."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from evaluation import wording
from evaluation.contract import Manifest, Problem
from evaluation.intake import Bundle
from evaluation.pipeline.scoring import has_error
from evaluation.synthesis.checking import image_names


@dataclass(frozen=True)
class _Reading:
    """One way to read every name: which of its numbers is the index, and what is added to that."""

    files: dict[int, list[str]]  # By the prompt's index.
    shift: int

    def faults(self, wanted: Sequence[int], odd: Collection[str]) -> tuple[int, int]:
        """How many indexes lack their one file, and how many have a file that may be a stray."""
        found = [self.files.get(index, []) for index in wanted]
        return sum(len(names) != 1 for names in found), sum(name in odd for names in found for name in names)


def match(run: Bundle, manifest: Manifest) -> tuple[dict[str, str], list[Problem]]:
    """Each scored file's case, in the order of the cases."""
    wanted = [int(case.id) for case in manifest.cases]
    listed = {*wanted, *(int(case.id) for case in manifest.excluded)}
    names = image_names(run)
    numbers = {name: found for name in names if (found := re.findall("[0-9]+", PurePosixPath(name).stem))}
    odd = _named_otherwise(list(numbers))
    reading = min(_readings(numbers, first=min(listed)), key=lambda each: each.faults(wanted, odd))
    problems = list(_errors(reading, wanted, run))
    used = {name for index in listed for name in reading.files.get(index, ())}
    if extra := [name for name in names if name not in used]:
        message = f"These images answer no prompt, and are ignored: {wording.listing(extra, 10)}."
        problems.append(Problem.warning("unknown-case", message, file=extra[0]))
    if (strays := sorted(used & odd)) and not has_error(problems):
        message = (
            f"These images are scored, though they are named unlike the rest: {wording.listing(strays, 10)}."
        )
        problems.append(Problem.warning("odd-name", message, file=strays[0]))
    return {name: str(index) for index in wanted for name in reading.files.get(index, ())}, problems


def _named_otherwise(names: Sequence[str]) -> set[str]:
    """Than most are, if most are alike but for their digits and suffix."""
    forms = {name: re.sub("[0-9]+", "0", name.rpartition(".")[0]) for name in names}
    usual = next((form for form, count in Counter(forms.values()).items() if 2 * count > len(names)), None)
    return {name for name in names if usual not in (None, forms[name])}


def _readings(numbers: dict[str, list[str]], *, first: int) -> Iterator[_Reading]:
    """The likelier first. A run may count from 0 where its prompts count from 1, and the reverse."""
    begin_with_it = all(PurePosixPath(name).name[0].isdecimal() for name in numbers)
    for position in (0, -1, 1, 2) if begin_with_it else (-1, 0, 1, 2):
        written = {name: int(found[min(position, len(found) - 1)]) for name, found in numbers.items()}
        start = 0 if 0 in written.values() else 1
        for shift in (first - start, first - 1 + start) if first < 2 else (0,):
            files = defaultdict(list)
            for name, number in written.items():
                files[number + shift].append(name)
            yield _Reading(files, shift)


def _errors(reading: _Reading, wanted: Sequence[int], run: Bundle) -> Iterator[Problem]:
    """Numbers are given as the run counts."""
    missing = [index for index in wanted if index not in reading.files]
    if len(missing) == len(wanted):
        message = f"{run.name} has no image that is named by a prompt's index, such as {wanted[0]:04}.png."
        yield Problem.error("missing", f"{message} Send one for each of the {len(wanted):,} prompts.")
    elif missing:
        named = wording.listing((index - reading.shift for index in missing), 50)
        counting = f", as your files count from {int(reading.shift < 0)}" if reading.shift else ""
        message = f"There is no image with the index {named}{counting}. Send one for every prompt."
        yield Problem.error("missing", message, case=str(missing[0]) if len(missing) == 1 else None)
    for index in wanted:
        if len(names := reading.files.get(index, [])) > 1:
            message = f"{wording.listing(names, 5)} have the same index, {index - reading.shift}. Keep one."
            yield Problem.error("duplicate", message, file=names[0], case=str(index))
