"""Read what can be read of each task's files without the ground truth: its answer and its audit logs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from evaluation import wording
from evaluation.contract import Case, Manifest, Problem
from evaluation.intake import Bundle, IntakeError
from evaluation.viewer.audit import Audit, audit, is_log
from evaluation.viewer.pipeline.layout import answer_files, files_by_task, is_of_the_pack
from evaluation.viewer.settings import ViewerSettings
from evaluation.viewer.tasks.catalog import CATALOG

_MOST_FILES = 3_000  # An export may hold the study, and be made twice.
_MAX_UNREADABLE = 20  # Warnings for one answer.
_NO_LOG = re.compile(r".*\.(dcm|png|jpe?g|bmp|tiff?)")


@dataclass
class Folder:
    """One task's."""

    answer: Any
    others: list[str] = field(default_factory=list)
    attempted: bool = False
    readable: bool = True
    audit: Audit | None = None  # None if the task is exempt, or was left out.
    problems: list[Problem] = field(default_factory=list)


def read_folders(
    run: Bundle, manifest: Manifest, settings: ViewerSettings
) -> tuple[dict[str, Folder], list[Problem]]:
    by_task, problems = files_by_task(run, manifest)
    if any(problem.severity == "error" for problem in problems):
        return {}, problems
    folders = {case.id: _read(run, by_task.get(case.id, []), case, settings) for case in manifest.cases}
    of_tasks = [problem for folder in folders.values() for problem in folder.problems]
    if left_out := [id_ for id_, folder in folders.items() if not folder.attempted]:
        message = (
            f"These tasks were left out, and score 0: {wording.listing(left_out)}. A task's files go into a "
            f"folder such as {left_out[0]}/output/."
        )
        of_tasks.append(Problem.warning("left-out", message))
    return folders, of_tasks + problems


def _read(run: Bundle, names: Sequence[str], case: Case, settings: ViewerSettings) -> Folder:
    listing = CATALOG[case.id]
    task = listing.load()
    study_files: Any = case.details["files"]
    given = frozenset([*study_files, *task.inputs])
    names = [name for name in names if not is_of_the_pack(name, given)]
    if len(names) > _MOST_FILES:
        message = f"{case.id} has more than {_MOST_FILES:,} files, and scores 0. Send only what it asks for."
        problem = Problem.warning("too-large", message, case=case.id)
        return Folder(task.blank, attempted=True, readable=False, problems=[problem])
    answers = answer_files(names, task.answer_file)
    logs = [n for n in names if n not in answers and not _NO_LOG.fullmatch(n.casefold()) and _is_log(run, n)]
    others = [name for name in names if name not in answers and name not in logs]
    folder = Folder(task.blank, others, attempted=bool(answers or others))
    if not folder.attempted:
        return folder

    def warn(code: str, message: str, file: str | None = None) -> None:
        folder.problems.append(Problem.warning(code, message, file=file, case=case.id))

    try:
        if len(answers) > 1:
            raise IntakeError(
                "duplicate", f"There are several answers: {wording.listing(answers, 5)}. Keep one."
            )
        if answers:
            folder.answer = task.read(run, answers[0])
        elif task.answer_file:
            warn("no-answer", f"{case.id} has no output/{task.answer_file}.")
    except IntakeError as error:
        folder.readable = False
        warn(error.code, f"{error.message} {case.id} scores 0.", error.file)
    else:
        # A length in another unit is converted when the task is scored, since that takes the study.
        unreadable = [each for each in task.unreadable(folder.answer) if not each.needs_pixel_size]
        for each in unreadable[:_MAX_UNREADABLE]:
            message = f"In {answers[0]}, {each} {each.fault}. The parts that need it earn nothing."
            warn("answer", message, answers[0])
        if answers and (lacking := list(task.lacking(folder.answer))):
            warn(
                "lacking",
                f"{answers[0]} gives no {wording.listing(lacking)}. Check the spelling.",
                answers[0],
            )
    if not listing.control_of:
        folder.audit = audit(
            run,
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


def _is_log(run: Bundle, name: str) -> bool:
    """A file that calls itself one is audited, so that its team learns if it cannot be read."""
    return name.rpartition("/")[2].casefold().startswith("audit") or is_log(run, name)
