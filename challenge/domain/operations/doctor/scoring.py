"""Check that this host can score submissions: that its GPU works, and that it has the scoring code and
models.
"""

import re
import shutil
import ssl
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import httpx
from django.conf import settings
from django.core.files.storage import default_storage
from django.db import Error

from challenge.domain.challenges import checklist
from challenge.domain.common import files, rubrics
from challenge.domain.jobs import job_queue
from challenge.domain.operations.doctor import gpus, workers
from challenge.domain.operations.doctor.findings import Diagnosis, failed, ok, quote_error, warning
from challenge.domain.protocols import rescoring
from challenge.domain.submissions import evaluations, kits
from challenge.models import Protocol
from evaluation import wording
from evaluation.contract import Unavailable
from evaluation.intake import open_bundle
from evaluation.pipeline import kinds, scoring
from evaluation.pipeline.rubric import Rubric
from evaluation.runtime import models as installed_models
from evaluation.runtime.environment import verifier_environment
from evaluation.runtime.local_context import FolderCache, local_context, verifier_config

GPU_SECONDS = 90
# This runs in a separate process, because a broken driver may hang or kill the process that uses it.
_GPU_PROBE = """
import sys, torch
from evaluation.contract import Unavailable
from evaluation.runtime import devices
# torch.cuda.get_arch_list() is empty when the driver is too old.
architectures = torch._C._cuda_getArchFlags() if torch.version.cuda else ""
print(torch.version.cuda or "", architectures, flush=True)
try:
    device = devices.choose(sys.argv[1] or None)
except Unavailable as error:
    sys.exit(str(error))
assert torch.ones(4, 4, device=device).matmul(torch.ones(4, device=device)).sum().item() == 16
print(torch.cuda.get_device_name(device) if device.type == "cuda" else device.type)
"""


def gpu() -> Iterator[Diagnosis]:
    """Check that torch can compute on the device that a worker on this host would choose."""
    if find_spec("torch") is None:
        yield ok("This host uses no GPU, since torch is not installed.")
        return
    configured_device = verifier_config().get("device", "")
    try:
        command = [sys.executable, "-P", "-c", _GPU_PROBE, configured_device]
        probe = subprocess.run(
            command, env=verifier_environment(), capture_output=True, text=True, timeout=GPU_SECONDS
        )
    except subprocess.TimeoutExpired:
        yield failed(f"torch did not answer in {GPU_SECONDS} s. Check the driver with `nvidia-smi`.")
        return
    device = probe.stdout.strip().rpartition("\n")[2]
    cuda, _, architectures = probe.stdout.partition("\n")[0].partition(" ")
    has_no_gpu = probe.returncode or (device == "cpu" and not configured_device)
    if has_no_gpu and (mismatches := gpus.mismatches(cuda, architectures)):
        yield from map(failed, mismatches)
    elif probe.returncode:
        last_line = probe.stderr.strip().rpartition("\n")[2] or f"status {probe.returncode}"
        yield failed(
            f"torch cannot compute: {quote_error(Exception(last_line))} Check MEDALIST_VERIFIER_DEVICE, and "
            "check the driver with `nvidia-smi`."
        )
    elif device != "cpu" or configured_device:
        yield ok(f"torch computes on {device}.")
    else:
        yield ok("torch finds no GPU, and computes on the CPU.")
        # The database check reports this error.
        with suppress(Error):
            if workers.phases_in_use().filter(protocol__queue="gpu").exists() and _scores_here("gpu"):
                yield warning(
                    "torch finds no GPU, so this host serves the gpu queue slowly. Check the driver with "
                    "`nvidia-smi`, or set MEDALIST_VERIFIER_DEVICE=cpu if that is intended."
                )


def models() -> Iterator[Diagnosis]:
    """Check that this host has the scoring code and the models that each phase in use needs."""
    phases = list(workers.phases_in_use().select_related("task__challenge", "protocol"))
    verified: set[str] = set()
    for phase in phases:
        for protocol, _ in evaluations.protocols_in_use(phase):
            try:
                if finding := _check_protocol(protocol, verified):
                    yield Diagnosis(finding.status, f"{kits.client_name(phase)}: {finding.message}")
            except FileNotFoundError:
                yield failed(
                    f"{kits.client_name(phase)}: the storage lacks this phase's files. Run `medalist verify`."
                )
    if not phases:
        yield ok("No open phase has ground truth, so this host needs no scoring code or model yet.")
        return
    yield ok(f"This host has the scoring code that it needs for {wording.count(len(phases), 'open phase')}.")
    if verified:
        yield ok(
            f"The models needed for scoring are installed and undamaged: {wording.listing(sorted(verified))}."
        )


