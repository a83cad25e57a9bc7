"""The scoring code for radiology report tasks. Its libraries and language model load only when needed."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Literal

from evaluation import wording
from evaluation.common import amos_mm
from evaluation.contract import (
    BadTruth,
    Case,
    CaseResult,
    Context,
    Details,
    Manifest,
    Metric,
    Problem,
    Scores,
    Truth,
    TruthReport,
    Values,
    Verifier,
)
from evaluation.intake import Bundle, find_data
from evaluation.reports import flags
from evaluation.reports.algorithms import ReportAlgorithms
from evaluation.reports.checking import has_text, long_report_warnings, read_submission
from evaluation.reports.judging.judge import Judge, identify
from evaluation.reports.pairs import ReportPair, sum_counts
from evaluation.reports.report_files import FINDINGS, IMPRESSIONS, SECTIONS, read_reports
from evaluation.reports.settings import ReportSettings

_SUFFIX = {FINDINGS: "", IMPRESSIONS: "_impressions"}
_MAX_REGIONS = 20
_MAX_STORED_CHARACTERS = 5_000  # A Result stores only this much of each report.


class Reports(Verifier[ReportSettings]):
    """Scores generated radiology reports against reference reports, by a language model
    and by word overlap.
    """

    title = "Report generation"
    version = 2
    settings_model = ReportSettings
    checks_while_scoring = True
    submission_format = (
        "One JSON file with each scan's findings, and if you wish its impressions, by body region. The "
        "AMOS-MM data set's JSON format is accepted too, as is a table with the columns `case`, `region`, "
        "`section` and `text`."
    )
    submission_example = (
        '{"amos_0001.nii.gz": {\n'
        '  "findings": {"chest": "", "abdomen": "The liver is normal in size.", "pelvis": ""},\n'
        '  "impressions": {"abdomen": "No abnormality."}}}'
    )
    baseline = Path(__file__).with_name("baseline.py")
    panel = Path(__file__).with_name("panel.html")
    algorithms = ReportAlgorithms()

    def __init__(self) -> None:
        self._judge = Judge()

    def metrics(self, settings: ReportSettings, manifest: Manifest) -> list[Metric]:
        labels = _labels(settings)
        named = list(labels.items())
        if manifest.details["impressions"]:
            named += [
                (f"{name}{_SUFFIX[IMPRESSIONS]}", f"{label}, impressions") for name, label in labels.items()
            ]
        if settings.ranked == "both":
            named.insert(0, (f"{named[0][0]}_both", f"{named[0][1]}, both"))
        by_region = settings.average == "regions"
        minor = {f"{name}{_SUFFIX[IMPRESSIONS]}" for name in labels}
        return [
            Metric(
                name=name,
                label=label,
                headline=name not in minor,
                aggregation="group-mean" if by_region else "unit-mean",
                grouping="region" if by_region else None,
            )
            for name, label in named
        ]

    def truth_queue(self, settings: ReportSettings) -> Literal["cpu", "gpu"]:
        return "cpu" if settings.model is None else "gpu"

    def queue(self, settings: ReportSettings, manifest: Manifest) -> Literal["cpu", "gpu"]:
        return self.truth_queue(settings)

    def case_id(self, text: str) -> str:
        return amos_mm.scan_id(text)

    def describe(self, truth: Bundle, settings: ReportSettings, context: Context) -> TruthReport:
        references = read_reports(find_data(truth), settings.list, is_ground_truth=True)
        written = [key for key, text in references.texts.items() if text]
        regions = sorted({region for _, region, _ in written})
        sections = {section for _, _, section in written}
        if missing := set(SECTIONS if settings.ranked == "both" else [FINDINGS]) - sections:
            raise BadTruth(
                Problem.error(
                    "no-reports",
                    f"{references.name} has no {min(missing)}, but the ranking needs that section of the "
                    "reference reports. Add it.",
                )
            )
        if len(regions) > _MAX_REGIONS or "" in regions or "" in references.scans:
            problem = f"must name each scan, and up to {_MAX_REGIONS} regions: {wording.listing(regions)}"
            raise BadTruth(Problem.error("regions", f"{references.name} {problem}."))
        # Every region of every scan is a case, since the public manifest must not reveal which ones have a
        # report.
        cases = [
            Case(id=f"{scan}-{region}", unit=scan, groups={"region": region})
            for scan in sorted(references.scans.values())
            for region in regions
        ]
        warnings = list(long_report_warnings(references, cases, settings))
        if blank := sorted(references.scans.keys() - {scan for scan, _, _ in written}):
            message = f"These scans have no report, and are not scored: {wording.listing(blank)}."
            warnings.append(Problem.warning("no-report", message, file=references.name))
        details: Details = {"list": references.list_name, "impressions": IMPRESSIONS in sections}
        models = identify(settings, context.config) if settings.model else {}
        return TruthReport(manifest=Manifest(cases=cases, details=details), models=models, warnings=warnings)

    def write_sample(self, manifest: Manifest, settings: ReportSettings, folder: Path) -> None:
        reports: dict[str, dict[str, dict[str, str]]] = defaultdict(
            lambda: {section: {} for section in SECTIONS}
        )
        for case in manifest.cases:
            region = case.groups["region"]
            reports[case.unit][FINDINGS][region] = f"No abnormality is seen in the {region}."
            reports[case.unit][IMPRESSIONS][region] = "No abnormality."
        (folder / "reports.json").write_text(json.dumps(reports, indent=1), "utf-8")

    def notes(self, manifest: Manifest, settings: ReportSettings) -> str:
        regions = wording.listing(dict.fromkeys(case.groups["region"] for case in manifest.cases))
        limit = (
            f" Only the first {settings.max_words} words of each report are judged." if settings.model else ""
        )
        return f"The regions are {regions}. Only those that the reference reports on are scored.{limit}"

    def check(
        self, submission: Bundle, manifest: Manifest, settings: ReportSettings, context: Context
    ) -> list[Problem]:
        return read_submission(submission, manifest, settings)[1]

    def score(self, submission: Bundle, truth: Truth, settings: ReportSettings, context: Context) -> Scores:
        reports, problems = read_submission(submission, truth.manifest.without(truth.failed), settings)
        if reports is None:
            return Scores(problems=problems)
        references = read_reports(find_data(truth.files), settings.list, is_ground_truth=True)
        cases = truth.manifest.cases
        sections = (
            SECTIONS if settings.ranked == "both" or has_text(reports, cases, IMPRESSIONS) else [FINDINGS]
        )
        pairs = []
        for case in cases:
            region = case.groups["region"]
            for section in sections:
                if reference := references.text(case.unit, region, section):
                    candidate = reports.text(case.unit, region, section)
                    pairs.append(ReportPair(case.id, region, section, reference, candidate))
        report_flags = flags.flag_reports(pairs)
        details = {}
        if settings.model:
            self._judge_all([pair for pair in pairs if pair.candidate], truth, settings, context)
            report_flags += flags.flag_judge_answers(pairs)
            problems += [_too_long(pair) for pair in pairs if pair.status == "too-long"]
            details = {
                split: sum_counts([pair for pair in pairs if pair.case in ids])
                for split, ids in truth.splits.items()
            }
        by_case = defaultdict(list)
        for pair in pairs:
            by_case[pair.case].append(pair)
        empty_metrics: Values = dict.fromkeys(
            metric.name for metric in self.metrics(settings, truth.manifest)
        )
        results = [_case_result(case, by_case[case.id], empty_metrics, settings) for case in cases]
        return Scores(cases=results, details=details, problems=problems, flags=report_flags)

    def _judge_all(
        self, pairs: Sequence[ReportPair], truth: Truth, settings: ReportSettings, context: Context
    ) -> None:
        texts = [(pair.reference, pair.candidate) for pair in pairs]
        answers = self._judge.answers(texts, settings, truth.models, context)
        for pair, answer in zip(pairs, answers, strict=True):
            pair.set_answer(answer)


def _labels(settings: ReportSettings) -> dict[str, str]:
    """Return the label of each report metric by its name. The first metric ranks the leaderboard."""
    if settings.model is None:
        return {"rouge_l": "ROUGE-L", "bleu": "BLEU"}
    judge_label = {"green": "GREEN"} if settings.is_green else {"judge": "Judge's score"}
    return judge_label | {"bleu": "BLEU", "rouge_l": "ROUGE-L"}


def _case_result(
    case: Case, pairs: Sequence[ReportPair], empty_metrics: Values, settings: ReportSettings
) -> CaseResult:
    from evaluation.reports.text_overlap import bleu, rouge_l

    metrics = dict(empty_metrics)
    main_metric = next(iter(_labels(settings)))
    details: Details = {}
    revealing: Details = {}
    for pair in pairs:
        values = {
            "bleu": bleu(pair.reference, pair.candidate),
            "rouge_l": rouge_l(pair.reference, pair.candidate),
        }
        texts: Details = {
            "reference": pair.reference[:_MAX_STORED_CHARACTERS],
            "candidate": pair.candidate[:_MAX_STORED_CHARACTERS],
        }
        if settings.model:
            values[main_metric] = pair.verdict.score
            details[pair.section] = pair.details()
            texts["explanation"] = pair.answer.text if pair.answer else None
        metrics |= {f"{name}{_SUFFIX[pair.section]}": value for name, value in values.items()}
        revealing[pair.section] = texts
    if settings.ranked == "both" and pairs:
        metrics[f"{main_metric}_both"] = fmean(
            metrics[f"{main_metric}{_SUFFIX[pair.section]}"] or 0 for pair in pairs
        )
    return CaseResult(
        id=case.id, unit=case.unit, groups=case.groups, metrics=metrics, details=details, revealing=revealing
    )


def _too_long(pair: ReportPair) -> Problem:
    message = (
        f"The {pair.section} of {pair.case} are too long for the language model that judges them, and "
        "score 0. Shorten them."
    )
    return Problem.warning("too-long", message, case=pair.case)
