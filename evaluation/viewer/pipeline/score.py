"""Turn one task's marks into its case in the Result, with its pictures and flags.

A case's `details` say what was read, and never depend on the ground truth. All that does is in `revealing`.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from evaluation import wording
from evaluation.common.album import Album
from evaluation.contract import Artifact, Case, CaseResult, Context, Details, Flag, Problem, Scores, Votes
from evaluation.intake import Bundle
from evaluation.intake.errors import printable
from evaluation.viewer.ground_truth.answer_keys import Key
from evaluation.viewer.imaging import overlays
from evaluation.viewer.pipeline.check import Folder
from evaluation.viewer.scoring.parts import Part
from evaluation.viewer.scoring.verdict import in_own_order, percent, verdict
from evaluation.viewer.settings import ViewerSettings
from evaluation.viewer.submission.task_output import Run, View

_SIDE, _SHEET_SIDE, _MAX_VIEWS, _MAX_ALIKE = 480, 2_400, 12, 5


def mark(
    case: Case,
    key: Key,
    files: Bundle,
    folder: Folder,
    *,
    settings: ViewerSettings,
    ratings: Mapping[str, Votes],
    context: Context,
) -> Scores:
    task = key.listing.load()
    study, gold = key.open()
    best = verdict(task, Run(files, folder.others, folder.answer, study, settings, ratings=ratings), gold)
    first = in_own_order(task, best, gold)
    if folder.attempted and task.asks_for_picture and next(first.run.pictures(), None) is None:
        first.run.warn("no-picture", f"{case.id} has no exported picture, which its instruction asks for.")
    shown, parts = (_counted(reading.parts, folder, settings) for reading in (first, best))
    score = round(percent(parts) / 100, 12)

    own_views, all_views = (first.run.views, best.run.views) if folder.attempted else ([], [])
    own, revealing, albums = _pictures(own_views, all_views, case.id, context)
    to_rate, flags, for_moderators = _to_rate(case.id, parts, context)
    if folder.audit and folder.audit.outcome == "violation":
        flags.insert(0, Flag(code="audit", case=case.id, message=f"{case.id}: {folder.audit.reason}"))
    details: Details = {
        "title": key.listing.title,
        "attempted": folder.attempted,
        "audit": folder.audit.outcome if folder.audit else None,
        "audit_reason": folder.audit.reason if folder.audit else None,
        "parts": [_described(part) for part in shown],
        "notes": _notes(first.run.notes),
        "views": own,
        "to_rate": to_rate,
    }
    result = CaseResult(
        id=case.id,
        groups=case.groups,
        metrics={
            "score": score,
            "solved": float(score == 1),
            "attempted": float(folder.attempted),
            "unrated": sum(part.weight for part in parts if part.awaits_rating) / 100,
        },
        details=details,
        revealing={
            "parts": [_described(part) | {"credit": float(part.credit)} for part in parts],
            "gold": {part.name: part.gold for part in parts},
            "notes": _notes(best.run.notes),
            "views": revealing,
        },
    )
    return Scores(
        cases=[result],
        # One warning lists the tasks that were left out. What each of them lacks would bury the others.
        problems=_of_the_task(first.run.problems, case.id) if folder.attempted else [],
        flags=flags,
        artifacts=albums + for_moderators,
    )


def _counted(parts: Sequence[Part], folder: Folder, settings: ViewerSettings) -> list[Part]:
    """Take all credit from a task whose answer cannot be read at all, or that lacks a required clean log."""
    unaudited = settings.require_logs and folder.audit is not None and folder.audit.outcome != "clean"
    if folder.readable and not unaudited:
        return list(parts)
    zeroed = [replace(part, credit=0, doubt="", reviews=()) for part in parts]
    if folder.readable:
        return zeroed
    return [replace(part, measured="not marked, since the task's files cannot be read") for part in zeroed]


def _of_the_task(problems: Sequence[Problem], task: str) -> list[Problem]:
    """Each names its task. An export of many files would give the same warning for each."""
    found, counts = [], Counter[str]()
    for problem in problems:
        counts[problem.code] += 1
        if counts[problem.code] <= _MAX_ALIKE:
            message = problem.message if task in problem.message else f"{task}: {problem.message}"
            found.append(Problem.warning(problem.code, message, file=problem.file, case=task))
    if more := len(problems) - len(found):
        found.append(
            Problem.warning("more", f"{task} has {wording.count(more, 'more such warning')}.", case=task)
        )
    return found


def _described(part: Part) -> Details:
    doubt: str = part.doubt
    if part.reviews:
        doubt = "awaits a look" if part.awaits_rating else "rated"
    return {
        "name": part.name,
        "weight": part.weight / 100,
        "measured": printable(part.measured)[:300],
        "limit": part.limit,
        "evidence": part.evidence,
        "doubt": doubt or None,
    }


def _notes(notes: Sequence[str]) -> Any:
    return [printable(note) for note in notes[:_MAX_VIEWS]]


def _pictures(
    own_views: Sequence[View], all_views: Sequence[View], task: str, context: Context
) -> tuple[Any, Any, list[Artifact]]:
    """Return what a team sees, what those see who may see the gold, and the artifacts that hold them."""
    with Album(f"{task}.zip", context) as plain, Album(f"{task}-gold.zip", context) as revealing:

        def add(album: Album, number: int, view: View) -> dict[str, str]:
            picture = overlays.render(view, with_gold=album is revealing, side=_SIDE)
            return {"caption": view.caption, "picture": album.add(str(number), picture, side=_SIDE)}

        public = [view for view in own_views if not view.secret][:_MAX_VIEWS]
        own = {id(view): add(plain, number, view) for number, view in enumerate(public)}
        whole = [
            own[id(view)] if id(view) in own and not view.gold else add(revealing, number, view)
            for number, view in enumerate(all_views[:_MAX_VIEWS])
        ]
    albums = [(plain, list(own.values())), (revealing, whole)]
    artifacts = [Artifact(name=a.name, case=task, revealing=a is revealing) for a, listed in albums if listed]
    return list(own.values()), whole, artifacts


def _to_rate(task: str, parts: Sequence[Part], context: Context) -> tuple[Any, list[Flag], list[Artifact]]:
    """Return the questions for the organizers, a flag for each that is open, and their pictures' artifact."""
    reviews = [(part, review) for part in parts for review in part.reviews]
    if not reviews:
        return [], [], []
    questions, flags = [], []
    with Album(f"{task}-unverified.zip", context) as album:
        for number, (part, review) in enumerate(reviews, 1):
            picture = album.add(str(number), review.picture, side=_SHEET_SIDE)
            questions.append({"key": review.key, "question": review.question, "picture": picture})
            if review.credit is None:
                message = f"{task}, {part.name}: a picture cannot be checked, and needs a rating."
                flags.append(
                    Flag(code="unverified", case=task, message=message, pictures={"To rate": picture})
                )
    return questions, flags, [Artifact(name=album.name, case=task, for_moderators=True)]
