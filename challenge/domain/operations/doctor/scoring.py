"""Checks that this host can score: its GPU, and the verifiers and models that protocols name."""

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
from challenge.domain.operations.doctor.findings import Finding, failed, ok, said, warning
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
# A broken driver may hang or kill the process that asks it.
_GPU_PROBE = """
import sys, torch
from evaluation.runtime import devices
# torch.cuda.get_arch_list() is empty when the driver is too old.
architectures = torch._C._cuda_getArchFlags() if torch.version.cuda else ""
print(torch.version.cuda or "", architectures, flush=True)
device = devices.choose(sys.argv[1] or None)
assert torch.ones(4, 4, device=device).matmul(torch.ones(4, device=device)).sum().item() == 16
print(torch.cuda.get_device_name(device) if device.type == "cuda" else device.type)
"""


def gpu() -> Iterator[Finding]:
    if find_spec("torch") is None:
        yield ok("None is used here, since torch is not installed.")
        return
    named = verifier_config().get("device", "")
    try:
        command = [sys.executable, "-P", "-c", _GPU_PROBE, named]
        probe = subprocess.run(
            command, env=verifier_environment(), capture_output=True, text=True, timeout=GPU_SECONDS
        )
    except subprocess.TimeoutExpired:
        yield failed(f"torch did not answer in {GPU_SECONDS} s. Check the driver with `nvidia-smi`.")
        return
    device = probe.stdout.strip().rpartition("\n")[2]
    cuda, _, architectures = probe.stdout.partition("\n")[0].partition(" ")
    has_no_gpu = probe.returncode or (device == "cpu" and not named)
    if has_no_gpu and (mismatches := gpus.mismatches(cuda, architectures)):
        yield from map(failed, mismatches)
    elif probe.returncode:
        last = probe.stderr.strip().rpartition("\n")[2] or f"status {probe.returncode}"
        cause = said(Exception(last.partition("Unavailable: ")[2] or last))
        yield failed(f"torch cannot compute: {cause} Check that setting, and the driver with `nvidia-smi`.")
    elif device != "cpu" or named:
        yield ok(f"torch computes on {device}.")
    else:
        yield ok("torch finds no GPU, and computes on the CPU.")
        with suppress(Error):  # That is another check's to report.
            if workers.phases_in_use().filter(protocol__queue="gpu").exists() and _scores_here("gpu"):
                yield warning(
                    "torch finds no GPU, so this host serves the gpu queue slowly. Check the driver with "
                    "`nvidia-smi`, or set MEDALIST_VERIFIER_DEVICE=cpu if that is meant."
                )


def models() -> Iterator[Finding]:
    phases = list(workers.phases_in_use().select_related("task__challenge", "protocol"))
    verified: set[str] = set()
    for phase in phases:
        for protocol, _ in evaluations.protocols_in_use(phase):
            try:
                if finding := _examine(protocol, verified):
                    yield Finding(finding.status, f"{kits.client_name(phase)}: {finding.message}")
            except FileNotFoundError:
                yield failed(
                    f"{kits.client_name(phase)}: the storage lacks its files. Run `medalist verify`."
                )
    if not phases:
        yield ok("No open phase has a protocol, so none is needed.")
        return
    yield ok(f"This host has the verifier of {wording.count(len(phases), 'open phase')}.")
    if verified:
        yield ok(f"It has their models, undamaged: {wording.listing(sorted(verified))}.")


def _examine(protocol: Protocol, verified: set[str]) -> Finding | None:
    rubric = rubrics.of(protocol)
    try:
        scoring.verifier_of(rubric)
    except kinds.UnknownKind as error:
        return failed(f"{error} Install its package on every host.")
    except Unavailable as error:
        installed = kinds.load(rubric.kind).version
        if installed > protocol.verifier_version and not rescoring.upgrade_was_refused(
            protocol.phase, installed
        ):
            return warning(checklist.version_notice(protocol.phase))
        return failed(f"{error} Install that version, or re-score the phase.")
    if not rubric.models:
        return None
    try:
        _require_same_models(protocol, rubric)
        _require_whole(rubric.models, verified)
        if "judge" in rubric.models and "weights" not in rubric.models:  # A server's cannot be seen.
            _require_served(rubric.models["judge"], verifier_config())
    except Unavailable as error:
        if _scores_here(protocol.queue):
            return failed(str(error))
        return warning(f"other hosts serve its {protocol.queue} queue, so check them. Here: {error}")
    return None


def _scores_here(queue: str) -> bool:
    """Or may be meant to, since no other host does."""
    served = job_queue.live_workers().filter(queue=queue).exists()
    return not served or workers.on_this_host().filter(queue=queue).exists()


def _require_same_models(protocol: Protocol, rubric: Rubric) -> None:
    """A verifier names the models that it finds when it describes a truth, and it downloads none then."""
    verifier, chosen = scoring.verifier_of(rubric)
    with (
        tempfile.TemporaryDirectory(prefix="medalist-doctor-") as folder,
        local_context(rubric.kind) as local,
    ):
        context = replace(local, cache=FolderCache(Path(folder, "cache")))
        with open_bundle(_local_truth(protocol, Path(folder)), name=protocol.truth_name) as truth:
            here = verifier.describe(truth, chosen, context).models
    if differing := [name for name in here | rubric.models if here.get(name) != rubric.models.get(name)]:
        raise Unavailable(
            f"This host has other {' and '.join(differing)} than the phase was set up with. Copy the models "
            "from a host that has them, or re-score the phase."
        )


def _local_truth(protocol: Protocol, folder: Path) -> Path:
    if not settings.S3_URL:
        return Path(default_storage.path(protocol.truth.storage_name)).resolve(strict=True)
    with files.open_stored(protocol.truth) as stream, (folder / "truth").open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return folder / "truth"


def _require_whole(identity: Mapping[str, str], verified: set[str]) -> None:
    """An identity is read from a model's card, so it would not show damaged files."""
    root = installed_models.models_folder(verifier_config())
    for name in {value.partition("@")[0] for value in identity.values()} - verified:
        if re.fullmatch(installed_models.MODEL_NAME, name) and (
            model := installed_models.installed(root, name)
        ):
            model.verify(list(model.files))
            verified.add(name)


def _require_served(judge: str, config: Mapping[str, str]) -> None:
    url = config.get("judge_url", "").rstrip("/").removesuffix("/v1")
    if not url:
        raise Unavailable("Its judge is on a server. Set MEDALIST_VERIFIER_JUDGE_URL.")
    headers = {"Authorization": f"Bearer {key}"} if (key := config.get("judge_key", "").strip()) else {}
    try:
        answer = httpx.get(
            f"{url}/v1/models",
            headers=headers,
            timeout=10,
            trust_env=False,
            verify=ssl.create_default_context(),
        )
        served = [each["id"] for each in answer.json()["data"]] if answer.is_success else None
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, LookupError, TypeError) as error:
        cure = "Check MEDALIST_VERIFIER_JUDGE_URL, and that it runs."
        raise Unavailable(f"The judge's server lists no models ({type(error).__name__}). {cure}") from None
    if served is None:
        cure = "Check MEDALIST_VERIFIER_JUDGE_URL and MEDALIST_VERIFIER_JUDGE_KEY."
        raise Unavailable(f"The judge's server answered {answer.status_code}. {cure}")
    if judge.casefold() not in {str(name).casefold() for name in served}:
        raise Unavailable(f"The judge's server has no model named {judge}. Serve it under that name.")
