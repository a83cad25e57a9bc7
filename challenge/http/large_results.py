"""Let a web process parse only one large Result at a time.

Parsing takes about fifteen times the Result's size in memory. It also holds Python's global lock, so threads
that take turns finish no later than threads that run together.
"""

import threading
from contextlib import AbstractContextManager, nullcontext

_LARGE_CHARACTERS = 10**6
_LOCK = threading.Lock()


def parsing_lock(size: int) -> AbstractContextManager[object]:
    """Return the lock to hold while a Result of `size` characters is in memory. A small Result needs none.

    Never hold the lock while sending a response, because a slow client would block all other readers.
    """
    return _LOCK if size > _LARGE_CHARACTERS else nullcontext()