def _check_protocol(protocol: Protocol, verified: set[str]) -> Diagnosis | None:
    """Return what keeps this host from scoring with a phase's ground truth and settings, or None if nothing
    does.

    `verified` holds the names of the models whose files have been checked already, and is added to.
    """
    rubric = rubrics.of(protocol)
    try:
        scoring.verifier_of(rubric)
    except kinds.UnknownKind as error:
        return failed(f"{error} Install the Python package that scores this kind of task on every host.")
    except Unavailable as error:
        installed = kinds.load(rubric.kind).version
        is_newer = installed > protocol.verifier_version
        if is_newer and not rescoring.upgrade_was_refused(protocol.phase, installed):
            return warning(checklist.version_notice(protocol.phase))
        return failed(
            f"{error} Install the version of the scoring code that the phase uses, or re-score the phase."
        )
    if not rubric.models:
        return None
    try:
        _require_same_models(protocol, rubric)
        _require_intact_models(rubric.models, verified)
        # Without weights, the judge is on a server.
        if "judge" in rubric.models and "weights" not in rubric.models:
            _require_served(rubric.models["judge"], verifier_config())
    except Unavailable as error:
        if _scores_here(protocol.queue):
            return failed(str(error))
        return warning(
            f"other hosts serve its {protocol.queue} queue, so run the doctor there. On this host: {error}"
        )
    return None


def _scores_here(queue: str) -> bool:
    """Return whether this host is expected to run a queue's jobs: it has a worker for the queue, or no host
    has one.
    """
    served = job_queue.live_workers().filter(queue=queue).exists()
    return not served or workers.on_this_host().filter(queue=queue).exists()


def _require_same_models(protocol: Protocol, rubric: Rubric) -> None:
    """Raise Unavailable if this host's machine-learning models for scoring differ from those that a phase was
    set up with.

    To find this host's models, the scoring code reads the ground truth again. It downloads nothing.
    """
    verifier, verifier_settings = scoring.verifier_of(rubric)
    with (
        tempfile.TemporaryDirectory(prefix="medalist-doctor-") as folder,
        local_context(rubric.kind) as local,
    ):
        context = replace(local, cache=FolderCache(Path(folder, "cache")))
        with open_bundle(
            _local_ground_truth(protocol, Path(folder)), name=protocol.truth_name
        ) as ground_truth:
            local_models = verifier.describe(ground_truth, verifier_settings, context).models
    if differing := [
        name for name in local_models | rubric.models if local_models.get(name) != rubric.models.get(name)
    ]:
        raise Unavailable(
            "This host's models differ from those that the phase was set up with: "
            f"{' and '.join(differing)}. Copy the models from a host that has them, or re-score the phase."
        )


def _local_ground_truth(protocol: Protocol, folder: Path) -> Path:
    if not settings.S3_URL:
        return Path(default_storage.path(protocol.truth.storage_name)).resolve(strict=True)
    with files.open_stored(protocol.truth) as stream, (folder / "truth").open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return folder / "truth"


def _require_intact_models(identity: Mapping[str, str], verified: set[str]) -> None:
    """Check the files of the machine-learning models that score a phase against their digests, and add them
    to `verified`.

    Comparing names and versions is not enough, because those come from a model's metadata and not its files.
    """
    root = installed_models.models_folder(verifier_config())
    for name in {value.partition("@")[0] for value in identity.values()} - verified:
        if not re.fullmatch(installed_models.MODEL_NAME, name):
            continue
        if model := installed_models.installed(root, name):
            model.verify(list(model.files))
            verified.add(name)


def _require_served(judge: str, config: Mapping[str, str]) -> None:
    """Raise Unavailable unless the configured LLM server offers the named model, which grades submitted text
    reports.
    """
    url = config.get("judge_url", "").rstrip("/").removesuffix("/v1")
    if not url:
        raise Unavailable(
            "The language model that judges this phase's reports runs on a server, but no server is "
            "configured. Set MEDALIST_VERIFIER_JUDGE_URL."
        )
    headers = {"Authorization": f"Bearer {key}"} if (key := config.get("judge_key", "").strip()) else {}
    try:
        response = httpx.get(
            f"{url}/v1/models",
            headers=headers,
            timeout=10,
            trust_env=False,
            verify=ssl.create_default_context(),
        )
        served = [each["id"] for each in response.json()["data"]] if response.is_success else None
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, LookupError, TypeError) as error:
        fix = "Check MEDALIST_VERIFIER_JUDGE_URL, and that the language model's server is running."
        raise Unavailable(
            f"The report-judging server lists no models ({type(error).__name__}). {fix}"
        ) from None
    if served is None:
        fix = (
            "Check the language model server's URL and key: MEDALIST_VERIFIER_JUDGE_URL and "
            "MEDALIST_VERIFIER_JUDGE_KEY."
        )
        raise Unavailable(f"The report-judging server answered with status {response.status_code}. {fix}")
    if judge.casefold() not in {str(name).casefold() for name in served}:
        raise Unavailable(
            f"The report-judging server has no model named {judge}. Serve the phase's language model under "
            "that name."
        )
