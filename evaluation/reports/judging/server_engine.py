"""The judge on an OpenAI-compatible completions server, such as vLLM or llama.cpp.

Participants see why a run waits, so the server's address and its words go only to the log.
"""

import logging
import ssl
import threading
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

import httpx

from evaluation.contract import Unavailable
from evaluation.reports.judging.engine import Answer, Question
from evaluation.reports.settings import ReportSettings
from evaluation.runtime.local_context import whole_number

PAUSES = (0.5, 2, 8)  # Seconds before each further attempt.
_BLANK_TOKENS = 50
_OWNERS = {"vllm": "vllm", "llamacpp": "llama.cpp"}
# Each would otherwise take a penalty from the model's files, or from its own command line.
_NO_PENALTY: dict[str, dict[str, float]] = {
    "vllm": {"repetition_penalty": 1},
    "llama.cpp": {"repeat_penalty": 1},
}

log = logging.getLogger(__name__)


class _Passing(Exception):
    def __init__(self, reason: str, pause: float = 0) -> None:
        super().__init__(reason)
        self.pause = pause


class ServerEngine:
    def __init__(self, settings: ReportSettings, config: Mapping[str, str]) -> None:
        self._model, self._engine, self._config = settings.model, settings.engine, config
        self._url = config.get("judge_url", "").rstrip("/").removesuffix("/v1")
        if not self._url.startswith(("http://", "https://")):
            raise Unavailable(
                "The judge is on a server, but the worker's MEDALIST_VERIFIER_JUDGE_URL names none."
            )
        self._stopping = threading.Event()

    def answers(self, questions: Sequence[Question]) -> Generator[tuple[int, Answer], None, None]:
        concurrency = whole_number(self._config, "judge_concurrency", 8)
        with self._client() as client, ThreadPoolExecutor(concurrency) as pool:
            self._require_model(client)
            longest_first = sorted(range(len(questions)), key=lambda index: -len(questions[index].ids))
            futures = {pool.submit(self._ask, client, questions[index]): index for index in longest_first}
            failure = None
            try:
                for future in as_completed(futures):  # After a failure, what is under way is still kept.
                    if error := future.exception():
                        failure = failure or error
                    elif answer := future.result():
                        yield futures[future], answer
            finally:
                self._stopping.set()
            if failure:
                raise failure

    def _client(self) -> httpx.Client:
        key = self._config.get("judge_key", "").strip()
        if not (key.isascii() and key.isprintable()):
            raise Unavailable("The worker's MEDALIST_VERIFIER_JUDGE_KEY has characters that no key has.")
        return httpx.Client(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(whole_number(self._config, "judge_timeout", 600), connect=10),
            limits=httpx.Limits(max_connections=None),
            trust_env=False,  # The requests hold hidden references, which no proxy should see.
            verify=ssl.create_default_context(),
        )

    def _require_model(self, client: httpx.Client) -> None:
        """Find the judge among the server's models, and adopt the server's spelling of its name.

        Hugging Face ignores the case of a model's name, but vLLM answers only to the one it was given.
        """
        try:
            listed = self._call(client, "GET", "models", pauses=())["data"]
            served = [each for each in listed if each["id"] == self._model] or [
                each for each in listed if str(each["id"]).casefold() == str(self._model).casefold()
            ]
        except (KeyError, TypeError):
            served = []
        if not served:
            raise Unavailable(f"The judge's server has no model named {self._model}.")
        if (found := _OWNERS.get(served[0].get("owned_by"), "server")) != self._engine:
            raise Unavailable(
                f"This phase is judged by the engine {self._engine}, but the worker's is {found}."
            )
        self._model = served[0]["id"]

    def _ask(self, client: httpx.Client, question: Question) -> Answer | None:
        """None once another request has failed."""
        if self._stopping.is_set():
            return None
        body = {"model": self._model, "prompt": question.ids, "max_tokens": question.budget, "temperature": 0}
        try:
            reply = self._call(
                client, "POST", "completions", PAUSES, json=body | _NO_PENALTY.get(self._engine, {})
            )
            return _read(reply, question)
        except BaseException:
            self._stopping.set()
            raise

    def _call(
        self, client: httpx.Client, method: str, route: str, pauses: Sequence[float], **options: Any
    ) -> Any:
        waits = iter(pauses)
        while True:
            try:
                return _json(client, method, f"{self._url}/v1/{route}", **options)
            except _Passing as fault:
                pause = next(waits, None)
                if pause is None or self._stopping.wait(max(pause, fault.pause)):
                    raise Unavailable(f"The judge's server {fault}.") from None


def _json(client: httpx.Client, method: str, url: str, **options: Any) -> Any:
    try:
        response = client.request(method, url, **options)
        if response.is_success:
            return response.json()
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        log.warning("The judge's server failed: %r", error)
        fault = "took too long" if isinstance(error, httpx.TimeoutException) else "broke off its answer"
        raise _Passing(
            "cannot be reached" if isinstance(error, httpx.ConnectError | httpx.InvalidURL) else fault
        ) from None
    log.warning("The judge's server answered %s: %.300r", response.status_code, response.text)
    if response.status_code in (408, 429) or response.is_server_error:
        asked = response.headers.get("Retry-After", "")
        raise _Passing(f"answered {response.status_code}", min(60, int(asked)) if asked.isdecimal() else 0)
    raise Unavailable(f"The judge's server refused a request, with the status {response.status_code}.")


def _read(reply: Any, question: Question) -> Answer:
    """Only a whole answer to the whole question may be kept."""
    match reply:
        case {
            "choices": [{"text": str(text), "finish_reason": "stop" | "length" as ending}],
            "usage": {"prompt_tokens": int(read), "completion_tokens": int(written)},
        }:
            if read != len(question.ids) or (ending == "length" and written < question.budget):
                raise Unavailable(
                    "The judge's server changed a prompt or cut an answer. Its context may be too small."
                )
            if ending == "length" and written > _BLANK_TOKENS and not text.strip():
                raise Unavailable("The judge's server writes nothing but blanks. Its numbers may overflow.")
            return Answer(text.encode(errors="replace").decode(), cut_off=ending == "length")
    raise Unavailable("The judge's server gave no finished completion.")
