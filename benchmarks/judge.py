"""Time the in-process judge against the way that `green-score` generates its answers.

Run as `python -m benchmarks.judge`. The small model ends its answers at once, so both sides write as many
tokens for a pair as GREEN's real answer to it has.
"""

import random
import time

import torch
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, PreTrainedModel, StoppingCriteriaList

from evaluation.reports.judging.engine import JudgeRequest
from evaluation.reports.judging.local_engine import LocalEngine
from evaluation.reports.judging.prompt import Prompt
from evaluation.reports.judging.tokens import Tokens
from evaluation.runtime.local_context import available_threads
from tests.support.judges import FOLDER, replayable, small_model

PAIRS, PACKAGES_BATCH = 32, 8


def generate_like_green_score(
    model: PreTrainedModel, questions: list[JudgeRequest], pad: int
) -> tuple[float, list[list[int]]]:
    """Generate answers in left-padded batches of eight, as `green-score` does.

    Return the seconds and answers.
    """
    started, answers = time.perf_counter(), []
    for first in range(0, len(questions), PACKAGES_BATCH):
        batch = questions[first : first + PACKAGES_BATCH]
        width = max(len(each.ids) for each in batch)
        ids = torch.tensor([[pad] * (width - len(each.ids)) + list(each.ids) for each in batch])
        mask = torch.tensor([[0] * (width - len(each.ids)) + [1] * len(each.ids) for each in batch])
        ends = width + torch.tensor([each.budget for each in batch], device=model.device)
        written = model.generate(
            ids.to(model.device),
            attention_mask=mask.to(model.device),
            do_sample=False,
            eos_token_id=[],
            pad_token_id=pad,
            max_length=2_048,
            stopping_criteria=StoppingCriteriaList([lambda so_far, _, ends=ends: so_far.shape[1] >= ends]),
        )
        answers += [row[width:end].tolist() for row, end in zip(written, ends, strict=True)]
    return time.perf_counter() - started, answers


def judge() -> None:
    tokens = Tokens(small_model(), Prompt.installed(FOLDER))
    plain = Tokenizer.from_file(str(small_model().folder / "tokenizer.json"))
    rows = random.Random(0).sample(list(replayable().items()), PAIRS)
    questions = [
        JudgeRequest(tokens.encode(*pair), len(plain.encode(row["answer"]).ids)) for pair, row in rows
    ]
    engine = LocalEngine(small_model().folder, tokens, dtype="float32", device="cpu")
    engine.configure(batch=32, threads=available_threads())
    model = AutoModelForCausalLM.from_pretrained(small_model().folder, dtype=torch.float32)
    package_seconds, expected = generate_like_green_score(model, questions, tokens.eos)
    tokens.eos, started = -1, time.perf_counter()
    answers = dict(engine.token_ids(questions))
    medalist_seconds = time.perf_counter() - started
    same = sum(answers[index] == ids for index, ids in enumerate(expected))
    read, written = sum(len(q.ids) for q in questions) / PAIRS, sum(q.budget for q in questions) / PAIRS
    print(f"{PAIRS} pairs, of {read:.0f} tokens and {written:.0f} per answer; {same} answers equal")
    print(
        f"The package's way {package_seconds:.1f} s, Medalist {medalist_seconds:.1f} s: "
        f"{package_seconds / medalist_seconds:.2f}× (floor 1.5×, goal 5×)"
    )


if __name__ == "__main__":
    judge()
