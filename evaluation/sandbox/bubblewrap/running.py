"""Measure a running bubblewrap sandbox from outside.

All that it can write to is held in memory, in file systems that vanish with it. The worker opens them before
the command starts. So it learns their sizes at no cost, and can still read the output after the end.
"""

import os
import re
import resource
import socket
from contextlib import ExitStack
from pathlib import Path

from evaluation.sandbox.bubblewrap import cgroups
from evaluation.sandbox.description import Cause
from evaluation.sandbox.host.kept import KeptProcess
from evaluation.sandbox.watchdog import Sandbox, Usage

PAGE_BYTES = resource.getpagesize()
_INODE_BYTES = 1024  # About what the kernel needs for an empty file.
_NUMBERED_LINE = re.compile(rb"^(\w+):\s+(\d+)", re.M)


class BubblewrapSandbox(Sandbox):
    """A sandbox that bubblewrap has built. Its descriptors stay open until `stack` is closed."""

    def __init__(
        self, process: KeptProcess, output_target: str, cgroup: Path | None, stack: ExitStack
    ) -> None:
        def open_inside(path: str) -> int:
            descriptor = os.open(f"/proc/{process.pid}/root{path}", os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            return descriptor

        self.process, self._cgroup = process, cgroup
        self._last_private_kb = 0
        self._holding_cgroup = cgroup or cgroups.own_cgroup()
        self._earlier_kills = cgroups.killed_for_memory(self._holding_cgroup)
        self.output, self._proc = open_inside(output_target), open_inside("/proc")
        self._file_systems = [open_inside("/tmp"), open_inside("/dev/shm"), open_inside("/"), self.output]

    def usage(self) -> Usage:
        states = [os.statvfs(descriptor) for descriptor in self._file_systems]
        tmp, shm, layer, output = [(each.f_blocks - each.f_bfree) * each.f_frsize for each in states]
        inodes = [each.f_files - each.f_ffree for each in states]
        output_files = inodes[-1] - 1
        threads, private_bytes, shared_bytes = self._measure_processes()
        # Shared memory is mostly the mapped files of /dev/shm, which must not count twice.
        file_bytes = tmp + layer + output + max(shm, shared_bytes) + sum(inodes) * _INODE_BYTES
        return Usage(
            memory_bytes=private_bytes + file_bytes,
            processes=threads,
            tmp_bytes=tmp,
            shm_bytes=shm,
            layer_bytes=layer,
            output_bytes=output - output_files * PAGE_BYTES,  # A file's last page may be nearly empty.
            output_files=output_files,
            enforced=self._enforced_limit(),
        )

    def exit_status(self) -> int | None:
        if self.process.was_killed:
            raise OSError("The sandbox was killed from outside. The host may have run out of memory.")
        # A host that is short of memory kills the largest process, which is the command and not bubblewrap.
        # A run that passed its own limit has been given that cause before this is asked.
        if self.process.exit_status and cgroups.killed_for_memory(self._holding_cgroup) > self._earlier_kills:
            raise OSError("The host ran out of memory while the sandbox was within its limit.")
        return self.process.exit_status

    def connect(self, port: int) -> socket.socket | None:
        connection = self.process.socket_inside()
        connection.settimeout(0.2)
        if connection.connect_ex(("127.0.0.1", port)) == 0:
            return connection
        connection.close()
        return None

    def _enforced_limit(self) -> Cause | None:
        return cgroups.enforced_limit(self._cgroup) if self._cgroup else None

    def _measure_processes(self) -> tuple[int, int, int]:
        """Return the number of threads, the bytes of private memory, and the bytes of shared memory."""
        names = [entry.name for entry in os.scandir(self._proc)]
        pids = [int(name) for name in names if name.isdecimal() and name != "1"]  # 1 is bubblewrap's own.
        statuses = {pid: self._read_numbers(f"{pid}/status") for pid in pids}
        threads = sum(status.get(b"Threads", 0) for status in statuses.values())
        parts = [self._memory_of(pid, statuses) for pid in pids]
        private_kb, shared_kb = sum(private for private, _ in parts), sum(shared for _, shared in parts)
        # While processes come and go, one reading can count shared pages twice. Two readings must agree,
        # because ending an honest run would give it a wrong score.
        agreed_kb = min(private_kb, self._last_private_kb) if len(pids) > 1 else private_kb
        self._last_private_kb = private_kb
        return threads, agreed_kb * 1024, shared_kb * 1024

    def _memory_of(self, pid: int, statuses: dict[int, dict[bytes, int]]) -> tuple[int, int]:
        """Return the private and the shared memory, in KiB, that count for one process."""
        status = statuses[pid]
        # Forked workers share their parent's pages. This slower file gives each its part of them.
        parts = self._read_numbers(f"{pid}/smaps_rollup") if len(statuses) > 1 else {}
        if b"Pss_Anon" not in parts:
            if len(statuses) > 1:
                status = self._read_numbers(f"{pid}/status")  # It may have ended meanwhile.
            return status.get(b"RssAnon", 0) + status.get(b"VmSwap", 0), status.get(b"RssShmem", 0)
        # Between vfork and exec, as in Python's subprocess, a child reports its parent's memory too.
        parent = statuses.get(status.get(b"PPid", 0), {})
        is_like_parent = all(status.get(name) == parent.get(name) for name in (b"VmSize", b"RssAnon"))
        if is_like_parent and self._is_in_vfork(status.get(b"PPid", 0)):
            return 0, 0
        return parts[b"Pss_Anon"] + parts[b"SwapPss"], parts[b"Pss_Shmem"]

    def _is_in_vfork(self, pid: int) -> bool:
        return b"State:\tD" in self._read(f"{pid}/status")

    def _read_numbers(self, path: str) -> dict[bytes, int]:
        return {name: int(number) for name, number in _NUMBERED_LINE.findall(self._read(path))}

    def _read(self, path: str) -> bytes:
        try:
            with os.fdopen(os.open(path, os.O_RDONLY, dir_fd=self._proc), "rb", buffering=0) as file:
                return file.read()
        except (FileNotFoundError, ProcessLookupError, PermissionError):
            return b""
