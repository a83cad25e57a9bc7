"""How log lines are written."""

import json
import logging
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

_subject: ContextVar[dict[str, str]] = ContextVar("subject")
# Django, the API and gunicorn all name a failed request by its path, some after its view has returned.
_SUBMISSION = re.compile(r"/(?:submissions|manage/runs)/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
_SECRET = re.compile(r"(/setup/|/confirm-email/|/password/reset/key/|(?i:\bbearer) +)[^\s/'\"]+")
_QUERY = re.compile(r"(/[^\s/?]*\?)[^\s'\"]+")


@contextmanager
def about(**ids: object) -> Iterator[None]:
    """Lines that are logged inside carry these ids."""
    token = _subject.set(_subject.get({}) | {name: str(id_) for name, id_ in ids.items() if id_ is not None})
    try:
        yield
    finally:
        _subject.reset(token)


def configuration(*, as_json: bool) -> dict[str, Any]:
    ours = {"handlers": ["console"], "propagate": False}  # In place of the handlers that they would bring.
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"lines": {"()": _only_json if as_json else PlainLines}},
        "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "lines"}},
        "root": {"handlers": ["console"], "level": "WARNING"},
        "loggers": {
            "django.request": {"level": "ERROR"},
            "challenge.domain.jobs.stall_alerts": {"level": "INFO"},
            "challenge.domain.submissions.submitting": {"level": "INFO"},
            "workers": {"level": "INFO"},
            "gunicorn.error": ours,
            "celery.task": ours,
        },
    }


def announce(text: str) -> None:
    """Tell whoever started this process, on standard output. Nothing in it is hidden."""
    as_json = any(isinstance(handler.formatter, JsonLines) for handler in logging.getLogger().handlers)
    record = logging.makeLogRecord({"name": "medalist", "levelname": "INFO"})
    print(json.dumps(_head(record) | {"message": text}) if as_json else text, flush=True)


class PlainLines(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        ids = "".join(f" {name}={id_}" for name, id_ in _ids(record).items())
        return f"{self.formatTime(record)} {record.levelname} {record.name}{ids}: {record.message}"

    def format(self, record: logging.LogRecord) -> str:
        return _without_secrets(super().format(record))


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _head(record) | {"message": _without_secrets(record.getMessage())} | _ids(record)
        if record.exc_info and record.exc_info[0]:
            fields["exception"] = _without_secrets(self.formatException(record.exc_info))
        return json.dumps(fields)


def _only_json() -> JsonLines:
    """Python itself would write warnings and crashes as plain text."""
    log = logging.getLogger("medalist")
    logging.captureWarnings(True)
    sys.excepthook = lambda _kind, error, _trace: log.critical("The process crashed.", exc_info=error)
    threading.excepthook = lambda crash: log.critical("A thread crashed.", exc_info=crash.exc_value)
    sys.__stdout__ = None  # type: ignore[misc]  # Celery writes "Warm shutdown" there, past any logger.
    return JsonLines()


def _head(record: logging.LogRecord) -> dict[str, str]:
    time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
    return {"time": time, "level": record.levelname, "logger": record.name}


def _ids(record: logging.LogRecord) -> dict[str, str]:
    in_path = _SUBMISSION.search(record.getMessage())
    return ({"submission": in_path[1]} if in_path else {}) | _subject.get({})


def _without_secrets(text: str) -> str:
    """A query may hold a provider's code, or a path with a key as its `next`."""
    return _QUERY.sub(r"\1[hidden]", _SECRET.sub(r"\1[hidden]", text))
