"""Find which task each file of a submission belongs to."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from evaluation import wording
from evaluation.contract import Case, Manifest, Problem
from evaluation.intake import Bundle, IntakeError, read_json
from evaluation.viewer.tasks import packs
from evaluation.viewer.tasks.catalog import CATALOG

_TASK_FOLDER = re.compile(r"(?:r09[0-9.]*-)?(t[0-9]{2})(?![a-z0-9]|.*t[0-9]{2}).*")
_TYPED = r"(\.(json|csv|tsv|txt|rtf|xlsx)){1,3}"  # Editors add a suffix of their own.
_NOTES = re.compile(r"(.*/)?readme[^/]*", re.IGNORECASE)
# The files that only one of the tasks without an answer file hands in.
_TYPICAL_FILES = {"T13": re.compile(r"vr\.(jpe?g|tiff?|png|dcm)|vrmip-.*")}


def files_by_task(submission: Bundle, manifest: Manifest) -> tuple[dict[str, list[str]], list[Problem]]:
    """Return the names of each task's files, and what is wrong with the submission's folders.

    Files outside any task's folder are one task's if it is clear which. Otherwise, if they hold work that
    would score 0 for being in the wrong place, the submission is invalid.
    """
    known = {case.id for case in (*manifest.cases, *manifest.excluded)}
    by_task: dict[str, list[str]] = defaultdict(list)
    loose: list[str] = []
    foreign: list[str] = []  # In the folder of a task that this phase lacks.
    for name in (entry.name for entry in submission.entries):
        if (task := _task_of(name)) in known:
            by_task[str(task)].append(name)
        elif not _NOTES.fullmatch(name):
            (foreign if task else loose).append(name)

    candidates = _candidates(submission, loose, manifest, is_whole_submission=not by_task) if loose else []
    if len(candidates) == 1 and candidates[0] not in by_task:
        by_task[candidates[0]], loose = loose, []
    elif not set(candidates).issubset(by_task) or ((loose or foreign) and not by_task):
        return {}, [_misplaced(submission, loose, foreign, candidates, manifest)]
    if strays := loose + foreign:
        message = f"These files are in no task's folder, and are ignored: {wording.listing(strays, 5)}."
        return by_task, [Problem.warning("unknown-case", message, file=strays[0])]
    return by_task, []


def answer_files(names: Sequence[str], wanted: str | None) -> list[str]:
    """Return the files that have the answer's name, or else come closest to it."""
    if not wanted:
        return []
    stem = re.escape(wanted.rpartition(".")[0])
    for pattern in (re.escape(wanted), re.escape(wanted) + _TYPED, stem + _TYPED):
        if found := [name for name in names if re.fullmatch(pattern, _basename(name))]:
            return found
    return []


def is_of_the_pack(name: str, given_files: Collection[str]) -> bool:
    """Return whether this is a file that the agent was given, and left in its folder."""
    *folders, basename = name.split("/")
    within = {folder.casefold().removesuffix(".zip") for folder in folders}
    is_given = basename in given_files and within & {"dicom", "input"}  # An export may name its files alike.
    return "output" not in within and bool(is_given or basename in packs.NAMES)


def _task_of(name: str) -> str | None:
    """Go by the innermost such folder above `output/`: an export may name its own folders as it likes."""
    found = None
    for folder in name.casefold().split("/")[:-1]:
        if found and folder.removesuffix(".zip") == "output":
            break
        found = match[1].upper() if (match := _TASK_FOLDER.fullmatch(folder)) else found
    return found


def _candidates(
    submission: Bundle, loose: Sequence[str], manifest: Manifest, *, is_whole_submission: bool
) -> list[str]:
    """Return the tasks that the loose files could be for."""
    cases = [case for case in manifest.cases if _has_its_files(case, loose)]
    cases = cases or [case for case in manifest.excluded if _has_its_files(case, loose)]
    found = [case.id for case in cases]
    if not is_whole_submission:
        return found
    if named := _named_tasks(submission, loose):
        # A name chooses between a task and its control, but never overrules the answer's file.
        known = {case.id for case in (*manifest.cases, *manifest.excluded)}
        is_one_answer = len({str(case.details["answer_file"]) for case in cases}) <= 1
        fits = named <= set(found) if found else named <= known and not _has_any_answer(loose)
        if len(named) == 1 and is_one_answer and fits:
            return list(named)
        return sorted({*found, *named}) if found else []
    needs_no_answer = len(manifest.cases) == 1 and not manifest.cases[0].details["answer_file"]
    if needs_no_answer and not found and not _has_any_answer(loose):
        return [manifest.cases[0].id]
    return found


def _has_its_files(case: Case, names: Sequence[str]) -> bool:
    if typical := _TYPICAL_FILES.get(case.id):
        return any(typical.fullmatch(_basename(name)) for name in names)
    wanted: Any = case.details["answer_file"]
    return bool(answer_files(names, wanted))


def _has_any_answer(names: Sequence[str]) -> bool:
    """Return whether any file is the answer to some task, even one that this phase lacks."""
    return any(answer_files(names, listing.load().answer_file) for listing in CATALOG.values())


def _named_tasks(submission: Bundle, loose: Sequence[str]) -> set[str]:
    """Return the tasks that the upload's own name, as `T03.zip`, and any pack's `task.json` give."""
    named = {_task_of(f"{submission.name}/")}
    for name in [name for name in loose if _basename(name) == packs.LABELS][:5]:
        try:
            labels = read_json(submission, name)
        except IntakeError:
            continue
        if isinstance(labels, dict):
            named.add(_task_of(f"{labels.get('task')}/"))
    return {task for task in named if task}


def _misplaced(
    submission: Bundle, loose: Sequence[str], foreign: Sequence[str], tasks: Sequence[str], manifest: Manifest
) -> Problem:
    ids = [case.id for case in manifest.cases]
    if tasks:
        fault = f"has files outside any task's folder, which could be for {' or '.join(tasks)}"
    else:
        fault = f"has no folder for any of this phase's tasks, which are {wording.listing(ids, 20)}"
    strays = [*loose, *foreign]
    message = (
        f"{submission.name} {fault}. It holds {wording.listing(strays, 5)}. Put each task's files into a "
        f"folder named for it, such as {(tasks or ids)[0]}/output/, and upload an archive of those folders."
    )
    return Problem.error("task-folder", message, file=strays[0])


def _basename(name: str) -> str:
    return name.rpartition("/")[2].casefold()
