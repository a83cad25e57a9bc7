"""Share a few database connections among a web process's many threads.

A request borrows a connection, and gives it back while it waits for its body, moves a file or sends its
response. So slow uploads and downloads cost a thread each, and keep no page waiting.

Django's pool cannot replace this one, because it needs psycopg 3, does not cover SQLite, and holds a
connection for the whole request. psycopg2's pool raises an error when it is empty, instead of waiting.
"""

import queue
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import IO, NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.http import StreamingHttpResponse

CONNECTIONS = 16
THREADS = 200
_TRUSTED_SECONDS = 1  # A connection that has just worked is not checked again.
# How many requests may work on accepting an upload at once. More accept no faster, and leave pages less of
# Python's one core. With only one, a single wait for a phase's lock would hold up every other upload.
ACCEPTING = threading.Semaphore(2)
# Storing a chunk has its own turns, so that an upload's bytes are safe even while a phase stays locked.
STORING = threading.Semaphore(1)

_current_pool: ContextVar["ConnectionPool | None"] = ContextVar("current_pool", default=None)
_current_turns: ContextVar[threading.Semaphore | None] = ContextVar("current_turns", default=None)


class _Idle(NamedTuple):
    connection: BaseDatabaseWrapper
    since: float


class ConnectionPool:
    """WSGI middleware that lends each request one of a fixed number of database connections."""

    def __init__(self, application: WSGIApplication) -> None:
        self._application = application
        # The last connection in is the first out, so a quiet site opens only one or two.
        self._idle: queue.LifoQueue[_Idle] = queue.LifoQueue()
        for _ in range(CONNECTIONS):
            connection = connections.create_connection(DEFAULT_DB_ALIAS)
            connection.inc_thread_sharing()
            self._idle.put(_Idle(connection, since=time.monotonic()))

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        environ["wsgi.input"] = _RequestBody(environ["wsgi.input"])
        try:
            self.lend()
            response = self._application(environ, start_response)
        finally:
            self.take_back()
        return _streamed(response) if isinstance(response, StreamingHttpResponse) else response

    def lend(self) -> None:
        """Wait for an idle connection, and make it the current thread's database connection."""
        if turns := _current_turns.get():
            turns.acquire()
        connection, idle_since = self._idle.get()
        connections[DEFAULT_DB_ALIAS] = connection
        _current_pool.set(self)
        # A check costs a query, and an upload borrows a connection a dozen times.
        if connection.errors_occurred or time.monotonic() - idle_since > _TRUSTED_SECONDS:
            connection.close_if_unusable_or_obsolete()

    def take_back(self) -> None:
        """Return the current thread's database connection to the pool."""
        connection = connections[DEFAULT_DB_ALIAS]
        del connections[DEFAULT_DB_ALIAS]
        _current_pool.set(None)
        self._idle.put(_Idle(connection, since=time.monotonic()))
        if turns := _current_turns.get():
            turns.release()


@contextmanager
def released() -> Iterator[None]:
    """Return the request's database connection to the pool during slow work that makes no query.

    This does nothing inside a transaction, or outside a web process.
    """
    pool = _current_pool.get()
    if pool is None or connections[DEFAULT_DB_ALIAS].in_atomic_block:
        yield
        return
    pool.take_back()
    try:
        yield
    finally:
        pool.lend()


@contextmanager
def behind_pages(turns: threading.Semaphore) -> Iterator[None]:
    """Let only a few of a web process's requests do the block's work at once, so that pages stay quick.

    A request gives up its turn whenever it gives up its connection, so a slow storage delays no other. This
    does nothing inside a transaction, or outside a web process.
    """
    if _current_pool.get() is None or connections[DEFAULT_DB_ALIAS].in_atomic_block or _current_turns.get():
        yield
        return
    try:
        with released():
            _current_turns.set(turns)
        yield
    finally:
        _current_turns.set(None)
        turns.release()


@contextmanager
def holding(lock: threading.Lock) -> Iterator[None]:
    """Hold one of the process's locks. Wait for it without a database connection, which others may need."""
    with ExitStack() as stack:
        if lock.acquire(blocking=False):
            stack.callback(lock.release)
        else:
            with released():
                stack.enter_context(lock)
        yield


def _streamed(response: StreamingHttpResponse) -> Iterator[bytes]:
    """Send a streaming response, and then close any database connection that it opened while it was sent."""
    try:
        yield from response
    finally:
        response.close()
        connections.close_all()


class _RequestBody:
    """A request's body, which releases the database connection whenever it waits for the client."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.read = released()(stream.read)
        self.readline = released()(stream.readline)
