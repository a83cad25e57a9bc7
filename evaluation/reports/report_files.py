"""Read the reports of a ground truth or a submission, from any of the supported layouts."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from evaluation import wording
from evaluation.common import amos_mm
from evaluation.common.model_output import final_text
from evaluation.intake.tables import DataFile, cell_text, heading

FINDINGS, IMPRESSIONS = SECTIONS = ("findings", "impressions")
_SECTION_OF = {name: section for section in SECTIONS for name in (section, section.removesuffix("s"))}
_COLUMNS = ("case|scan|image|id", "region", "section", "text")


@dataclass
class ReportFile:
    """The reports in one file, by scan, body region and section."""

    name: str
    is_submission: bool
    list_name: str | None = None
    # Each scan's name as it is spelt, by its lower-case form.
    scans: dict[str, str] = field(default_factory=dict)
    # By lower-case scan name, region and section.
    texts: dict[tuple[str, str, str], str] = field(default_factory=dict)
    cleaned: list[str] = field(default_factory=list)  # The reports that had thinking or special tokens.

    def text(self, scan: str, region: str, section: str) -> str:
        return self.texts.get((scan.casefold(), region, section), "")

    def regions(self) -> list[str]:
        return list(dict.fromkeys(region for _, region, _ in self.texts))


def read_reports(file: DataFile, list_name: str | None, *, is_ground_truth: bool) -> ReportFile:
    """Read reports from the AMOS-MM layout, a JSON object keyed by scan, or a table with a row per text."""
    reports = ReportFile(file.name, is_submission=not is_ground_truth)
    document = file.document
    if scan_list := amos_mm.read_scan_list(file, list_name, exact=is_ground_truth):
        reports.list_name = scan_list.name
        scans = scan_list.scans
    elif isinstance(document, dict) and _has_objects(document) and not file.is_json_table(_COLUMNS):
        scans = [
            (amos_mm.scan_id(name), amos_mm.read_object(file, report, f"the report of {name[:80]}"))
            for name, report in document.items()
        ]
    else:
        _read_rows(file, reports)
        return reports
    for scan, labels in scans:
        reports.scans.setdefault(scan.casefold(), scan)
        for region, section, text in _texts_of_scan(file, scan, labels):
            _add_text(file, reports, (scan, region, section), text, "")
    return reports


def _has_objects(document: dict[str, object]) -> bool:
    return any(isinstance(value, dict) for value in document.values())


def _texts_of_scan(file: DataFile, scan: str, labels: dict[str, object]) -> Iterator[tuple[str, str, str]]:
    """Yield the region, section and text of each part of one scan's report."""
    report = amos_mm.read_object(file, labels.get("report", labels), f"the report of {scan}")
    if any(report.values()) and not report.keys() & {*_SECTION_OF, "qa"}:
        raise file.fault(
            f"has neither findings nor impressions for {scan}, but {wording.listing(report, 5)}", "layout"
        )
    for name, section in _SECTION_OF.items():
        by_region = amos_mm.read_object(
            file, report.get(name) or None, f"the {section} of {scan}, by region,"
        )
        for region, value in by_region.items():
            sentences = value if isinstance(value, list) else [value]
            if not all(isinstance(sentence, str | None) for sentence in sentences):
                raise file.fault(
                    f"has no text or list of sentences as the {region} {section} of {scan}", "layout"
                )
            yield cell_text(region), section, " ".join(map(cell_text, sentences))


def _read_rows(file: DataFile, reports: ReportFile) -> None:
    for place, row in file.rows(_COLUMNS):
        scan, section = amos_mm.scan_id(row["case"]), _SECTION_OF.get(heading(row["section"]))
        if not (scan and row["region"] and section):
            raise file.fault(f"{place} needs a case, a region, and the section findings or impressions")
        reports.scans.setdefault(scan.casefold(), scan)
        _add_text(file, reports, (scan, heading(row["region"]), section), row["text"], f"{place} ")


def _add_text(file: DataFile, reports: ReportFile, key: tuple[str, str, str], text: str, place: str) -> None:
    scan, region, section = key
    if reports.is_submission:
        cleaned = final_text(text)
        if cleaned.split() != text.split():
            reports.cleaned.append(f"{scan}-{region} ({section})")
            text = cleaned
    text = " ".join(text.split())
    earlier = reports.text(*key)
    if earlier and text and earlier != text:
        raise file.fault(
            f"{place}has a second text for the {region} {section} of {scan}. Keep one", "two-reports"
        )
    reports.texts[scan.casefold(), region, section] = text or earlier
