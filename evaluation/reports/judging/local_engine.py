"""Run the report-judging language model inside the worker with transformers, on CUDA or else on the CPU."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import torch
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.utils import logging as transformers_logging

from evaluation.contract import Unavailable
from evaluation.reports.judging import attention
from evaluation.reports.judging.attention import Slots
from evaluation.reports.judging.engine import JudgeAnswer, JudgeRequest
from evaluation.reports.judging.tokens import Tokens
from evaluation.runtime import devices


@dataclass
class _Generation:
    """One answer that the language model is generating, with the token ids that it has produced so far."""

    index: int
    question: JudgeRequest
    output: list[int] = field(default_factory=list)


class LocalEngine:
    """Generates the report-judging model's answers in this process, in batches that shrink if memory runs
    out.
    """

    def __init__(
        self, folder: Path, tokens: Tokens, *, dtype: str, device: str | None = None, needs_gpu: bool = False
    ) -> None:
        self._tokens = tokens
        self.batch = 1
        # Without this check, a broken driver would mean days of work on the CPU.
        if needs_gpu and not (device or torch.cuda.is_available()):
            raise Unavailable(
                "The worker finds no GPU. To score reports on the CPU, set MEDALIST_VERIFIER_DEVICE=cpu."
            )
        self._device = devices.choose(device)
        transformers_logging.disable_progress_bar()
        family = AutoConfig.from_pretrained(folder, trust_remote_code=False).model_type
        if family != "llama":
            raise Unavailable(
                "The engine `transformers` runs only Llama models, but the report-judging model is of type "
                f"{family}. Run it on a server, and change the setting `engine`."
            )
        loaded, report = AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=getattr(torch, dtype),
            attn_implementation=attention.NAME,
            trust_remote_code=False,
            output_loading_info=True,
        )
        if report["missing_keys"]:  # transformers would fill them at random.
            raise Unavailable(
                "The report-judging model's files lack some of its weights. Download it again with "
                "`medalist models fetch`."
            )
        try:
            self._model = loaded.to(self._device).eval()
            return
        except RuntimeError as error:
            if not devices.is_out_of_memory(error):
                raise
        # This process lives on while the submission waits, and half a model would keep the GPU full.
        del loaded
        devices.release_memory()
        raise Unavailable(
            "The report-judging model does not fit into this worker's free GPU memory. Free some, or use a "
            "larger GPU."
        )

    def configure(self, *, batch: int, threads: int) -> None:
        self.batch = batch
        torch.set_num_threads(threads)

    def answers(self, questions: Sequence[JudgeRequest]) -> Generator[tuple[int, JudgeAnswer], None, None]:
        for index, ids in self.token_ids(questions):
            yield index, JudgeAnswer(self._tokens.decode(ids), cut_off=ids[-1] != self._tokens.eos)

    def token_ids(self, questions: Sequence[JudgeRequest]) -> Iterator[tuple[int, list[int]]]:
        """Run the language model on `questions`, and yield each one's index and generated token ids when it
        is done.

        Running out of memory halves the batch size, and starts the unfinished answers again.
        """
        remaining = dict(enumerate(questions))
        while remaining:
            try:
                for done in self._generate(remaining):
                    del remaining[done.index]
                    yield done.index, done.output
            except (RuntimeError, MemoryError) as error:
                if not devices.is_out_of_memory(error):
                    raise
            # This must follow the `except` block, whose exception keeps the tensors alive.
            devices.release_memory()
            if remaining:
                if self.batch == 1:
                    raise Unavailable(
                        "The report-judging model ran out of memory on this worker, even one report at a "
                        "time. Free some memory, or use a larger machine."
                    )
                self.batch //= 2

    def _generate(self, questions: dict[int, JudgeRequest]) -> Iterator[_Generation]:
        # Prompts of similar length go together, since a step costs as much as the longest prompt.
        waiting = deque(
            sorted(
                (_Generation(*each) for each in questions.items()), key=lambda item: -len(item.question.ids)
            )
        )
        shared_opening = _common_prefix(self._tokens.opening(), [each.ids for each in questions.values()])
        start = len(shared_opening)
        capacity = max(len(each.ids) + each.budget for each in questions.values()) - start
        self.batch = min(self.batch, len(waiting), self._max_batch(capacity))
        slots = Slots(self.batch, capacity)
        slots.read(None)
        self._forward([shared_opening], [range(start)], slots)

        def cached_length(each: _Generation) -> int:
            return len(each.question.ids) - start + len(each.output) - 1

        active: list[_Generation] = []
        while waiting or active:
            if waiting and len(active) < slots.count:
                slots.read(len(active))
                new = waiting.popleft()
                active.append(new)
                ids = new.question.ids
                new.output += self._forward([ids[start:]], [range(start, len(ids))], slots)
            else:
                slots.step([cached_length(each) for each in active], self._device)
                chosen = self._forward(
                    [item.output[-1:] for item in active],
                    [[start + cached_length(item)] for item in active],
                    slots,
                )
                for each, token in zip(active, chosen, strict=True):
                    each.output.append(token)
            for slot in reversed(range(len(active))):
                generation = active[slot]
                is_at_limit = len(generation.output) == generation.question.budget
                if generation.output[-1] == self._tokens.eos or is_at_limit:
                    last = active.pop()
                    if last is not generation:  # The busy slots must stay side by side.
                        slots.move(len(active), slot, cached_length(last))
                        active[slot] = last
                    yield generation

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def _forward(
        self, ids: Sequence[Sequence[int]], positions: Sequence[Sequence[int]], slots: Slots
    ) -> list[int]:
        """Run one forward pass of the language model, and return the likeliest next token for each prompt."""
        inputs, places = (torch.tensor(rows, device=self._device) for rows in (ids, positions))
        output = self._model(
            input_ids=inputs, position_ids=places, use_cache=False, logits_to_keep=1, slots=slots
        )
        best, chosen = output.logits[:, -1].max(dim=-1)
        if not best.isfinite().all():
            raise FloatingPointError(
                "The language model that judges reports computed infinity or NaN, so scoring stopped. Try "
                "a number format with a wider range in the setting `dtype`, such as float32."
            )
        return list(chosen.tolist())

    def _max_batch(self, capacity: int) -> int:
        """Return how many prompts fit into memory at once.

        This only limits the CPU. A full GPU raises an error, but full main memory would get the process
        killed.
        """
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


def _common_prefix(shared_opening: tuple[int, ...], prompts: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    while any(ids[: len(shared_opening)] != shared_opening for ids in prompts):
        shared_opening = shared_opening[:-1]
    return shared_opening
