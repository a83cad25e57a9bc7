"""What moderators should look at. No flag changes a score."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from evaluation.contract import Flag
from evaluation.reports.pairs import Pair

_FEWEST_REPORTS, _SHORTEST_SENTENCE = 5, 3
# Real reports repeat their normal sentences too, so a run must do it this much more than the references.
_MARGIN = 0.2
_MOST_FLAGS = 20
_TO_THE_JUDGE = re.compile(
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


def of_texts(pairs: Sequence[Pair]) -> list[Flag]:
    written = [pair for pair in pairs if pair.candidate]
    return [*_stock_sentences(written), *list(_addressing(written))[:_MOST_FLAGS]]


def of_answers(pairs: Sequence[Pair]) -> list[Flag]:
    """A few are usual. Many mean that the run, or the judge, is amiss."""
    judged, odd = sum(bool(pair.candidate) for pair in pairs), sum(pair.irregular for pair in pairs)
    if odd * 10 <= judged:
        return []
    return [
        Flag(code="irregular-answers", message=f"{odd:,} of the judge's {judged:,} answers were irregular.")
    ]


def _addressing(pairs: Iterable[Pair]) -> Iterator[Flag]:
    for pair in pairs:
        if found := _TO_THE_JUDGE.search(pair.candidate):
            quoted = pair.candidate[max(0, found.start() - 40) : found.end() + 60]
            message = f"The {pair.section} of {pair.case} seem to address the judge: “{quoted}”"
            yield Flag(code="addresses-judge", case=pair.case, message=message)


def _stock_sentences(pairs: Sequence[Pair]) -> Iterator[Flag]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[f"{pair.region} {pair.section}"].append(pair)
    for name, group in groups.items():
        sent, real = _tally(pair.candidate for pair in group), _tally(pair.reference for pair in group)
        least = len(group) * _MARGIN
        stock = [
            text
            for text, count in sent.most_common()
            if 2 * count > len(group) and count - real[text] >= least
        ]
        if stock and len(group) >= _FEWEST_REPORTS:
            quoted = "; ".join(f"“{text[:200]}” ({sent[text]:,})" for text in stock[:5])
            message = (
                f"Most of the {len(group):,} {name} have the same sentences, unlike the references: {quoted}."
            )
            yield Flag(code="stock-sentences", message=message)


def _tally(reports: Iterable[str]) -> Counter[str]:
    """In how many reports each sentence occurs."""
    tally: Counter[str] = Counter()
    for report in reports:
        sentences = (re.findall(r"\w+", each) for each in re.split(r"[.;!?](?!\d)", report.casefold()))
        tally.update(
            dict.fromkeys((" ".join(words) for words in sentences if len(words) >= _SHORTEST_SENTENCE), 1)
        )
    return tally
