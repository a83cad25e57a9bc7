"""The admin's settings for the sandbox, which come from the worker's environment."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from evaluation.contract import Unavailable

ENGINES = ("bubblewrap", "docker", "podman")
# Debian reserves this id, so no account has it. `nobody` would not do: other services run as that user.
_DEFAULT_USER = 65533


@dataclass(frozen=True)
class HostSettings:
    engine: str
    user: int | None  # The id that sandboxes run as. It is None unless the worker is root.
    cgroup: Path | None
    gpus: list[int] | None  # None means all.


def read_settings() -> HostSettings:
    """Read the settings. Raise Unavailable if one is not valid."""
    engine = _read("MEDALIST_SANDBOX_ENGINE", "|".join(ENGINES), "bubblewrap, docker or podman")
    user = _read("MEDALIST_SANDBOX_USER", r"[1-9]\d{0,8}", "the numeric id of a user other than root")
    cgroup = _read("MEDALIST_SANDBOX_CGROUP", "/.+", "the absolute path of a cgroup")
    gpus = _read("MEDALIST_SANDBOX_GPUS", r"\d+(,\d+)*", "numbers of GPUs, such as 0 or 0,1")
    return HostSettings(
        engine=engine or ENGINES[0],
        user=int(user or _DEFAULT_USER) if os.geteuid() == 0 else None,
        cgroup=Path(cgroup) if cgroup else None,
        gpus=[int(number) for number in gpus.split(",")] if gpus else None,
    )


def find_programs(packages: dict[str, str]) -> dict[str, Path]:
    """Find programs, each given with the name of its package. Raise Unavailable if any is missing."""
    found = {name: Path(path).resolve() for name in packages if (path := shutil.which(name))}
    if missing := [package for name, package in packages.items() if name not in found]:
        raise Unavailable(
            f"This host cannot run algorithms, because it lacks {', '.join(missing)}. "
            f"On Debian or Ubuntu, run `apt-get install {' '.join(missing)}`."
        )
    return found


def _read(name: str, pattern: str, expected: str) -> str:
    value = os.environ.get(name, "").strip()
    if value and not re.fullmatch(pattern, value):
        raise Unavailable(f"{name} must be {expected}.")
    return value
