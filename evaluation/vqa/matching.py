"""Match a submission's answers to the phase's questions, and read each answer."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evaluation import wording
from evaluation.contract import Manifest, Problem
from evaluation.vqa.choices import read_choice
from evaluation.vqa.normalizing import as_set, normalize
from evaluation.vqa.open_answers import read_open_answer
from evaluation.vqa.questions import Question, QuestionFile
from evaluation.vqa.shuffles import holds_scores, map_to_kit_letters

_FIX_AMBIGUITY = "Give each question's text and options, or send a table with the sample's ids"


@dataclass(frozen=True)
class SubmittedAnswer:
    """A submitted answer to one question: as it was written, and as it was understood."""

    given: str
    read: str | None  # The starter kit's letter, or an open answer's text. None if empty or unreadable.

    @classmethod
    def to(cls, question: Question, given: str, letters: dict[str, str] | None = None) -> "SubmittedAnswer":
        """Parse the text that was submitted for a question, as a multiple-choice option or as a free-text
        answer.

        If the team shuffled the options, `letters` maps the team's option letters to the original ones.
        """
        if not question.options:
            return cls(given, read_open_answer(given))
        if letters is None:
            return cls(given, read_choice(given, question.options))
        shuffled = {letter: question.options[kit_letter] for letter, kit_letter in letters.items()}
        chosen = read_choice(given, shuffled)
        return cls(given, chosen and letters[chosen])

    def agrees_with(self, other: "SubmittedAnswer") -> bool:
        return as_set(self.read or "") == as_set(other.read or "")


class AnswerMatcher:
    """Matches a submission's rows to the phase's questions. The results are in `answers` and `problems`."""

    def __init__(self, submitted: QuestionFile, manifest: Manifest, file: str) -> None:
        self.answers: dict[str, SubmittedAnswer] = {}
        self.problems: list[Problem] = list(submitted.warnings)
        self._shuffles: dict[str, dict[str, str]] = {}  # The kit's letters, by the place of a shuffled row.
        self._file = file
        self._unknown: list[str] = []  # The submitted rows that belong to no question.
        self._with_error: set[str] = set()  # The ids of the questions that already have an error.
        self._scored = {case.id for case in manifest.cases}
        known = [Question.of(case) for case in (*manifest.cases, *manifest.excluded)]
        self._by_id = {question.id.casefold(): question for question in known}
        self._by_scan = defaultdict(list)
        for question in sorted(known, key=lambda each: (len(each.id), each.id)):
            self._by_scan[question.scan.casefold()].append(question)

        matches = list(self._match_by_id(submitted.flat))
        for entry in submitted.by_scan:
            if entry:
                matches += self._match_in_scan(entry)
        places: dict[str, str] = {}
        for question, row in matches:
            if question.id in self._scored and question.id not in self._with_error:
                answer = SubmittedAnswer.to(question, row.answer, self._shuffles.get(row.place))
                if not self.answers.setdefault(question.id, answer).agrees_with(answer):
                    self._error(
                        "two-answers",
                        question,
                        f"answers {question.id} in two ways: {places[question.id]}, {row.place}. Keep one",
                    )
                places.setdefault(question.id, row.place)
        if submitted.ids_are_row_labels and self._are_row_numbers(submitted.flat):
            message = (
                f"{file} has no column id, and its index only counts the rows from 0. Add a column id with "
                "the question ids from the sample submission."
            )
            self.problems.append(Problem.error("no-ids", message, file=file))
        if self._shuffles:
            message = (
                f"{file} lists the answer options in another order than the starter kit, at "
                f"{wording.listing(self._shuffles, 5)}. Your letters there are taken to mean the options as "
                "your file lists them. Check that you meant this."
            )
            self.problems.append(Problem.warning("shuffled-options", message, file=file))
        if self._unknown:
            message = (
                "The answers with these ids are ignored, since this phase has no such question: "
                f"{wording.listing(self._unknown)}."
            )
            self.problems.append(Problem.warning("unknown-question", message, file=file))

    def _are_row_numbers(self, submitted: Sequence[Question]) -> bool:
        """Return whether a submission's question ids are just row numbers from 0, such as pandas' default
        index.

        Taking them for ids would shift every answer by one.
        """
        row_numbers = {str(number) for number in range(len(submitted) or 1)}
        return "0" not in self._by_id and {row.id for row in submitted} == row_numbers

    def _match_by_id(self, submitted: Sequence[Question]) -> Iterator[tuple[Question, Question]]:
        """Pair each row of a submitted table of answers with its question by id, and record any shuffled
        options.
        """
        has_scores = holds_scores(submitted, self._by_id.values())
        for row in submitted:
            if (question := self._by_id.get(row.id.casefold())) is None:
                self._unknown.append(row.id[:80] or f"{row.place}, which has no id")
            elif not _fits(replace(row, options={}) if row.options else row, question):
                self._report_mismatch(question, row)
            elif has_scores or not (row.options and question.options):
                yield question, row
            elif (letters := map_to_kit_letters(row.options, question.options)) is None:
                self._report_mismatch(question, row)
            else:
                if any(own != kit_letter for own, kit_letter in letters.items()):
                    self._shuffles[row.place] = letters
                yield question, row

    def _match_in_scan(self, entry: Sequence[Question]) -> Iterator[tuple[Question, Question]]:
        """Pair the submitted answers about one scan with the questions that were asked about it.

        They are paired in order, unless the question texts in the submission show that the order is
        different.
        """
        placed = [(self._by_id.get(row.id.casefold()), row) for row in entry]
        own = self._by_scan.get(entry[0].scan.casefold(), [])
        is_short = len(entry) < len(own)
        if not is_short and all(question and _fits(row, question) for question, row in placed):
            yield from ((question, row) for question, row in placed if question)
            return
        candidates = [tuple(each.id for each in own if row.text and _fits(row, each)) for row in entry]
        reordered = any(
            ids and not (question and question.id in ids)
            for ids, (question, _) in zip(candidates, placed, strict=True)
        )
        alike = defaultdict(list)
        for ids, row in zip(candidates, entry, strict=True):
            alike[ids].append(row)
        ambiguous = {
            ids
            for ids, submitted in alike.items()
            if ids and (reordered or len(submitted) < len(ids)) and not self._interchangeable(ids, submitted)
        }
        taken = {id_ for ids in alike for id_ in ids}
        shifted = False
        used: Counter[tuple[str, ...]] = Counter()
        for ids, (question, row) in zip(candidates, placed, strict=True):
            if ids:
                found = self._by_id[ids[min(used[ids], len(ids) - 1)].casefold()]
                used[ids] += 1
                ambiguous_ids = ids if ids in ambiguous else ()
                for id_ in ambiguous_ids:
                    problem = f"repeats the text of {row.place}, and does not show which question is meant"
                    self._error("ambiguous", self._by_id[id_.casefold()], f"{problem}. {_FIX_AMBIGUITY}")
                yield found, row
            elif question is None or (row.text and question.id in taken):
                self._unknown.append(row.place)
            elif row.text or reordered or not _fits(row, question):
                self._report_mismatch(question, row)
            else:
                shifted |= is_short and question.id not in self._scored and not row.options
                yield question, row
        if not shifted:
            return
        for question in own[len(entry) :]:
            problem = f"has too few answers for {question.scan} to show whether it skips an excluded question"
            self._error("ambiguous", question, f"{problem}. {_FIX_AMBIGUITY}")

    def _interchangeable(self, ids: Sequence[str], submitted: Sequence[Question]) -> bool:
        """Return whether it is safe to pair submitted answers in any order with several questions of
        identical text.

        That is so if the questions have the same options, or if all of them got the same answer.
        """
        options = [self._by_id[id_.casefold()].options for id_ in ids]
        alike = all(each == options[0] for each in options)
        return (
            len(ids) == 1
            or alike
            or (len(submitted) >= len(ids) and len({each.answer for each in submitted}) == 1)
        )

    def _report_mismatch(self, question: Question, row: Question) -> None:
        problem = (
            f"has another text or other options at {row.place} than {question.id} has: "
            f"“{question.text[:100]}”"
        )
        self._error(
            "other-question", question, f"{problem}. Answer the kit's questions, with their own letters"
        )

    def _error(self, code: str, question: Question, problem: str) -> None:
        if question.id in self._scored and question.id not in self._with_error:
            self._with_error.add(question.id)
            self.problems.append(
                Problem.error(code, f"{self._file} {problem}.", file=self._file, case=question.id)
            )


def _fits(row: Question, question: Question) -> bool:
    """Return whether a submitted question has the same text and options as the original question, where
    given.

    Empty values are ignored, since a table reader may have made the option `None` empty.
    """
    pairs = [
        (row.text, question.text),
        *((text, question.options.get(key, "\0")) for key, text in row.options.items()),
    ]
    return all(a == b or not (a and b) or normalize(a) == normalize(b) for a, b in pairs)
