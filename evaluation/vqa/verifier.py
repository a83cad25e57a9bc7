"""The scoring code for visual question answering tasks."""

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
from evaluation.vqa.algorithms import VqaAlgorithms
from evaluation.vqa.choices import read_choice
from evaluation.vqa.matching import AnswerMatcher, SubmittedAnswer
from evaluation.vqa.normalizing import as_set, same_answer
from evaluation.vqa.questions import Question, read_questions, write_questions

_MAX_STORED_CHARACTERS = 300  # A Result stores only this much of each answer.
# With fewer questions, the score of the best constant answer reveals too much: at 1, all have the same
# answer.
MIN_QUESTIONS_FOR_BASELINE = 20


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Turn off Python's cycle collector, which takes a third of the time when many questions are loaded."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class VqaSettings(amos_mm.ScanSettings):
    missing: Literal["invalid", "zero"] = Field(
        "invalid", description="Whether a missing answer makes the submission invalid, or counts as wrong."
    )


class Vqa(Verifier[VqaSettings]):
    """Scores answers to multiple-choice and open questions about scans by their accuracy."""

    title = "Visual question answering"
    version = 2
    settings_model = VqaSettings
    checks_while_scoring = True
    submission_format = (
        "One CSV, TSV, xlsx, JSON or JSON Lines table with the columns `id` and `answer`, and a row for "
        "each question. For a multiple-choice question, give the option's letter or its text. The AMOS-MM "
        "data set's JSON format, with a `prediction` in each question, is accepted too."
    )
    submission_example = "id,answer\namos_0008-q1,B\namos_0008-q2,D"
    baseline = Path(__file__).with_name("baseline.py")
    panel = Path(__file__).with_name("panel.html")
    panel_shows = ("groups", "cases")
    algorithms = VqaAlgorithms[VqaSettings]()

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

    @_pause_garbage_collection()
    def describe(self, truth: Bundle, settings: VqaSettings, context: Context) -> TruthReport:
        file = find_data(truth)
        contents = read_questions(file, settings.list, is_ground_truth=True)
        excluded = {name.casefold() for text in settings.exclude for name in (text, self.case_id(text))}
        questions: dict[str, Question] = {}
        errors = []
        for question in contents.all():
            first = questions.setdefault(question.id.casefold(), question)
            if not question.id:
                errors.append(f"has no id at {question.place}")
            elif first is not question and replace(first, place="") != replace(question, place=""):
                errors.append(f"has two different questions for {question.id}. Keep one")
            elif (
                not excluded & {question.id.casefold(), question.scan.casefold()}
                and _correct_answer(question) is None
            ):
                defect = "is none of its options" if question.options else "is empty"
                errors.append(
                    f"has an answer to {question.id} that {defect}. Correct it, or name it in the setting "
                    "exclude"
                )
        if not errors and not questions:
            errors.append("has no questions")
        if errors:
            messages = [f"{file.name} {error}." for error in errors[:50]]
            raise BadTruth(*(Problem.error("questions", message, file=file.name) for message in messages))
        cases = [question.case() for question in questions.values()]
        warnings = []
        without_scope = [case.id for case in cases if not case.groups]
        if 0 < len(without_scope) < len(cases):
            message = (
                "These questions have no value for `scope` (their category), so the mean over scopes "
                f"leaves them out: {wording.listing(without_scope)}."
            )
            warnings.append(Problem.warning("no-scope", message, file=file.name))
        if lettered := [
            question.id
            for question in questions.values()
            if not question.options and question.answer in set("ABCDE")
        ]:
            message = (
                "These questions have a letter as their correct answer but no options, so a team that "
                f"answers with the option text is marked wrong: {wording.listing(lettered)}. Give options "
                "in the columns A, B, C and so on."
            )
            warnings.append(Problem.warning("no-options", message, file=file.name))
        return TruthReport(
            manifest=Manifest(cases=cases, details={"list": contents.list_name}), warnings=warnings
        )

    def write_sample(self, manifest: Manifest, settings: VqaSettings, folder: Path) -> None:
        rows = [
            {"id": question.id, "answer": next(iter(question.options), "yes")}
            for question in map(Question.of, manifest.cases)
        ]
        (folder / "answers.json").write_text(json.dumps(rows, indent=1), "utf-8")

    def write_inputs(self, truth: Bundle, manifest: Manifest, settings: VqaSettings, folder: Path) -> None:
        write_questions(manifest.cases, folder)

    def notes(self, manifest: Manifest, settings: VqaSettings) -> str:
        return (
            f"This phase has {wording.count(len(manifest.cases), 'question')}, which are in the starter kit."
        )

    def check(
        self, submission: Bundle, manifest: Manifest, settings: VqaSettings, context: Context
    ) -> list[Problem]:
        return _read_submission(submission, manifest, settings)[1]

    @_pause_garbage_collection()
    def score(self, submission: Bundle, truth: Truth, settings: VqaSettings, context: Context) -> Scores:
        answers, problems = _read_submission(submission, truth.manifest.without(truth.failed), settings)
        if any(problem.severity == "error" for problem in problems):
            return Scores(problems=problems)
        ground_truth = read_questions(find_data(truth.files), settings.list, is_ground_truth=True)
        by_id = {question.id: question for question in reversed(ground_truth.all())}
        questions = [by_id[case.id] for case in truth.manifest.cases]
        details = {
            split: _summary([question for question in questions if question.id in ids], answers)
            for split, ids in truth.splits.items()
        }
        return Scores(
            cases=[_score_question(question, answers.get(question.id)) for question in questions],
            details=details,
            problems=problems,
        )


