"""Compare the judge's answers on a device with the CPU's, and time them against `green-score`'s method.

Where two tokens are nearly equally likely, rounding picks one, and the two answers then part for good. So
answers are not required to be equal. Instead, a plain transformers model reads each answer, and must find
every token in it to be the likeliest, or nearly so.
"""

import random
import time
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import torch
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedModel

from benchmarks.judge import generate_like_green_score
from evaluation.reports.judging.engine import JudgeRequest
from evaluation.reports.judging.local_engine import LocalEngine
from evaluation.reports.judging.tokens import Tokens
from evaluation.runtime import devices
from evaluation.runtime.local_context import available_threads

# How far a token's logit may lie below the best one, in standard deviations of all logits. A token that was
# picked at random lies about four below.
MAX_SHORTFALL = {"float32": 0.001, "float16": 0.1, "bfloat16": 0.5}
BATCH = 32  # A worker's default.
_COMPARED_LAYERS, _COMPARED_PAIRS, _COMPARED_ANSWER_TOKENS = 2, 6, 24  # Few enough for a CPU.
_PAD = 0


@dataclass(frozen=True)
class Size:
    """The size of the Llama model, and the number and mean lengths in tokens of its prompts and answers."""

    layers: int
    width: int
    heads: int
    inner_width: int
    vocabulary: int
    pairs: int
    opening_tokens: int  # The instructions, which all prompts share.
    report_tokens: int
    answer_tokens: int


# Llama 2 7B, as GREEN's model is, with the lengths of the real pairs in benchmarks/judge.py.
FULL = Size(
    32, 4_096, 32, 11_008, 32_000, pairs=128, opening_tokens=233, report_tokens=270, answer_tokens=255
)
SMALL = Size(2, 64, 4, 128, 500, pairs=10, opening_tokens=8, report_tokens=12, answer_tokens=6)


class _SeededTokens:
    """What the engine needs of a tokenizer. No token ends an answer, so each runs to its budget."""

    eos = -1

    def __init__(self, size: Size) -> None:
        self._size = size

    def opening(self) -> tuple[int, ...]:
        return tuple(random.Random(0).choices(range(1, self._size.vocabulary), k=self._size.opening_tokens))


