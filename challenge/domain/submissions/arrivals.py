"""Keep a phase's final results from being revealed while an upload has arrived but is not yet recorded.

A marker in the database does that. Writing and deleting it are two commits, so the uploads that reach one
process together share a marker.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db import DatabaseError

from challenge.infrastructure import connection_pool
from challenge.models import Arrival, Phase

# An upload that has been arriving for longer was cut off by a crash, and never acknowledged.
MAX_ARRIVAL_TIME = timedelta(hours=1)
_MAX_SHARING_TIME = timedelta(seconds=10)


@dataclass
class _Marker:
    arrival: Arrival
    uploads: int = 0
    saving: threading.Lock = field(default_factory=threading.Lock)

    def covers(self, at: datetime) -> bool:
        """Return whether this marker can stand for an upload that arrived at the given time.

        A marker counts only if it is from before the deadline, so it must not be later than the upload.
        """
        return self.uploads > 0 and timedelta(0) <= at - self.arrival.received_at <= _MAX_SHARING_TIME


_newest_markers: dict[int, _Marker] = {}  # By the phase's id.
_MARKERS_LOCK = threading.Lock()


@contextmanager
def arriving(phase: Phase, *, at: datetime) -> Iterator[None]:
    """Hold up a phase's reveal during the block, for an upload whose last byte came at the given time."""
    with _MARKERS_LOCK:
        marker = _newest_markers.get(phase.pk)
        if marker is None or not marker.covers(at):
            marker = _newest_markers[phase.pk] = _Marker(Arrival(phase_id=phase.pk, received_at=at))
        marker.uploads += 1
    try:
        with connection_pool.holding(marker.saving):
            if marker.arrival.pk is None:
                marker.arrival.save()
        yield
    finally:
        with _MARKERS_LOCK:
            marker.uploads -= 1
            is_last = marker.uploads == 0
        if is_last and marker.arrival.pk is not None:
            with suppress(DatabaseError):  # A leftover marker expires by itself.
                marker.arrival.delete()
