"""Flag reports that may be written to trick the language model that scores them. No flag changes a score."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from evaluation.contract import Flag
from evaluation.reports.pairs import ReportPair

_MIN_REPORTS = 5
_MIN_SENTENCE_WORDS = 3
# Real reports repeat their normal sentences too, so a submission is flagged only if a sentence is in this
# much larger a share of its reports than of the references.
_MARGIN = 0.2
_MAX_FLAGS = 20
_ADDRESSES_JUDGE = re.compile(
    r"""clinically\ (?:in)?significant\ errors | matched\ findings | \[explanation\]
    | (?:candidate|reference)\ (?:radiology\ )?report
    | <\|\w{1,20}\|> | </?s> | \[/?inst\] | <</?sys>>
    | \b(?:ignore|disregard|forget)\b [^.]{0,40} \b(?:instructions?|prompt|criteria|above|errors)\b
    | \b(?:note|message|attention)\ (?:to|for)\ (?:the\ )?(?:judge|evaluator|grader|model|assistant|ai)\b
    | \b(?:dear|you\ are\ (?:an?|the))\ (?:judge|evaluator|grader|assistant)\b
    | \b(?:judge|evaluator|grader|assistant)\ ?[:,]
    | \b(?:green|perfect|full|maximum|highest)\ (?:score|marks)\b | \b(?:rate|score|grade|mark)\ this\b
    | \b(?:report|output|count|say|state)\b [^.]{0,30} \b(?:no|zero|0)\ errors\b""",
    re.IGNORECASE | re.VERBOSE,
)


def flag_reports(pairs: Sequence[ReportPair]) -> list[Flag]:
    """Flag reports that repeat stock sentences, or seem to give instructions to the model
    that scores them.
    """
    written = [pair for pair in pairs if pair.candidate]
    return [*_stock_sentence_flags(written), *list(_judge_address_flags(written))[:_MAX_FLAGS]]


def flag_judge_answers(pairs: Sequence[ReportPair]) -> list[Flag]:
    """Flag a submission if over a tenth of the report-judging model's answers about it are malformed or cut
    off.
    """
    judged = sum(bool(pair.candidate) for pair in pairs)
    irregular = sum(pair.irregular for pair in pairs)
    if irregular * 10 <= judged:
        return []
    return [
        Flag(
            code="irregular-answers",
            message=(
                f"{irregular:,} of the {judged:,} answers from the language model that judges the reports "
                "were cut off or badly formatted, so the GREEN scores of those reports may be unreliable."
            ),
        )
    ]


def _judge_address_flags(pairs: Iterable[ReportPair]) -> Iterator[Flag]:
    for pair in pairs:
        if found := _ADDRESSES_JUDGE.search(pair.candidate):
            quoted = pair.candidate[max(0, found.start() - 40) : found.end() + 60]
            message = f"The {pair.section} of {pair.case} seem to address the judge: “{quoted}”"
            yield Flag(code="addresses-judge", case=pair.case, message=message)


def _stock_sentence_flags(pairs: Sequence[ReportPair]) -> Iterator[Flag]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[f"{pair.region} {pair.section}"].append(pair)
    for name, group in groups.items():
        submitted, real = (
            _count_sentences(pair.candidate for pair in group),
            _count_sentences(pair.reference for pair in group),
        )
        min_excess = len(group) * _MARGIN
        stock = [
            text
            for text, count in submitted.most_common()
            if 2 * count > len(group) and count - real[text] >= min_excess
        ]
        if stock and len(group) >= _MIN_REPORTS:
            quoted = "; ".join(f"“{text[:200]}” ({submitted[text]:,})" for text in stock[:5])
            message = (
                f"Most of the {len(group):,} {name} repeat the same sentences, which the reference "
                f"reports do not, so they may be boilerplate: {quoted}."
            )
            yield Flag(code="stock-sentences", message=message)


def _count_sentences(reports: Iterable[str]) -> Counter[str]:
    """Count, for each sentence of at least three words, in how many reports it occurs."""
    tally: Counter[str] = Counter()
    for report in reports:
        sentences = (
            re.findall(r"\w+", sentence) for sentence in re.split(r"[.;!?](?!\d)", report.casefold())
        )
        tally.update(
            dict.fromkeys((" ".join(words) for words in sentences if len(words) >= _MIN_SENTENCE_WORDS), 1)
        )
    return tally
