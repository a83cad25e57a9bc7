"""Find the program, the reference data and the sample submission among the ground truth's files."""

import re
from dataclasses import dataclass

from evaluation import wording
from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle

IMAGE = "scoring_program.image"  # Under the name of an archive, it would be unpacked with the upload.
_PROGRAM = re.compile(rf"(.*?/)??(scoring_program(\.zip)?/.+|{re.escape(IMAGE)})")

Files = dict[str, str]  # The name of each file in the upload, by the path at which the program sees it.


@dataclass(frozen=True)
class Layout:
    """The parts of a ground truth. A file that it lacks is None."""

    program: Files
    image: str | None
    reference: Files
    sample: Files
    cases_table: str | None
    splits_table: str | None
    unused: list[str]


def read_layout(truth: Bundle) -> Layout:
    """Sort the ground truth's files into its parts. Raise BadTruth if it has no program."""
    names = [entry.name for entry in truth.entries]
    roots = [match[1] or "" for name in names if (match := _PROGRAM.fullmatch(name))]
    if not roots:
        raise bad_truth(
            f"The ground truth has no scoring program, only {wording.listing(names)}. Put your script in a "
            f"folder scoring_program, or name your image's archive {IMAGE}, beside a folder reference_data."
        )
    root = min(roots, key=len)

    def folder(name: str) -> Files:
        prefixes = (f"{root}{name}/", f"{root}{name}.zip/")
        return {
            each.removeprefix(root).partition("/")[2]: each for each in names if each.startswith(prefixes)
        }

    def file(name: str) -> str | None:
        return next((each for each in names if each.casefold() == f"{root}{name}".casefold()), None)

    folders = folder("scoring_program"), folder("reference_data"), folder("sample_submission")
    files = file(IMAGE), file("cases.csv"), file("splits.csv")
    used = {*files, *(name for each in folders for name in each.values())}
    return Layout(
        program=folders[0],
        image=files[0],
        reference=folders[1],
        sample=folders[2],
        cases_table=files[1],
        splits_table=files[2],
        unused=[name.removeprefix(root) for name in names if name not in used],
    )


def bad_truth(message: str) -> BadTruth:
    return BadTruth(Problem.error("program", message))