def seeded_questions(size: Size, count: int, answer_tokens: int) -> list[JudgeRequest]:
    """Make prompts, and budgets for their answers. Lengths vary by half of their mean either way."""
    draw, opening = random.Random(1), _SeededTokens(size).opening()

    def around(mean: int) -> int:
        return draw.randint(mean // 2, mean * 3 // 2)

    reports = [draw.choices(range(1, size.vocabulary), k=around(size.report_tokens)) for _ in range(count)]
    return [JudgeRequest((*opening, *report), around(answer_tokens)) for report in reports]


def save_seeded_model(folder: Path, size: Size, layers: int, device: torch.device) -> Path:
    config = LlamaConfig(
        num_hidden_layers=layers,
        hidden_size=size.width,
        num_attention_heads=size.heads,
        intermediate_size=size.inner_width,
        vocab_size=size.vocabulary,
        # This is Llama's 0.02 at the full width. With less, a narrow model would attend to all tokens alike.
        initializer_range=1.28 / size.width**0.5,
    )
    torch.manual_seed(0)
    with device:
        AutoModelForCausalLM.from_config(config, dtype=torch.float16).save_pretrained(folder)
    devices.release_memory()
    return folder


def plain_model(folder: Path, dtype: str, device: torch.device) -> PreTrainedModel:
    return AutoModelForCausalLM.from_pretrained(folder, dtype=getattr(torch, dtype)).to(device)


def answer(
    folder: Path, size: Size, questions: list[JudgeRequest], dtype: str, device: torch.device
) -> tuple[float, list[list[int]], int]:
    """Let Medalist's engine answer. Return the seconds, the answers, and its final batch size."""
    engine = LocalEngine(folder, cast(Tokens, _SeededTokens(size)), dtype=dtype, device=str(device))
    engine.configure(batch=1, threads=available_threads())
    list(engine.token_ids([JudgeRequest(questions[0].ids, 2)]))  # The first call loads CUDA's kernels.
    engine.configure(batch=BATCH, threads=available_threads())
    started = time.perf_counter()
    answers = dict(engine.token_ids(questions))
    return time.perf_counter() - started, [answers[index] for index in range(len(questions))], engine.batch


@torch.inference_mode()
def shortfall(model: PreTrainedModel, questions: list[JudgeRequest], answers: list[list[int]]) -> float:
    """Return how far the least likely token of any answer lies below the one that `model` would choose."""
    gaps = []
    for question, ids in zip(questions, answers, strict=True):
        read = torch.tensor([[*question.ids, *ids[:-1]]], device=model.device)
        logits = model(read, use_cache=False, logits_to_keep=len(ids)).logits[0].float().cpu()
        gaps.append((logits.amax(dim=1) - logits[torch.arange(len(ids)), ids]) / logits.std(dim=1))
    return torch.cat(gaps).max().item()


def compare_with_cpu(folder: Path, device: torch.device, size: Size) -> list[str]:
    """Check the engine in each number format on a shallow model of the full width. Return any faults."""
    cpu, faults = torch.device("cpu"), []
    save_seeded_model(folder, size, _COMPARED_LAYERS, device)
    questions = seeded_questions(size, _COMPARED_PAIRS, min(size.answer_tokens, _COMPARED_ANSWER_TOKENS))
    _, on_cpu, _ = answer(folder, size, questions, "float32", cpu)
    reference = plain_model(folder, "float32", cpu)
    print(f"\nThe judge on {device} against float32 on the CPU, with {_COMPARED_LAYERS} layers")
    for dtype, limit in MAX_SHORTFALL.items():
        _, answers, _ = answer(folder, size, questions, dtype, device)
        gap = shortfall(reference, questions, answers)
        print(f"  {dtype:<9} {_describe_agreement(answers, on_cpu, gap, limit)}", flush=True)
        if not gap <= limit:
            faults.append(f"The judge's answers in {dtype} are not the CPU's.")
    return faults


def time_against_green_score(folder: Path, device: torch.device, size: Size) -> list[str]:
    """Time both methods on the whole model in float16, as `green-score` runs it. Return any faults."""
    save_seeded_model(folder, size, size.layers, device)
    questions = seeded_questions(size, size.pairs, size.answer_tokens)
    seconds, answers, batch = answer(folder, size, questions, "float16", device)
    devices.release_memory()  # Two copies of the model might not fit.
    model = plain_model(folder, "float16", device)
    generate_like_green_score(model, [JudgeRequest(questions[0].ids, 2)], _PAD)
    package_seconds, expected = generate_like_green_score(model, questions, _PAD)
    gap, limit = shortfall(model, questions, answers), MAX_SHORTFALL["float16"]
    print(f"\nThe judge on {device}: {size.pairs} pairs, {model.num_parameters():,} parameters, float16")
    print(f"  green-score's method {package_seconds:8.2f} s")
    print(f"  Medalist             {seconds:8.2f} s  {package_seconds / seconds:.2f}×, in batches of {batch}")
    print(f"  {_describe_agreement(answers, expected, gap, limit)}", flush=True)
    return [] if gap <= limit else ["The judge's answers are not those of green-score's method."]


def _describe_agreement(answers: list[list[int]], expected: list[list[int]], gap: float, limit: float) -> str:
    equal = sum(one == other for one, other in zip(answers, expected, strict=True))
    return f"{equal} of {len(answers)} answers equal; largest shortfall {gap:.4f} (limit {limit})"


def run(folder: Path, device: torch.device, size: Size) -> list[str]:
    faults = compare_with_cpu(folder / "shallow", device, size)
    return faults + time_against_green_score(folder / "whole", device, size)
