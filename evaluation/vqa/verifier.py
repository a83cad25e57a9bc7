"""The `vqa` kind."""

import gc
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from evaluation import wording
from evaluation.common import amos_mm
from evaluation.contract import (
    BadTruth,
    CaseResult,
    Context,
    Details,
    Manifest,
    Metric,
    Problem,
    Scores,
    Truth,
    TruthReport,
    Verifier,
)
from evaluation.intake import Bundle, IntakeError, find_data
from evaluation.vqa.choices import read_choice
from evaluation.vqa.matching import Answer, Matching
from evaluation.vqa.normalizing import as_set, same_answer
from evaluation.vqa.questions import Question, read_questions

_KEPT = 300  # Characters of an answer that a Result keeps.
# With fewer questions, the best constant answer's share says too much: at 1, all have the same answer.
MIN_QUESTIONS_FOR_BASELINE = 20


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Questions are many small objects with no cycles. Searching them for some takes a third of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class VqaSettings(amos_mm.ScanSettings):
    missing: Literal["invalid", "zero"] = Field("invalid", description="What a missing answer leads to.")


class Vqa(Verifier[VqaSettings]):
    title = "Visual question answering"
    version = 2
    settings_model = VqaSettings
    checks_while_scoring = True
    submission_format = (
        "One CSV, TSV, xlsx, JSON or JSON Lines table with the columns `id` and `answer`, and a row for each "
        "question. For a choice, give the option's letter or its text. The data set's own JSON, with a "
        "`prediction` in each question, is read too."
    )
    submission_example = "id,answer\namos_0008-q1,B\namos_0008-q2,D"
    baseline = Path(__file__).with_name("baseline.py")
    panel = Path(__file__).with_name("panel.html")
    panel_shows = ("groups", "cases")

    def metrics(self, settings: VqaSettings, manifest: Manifest) -> list[Metric]:
        accuracy = Metric(name="accuracy", label="Accuracy", revealing=True)
        if not any(case.groups for case in manifest.cases):
            return [accuracy]
        by_scope = {"aggregation": "group-mean", "grouping": "scope", "of": "accuracy"}
        return [
            accuracy,
            accuracy.model_copy(update={"name": "scope_mean", "label": "Mean of scopes"} | by_scope),
        ]

    def case_id(self, text: str) -> str:
        return amos_mm.scan_id(text)

    @_without_collecting()
    def describe(self, truth: Bundle, settings: VqaSettings, context: Context) -> TruthReport:
        file = find_data(truth)
        read = read_questions(file, settings.list, truth=True)
        excluded = {name.casefold() for text in settings.exclude for name in (text, self.case_id(text))}
        questions: dict[str, Question] = {}
        faults = []
        for question in read.all():
            first = questions.setdefault(question.id.casefold(), question)
            if not question.id:
                faults.append(f"has no id at {question.place}")
            elif first is not question and replace(first, place="") != replace(question, place=""):
                faults.append(f"has two different questions for {question.id}. Keep one")
            elif (
                not excluded & {question.id.casefold(), question.scan.casefold()} and _right(question) is None
            ):
                wanted = "is none of its options" if question.options else "is empty"
                faults.append(f"has an answer to {question.id} that {wanted}. Mend it, or name it in exclude")
        if faults or not questions:
            words = faults[:50] or ["has no questions"]
            raise BadTruth(*(Problem.error("questions", f"{file.name} {w}.", file=file.name) for w in words))
        cases = [question.case() for question in questions.values()]
        warnings = []
        if 0 < len(bare := [case.id for case in cases if not case.groups]) < len(cases):
            message = (
                f"These questions have no scope, so the mean of scopes lacks them: {wording.listing(bare)}."
            )
            warnings.append(Problem.warning("no-scope", message, file=file.name))
        if lettered := [q.id for q in questions.values() if not q.options and q.answer in set("ABCDE")]:
            message = (
                f"These questions have a letter for an answer but no options, so only the bare letter is "
                f"right: {wording.listing(lettered)}. Give options in the columns A, B, C and so on."
            )
            warnings.append(Problem.warning("no-options", message, file=file.name))
        return TruthReport(
            manifest=Manifest(cases=cases, details={"list": read.list_name}), warnings=warnings
        )

    def write_sample(self, manifest: Manifest, settings: VqaSettings, folder: Path) -> None:
        rows = [
            {"id": q.id, "answer": next(iter(q.options), "yes")} for q in map(Question.of, manifest.cases)
        ]
        (folder / "answers.json").write_text(json.dumps(rows, indent=1), "utf-8")

    def write_inputs(self, truth: Bundle, manifest: Manifest, settings: VqaSettings, folder: Path) -> None:
        rows = [
            {"id": q.id, "scan": q.scan, "scope": q.scope, "question": q.text, "options": q.options}
            for q in map(Question.of, manifest.cases)
        ]
        (folder / "questions.json").write_text(json.dumps(rows, indent=1, ensure_ascii=False), "utf-8")

    def notes(self, manifest: Manifest, settings: VqaSettings) -> str:
        return (
            f"This phase has {wording.count(len(manifest.cases), 'question')}, which are in the starter kit."
        )

    def check(
        self, submission: Bundle, manifest: Manifest, settings: VqaSettings, context: Context
    ) -> list[Problem]:
        return _read_run(submission, manifest, settings)[1]

    @_without_collecting()
    def score(self, submission: Bundle, truth: Truth, settings: VqaSettings, context: Context) -> Scores:
        answers, problems = _read_run(submission, truth.manifest, settings)
        if any(problem.severity == "error" for problem in problems):
            return Scores(problems=problems)
        by_id = {
            q.id: q for q in reversed(read_questions(find_data(truth.files), settings.list, truth=True).all())
        }
        questions = [by_id[case.id] for case in truth.manifest.cases]
        details = {
            split: _summary([question for question in questions if question.id in ids], answers)
            for split, ids in truth.splits.items()
        }
        return Scores(
            cases=[_mark(q, answers.get(q.id)) for q in questions], details=details, problems=problems
        )


