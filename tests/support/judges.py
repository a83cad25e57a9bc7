"""Fetch GREEN's prompt and a small real judge model once, and provide a fake completions server."""

import json
import os
import sys
import threading
import time
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from filelock import FileLock
from tokenizers import Tokenizer

from evaluation.reports.judging import fetching
from evaluation.reports.judging.prompt import SDIST, Prompt
from evaluation.runtime import models
from tests.support.data import real_data
from tests.support.servers import serving
from tests.support.tiers import needs

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GREEN = "StanfordAIMI/GREEN-radllama2-7b"
FOLDER = Path(sys.prefix, "test-models")


@cache
def small_model():
    """Return a small real model. Its tokenizer is also installed under GREEN's name, for the fake server."""
    needs("a model")
    FOLDER.mkdir(exist_ok=True)
    with FileLock(FOLDER / "lock"):
        if not models.installed(FOLDER, GREEN):
            try:
                (FOLDER / SDIST).write_bytes(fetching.download_sdist())
                fetching.fetch_prompt(FOLDER, sdist=FOLDER / SDIST)
                small = fetching.fetch_judge(FOLDER, SMALL)
            except models.CannotFetch as error:
                (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
            models.copy(FOLDER, GREEN, ["tokenizer*"], small.folder)
            models.register(FOLDER, GREEN, ["tokenizer*"])
    return models.installed(FOLDER, SMALL)


@cache
def real_answers():
    return [json.loads(line) for line in real_data("reports/green_answers.jsonl").read_text().splitlines()]


def replayable():
    """Return the recorded GREEN answers by their pair of reports, where both texts are present."""
    rows = {
        tuple(" ".join(row[key].split()) for key in ("reference", "candidate")): row for row in real_answers()
    }
    return {pair: row for pair, row in rows.items() if all(pair)}


class _Completions(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(200, {"data": [{"id": self.server.model, "owned_by": self.server.owner}]})

    def do_POST(self):
        server, asked = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = server.tokenizer.decode(asked["prompt"], skip_special_tokens=False)
        both = text.partition(server.prompt.before)[2].rpartition(server.prompt.after)[0]
        pair = tuple(both.split(server.prompt.between, 1))
        with server.lock:
            server.asked.append(pair)
            server.requests.append((self.headers["Authorization"], asked))
            fault = server.faults.pop(0) if server.faults else None
            server.busy += 1
            server.most_busy = max(server.most_busy, server.busy)
        answer = server.answer(pair)
        with server.lock:
            server.busy -= 1
        choice, usage = {"text": answer, "finish_reason": "stop"}, {"completion_tokens": 9}
        usage["prompt_tokens"] = len(asked["prompt"]) - (fault == "shortened prompt")
        if fault in ("abort", "small context", "full budget"):
            choice |= {"text": answer[:-40], "finish_reason": "abort" if fault == "abort" else "length"}
            usage["completion_tokens"] = asked["max_tokens"] if fault == "full budget" else 9
        if isinstance(fault, int):
            self.send(fault, {"error": f"About {pair[0]}"})
        elif fault == "silence":
            time.sleep(1.3)
        elif fault != "drop":
            self.send(200, {"choices": [choice], "usage": usage}, half=fault == "half")

    def send(self, status, body, half=False):
        data = json.dumps(body).encode()
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data[: len(data) // 2] if half else data)

    def log_message(self, *_):
        pass


@contextmanager
def stand_in(port=0, prepare=lambda server: None):
    """Run a fake completions server that replays GREEN's real answers.

    Its next requests fail in the ways listed in `faults`, and `asked` records each request's pair of reports.
    """
    rows = replayable()
    with ThreadingHTTPServer(("127.0.0.1", port), _Completions) as server:
        server.tokenizer = Tokenizer.from_file(str(small_model().folder / "tokenizer.json"))
        server.prompt, server.model, server.owner = Prompt.installed(FOLDER), GREEN, "tests"
        server.asked, server.requests, server.faults = [], [], []
        server.lock, server.busy, server.most_busy = threading.Lock(), 0, 0
        server.answer = lambda pair: rows[pair]["answer"] if pair in rows else "I have not seen these."
        server.environment = environment(server.server_port)
        prepare(server)
        with serving(server):
            yield server


def environment(port):
    return {
        "MEDALIST_VERIFIER_MODELS": str(FOLDER),
        "MEDALIST_VERIFIER_JUDGE_URL": f"http://127.0.0.1:{port}/v1",
    }


def as_reports(texts, regions=("abdomen",)):
    """Build a reports file with one scan for each text, taking the regions in turn."""
    scans = {f"s{n}": {"findings": {regions[n % len(regions)]: text}} for n, text in enumerate(texts)}
    return json.dumps(scans).encode()
