"""Measure the time and memory of fetching a submission's status, for a task with 30,000 questions."""

import os
import random
import time
import tracemalloc
from statistics import median

import django

QUESTIONS = 30_000


def questions_and_answers() -> tuple[str, str]:
    rng, questions, answers = random.Random(0), ["id,question,A,B,C,D,answer,type"], ["id,answer"]
    for number in range(QUESTIONS):
        options = ",".join(f"A lesion of {size} mm" for size in rng.sample(range(10**6), 4))
        questions.append(f"q{number},How large is lesion {number}?,{options},B,type{number % 6}")
        answers.append(f"q{number},{rng.choice('ABCD')}")
    return "\n".join(questions), "\n".join(answers)


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.core.management import call_command
    from django.test.utils import setup_test_environment

    from challenge.domain.leaderboards import subgroups
    from tests.site.support.world import World
    from workers.runner import Runner

    setup_test_environment()
    call_command("migrate", verbosity=0)
    questions, answers = questions_and_answers()
    with Runner(["cpu"], "benchmark") as runner:
        world = World(runner)  # type: ignore[no-untyped-call]
        phase = world.phase({"questions.csv": questions.encode()}, kind="vqa")  # type: ignore[no-untyped-call]
        ann = world.participant(phase)  # type: ignore[no-untyped-call]
        submission_id = ann.submit(phase, answers, "run.csv")
        world.work()  # type: ignore[no-untyped-call]

    def seconds_for_status() -> float:
        subgroups._withheld_in.cache_clear()  # As in a web process that has just started.
        started = time.perf_counter()
        assert ann.run(submission_id)["status"] == "scored"
        return time.perf_counter() - started

    seconds = median(seconds_for_status() for _ in range(5))
    tracemalloc.start()
    seconds_for_status()
    print(f"{seconds * 1_000:,.0f} ms, and {tracemalloc.get_traced_memory()[1] / 1e6:,.1f} MB at the peak")


if __name__ == "__main__":
    main()
