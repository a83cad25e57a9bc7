"""Reads reports, of a truth or a run, from any of their layouts."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from evaluation import wording
from evaluation.common import amos_mm
from evaluation.common.model_output import final_text
from evaluation.intake.tables import DataFile, cell_text, heading

FINDINGS, IMPRESSIONS = SECTIONS = ("findings", "impressions")
_SECTION_OF = {name: section for section in SECTIONS for name in (section, section.removesuffix("s"))}
_COLUMNS = ("case|scan|image|id", "region", "section", "text")


@dataclass
class ReportFile:
    name: str
    is_submission: bool
    list_name: str | None = None
    scans: dict[str, str] = field(default_factory=dict)  # Each as it is spelt, by its name in lower case.
    texts: dict[tuple[str, str, str], str] = field(default_factory=dict)  # By that name, region and section.
    cleaned: list[str] = field(default_factory=list)  # The reports that had thinking or special tokens.

    def text(self, scan: str, region: str, section: str) -> str:
        return self.texts.get((scan.casefold(), region, section), "")

    def regions(self) -> list[str]:
        return list(dict.fromkeys(region for _, region, _ in self.texts))


def read_reports(file: DataFile, list_name: str | None, *, truth: bool) -> ReportFile:
    read, document = ReportFile(file.name, is_submission=not truth), file.document
    if found := amos_mm.entries(file, list_name, exact=truth):
        read.list_name = found[0]
        reports = found[1]
    elif _is_by_scan(document) and not file.is_json_table(_COLUMNS):
        reports = [
            (amos_mm.scan_id(name), amos_mm.keyed(file, each, f"the report of {name[:80]}"))
            for name, each in document.items()
        ]
    else:
        _read_rows(file, read)
        return read
    for scan, labels in reports:
        read.scans.setdefault(scan.casefold(), scan)
        for region, section, text in _parts(file, scan, labels):
            _add(file, read, (scan, region, section), text, "")
    return read


def _is_by_scan(document: Any) -> bool:
    return isinstance(document, dict) and any(isinstance(each, dict) for each in document.values())


def _parts(file: DataFile, scan: str, labels: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    report = amos_mm.keyed(file, labels.get("report", labels), f"the report of {scan}")
    if any(report.values()) and not report.keys() & {*_SECTION_OF, "qa"}:
        raise file.fault(
            f"has neither findings nor impressions for {scan}, but {wording.listing(report, 5)}", "layout"
        )
    for name, section in _SECTION_OF.items():
        for region, value in amos_mm.keyed(
            file, report.get(name) or None, f"the {section} of {scan}, by region,"
        ).items():
            sentences = value if isinstance(value, list) else [value]
            if not all(isinstance(each, str | None) for each in sentences):
                raise file.fault(
                    f"has no text or list of sentences as the {region} {section} of {scan}", "layout"
                )
            yield cell_text(region), section, " ".join(map(cell_text, sentences))


def _read_rows(file: DataFile, read: ReportFile) -> None:
    for place, row in file.rows(_COLUMNS):
        scan, section = amos_mm.scan_id(row["case"]), _SECTION_OF.get(heading(row["section"]))
        if not (scan and row["region"] and section):
            raise file.fault(f"{place} needs a case, a region, and the section findings or impressions")
        read.scans.setdefault(scan.casefold(), scan)
        _add(file, read, (scan, heading(row["region"]), section), row["text"], f"{place} ")


def _add(file: DataFile, read: ReportFile, key: tuple[str, str, str], text: str, place: str) -> None:
    scan, region, section = key
    if read.is_submission and (report := final_text(text)).split() != text.split():
        read.cleaned.append(f"{scan}-{region} ({section})")
        text = report
    text, earlier = " ".join(text.split()), read.text(*key)
    if earlier and text and earlier != text:
        raise file.fault(
            f"{place}has a second text for the {region} {section} of {scan}. Keep one", "two-reports"
        )
    read.texts[scan.casefold(), region, section] = text or earlier
