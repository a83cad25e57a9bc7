"""Find which task each file of a submission belongs to."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from evaluation import wording
from evaluation.contract import Case, Manifest, Problem
from evaluation.intake import Bundle, IntakeError, read_json
from evaluation.viewer.tasks import packs
from evaluation.viewer.tasks.catalog import CATALOG

_TASK_FOLDER = re.compile(r"(?:r09[0-9.]*-)?(t[0-9]{2})(?![a-z0-9]|.*t[0-9]{2}).*")
_TEXT_SUFFIXES = r"(\.(json|csv|tsv|txt|rtf|xlsx)){1,3}"  # Editors add a suffix of their own.
_NOTES = re.compile(r"(.*/)?readme[^/]*", re.IGNORECASE)
# File names that identify a task which has no answer file.
_TYPICAL_FILES = {"T13": re.compile(r"vr\.(jpe?g|tiff?|png|dcm)|vrmip-.*")}


def files_by_task(submission: Bundle, manifest: Manifest) -> tuple[dict[str, list[str]], list[Problem]]:
    """Group a submission's file names by task, and return them with any problems in the folder layout.

    Files outside every task's folder are assigned to a task if only one task fits. Otherwise, if they hold
    work that would score 0 for being in the wrong place, the submission is invalid.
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

    candidates = (
        _candidate_tasks(submission, loose, manifest, is_whole_submission=not by_task) if loose else []
    )
    if len(candidates) == 1 and candidates[0] not in by_task:
        by_task[candidates[0]], loose = loose, []
    elif not set(candidates).issubset(by_task) or ((loose or foreign) and not by_task):
        return {}, [_misplaced_files_error(submission, loose, foreign, candidates, manifest)]
    if strays := loose + foreign:
        message = f"These files are in no task's folder, so they are ignored: {wording.listing(strays, 5)}."
        return by_task, [Problem.warning("unknown-case", message, file=strays[0])]
    return by_task, []


def find_answer_files(names: Sequence[str], answer_file: str | None) -> list[str]:
    """Return the submitted files that are named `answer_file`.

    If there are none, accept that name with another or an added text suffix, such as `.txt`.
    """
    if not answer_file:
        return []
    stem = re.escape(answer_file.rpartition(".")[0])
    for pattern in (re.escape(answer_file), re.escape(answer_file) + _TEXT_SUFFIXES, stem + _TEXT_SUFFIXES):
        if matches := [name for name in names if re.fullmatch(pattern, _basename(name))]:
            return matches
    return []


def is_pack_file(name: str, given_files: Collection[str]) -> bool:
    """Return whether a submitted file is one of the task's own input files, and not the agent's work."""
    *folders, basename = name.split("/")
    within = {folder.casefold().removesuffix(".zip") for folder in folders}
    is_given = basename in given_files and within & {"dicom", "input"}  # An export may name its files alike.
    return "output" not in within and bool(is_given or basename in packs.NAMES)


def _task_of(name: str) -> str | None:
    """Return the id of the task whose folder contains a submitted file, or None.

    Folders below `output/` are ignored, since a DICOM viewer's export may name its own folders freely. Of the
    others, the innermost task folder counts.
    """
    task = None
    for folder in name.casefold().split("/")[:-1]:
        if task and folder.removesuffix(".zip") == "output":
            break
        if match := _TASK_FOLDER.fullmatch(folder):
            task = match[1].upper()
    return task


def _candidate_tasks(
    submission: Bundle, loose: Sequence[str], manifest: Manifest, *, is_whole_submission: bool
) -> list[str]:
    """Return the ids of the tasks that files outside any task's folder could belong to."""
    cases = [case for case in manifest.cases if _has_its_files(case, loose)]
    cases = cases or [case for case in manifest.excluded if _has_its_files(case, loose)]
    task_ids = [case.id for case in cases]
    if not is_whole_submission:
        return task_ids
    if named := _named_tasks(submission, loose):
        # A name chooses between a task and its control, but never overrules the answer's file.
        known = {case.id for case in (*manifest.cases, *manifest.excluded)}
        is_one_answer = len({str(case.details["answer_file"]) for case in cases}) <= 1
        fits = named <= set(task_ids) if task_ids else named <= known and not _has_any_answer(loose)
        if len(named) == 1 and is_one_answer and fits:
            return list(named)
        return sorted({*task_ids, *named}) if task_ids else []
    needs_no_answer = len(manifest.cases) == 1 and not manifest.cases[0].details["answer_file"]
    if needs_no_answer and not task_ids and not _has_any_answer(loose):
        return [manifest.cases[0].id]
    return task_ids


def _has_its_files(case: Case, names: Sequence[str]) -> bool:
    if typical := _TYPICAL_FILES.get(case.id):
        return any(typical.fullmatch(_basename(name)) for name in names)
    answer_file = case.details["answer_file"]
    return isinstance(answer_file, str) and bool(find_answer_files(names, answer_file))


def _has_any_answer(names: Sequence[str]) -> bool:
    """Return whether any of the files has the name of some DICOM viewer task's answer file, even a task that
    this challenge phase does not use.
    """
    return any(find_answer_files(names, listing.load().answer_file) for listing in CATALOG.values())


def _named_tasks(submission: Bundle, loose: Sequence[str]) -> set[str]:
    """Return the task ids found in the upload's own name (such as `T03.zip`) and in any `task.json`."""
    named = {_task_of(f"{submission.name}/")}
    for name in [name for name in loose if _basename(name) == packs.LABELS][:5]:
        try:
            labels = read_json(submission, name)
        except IntakeError:
            continue
        if isinstance(labels, dict):
            named.add(_task_of(f"{labels.get('task')}/"))
    return {task for task in named if task}


def _misplaced_files_error(
    submission: Bundle, loose: Sequence[str], foreign: Sequence[str], tasks: Sequence[str], manifest: Manifest
) -> Problem:
    ids = [case.id for case in manifest.cases]
    if tasks:
        reason = f"has files outside any task's folder, which could be for {' or '.join(tasks)}"
    else:
        reason = f"has no folder for any of this phase's tasks, which are {wording.listing(ids, 20)}"
    strays = [*loose, *foreign]
    message = (
        f"{submission.name} {reason}. It holds {wording.listing(strays, 5)}. Put each task's files into a "
        f"folder named for it, such as {(tasks or ids)[0]}/output/, and upload an archive of those folders."
    )
    return Problem.error("task-folder", message, file=strays[0])


def _basename(name: str) -> str:
    return name.rpartition("/")[2].casefold()
