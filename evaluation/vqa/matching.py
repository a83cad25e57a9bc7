"""Finds the run's answer to each question of the manifest, and reads it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evaluation import wording
from evaluation.contract import Manifest, Problem
from evaluation.vqa.choices import read_choice
from evaluation.vqa.normalizing import as_set, normal
from evaluation.vqa.open_answers import read_open_answer
from evaluation.vqa.questions import Question, Questions
from evaluation.vqa.shuffles import holds_scores, kit_letters

_SAY_WHICH = "Give each question's text and options, or send a table with the sample's ids"


@dataclass(frozen=True)
class Answer:
    given: str
    read: str | None  # The kit's letter, or an open answer's text. None if it is empty or unreadable.

    @classmethod
    def to(cls, question: Question, given: str, letters: dict[str, str] | None = None) -> "Answer":
        """Read an answer. If the sender shuffled the options, `letters` has the kit's for each of theirs."""
        if not question.options:
            return cls(given, read_open_answer(given))
        if letters is None:
            return cls(given, read_choice(given, question.options))
        chosen = read_choice(given, {own: question.options[kits] for own, kits in letters.items()})
        return cls(given, chosen and letters[chosen])

    def agrees_with(self, other: "Answer") -> bool:
        return as_set(self.read or "") == as_set(other.read or "")


