"""Let a web process parse only one large Result at a time.

Parsing takes about fifteen times the Result's size in memory. It also holds Python's global lock, so
threads that take turns finish no later than threads that run together.
"""

import threading
from contextlib import AbstractContextManager, nullcontext

_LARGE_CHARACTERS = 10**6
_TURN = threading.Lock()


def turn(size: int) -> AbstractContextManager[object]:
    """Return what to hold while a Result of this size is in memory. Never hold it while sending."""
    return _TURN if size > _LARGE_CHARACTERS else nullcontext()
