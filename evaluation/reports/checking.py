"""What can be wrong with a run of reports, by the manifest alone."""

from collections.abc import Iterator, Sequence

from evaluation import wording
from evaluation.contract import Case, Manifest, Problem
from evaluation.intake import Bundle, IntakeError, find_data
from evaluation.reports.report_files import FINDINGS, IMPRESSIONS, SECTIONS, ReportFile, read_reports
from evaluation.reports.settings import ReportSettings


def read_run(
    submission: Bundle, manifest: Manifest, settings: ReportSettings
) -> tuple[ReportFile | None, list[Problem]]:
    """No file if it is invalid."""
    try:
        run = read_reports(find_data(submission), str(manifest.details["list"]), truth=False)
    except IntakeError as error:
        return None, [Problem.unreadable(error)]
    problems = [
        *_errors(run, manifest),
        *_warnings(run, manifest, settings),
        *long_reports(run, manifest.cases, settings),
    ]
    return None if any(problem.severity == "error" for problem in problems) else run, problems


def _errors(run: ReportFile, manifest: Manifest) -> Iterator[Problem]:
    wanted = dict.fromkeys(case.unit for case in manifest.cases)
    regions = dict.fromkeys(case.groups["region"] for case in manifest.cases)
    if missing := [scan for scan in wanted if scan.casefold() not in run.scans]:
        fault = f"has no report for {wording.count(len(missing), 'scan')}: {wording.listing(missing, 200)}"
        yield Problem.error("missing-cases", f"{run.name} {fault}. The sample has every scan.", file=run.name)
    elif not any(section == FINDINGS and region in regions for _, region, section in run.texts):
        message = f"{run.name} has no findings for {wording.listing(regions)}. Lay it out as the sample is."
        yield Problem.error("no-findings", message, file=run.name)


def _warnings(run: ReportFile, manifest: Manifest, settings: ReportSettings) -> Iterator[Problem]:
    known = [*manifest.cases, *manifest.excluded]
    units, regions = {case.unit.casefold() for case in known}, {case.groups["region"] for case in known}
    if strangers := [name[:80] for scan, name in run.scans.items() if scan not in units]:
        message = f"Ignored, since this phase has no such scan: {wording.listing(strangers)}."
        yield Problem.warning("unknown-case", message, file=run.name)
    if run.cleaned:
        message = (
            "A model's thinking and special tokens are not scored. They were removed from "
            f"{wording.listing((name[:120] for name in run.cleaned), 10)}."
        )
        yield Problem.warning("thinking-removed", message, file=run.name)
    if others := sorted(
        {region[:80] for (_, region, _), text in run.texts.items() if text and region not in regions}
    ):
        message = (
            f"Ignored, since the regions are {wording.listing(sorted(regions))}: {wording.listing(others)}."
        )
        yield Problem.warning("unknown-region", message, file=run.name)
    for region in sorted({case.groups["region"] for case in manifest.cases}):
        if not has_any(run, [case for case in manifest.cases if case.groups["region"] == region], FINDINGS):
            message = f"{run.name} has no {region} findings for any scan. An empty report scores 0."
            yield Problem.warning("empty-region", message, file=run.name)
    written = {case.unit for case in manifest.cases if has_any(run, [case], FINDINGS)}
    if blank := [scan for scan in dict.fromkeys(case.unit for case in manifest.cases) if scan not in written]:
        message = f"{run.name} has no findings for {wording.listing(blank)}. An empty report scores 0."
        yield Problem.warning("empty-report", message, file=run.name)
    if settings.ranked == "both" and not has_any(run, manifest.cases, IMPRESSIONS):
        message = f"{run.name} has no impressions. They are ranked, and an empty one scores 0."
        yield Problem.warning("no-impressions", message, file=run.name)


def long_reports(read: ReportFile, cases: Sequence[Case], settings: ReportSettings) -> Iterator[Problem]:
    def is_long(case: Case, section: str) -> bool:
        return read.text(case.unit, case.groups["region"], section).count(" ") >= settings.max_words

    if settings.model and (long := [f"{c.id} ({s})" for c in cases for s in SECTIONS if is_long(c, s)]):
        message = f"The judge reads only the first {settings.max_words} words of {wording.listing(long)}."
        yield Problem.warning("cut-report", message, file=read.name)


def has_any(run: ReportFile, cases: Sequence[Case], section: str) -> bool:
    return any(run.text(case.unit, case.groups["region"], section) for case in cases)
