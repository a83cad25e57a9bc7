"""A small program that stands between the worker and one sandbox, and ends the sandbox when the worker dies.

`kept.py` starts it, with a socket as its standard input. The kernel closes that socket however the worker
ends. This file is run by its path and imports only the standard library, so that it starts quickly.
"""

import ctypes
import json
import os
import resource
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

_CLONE_NEWNS, _CLONE_NEWUSER, _CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000
_MS_BIND, _MS_REC, _MS_PRIVATE = 0x1000, 0x4000, 0x40000
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_NS_GET_USERNS = 0xB701
_STAGE = "/dev/shm"  # Every host has this folder, and none keeps its programs there.

_libc = ctypes.CDLL(None, use_errno=True)


class Job(TypedDict, total=False):
    """What the keeper runs."""

    program: str
    arguments: list[str]
    environment: dict[str, str]
    on_end: list[str]  # A command to run afterwards.
    # The rest is for bubblewrap.
    options: list[str]
    host_paths: list[int]  # The positions in `options` of paths that `user` may be unable to reach.
    system_call_filter: str  # In hexadecimal.
    user: int | None
    cgroup: str | None
    max_processes: int


class Keeper:
    """Starts a job, and answers the worker's messages: go, socket and stop."""

    def __init__(self, job: Job, worker: socket.socket) -> None:
        self.job, self.worker = job, worker
        self.process: subprocess.Popen[bytes] | None = None
        self.init_pid = self.init_handle = self.release = self.network = -1  # Of the sandbox's first process.
        self.statuses = ""
        self.status_pipe = -1

    def start_program(self) -> None:
        self.process = self._spawn([self.job["program"], *self.job["arguments"]], [], _die_with_parent)
        self._tell(ready=self.process.pid)

    def start_bubblewrap(self) -> None:
        """Have bubblewrap build the sandbox, and stop just before the command."""
        options = self._stage_paths()
        if (user := self.job["user"]) is not None:
            os.fchown(1, user, user)  # Otherwise the sandbox could not open /dev/stdout.
        blocked, self.release = os.pipe()
        self.status_pipe, status_writer = os.pipe()
        rules = _memory_file(bytes.fromhex(self.job["system_call_filter"]))
        options += [
            "--block-fd",
            str(blocked),
            "--json-status-fd",
            str(status_writer),
            "--seccomp",
            str(rules),
        ]
        # Options in a file do not show in the sandbox's list of processes.
        option_file = _memory_file(b"".join(os.fsencode(option) + b"\0" for option in options))
        descriptors = [blocked, status_writer, rules, option_file]
        command = [self.job["program"], "--args", str(option_file), "--", *self.job["arguments"]]
        self.process = self._spawn(command, descriptors, self._prepare_bubblewrap)
        for descriptor in descriptors:
            os.close(descriptor)
        while "\n" not in self.statuses:
            if not (text := os.read(self.status_pipe, 4096)):
                return
            self.statuses += text.decode()
        self.init_pid = json.loads(self.statuses.partition("\n")[0])["child-pid"]
        with suppress(ProcessLookupError, FileNotFoundError):
            self.init_handle = os.pidfd_open(self.init_pid)
            # Dropping its capabilities is the last thing that bubblewrap does before it waits for us.
            while "CapPrm:\t0000000000000000" not in Path(f"/proc/{self.init_pid}/status").read_text():
                if select.select([self.init_handle, self.worker.fileno()], [], [], 0.002)[0]:
                    return
            self.network = os.open(f"/proc/{self.init_pid}/ns/net", os.O_RDONLY)
            self._as_sandbox_user(self._cap_processes)
            self._tell(ready=self.init_pid)

    def serve(self) -> bool:
        """Answer the worker until it has finished. Return False if it died."""
        assert self.process is not None
        watched = [self.worker.fileno(), os.pidfd_open(self.process.pid)]
        while True:
            if self.worker.fileno() not in select.select(watched, [], [])[0]:
                watched.pop()
                self._report_exit(self.process.wait())
                continue
            message = self.worker.recv(64)
            if message == b"go":
                os.write(self.release, b"\n")
            elif message == b"socket":
                self._as_sandbox_user(self._send_socket)
            else:
                return message == b"stop"

    def end(self) -> None:
        """Kill all that was started, and wait until it is gone."""
        if self.init_handle >= 0:
            with suppress(ProcessLookupError):  # The kernel kills the rest of the sandbox with it.
                signal.pidfd_send_signal(self.init_handle, signal.SIGKILL)
        if self.process is not None and self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        if on_end := self.job.get("on_end"):
            with suppress(subprocess.TimeoutExpired):
                subprocess.run(
                    on_end, env=self.job["environment"], capture_output=True, timeout=60, check=False
                )
        if "options" in self.job:
            with suppress(ChildProcessError):
                while True:
                    os.wait()
        if cgroup := self.job.get("cgroup"):
            with suppress(OSError):
                Path(cgroup).rmdir()

    def _spawn(
        self, command: list[str], descriptors: list[int], prepare: Callable[[], None]
    ) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            command,
            env=self.job.get("environment", {}),
            stdin=subprocess.DEVNULL,
            pass_fds=descriptors,
            start_new_session=True,
            umask=0o022,
            preexec_fn=prepare,
        )

    def _stage_paths(self) -> list[str]:
        """Return bubblewrap's options, with paths that its user can reach even under a folder of mode 700.

        They are mounted in a namespace of this process's own, so the host sees nothing of it.
        """
        options = list(self.job["options"])
        if self.job["user"] is None:
            return options
        _call("unshare", _CLONE_NEWNS)
        _mount("none", "/", None, _MS_REC | _MS_PRIVATE)
        sources = {position: os.open(options[position], os.O_PATH) for position in self.job["host_paths"]}
        _mount("tmpfs", _STAGE, b"tmpfs", 0)
        for position, descriptor in sources.items():
            source, options[position] = f"/proc/self/fd/{descriptor}", f"{_STAGE}/{position}"
            (Path.mkdir if Path(source).is_dir() else Path.touch)(Path(options[position]))
            _mount(source, options[position], None, _MS_BIND | _MS_REC)
            os.close(descriptor)
        return options

    def _prepare_bubblewrap(self) -> None:
        if cgroup := self.job["cgroup"]:
            Path(cgroup, "cgroup.procs").write_text(str(os.getpid()))
        Path("/proc/self/oom_score_adj").write_text("1000")  # A host short of memory ends the sandbox first.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        max_open_files = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 65536)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max_open_files, max_open_files))
        self._drop_root()

    def _drop_root(self) -> None:
        if (user := self.job["user"]) is not None:
            os.setgroups([])
            os.setgid(user)
            os.setuid(user)

    def _as_sandbox_user(self, action: Callable[[], None]) -> None:
        """Do something in a child process that has the rights of the sandbox's owner."""
        if (child := os.fork()) == 0:
            try:
                self._drop_root()
                action()
            except OSError as error:
                self._tell(error=str(error))
            finally:
                os._exit(0)
        os.waitpid(child, 0)

    def _cap_processes(self) -> None:
        # Set inside the new user namespace, the limit counts this sandbox alone, and not all of its user's.
        cap, allowed = self.job["max_processes"], resource.getrlimit(resource.RLIMIT_NPROC)[1]
        cap = cap if allowed == resource.RLIM_INFINITY else min(cap, allowed)
        resource.prlimit(self.init_pid, resource.RLIMIT_NPROC, (cap, cap))

    def _send_socket(self) -> None:
        """Send the worker a new TCP socket that belongs to the sandbox's network."""
        _call("setns", _call("ioctl", self.network, _NS_GET_USERNS), _CLONE_NEWUSER)
        _call("setns", self.network, _CLONE_NEWNET)
        with socket.socket() as inside:
            socket.send_fds(self.worker, [b"{}"], [inside.fileno()])

    def _report_exit(self, status: int) -> None:
        if "options" not in self.job:
            self._tell(exited=status)
        elif status < 0:
            self._tell(killed=-status)
        else:
            # bubblewrap reports an exit code only if the command was started.
            os.set_blocking(self.status_pipe, False)
            with suppress(BlockingIOError):
                self.statuses += os.read(self.status_pipe, 4096).decode()
            self._tell(exited=status if "exit-code" in self.statuses else None)

    def _tell(self, **message: object) -> None:
        with suppress(ConnectionError):
            self.worker.send(json.dumps(message).encode())


