"""Asks the protocol's judge for whatever the cache lacks, and keeps each answer as it comes."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from evaluation.contract import Context, Unavailable
from evaluation.reports import green
from evaluation.reports.judging import prompt
from evaluation.reports.judging.engine import (
    CONTEXT,
    NETWORK,
    TOKENIZER,
    WEIGHTS,
    Answer,
    Engine,
    Question,
)
from evaluation.reports.judging.prompt import Prompt
from evaluation.reports.settings import ReportSettings
from evaluation.runtime import models
from evaluation.runtime.local_context import whole_number

if TYPE_CHECKING:
    from evaluation.reports.judging.local_engine import LocalEngine
    from evaluation.reports.judging.tokens import Tokens


def identify(settings: ReportSettings, config: Mapping[str, str]) -> dict[str, str]:
    """All that an answer depends on, besides its question. A server's weights cannot be seen."""
    model, _ = _installed(settings, config)
    weights = {"weights": model.digest(NETWORK)} if settings.engine == "transformers" else {}
    return {
        "judge": model.name,
        "engine": settings.engine,
        "dtype": settings.dtype,
        "tokenizer": model.digest(TOKENIZER),
        "prompt": prompt.SHA256,
    } | weights


def _installed(settings: ReportSettings, config: Mapping[str, str]) -> tuple[models.Model, Prompt]:
    root, name = models.models_folder(config), settings.model or ""
    model, template = models.installed(root, name), Prompt.installed(root)
    if model is None or template is None or (settings.engine == "transformers" and not model.named(WEIGHTS)):
        options = f" --model {name}" * (settings.judge != "green") + " --no-weights" * (
            settings.engine != "transformers"
        )
        raise Unavailable(
            f"The judge {name} is not installed. To get it: medalist models fetch green{options}"
        )
    return model, template


class Judge:
    """It keeps its tokenizer, and its model once loaded, until a protocol needs others."""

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
    ) -> list[Answer | None]:
        """For each reference and candidate. None where the two leave no room for an answer."""
        tokens = self._prepare(settings, identity, context)
        asked = [_question(tokens, pair, settings) for pair in pairs]
        keys = {question: _key(identity, question) for question in asked if question}
        known = {question: value for question, key in keys.items() if (value := context.cache.get(key))}
        if lacking := [question for question in keys if question not in known]:
            context.progress(len(known), len(keys))
            with closing(self._engine(tokens, settings, context).answers(lacking)) as answers:
                for index, answer in answers:
                    # Another worker may have been first. Engines are not repeatable, so its answer stands.
                    value = json.dumps([answer.text, answer.cut_off]).encode()
                    known[lacking[index]] = context.cache.put_if_absent(keys[lacking[index]], value)
                    context.progress(len(known), len(keys))
        return [_answer(known[question]) if question else None for question in asked]

    def _prepare(self, settings: ReportSettings, identity: Mapping[str, str], context: Context) -> "Tokens":
        from evaluation.reports.judging.tokens import Tokens

        here = identify(settings, context.config)
        if differing := [name for name in {**here, **identity} if here.get(name) != identity.get(name)]:
            raise Unavailable(
                f"This worker's judge has other {' and '.join(differing)} than the phase was set up with."
            )
        if here != self._identity or self._tokens is None:
            self._tokens = Tokens(*_installed(settings, context.config))
            self._identity, self._local = here, None
        return self._tokens

    def _engine(self, tokens: "Tokens", settings: ReportSettings, context: Context) -> Engine:
        if settings.engine != "transformers":
            from evaluation.reports.judging.server_engine import ServerEngine

            return ServerEngine(settings, context.config)
        try:
            from evaluation.reports.judging.local_engine import LocalEngine
        except ImportError as error:
            raise Unavailable(
                f"The judge needs Medalist's extra `models`, and {error.name} is not installed."
            ) from None
        if self._local is None:
            model, _ = _installed(settings, context.config)
            model.verify(NETWORK)
            self._local = LocalEngine(
                model.folder,
                tokens,
                dtype=settings.dtype,
                device=context.config.get("device"),
                needs_gpu=settings.judge == "green",
            )
        self._local.configure(batch=whole_number(context.config, "judge_batch", 32), threads=context.threads)
        return self._local


def _question(tokens: "Tokens", pair: tuple[str, str], settings: ReportSettings) -> Question | None:
    ids = tokens.encode(*(" ".join(text.split()[: settings.max_words]) for text in pair))
    return Question(ids, min(CONTEXT - len(ids), settings.max_answer_tokens or CONTEXT)) if ids else None


def _key(identity: Mapping[str, str], question: Question) -> str:
    about = json.dumps([sorted(identity.items()), question.ids, question.budget])
    return f"answer:{hashlib.sha256(about.encode()).hexdigest()}"


def _answer(value: bytes) -> Answer:
    text, cut_off = json.loads(value)
    return Answer(green.tidy(text), cut_off)
