"""Validate the hidden inputs of a phase that takes code, and pack them for its one run."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from evaluation import wording
from evaluation.algorithms.code_submissions.ingestion import DATA, PROGRAM, find_command
from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle
from evaluation.intake.archives.formats import ARCHIVE_SUFFIXES
from evaluation.pipeline.packing import write_zip

_PART = re.compile(rf"(?:.*?/)??({PROGRAM}|{DATA})(?:\.zip)?/(.+)")
_REFERENCE = re.compile(r"(?:.*?/)??reference_data(?:\.zip)?/.+")


def pack(inputs: Bundle, truth: Bundle, target: Path) -> list[Problem]:
    """Write the ingestion program and its data as a zip, and return any warnings. Raise BadTruth."""
    names: dict[str, str] = {}  # Each file's name in the upload, by its path in the batch.
    for entry in inputs.entries:
        if part := _PART.fullmatch(entry.name):
            names[f"{part[1]}/{part[2]}"] = entry.name
    in_program = (
        name.removesuffix(path.partition("/")[2]) for path, name in names.items() if path.startswith(PROGRAM)
    )
    find_command(inputs, next(in_program, f"{PROGRAM}/"))
    warnings = [*_check_secrecy(inputs, names, truth), *_layout_warnings(inputs, names)]
    write_zip(target, {path: partial(inputs.open, name) for path, name in names.items()})
    return warnings


def _check_secrecy(inputs: Bundle, names: Mapping[str, str], truth: Bundle) -> list[Problem]:
    """Raise BadTruth if the code would get a file of the reference data.

    The exception is a task of optimization, whose reference data is nothing but its input data.
    """
    reference = _digests(
        truth, {each.name: each.name for each in truth.entries if _REFERENCE.match(each.name)}
    )
    given = _digests(inputs, names)
    secret = {digest: name for name, digest in reference.items()}
    if secret and secret.keys() == {digest for path, digest in given.items() if path.startswith(DATA)}:
        message = (
            "The reference data is the same as the input data, so submitted code reads all of it. That suits "
            "a task without secret answers, such as finding a short path. Otherwise, remove the answers from "
            "the inputs."
        )
        return [Problem.warning("inputs-like-truth", message)]
    for path, digest in given.items():
        if digest in secret:
            message = (
                f"The input {path} is the same as the ground truth's {secret[digest]}, so submitted code "
                "could read the answer. Remove it from the inputs. If it holds no answers, move the ground "
                "truth's copy into scoring_program instead."
            )
            raise BadTruth(Problem.error("truth-in-inputs", message, file=path))
    return []


def _digests(files: Bundle, names: Mapping[str, str]) -> dict[str, str]:
    """Return the SHA-256 of each of these files that is not empty."""
    return {
        path: files.digests[name.removeprefix(files.root)]
        for path, name in names.items()
        if files.size_of(name)
    }


def _layout_warnings(inputs: Bundle, names: Mapping[str, str]) -> Iterator[Problem]:
    if unused := sorted({entry.name for entry in inputs.entries}.difference(names.values())):
        message = f"No run gets {wording.listing(unused)}. Move what it needs into {DATA} or {PROGRAM}."
        yield Problem.warning("unused", message)
    folders = {folder for path in names for folder in path.split("/")[:-1]}
    if archives := sorted(folder for folder in folders if folder.casefold().endswith(ARCHIVE_SUFFIXES)):
        message = (
            f"The ingestion program gets {wording.listing(archives)} unpacked, as a folder of that name. To "
            "keep an archive whole, give it another extension."
        )
        yield Problem.warning("unpacked", message)
