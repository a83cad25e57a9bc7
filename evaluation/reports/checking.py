"""Find the problems in a submission of radiology reports that can be seen without the ground truth."""

from collections.abc import Iterator, Sequence

from evaluation import wording
from evaluation.contract import Case, Manifest, Problem
from evaluation.intake import Bundle, IntakeError, find_data
from evaluation.reports.report_files import FINDINGS, IMPRESSIONS, SECTIONS, ReportFile, read_reports
from evaluation.reports.settings import ReportSettings


def read_submission(
    submission: Bundle, manifest: Manifest, settings: ReportSettings
) -> tuple[ReportFile | None, list[Problem]]:
    """Read and check a submission's reports.

    Return them with their problems, or None if there is an error.
    """
    try:
        reports = read_reports(find_data(submission), str(manifest.details["list"]), is_ground_truth=False)
    except IntakeError as error:
        return None, [Problem.unreadable(error)]
    problems = [
        *_errors(reports, manifest),
        *_warnings(reports, manifest, settings),
        *long_report_warnings(reports, manifest.cases, settings),
    ]
    if any(problem.severity == "error" for problem in problems):
        return None, problems
    return reports, problems


def _errors(reports: ReportFile, manifest: Manifest) -> Iterator[Problem]:
    scans = dict.fromkeys(case.unit for case in manifest.cases)
    regions = dict.fromkeys(case.groups["region"] for case in manifest.cases)
    if missing := [scan for scan in scans if scan.casefold() not in reports.scans]:
        problem = f"has no report for {wording.count(len(missing), 'scan')}: {wording.listing(missing, 200)}"
        yield Problem.error(
            "missing-cases",
            f"{reports.name} {problem}. The sample submission lists every scan.",
            file=reports.name,
        )
    elif not any(section == FINDINGS and region in regions for _, region, section in reports.texts):
        message = (
            f"{reports.name} has no findings for {wording.listing(regions)}. Use the layout of the "
            "sample submission."
        )
        yield Problem.error("no-findings", message, file=reports.name)


def _warnings(reports: ReportFile, manifest: Manifest, settings: ReportSettings) -> Iterator[Problem]:
    known = [*manifest.cases, *manifest.excluded]
    units, regions = {case.unit.casefold() for case in known}, {case.groups["region"] for case in known}
    if unknown_scans := [name[:80] for scan, name in reports.scans.items() if scan not in units]:
        message = (
            "The reports of these scans are ignored, since the scans are not in this phase: "
            f"{wording.listing(unknown_scans)}."
        )
        yield Problem.warning("unknown-case", message, file=reports.name)
    if reports.cleaned:
        message = (
            "A language model's reasoning (such as <think> blocks) and special tokens are not scored. They "
            f"were removed from {wording.listing((name[:120] for name in reports.cleaned), 10)}."
        )
        yield Problem.warning("thinking-removed", message, file=reports.name)
    others = sorted(
        {region[:80] for (_, region, _), text in reports.texts.items() if text and region not in regions}
    )
    if others:
        message = (
            f"Reports on these body regions are ignored: {wording.listing(others)}. The scored regions are "
            f"{wording.listing(sorted(regions))}."
        )
        yield Problem.warning("unknown-region", message, file=reports.name)
    for region in sorted({case.groups["region"] for case in manifest.cases}):
        if not has_text(
            reports, [case for case in manifest.cases if case.groups["region"] == region], FINDINGS
        ):
            message = f"{reports.name} has no {region} findings for any scan. An empty report scores 0."
            yield Problem.warning("empty-region", message, file=reports.name)
    with_findings = {case.unit for case in manifest.cases if has_text(reports, [case], FINDINGS)}
    all_scans = dict.fromkeys(case.unit for case in manifest.cases)
    if blank := [scan for scan in all_scans if scan not in with_findings]:
        message = f"{reports.name} has no findings for {wording.listing(blank)}. An empty report scores 0."
        yield Problem.warning("empty-report", message, file=reports.name)
    if settings.ranked == "both" and not has_text(reports, manifest.cases, IMPRESSIONS):
        message = (
            f"{reports.name} has no impression sections. They count in the ranking, and an empty one "
            "scores 0."
        )
        yield Problem.warning("no-impressions", message, file=reports.name)


def long_report_warnings(
    reports: ReportFile, cases: Sequence[Case], settings: ReportSettings
) -> Iterator[Problem]:
    """Yield a warning that names the reports which are too long for the judging language model to read in
    full.
    """

    def is_long(case: Case, section: str) -> bool:
        return reports.text(case.unit, case.groups["region"], section).count(" ") >= settings.max_words

    long = [f"{case.id} ({section})" for case in cases for section in SECTIONS if is_long(case, section)]
    if settings.model and long:
        message = (
            f"The language model that judges the reports reads only the first {settings.max_words} "
            f"words of {wording.listing(long)}."
        )
        yield Problem.warning("cut-report", message, file=reports.name)


def has_text(reports: ReportFile, cases: Sequence[Case], section: str) -> bool:
    """Return whether any of these cases' radiology reports has text in `section`, such as the findings."""
    return any(reports.text(case.unit, case.groups["region"], section) for case in cases)
