# mypy: allow-subclassing-any
"""A Celery broker in a folder, for the embedded site.

kombu's own filesystem transport lets a worker read a half-written message and die.
"""

import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem, virtual
from kombu.utils.json import dumps, loads


class Channel(filesystem.Channel):
    supports_fanout = False

    def _folder(self, queue: str) -> Path:
        folder = Path(self.transport_options["folder"], queue)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _put(self, queue: str, message: Any, **options: Any) -> None:  # type: ignore[override]
        draft = self._folder(queue) / f"{time.time_ns()}-{uuid.uuid4().hex}.part"
        draft.write_text(dumps(message))
        draft.rename(draft.with_suffix(".json"))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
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

    def _queue_bind(self, *binding: Any) -> None:
        pass


class Transport(filesystem.Transport):
    Channel = Channel
    polling_interval = 0.1