def _call(function: str, *arguments: object) -> int:
    result: int = getattr(_libc, function)(*arguments)
    if result < 0:
        raise OSError(f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def _mount(source: str, target: str, kind: bytes | None, flags: int) -> None:
    _call("mount", source.encode(), target.encode(), kind, ctypes.c_ulong(flags), None)


def _die_with_parent() -> None:
    _call("prctl", _PR_SET_PDEATHSIG, int(signal.SIGKILL))


def _memory_file(data: bytes) -> int:
    descriptor = os.memfd_create("options")
    os.write(descriptor, data)
    os.lseek(descriptor, 0, os.SEEK_SET)
    return descriptor


def main(scratch: Path) -> None:
    # A service manager signals all of a worker's processes. The worker decides when its sandbox ends.
    signal.signal(signal.SIGTERM, lambda number, frame: None)
    job: Job = json.loads((scratch / "job.json").read_bytes())
    keeper = Keeper(job, socket.socket(fileno=0))
    is_worker_alive = True
    try:
        _call("prctl", _PR_SET_CHILD_SUBREAPER, 1)
        if "options" in job:
            keeper.start_bubblewrap()
        else:
            keeper.start_program()
        is_worker_alive = keeper.serve()
    except ConnectionError:
        is_worker_alive = False
    except (OSError, subprocess.SubprocessError) as error:
        print(error, flush=True)
    finally:
        keeper.end()
    if not is_worker_alive:
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run(
                [*command, "--", scratch], env={"PATH": os.defpath}, capture_output=True, check=False
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
