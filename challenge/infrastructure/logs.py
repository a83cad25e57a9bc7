"""Format log lines as plain text or JSON, with the ids of the job and submission and without secrets."""

import json
import logging
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

_current_ids: ContextVar[dict[str, str]] = ContextVar("subject")
# Django, the API and gunicorn log a failed request by its path, so the submission's id is read from there.
_SUBMISSION = re.compile(r"/(?:submissions|manage/runs)/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
_SECRET = re.compile(r"(/setup/|/confirm-email/|/password/reset/key/|(?i:\bbearer) +)[^\s/'\"]+")
_QUERY = re.compile(r"(/[^\s/?]*\?)[^\s'\"]+")


@contextmanager
def about(**ids: object) -> Iterator[None]:
    """Add these ids, such as `job=4`, to every line that is logged inside the block."""
    token = _current_ids.set(
        _current_ids.get({}) | {name: str(id_) for name, id_ in ids.items() if id_ is not None}
    )
    try:
        yield
    finally:
        _current_ids.reset(token)


def configuration(*, as_json: bool) -> dict[str, object]:
    """Return the value of Django's LOGGING setting, for plain or for JSON lines."""
    console_only = {"handlers": ["console"], "propagate": False}  # This replaces a library's own handlers.
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"lines": {"()": _set_up_json_logging if as_json else PlainLines}},
        "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "lines"}},
        "root": {"handlers": ["console"], "level": "WARNING"},
        "loggers": {
            "django.request": {"level": "ERROR"},
            "challenge.domain.jobs.stall_alerts": {"level": "INFO"},
            "challenge.domain.submissions.submitting": {"level": "INFO"},
            "workers": {"level": "INFO"},
            "gunicorn.error": console_only,
            "celery.task": console_only,
        },
    }


def announce(text: str) -> None:
    """Print a message on standard output for whoever started this process, without hiding
    any secret in it.
    """
    as_json = any(isinstance(handler.formatter, JsonLines) for handler in logging.getLogger().handlers)
    record = logging.makeLogRecord({"name": "medalist", "levelname": "INFO"})
    print(json.dumps(_common_fields(record) | {"message": text}) if as_json else text, flush=True)


class PlainLines(logging.Formatter):
    """Formats a log record as one line of plain text, with secrets hidden."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        ids = "".join(f" {name}={id_}" for name, id_ in _ids(record).items())
        return f"{self.formatTime(record)} {record.levelname} {record.name}{ids}: {record.message}"

    def format(self, record: logging.LogRecord) -> str:
        return _without_secrets(super().format(record))


class JsonLines(logging.Formatter):
    """Formats a log record as one JSON object, with secrets hidden."""

    def format(self, record: logging.LogRecord) -> str:
        fields = _common_fields(record) | {"message": _without_secrets(record.getMessage())} | _ids(record)
        if record.exc_info and record.exc_info[0]:
            fields["exception"] = _without_secrets(self.formatException(record.exc_info))
        return json.dumps(fields)


def _set_up_json_logging() -> JsonLines:
    """Return a JSON log formatter, and route Python's warnings and uncaught exceptions through logging so
    they are JSON too.
    """
    log = logging.getLogger("medalist")
    logging.captureWarnings(True)
    sys.excepthook = lambda _kind, error, _trace: log.critical("The process crashed.", exc_info=error)
    threading.excepthook = lambda crash: log.critical("A thread crashed.", exc_info=crash.exc_value)
    sys.__stdout__ = None  # type: ignore[misc]  # Celery writes "Warm shutdown" there, past any logger.
    return JsonLines()


def _common_fields(record: logging.LogRecord) -> dict[str, str]:
    time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
    return {"time": time, "level": record.levelname, "logger": record.name}


def _ids(record: logging.LogRecord) -> dict[str, str]:
    in_path = _SUBMISSION.search(record.getMessage())
    return ({"submission": in_path[1]} if in_path else {}) | _current_ids.get({})


def _without_secrets(text: str) -> str:
    """Hide tokens, the keys in links, and query strings in a log line.

    A query string may hold an OpenID provider's code, or a secret link in its `next` parameter.
    """
    return _QUERY.sub(r"\1[hidden]", _SECRET.sub(r"\1[hidden]", text))
