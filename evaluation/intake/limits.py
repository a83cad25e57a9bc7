"""The limits on an upload's size and contents, and the counters that enforce them."""

from dataclasses import dataclass

from evaluation import wording
from evaluation.intake.errors import IntakeError

GB = 10**9


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The limits on one upload: its size, its number of files, and the work of unpacking it."""

    file_bytes: int = 10 * GB
    entries: int = 200_000
    unpacked_bytes: int = 50 * GB
    # What is unpacked to disk (compressed tars, inner archives) may be `expansion` times the upload, or
    # `expansion_floor` if that is more, because ordinary label maps compress a thousandfold.
    expansion: int = 100
    expansion_floor: int = 8 * GB
    nesting: int = 2  # An archive may hold archives, but those may not.
    inner_archives: int = 500  # Each keeps a file open.
    folder_depth: int = 32
    name_length: int = 1_024
    index_bytes: int = 128 * 10**6  # An archive's directory or headers, which are held in memory.
    xz_memory_bytes: int = 300 * 10**6  # A dictionary of 256 MiB fits. That of `xz -9` has 64 MiB.
    # These two bound the time that xz and bzip2 take. A clock would give another answer on another host.
    slow_bytes: int = 4 * GB  # This limits the compressed size and the unpacked size, each on its own.
    # A file's first stream is not counted. pbzip2 begins a new one every 100 to 900 kB.
    slow_streams: int = 50_000


class Budget:
    """Counts what one upload has used of its limits, and raises IntakeError when one is exceeded."""

    def __init__(self, limits: Limits, name: str, size: int) -> None:
        self.limits, self._name = limits, name
        self._disk_limit = max(limits.expansion_floor, limits.expansion * size)
        self._entries = self._bytes = self._disk = self._index = self._archives = 0
        self._slow_input = self._slow_output = self._slow_streams = 0

    def expect_entries(self, count: int) -> None:
        """Raise IntakeError if `count` more files would exceed the upload's limit."""
        if self._entries + count > self.limits.entries:
            excess = f"holds more than {self.limits.entries:,} entries"
            raise self._limit_error("too-many-entries", f"{excess}. Send only the files that are scored")

    def add_entry(self, size: int) -> None:
        self.expect_entries(1)
        self._entries += 1
        self._bytes += size
        if self._bytes > self.limits.unpacked_bytes:
            excess = f"unpacks to more than {wording.size(self.limits.unpacked_bytes)}"
            raise self._limit_error("too-large", f"{excess}. Compress the files inside it, or send less")

    def add_archive(self, size: int) -> None:
        self._archives += 1
        if self._archives > self.limits.inner_archives:
            excess = f"holds more than {self.limits.inner_archives} archives"
            raise self._limit_error("nesting", f"{excess}. Unpack them, and send one")
        self.add_to_disk(size)

    def add_to_disk(self, size: int) -> None:
        self._disk += size
        if self._disk > self._disk_limit:
            excess = f"expands to more than {wording.size(self._disk_limit)}, the most allowed for its size"
            raise self._limit_error(
                "expansion", f"{excess}. Send one plain zip, or compress the files inside it"
            )

    def add_slow_input(self, size: int) -> None:
        """Count an xz or bzip2 file's compressed size against the upload's limit for these slow formats."""
        self._slow_input += size
        self._check_slow_bytes(self._slow_input)

    def add_slow_output(self, size: int) -> None:
        """Count bytes that are about to be unpacked from xz or bzip2 against the upload's limit."""
        self._slow_output += size
        self._check_slow_bytes(self._slow_output)

    def add_slow_stream(self) -> None:
        self._slow_streams += 1
        if self._slow_streams > self.limits.slow_streams:
            excess = f"has more than {self.limits.slow_streams:,} xz or bzip2 streams"
            raise self._limit_error("expansion", f"{excess}. Send a zip or a tar.gz")

    def _check_slow_bytes(self, size: int) -> None:
        if size > self.limits.slow_bytes:
            excess = f"holds more than {wording.size(self.limits.slow_bytes)} in xz or bzip2"
            raise self._limit_error(
                "expansion", f"{excess}, which would unpack too slowly. Send a zip or a tar.gz"
            )

    def add_to_index(self, size: int) -> None:
        """Add to the count of bytes in an archive's file list and headers.

        Raise IntakeError if there are too many.
        """
        self._index += size
        if self._index > self.limits.index_bytes:
            excess = f"has more than {wording.size(self.limits.index_bytes)} of names and headers"
            raise self._limit_error("too-many-entries", f"{excess}. Send only the files that are scored")

    def _limit_error(self, code: str, excess: str) -> IntakeError:
        return IntakeError(code, f"{self._name} {excess}.", self._name)
