"""The judge in this process, by transformers: on CUDA if there is one, else on the CPU."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil
import torch
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.utils import logging as transformers_logging

from evaluation.contract import Unavailable
from evaluation.reports.judging import attention
from evaluation.reports.judging.attention import Slots
from evaluation.reports.judging.engine import Answer, Question
from evaluation.reports.judging.tokens import Tokens
from evaluation.runtime import devices


@dataclass
class _Writing:
    index: int
    question: Question
    written: list[int] = field(default_factory=list)


class LocalEngine:
    def __init__(
        self, folder: Path, tokens: Tokens, *, dtype: str, device: str | None = None, needs_gpu: bool = False
    ) -> None:
        self._tokens, self.batch = tokens, 1
        if needs_gpu and not (
            device or torch.cuda.is_available()
        ):  # A broken driver must not mean days of work.
            raise Unavailable(
                "The worker finds no GPU. To judge without one, set MEDALIST_VERIFIER_DEVICE=cpu."
            )
        self._device = devices.choose(device)
        transformers_logging.disable_progress_bar()
        if (family := AutoConfig.from_pretrained(folder, trust_remote_code=False).model_type) != "llama":
            raise Unavailable(
                f"The engine transformers runs Llama models, and this is {family}. Use a server."
            )
        loaded: Any
        loaded, report = AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=getattr(torch, dtype),
            attn_implementation=attention.NAME,
            trust_remote_code=False,
            output_loading_info=True,
        )
        if report["missing_keys"]:  # transformers would fill them at random.
            raise Unavailable("The judge's files lack some of its weights. Fetch it again.")
        try:
            self._model = loaded.to(self._device).eval()
            return
        except RuntimeError as error:
            if not devices.is_out_of_memory(error):
                raise
        del loaded  # This process lives on while the run waits, and half a model would keep the GPU full.
        devices.release_memory()
        raise Unavailable("The judge does not fit into this worker's free GPU memory.")

    def configure(self, *, batch: int, threads: int) -> None:
        self.batch = batch
        torch.set_num_threads(threads)

    def answers(self, questions: Sequence[Question]) -> Generator[tuple[int, Answer], None, None]:
        for index, ids in self.token_ids(questions):
            yield index, Answer(self._tokens.decode(ids), cut_off=ids[-1] != self._tokens.eos)

    def token_ids(self, questions: Sequence[Question]) -> Iterator[tuple[int, list[int]]]:
        """Running out of memory halves the batch, and begins the unfinished answers again."""
        left = dict(enumerate(questions))
        while left:
            try:
                for done in self._generate(left):
                    del left[done.index]
                    yield done.index, done.written
            except (RuntimeError, MemoryError) as error:
                if not devices.is_out_of_memory(error):
                    raise
            devices.release_memory()  # Only here: until now the error held on to the tensors.
            if left:
                if self.batch == 1:
                    raise Unavailable(
                        "The judge ran out of memory on this worker, even one report at a time."
                    )
                self.batch //= 2

    def _generate(self, questions: dict[int, Question]) -> Iterator[_Writing]:
        # Prompts of a length go together, since a step costs as much as the longest.
        waiting = deque(
            sorted((_Writing(*each) for each in questions.items()), key=lambda w: -len(w.question.ids))
        )
        opening = _shared(self._tokens.opening(), [each.ids for each in questions.values()])
        start = len(opening)
        capacity = max(len(each.ids) + each.budget for each in questions.values()) - start
        self.batch = min(self.batch, len(waiting), self._affordable(capacity))
        slots = Slots(self.batch, capacity)
        slots.read(None)
        self._forward([opening], [range(start)], slots)

        def held(each: _Writing) -> int:
            return len(each.question.ids) - start + len(each.written) - 1

        active: list[_Writing] = []
        while waiting or active:
            if waiting and len(active) < slots.count:
                slots.read(len(active))
                active.append(new := waiting.popleft())
                ids = new.question.ids
                new.written += self._forward([ids[start:]], [range(start, len(ids))], slots)
            else:
                slots.step([held(each) for each in active], self._device)
                chosen = self._forward(
                    [w.written[-1:] for w in active], [[start + held(w)] for w in active], slots
                )
                for each, token in zip(active, chosen, strict=True):
                    each.written.append(token)
            for slot in reversed(range(len(active))):
                if (each := active[slot]).written[-1] == self._tokens.eos or len(
                    each.written
                ) == each.question.budget:
                    if (last := active.pop()) is not each:  # The busy slots stay side by side.
                        slots.move(len(active), slot, held(last))
                        active[slot] = last
                    yield each

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def _forward(
        self, ids: Sequence[Sequence[int]], positions: Sequence[Sequence[int]], slots: Slots
    ) -> list[int]:
        """Each row's likeliest next token."""
        inputs, places = (torch.tensor(rows, device=self._device) for rows in (ids, positions))
        output = self._model(
            input_ids=inputs, position_ids=places, use_cache=False, logits_to_keep=1, slots=slots
        )
        best, chosen = output.logits[:, -1].max(dim=-1)
        if not best.isfinite().all():
            raise FloatingPointError("The judge's numbers overflowed, so its answer would be noise.")
        return list(chosen.tolist())

    def _affordable(self, capacity: int) -> int:
        """A GPU says when it is full. Main memory does not: the process would be killed."""
        config = self._model.config
        per_token = (
            2
            * config.num_hidden_layers
            * config.num_key_value_heads
            * config.head_dim
            * self._model.dtype.itemsize
        )
        room = min(psutil.virtual_memory().available // 2, 8 * 10**9)
        return max(1, room // (per_token * capacity)) if self._device.type == "cpu" else self.batch


def _shared(opening: tuple[int, ...], prompts: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    while any(ids[: len(opening)] != opening for ids in prompts):
        opening = opening[:-1]
    return opening
