"""Take a report on each scan from an algorithm."""

from evaluation.contract import Algorithms, CaseResult, Details, Manifest, Predictions
from evaluation.intake import Bundle
from evaluation.reports.checking import read_submission
from evaluation.reports.report_files import SECTIONS
from evaluation.reports.settings import ReportSettings


class ReportAlgorithms(Algorithms[ReportSettings]):
    inputs_by_unit = True
    table_name = "reports.json"

    def scores_failures(self, manifest: Manifest, settings: ReportSettings) -> bool:
        return True  # A scan without a report scores 0.

    def pick(self, outputs: Bundle, manifest: Manifest, settings: ReportSettings) -> Predictions:
        reports, problems = read_submission(outputs, manifest, settings)
        if reports is None:
            return Predictions(problems=problems)
        keys = [(case.unit, case.groups["region"], name) for case in manifest.cases for name in SECTIONS]
        rows = [
            {"case": scan, "region": region, "section": section, "text": reports.text(scan, region, section)}
            for scan, region, section in keys
        ]
        return Predictions(rows=rows, problems=problems)

    def with_id(self, value: object, name: str) -> object:
        if isinstance(value, dict):
            return value if name in value else {name: value}
        return super().with_id(value, name)

    def without_output(self, case: CaseResult) -> CaseResult:
        revealing: Details = {
            section: {"reference": texts["reference"], "candidate": "(not shown)"}
            for section, texts in case.revealing.items()
            if isinstance(texts, dict)
        }
        return case.model_copy(update={"revealing": revealing})
