"""Call the `docker` or `podman` program, and write the command that starts a sandbox with it."""

import os
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evaluation.sandbox.description import MB, Description, Supervise
from evaluation.sandbox.host.settings import HostSettings
from evaluation.sandbox.watchdog import SPARE_BYTES, SPARE_PROCESSES

# The host's static busybox is mounted here. It measures the container and reaches its loopback.
BUSYBOX = "/.sandbox/busybox"
_CLIENT_VARIABLES = ("PATH", "HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "DOCKER_HOST")


@dataclass(frozen=True)
class Client:
    program: Path
    busybox: Path
    settings: HostSettings

    @property
    def environment(self) -> dict[str, str]:
        # Docker would pass the proxies in the user's config.json, with their passwords, to each container.
        inherited = {name: os.environ[name] for name in _CLIENT_VARIABLES if name in os.environ}
        return inherited | {"DOCKER_CONFIG": "/nonexistent"}

    def call(
        self, arguments: list[str], supervise: Supervise = lambda: None, seconds: float = 60
    ) -> "subprocess.CompletedProcess[str]":
        """Run the program. Raise TimeoutError if it takes longer than `seconds`."""
        deadline = time.monotonic() + seconds
        with subprocess.Popen(
            [self.program, *arguments],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
        ) as process:
            try:
                while time.monotonic() < deadline:
                    with suppress(subprocess.TimeoutExpired):
                        output, errors = process.communicate(timeout=0.1)
                        return subprocess.CompletedProcess(arguments, process.returncode, output, errors)
                    supervise()
                raise TimeoutError(f"`{self.settings.engine} {arguments[0]}` took over {seconds:g} s.")
            finally:
                process.kill()

    def run_arguments(self, description: Description, name: str, output: Path) -> list[str]:
        """Return the arguments that run a description in a container of this name."""
        image, limits, user = description.image, description.limits, self.settings.user
        # These engines do not map root to another user by default, so the image's own USER cannot be kept.
        owner = f"{os.geteuid()}:{os.getegid()}" if user is None else f"{user}:{user}"
        options = [
            f"--name={name}",
            "--pull=never",
            "--init",
            "--network=none",
            "--hostname=sandbox",
            f"--user={owner}",
            "--cap-drop=ALL",
            "--security-opt=no-new-privileges",
            "--log-driver=none",
            "--ulimit=core=0",
            f"--memory={limits.memory_mb * MB}",
            f"--memory-swap={limits.memory_mb * MB}",
            f"--pids-limit={limits.processes + SPARE_PROCESSES}",
            f"--shm-size={limits.shm_mb * MB + SPARE_BYTES}",
            f"--tmpfs=/tmp:rw,exec,nosuid,nodev,mode=1777,size={limits.tmp_mb * MB + SPARE_BYTES}",
            f"--workdir={description.working_directory or image.working_directory}",
            _bind(self.busybox, BUSYBOX, writable=False),
            *(_bind(mount.source, mount.target, writable=mount.writable) for mount in description.mounts),
            _bind(output, description.output_target, writable=True),
        ]
        if self.settings.engine == "podman":
            options += ["--http-proxy=false"] + (["--userns=keep-id"] if user is None else [])
        environment = {"HOME": image.environment.get("HOME", "/tmp"), **description.environment}
        if description.gpu:
            options += self._gpu_options()
        else:  # Where NVIDIA's runtime is the default, an image could otherwise ask for every GPU.
            environment["NVIDIA_VISIBLE_DEVICES"] = "void"
        options += [f"--env={variable}={value}" for variable, value in environment.items()]
        program, *arguments = description.command or []
        return ["run", *options, f"--entrypoint={program}", image.location, *arguments]

    def _gpu_options(self) -> list[str]:
        numbers = [str(number) for number in self.settings.gpus or []]
        if self.settings.engine == "podman":
            return [f"--device=nvidia.com/gpu={number}" for number in numbers or ["all"]]
        return [f'--gpus="device={",".join(numbers)}"' if numbers else "--gpus=all"]


def _bind(source: Path, target: str, *, writable: bool) -> str:
    fields = ["type=bind", f"source={source}", f"target={target}", *([] if writable else ["readonly"])]
    return "--mount=" + ",".join(map(_csv_field, fields))


def _csv_field(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text
