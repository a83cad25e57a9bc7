"""Find the device files and driver libraries that a sandbox needs to use the host's NVIDIA GPUs."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from evaluation.contract import Unavailable

DEVICE_FOLDER = Path("/dev")
TARGET = "/usr/local/nvidia"  # NVIDIA's own images already search this folder.
_CONTROL_DEVICES = ("nvidiactl", "nvidia-uvm", "nvidia-uvm-tools")
_DRIVER_LIBRARY = re.compile(
    r"^\s*(lib(?:cuda|cudadebugger|nvcuvid|nvidia-[\w-]+)\.so[\d.]*) \(libc6,(?:x86-64|AArch64).*=> (.+)$",
    re.M,
)


@dataclass(frozen=True)
class Gpus:
    devices: list[Path]
    files: dict[str, Path]  # The driver's files, by their paths under TARGET.


def find_devices(numbers: list[int] | None) -> list[Path]:
    """Find the GPUs /dev/nvidiaN of these numbers, or all, and the driver's devices. Or raise Unavailable."""
    if numbers is None:
        gpus = sorted(DEVICE_FOLDER.glob("nvidia[0-9]*"))
    else:
        gpus = [DEVICE_FOLDER / f"nvidia{number}" for number in numbers]
    if not gpus:
        raise Unavailable("This algorithm needs a GPU, and the worker's host has no NVIDIA GPU.")
    controls = [DEVICE_FOLDER / name for name in _CONTROL_DEVICES]
    if missing := [device for device in (*gpus, *controls[:2]) if not device.exists()]:
        raise Unavailable(
            f"This algorithm needs a GPU, and the worker's host has no {missing[0]}. "
            "Check MEDALIST_SANDBOX_GPUS, and run `nvidia-modprobe -u -c 0`."
        )
    return [*gpus, *filter(Path.exists, controls)]


def find_gpus(numbers: list[int] | None) -> Gpus:
    """Find the devices together with the driver's files, which must match the host's kernel module."""
    devices = find_devices(numbers)
    files = {
        f"lib64/{name}": Path(path).resolve() for name, path in _DRIVER_LIBRARY.findall(_list_libraries())
    }
    if "lib64/libcuda.so.1" not in files:
        raise Unavailable(
            "This algorithm needs a GPU, and the worker's host lacks the driver's libcuda.so.1."
        )
    if program := shutil.which("nvidia-smi"):
        files["bin/nvidia-smi"] = Path(program).resolve()
    return Gpus(devices, files)


def with_driver_paths(environment: dict[str, str]) -> dict[str, str]:
    """Add the driver's folders to an image's search paths."""
    libraries = filter(None, [f"{TARGET}/lib64", environment.get("LD_LIBRARY_PATH")])
    programs = filter(None, [environment.get("PATH"), f"{TARGET}/bin"])
    return environment | {"LD_LIBRARY_PATH": ":".join(libraries), "PATH": ":".join(programs)}


def _list_libraries() -> str:
    program = shutil.which("ldconfig", path=f"{os.environ.get('PATH', os.defpath)}:/sbin:/usr/sbin")
    if program is None:
        return ""
    return subprocess.run([program, "-p"], env={}, capture_output=True, text=True, check=False).stdout
