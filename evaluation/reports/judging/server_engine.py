"""Run the judge model on an OpenAI-compatible completions server, such as vLLM or llama.cpp.

Participants see why a submission waits, so the server's URL and its error texts go only to the log.
"""

import logging
import ssl
import threading
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

import httpx

from evaluation.contract import Unavailable
from evaluation.reports.judging.engine import JudgeAnswer, JudgeRequest
from evaluation.reports.settings import ReportSettings
from evaluation.runtime.local_context import read_positive_integer

PAUSES = (0.5, 2, 8)  # Seconds before each further attempt.
_BLANK_TOKENS = 50
_OWNERS = {"vllm": "vllm", "llamacpp": "llama.cpp"}
# Each server would otherwise take a repetition penalty from the model's files or its own command line.
_NO_PENALTY: dict[str, dict[str, float]] = {
    "vllm": {"repetition_penalty": 1},
    "llama.cpp": {"repeat_penalty": 1},
}

log = logging.getLogger(__name__)


class _TemporaryFailure(Exception):
    """Raised for a temporary failure of the language model server, so that the request is tried again."""

    def __init__(self, reason: str, pause: float = 0) -> None:
        super().__init__(reason)
        self.pause = pause


class ServerEngine:
    """Gets the report-judging model's answers from a completions server, with parallel
    requests and retries.
    """

    def __init__(self, settings: ReportSettings, config: Mapping[str, str]) -> None:
        self._model, self._engine, self._config = settings.model, settings.engine, config
        self._url = config.get("judge_url", "").rstrip("/").removesuffix("/v1")
        if not self._url.startswith(("http://", "https://")):
            raise Unavailable(
                "Reports are judged by a model on a server, but the worker's MEDALIST_VERIFIER_JUDGE_URL "
                "names none. Set it to the server's http or https URL."
            )
        self._stopping = threading.Event()

    def answers(self, questions: Sequence[JudgeRequest]) -> Generator[tuple[int, JudgeAnswer], None, None]:
        concurrency = read_positive_integer(self._config, "judge_concurrency", 8)
        with self._client() as client, ThreadPoolExecutor(concurrency) as pool:
            self._require_model(client)
            longest_first = sorted(range(len(questions)), key=lambda index: -len(questions[index].ids))
            futures = {pool.submit(self._ask, client, questions[index]): index for index in longest_first}
            failure = None
            try:
                # After a failure, the answers that are already under way are still collected.
                for future in as_completed(futures):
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
            raise Unavailable(
                "The worker's MEDALIST_VERIFIER_JUDGE_KEY has characters that no key has. Use only "
                "printable ASCII."
            )
        return httpx.Client(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(read_positive_integer(self._config, "judge_timeout", 600), connect=10),
            limits=httpx.Limits(max_connections=None),
            trust_env=False,  # The requests hold hidden references, which no proxy should see.
            verify=ssl.create_default_context(),
        )

    def _require_model(self, client: httpx.Client) -> None:
        """Find the report-judging model among the server's models, and adopt the server's spelling of its
        name.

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
            raise Unavailable(
                f"The report-judging server has no model named {self._model}. Load the model there under "
                "that name."
            )
        engine = _OWNERS.get(served[0].get("owned_by"), "server")
        if engine != self._engine:
            raise Unavailable(
                f"This phase's reports must be judged on the engine {self._engine}, but the worker's server "
                f"runs {engine}. Point MEDALIST_VERIFIER_JUDGE_URL at a matching server."
            )
        self._model = served[0]["id"]

    def _ask(self, client: httpx.Client, question: JudgeRequest) -> JudgeAnswer | None:
        """Send one prompt to the language model server, and return its answer.

        Return None without sending it if one of the requests that run in parallel has already failed.
        """
        if self._stopping.is_set():
            return None
        body = {"model": self._model, "prompt": question.ids, "max_tokens": question.budget, "temperature": 0}
        try:
            reply = self._call(
                client, "POST", "completions", PAUSES, body | _NO_PENALTY.get(self._engine, {})
            )
            return _parse_completion(reply, question)
        except BaseException:
            self._stopping.set()
            raise

    def _call(
        self,
        client: httpx.Client,
        method: str,
        route: str,
        pauses: Sequence[float],
        body: Mapping[str, object] | None = None,
    ) -> Any:
        """Send a request to the language model server and return its JSON.

        Retry after each of the `pauses`.
        """
        waits = iter(pauses)
        while True:
            try:
                return _request_json(client, method, f"{self._url}/v1/{route}", body)
            except _TemporaryFailure as failure:
                pause = next(waits, None)
                if pause is None or self._stopping.wait(max(pause, failure.pause)):
                    raise Unavailable(f"The report-judging server {failure}.") from None


def _request_json(client: httpx.Client, method: str, url: str, body: Mapping[str, object] | None) -> object:
    try:
        response = client.request(method, url, json=body)
        if response.is_success:
            return response.json()
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        log.warning("The judge's server failed: %r", error)
        if isinstance(error, httpx.ConnectError | httpx.InvalidURL):
            raise _TemporaryFailure("cannot be reached") from None
        if isinstance(error, httpx.TimeoutException):
            raise _TemporaryFailure("took too long") from None
        raise _TemporaryFailure("broke off its answer") from None
    log.warning("The judge's server answered %s: %.300r", response.status_code, response.text)
    if response.status_code in (408, 429) or response.is_server_error:
        retry_after = response.headers.get("Retry-After", "")
        raise _TemporaryFailure(
            f"answered {response.status_code}", min(60, int(retry_after)) if retry_after.isdecimal() else 0
        )
    raise Unavailable(
        f"The report-judging server refused a request, with the status {response.status_code}. See the "
        "worker's log for its reply."
    )


def _parse_completion(reply: object, question: JudgeRequest) -> JudgeAnswer:
    """Read the answer from a completions server's reply.

    Raise Unavailable if the server cut prompt or answer.
    """
    match reply:
        case {
            "choices": [{"text": str(text), "finish_reason": "stop" | "length" as ending}],
            "usage": {"prompt_tokens": int(prompt_tokens), "completion_tokens": int(answer_tokens)},
        }:
            if prompt_tokens != len(question.ids) or (ending == "length" and answer_tokens < question.budget):
                raise Unavailable(
                    "The report-judging server read a prompt as another number of tokens than was sent, or "
                    "cut its answer short. Check that the server's context length is large enough."
                )
            if ending == "length" and answer_tokens > _BLANK_TOKENS and not text.strip():
                raise Unavailable(
                    "The report-judging server answers with only whitespace, which can mean a numeric "
                    "overflow. Try running its model at a higher precision."
                )
            return JudgeAnswer(text.encode(errors="replace").decode(), cut_off=ending == "length")
    raise Unavailable(
        "The report-judging server gave no finished completion in its reply. Check that it offers the "
        "OpenAI completions API."
    )
