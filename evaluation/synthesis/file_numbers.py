"""Match each image of a submission to its prompt, by the number in its file name."""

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
class _Numbering:
    """One possible matching of image files to prompts, by a number in each file's name plus the offset
    `shift`.
    """

    files: dict[int, list[str]]  # By the prompt's index.
    shift: int

    def count_defects(self, indexes: Sequence[int], unusual: Collection[str]) -> tuple[int, int]:
        """Return two counts that say how badly this matching of image files to prompts fits.

        They count the prompts that lack exactly one image, and the matched files whose names are in
        `unusual`.
        """
        found = [self.files.get(index, []) for index in indexes]
        return sum(len(names) != 1 for names in found), sum(
            name in unusual for names in found for name in names
        )


def match_images(submission: Bundle, manifest: Manifest) -> tuple[dict[str, str], list[Problem]]:
    """Match a submission's images to the prompts.

    Return each file's case id in case order, and any problems.
    """
    indexes = [int(case.id) for case in manifest.cases]
    listed = {*indexes, *(int(case.id) for case in manifest.excluded)}
    names = image_names(submission)
    numbers = {}
    for name in names:
        if found := re.findall("[0-9]+", PurePosixPath(name).stem):
            numbers[name] = found
    unusual = _unusual_names(list(numbers))
    numbering = min(
        _possible_numberings(numbers, first=min(listed)),
        key=lambda each: each.count_defects(indexes, unusual),
    )
    problems = list(_errors(numbering, indexes, submission))
    used = {name for index in listed for name in numbering.files.get(index, ())}
    if extra := [name for name in names if name not in used]:
        message = (
            "These images are ignored, since their names match no prompt's index: "
            f"{wording.listing(extra, 10)}."
        )
        problems.append(Problem.warning("unknown-case", message, file=extra[0]))
    strays = sorted(used & unusual)
    if strays and not has_error(problems):
        message = (
            f"These images are scored, though they are named unlike the rest: {wording.listing(strays, 10)}."
        )
        problems.append(Problem.warning("odd-name", message, file=strays[0]))
    return {name: str(index) for index in indexes for name in numbering.files.get(index, ())}, problems


def _unusual_names(names: Sequence[str]) -> set[str]:
    """Return the file names that break the pattern which most names share, apart from digits and suffix."""
    forms = {name: re.sub("[0-9]+", "0", name.rpartition(".")[0]) for name in names}
    usual = next((form for form, count in Counter(forms.values()).items() if 2 * count > len(names)), None)
    return {name for name in names if usual not in (None, forms[name])}


def _possible_numberings(numbers: dict[str, list[str]], *, first: int) -> Iterator[_Numbering]:
    """Yield each plausible way to match image files to prompts by a number in their names, the likeliest
    first.

    A name may contain several numbers, and a submission may count from 0 or from 1.
    """
    all_begin_with_digit = all(PurePosixPath(name).name[0].isdecimal() for name in numbers)
    positions = (0, -1, 1, 2) if all_begin_with_digit else (-1, 0, 1, 2)
    for position in positions:
        written = {name: int(found[min(position, len(found) - 1)]) for name, found in numbers.items()}
        start = 0 if 0 in written.values() else 1
        shifts = (first - start, first - 1 + start) if first < 2 else (0,)
        for shift in shifts:
            files = defaultdict(list)
            for name, number in written.items():
                files[number + shift].append(name)
            yield _Numbering(files, shift)


def _errors(numbering: _Numbering, indexes: Sequence[int], submission: Bundle) -> Iterator[Problem]:
    """Yield errors about the prompts for which a submission has no image, or more than one.

    The messages number the prompts as the submission's file names do, from 0 or from 1.
    """
    missing = [index for index in indexes if index not in numbering.files]
    if len(missing) == len(indexes):
        message = (
            f"{submission.name} has no image that is named by a prompt's index, such as {indexes[0]:04}.png."
        )
        yield Problem.error("missing", f"{message} Send one for each of the {len(indexes):,} prompts.")
    elif missing:
        named = wording.listing((index - numbering.shift for index in missing), 50)
        counting = f", as your files count from {int(numbering.shift < 0)}" if numbering.shift else ""
        message = f"There is no image with the index {named}{counting}. Send one for every prompt."
        yield Problem.error("missing", message, case=str(missing[0]) if len(missing) == 1 else None)
    for index in indexes:
        names = numbering.files.get(index, [])
        if len(names) > 1:
            message = f"{wording.listing(names, 5)} have the same index, {index - numbering.shift}. Keep one."
            yield Problem.error("duplicate", message, file=names[0], case=str(index))