class Matching:
    def __init__(self, sent: Questions, manifest: Manifest, file: str) -> None:
        self.answers: dict[str, Answer] = {}
        self.problems: list[Problem] = list(sent.warnings)
        self._shuffles: dict[str, dict[str, str]] = {}  # The kit's letters, by the place of a shuffled row.
        self._file, self._strangers, self._faulted = file, list[str](), set[str]()
        self._scored = {case.id for case in manifest.cases}
        known = [Question.of(case) for case in (*manifest.cases, *manifest.excluded)]
        self._by_id = {question.id.casefold(): question for question in known}
        self._by_scan = defaultdict(list)
        for question in sorted(known, key=lambda each: (len(each.id), each.id)):
            self._by_scan[question.scan.casefold()].append(question)

        places: dict[str, str] = {}
        for asked, given in (
            *self._by_ids(sent.flat),
            *(p for entry in sent.by_scan if entry for p in self._in_scan(entry)),
        ):
            if asked.id in self._scored and asked.id not in self._faulted:
                answer = Answer.to(asked, given.answer, self._shuffles.get(given.place))
                if not self.answers.setdefault(asked.id, answer).agrees_with(answer):
                    self._error(
                        "two-answers",
                        asked,
                        f"answers {asked.id} in two ways: {places[asked.id]}, {given.place}. Keep one",
                    )
                places.setdefault(asked.id, given.place)
        if sent.ids_are_row_labels and self._are_row_numbers(sent.flat):
            message = (
                f"{file} has no column id, and its index only counts the rows from 0. Add a column id with "
                "the sample's ids."
            )
            self.problems.append(Problem.error("no-ids", message, file=file))
        if self._shuffles:
            message = (
                f"{file} has the options in another order than the starter kit, at "
                f"{wording.listing(self._shuffles, 5)}. Letters there are read by the file's own order."
            )
            self.problems.append(Problem.warning("shuffled-options", message, file=file))
        if self._strangers:
            message = f"Ignored, since this phase has no such question: {wording.listing(self._strangers)}."
            self.problems.append(Problem.warning("unknown-question", message, file=file))

    def _are_row_numbers(self, sent: Sequence[Question]) -> bool:
        """Recognize pandas' default index, which would shift every answer if the ids count from 1."""
        return "0" not in self._by_id and {each.id for each in sent} == set(map(str, range(len(sent) or 1)))

    def _by_ids(self, sent: Sequence[Question]) -> Iterator[tuple[Question, Question]]:
        """Pair a table's rows with their questions, and note where the options are shuffled."""
        has_scores = holds_scores(sent, self._by_id.values())
        for given in sent:
            if (asked := self._by_id.get(given.id.casefold())) is None:
                self._strangers.append(given.id[:80] or f"{given.place}, which has no id")
            elif not _fits(replace(given, options={}) if given.options else given, asked):
                self._differs(asked, given)
            elif has_scores or not (given.options and asked.options):
                yield asked, given
            elif (letters := kit_letters(given.options, asked.options)) is None:
                self._differs(asked, given)
            else:
                if any(own != kits for own, kits in letters.items()):
                    self._shuffles[given.place] = letters
                yield asked, given

    def _in_scan(self, entry: Sequence[Question]) -> Iterator[tuple[Question, Question]]:
        """By position if every text is in its place, and else by text."""
        placed = [(self._by_id.get(given.id.casefold()), given) for given in entry]
        own = self._by_scan.get(entry[0].scan.casefold(), [])
        short = len(entry) < len(own)
        if not short and all(asked and _fits(given, asked) for asked, given in placed):
            yield from ((asked, given) for asked, given in placed if asked)
            return
        twins = [tuple(each.id for each in own if given.text and _fits(given, each)) for given in entry]
        reordered = any(
            ids and not (asked and asked.id in ids) for ids, (asked, _) in zip(twins, placed, strict=True)
        )
        alike = defaultdict(list)
        for ids, given in zip(twins, entry, strict=True):
            alike[ids].append(given)
        unsure = {
            ids
            for ids, sent in alike.items()
            if ids and (reordered or len(sent) < len(ids)) and not self._interchangeable(ids, sent)
        }
        taken, shifted = {id_ for ids in alike for id_ in ids}, False
        used: Counter[tuple[str, ...]] = Counter()
        for ids, (asked, given) in zip(twins, placed, strict=True):
            if ids:
                found = self._by_id[ids[min(used[ids], len(ids) - 1)].casefold()]
                used[ids] += 1
                for id_ in ids if ids in unsure else ():
                    fault = f"repeats the text of {given.place}, and does not show which question is meant"
                    self._error("ambiguous", self._by_id[id_.casefold()], f"{fault}. {_SAY_WHICH}")
                yield found, given
            elif asked is None or (given.text and asked.id in taken):
                self._strangers.append(given.place)
            elif given.text or reordered or not _fits(given, asked):
                self._differs(asked, given)
            else:
                shifted |= short and asked.id not in self._scored and not given.options
                yield asked, given
        for asked in own[len(entry) :] if shifted else ():
            fault = f"has too few answers for {asked.scan} to show whether it skips an excluded question"
            self._error("ambiguous", asked, f"{fault}. {_SAY_WHICH}")

    def _interchangeable(self, ids: Sequence[str], sent: Sequence[Question]) -> bool:
        """Whether it does not matter which of these questions each answer was meant for."""
        options = [self._by_id[id_.casefold()].options for id_ in ids]
        alike = all(each == options[0] for each in options)
        return len(ids) == 1 or alike or (len(sent) >= len(ids) and len({each.answer for each in sent}) == 1)

    def _differs(self, asked: Question, given: Question) -> None:
        fault = (
            f"has another text or other options at {given.place} than {asked.id} has: “{asked.text[:100]}”"
        )
        self._error("other-question", asked, f"{fault}. Answer the kit's questions, with their own letters")

    def _error(self, code: str, asked: Question, words: str) -> None:
        if asked.id in self._scored and asked.id not in self._faulted:
            self._faulted.add(asked.id)
            self.problems.append(
                Problem.error(code, f"{self._file} {words}.", file=self._file, case=asked.id)
            )


def _fits(given: Question, asked: Question) -> bool:
    """In all that both give. A table reader may have made an option `None` empty."""
    pairs = [
        (given.text, asked.text),
        *((text, asked.options.get(key, "\0")) for key, text in given.options.items()),
    ]
    return all(a == b or not (a and b) or normal(a) == normal(b) for a, b in pairs)
