"""Send an algorithm's image and weights to a site, leaving out whichever the site already has."""

import json
import secrets
from collections.abc import Mapping
from pathlib import Path

from challenge.cli.client import checking, printing
from challenge.cli.client.api_types import CheckReport
from challenge.cli.client.connection import Connection
from challenge.cli.client.errors import ClientError
from challenge.cli.client.retrying import Retrier
from challenge.cli.client.targets import Target
from challenge.cli.client.uploading import ResumableUpload
from evaluation.algorithms.code_submissions import archives as code_archives
from evaluation.contract import Problem
from evaluation.sandbox import images


def check_archive(image: Path, *, max_bytes: int | None) -> CheckReport:
    """Check that a file is the archive of one container image, without running it."""
    try:
        # Only the site knows its architecture, and whether the phase's profile needs a command.
        images.inspect(image, image.name, needs_command=False, max_bytes=max_bytes)
    except images.ImageRefused as refusal:
        if refusal.code != "architecture":
            problem = Problem.error(refusal.code, refusal.message)
            return {"valid": False, "problems": [json.loads(problem.model_dump_json())]}
    return {"valid": True, "problems": []}


def check_code(file: Path) -> CheckReport:
    """Check that a file is a zip of code that can be unpacked, without running it."""
    problems = code_archives.check(file, file.name)
    return {"valid": not problems, "problems": [json.loads(each.model_dump_json()) for each in problems]}


def send(
    site: Connection,
    target: Target,
    image: Path,
    weights: Path | None,
    details: Mapping[str, str],
    retrier: Retrier,
) -> tuple[str, bool]:
    """Submit an algorithm, and return the submission's id and whether it repeats an earlier one."""
    fields = {**details, "weights": _send_weights(site, target, weights, retrier) if weights else ""}
    transfer = ResumableUpload(site, target.route("/uploads"), image, source=image, details=fields)
    listed = retrier.call(lambda: site.get(target.route("/images")))["images"]
    earlier = next((each["submission"] for each in listed if each["sha256"] == transfer.sha256), None)
    if earlier is None:
        with printing.transfer_bar(image.name, transfer.size) as progress:
            return transfer.send(retrier, progress)
    printing.notify(f"The site already has {image.name}, so it is not sent again.")
    fields["submission"], key = earlier, secrets.token_hex(16)
    receipt = retrier.call(lambda: site.post(target.route("/resubmissions"), fields, key=key))
    transfer.discard()
    return receipt["id"], receipt["repeat"]


def _send_weights(site: Connection, target: Target, weights: Path, retrier: Retrier) -> str:
    """Upload an archive or a folder of weights unless the site has it, and return its SHA-256."""
    with checking.packed(weights) as file:
        if file.is_dir():
            raise ClientError("bad-weights", f"{weights} cannot be packed. Give a zip or a tar of its files.")
        transfer = ResumableUpload(site, "/api/v1/uploads", file, source=weights, details={})
        listed = retrier.call(lambda: site.get(target.route("/weights")))["weights"]
        if any(each["sha256"] == transfer.sha256 for each in listed):
            printing.notify(f"The site already has {file.name}, so it is not sent again.")
            return transfer.sha256
        with printing.transfer_bar(file.name, transfer.size) as progress:
            upload_id = transfer.send_ahead(retrier, progress)
    stored = retrier.call(lambda: site.post(target.route("/weights"), {"upload": upload_id}))
    transfer.discard()
    if stored["sha256"] != transfer.sha256:
        raise ClientError("changed", f"{file.name} changed while it was sent. Submit again.")
    return transfer.sha256