def _read_submission(
    submission: Bundle, manifest: Manifest, settings: VqaSettings
) -> tuple[dict[str, SubmittedAnswer], list[Problem]]:
    try:
        file = find_data(submission)
        submitted = read_questions(file, str(manifest.details["list"]), is_ground_truth=False)
    except IntakeError as error:
        return {}, [Problem.unreadable(error)]
    matching = AnswerMatcher(submitted, manifest, file.name)
    answers, problems = matching.answers, matching.problems
    with_error = {problem.case for problem in problems}
    if missing := [
        case.id for case in manifest.cases if case.id not in answers and case.id not in with_error
    ]:
        count = wording.count(len(missing), "question")
        problem = f"{file.name} has no answer to {count}: {wording.listing(missing, 200)}."
        if settings.missing == "zero" and answers:
            problems.append(
                Problem.warning(
                    "missing-answers", f"{problem} Each missing answer counts as wrong.", file=file.name
                )
            )
        else:
            problems.append(
                Problem.error(
                    "missing-answers", f"{problem} The sample submission lists every id.", file=file.name
                )
            )
    if unreadable := [
        f"{id_} (“{answer.given[:40]}”)" for id_, answer in answers.items() if answer.read is None
    ]:
        verbs = "is empty, and counts" if len(unreadable) == 1 else "are empty, and count"
        problem = f"{wording.count(len(unreadable), 'answer')} cannot be read, or {verbs} as wrong"
        message = (
            f"{problem}: {wording.listing(unreadable, 10)}. For a multiple-choice question, give just the "
            "option's letter."
        )
        problems.append(Problem.warning("unreadable-answers", message, file=file.name))
    return answers, problems


def _correct_answer(question: Question) -> str | None:
    """Return a question's correct letter, or its open answer as written. Return None if that is unusable."""
    if question.options:
        return read_choice(question.answer, question.options)
    return question.answer if as_set(question.answer) else None


def _is_correct(question: Question, answer: SubmittedAnswer | None, expected: str) -> bool:
    if answer is None or answer.read is None:
        return False
    if question.options:
        return answer.read == expected
    # The ground truth may itself have words that are dropped from a model's answer, such as "Answer:".
    return same_answer(answer.read, expected) or same_answer(answer.given, expected)


def _score_question(question: Question, answer: SubmittedAnswer | None) -> CaseResult:
    expected = _correct_answer(question) or ""
    read = answer.read if answer else None
    correct = _is_correct(question, answer, expected)
    if answer is None:
        status = "missing"
    elif read is None:
        status = "unreadable"
    else:
        status = "read"
    return CaseResult(
        id=question.id,
        unit=question.scan or question.id,
        groups={"scope": question.scope} if question.scope else {},
        metrics={"accuracy": float(correct)},
        details={
            "status": status,
            "given": answer and answer.given[:_MAX_STORED_CHARACTERS],
            "read_as": read and read[:_MAX_STORED_CHARACTERS],
        },
        revealing={"answer": expected} | ({"reasoning": question.reasoning} if question.reasoning else {}),
    )


def _summary(questions: Sequence[Question], answers: dict[str, SubmittedAnswer]) -> Details:
    """Count a test split's questions and unreadable answers, and compute the accuracy of a majority-class
    baseline.

    That baseline always gives the commonest correct answer, which is not named because it would be a hint.
    """
    keys = Counter(
        _correct_answer(question) if question.options else as_set(question.answer) for question in questions
    )
    best_constant = max(keys.values()) / len(questions)
    unreadable = [
        question for question in questions if question.id not in answers or answers[question.id].read is None
    ]
    unreadable_by_scope = Counter(question.scope for question in unreadable)
    scopes = sorted(Counter(question.scope for question in questions if question.scope).items())
    return {
        "questions": len(questions),
        "unreadable": len(unreadable),
        "best_constant": best_constant if len(questions) >= MIN_QUESTIONS_FOR_BASELINE else None,
        "scopes": {
            scope: {"questions": count, "unreadable": unreadable_by_scope[scope]} for scope, count in scopes
        },
    }