def _read_run(
    submission: Bundle, manifest: Manifest, settings: VqaSettings
) -> tuple[dict[str, Answer], list[Problem]]:
    try:
        file = find_data(submission)
        sent = read_questions(file, str(manifest.details["list"]), truth=False)
    except IntakeError as error:
        return {}, [Problem.unreadable(error)]
    matching = Matching(sent, manifest, file.name)
    answers, problems = matching.answers, matching.problems
    faulted = {problem.case for problem in problems}
    if missing := [case.id for case in manifest.cases if case.id not in answers and case.id not in faulted]:
        count = wording.count(len(missing), "question")
        fault = f"{file.name} has no answer to {count}: {wording.listing(missing, 200)}."
        if settings.missing == "zero" and answers:
            problems.append(Problem.warning("missing-answers", f"{fault} Each is wrong.", file=file.name))
        else:
            problems.append(
                Problem.error("missing-answers", f"{fault} The sample has every id.", file=file.name)
            )
    if unread := [f"{id_} (“{answer.given[:40]}”)" for id_, answer in answers.items() if answer.read is None]:
        verbs = "is empty, and counts" if len(unread) == 1 else "are empty, and count"
        fault = f"{wording.count(len(unread), 'answer')} cannot be read, or {verbs} as wrong"
        message = f"{fault}: {wording.listing(unread, 10)}. For a choice, give just its letter."
        problems.append(Problem.warning("unreadable-answers", message, file=file.name))
    return answers, problems


def _right(question: Question) -> str | None:
    """Return the ground truth's letter, or its open answer exactly as the organizers wrote it."""
    if question.options:
        return read_choice(question.answer, question.options)
    return question.answer if as_set(question.answer) else None


def _is_correct(question: Question, answer: Answer | None, right: str) -> bool:
    if answer is None or answer.read is None:
        return False
    if question.options:
        return answer.read == right
    # The ground truth may itself have words that are dropped from a model's answer, such as "Answer:".
    return same_answer(answer.read, right) or same_answer(answer.given, right)


def _mark(question: Question, answer: Answer | None) -> CaseResult:
    right, read = _right(question) or "", answer.read if answer else None
    correct = _is_correct(question, answer, right)
    status = "missing" if answer is None else "unreadable" if read is None else "read"
    return CaseResult(
        id=question.id,
        unit=question.scan or question.id,
        groups={"scope": question.scope} if question.scope else {},
        metrics={"accuracy": float(correct)},
        details={
            "status": status,
            "given": answer and answer.given[:_KEPT],
            "read_as": read and read[:_KEPT],
        },
        revealing={"answer": right} | ({"reasoning": question.reasoning} if question.reasoning else {}),
    )


def _summary(questions: Sequence[Question], answers: dict[str, Answer]) -> Details:
    """Count one split's questions. The best constant answer is not named, since that would be a hint."""
    keys = Counter(_right(q) if q.options else as_set(q.answer) for q in questions)
    best_constant = max(keys.values()) / len(questions)
    unread = [q for q in questions if q.id not in answers or answers[q.id].read is None]
    unread_in = Counter(q.scope for q in unread)
    scopes = sorted(Counter(q.scope for q in questions if q.scope).items())
    return {
        "questions": len(questions),
        "unreadable": len(unread),
        "best_constant": best_constant if len(questions) >= MIN_QUESTIONS_FOR_BASELINE else None,
        "scopes": {scope: {"questions": count, "unreadable": unread_in[scope]} for scope, count in scopes},
    }
