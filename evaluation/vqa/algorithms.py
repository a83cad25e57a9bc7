"""Give an algorithm the questions about its scans, and take its answers."""

from pathlib import Path

from evaluation.contract import Algorithms, CaseResult, Manifest, Predictions
from evaluation.contract.definitions import SettingsT
from evaluation.intake import Bundle, find_data
from evaluation.vqa.matching import AnswerMatcher, SubmittedAnswer
from evaluation.vqa.questions import Question, read_questions, write_questions

_NOT_SHOWN = "(not shown)"


class VqaAlgorithms(Algorithms[SettingsT]):
    inputs_by_unit = True
    table_name = "answers.json"
    baseline = Path(__file__).with_name("algorithm_baseline.py")

    def scores_failures(self, manifest: Manifest, settings: SettingsT) -> bool:
        return True  # A question without an answer counts as wrong.

    def write_inputs(self, manifest: Manifest, settings: SettingsT, folder: Path) -> None:
        write_questions(manifest.cases, folder)

    def pick(self, outputs: Bundle, manifest: Manifest, settings: SettingsT) -> Predictions:
        file = find_data(outputs)
        written = read_questions(file, str(manifest.details["list"]), is_ground_truth=False)
        matching = AnswerMatcher(written, manifest, file.name)
        rows = []
        for question in map(Question.of, manifest.cases):
            if answer := matching.answers.get(question.id):
                # With shuffled options, the text alone would mean another letter.
                is_plain = SubmittedAnswer.to(question, answer.given) == answer
                rows.append({"id": question.id, "answer": answer.given if is_plain else answer.read or ""})
        return Predictions(rows=rows, problems=matching.problems)

    def with_id(self, value: object, name: str) -> object:
        return value  # The answers name their questions.

    def without_output(self, case: CaseResult) -> CaseResult:
        hidden = {name: _NOT_SHOWN for name in ("given", "read_as") if case.details[name]}
        return case.model_copy(update={"details": case.details | hidden})
