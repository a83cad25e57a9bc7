"""Refuse inputs that would hand an algorithm the ground truth."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress

from evaluation import wording
from evaluation.algorithms import tables
from evaluation.algorithms.inputs.sorting import TABLE_SUFFIXES, SortedInputs, columns_of
from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle, DataFile, IntakeError
from evaluation.intake.archives.formats import GZIP_MAGIC
from evaluation.intake.errors import report_damage
from evaluation.intake.imaging.text_headers import decompressed
from evaluation.intake.tables import heading

_CHUNK_BYTES = 1 << 18
_LIKE_GROUND_TRUTH = re.compile(
    r"(^|[-_./ ])(seg|segmentations?|labels?(tr|ts|va)?|gt|truth|answers?|annotations?)([-_./ ]|$)",
    re.IGNORECASE,
)


def check_secrecy(
    inputs: SortedInputs, truth: Bundle, answer_files: Sequence[str], *, public_columns: Collection[str]
) -> list[Problem]:
    """Raise BadTruth if the inputs hold one of `answer_files`, or a column of one. Return any warnings."""
    # A detached header says nothing about the voxels, so a scan's may equal its label map's.
    answers = [name for name in answer_files if not name.casefold().endswith(("splits.csv", ".mhd", ".nhdr"))]
    given = {name: path for files in inputs.files.values() for path, name in files.items()}
    _refuse_copies(inputs.bundle, [*given, *inputs.rows], truth, answers)
    if inputs.rows:
        _refuse_columns(inputs, _headings(truth, answers) - {*map(heading, public_columns), *tables.ID_NAMES})
    if not (alike := [name for name, path in given.items() if _LIKE_GROUND_TRUTH.search(path)]):
        return []
    message = (
        f"Algorithms get these files, which are named like ground truth: {wording.listing(alike, 5)}. If "
        "they are not meant as inputs, remove them."
    )
    return [Problem.warning("inputs-like-truth", message, file=alike[0])]


def _refuse_copies(inputs: Bundle, names: Sequence[str], truth: Bundle, answers: Sequence[str]) -> None:
    """Compare the files' contents, however they are gzipped. Most differ in their first chunk."""
    by_start = defaultdict(list)
    for answer in answers:
        with suppress(IntakeError):  # The file of an excluded case may be damaged.
            by_start[_digest(truth, answer, whole=False)].append(answer)
    wholes: dict[bytes, str] = {}
    for name in names:
        start = _digest(inputs, name, whole=False)
        if start not in by_start:
            continue
        while by_start[start]:
            answer = by_start[start].pop()
            with suppress(IntakeError):
                wholes[_digest(truth, answer, whole=True)] = answer
        if original := wholes.get(_digest(inputs, name, whole=True)):
            message = (
                f"The input {name} is the same as the ground truth's {original}, so an algorithm could read "
                "the answer. Remove the ground truth from the inputs."
            )
            raise BadTruth(Problem.error("truth-in-inputs", message, file=name))


def _digest(bundle: Bundle, name: str, *, whole: bool) -> bytes:
    with ExitStack() as stack, report_damage(name):
        stream = stack.enter_context(bundle.open(name))
        if stream.peek(2).startswith(GZIP_MAGIC):
            stream = decompressed(stream, stack)
        digest = hashlib.file_digest(stream, "sha256") if whole else hashlib.sha256(stream.read(_CHUNK_BYTES))
        return digest.digest()


def _headings(truth: Bundle, answers: Sequence[str]) -> set[str]:
    headings: set[str] = set()
    for name in answers:
        if name.casefold().endswith((*TABLE_SUFFIXES, ".json", ".jsonl")):
            with suppress(IntakeError), truth.open(name) as stream:
                headings.update(map(heading, DataFile(truth, name, stream.read()).header(tables.ID_NAMES)))
    return headings


def _refuse_columns(inputs: SortedInputs, secret: Collection[str]) -> None:
    for name, by_owner in inputs.rows.items():
        if shared := [column for column in columns_of(by_owner) if heading(column) in secret]:
            message = (
                f"The input {name} has these columns of the ground truth: {wording.listing(shared)}. Remove "
                "them. If one is meant as an input, give it another name."
            )
            raise BadTruth(Problem.error("truth-in-inputs", message, file=name))
