"""Score one task of a submission, and build its result with pictures, warnings and flags for the organizers.

The result's `details` field says what was read from the submission, and never depends on the ground truth.
Everything that could give the ground truth away goes into its `revealing` field.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic import JsonValue

from evaluation import wording
from evaluation.common.album import Album
from evaluation.contract import Artifact, Case, CaseResult, Context, Details, Flag, Problem, Scores, Votes
from evaluation.intake import Bundle
from evaluation.intake.errors import printable
from evaluation.viewer.ground_truth.answer_keys import AnswerKey
from evaluation.viewer.imaging import overlays
from evaluation.viewer.imaging.overlays import View
from evaluation.viewer.pipeline.check import TaskFolder
from evaluation.viewer.scoring.parts import Part
from evaluation.viewer.scoring.verdict import best_verdict, public_verdict, total_percent
from evaluation.viewer.settings import ViewerSettings
from evaluation.viewer.submission.task_output import TaskOutput

_VIEW_SIDE = 480  # In pixels.
_SHEET_SIDE = 2_400
_MAX_VIEWS = 12
_MAX_WARNINGS_PER_CODE = 5


def score_task(
    case: Case,
    key: AnswerKey,
    files: Bundle,
    folder: TaskFolder,
    *,
    settings: ViewerSettings,
    ratings: Mapping[str, Votes],
    context: Context,
) -> Scores:
    """Score one task's folder against its answer key, and return the case result with its artifacts."""
    task = key.listing.load()
    study, ground_truth = key.open()
    output = TaskOutput(files, folder.others, folder.answer, study, settings, ratings=ratings)
    best = best_verdict(task, output, ground_truth)
    public = public_verdict(task, best, ground_truth)
    if folder.attempted and task.asks_for_picture and next(public.output.pictures(), None) is None:
        message = (
            f"{case.id} has no exported picture, but its instruction asks for one. Export it into the "
            "task's output/ folder."
        )
        public.output.warn("no-picture", message)
    public_parts = _apply_penalties(public.parts, folder, settings)
    parts = _apply_penalties(best.parts, folder, settings)
    score = round(total_percent(parts) / 100, 12)

    public_views, all_views = (public.output.views, best.output.views) if folder.attempted else ([], [])
    gallery = _pictures(public_views, all_views, case.id, context)
    to_rate, flags, for_moderators = _collect_reviews(case.id, parts, context)
    if folder.audit and folder.audit.outcome == "violation":
        flags.insert(0, Flag(code="audit", case=case.id, message=f"{case.id}: {folder.audit.reason}"))
    details: Details = {
        "title": key.listing.title,
        "attempted": folder.attempted,
        "audit": folder.audit.outcome if folder.audit else None,
        "audit_reason": folder.audit.reason if folder.audit else None,
        "parts": [_describe_part(part) for part in public_parts],
        "notes": _format_notes(public.output.notes),
        "views": gallery.public,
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
            "parts": [_describe_part(part) | {"credit": float(part.credit)} for part in parts],
            "gold": {part.name: part.ground_truth for part in parts},
            "notes": _format_notes(best.output.notes),
            "views": gallery.revealing,
        },
    )
    return Scores(
        cases=[result],
        # One warning lists the tasks that were left out. What each of them lacks would bury the others.
        problems=_label_and_limit(public.output.problems, case.id) if folder.attempted else [],
        flags=flags,
        artifacts=gallery.artifacts + for_moderators,
    )


def _apply_penalties(parts: Sequence[Part], folder: TaskFolder, settings: ViewerSettings) -> list[Part]:
    """Give a task no credit if its answer file is unreadable, or if file-access logs are required and do not
    show that only permitted programs read its images.
    """
    unaudited = settings.require_logs and folder.audit is not None and folder.audit.outcome != "clean"
    if folder.readable and not unaudited:
        return list(parts)
    zeroed = [replace(part, credit=0, doubt="", reviews=()) for part in parts]
    if folder.readable:
        return zeroed
    reason = "not scored, since the task's files cannot be read"
    return [replace(part, measured=reason, saved_note="") for part in zeroed]


