"""Submitting a run, and following it to its outcome."""

import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from challenge.cli.client import printing
from challenge.cli.client.connection import Connection, Patience
from challenge.cli.client.errors import Stop
from challenge.cli.client.targets import Target
from challenge.cli.client.uploading import Transfer


def submit(site: Connection, target: Target, run: Path, details: Mapping[str, str], *, check: bool) -> Any:
    """Return the site's receipt with the check's warnings, or the check's report if the run is invalid."""
    from challenge.cli.client import checking

    patience = Patience(printing.tell)
    target = patience.insist(lambda: _with_phase(site, target))
    warnings = []
    with checking.packed(run) as file:
        try:
            if check or file.is_dir():
                report = checking.check(patience.insist(lambda: site.get(target.route("/manifest"))), file)
                if not report["valid"]:
                    return report
                warnings = report["problems"]
                printing.warn(warnings)  # Before the upload, which can still be stopped.
        except Stop as stop:
            if stop.code not in ("cannot-check", "not-released") or file.is_dir():
                raise
            printing.tell(f"The site will check the run, since that cannot be done here. {stop.message}")
        transfer = Transfer(site, target, file, source=run, details=details)
        with printing.transfer_bar(file.name, transfer.size) as progress:
            id_, repeat = transfer.send(patience, progress)
    return {"id": id_, "repeat": repeat, "warnings": warnings}


def standing(site: Connection, id_: str, *, wait: bool, patient: bool) -> Any:
    """The run as the API has it, with its page, and with its Result once there is one to see."""
    route, told, pause = f"/api/v1/submissions/{id_}", None, 0.2
    patience = Patience(printing.tell) if patient else Patience(printing.tell, seconds=0)
    while not (run := patience.insist(lambda: site.get(route)))["finished"] and wait:
        if (state := f"The run is {run['status']}. {run['waiting_for'] or ''}".strip()) != told:
            printing.tell(told := state)
        time.sleep(pause := min(5, pause * 1.3))
    result = patience.insist(lambda: site.get(f"{route}/result")) if run["metrics"] is not None else None
    return run | {"url": f"{site.site}/submissions/{run['id']}/", "result": result}


def own_runs(site: Connection, target: Target) -> Any:
    listed = site.get_all(target.route("/submissions"), "submissions")
    try:
        return listed | {"quota": site.get(replace(target, phase=listed["phase"]).route("/quota"))}
    except Stop as stop:
        if stop.code != "not-joined":  # An organizer has none.
            raise
        return listed | {"quota": None}


def metrics_of(site: Connection, target: Target) -> list[dict[str, Any]]:
    task = site.get(target.route())
    slug = target.phase or task["current_phase"]
    return next((phase["metrics"] for phase in task["phases"] if phase["slug"] == slug), [])


def with_current_phase(site: Connection, target: Target) -> Target:
    """Fill in the phase that the site means by default, and say which it is if the task has several."""
    if target.phase:
        return target
    task = site.get(target.route())
    current = replace(target, phase=task["current_phase"])
    slugs = [phase["slug"] for phase in task["phases"]]
    if others := [str(replace(target, phase=slug)) for slug in slugs if slug != current.phase]:
        printing.tell(f"Using {current}. For another phase, name {' or '.join(others)}.")
    return current


def _with_phase(site: Connection, target: Target) -> Target:
    """A default could spend a scarce test-phase run on what was meant for validation."""
    slugs = [phase["slug"] for phase in site.get(target.route())["phases"]]
    if target.phase or not slugs:
        return target
    if len(slugs) > 1:
        named = " or ".join(f"{target.challenge}/{target.task}/{slug}" for slug in slugs)
        raise Stop("phase-needed", f"This task has several phases. Name one: {named}.")
    return replace(target, phase=slugs[0])
