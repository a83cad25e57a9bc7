"""Run the health checks of `medalist doctor` in parallel, so that one that hangs or crashes cannot hide the
others' results.
"""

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

from challenge.infrastructure.storage import StorageUnavailable

CheckStatus = Literal["ok", "warning", "failed"]
_BY_SEVERITY: tuple[CheckStatus, ...] = ("ok", "warning", "failed")
_SECRET_NAME = re.compile(r"(MEDALIST|AWS)_\w*(KEY|KEY_ID|SECRET|TOKEN|PASSWORD)|PGPASSWORD")
_PASSWORD_IN_URL = re.compile(r"://[^/:]*:(.+)@|[?&]password=([^&]+)")


class Diagnosis(NamedTuple):
    """One result of a health check: "ok", "warning" or "failed", with a message for the admin."""

    status: CheckStatus
    message: str


@dataclass(frozen=True)
class DoctorCheck:
    """One health check of `medalist doctor`, with its time limit and the status to report if it runs out of
    time.
    """

    run: Callable[[], Iterable[Diagnosis]]
    seconds: float = 30
    status_on_timeout: CheckStatus = "failed"


def ok(message: str) -> Diagnosis:
    return Diagnosis("ok", message)


def warning(message: str) -> Diagnosis:
    return Diagnosis("warning", message)


def failed(message: str) -> Diagnosis:
    return Diagnosis("failed", message)


def quote_error(error: BaseException) -> str:
    """Return the first line of an error's message as a sentence, with any password or key hidden."""
    text = str(error).strip().partition("\n")[0] or type(error).__name__
    for secret in sorted(_secrets(), key=len, reverse=True):
        text = text.replace(secret, "[hidden]")
    return text[:300].rstrip(". ") + "."


def run(checks: Mapping[str, DoctorCheck]) -> Iterator[tuple[str, Diagnosis]]:
    """Run all the checks at once, and yield each one's name and summary.

    A check that times out is left running.
    """
    started = time.monotonic()
    findings: dict[str, list[Diagnosis]] = {name: [] for name in checks}
    threads = {name: _start(check, findings[name]) for name, check in checks.items()}
    for name, check in checks.items():
        threads[name].join(max(0, started + check.seconds - time.monotonic()))
        timed_out = []
        if threads[name].is_alive():
            message = f"The check did not finish in {check.seconds:g} s."
            timed_out.append(Diagnosis(check.status_on_timeout, message))
        yield name, _summarize(timed_out + findings[name])


def _start(check: DoctorCheck, findings: list[Diagnosis]) -> threading.Thread:
    def run_check() -> None:
        try:
            for finding in check.run():
                findings.append(finding)
        except Error:
            findings.append(
                failed(
                    "This check needs the database, which cannot be used. To learn why, run `medalist "
                    "doctor database`."
                )
            )
        except StorageUnavailable:
            findings.append(
                failed(
                    "This check needs the file storage, which cannot be used. To learn why, run "
                    "`medalist doctor storage`."
                )
            )
        except Exception as error:
            findings.append(failed(f"The check crashed with {type(error).__name__}: {quote_error(error)}"))
        with suppress(Error):
            connection.close()

    thread = threading.Thread(target=run_check, name="check", daemon=True)
    thread.start()
    return thread


def _summarize(findings: list[Diagnosis]) -> Diagnosis:
    """Merge a check's findings into one, with the worst first.

    Good findings show only if there is no bad one.
    """
    ordered = sorted(findings, key=lambda finding: -_BY_SEVERITY.index(finding.status))
    shown = [finding for finding in ordered if finding.status != "ok"] or ordered
    words = " ".join(dict.fromkeys(finding.message for finding in shown)).split()
    return Diagnosis(shown[0].status, " ".join(words))


def _secrets() -> set[str]:
    """Return the passwords, keys and tokens that are set in the environment."""
    secrets = set()
    for name, value in os.environ.items():
        if _SECRET_NAME.fullmatch(name):
            secrets.add(value)
        elif name.endswith("_URL"):
            for password in map("".join, _PASSWORD_IN_URL.findall(value)):
                secrets |= {password, unquote(password)}
    return secrets - {""}
