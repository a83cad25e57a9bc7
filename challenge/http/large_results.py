"""Let a web process parse only one large scoring result (a submission's scores as JSON) at a time.

Parsing takes about fifteen times the result's size in memory. It also holds Python's global lock, so threads
that take turns finish no later than threads that run together.
"""

import threading
from contextlib import AbstractContextManager, nullcontext

_LARGE_CHARACTERS = 10**6
_LOCK = threading.Lock()


def parsing_lock(size: int) -> AbstractContextManager[object]:
    """Return the lock to hold while a scoring result of `size` characters is in memory.

    For a small result, return a context manager that does nothing.

    Never hold the lock while sending a response, because a slow client would block all other readers.
    """
    return _LOCK if size > _LARGE_CHARACTERS else nullcontext()
