"""Add a task that takes algorithms to the screening demo, with small images that need no Docker to build.

Each image holds this host's shell with its libraries, and a script that uses only built-in commands.
"""

import hashlib
import io
import json
import re
import subprocess
import tarfile  # noqa: TID251 (It only writes archives.)
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from django.conf import settings
from django.db import transaction

from challenge.demo.parts import DemoTaskData, zipped
from challenge.domain.challenges import setup
from challenge.models import Challenge, Phase, Task, User
from evaluation.contract import Unavailable
from evaluation.sandbox import engines
from evaluation.sandbox.archives.manifests import host_architecture

TASK = "algorithms"
_SHELL = Path("/bin/sh")
_IDS = [f"eye{number:03}" for number in range(124)]
_rng = np.random.default_rng(2031)
_IS_ILL = _rng.random(len(_IDS)) < 0.35
_CUP_PERCENT = _rng.normal(40 + 18 * _IS_ILL, 11).clip(10, 95).astype(int)
_PRESSURE = _rng.normal(16 + 5 * _IS_ILL, 4).clip(8, 40).astype(int)

_SCRIPT = """\
echo "Reading /input/measurements.csv"
{{
  read -r header
  echo id,score
  while IFS=, read -r id cup pressure; do
    printf '%s,0.%03d\\n' "$id" $(({per_cup} * cup + {per_pressure} * ${{pressure%%[!0-9]*}}))
    echo "Scored $id" >&2
  done
}} < /input/measurements.csv > /output/scores.csv
"""


def why_unavailable() -> str:
    """Say why this host cannot run algorithms, or return "" if it can."""
    try:
        engines.find(settings.IMAGE_CACHE, settings.IMAGE_CACHE_MB * 10**6)
    except Unavailable as error:
        return str(error)
    return ""


@transaction.atomic
def ensure_task(challenge: Challenge, *, by: User) -> None:
    if challenge.tasks.filter(slug=TASK).exists():
        return
    description = (
        "Send **an algorithm**, and not its results. The site runs it on two measurements of each of "
        f"{len(_IDS)} imaginary eyes, which are **generated**. The demo's data folder has an image to "
        "upload: `demo-algorithm.tar`."
    )
    values = {"slug": TASK, "title": "Screening by algorithm", "kind": "classification"}
    task = setup.save(Task(challenge=challenge), values | {"description": description}, by=by)
    phase = {
        "slug": "validation",
        "title": "Validation",
        "takes_algorithms": True,
        "shows_costs": True,
        "first_settings": {"task": "binary"},
        "first_algorithm": {
            "examples": _IDS[:4],
            "batch_size": 40,
            "limits": {"seconds": 60, "memory_mb": 500},
        },
    }
    setup.save(Phase(task=task), phase, by=by)


def image(per_cup: int, per_pressure: int, *, seed: int = 0) -> bytes:
    """Return the `docker save` archive of an algorithm that weighs the two measurements as given."""
    script = _SCRIPT.format(per_cup=per_cup, per_pressure=per_pressure)
    linked = subprocess.run(["ldd", _SHELL], capture_output=True, text=True, check=False).stdout
    libraries = [Path(path) for path in re.findall(r"(/\S+) \(0x", linked)]
    files = {str(path).lstrip("/"): path.read_bytes() for path in (_SHELL, *libraries)}
    layer = _tar(files | {"predict.sh": script.encode()})
    configuration = {
        "architecture": host_architecture(),
        "os": "linux",
        "config": {
            "Cmd": [str(_SHELL), "/predict.sh"],
            "Env": [f"LD_LIBRARY_PATH={':'.join(sorted({str(path.parent) for path in libraries}))}"],
        },
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    text = json.dumps(configuration).encode()
    name = f"{hashlib.sha256(text).hexdigest()}.json"
    manifest = [{"Config": name, "RepoTags": ["demo-algorithm:latest"], "Layers": ["layer.tar"]}]
    return _tar({name: text, "layer.tar": layer, "manifest.json": json.dumps(manifest).encode()})


def _tar(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(data), 0o755
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def _table(header: str, *columns: Iterable[object]) -> bytes:
    rows = (",".join(map(str, row)) for row in zip(_IDS, *columns, strict=True))
    return "\n".join([header, *rows, ""]).encode()


SAMPLE = partial(image, 4, 11)
DATA = {
    TASK: DemoTaskData(
        lambda path: path.write_bytes(_table("id,label", _IS_ILL.astype(int))),
        ".tar",
        {
            "Simulated ResNet": [partial(image, 9, 0)],
            "Simulated logistic regression": [partial(image, 0, 20)],
        },
        ground_truth_suffix=".csv",
        inputs=zipped({"measurements.csv": _table("id,cup_percent,pressure_mmhg", _CUP_PERCENT, _PRESSURE)}),
    )
}
