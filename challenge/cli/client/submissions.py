"""Send a submission to a site, and follow it until it has been scored."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from challenge.cli.client import printing
from challenge.cli.client.api_types import (
    CheckReport,
    MetricJson,
    ProblemJson,
    SubmissionJson,
    SubmissionListJson,
    TaskJson,
)
from challenge.cli.client.connection import Connection
from challenge.cli.client.errors import ClientError
from challenge.cli.client.retrying import Retrier
from challenge.cli.client.targets import Target
from challenge.cli.client.uploading import ResumableUpload


@dataclass(frozen=True)
class UploadReceipt:
    """A submission that the site has received, with the warnings that the local check gave for it."""

    id: str
    repeat: bool  # Whether the team had sent the same file before.
    warnings: list[ProblemJson]


def submit(
    site: Connection,
    target: Target,
    path: Path,
    details: Mapping[str, str],
    *,
    check: bool,
    weights: Path | None = None,
) -> UploadReceipt | CheckReport:
    """Check and upload a submission. If the check finds it invalid, return the check's report instead."""
    from challenge.cli.client import checking
    from evaluation.algorithms.settings import takes_code

    retrier = Retrier(printing.notify)
    task: TaskJson = retrier.call(lambda: site.get(target.route()))
    target = _require_phase(task, target)
    phase = next((each for each in task["phases"] if each["slug"] == target.phase), None)
    if phase and takes_code(phase.get("algorithm")):
        from challenge.cli.client import algorithms

        with checking.packed(path) as file:
            if (check or file.is_dir()) and not (report := algorithms.check_code(file))["valid"]:
                return report
            return UploadReceipt(*algorithms.send(site, target, file, weights, details, retrier), [])
    if phase and phase.get("takes_algorithms"):
        from challenge.cli.client import algorithms

        if path.is_dir():
            message = f"{target} takes algorithms. Give the archive that `docker save` writes, not a folder."
            raise ClientError("usage", message)
        if (
            check
            and not (report := algorithms.check_archive(path, max_bytes=phase.get("max_bytes")))["valid"]
        ):
            return report
        return UploadReceipt(*algorithms.send(site, target, path, weights, details, retrier), [])
    if phase and weights:
        raise ClientError("usage", f"{target} takes result files, so leave out --weights.")
    warnings = []
    with checking.packed(path) as file:
        try:
            if check or file.is_dir():
                report = checking.check(retrier.call(lambda: site.get(target.route("/manifest"))), file)
                if not report["valid"]:
                    return report
                warnings = report["problems"]
                printing.warn(warnings)  # These come first, so that the user can still stop the upload.
        except ClientError as error:
            if error.code not in ("cannot-check", "not-released", "agreement-needed") or file.is_dir():
                raise
            printing.notify(
                f"The submission cannot be checked here, so the site will check it. {error.message}"
            )
        transfer = ResumableUpload(site, target.route("/uploads"), file, source=path, details=details)
        with printing.transfer_bar(file.name, transfer.size) as progress:
            submission_id, repeat = transfer.send(retrier, progress)
    return UploadReceipt(submission_id, repeat, warnings)


def fetch_submission(site: Connection, submission_id: str, *, wait: bool, retry: bool) -> SubmissionJson:
    """Fetch a submission, with the URL of its page and with its scores if they are visible.

    With `wait`, poll until the submission is finished. With `retry`, wait out temporary errors.
    """
    route = f"/api/v1/submissions/{submission_id}"
    retrier = Retrier(printing.notify) if retry else Retrier(printing.notify, seconds=0)
    last_message = None
    pause = 0.2
    while True:
        submission: SubmissionJson = retrier.call(lambda: site.get(route))
        if submission["finished"] or not wait:
            break
        message = f"{printing.describe_state(submission)} {submission['waiting_for'] or ''}".strip()
        if message != last_message:
            printing.notify(message)
            last_message = message
        pause = min(5, pause * 1.3)
        time.sleep(pause)
    submission["url"] = f"{site.site}/submissions/{submission['id']}/"
    submission["result"] = None
    if submission["metrics"] is not None:
        submission["result"] = retrier.call(lambda: site.get(f"{route}/result"))
    return submission


def list_own_submissions(site: Connection, target: Target) -> SubmissionListJson:
    """Fetch all of the user's team's submissions to a phase, and the quota that the team has left."""
    listed: SubmissionListJson = site.get_all(target.route("/submissions"), "submissions")
    try:
        listed["quota"] = site.get(replace(target, phase=listed["phase"]).route("/quota"))
    except ClientError as error:
        if error.code != "not-joined":
            raise
        listed["quota"] = None  # An organizer has no quota.
    return listed


def fetch_metrics(site: Connection, target: Target) -> list[MetricJson]:
    """Fetch the definitions of the metrics of the phase that the user named, or else of the task's current
    phase.
    """
    task: TaskJson = site.get(target.route())
    slug = target.phase or task["current_phase"]
    return next((phase["metrics"] for phase in task["phases"] if phase["slug"] == slug), [])


def with_current_phase(site: Connection, target: Target) -> Target:
    """Default to a task's current phase if the user named none, and print a note that
    lists its other phases.
    """
    if target.phase:
        return target
    task: TaskJson = site.get(target.route())
    current = replace(target, phase=task["current_phase"])
    slugs = [phase["slug"] for phase in task["phases"]]
    if others := [str(replace(target, phase=slug)) for slug in slugs if slug != current.phase]:
        printing.notify(f"Using the current phase, {current}. For another phase, name {' or '.join(others)}.")
    return current


def _require_phase(task: TaskJson, target: Target) -> Target:
    """Fill in a task's only phase if the user named no phase, or raise an error if the task has several.

    A default could spend one of the few test-phase submissions on a file that was meant for validation.
    """
    slugs = [phase["slug"] for phase in task["phases"]]
    if target.phase or not slugs:
        return target
    if len(slugs) > 1:
        named = " or ".join(f"{target.challenge}/{target.task}/{slug}" for slug in slugs)
        raise ClientError("phase-needed", f"This task has several phases. Name one: {named}.")
    return replace(target, phase=slugs[0])
