"""Measure the peak memory of `medalist score vqa` on files that hold as many values as their size allows."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tests.support.memory import run_watched

CAP_BYTES, FILE_BYTES = 2_500 * 10**6, 31 * 10**6


def repeated(item: str, count: int | None = None) -> str:
    return ",".join([item] * (count or FILE_BYTES // (len(item) + 1)))


def keys(count: int, first: int = 0) -> str:
    return "{" + ",".join(f'"{number:x}":1' for number in range(first, first + count)) + "}"


FILES: dict[str, Callable[[], str]] = {
    "empty-lists.json": lambda: f"[{repeated('[]')}]",
    "numbers.json": lambda: f"[{repeated('1')}]",
    "keys.json": lambda: keys(2_800_000),
    "lists-in-lines.jsonl": lambda: f"[{repeated('[]', 100)}]\n" * 100_000,
    "list-in-a-cell.csv": lambda: f'id,answer\nq1,"[{repeated("[]")}]"\n',
    "list-in-a-string.json": lambda: f'{{"q1": "[{repeated("[]")}]"}}',
    "cells.csv": lambda: repeated("ab"),
    # These are just within the limits.
    "a-million-lists.json": lambda: f"[{repeated('[]', 999_999)}]",
    "a-million-keys.json": lambda: keys(999_999),
    "unlike-columns.json": lambda: (
        "{" + ",".join(f'"c{n}":{keys(900_000, n * 900_000)}' for n in range(3)) + "}"
    ),
    "a-million-rows.json": lambda: (
        "[" + ",".join(f'{{"id":{number},"answer":"A"}}' for number in range(999_999)) + "]"
    ),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        truth = Path(folder, "truth.csv")
        truth.write_text("id,answer\nq1,liver\n")
        for name in sys.argv[1:] or FILES:
            path = Path(folder, name)
            path.write_text(FILES[name]())
            command = [sys.executable, "-m", "challenge.cli", "score", "vqa", path, "--truth", truth]
            started = time.perf_counter()
            try:
                done = run_watched(command, cap=CAP_BYTES)  # type: ignore[no-untyped-call]
                outcome = f"{done.peak / 10**6:5,.0f} MB, exit {done.returncode}"
            except AssertionError as error:
                outcome = str(error)
            print(f"{name:22} {time.perf_counter() - started:5.1f} s, {outcome}", flush=True)
            path.unlink()


if __name__ == "__main__":
    main()