def _label_and_limit(problems: Sequence[Problem], task: str) -> list[Problem]:
    """Add the task's id to each warning, and keep only the first few warnings of each code."""
    warnings, counts = [], Counter[str]()
    for problem in problems:
        counts[problem.code] += 1
        if counts[problem.code] <= _MAX_WARNINGS_PER_CODE:
            message = problem.message if task in problem.message else f"{task}: {problem.message}"
            warnings.append(Problem.warning(problem.code, message, file=problem.file, case=task))
    if more := len(problems) - len(warnings):
        warnings.append(
            Problem.warning(
                "more", f"{task} has {wording.count(more, 'more such warning')}, not listed here.", case=task
            )
        )
    return warnings


def _describe_part(part: Part) -> Details:
    doubt: str = part.doubt
    if part.reviews:
        doubt = "awaits a look" if part.awaits_rating else "rated"
    return {
        "name": part.name,
        "weight": part.weight / 100,
        "measured": printable(part.summary)[:300],
        "limit": part.limit,
        "evidence": part.evidence,
        "doubt": doubt or None,
    }


def _format_notes(notes: Sequence[str]) -> list[JsonValue]:
    return [printable(note) for note in notes[:_MAX_VIEWS]]


@dataclass(frozen=True)
class _Gallery:
    """The captioned pictures that are shown with one task's results, and the stored files
    that contain them.
    """

    public: list[JsonValue]
    revealing: list[JsonValue]  # For people who may see the ground truth.
    artifacts: list[Artifact]


def _pictures(
    public_views: Sequence[View], all_views: Sequence[View], task: str, context: Context
) -> _Gallery:
    with Album(f"{task}.zip", context) as plain, Album(f"{task}-gold.zip", context) as revealing:

        def add(album: Album, number: int, view: View) -> JsonValue:
            picture = overlays.render(view, with_ground_truth=album is revealing, side=_VIEW_SIDE)
            return {"caption": view.caption, "picture": album.add(str(number), picture, side=_VIEW_SIDE)}

        visible = [view for view in public_views if not view.secret][:_MAX_VIEWS]
        public = {id(view): add(plain, number, view) for number, view in enumerate(visible)}
        complete = [
            public[id(view)] if id(view) in public and not view.ground_truth else add(revealing, number, view)
            for number, view in enumerate(all_views[:_MAX_VIEWS])
        ]
    artifacts = []
    if public:
        artifacts.append(Artifact(name=plain.name, case=task, revealing=False))
    if complete:
        artifacts.append(Artifact(name=revealing.name, case=task, revealing=True))
    return _Gallery(list(public.values()), complete, artifacts)


def _collect_reviews(
    task: str, parts: Sequence[Part], context: Context
) -> tuple[list[JsonValue], list[Flag], list[Artifact]]:
    """Return the yes-or-no questions for organizers about a task's submitted pictures that code cannot check.

    Also return a flag for each question that is still unanswered, and the stored pictures to show.
    """
    reviews = [(part, review) for part in parts for review in part.reviews]
    if not reviews:
        return [], [], []
    questions: list[JsonValue] = []
    flags = []
    with Album(f"{task}-unverified.zip", context) as album:
        for number, (part, review) in enumerate(reviews, 1):
            picture = album.add(str(number), review.picture, side=_SHEET_SIDE)
            questions.append({"key": review.key, "question": review.question, "picture": picture})
            if review.credit is None:
                message = (
                    f"{task}, {part.name}: a submitted picture cannot be checked automatically, so an "
                    "organizer needs to rate it."
                )
                flags.append(
                    Flag(code="unverified", case=task, message=message, pictures={"To rate": picture})
                )
    return questions, flags, [Artifact(name=album.name, case=task, for_moderators=True)]
