# mypy: allow-subclassing-any
"""A Celery broker that keeps its messages in a folder, for a site without Redis.

kombu's own filesystem transport lets a worker read a half-written message, which crashes the worker.
"""

import time
import uuid
from pathlib import Path
from queue import Empty

from kombu.transport import filesystem, virtual
from kombu.utils.json import dumps, loads

from evaluation.runtime.atomic_files import atomic_write


class Channel(filesystem.Channel):
    """A kombu channel with one folder for each queue, and one file for each message."""

    supports_fanout = False

    def _folder(self, queue: str) -> Path:
        folder = Path(self.transport_options["folder"], queue)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _put(self, queue: str, message: object, **options: object) -> None:  # type: ignore[override]
        with atomic_write(self._folder(queue) / f"{time.time_ns()}-{uuid.uuid4().hex}.json") as stream:
            stream.write(dumps(message).encode())

    def _get(self, queue: str, timeout: float | None = None) -> dict[str, object]:
        for path in sorted(self._folder(queue).glob("*.json")):
            try:
                data = path.read_bytes()
                path.unlink()  # Only one worker succeeds here.
                message = loads(data)
            except (OSError, ValueError):
                continue
            if isinstance(message, dict) and "properties" in message:
                return message
        raise Empty

    def _size(self, queue: str) -> int:
        return len(list(self._folder(queue).glob("*.json")))

    # Bindings stay in memory: every process declares the same two queues.
    get_table = virtual.Channel.get_table

    def _queue_bind(self, *binding: object) -> None:
        pass


class Transport(filesystem.Transport):
    Channel = Channel
    polling_interval = 0.1
