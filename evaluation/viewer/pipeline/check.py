"""Check a submission without the ground truth: read each task's answer file, and audit its access logs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from evaluation import wording
from evaluation.contract import Case, Manifest, Problem
from evaluation.intake import Bundle, IntakeError
from evaluation.viewer.audit import Audit, audit, is_log
from evaluation.viewer.pipeline.layout import files_by_task, find_answer_files, is_pack_file
from evaluation.viewer.settings import ViewerSettings
from evaluation.viewer.tasks.catalog import CATALOG

_MAX_FILES = 3_000  # An export may hold the study, and be made twice.
_MAX_UNREADABLE = 20  # The most warnings about unreadable values in one answer file.
_IMAGE_FILE = re.compile(r".*\.(dcm|png|jpe?g|bmp|tiff?)")
_FILE_NAMES = TypeAdapter(list[str])


@dataclass
class TaskFolder:
    """What was read from one task's folder of a submission, before any comparison with the ground truth."""

    answer: object
    others: list[str] = field(default_factory=list)
    attempted: bool = False
    readable: bool = True
    audit: Audit | None = None  # None if the task is exempt, or was left out.
    problems: list[Problem] = field(default_factory=list)


def read_folders(
    submission: Bundle, manifest: Manifest, settings: ViewerSettings
) -> tuple[dict[str, TaskFolder], list[Problem]]:
    """Read every task's folder in a submission. Return the folders by task id, and all problems found."""
    by_task, problems = files_by_task(submission, manifest)
    if any(problem.severity == "error" for problem in problems):
        return {}, problems
    folders = {
        case.id: _read_folder(submission, by_task.get(case.id, []), case, settings) for case in manifest.cases
    }
    task_problems = [problem for folder in folders.values() for problem in folder.problems]
    if left_out := [id_ for id_, folder in folders.items() if not folder.attempted]:
        message = (
            f"These tasks were left out, and score 0: {wording.listing(left_out)}. A task's files go into a "
            f"folder such as {left_out[0]}/output/."
        )
        task_problems.append(Problem.warning("left-out", message))
    return folders, task_problems + problems


def _read_folder(
    submission: Bundle, names: Sequence[str], case: Case, settings: ViewerSettings
) -> TaskFolder:
    listing = CATALOG[case.id]
    task = listing.load()
    study_files = _FILE_NAMES.validate_python(case.details["files"])
    given = frozenset([*study_files, *task.inputs])
    names = [name for name in names if not is_pack_file(name, given)]
    if len(names) > _MAX_FILES:
        message = f"{case.id} has more than {_MAX_FILES:,} files, and scores 0. Send only what it asks for."
        problem = Problem.warning("too-large", message, case=case.id)
        return TaskFolder(task.blank, attempted=True, readable=False, problems=[problem])
    answers = find_answer_files(names, task.answer_file)
    logs = [
        n
        for n in names
        if n not in answers and not _IMAGE_FILE.fullmatch(n.casefold()) and _should_audit(submission, n)
    ]
    others = [name for name in names if name not in answers and name not in logs]
    folder = TaskFolder(task.blank, others, attempted=bool(answers or others))
    if not folder.attempted:
        return folder

    def warn(code: str, message: str, file: str | None = None) -> None:
        folder.problems.append(Problem.warning(code, message, file=file, case=case.id))

    try:
        if len(answers) > 1:
            raise IntakeError(
                "duplicate", f"The task has several answer files: {wording.listing(answers, 5)}. Keep one."
            )
        if answers:
            folder.answer = task.read(submission, answers[0])
        elif task.answer_file:
            warn(
                "no-answer",
                f"{case.id} has no output/{task.answer_file}. Write the task's answer into that file.",
            )
    except IntakeError as error:
        folder.readable = False
        warn(error.code, f"{error.message} {case.id} scores 0.", error.file)
    else:
        # A length in another unit is converted when the task is scored, since that takes the study.
        unreadable = [each for each in task.unreadable(folder.answer) if not each.needs_pixel_size]
        for each in unreadable[:_MAX_UNREADABLE]:
            message = (
                f"In {answers[0]}, {each} {each.reason}. Whatever depends on this value earns no points."
            )
            warn("answer", message, answers[0])
        if answers and (lacking := list(task.missing_keys(folder.answer))):
            warn(
                "lacking",
                f"{answers[0]} gives no {wording.listing(lacking)}. Check the spelling of the keys.",
                answers[0],
            )
    if not listing.control_of:
        folder.audit = audit(
            submission,
            logs,
            task=case.id,
            study_files=study_files,
            viewer=listing.viewer,
            viewer_programs=settings.viewer_programs,
            allowed_programs=settings.allowed_programs,
        )
        if folder.audit.outcome != "clean" and (settings.require_logs or logs):
            effect = " It scores 0." if settings.require_logs else ""
            warn("audit", f"{case.id}'s audit is {folder.audit.outcome}. {folder.audit.reason}{effect}")
    return folder


def _should_audit(submission: Bundle, name: str) -> bool:
    """Return whether a file should be audited as a file-access log.

    A file whose name starts with "audit" counts, so that the team is told if it cannot be read.
    """
    return name.rpartition("/")[2].casefold().startswith("audit") or is_log(submission, name)
