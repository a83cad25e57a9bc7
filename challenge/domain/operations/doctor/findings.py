"""What a check found, and running checks so that none can hide another."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple
from urllib.parse import unquote

from django.db import Error, connection

from challenge.infrastructure.storage import StorageAway

Status = Literal["ok", "warning", "failed"]
_BY_GRAVITY: tuple[Status, ...] = ("ok", "warning", "failed")
_SECRET_NAME = re.compile(r"(MEDALIST|AWS)_\w*(KEY|KEY_ID|SECRET|TOKEN|PASSWORD)|PGPASSWORD")
_PASSWORD_IN_URL = re.compile(r"://[^/:]*:(.+)@|[?&]password=([^&]+)")


class Finding(NamedTuple):
    status: Status
    message: str


@dataclass(frozen=True)
class Check:
    look: Callable[[], Iterable[Finding]]
    seconds: float = 30
    if_late: Status = "failed"


def ok(message: str) -> Finding:
    return Finding("ok", message)


def warning(message: str) -> Finding:
    return Finding("warning", message)


def failed(message: str) -> Finding:
    return Finding("failed", message)


def said(error: BaseException) -> str:
    """The first line of a library's or a server's words, which may quote a password."""
    text = str(error).strip().partition("\n")[0] or type(error).__name__
    for secret in sorted(_secrets(), key=len, reverse=True):
        text = text.replace(secret, "[hidden]")
    return text[:300].rstrip(". ") + "."


def run(checks: Mapping[str, Check]) -> Iterator[tuple[str, Finding]]:
    """All at once, with one finding each. The thread of one that is late is left behind."""
    started, found = time.monotonic(), {name: list[Finding]() for name in checks}
    threads = {name: _start(check, found[name]) for name, check in checks.items()}
    for name, check in checks.items():
        threads[name].join(max(0, started + check.seconds - time.monotonic()))
        late = [Finding(check.if_late, f"The check did not finish in {check.seconds:g} s.")]
        yield name, _sum_up(late * threads[name].is_alive() + found[name])


def _start(check: Check, found: list[Finding]) -> threading.Thread:
    def look() -> None:
        try:
            for finding in check.look():
                found.append(finding)
        except Error:
            found.append(
                failed("This cannot be checked without the database. See `medalist doctor database`.")
            )
        except StorageAway:
            found.append(failed("This cannot be checked without the storage. See `medalist doctor storage`."))
        except Exception as error:
            found.append(failed(f"The check broke off with {type(error).__name__}: {said(error)}"))
        with suppress(Error):
            connection.close()

    thread = threading.Thread(target=look, name="check", daemon=True)
    thread.start()
    return thread


def _sum_up(findings: list[Finding]) -> Finding:
    """What is wrong, the worst first. What is right shows only if nothing is."""
    ordered = sorted(findings, key=lambda finding: -_BY_GRAVITY.index(finding.status))
    shown = [finding for finding in ordered if finding.status != "ok"] or ordered
    words = " ".join(dict.fromkeys(finding.message for finding in shown)).split()
    return Finding(shown[0].status, " ".join(words))


def _secrets() -> set[str]:
    found = set()
    for name, value in os.environ.items():
        if _SECRET_NAME.fullmatch(name):
            found.add(value)
        elif name.endswith("_URL"):
            for password in map("".join, _PASSWORD_IN_URL.findall(value)):
                found |= {password, unquote(password)}
    return found - {""}
