"""Get a language model's comparisons of submitted and reference reports, from the cache or by running it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from evaluation.contract import Context, Unavailable
from evaluation.reports import green
from evaluation.reports.judging import prompt
from evaluation.reports.judging.engine import (
    CONTEXT_TOKENS,
    NETWORK_FILES,
    TOKENIZER_FILES,
    WEIGHT_FILES,
    Engine,
    JudgeAnswer,
    JudgeRequest,
)
from evaluation.reports.judging.prompt import Prompt
from evaluation.reports.settings import ReportSettings
from evaluation.runtime import models
from evaluation.runtime.local_context import read_positive_integer

if TYPE_CHECKING:
    from evaluation.reports.judging.local_engine import LocalEngine
    from evaluation.reports.judging.tokens import Tokens


def identify(settings: ReportSettings, config: Mapping[str, str]) -> dict[str, str]:
    """Describe the setup that the report-judging model's answers depend on: model, engine, precision and
    prompt.

    The weights are included only for the engine `transformers`, since a server's cannot be inspected.
    """
    model, _ = _installed(settings, config)
    weights = {"weights": model.digest(NETWORK_FILES)} if settings.engine == "transformers" else {}
    return {
        "judge": model.name,
        "engine": settings.engine,
        "dtype": settings.dtype,
        "tokenizer": model.digest(TOKENIZER_FILES),
        "prompt": prompt.SHA256,
    } | weights


def _installed(settings: ReportSettings, config: Mapping[str, str]) -> tuple[models.Model, Prompt]:
    root, name = models.models_folder(config), settings.model or ""
    model, template = models.installed(root, name), Prompt.installed(root)
    if (
        model is None
        or template is None
        or (settings.engine == "transformers" and not model.named(WEIGHT_FILES))
    ):
        options = ""
        if settings.judge != "green":
            options += f" --model {name}"
        if settings.engine != "transformers":
            options += " --no-weights"
        raise Unavailable(
            f"The judge {name} is not installed. To get it: medalist models fetch green{options}"
        )
    return model, template


class Judge:
    """Runs the report-judging language model for a worker, and keeps it loaded until a
    phase needs another.
    """

    def __init__(self) -> None:
        self._identity: dict[str, str] = {}
        self._tokens: Tokens | None = None
        self._local: LocalEngine | None = None

    def answers(
        self,
        pairs: Sequence[tuple[str, str]],
        settings: ReportSettings,
        identity: Mapping[str, str],
        context: Context,
    ) -> list[JudgeAnswer | None]:
        """Return the judging model's answer for each pair of a reference and a submitted report, caching new
        answers.

        The answer is None if the two reports are so long that they leave no room for it in the model's
        context.
        """
        tokens = self._prepare(settings, identity, context)
        questions = [_question(tokens, pair, settings) for pair in pairs]
        keys = {question: _cache_key(identity, question) for question in questions if question}
        cached = {}
        for question, key in keys.items():
            if value := context.cache.get(key):
                cached[question] = value
        if uncached := [question for question in keys if question not in cached]:
            context.progress(len(cached), len(keys))
            with closing(self._engine(tokens, settings, context).answers(uncached)) as answers:
                for index, answer in answers:
                    # Another worker may have cached an answer first. Engines are not repeatable, so that
                    # answer is used.
                    value = json.dumps([answer.text, answer.cut_off]).encode()
                    cached[uncached[index]] = context.cache.put_if_absent(keys[uncached[index]], value)
                    context.progress(len(cached), len(keys))
        return [_answer(cached[question]) if question else None for question in questions]

    def _prepare(self, settings: ReportSettings, identity: Mapping[str, str], context: Context) -> "Tokens":
        from evaluation.reports.judging.tokens import Tokens

        installed_identity = identify(settings, context.config)
        if differing := [
            name
            for name in {**installed_identity, **identity}
            if installed_identity.get(name) != identity.get(name)
        ]:
            raise Unavailable(
                "The report-judging model on this worker differs from the one that the phase was set up "
                f"with, in its {' and '.join(differing)}. Install the model that the phase uses."
            )
        if installed_identity != self._identity or self._tokens is None:
            self._tokens = Tokens(*_installed(settings, context.config))
            self._identity = installed_identity
            self._local = None
        return self._tokens

    def _engine(self, tokens: "Tokens", settings: ReportSettings, context: Context) -> Engine:
        if settings.engine != "transformers":
            from evaluation.reports.judging.server_engine import ServerEngine

            return ServerEngine(settings, context.config)
        try:
            from evaluation.reports.judging.local_engine import LocalEngine
        except ImportError as error:
            raise Unavailable(
                f"Judging reports needs the package {error.name}, which is not installed. Install Medalist "
                "with its extra `models`."
            ) from None
        if self._local is None:
            model, _ = _installed(settings, context.config)
            model.verify(NETWORK_FILES)
            self._local = LocalEngine(
                model.folder,
                tokens,
                dtype=settings.dtype,
                device=context.config.get("device"),
                needs_gpu=settings.judge == "green",
            )
        self._local.configure(
            batch=read_positive_integer(context.config, "judge_batch", 32), threads=context.threads
        )
        return self._local


def _question(tokens: "Tokens", pair: tuple[str, str], settings: ReportSettings) -> JudgeRequest | None:
    ids = tokens.encode(*(" ".join(text.split()[: settings.max_words]) for text in pair))
    return (
        JudgeRequest(ids, min(CONTEXT_TOKENS - len(ids), settings.max_answer_tokens or CONTEXT_TOKENS))
        if ids
        else None
    )


def _cache_key(identity: Mapping[str, str], question: JudgeRequest) -> str:
    description = json.dumps([sorted(identity.items()), question.ids, question.budget])
    return f"answer:{hashlib.sha256(description.encode()).hexdigest()}"


def _answer(value: bytes) -> JudgeAnswer:
    text, cut_off = json.loads(value)
    return JudgeAnswer(green.clean_answer(text), cut_off)
