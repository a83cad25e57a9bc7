"""Lets a web process serve many slow transfers on a few database connections.

A request borrows a connection, and gives it back while it waits for its body, moves a file or sends its
answer. So uploads and downloads cost a thread each, and keep no page waiting. Django's own pool needs
psycopg 3, and holds a connection for the whole request.
"""

import queue
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import IO, Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.http import StreamingHttpResponse

CONNECTIONS = 16
THREADS = 200

Application = Callable[[dict[str, Any], Any], Iterable[bytes]]

_lender: ContextVar["Pool | None"] = ContextVar("lender", default=None)


class Pool:
    def __init__(self, application: Application) -> None:
        self._application = application
        # Last in, first out: a quiet site opens only one or two.
        self._idle: queue.LifoQueue[BaseDatabaseWrapper] = queue.LifoQueue()
        for _ in range(CONNECTIONS):
            connection = connections.create_connection(DEFAULT_DB_ALIAS)
            connection.inc_thread_sharing()
            self._idle.put(connection)

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        environ["wsgi.input"] = _Body(environ["wsgi.input"])
        try:
            self.lend()
            answer = self._application(environ, start_response)
        finally:
            self.take_back()
        return _streamed(answer) if isinstance(answer, StreamingHttpResponse) else answer

    def lend(self) -> None:
        connections[DEFAULT_DB_ALIAS] = connection = self._idle.get()
        _lender.set(self)
        connection.close_if_unusable_or_obsolete()

    def take_back(self) -> None:
        connection = connections[DEFAULT_DB_ALIAS]
        del connections[DEFAULT_DB_ALIAS]
        _lender.set(None)
        self._idle.put(connection)


@contextmanager
def released() -> Iterator[None]:
    """For slow work that makes no query. It does nothing in a transaction, or outside a web process."""
    pool = _lender.get()
    if pool is None or connections[DEFAULT_DB_ALIAS].in_atomic_block:
        yield
        return
    pool.take_back()
    try:
        yield
    finally:
        pool.lend()


def _streamed(answer: StreamingHttpResponse) -> Iterator[bytes]:
    """An export that reads the database as it is sent opens a connection of its own."""
    try:
        yield from answer
    finally:
        answer.close()
        connections.close_all()


class _Body:
    def __init__(self, stream: IO[bytes]) -> None:
        self.read, self.readline = released()(stream.read), released()(stream.readline)
