"""Find out why the installed build of torch cannot use this host's NVIDIA GPUs."""

import re
import subprocess

from evaluation.runtime.environment import verifier_environment

# By CUDA's major version, from NVIDIA's table of minor version compatibility.
_MIN_DRIVER = {"11": 450, "12": 525, "13": 580}
_OTHER_BUILD = "install a build of torch for an older CUDA, as docs/admins/deployment.md shows under GPUs"


def mismatches(cuda: str, architectures: str) -> list[str]:
    """Describe each GPU and driver of this host that is too old for the installed build of torch.

    `cuda` is the build's CUDA version, such as "13.0", and `architectures` is like "sm_75 sm_80".
    """
    messages = []
    min_driver = _MIN_DRIVER.get(cuda.partition(".")[0], 0)
    for driver in dict.fromkeys(_ask_driver("driver_version")):
        if (major := driver.partition(".")[0]).isdecimal() and int(major) < min_driver:
            messages.append(
                f"This torch is built for CUDA {cuda}, which needs NVIDIA driver {min_driver} or later, but "
                f"this host has {driver}. Upgrade the driver, or {_OTHER_BUILD}."
            )
    min_capability = min((int(number) / 10 for number in re.findall(r"\d+", architectures)), default=0)
    for line in dict.fromkeys(_ask_driver("name,compute_cap")):
        if (gpu := re.fullmatch(r"(.+), (\d+\.\d)", line)) and float(gpu[2]) < min_capability:
            messages.append(
                f"This torch needs a GPU of compute capability {min_capability} or more, but the {gpu[1]} "
                f"has {gpu[2]}. Use a newer GPU, or {_OTHER_BUILD}."
            )
    return messages


def _ask_driver(fields: str) -> list[str]:
    """Ask `nvidia-smi` for these fields, and return one line for each GPU, or [] if that fails."""
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    try:
        process = subprocess.run(
            command, env=verifier_environment(), capture_output=True, text=True, timeout=4, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.strip() for line in process.stdout.splitlines()]
